// The page's place, kept after the # so that the daemon serves one file for all of them.
import { useEffect, useSyncExternalStore } from 'react';

type Query = Record<string, string | undefined>;

export function link(segments: string[], query: Query = {}): string {
  const search = new URLSearchParams(
    Object.entries(query).filter((pair): pair is [string, string] => Boolean(pair[1])),
  );
  return `#/${segments.map(encodeURIComponent).join('/')}${search.size ? `?${search.toString()}` : ''}`;
}

export function go(href: string): void {
  location.hash = href;
}

function subscribe(notify: () => void) {
  addEventListener('hashchange', notify);
  return () => removeEventListener('hashchange', notify);
}

export function useRoute() {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  const [path = '', search] = hash.slice(2).split('?');
  // Unlike decodeURIComponent, this doesn't throw on a mistyped address.
  const segments = path
    .split('/')
    .map((segment) => new URLSearchParams(`s=${segment.replaceAll('+', '%2B')}`).get('s') ?? '');
  return { segments, query: new URLSearchParams(search) };
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · convene`;
  }, [title]);
}
