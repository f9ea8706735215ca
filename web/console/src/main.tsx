// Starts the console.
import { createRoot } from 'react-dom/client';
import { App } from './App';
import './styles/base.css';
import './styles/pages.css';
import './styles/run.css';

createRoot(document.getElementById('app') as HTMLElement).render(<App />);
