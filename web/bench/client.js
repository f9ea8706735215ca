// Times the package beside bare HTTP. bench/scale/typescript.py prepares the daemon, and reads one figure a line.
import { Client } from 'convene';
import { randomUUID } from 'node:crypto';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';

const { CONVENE_URL, CONVENE_TOKEN } = process.env;
const ROUNDS = 3;
const ROUND_MS = 700;
const URL = `${CONVENE_URL}/v1/patterns/vote3/runs?wait=30s`;

const client = new Client();

/** The same request as the package's, so that the daemon does the same work. */
const options = () => ({
  method: 'POST',
  headers: { authorization: `Bearer ${CONVENE_TOKEN}`, 'idempotency-key': randomUUID() },
});

const WAYS = {
  'node:http': async (input) => {
    const response = await new Promise((resolve, reject) =>
      request(URL, options(), resolve).on('error', reject).end(JSON.stringify({ input })),
    );
    return (await json(response)).output;
  },
  fetch: async (input) => (await (await fetch(URL, { ...options(), body: JSON.stringify({ input }) })).json()).output,
  executePattern: (input) => client.executePattern('vote3', input),
};

async function rate(run, input, callers) {
  const began = performance.now();
  let runs = 0;
  const caller = async () => {
    for (; performance.now() - began < ROUND_MS; runs++)
      if ((await run(input)).result !== 'safe') throw new Error('a run gave a wrong output');
  };
  await Promise.all(Array.from({ length: callers }, caller));
  return (1000 * runs) / (performance.now() - began);
}

for (const [name, callers, bytes] of [
  ['one at a time', 1, 200],
  ['64 at a time', 64, 200],
  ['100 KB, 16 at a time', 16, 100_000],
]) {
  const input = { content: 'a few words '.repeat(bytes / 12) };
  const best = {};
  for (let round = 0; round < ROUNDS; round++)
    for (const [way, run] of Object.entries(WAYS))
      best[way] = Math.max(best[way] ?? 0, await rate(run, input, callers));
  for (const [way, value] of Object.entries(best))
    console.log(JSON.stringify({ what: `${name}: ${way}`, value, unit: 'runs/s' }));
  console.log(
    JSON.stringify({
      what: `${name}: the package against fetch`,
      value: best.executePattern / best.fetch,
      unit: 'x',
      at_least: 0.8,
    }),
  );
}
