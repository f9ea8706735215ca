// The package as its users get it: packed, installed in a project of their own and compiled there.
import { Client } from 'convene';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { Daemon, ROOT, TOKEN } from '../support/daemon.js';
import { patternFiles } from '../support/patterns.js';

const WEB = join(ROOT, 'web');
const project = mkdtempSync(join(tmpdir(), 'convene-user-'));
let daemon;

const environment = () => ({ ...process.env, CONVENE_URL: daemon.url, CONVENE_TOKEN: TOKEN });

const run = (command, args, cwd = project) =>
  promisify(execFile)(command, args, { cwd, env: environment() }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });

const manual = readFileSync(join(ROOT, 'docs/typescript.md'), 'utf8');
const examples = [...manual.matchAll(/```ts\n(.*?)```\s+It prints `(.*?)`/gs)].map(([, code, prints], index) => ({
  code,
  prints,
  index,
}));

beforeAll(async () => {
  daemon = await Daemon.start();
  const { stdout } = await run('npm', ['pack', '--silent', '--pack-destination', project], join(WEB, 'sdk'));
  writeFileSync(join(project, 'package.json'), '{"type": "module"}');
  await run('npm', ['install', '--offline', '--no-audit', `./${stdout.trim()}`]);
  for (const name of ['zod', '@types'])
    symlinkSync(join(WEB, 'node_modules', name), join(project, 'node_modules', name));
  cpSync(join(WEB, 'tests/sdk/consumer'), project, { recursive: true });
  for (const { code, index } of examples) writeFileSync(join(project, `example${index}.ts`), code);
  // The types must take every pattern of the library.
  const library = patternFiles().map(({ text }) => JSON.stringify(parse(text, { merge: true })));
  writeFileSync(
    join(project, 'library.ts'),
    `export const all: import('convene').Pattern[] = [\n${library.join(',\n')}];`,
  );
  const compilerOptions = {
    strict: true,
    module: 'nodenext',
    target: 'es2023',
    lib: ['es2023'],
    types: ['node'],
    skipLibCheck: true,
  };
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  await run(join(WEB, 'node_modules/.bin/tsc'), []);
}, 180_000);

afterAll(async () => {
  await daemon?.stop();
  rmSync(project, { recursive: true });
});

test('it brings no other package along', () => {
  expect(Object.keys(JSON.parse(readFileSync(join(project, 'package-lock.json'))).packages)).toEqual([
    '',
    'node_modules/convene',
  ]);
});

test('a kill -9 in the middle of a talk loses no message and repeats no work', async () => {
  const child = spawn(process.execPath, ['talk.js'], {
    cwd: project,
    env: environment(),
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  onTestFinished(() => child.kill());
  const exit = once(child, 'exit');
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const { runId, draft } = JSON.parse((await lines.next()).value);
  expect(draft).toBe('A draft on tides');

  await daemon.kill();
  child.stdin.end();
  await daemon.start();

  expect(JSON.parse((await lines.next()).value)).toEqual({
    output: { result: 'A draft on tides, with examples', confidence: 0.8 },
    calls: { writer: 1, reviewer: 1 },
  });
  expect(await exit).toEqual([0, null]);
  const client = new Client({ url: daemon.url, token: TOKEN });
  const talk = [];
  for await (const { type, party } of client.events(runId))
    if (type.startsWith('channel.')) talk.push(`${party} ${type}`);
  expect(talk).toEqual([
    'writer channel.sent',
    'reviewer channel.received',
    'reviewer channel.sent',
    'writer channel.received',
  ]);
  expect((await client.listRuns({ pattern: 'writer-reviewer' })).runs).toHaveLength(1);
});

test('every example in the manual says what it prints', () =>
  expect(examples).toHaveLength(manual.split('```ts').length - 1));

test.each(examples)('example $index of the manual prints $prints', async ({ index, prints }) => {
  expect((await run(process.execPath, [`example${index}.js`])).stdout.trim()).toBe(prints);
});
