// A run's events, folded into a tree of steps and calls and a list of messages.
import type { Failure, RunEvent, Usage } from 'convene';
import type { Status } from '../ui/parts';

/** What the daemon says of a vote or a consensus. */
export interface Tally {
  distribution?: Record<string, number>;
  agreement?: number;
  reached?: boolean;
}

/** The fields that a span takes over from its events. */
interface Facts {
  kind?: string;
  index?: number;
  iteration?: number;
  attempt?: number;
  judge?: boolean;
  reused?: boolean;
  result?: unknown;
  confidence?: number | null;
  reasoning?: unknown;
  error?: Failure | string | null;
  fallback?: Failure;
  usage?: Usage;
  vote?: Tally;
  consensus?: Tally;
}

/** A step, a call (`kind` is `call`) or a wait for a person (`escalation`). */
export interface Span extends Facts {
  /** The `seq` of its first event. */
  id: number;
  kind: string;
  name: string;
  status: Status;
  start: number;
  end?: number;
  depth: number;
  children: Span[];
  /** Why each earlier attempt was rejected. */
  retries?: Failure[];
  channel?: string;
}

export interface Message {
  seq: number;
  at: number;
  channel: string;
  party: string;
  value: unknown;
}

type Event = RunEvent & Facts & { status?: Status; by?: string };

export class RunRecord {
  readonly top: Span[] = [];
  readonly messages: Message[] = [];
  /** The stage that a reader most likely came for: one that failed or waits, else the last vote, else the last stage. */
  telling: Span | undefined;
  input: unknown;
  seq = 0;
  start = 0;
  latest = 0;
  isOver = false;
  calls = 0;
  readonly #steps = new Map<number | undefined, Span>();
  readonly #calls = new Map<string | undefined, Span>();
  readonly #escalations = new Map<number | undefined, Span>();
  #interest = 0;

  add(event: Event): void {
    this.seq = event.seq;
    this.latest = Date.parse(event.at);
    const [subject, verb] = event.type.split('.');
    if (subject === 'run') this.#run(event, verb === 'started');
    else if (subject === 'step') this.#step(event, verb === 'started');
    else if (subject === 'call') this.#call(event, verb);
    else if (subject === 'channel') this.#message(event, verb === 'sent');
    else if (subject === 'escalation') this.#escalation(event, verb === 'opened');
    else this.#retry(event);
  }

  #open(event: Event, kind: string, name: string | null | undefined, parent: Span | undefined): Span {
    const { seq: id, index, iteration, attempt, judge } = event;
    const depth = parent ? parent.depth + 1 : 0;
    const span: Span = {
      id,
      kind,
      name: name ?? '',
      status: 'running',
      start: this.latest,
      depth,
      children: [],
      index,
      iteration,
      attempt,
      judge,
    };
    (parent?.children ?? this.top).push(span);
    return span;
  }

  #close(span: Span | undefined, status: Status, facts: Facts = {}): void {
    if (!span) return;
    const { result, confidence, reasoning, error, fallback, usage, vote, consensus, reused } = facts;
    Object.assign(span, {
      status,
      end: this.latest,
      result,
      confidence,
      reasoning,
      error,
      fallback,
      usage,
      vote,
      consensus,
      reused,
    });
    for (const child of span.children) if (child.end === undefined) this.#close(child, 'cancelled');
  }

  #consider(stage: Span | undefined, interest: number): void {
    if (stage?.kind !== 'stage' || interest < this.#interest) return;
    this.telling = stage;
    this.#interest = interest;
  }

  #run({ input }: Event, isStart: boolean): void {
    if (isStart) [this.start, this.input] = [this.latest, input];
    else for (const span of this.top) if (span.end === undefined) this.#close(span, 'cancelled');
    this.isOver = !isStart;
  }

  #step(event: Event, isStart: boolean): void {
    const isNew = isStart || event.status === 'skipped';
    const span = isNew
      ? this.#open(event, event.kind ?? '', event.step, this.#steps.get(event.parent ?? undefined))
      : this.#steps.get(event.frame);
    if (isStart && span) this.#steps.set(event.frame, span);
    else this.#close(span, event.status ?? 'completed', event);
    if (event.status === 'failed' || event.fallback) this.#consider(span, 2);
    else if (event.status !== 'skipped') this.#consider(span, event.vote || event.consensus ? 1 : 0);
  }

  #call(event: Event, verb: string | undefined): void {
    if (verb === 'started') {
      this.#calls.set(event.taskId, this.#open(event, 'call', event.agent, this.#steps.get(event.frame)));
      this.calls++;
    } else if (verb !== 'accepted') {
      this.#close(this.#calls.get(event.taskId), verb as Status, event);
    }
  }

  #retry({ frame, error }: Event): void {
    const step = this.#steps.get(frame);
    if (step) (step.retries ??= []).push(error as Failure);
  }

  #escalation(event: Event, isOpened: boolean): void {
    const step = this.#steps.get(event.frame);
    const open = this.#escalations.get(event.frame);
    if (isOpened)
      this.#escalations.set(
        event.frame,
        Object.assign(this.#open(event, 'escalation', 'Escalation', step), { status: 'waiting' }),
      );
    else this.#close(open && Object.assign(open, { name: `Resolved by ${event.by}` }), 'completed', event);
    if (step) step.status = isOpened ? 'waiting' : 'running';
    this.#consider(step, 2);
  }

  #message({ seq, frame, taskId, channel = '', party = '', value }: Event, isSent: boolean): void {
    const step = taskId ? undefined : this.#steps.get(frame);
    if (step) step.channel = channel;
    if (isSent) this.messages.push({ seq, at: this.latest, channel, party, value });
  }
}

/** The call of a stage that made no other. It is shown on the stage's own row. */
export const loneCall = ({ children }: Span) =>
  children.length === 1 && children[0]?.kind === 'call' ? children[0] : undefined;

/** The spans in reading order, without the contents of those that are `folded`. */
export function visibleSpans(spans: Span[], folded: ReadonlySet<Span>, rows: Span[] = []): Span[] {
  for (const span of spans) {
    rows.push(span);
    if (!folded.has(span) && !loneCall(span)) visibleSpans(span.children, folded, rows);
  }
  return rows;
}
