// Authenticated requests to the daemon, repeated while it restarts or is overloaded.
import { ConveneError } from './errors.js';
import { parseJson, stringifyJson } from './json.js';
import type { Problem } from './resources.js';

export interface Request {
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  body?: unknown;
  /** A body that is sent as it is. */
  text?: string;
  /** The `Idempotency-Key`. */
  key?: string;
  signal?: AbortSignal | undefined;
  /** How many milliseconds the daemon may hold the request. A repeat asks only for what is left. */
  wait?: number | undefined;
}

export interface Reply<T> {
  status: number;
  value: T;
}

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1000;

/** One held request stays under the idle timeouts of fetch and of common proxies. */
const LONGEST_WAIT_MS = 30_000;

export const newKey = () => crypto.getRandomValues(new BigUint64Array(2)).join('-');

/** A template tag that escapes each value as one segment of a URL's path. */
export const route = (parts: TemplateStringsArray, ...values: string[]) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason as Error);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener('abort', abort);
      resolve();
    }, ms);
    signal?.addEventListener('abort', abort, { once: true });
  });
}

async function refusal(response: Response): Promise<ConveneError> {
  const { status } = response;
  const text = await response.text();
  if (!response.headers.get('content-type')?.startsWith('application/problem+json')) {
    const detail = `${response.url} answered HTTP ${status}, but not as convene does: ${text.slice(0, 200)}`;
    return new ConveneError(status >= 502 && status <= 504 ? 'UNREACHABLE' : 'BAD_REPLY', detail, { status });
  }
  const { code, detail, errors } = JSON.parse(text) as { code: string; detail: string; errors?: Problem[] };
  return new ConveneError(code, detail, { status, errors });
}

const isPassing = ({ code }: ConveneError) => ['UNREACHABLE', 'OVERLOADED', 'UNAVAILABLE'].includes(code);

/** With these, the request may have arrived. */
const CUT_OFF = ['ECONNRESET', 'EPIPE', 'ETIMEDOUT', 'UND_ERR_SOCKET', 'UND_ERR_HEADERS_TIMEOUT'];

/**
 * A daemon that has never answered may still have acted on a request that was cut off, so it is waited for. What fails a
 * second time, other than by being down, is no daemon. Node.js says why fetch failed; a browser doesn't.
 */
function worthWaitingFor({ cause }: Error, first: boolean): boolean {
  const { code = '' } = (cause ?? {}) as { code?: string };
  return !cause || (first ? CUT_OFF.includes(code) : code === 'ECONNREFUSED');
}

function checkUrl(url: string): void {
  if (/^[^/]*(\/\/)?[^/]*@/.test(url))
    throw new TypeError("the daemon's URL can't hold a user or a password; give a token");
  if (!/^https?:\/\/./i.test(url))
    throw new TypeError(`the daemon's URL must start with http:// or https://, but is "${url}"`);
  if (!URL.canParse(url)) throw new TypeError(`the daemon's address "${url}" is not a URL`);
}

export class Transport {
  readonly url: string;
  readonly #headers: Record<string, string>;
  readonly #retryFor: number;
  #reached: boolean;

  /** Unless the daemon is `known` to be there, a first connection that can't be made means a wrong address and fails at once. */
  constructor(url: string, token: string | undefined, retryFor: number, known = false) {
    checkUrl(url);
    const secret = token?.trim();
    if (secret && !/^[ -~]+$/.test(secret)) throw new TypeError('the token must be one line of ASCII text');
    this.url = url.replace(/\/+$/, '');
    this.#headers = secret ? { authorization: `Bearer ${secret}` } : {};
    this.#retryFor = retryFor;
    this.#reached = known;
  }

  /** Gives the JSON reply, or `undefined` for an empty one. The request must be safe to repeat. */
  async json<T>(method: string, path: string, request: Request = {}): Promise<Reply<T>> {
    const { status, value } = await this.send(method, path, request, (response) => response.text());
    return { status, value: (value ? parseJson(value) : undefined) as T };
  }

  async send<T>(
    method: string,
    path: string,
    request: Request,
    read: (response: Response) => T | Promise<T>,
  ): Promise<Reply<T>> {
    const { signal, key, wait } = request;
    const body = request.text ?? (request.body === undefined ? undefined : stringifyJson(request.body));
    const headers = new Headers({ ...this.#headers, ...request.headers });
    if (key !== undefined) headers.set('idempotency-key', key);
    if (request.body !== undefined) headers.set('content-type', 'application/json');
    const waitEnds = wait === undefined ? undefined : Date.now() + Math.min(wait, LONGEST_WAIT_MS);
    let giveUpAt: number | undefined;

    for (let backoff = FIRST_PAUSE_MS; ; backoff = Math.min(2 * backoff, LONGEST_PAUSE_MS)) {
      let failure: ConveneError;
      let retryAfter = 0;
      let awaited = false;
      try {
        const address = this.#address(path, request.query, waitEnds);
        const response = await fetch(address, { method, headers, body, signal, redirect: 'manual' });
        this.#reached = true;
        if (response.ok) return { status: response.status, value: await read(response) };
        retryAfter = 1000 * Number(response.headers.get('retry-after')) || 0;
        failure = await refusal(response);
      } catch (cause) {
        signal?.throwIfAborted();
        const why = ((cause as Error).cause as Error | undefined)?.message || (cause as Error).message;
        failure = new ConveneError('UNREACHABLE', `can't reach convene at ${this.url}: ${why}`, { cause });
        awaited = worthWaitingFor(cause as Error, giveUpAt === undefined);
      }
      giveUpAt ??= Date.now() + this.#retryFor;
      if (!isPassing(failure) || !(this.#reached || awaited) || Date.now() >= giveUpAt) throw failure;
      await pause(Math.min(retryAfter || backoff * (0.5 + Math.random() / 2), giveUpAt - Date.now()), signal);
    }
  }

  #address(path: string, query: Request['query'], waitEnds: number | undefined): string {
    const search = new URLSearchParams();
    for (const [name, value] of Object.entries(query ?? {})) if (value !== undefined) search.set(name, String(value));
    if (waitEnds !== undefined) search.set('wait', `${Math.max(1, Math.ceil(waitEnds - Date.now()))}ms`);
    return this.url + path + (search.size ? `?${search.toString()}` : '');
  }
}
