// Restate: one ctx.run per agent call. Clients talk to the Restate server's own ingress.
import http2 from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";
import * as restate from "@restatedev/restate-sdk";
import { request } from "undici";
import { type Answer, CHAIN, SLOW_VOTERS, VOTERS, callAgent, majority, port } from "./common.js";

// The SDK uses this Node 22 function.
(Promise as { withResolvers?: () => unknown }).withResolvers ??= () => {
  const deferred: { promise?: Promise<unknown> } = {};
  deferred.promise = new Promise((resolve, reject) => Object.assign(deferred, { resolve, reject }));
  return deferred;
};

const adminPort = port + 1;
const servicePort = port + 3;

const vote =
  (paths: string[]) =>
  async (ctx: restate.Context, { input }: { input: unknown }) => {
    const calls = paths.map((path) => ctx.run(path, () => callAgent(path, input)));
    return majority(await restate.RestatePromise.all(calls));
  };

async function chain5(ctx: restate.Context, { input }: { input: unknown }) {
  let answer: Answer | undefined;
  for (const path of CHAIN) answer = await ctx.run(path, () => callAgent(path, input, answer));
  return answer;
}

const bench = restate.service({
  name: "bench",
  handlers: { vote3: vote(VOTERS), slow: vote(SLOW_VOTERS), chain5 },
});
http2
  .createServer({ maxSessionMemory: 256 }, restate.createEndpointHandler({ services: [bench] }))
  .listen(servicePort, "127.0.0.1");

for (let attempt = 0; attempt < 1500; attempt++) {
  const response = await request(`http://127.0.0.1:${adminPort}/deployments`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ uri: `http://127.0.0.1:${servicePort}` }),
  }).catch(() => null);
  await response?.body.dump();
  if (response && response.statusCode < 300) break;
  await sleep(20);
}
