// A pattern being edited: its history, and its copy in the browser's storage.
import { useEffect, useReducer, useState } from 'react';
import type { Kind } from './kinds';

/** A node that is on the canvas but not yet connected, and so not in the text. */
export interface Loose {
  id: string;
  kind: Kind;
  x: number;
  y: number;
}

export interface Snapshot {
  /** Without a byte order mark, and with LF line ends. */
  text: string;
  loose: Loose[];
}

export interface Draft extends Snapshot {
  /** The file as it was opened. */
  original: string;
}

interface History {
  original: string;
  /** What a stored draft was begun from. A file may have been edited since. */
  base: string;
  past: Snapshot[];
  now: Snapshot;
  future: Snapshot[];
  typedAt: number;
  /** `now` came from another tab. Storing it again could overwrite that tab's next edit. */
  isFollowing?: boolean;
}

export type Action =
  | { type: 'undo' | 'redo' | 'discard' }
  | { type: 'change'; change: Partial<Snapshot> }
  | { type: 'follow'; change: Snapshot }
  | { type: 'type'; text: string; at: number };

export const EMPTY = 'name: new-pattern\nversion: 1.0.0\n';

const PREFIX = 'convene.draft.';
const TYPING_PAUSE_MS = 800;
const UNDO_STEPS = 500;

export const editable = (file: string) => file.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');

/** The text with the byte order mark and the line ends of the original. */
export function fileOf({ text, original }: Draft): string {
  if (text === editable(original)) return original;
  return (
    (original.startsWith('\uFEFF') ? '\uFEFF' : '') + text.replaceAll('\n', /\r\n?|\n/.exec(original)?.[0] ?? '\n')
  );
}

export const isChanged = ({ text, loose, original }: Draft) => loose.length > 0 || text !== editable(original);

export function storedDraft(key: string): Draft | undefined {
  const stored = localStorage.getItem(PREFIX + key);
  return stored ? (JSON.parse(stored) as Draft) : undefined;
}

export const draftKeys = () =>
  Object.keys(localStorage)
    .filter((key) => key.startsWith(PREFIX))
    .map((key) => key.slice(PREFIX.length))
    .sort();

export const storeDraft = (key: string, draft: Draft) => localStorage.setItem(PREFIX + key, JSON.stringify(draft));

export const dropDraft = (key: string) => localStorage.removeItem(PREFIX + key);

function record(history: History, change: Partial<Snapshot>, typedAt = 0): History {
  const joins = typedAt > 0 && typedAt - history.typedAt < TYPING_PAUSE_MS;
  const past = joins ? history.past : [...history.past.slice(1 - UNDO_STEPS), history.now];
  const base = isChanged({ ...history.now, original: history.original }) ? history.base : history.original;
  return { ...history, base, past, now: { ...history.now, ...change }, future: [], typedAt };
}

function reduce(before: History, action: Action): History {
  const history = { ...before, isFollowing: false };
  const { past, now, future } = history;
  switch (action.type) {
    case 'change':
      return record(history, action.change);
    case 'follow':
      return { ...record(history, action.change), isFollowing: true };
    case 'type':
      return record(history, { text: action.text }, action.at);
    case 'discard':
      return record(history, { text: editable(history.original), loose: [] });
    case 'undo':
      return past.length
        ? { ...history, past: past.slice(0, -1), now: past.at(-1) ?? now, future: [now, ...future], typedAt: 0 }
        : history;
    case 'redo':
      return future[0]
        ? { ...history, past: [...past, now], now: future[0], future: future.slice(1), typedAt: 0 }
        : history;
  }
}

/** `keep` stores the draft even while it is unchanged, for a text that the daemon doesn't have. */
export function useDraft(key: string, original: string, keep: boolean) {
  const [history, dispatch] = useReducer(reduce, undefined, (): History => {
    const { text, loose, original: base } = storedDraft(key) ?? { text: editable(original), loose: [], original };
    return { original, base, past: [], now: { text, loose }, future: [], typedAt: 0 };
  });
  const [isStored, setStored] = useState(true);
  useEffect(() => {
    if (history.isFollowing) return;
    const draft = { ...history.now, original: history.original };
    try {
      if (keep || isChanged(draft)) storeDraft(key, { ...draft, original: history.base });
      else dropDraft(key);
      setStored(true);
    } catch {
      setStored(false);
    }
  }, [key, keep, history.now, history.original, history.base, history.isFollowing]);
  // Otherwise the next edit here would overwrite those of another tab.
  useEffect(() => {
    const onStorage = (event: StorageEvent) => {
      const stored = event.key === PREFIX + key ? storedDraft(key) : undefined;
      if (stored) dispatch({ type: 'follow', change: { text: stored.text, loose: stored.loose } });
    };
    addEventListener('storage', onStorage);
    return () => removeEventListener('storage', onStorage);
  }, [key]);
  const draft: Draft = { ...history.now, original: history.original };
  const isBehind = history.base !== history.original;
  return { draft, dispatch, isStored, isBehind, canUndo: history.past.length > 0, canRedo: history.future.length > 0 };
}
