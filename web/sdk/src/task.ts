// One task on the agent's side: its handler runs once, however often the daemon has to ask.
import type { JsonSchema, Prompt } from './definition.js';
import { ConveneError } from './errors.js';
import { stringifyJson } from './json.js';
import { openPort, type ChannelPort } from './port.js';
import type { Usage } from './resources.js';
import { newKey, pause, Transport } from './transport.js';

export interface Task {
  taskId: string;
  runId: string;
  pattern: string;
  version: string;
  step: string;
  agent: string;
  capabilities: string[];
  attempt: number;
  timeoutMs: number;
  prompt?: Prompt;
  schema?: JsonSchema;
  /** Why the last attempt was rejected. */
  feedback?: string;
}

export interface TaskRequest extends Task {
  input: unknown;
  callback: { url: string; token: string };
}

export interface AgentContext extends ChannelPort {
  task: Task;
  /** Aborts when the daemon no longer wants the answer. Pass it on to costly calls. */
  signal: AbortSignal;
}

export interface Answer {
  result: unknown;
  confidence?: number;
  reasoning?: string;
  usage?: Partial<Usage>;
}

export type Handler<Input> = (input: Input, ctx: AgentContext) => Answer | Promise<Answer>;

const WATCH_MS = 500;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export class Work {
  /** The body of the reply: the answer, or the handler's error. */
  readonly reply: Promise<string>;
  readonly #abort = new AbortController();
  readonly #callback: Transport;
  readonly #forget: () => void;
  #deadline: NodeJS.Timeout | undefined;
  #connections = 0;
  #watching = false;

  /** `forget` is called once the daemon can't ask for this task again. */
  constructor({ input, callback, ...task }: TaskRequest, handler: Handler<never>, forget: () => void) {
    const { signal } = this.#abort;
    this.#callback = new Transport(callback.url, callback.token, task.timeoutMs, true);
    this.#forget = forget;
    const ctx = { ...openPort(this.#callback, '', '', { signal }), task, signal };
    this.reply = answer(() => handler(input as never, ctx));
  }

  connected(timeoutMs: number): void {
    clearTimeout(this.#deadline);
    this.#deadline = setTimeout(() => this.close('the task timed out'), Math.min(timeoutMs, LONGEST_TIMER_MS));
    this.#connections++;
  }

  disconnected(answered: boolean): void {
    if (--this.#connections === 0 && !answered && !this.#watching) void this.#watch();
  }

  close(reason: string): void {
    clearTimeout(this.#deadline);
    this.#forget();
    this.#abort.abort(new ConveneError('CANCELLED', reason));
  }

  /**
   * A cancelled call and a crashed daemon both drop the connection, but only a closed task answers its callback with
   * CONFLICT. The channel that we ask about doesn't exist, so asking takes no message.
   */
  async #watch(): Promise<void> {
    const { signal } = this.#abort;
    this.#watching = true;
    while (this.#connections === 0 && !signal.aborted) {
      try {
        await this.#callback.json('POST', `/channels/${newKey()}/recv`, { signal });
      } catch (error) {
        if (error instanceof ConveneError && error.code === 'CONFLICT') this.close('the call was cancelled');
      }
      await pause(WATCH_MS, signal).catch(() => undefined);
    }
    this.#watching = false;
  }
}

async function answer(handle: () => Answer | Promise<Answer>): Promise<string> {
  try {
    const given = (await handle()) as Answer | undefined;
    if (given?.result === undefined) throw new TypeError('the handler must return {result, confidence?}');
    return stringifyJson(given);
  } catch (error) {
    return stringifyJson({ error: (error instanceof Error && error.message) || String(error) });
  }
}
