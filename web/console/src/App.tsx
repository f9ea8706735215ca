// The frame around every page: navigation, sign-in and the state of the connection.
import { QueryClientProvider, useQueryClient } from '@tanstack/react-query';
import { Activity, Bot, Inbox, LogOut, Moon, SearchX, Sun, WifiOff, Workflow } from 'lucide-react';
import { lazy, Suspense, useEffect, useState, useSyncExternalStore } from 'react';
import { Agents } from './pages/Agents';
import { Escalations } from './pages/Escalations';
import { Patterns } from './pages/Patterns';
import { SignIn } from './pages/SignIn';
import { inboxCount, useEscalations } from './queries';
import { link, useRoute } from './route';
import { RunList } from './runs/RunList';
import { RunPage } from './runs/RunPage';
import { hasCode, signIn, useSession } from './session';
import { Boundary } from './ui/Boundary';
import { Empty, IconButton, Loading } from './ui/parts';

const BuilderPage = lazy(() => import('./builder/BuilderPage'));

const TABS = [
  { page: 'runs', label: 'Runs', icon: Activity },
  { page: 'escalations', label: 'Escalations', icon: Inbox },
  { page: 'agents', label: 'Agents', icon: Bot },
  { page: 'patterns', label: 'Patterns', icon: Workflow },
];

function Page() {
  const {
    segments: [page, id],
    query,
  } = useRoute();
  const version = query.get('version') ?? undefined;
  if (page === 'runs' && id) return <RunPage key={id} id={id} />;
  if (page === 'runs' || !page) return <RunList />;
  if (page === 'escalations') return <Escalations />;
  if (page === 'agents') return <Agents />;
  if (page === 'patterns' && id) return <BuilderPage key={`${id}?${query.toString()}`} name={id} version={version} />;
  if (page === 'patterns') return <Patterns />;
  if (page === 'drafts' && id) return <BuilderPage key={id} draft={id} />;
  return <Empty icon={SearchX} title="There is no such page" />;
}

const systemDark = matchMedia('(prefers-color-scheme: dark)');

function onSystemTheme(notify: () => void) {
  systemDark.addEventListener('change', notify);
  return () => systemDark.removeEventListener('change', notify);
}

function ThemeSwitch() {
  const [chosen, choose] = useState(localStorage.getItem('convene.theme'));
  const isSystemDark = useSyncExternalStore(onSystemTheme, () => systemDark.matches);
  const isDark = chosen ? chosen === 'dark' : isSystemDark;
  useEffect(() => {
    if (!chosen) return;
    document.documentElement.style.colorScheme = chosen;
    localStorage.setItem('convene.theme', chosen);
  }, [chosen]);
  const other = isDark ? 'light' : 'dark';
  return <IconButton icon={isDark ? Sun : Moon} label={`Use the ${other} theme`} onClick={() => choose(other)} />;
}

function Frame() {
  const { token } = useSession();
  const cache = useQueryClient();
  const [page] = useRoute().segments;
  const current = page === 'drafts' ? 'patterns' : page || 'runs';
  const { data: escalations, error, errorUpdatedAt, dataUpdatedAt } = useEscalations();
  // A query that never succeeded forgets its error during each new try.
  const isLost = errorUpdatedAt > dataUpdatedAt && (!error || hasCode(error, 'UNREACHABLE'));
  useEffect(() => {
    if (!isLost) void cache.invalidateQueries({ predicate: ({ state }) => state.status === 'error' });
  }, [cache, isLost]);
  return (
    <>
      <header className="top">
        <a className="brand" href={link(['runs'])}>
          <img src="icon.svg" alt="" width={22} height={22} />
          convene
        </a>
        <nav aria-label="Sections">
          {TABS.map(({ page, label, icon: Icon }) => (
            <a key={page} href={link([page])} aria-current={page === current ? 'page' : undefined}>
              <Icon size={15} />
              {label}
              {page === 'escalations' && !!escalations?.length && (
                <span className="count">{inboxCount(escalations)}</span>
              )}
            </a>
          ))}
        </nav>
        <ThemeSwitch />
        {token && <IconButton icon={LogOut} label="Sign out" onClick={() => signIn()} />}
      </header>
      {isLost && (
        <div className="lost" role="alert">
          <WifiOff size={15} />
          <strong>Connection lost.</strong> What you see may be out of date. Trying again…
        </div>
      )}
      <main>
        <Boundary key={location.hash.split('?')[0]}>
          <Suspense fallback={<Loading />}>
            <Page />
          </Suspense>
        </Boundary>
      </main>
    </>
  );
}

export function App() {
  const { number, cache, refused, token } = useSession();
  return (
    <QueryClientProvider client={cache} key={number}>
      {refused ? <SignIn expired={token !== undefined} /> : <Frame />}
    </QueryClientProvider>
  );
}
