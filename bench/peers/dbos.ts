// DBOS: one step per agent call, checkpointed in a local PostgreSQL.
import { DBOS } from "@dbos-inc/dbos-sdk";
import { type Answer, CHAIN, SLOW_VOTERS, VOTERS, callAgent, majority, serve } from "./common.js";

const step = (path: string, input: unknown, previous?: Answer) =>
  DBOS.runStep(() => callAgent(path, input, previous), { name: path });

const vote = (paths: string[]) => async (input: unknown) =>
  majority(await Promise.all(paths.map((path) => step(path, input))));

async function chain5(input: unknown) {
  let answer: Answer | undefined;
  for (const path of CHAIN) answer = await step(path, input, answer);
  return answer;
}

const workflows = {
  vote3: DBOS.registerWorkflow(vote(VOTERS), { name: "vote3" }),
  slow: DBOS.registerWorkflow(vote(SLOW_VOTERS), { name: "slow" }),
  chain5: DBOS.registerWorkflow(chain5, { name: "chain5" }),
};

DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl: `${process.env["DATABASE_URL"]}?sslmode=disable`,
  enableOTLP: false,
  logLevel: "warn",
});
await DBOS.launch();
serve(workflows);
