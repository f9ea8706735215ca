// Serves a function as an agent, and keeps it registered.
import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Client } from './client.js';
import { parseJson } from './json.js';
import type { AgentSettings } from './resources.js';
import { Work, type Handler, type TaskRequest } from './task.js';
import { pause } from './transport.js';

type Passed =
  | 'capabilities'
  | 'replicas'
  | 'maxConcurrency'
  | 'requestsPerMinute'
  | 'retries'
  | 'defaultConfidence'
  | 'weight'
  | 'cost';

export interface AgentOptions extends Pick<AgentSettings, Passed> {
  id: string;
  client: Client;
  /** Where to listen. Default: a free port on 127.0.0.1. */
  host?: string;
  port?: number;
  /** How the daemon reaches this process, if not at `host` and `port`. */
  url?: string;
  /** The bearer token that the daemon must show. Default: a new random one. */
  apiKey?: string;
  /** Milliseconds after which the daemon drops an agent that has died. Default 30,000. */
  ttl?: number;
  /** Told when a renewal fails; the next one is still tried. Default: a process warning. */
  onError?: (error: Error) => void;
}

export interface ServedAgent {
  url: string;
  /** Unregisters, waits for the open calls and stops listening. Pass `unregister: false` if others serve its `url`. */
  close(options?: { unregister?: boolean }): Promise<void>;
}

/** Answers are kept for a daemon that crashed before it recorded them, up to these limits. */
const KEPT_ANSWERS = 10_000;
const KEPT_CHARACTERS = 64 << 20;
const FAREWELL_MS = 2000;

const digest = (secret: string) => createHash('sha256').update(secret).digest();

/** The tasks that the daemon may still ask for. */
class Desk {
  readonly #tasks = new Map<string, Work>();
  readonly #answered = new Map<Work, number>();
  readonly #handler: Handler<never>;
  #characters = 0;

  constructor(handler: Handler<never>) {
    this.#handler = handler;
  }

  async serve(task: TaskRequest, response: ServerResponse): Promise<void> {
    const work = this.#tasks.get(task.taskId) ?? this.#start(task);
    work.connected(task.timeoutMs);
    response.once('close', () => work.disconnected(response.writableFinished));
    const reply = await work.reply;
    response
      .writeHead(200, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(reply) })
      .end(reply);
    if (response.destroyed || this.#tasks.get(task.taskId) !== work || this.#answered.has(work)) return;
    this.#answered.set(work, reply.length);
    this.#characters += reply.length;
    for (const oldest of this.#answered.keys()) {
      if (this.#answered.size <= KEPT_ANSWERS && this.#characters <= KEPT_CHARACTERS) break;
      oldest.close('the task is over');
    }
  }

  #start(task: TaskRequest): Work {
    const { taskId } = task;
    const work: Work = new Work(task, this.#handler, () => {
      this.#characters -= this.#answered.get(work) ?? 0;
      this.#answered.delete(work);
      if (this.#tasks.get(taskId) === work) this.#tasks.delete(taskId);
    });
    this.#tasks.set(taskId, work);
    return work;
  }

  clear(): void {
    for (const work of this.#tasks.values()) work.close('the agent has stopped');
  }
}

async function accept(request: IncomingMessage, response: ServerResponse, credential: Buffer, desk: Desk) {
  if (!timingSafeEqual(digest(request.headers.authorization ?? ''), credential))
    return void response.writeHead(401).end('this agent answers only the daemon that it registered with');
  try {
    const task = parseJson(await text(request)) as Partial<TaskRequest> | null;
    if (!task?.taskId || !task.callback || !task.timeoutMs)
      throw new TypeError('it lacks taskId, callback or timeoutMs');
    await desk.serve(task as TaskRequest, response);
  } catch (error) {
    response.writeHead(400).end(`the body is not a task: ${(error as Error).message}`);
  }
}

async function keepRenewing(
  renew: () => Promise<void>,
  everyMs: number,
  signal: AbortSignal,
  onError: (error: Error) => void,
) {
  while (!signal.aborted) {
    try {
      await pause(everyMs, signal);
      await renew();
    } catch (error) {
      if (!signal.aborted) onError(error as Error);
    }
  }
}

/** Resolves once the daemon knows the agent. If `handler` throws, the call fails with the error's message. */
export async function serveAgent<Input = unknown>(
  options: AgentOptions,
  handler: Handler<Input>,
): Promise<ServedAgent> {
  const {
    id,
    client,
    host = '127.0.0.1',
    port = 0,
    url: publicUrl,
    ttl = 30_000,
    apiKey = randomBytes(32).toString('base64url'),
    onError = (error) => process.emitWarning(`the agent "${id}" could not renew its registration: ${error.message}`),
    ...settings
  } = options;
  if (!publicUrl && ['0.0.0.0', '::'].includes(host))
    throw new TypeError(`with host ${host}, set url to this agent's address`);
  if (!(ttl > 0 && ttl < 2 ** 31)) throw new TypeError(`ttl must be a number of milliseconds, but is ${ttl}`);

  const desk = new Desk(handler);
  const credential = digest(`Bearer ${apiKey}`);
  const stop = new AbortController();
  const server = createServer((request, response) => {
    response.once('finish', () => stop.signal.aborted && !server.listening && request.socket.end());
    void accept(request, response, credential, desk);
  });
  await once(server.listen(port, host), 'listening');
  const url =
    publicUrl ?? `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}/`;

  const register = () => client.registerAgent(id, { ...settings, url, apiKey, ttl }, stop);
  const shutDown = async () => {
    await once(server.close(), 'close');
    desk.clear();
  };
  try {
    await register();
  } catch (error) {
    await shutDown();
    throw error;
  }
  const renewing = keepRenewing(register, ttl / 3, stop.signal, onError);

  async function close({ unregister = true } = {}) {
    stop.abort();
    await renewing;
    // If the daemon is away or has dropped us, the ttl does the same job.
    if (unregister) await client.deleteAgent(id, { signal: AbortSignal.timeout(FAREWELL_MS) }).catch(() => undefined);
    await shutDown();
  }
  let closing: Promise<void> | undefined;
  return { url, close: (how) => (closing ??= close(how)) };
}
