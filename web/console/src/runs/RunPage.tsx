// One run: what came out, and why.
import { useMutation, useQueryClient } from '@tanstack/react-query';
import { isFinished, type Run } from 'convene';
import { Ban, ChevronRight, RotateCcw, SearchX, Workflow } from 'lucide-react';
import { useState } from 'react';
import { go, link, useTitle } from '../route';
import { hasCode, useClient } from '../session';
import { cost, count, duration, moment, NONE, percent, plural } from '../ui/format';
import {
  Card,
  Empty,
  ErrorNotice,
  FailureNotice,
  Fields,
  Loading,
  Notice,
  Paged,
  Pending,
  StatusPill,
} from '../ui/parts';
import { Conversation } from './Conversation';
import { Details } from './Details';
import { useNow, useRecord, useRun } from './live';
import type { Span } from './record';
import { Timeline } from './Timeline';

function Header({ run }: { run: Run }) {
  const client = useClient();
  const cache = useQueryClient();
  const cancel = useMutation({
    mutationFn: () => client.cancelRun(run.id),
    onSuccess: (ended) => cache.setQueryData(['run', run.id], ended),
  });
  const retry = useMutation({
    mutationFn: () => client.retryRun(run.id),
    onSuccess: ({ id }) => go(link(['runs', id])),
  });
  return (
    <>
      <header>
        <a className="crumb" href={link(['runs'])}>
          Runs <ChevronRight size={14} />
        </a>
        <h1>
          {run.pattern} <span className="muted">{run.metadata.trial === true ? 'trial' : run.version}</span>
        </h1>
        <span role="status">
          <StatusPill status={run.status} />
        </span>
        <div className="actions">
          {run.metadata.trial !== true && (
            <a className="button" href={link(['patterns', run.pattern], { version: run.version })}>
              <Workflow size={15} />
              Open the pattern
            </a>
          )}
          {!isFinished(run) && (
            <button disabled={cancel.isPending} onClick={() => confirm('Cancel this run?') && cancel.mutate()}>
              <Ban size={15} />
              Cancel
            </button>
          )}
          {isFinished(run) && run.status !== 'completed' && (
            <button className="primary" disabled={retry.isPending} onClick={() => retry.mutate()}>
              <RotateCcw size={15} />
              Retry
            </button>
          )}
        </div>
      </header>
      <ErrorNotice error={cancel.error ?? retry.error} />
    </>
  );
}

function Figures({ run }: { run: Run }) {
  const now = useNow(!isFinished(run));
  const { calls, inputTokens, outputTokens } = run.usage;
  const figures = {
    Confidence: percent(run.confidence),
    Duration: duration(run.durationMs ?? Math.max(0, now - Date.parse(run.createdAt))),
    Calls: count(calls),
    'Tokens in / out': inputTokens + outputTokens ? `${count(inputTokens)} / ${count(outputTokens)}` : NONE,
    Cost: cost(run.usage.cost),
    Started: moment(run.createdAt),
  };
  return (
    <dl className="card figures">
      {Object.entries(figures).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
      <div className="run-id">
        <dt>
          Run
          {run.retryOf && (
            <>
              , a retry of <a href={link(['runs', run.retryOf])}>an earlier one</a>
            </>
          )}
        </dt>
        <dd className="json">{run.id}</dd>
      </div>
    </dl>
  );
}

function Notices({ run: { id, error, fallback, escalations = [] } }: { run: Run }) {
  const [first] = escalations;
  return (
    <>
      {error && <FailureNotice failure={error} />}
      {fallback && !first && <FailureNotice failure={fallback} tone="waiting" lead="Fell back after" />}
      {first && (
        <Notice
          tone="waiting"
          title={
            escalations.length > 1 ? `Waiting for ${count(escalations.length)} decisions.` : 'Waiting for a decision.'
          }
        >
          <a href={link(['escalations', id, first.id])}>Resolve it in the inbox</a>
          <p>{first.reason}</p>
        </Notice>
      )}
    </>
  );
}

function Values({ run, input }: { run: Run; input: unknown }) {
  const { trial, ...metadata } = run.metadata;
  const values = {
    Input: input,
    Output: run.status === 'completed' ? run.output : undefined,
    Metadata: trial !== true && Object.keys(metadata).length ? run.metadata : undefined,
  };
  return (
    <div className="values">
      {Object.entries(values).map(
        ([title, value]) =>
          value !== undefined && (
            <Card key={title} title={title}>
              <div className="body" tabIndex={0}>
                <Fields value={value} />
              </div>
            </Card>
          ),
      )}
    </div>
  );
}

function Warnings({ run: { warnings } }: { run: Run }) {
  if (!warnings.length) return null;
  return (
    <Card title="Warnings">
      <Paged items={warnings} size={3}>
        {(shown) => (
          <div className="body stack">
            {shown.map((warning, index) => (
              <FailureNotice key={index} failure={warning} tone="waiting" />
            ))}
          </div>
        )}
      </Paged>
    </Card>
  );
}

export function RunPage({ id }: { id: string }) {
  const { data: run, error } = useRun(id);
  const record = useRecord(id);
  const [picked, pick] = useState<Span>();
  const chosen = picked ?? record.telling ?? record.top.at(-1);
  useTitle(run?.pattern ?? 'Run');
  if (hasCode(error, 'NOT_FOUND'))
    return (
      <Empty icon={SearchX} title="There is no such run">
        <p>
          It may have been deleted. <a href={link(['runs'])}>Show all runs</a>
        </p>
      </Empty>
    );
  if (!run)
    return (
      <div className="page">
        <Pending error={error} />
      </div>
    );
  return (
    <div className="page">
      <Header run={run} />
      <Figures run={run} />
      <Notices run={run} />
      <Values run={run} input={record.input} />
      <div className="run">
        <div className="stack">
          <Card
            title="Timeline"
            aside={<span className={record.isOver ? 'muted' : 'live muted'}>{plural(record.calls, 'call')}</span>}
          >
            {record.top.length ? (
              <Timeline record={record} chosen={chosen} onChoose={pick} />
            ) : record.isOver ? (
              <p className="body muted">No step ran.</p>
            ) : (
              <Loading />
            )}
          </Card>
          <Conversation record={record} />
        </div>
        <div className="stack">
          {chosen && <Details key={chosen.id} runId={id} span={chosen} said={[run.error, run.fallback]} />}
          <Warnings run={run} />
        </div>
      </div>
    </div>
  );
}
