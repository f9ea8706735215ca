// One run and its record, kept up to date.
import { useQuery, useQueryClient } from '@tanstack/react-query';
import { isFinished, type Client } from 'convene';
import { useEffect, useState, useSyncExternalStore } from 'react';
import { POLL_MS } from '../queries';
import { hasCode, useClient } from '../session';
import { RunRecord } from './record';

const REDRAW_MS = 100;

export function useRun(id: string) {
  const client = useClient();
  return useQuery({
    queryKey: ['run', id],
    queryFn: ({ signal }) => client.getRun(id, { signal }),
    refetchInterval: ({ state }) =>
      !(state.data && isFinished(state.data)) && !hasCode(state.error, 'NOT_FOUND') && POLL_MS / 3,
  });
}

/** Reads on through any outage. The page's other requests report it. */
async function follow(client: Client, id: string, record: RunRecord, onChange: () => void, signal: AbortSignal) {
  while (!record.isOver && !signal.aborted) {
    try {
      for await (const event of client.events(id, { after: record.seq, signal })) {
        if (signal.aborted) return;
        record.add(event);
        onChange();
      }
      return;
    } catch (error) {
      if (hasCode(error, 'NOT_FOUND')) return;
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }
}

function onVisibility(notify: () => void) {
  document.addEventListener('visibilitychange', notify);
  return () => document.removeEventListener('visibilitychange', notify);
}

/** The record changes in place, and the caller is drawn again when it has. */
export function useRecord(id: string): RunRecord {
  const client = useClient();
  const cache = useQueryClient();
  const [record] = useState(() => new RunRecord());
  const [, setDrawn] = useState(0);
  // A browser opens only six connections to one host, so a tab that is out of sight gives up its stream.
  const isHidden = useSyncExternalStore(onVisibility, () => document.hidden);
  useEffect(() => {
    if (isHidden) return;
    const stop = new AbortController();
    let timer: number | undefined;
    const redraw = () => {
      clearTimeout(timer);
      timer = undefined;
      setDrawn(record.seq);
    };
    const onChange = () => {
      if (!record.isOver) return void (timer ??= window.setTimeout(redraw, REDRAW_MS));
      redraw();
      void cache.invalidateQueries({ queryKey: ['run', id] }, { cancelRefetch: false });
    };
    void follow(client, id, record, onChange, stop.signal);
    return () => stop.abort();
  }, [cache, client, id, isHidden, record]);
  return record;
}

/** The time, which moves on while `isTicking`. */
export function useNow(isTicking: boolean): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    if (!isTicking) return;
    const timer = setInterval(() => setNow(Date.now()), 250);
    return () => clearInterval(timer);
  }, [isTicking]);
  return now;
}
