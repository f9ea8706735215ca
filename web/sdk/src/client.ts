// The HTTP API as methods.
import type { Budget, Duration, Pattern } from './definition.js';
import { ConveneError, RunError } from './errors.js';
import { parseJson, stringifyJson } from './json.js';
import { openPort, type ChannelPort } from './port.js';
import type {
  Agent,
  AgentSettings,
  Escalation,
  PatternSummary,
  Problem,
  Run,
  RunEvent,
  RunStatus,
  StoredPattern,
} from './resources.js';
import { eventData } from './stream.js';
import { newKey, pause, route, Transport, type Request } from './transport.js';

export interface ClientOptions {
  /** Default: `CONVENE_URL`, else `http://127.0.0.1:7420`. */
  url?: string;
  /** Default: `CONVENE_TOKEN`. */
  token?: string;
  /** For how many milliseconds a request is repeated while the daemon is away or overloaded. Default 60,000. */
  retryFor?: number;
}

export interface Abortable {
  /** Stops the waiting on this side. The run goes on. */
  signal?: AbortSignal;
}

export interface RetryOptions extends Abortable {
  timeout?: Duration;
  budget?: Budget;
  /** The same key gives the same run. By default each call has a new one, which covers its own repeats. */
  idempotencyKey?: string;
}

export interface RunOptions extends RetryOptions {
  /** A range, as in npm. */
  version?: string;
  metadata?: Record<string, unknown>;
  webhook?: string;
}

export interface RunFilter {
  pattern?: string;
  status?: RunStatus;
  since?: string;
  until?: string;
  limit?: number;
  cursor?: string;
}

const LARGEST_PAGE = 1000;
const RECONNECT_MS = 100;

const environment = (globalThis as { process?: { env: Record<string, string | undefined> } }).process?.env ?? {};

export const isFinished = ({ status }: Pick<Run, 'status'>) => status !== 'running' && status !== 'waiting';

const endsRun = ({ type }: RunEvent) => type.startsWith('run.') && type !== 'run.started';

const documentOf = (pattern: Pattern | string) => (typeof pattern === 'string' ? pattern : stringifyJson(pattern, 2));

export class Client {
  readonly #transport: Transport;

  constructor({ url, token, retryFor = 60_000 }: ClientOptions = {}) {
    const address = url ?? (environment.CONVENE_URL || 'http://127.0.0.1:7420');
    this.#transport = new Transport(address, token ?? environment.CONVENE_TOKEN, retryFor);
  }

  async #call<T>(method: string, path: string, request?: Request): Promise<T> {
    return (await this.#transport.json<T>(method, path, request)).value;
  }

  #submit<Output>(name: string, input: unknown, options: RunOptions, wait?: number) {
    const { signal, idempotencyKey: key = newKey(), ...settings } = options;
    return this.#call<Run<Output>>('POST', route`/v1/patterns/${name}/runs`, {
      body: { ...settings, input },
      key,
      signal,
      wait,
    });
  }

  /** Runs a pattern to its end, through escalations and restarts, and gives its output. Throws `RunError`. */
  async executePattern<Output = unknown>(name: string, input?: unknown, options: RunOptions = {}): Promise<Output> {
    let run = await this.#submit<Output>(name, input, options, Infinity);
    if (!isFinished(run)) run = await this.waitForRun<Output>(run.id, options);
    if (run.status !== 'completed') throw new RunError(run);
    return run.output as Output;
  }

  /** Gives the run as soon as it is on disk. */
  startRun<Output = unknown>(name: string, input?: unknown, options: RunOptions = {}): Promise<Run<Output>> {
    return this.#submit(name, input, options);
  }

  /** Gives the run once it has completed, failed or been cancelled. */
  async waitForRun<Output = unknown>(id: string, { signal }: Abortable = {}): Promise<Run<Output>> {
    for (;;) {
      const run = await this.#call<Run<Output>>('GET', route`/v1/runs/${id}`, { signal, wait: Infinity });
      if (isFinished(run)) return run;
    }
  }

  getRun<Output = unknown>(
    id: string,
    { include, signal }: Abortable & { include?: ('input' | 'calls')[] } = {},
  ): Promise<Run<Output>> {
    return this.#call('GET', route`/v1/runs/${id}`, { query: { include: include?.join(',') || undefined }, signal });
  }

  /** One page, newest first. Pass `next` as the `cursor` of the following one. */
  listRuns({ signal, ...query }: RunFilter & Abortable = {}): Promise<{ runs: Run[]; next: string | null }> {
    return this.#call('GET', '/v1/runs', { query, signal });
  }

  /** Each event after `after`, once and in order, until the run ends. A broken stream is taken up where it stopped. */
  async *events(id: string, { after = 0, signal }: Abortable & { after?: number } = {}): AsyncGenerator<RunEvent> {
    const path = route`/v1/runs/${id}/events`;
    for (;;) {
      const request = { query: { after }, headers: { accept: 'text/event-stream' }, signal };
      const { value: body } = await this.#transport.send('GET', path, request, (reply) => reply.body);
      for await (const batch of body ? eventData(body) : []) {
        for (const data of batch) {
          const event = parseJson(data) as RunEvent;
          after = event.seq;
          yield event;
          if (endsRun(event)) return;
        }
      }
      if (isFinished(await this.getRun(id, { signal }))) break;
      await pause(RECONNECT_MS, signal);
    }
    // A stream that starts past the last event looks like one that broke. A page says whether there is more.
    for (let more = true; more;) {
      const page = await this.#call<{ events: RunEvent[]; more: boolean }>('GET', path, { query: { after }, signal });
      yield* page.events;
      after = page.events.at(-1)?.seq ?? after;
      more = page.more;
    }
  }

  cancelRun(id: string): Promise<Run> {
    return this.#call('POST', route`/v1/runs/${id}/cancel`);
  }

  /** Starts a new run of a failed or cancelled one, reusing the stages that passed. */
  retryRun(id: string, { signal, idempotencyKey: key = newKey(), ...body }: RetryOptions = {}): Promise<Run> {
    return this.#call('POST', route`/v1/runs/${id}/retry`, { body, key, signal });
  }

  async deleteRun(id: string): Promise<void> {
    await this.#call('DELETE', route`/v1/runs/${id}`);
  }

  /** Tells the daemon the right answer of a vote, from which it keeps each voter's accuracy. */
  async sendFeedback(runId: string, feedback: { result: unknown; step?: string }): Promise<void> {
    await this.#call('POST', route`/v1/runs/${runId}/feedback`, { body: feedback });
  }

  /** A run's `external` channels. `as` makes several parties under one token. */
  channels(runId: string, { as }: { as?: string } = {}): ChannelPort {
    return openPort(this.#transport, route`/v1/runs/${runId}`, newKey(), { query: { as } });
  }

  /** The open ones, oldest first: all of them, or the first `limit`. */
  async listEscalations({ to, limit = Infinity, signal }: Abortable & { to?: string; limit?: number } = {}): Promise<
    Escalation[]
  > {
    const found: Escalation[] = [];
    for (let cursor: string | null | undefined; cursor !== null && found.length < limit;) {
      const query = { to, cursor, limit: Math.min(limit - found.length, LARGEST_PAGE) };
      const page: { escalations: Escalation[]; next: string | null } = await this.#call('GET', '/v1/escalations', {
        query,
        signal,
      });
      found.push(...page.escalations);
      cursor = page.next;
    }
    return found;
  }

  async resolveEscalation(
    { runId, id }: Pick<Escalation, 'runId' | 'id'>,
    resolution: { result: unknown; confidence?: number },
  ): Promise<void> {
    await this.#call('POST', route`/v1/runs/${runId}/escalations/${id}`, { body: resolution });
  }

  /** Stores a built pattern, or the text of one. `created` is false if the daemon had it already. */
  async registerPattern(pattern: Pattern | string): Promise<{ name: string; version: string; created: boolean }> {
    const { status, value } = await this.#transport.json<PatternSummary>('POST', '/v1/patterns', {
      text: documentOf(pattern),
    });
    return { name: value.name, version: value.version, created: status === 201 };
  }

  /** Gives every problem that the daemon finds in a pattern, and stores nothing. */
  async checkPattern(pattern: Pattern | string, { signal }: Abortable = {}): Promise<Problem[]> {
    try {
      await this.#call('POST', '/v1/patterns', { query: { dryRun: true }, text: documentOf(pattern), signal });
      return [];
    } catch (error) {
      if (!(error instanceof ConveneError && error.code === 'INVALID_PATTERN')) throw error;
      return error.errors.length ? error.errors : [{ path: '', message: error.message }];
    }
  }

  /** `errors` lists the problems of pattern files that didn't load. */
  listPatterns({ signal }: Abortable = {}): Promise<{
    patterns: PatternSummary[];
    errors: (Problem & { file: string })[];
  }> {
    return this.#call('GET', '/v1/patterns', { signal });
  }

  getPattern(name: string, { version, signal }: Abortable & { version?: string } = {}): Promise<StoredPattern> {
    return this.#call('GET', route`/v1/patterns/${name}`, { query: { version }, signal });
  }

  async deletePattern(name: string, version: string): Promise<void> {
    await this.#call('DELETE', route`/v1/patterns/${name}/versions/${version}`);
  }

  /** The JSON Schema of the pattern language. */
  patternSchema(): Promise<Record<string, unknown>> {
    return this.#call('GET', '/schema/pattern.json');
  }

  async listAgents({ capability, signal }: Abortable & { capability?: string } = {}): Promise<Agent[]> {
    return (await this.#call<{ agents: Agent[] }>('GET', '/v1/agents', { query: { capability }, signal })).agents;
  }

  getAgent(id: string): Promise<Agent> {
    return this.#call('GET', route`/v1/agents/${id}`);
  }

  async registerAgent(id: string, settings: AgentSettings, { signal }: Abortable = {}): Promise<void> {
    await this.#call('PUT', route`/v1/agents/${id}`, { body: settings, signal });
  }

  async deleteAgent(id: string, { signal }: Abortable = {}): Promise<void> {
    await this.#call('DELETE', route`/v1/agents/${id}`, { signal });
  }
}
