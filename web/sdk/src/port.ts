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

/** Hands out the `Idempotency-Key` of each operation of a series. One that came to nothing gives its key back. */
export interface Keys {
  take(series: string): string;
  giveBack?(series: string, key: string): void;
}

const DEFAULT_TIMEOUT_MS = 300_000;

type Target = Channel<never, unknown> | string;

const nameOf = (channel: Target) => (typeof channel === 'string' ? channel : channel.name);

const parse = (channel: Target, message: unknown) =>
  typeof channel === 'string' ? message : channel.parse(message as never);

const expired = (channel: Target, what: string, timeout: number) =>
  new ConveneError('CHANNEL_TIMEOUT', `the channel "${nameOf(channel)}" had no ${what} within ${timeout} ms`);

export function openPort(transport: Transport, base: string, keys: Keys, common: Request): ChannelPort {
  /** Repeats an operation under one key until it takes effect or `timeout` is over. With none, it tries once. */
  async function operate(verb: 'send' | 'recv', channel: Target, { timeout, signal }: WaitOptions, body?: unknown) {
    const series = route`/channels/${nameOf(channel)}/${verb}`;
    const key = keys.take(series);
    const signals = [signal, common.signal].filter((one) => one !== undefined);
    const request = { ...common, key, body, signal: signals.length > 1 ? AbortSignal.any(signals) : signals[0] };
    const deadline = Date.now() + (timeout ?? 0);
    do {
      const wait = timeout === undefined ? undefined : deadline - Date.now();
      try {
        const reply = await transport.json<{ value: unknown }>('POST', base + series, { ...request, wait });
        if (reply.status === 200) return reply;
      } catch (error) {
        if (!(error instanceof ConveneError && error.code === 'CHANNEL_FULL')) throw error;
      }
    } while (Date.now() < deadline);
    keys.giveBack?.(series, key);
    return undefined;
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
