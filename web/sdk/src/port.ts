// Send, recv and tryRecv for one party, be it an agent in a call or an API client.
import type { Channel } from './channel.js';
import { ConveneError } from './errors.js';
import { route, type Request, type Transport } from './transport.js';

export interface WaitOptions {
  /** Milliseconds; default five minutes. `Infinity` waits for ever. */
  timeout?: number;
  signal?: AbortSignal;
}

export interface ChannelPort {
  /** Sends a message, waiting while a queue is full. Throws `CHANNEL_TIMEOUT`. */
  send: <Sent>(
    channel: Channel<Sent, unknown> | string,
    message: NoInfer<Sent>,
    options?: WaitOptions,
  ) => Promise<void>;
  /** Waits for a message from another party. Throws `CHANNEL_TIMEOUT`. */
  recv: <Received = unknown>(channel: Channel<never, Received> | string, options?: WaitOptions) => Promise<Received>;
  /** Gives a message if one is there, else `null`. */
  tryRecv: <Received = unknown>(channel: Channel<never, Received> | string) => Promise<Received | null>;
}

/**
 * Numbers the sends, or the receives, on one channel. One that came to nothing gives its number back, so a handler that runs again
 * after a restart meets the same numbers however often it polls.
 */
class Numbers {
  readonly #unused: number[] = [];
  #count = 0;

  take(): number {
    return this.#unused.shift() ?? ++this.#count;
  }

  giveBack(number: number): void {
    this.#unused.push(number);
    this.#unused.sort((a, b) => a - b);
  }
}

const DEFAULT_TIMEOUT_MS = 300_000;

type Target = Channel<never, unknown> | string;

const nameOf = (channel: Target) => (typeof channel === 'string' ? channel : channel.name);

const parse = (channel: Target, message: unknown) =>
  typeof channel === 'string' ? message : channel.parse(message as never);

const expired = (channel: Target, what: string, timeout: number) =>
  new ConveneError('CHANNEL_TIMEOUT', `the channel "${nameOf(channel)}" had no ${what} within ${timeout} ms`);

const wasRefused = (error: unknown) => error instanceof ConveneError && error.code === 'INVALID_MESSAGE';

/** Each `Idempotency-Key` is `keyPrefix`, the channel, the verb and a number. */
export function openPort(transport: Transport, base: string, keyPrefix: string, common: Request): ChannelPort {
  const counters = new Map<string, Numbers>();

  /** Repeats a request until it takes effect or `timeout` is over. With none, it tries once. */
  async function persist(path: string, request: Request, timeout: number | undefined) {
    const deadline = Date.now() + (timeout ?? 0);
    do {
      const wait = timeout === undefined ? undefined : deadline - Date.now();
      try {
        const reply = await transport.json<{ value: unknown }>('POST', path, { ...request, wait });
        if (reply.status === 200) return reply;
      } catch (error) {
        if (!(error instanceof ConveneError && error.code === 'CHANNEL_FULL')) throw error;
      }
    } while (Date.now() < deadline);
    return undefined;
  }

  async function operate(verb: 'send' | 'recv', channel: Target, { timeout, signal }: WaitOptions, body?: unknown) {
    const series = route`/channels/${nameOf(channel)}/${verb}`;
    const numbers = counters.get(series) ?? new Numbers();
    counters.set(series, numbers);
    const number = numbers.take();
    const signals = [signal, common.signal].filter((one) => one !== undefined);
    const request = {
      ...common,
      key: `${keyPrefix}${series}/${number}`,
      body,
      signal: signals.length > 1 ? AbortSignal.any(signals) : signals[0],
    };
    try {
      const reply = await persist(base + series, request, timeout);
      if (!reply) numbers.giveBack(number);
      return reply;
    } catch (error) {
      // A recv that broke off may have taken a message, which its key then gets for the next one. A send that broke
      // off may have been made, and under its key the next message would be dropped.
      if (verb === 'recv' || wasRefused(error)) numbers.giveBack(number);
      throw error;
    }
  }

  return {
    async send(channel, message, { timeout = DEFAULT_TIMEOUT_MS, signal } = {}) {
      await parse(channel, message);
      if (!(await operate('send', channel, { timeout, signal }, { value: message })))
        throw expired(channel, 'room', timeout);
    },
    async recv<Received>(channel: Target, { timeout = DEFAULT_TIMEOUT_MS, signal }: WaitOptions = {}) {
      const reply = await operate('recv', channel, { timeout, signal });
      if (!reply) throw expired(channel, 'message', timeout);
      return (await parse(channel, reply.value.value)) as Received;
    },
    async tryRecv<Received>(channel: Target) {
      const reply = await operate('recv', channel, {});
      return reply ? ((await parse(channel, reply.value.value)) as Received) : null;
    },
  };
}
