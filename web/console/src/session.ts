// The token, and the client and cache that go with it.
import { MutationCache, QueryCache, QueryClient } from '@tanstack/react-query';
import { Client, ConveneError } from 'convene';
import { useSyncExternalStore } from 'react';

export interface Session {
  /** Differs for each sign-in. */
  number: number;
  token: string | undefined;
  client: Client;
  cache: QueryClient;
  /** The daemon wants a token, or another one. */
  refused: boolean;
}

const KEY = 'convene.token';
const listeners = new Set<() => void>();

export const hasCode = (error: unknown, code: string) => error instanceof ConveneError && error.code === code;

export const clientFor = (token: string | undefined) =>
  new Client({ url: new URL('.', location.href).href, token, retryFor: 0 });

function publish(next: Session) {
  session = next;
  listeners.forEach((notify) => notify());
}

function open(number: number): Session {
  const token = localStorage.getItem(KEY) ?? undefined;
  const onError = (error: unknown) => {
    if (hasCode(error, 'UNAUTHORIZED') && session.number === number) publish({ ...session, refused: true });
  };
  const cache = new QueryClient({
    queryCache: new QueryCache({ onError }),
    mutationCache: new MutationCache({ onError }),
    // The daemon is often on this machine, where it can be reached while the browser is "offline".
    defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
  });
  return { number, token, client: clientFor(token), cache, refused: false };
}

/** Takes the token out of a sign-in link, and out of the address bar and the tab's history. */
function takeLinkedToken(): boolean {
  if (!location.hash.startsWith('#token=')) return false;
  const token = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('token') ?? '';
  if (/^[ -~]+$/.test(token)) localStorage.setItem(KEY, token);
  history.replaceState(null, '', '#/runs');
  return true;
}

takeLinkedToken();
let session = open(0);
const reopen = () => publish(open(session.number + 1));
addEventListener('hashchange', () => takeLinkedToken() && reopen());
addEventListener('storage', ({ key }) => key === KEY && reopen());

/** Without a token it signs out. */
export function signIn(token?: string): void {
  if (token) localStorage.setItem(KEY, token);
  else localStorage.removeItem(KEY);
  reopen();
}

function subscribe(notify: () => void) {
  listeners.add(notify);
  return () => listeners.delete(notify);
}

export const useSession = () => useSyncExternalStore(subscribe, () => session);

export const useClient = () => useSession().client;
