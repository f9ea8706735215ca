// The live list of runs. Only the rows in view are drawn, and older pages load as they come near.
import { useInfiniteQuery, useQueryClient, type InfiniteData } from '@tanstack/react-query';
import { useVirtualizer } from '@tanstack/react-virtual';
import type { Run, RunFilter, RunStatus } from 'convene';
import { Activity } from 'lucide-react';
import { memo, useEffect, useMemo, useRef, useState } from 'react';
import { POLL_MS, usePatterns } from '../queries';
import { go, link, useRoute, useTitle } from '../route';
import { useClient } from '../session';
import { brief, cost, count, duration, moment } from '../ui/format';
import { Empty, Meter, Pending, StatusPill } from '../ui/parts';
import { isFields } from '../yaml/path';

const ROW_HEIGHT = 44;
const STATUSES: RunStatus[] = ['running', 'waiting', 'completed', 'failed', 'cancelled'];

function outcome({ error, output, status }: Run): string {
  if (error) return error.message;
  if (status !== 'completed') return status === 'waiting' ? 'Waiting for a decision' : '';
  if (!isFields(output)) return brief(output);
  const fields = Object.entries(output).filter(([name]) => name !== 'confidence');
  return fields
    .slice(0, 6)
    .map(([name, value]) => (fields.length > 1 ? `${name}: ` : '') + brief(value, 120))
    .join(' · ');
}

const Row = memo(function Row({ run, index }: { run: Run; index: number }) {
  return (
    <div role="row" aria-rowindex={index + 2} className="run-row" style={{ top: index * ROW_HEIGHT }}>
      <span role="cell">
        <StatusPill status={run.status} />
      </span>
      <span role="cell">
        <a href={link(['runs', run.id])}>{run.pattern}</a> <span className="muted">{run.version}</span>
      </span>
      <span role="cell" className={run.status === 'completed' ? '' : 'muted'}>
        {outcome(run)}
      </span>
      <span role="cell">
        <Meter value={run.confidence} />
      </span>
      <span role="cell" className="number">
        {count(run.usage.calls)}
      </span>
      <span role="cell" className="number">
        {cost(run.usage.cost)}
      </span>
      <span role="cell" className="number">
        {duration(run.durationMs)}
      </span>
      <span role="cell" className="number muted">
        {moment(run.createdAt)}
      </span>
    </div>
  );
});

/** While `isLive`, only the first page is kept, and it is fetched again and again. */
function useRuns(filter: RunFilter, isLive: boolean) {
  const client = useClient();
  const cache = useQueryClient();
  const query = useInfiniteQuery({
    queryKey: ['runs', filter],
    queryFn: ({ pageParam, signal }) =>
      client.listRuns({ ...filter, cursor: pageParam, limit: pageParam ? 1000 : 100, signal }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next,
    refetchInterval: isLive && POLL_MS,
    refetchOnWindowFocus: isLive,
    gcTime: 0,
  });
  const pages = query.data?.pages;
  useEffect(() => {
    if (!isLive || !pages || pages.length < 2) return;
    cache.setQueryData<InfiniteData<unknown>>(['runs', filter], { pages: pages.slice(0, 1), pageParams: [undefined] });
  }, [cache, filter, isLive, pages]);
  return { query, runs: useMemo(() => pages?.flatMap((page) => page.runs), [pages]) };
}

function Table({
  filter,
  isLive,
  setLive,
}: {
  filter: RunFilter;
  isLive: boolean;
  setLive: (isLive: boolean) => void;
}) {
  const {
    query: { error, hasNextPage, isFetching, fetchNextPage },
    runs,
  } = useRuns(filter, isLive);
  const scroller = useRef<HTMLDivElement>(null);
  const total = runs?.length ?? 0;
  const virtual = useVirtualizer({
    count: total,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
  });
  const rows = virtual.getVirtualItems();
  const wantsMore = !isLive && hasNextPage && !error && (rows.at(-1)?.index ?? 0) > total - 400;
  useEffect(() => {
    if (wantsMore && !isFetching) void fetchNextPage();
  }, [wantsMore, isFetching, fetchNextPage, total]);
  useEffect(() => setLive(true), [setLive]);

  if (!runs) return <Pending error={error} />;
  if (!total && (filter.pattern || filter.status))
    return (
      <Empty icon={Activity} title="No runs match">
        <a href={link(['runs'])}>Show all runs</a>
      </Empty>
    );
  if (!total)
    return (
      <Empty icon={Activity} title="No runs yet">
        <p>
          Start one with <code>convene run NAME</code>, or <a href={link(['patterns'])}>open a pattern</a> and try it.
        </p>
      </Empty>
    );
  return (
    <div
      className="card run-table"
      role="table"
      aria-label="Runs"
      aria-rowcount={hasNextPage ? -1 : total + 1}
      ref={scroller}
      onScroll={({ currentTarget }) => setLive(currentTarget.scrollTop < ROW_HEIGHT)}
    >
      <div role="row" aria-rowindex={1} className="run-row head">
        {['Status', 'Pattern', 'Outcome', 'Confidence', 'Calls', 'Cost', 'Duration', 'Started'].map((name, index) => (
          <span role="columnheader" key={name} className={index > 3 ? 'number' : ''}>
            {name}
          </span>
        ))}
      </div>
      <div role="rowgroup" style={{ height: total * ROW_HEIGHT }}>
        {rows.map(({ index }) => runs[index] && <Row key={runs[index].id} run={runs[index]} index={index} />)}
      </div>
    </div>
  );
}

export function RunList() {
  useTitle('Runs');
  const { query } = useRoute();
  const pattern = query.get('pattern') ?? undefined;
  const status = STATUSES.find((one) => one === query.get('status'));
  const filter = useMemo(() => ({ pattern, status }), [pattern, status]);
  const names = usePatterns().data?.patterns.map(({ name }) => name) ?? [];
  const [isLive, setLive] = useState(true);
  return (
    <div className="page fills">
      <header>
        <h1>Runs</h1>
        <span className={isLive ? 'live muted' : 'muted'}>
          {isLive ? 'Live' : 'Paused until you scroll back to the top'}
        </span>
        <div className="actions">
          <input
            type="search"
            aria-label="Go to a run by its id"
            placeholder="Run id, then Enter"
            onKeyDown={({ key, currentTarget: { value } }) =>
              key === 'Enter' && value.trim() && go(link(['runs', value.trim()]))
            }
          />
          <select
            aria-label="Pattern"
            value={pattern ?? ''}
            onChange={({ target }) => go(link(['runs'], { status, pattern: target.value }))}
          >
            <option value="">All patterns</option>
            {[...new Set(pattern ? [...names, pattern] : names)].map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
          <select
            aria-label="Status"
            value={status ?? ''}
            onChange={({ target }) => go(link(['runs'], { pattern, status: target.value }))}
          >
            <option value="">Any status</option>
            {STATUSES.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </div>
      </header>
      <Table key={`${pattern} ${status}`} filter={filter} isLive={isLive} setLive={setLive} />
    </div>
  );
}
