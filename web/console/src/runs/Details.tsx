// The chosen step or call: its vote, each agent's answer and its result.
import type { Failure } from 'convene';
import { cost, count, duration } from '../ui/format';
import { Card, FailureNotice, Fields, Meter, Notice, Paged, StatusPill, Value } from '../ui/parts';
import { isEqual } from '../yaml/path';
import { loneCall, type Span } from './record';
import { noteOf, titleOf } from './spans';
import { Vote } from './Vote';

function billOf({ start, end, usage }: Span): string {
  const tokens = usage ? usage.inputTokens + usage.outputTokens : 0;
  return [
    end !== undefined && duration(end - start),
    tokens && `${count(tokens)} tokens`,
    usage?.cost && `cost ${cost(usage.cost)}`,
  ]
    .filter(Boolean)
    .join(' · ');
}

function Answer({ call }: { call: Span }) {
  const { name, status, result, confidence, reasoning, error } = call;
  return (
    <li>
      <header>
        <strong>{name}</strong>
        <span className="muted">{[noteOf(call), billOf(call)].filter(Boolean).join(' · ')}</span>
        {status === 'completed' ? <Meter value={confidence} /> : <StatusPill status={status} />}
      </header>
      {status === 'completed' && <Fields value={result} />}
      {typeof error === 'string' && (
        <div className="problem">
          <Value value={error} />
        </div>
      )}
      {!!reasoning && (
        <div className="muted">
          <Value value={reasoning} />
        </div>
      )}
    </li>
  );
}

/** `said` is what the top of the page shows already. */
function Failures({ step: { retries = [], error, fallback }, said }: { step: Span; said: (Failure | null)[] }) {
  const isNew = (failure: Span['error']): failure is Failure =>
    typeof failure === 'object' && !!failure && !said.some((one) => one?.message === failure.message);
  if (!retries.length && !isNew(error) && !isNew(fallback)) return null;
  return (
    <div className="body stack">
      {retries.map(({ message }, index) => (
        <Notice key={index} tone="waiting" title={`Attempt ${index + 1} was rejected.`}>
          {message}
        </Notice>
      ))}
      {isNew(fallback) && <FailureNotice failure={fallback} tone="waiting" lead="Fell back after" />}
      {isNew(error) && <FailureNotice failure={error} />}
    </div>
  );
}

export function Details({ runId, span, said }: { runId: string; span: Span; said: (Failure | null)[] }) {
  const isStep = span.kind !== 'call' && span.kind !== 'escalation';
  const answers = isStep ? span.children.filter(({ kind }) => kind === 'call' || kind === 'escalation') : [span];
  return (
    <Card
      title="Details"
      subject={[titleOf(span), isStep && noteOf(span)].filter(Boolean).join(' · ')}
      aside={<StatusPill status={span.status} />}
    >
      <div className="details">
        {isStep && <Failures step={span} said={said} />}
        {span.kind === 'stage' && <Vote runId={runId} stage={span} />}
        {answers.length > 0 && (
          <Paged items={answers} size={30}>
            {(shown) => (
              <ul className="answers" aria-label="Answers">
                {shown.map((call) => (
                  <Answer key={call.id} call={call} />
                ))}
              </ul>
            )}
          </Paged>
        )}
        {isStep && span.result !== undefined && !isEqual(span.result, loneCall(span)?.result) && (
          <ul className="answers">
            <li className="outcome">
              <header>
                <strong>Result</strong>
                {typeof span.confidence === 'number' && <Meter value={span.confidence} />}
              </header>
              <Fields value={span.result} />
            </li>
          </ul>
        )}
        {isStep && span.result === undefined && !answers.length && !span.error && (
          <p className="body muted">
            {span.status === 'skipped'
              ? 'Its condition was false.'
              : span.status === 'running'
                ? 'No result yet.'
                : 'It has no result of its own.'}
          </p>
        )}
      </div>
    </Card>
  );
}
