// Keeps a page that fails to draw from blanking the whole console.
import { TriangleAlert } from 'lucide-react';
import { Component, type ReactNode } from 'react';
import { Empty } from './parts';

export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError = (error: Error) => ({ error });

  override render() {
    if (!this.state.error) return this.props.children;
    return (
      <Empty icon={TriangleAlert} title="This page could not be shown">
        <p>{this.state.error.message}</p>
        <button onClick={() => location.reload()}>Reload</button>
      </Empty>
    );
  }
}
