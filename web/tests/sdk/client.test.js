// The builder, the client and served agents, against a real daemon.
import { channel, Client, parseJson, PatternBuilder, RunError, serveAgent, stringifyJson } from 'convene';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { deferred, serveAll } from '../support/agents.js';
import { Daemon, freePort, TOKEN } from '../support/daemon.js';

let daemon, client;

beforeAll(async () => {
  daemon = await Daemon.start();
  client = new Client({ url: daemon.url, token: TOKEN });
});
afterAll(() => daemon.stop());

const serve = async (...args) => onTestFinished(await serveAll(client, ...args));

async function register(name, build) {
  await client.registerPattern(build(new PatternBuilder(name)).build());
  return name;
}

const oneCall = (name, more = (builder) => builder) =>
  register(name, (builder) => more(builder.agents({ capabilities: [name], min: 1 })));

/** Stands between the client and the daemon. `answer` gets each request's reply, and passes on what it likes. */
async function behindProxy(answer) {
  const proxy = createServer(async (request, response) => {
    const { method, headers, url } = request;
    const body = Buffer.concat(await request.toArray());
    const reply = await fetch(daemon.url + url, { method, headers, body: body.length ? body : undefined });
    const text = await reply.text();
    const pass = (part = text) =>
      response.writeHead(reply.status, { 'content-type': reply.headers.get('content-type') }).end(part);
    answer({ request, response, pass, text });
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close().closeAllConnections());
  return new Client({ url: `http://127.0.0.1:${proxy.address().port}`, token: TOKEN });
}

describe('the builder', () => {
  test('runs a consensus, by version range', async () => {
    const answer = (result) => () => ({ result, confidence: 0.9 });
    await serve('analysis', { a: answer('urgent'), b: answer('Urgent.'), c: answer('urgent') });
    const triage = new PatternBuilder('triage')
      .input({ query: 'string' })
      .agents({ capabilities: ['analysis'], min: 3 })
      .parallel()
      .consensus({ threshold: 0.8 })
      .output({ result: '$consensus.result' });
    const first = triage.build();
    expect(await client.registerPattern(first)).toEqual({ name: 'triage', version: '1.0.0', created: true });
    await client.registerPattern(triage.version('2.0.0').output({ two: '$result' }).build());
    expect(await client.registerPattern(first)).toMatchObject({ created: false });
    expect(await client.executePattern('triage', { query: 'q' }, { version: '1.x' })).toEqual({ result: 'urgent' });
    expect(await client.executePattern('triage', { query: 'q' })).toEqual({ two: 'urgent' });
  });

  test('builds every kind of step', async () => {
    await serve('double', { doubler: (input) => ({ result: 2 * input }) });
    await register('inner', (b) => b.set({ n: '$input + 1' }).output('$n'));
    const notes = channel({ name: 'notes', schema: z.int() });
    await register('everything', (b) =>
      b
        .set({ total: 0 })
        .forEach({
          items: [1, 2],
          output: 'doubled',
          steps: (s) => s.stage({ capability: 'double', agents: { schema: z.number() } }),
        })
        .loop({ until: '$iteration == 3', steps: (s) => s.set({ total: '$total + 1' }) })
        .group((s) => s.sleep(1).pattern('inner', { input: '$total' }), { output: 'next' })
        .switch({
          value: 'b',
          cases: { a: (s) => s.fail('wrong case') },
          default: (s) => s.tryRecv(notes, { output: 'none' }),
        })
        .fork({
          output: 'heard',
          merge: '$results[1]',
          paths: [(s) => s.sleep(1).send(notes, '$next'), (s) => s.recv(notes, { timeout: '30s' })],
        })
        .output(['$doubled', '$total', '$none', '$heard']),
    );
    expect(await client.executePattern('everything')).toEqual([[2, 4], 3, null, 4]);
  });

  test.each([
    ['race', (b) => b.race({ minConfidence: 0.7 }), 2],
    ['sequential', (b) => b.sequential(), 2],
    ['adaptive', (b) => b.adaptive().voting({ method: 'weighted' }), 2],
    ['merge', (b) => b.merge({ method: 'concat' }), [1, 2]],
    ['average', (b) => b.average({ method: 'mean' }), 1.5],
    ['first', (b) => b.first({ minConfidence: 0.7 }), 2],
    ['fallback', (b) => b.validation({ minConfidence: 1, fallback: { type: 'default', value: 7 } }), 7],
  ])('builds a %s stage', async (name, build, expected) => {
    await serve(name, { one: () => ({ result: 1, confidence: 0.5 }), two: () => ({ result: 2, confidence: 0.9 }) });
    await register(name, (b) => build(b.agents({ capabilities: [name], min: 2 })).output('$result'));
    expect(await client.executePattern(name)).toEqual(expected);
  });

  test('takes Zod input fields, with their defaults and optionality', async () => {
    const fields = {
      a: z.string(),
      b: z.number().default(3),
      c: z.string().optional(),
      d: z.object({ e: z.email() }).optional(),
    };
    await register('zod', (b) => b.input(fields).sleep(1).output('$input'));
    expect(await client.executePattern('zod', { a: 'x' })).toEqual({ a: 'x', b: 3 });
    await expect(client.startRun('zod', { a: 'x', d: {} })).rejects.toMatchObject({
      code: 'INVALID_INPUT',
      status: 422,
    });
    await expect(client.startRun('zod', {})).rejects.toMatchObject({ errors: [{ path: '/a' }] });
  });

  test('refuses functions where a pattern needs data, and two channels of one name', () => {
    expect(() => new PatternBuilder('a').fork({ paths: [], merge: (results) => results[0] }).build()).toThrow(
      '/steps/0/fork/merge is a function',
    );
    expect(() => new PatternBuilder('a').fork({ paths: () => [] })).toThrow('paths is a function');
    expect(() =>
      new PatternBuilder('a').channel(channel({ name: 'c' })).recv(channel({ name: 'c', mode: 'topic' })),
    ).toThrow('two different');
  });
});

describe('the client', () => {
  test('says what is wrong with the address, the token or the pattern', async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    await expect(new Client({ url }).listRuns()).rejects.toMatchObject({
      code: 'UNREACHABLE',
      message: expect.stringContaining(url),
    });
    await expect(new Client({ url: daemon.url, token: 'wrong' }).listRuns()).rejects.toMatchObject({
      code: 'UNAUTHORIZED',
    });
    expect(() => new Client({ url: 'localhost:7420' })).toThrow('must start with http://');
    await expect(client.executePattern('no/such?name')).rejects.toMatchObject({ code: 'NOT_FOUND' });
    expect(await client.checkPattern('name: a\nversion: 1\nagents: {}\noutpot: 1\n')).toContainEqual(
      expect.objectContaining({ path: '/outpot', line: 4 }),
    );
  });

  test('does not repeat a first request that can never work, or show a password', async () => {
    const url = daemon.url.replace('http:', 'https:');
    await expect(new Client({ url, retryFor: Infinity }).listRuns()).rejects.toMatchObject({ code: 'UNREACHABLE' });
    expect(() => new Client({ url: 'http://127.0.0.1:99999' })).toThrow('is not a URL');
    for (const start of ['http://', 'ftp://'])
      expect(() => new Client({ url: `${start}me:secret@127.0.0.1` })).toThrow(/^(?!.*secret).*password/);
  });

  test('takes what hangs up twice, and has never answered, for no daemon', async () => {
    let requests = 0;
    const rude = await behindProxy(({ request }) => (requests++, request.socket.destroy()));
    await expect(rude.listRuns()).rejects.toMatchObject({ code: 'UNREACHABLE' });
    expect(requests).toBe(2);
  });

  test('does not follow a redirect, which would turn a POST into a GET', async () => {
    const moved = await behindProxy(({ request, response, pass }) =>
      request.method === 'POST' ? response.writeHead(301, { location: request.url }).end() : pass(),
    );
    await expect(moved.registerPattern('name: a')).rejects.toMatchObject({ code: 'BAD_REPLY', status: 301 });
  });

  test('misses no event of a finished run whose streams are cut short', async () => {
    const { id } = await client.waitForRun((await client.startRun(await register('blink', (b) => b.sleep(1)))).id);
    const cut = await behindProxy(({ request, pass }) =>
      request.headers.accept.includes('stream') ? pass('') : pass(),
    );
    const types = [];
    for await (const { type } of cut.events(id)) types.push(type);
    expect(types).toEqual(['run.started', 'step.started', 'step.finished', 'run.completed']);
  });

  test('gives the next recv the message that an aborted one had taken', async () => {
    const line = channel({ name: 'line', external: true });
    const { id } = await client.startRun(
      await register('tell', (b) => b.send(line, 'one').send(line, 'two').sleep('1h')),
    );
    const stop = new AbortController();
    const me = (await behindProxy(({ pass }) => (stop.signal.aborted ? pass() : stop.abort()))).channels(id);
    await expect(me.recv(line, stop)).rejects.toMatchObject({ name: 'AbortError' });
    expect([await me.recv(line), await me.tryRecv(line)]).toEqual(['one', 'two']);
  });

  test('takes a token as it was read from a file', async () => {
    await expect(new Client({ url: `${daemon.url}/`, token: `${TOKEN}\r\n` }).listEscalations()).resolves.toEqual([]);
  });

  test('keeps 64-bit integers, and refuses NaN', async () => {
    await serve('echo', { echo: (input) => ({ result: input }) });
    const value = {
      id: 9007199254740993n,
      text: '9007199254740993 \u0000😀',
      share: 0.30000000000000004,
      huge: [1e20, -(2 ** 64), 2 ** 63],
      list: [-9223372036854775808n],
    };
    expect((await client.executePattern(await oneCall('echo'), value)).result).toEqual(value);
    expect(parseJson(stringifyJson(2n ** 62n))).toBe(2n ** 62n);
    expect(parseJson(stringifyJson(['\n'.repeat(8e6), 2n ** 62n]))[1]).toBe(2n ** 62n);
    await expect(client.startRun('echo', { n: NaN })).rejects.toThrow('"n" is NaN');
  });

  test('throws a failed run, and retries it', async () => {
    let isDown = true;
    await serve('flaky', { flaky: () => (isDown ? Promise.reject(new Error('the model is down')) : { result: 'up' }) });
    const error = await client.executePattern(await oneCall('flaky')).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(RunError);
    expect([error.code, error.message]).toEqual(['INSUFFICIENT_RESULTS', expect.stringContaining('the model is down')]);
    isDown = false;
    const retry = await client.waitForRun((await client.retryRun(error.run.id)).id);
    expect([retry.retryOf, retry.output.result]).toEqual([error.run.id, 'up']);
    await client.deleteRun(error.run.id);
    await expect(client.getRun(error.run.id)).rejects.toMatchObject({ code: 'NOT_FOUND' });
  });

  test('waits through an escalation', async () => {
    await serve('unsure', { unsure: () => ({ result: 'maybe', confidence: 0.1 }) });
    await oneCall('unsure', (b) => b.validation({ minConfidence: 0.5, fallback: { type: 'escalate', to: 'ops' } }));
    const output = client.executePattern('unsure');
    await expect.poll(() => client.listEscalations({ to: 'ops' })).toHaveLength(1);
    await client.resolveEscalation((await client.listEscalations())[0], { result: 'yes' });
    expect(await output).toEqual({ result: 'yes', confidence: 1 });
  });

  test('talks on an external channel, and follows the events across a kill -9', async () => {
    const inbox = channel({ name: 'inbox', external: true, schema: z.string().refine((text) => text !== 'bad') });
    const { id } = await client.startRun(
      await register('ask', (b) => b.send(inbox, 'who?').recv(inbox).output('$result')),
    );
    const me = client.channels(id, { as: 'me' });
    expect(await me.recv(inbox)).toBe('who?');
    expect(await me.tryRecv(inbox)).toBe(null);
    await expect(me.recv(inbox, { timeout: 20 })).rejects.toMatchObject({ code: 'CHANNEL_TIMEOUT' });
    await expect(me.send(inbox, 'bad')).rejects.toMatchObject({ code: 'INVALID_MESSAGE' });

    const events = [];
    for await (const event of client.events(id)) {
      events.push(event);
      if (event.seq > 1) continue;
      await daemon.kill();
      await Promise.all([me.send(inbox, 'me'), daemon.start()]);
    }
    expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
    expect([events.at(-1).type, (await client.getRun(id)).output]).toEqual(['run.completed', 'me']);
    expect(await client.events(id, { after: events.length }).next()).toEqual({ done: true });
  });

  test('stops waiting when told to, and leaves the run going', async () => {
    const { id } = await client.startRun(await register('nap', (b) => b.sleep('1h')));
    await expect(client.waitForRun(id, { signal: AbortSignal.timeout(20) })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
    expect((await client.getRun(id)).status).toBe('running');
  });
});

describe('a served agent', () => {
  test('is told when its call is cancelled', async () => {
    const started = deferred();
    await serve('slow', { slow: (_, { signal }) => (started.resolve({ signal }), new Promise(() => {})) });
    const { id } = await client.startRun(await oneCall('slow'));
    const { signal } = await started.promise;
    await client.cancelRun(id);
    await expect.poll(() => signal.reason?.code).toBe('CANCELLED');
  });

  test('gives an answer that it found while the daemon was dead, without working again', async () => {
    const [started, killed] = [deferred(), deferred()];
    let calls = 0;
    await serve('costly', { costly: () => (calls++, started.resolve(), killed.promise) });
    const output = client.executePattern(await oneCall('costly'));
    await started.promise;
    await daemon.kill();
    killed.resolve({ result: 'paid once' });
    await daemon.start();
    expect([(await output).result, calls]).toEqual(['paid once', 1]);
  });

  test('sends nothing twice and loses nothing when it is itself restarted', async () => {
    const line = channel({ name: 'line', external: true });
    const [heard, ended] = [deferred(), deferred()];
    const handler = (polls, finish) => async (_, ctx) => {
      for (let poll = 0; poll < polls; poll++) await ctx.tryRecv(line);
      await ctx.send(line, 'question');
      return finish(await ctx.recv(line));
    };
    const first = await serveAgent(
      { id: 'twice', capabilities: ['twice'], client },
      handler(3, () => (heard.resolve(), ended.promise)),
    );
    const { id } = await client.startRun(await oneCall('twice', (b) => b.channel(line)));
    const me = client.channels(id);
    expect(await me.recv(line)).toBe('question');
    await me.send(line, 'reply');
    await heard.promise;

    await serve('twice', { twice: handler(0, (result) => ({ result })) });
    await daemon.kill();
    await first.close();
    await daemon.start();
    expect((await client.waitForRun(id)).output.result).toBe('reply');
    await expect(me.tryRecv(line)).rejects.toMatchObject({ code: 'RUN_FINISHED' });
  });

  test('stays registered when it leaves its address to another process', async () => {
    const agent = await serveAgent({ id: 'shared', capabilities: ['shared'], client }, () => ({ result: 1 }));
    await agent.close({ unregister: false });
    expect((await client.getAgent('shared')).url).toBe(agent.url);
  });

  test('renews its registration, answers only the daemon, and unregisters', async () => {
    const agent = await serveAgent({ id: 'brief', capabilities: ['brief'], client, ttl: 900 }, () => 'no result field');
    await client.deleteAgent('brief');
    await expect.poll(() => client.listAgents({ capability: 'brief' })).toHaveLength(1);
    expect((await fetch(agent.url, { method: 'POST', body: '{}' })).status).toBe(401);
    await expect(client.executePattern(await oneCall('brief'))).rejects.toThrow('the handler must return {result');
    await agent.close();
    expect(await client.listAgents({ capability: 'brief' })).toEqual([]);
  });
});
