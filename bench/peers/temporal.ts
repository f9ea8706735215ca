// Temporal: one activity per agent call, with eager workflow start and eager activities.
// The worker and the HTTP front end share a process. `node temporal.js bundle` is the build step.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Client } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker, bundleWorkflowCode } from "@temporalio/worker";
import { CHAIN, SLOW_VOTERS, VOTERS, callAgent, majority, port, serve } from "./common.js";

const beside = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const codePath = beside("bundle.js");

if (process.argv[2] === "bundle") {
  const { code } = await bundleWorkflowCode({ workflowsPath: beside("temporal-workflows.js") });
  writeFileSync(codePath, code);
  process.exit(0);
}

Runtime.install({ logger: new DefaultLogger("WARN") });
const taskQueue = "bench";
const connection = await NativeConnection.connect({ address: `127.0.0.1:${port + 1}` });
const worker = await Worker.create({
  connection,
  taskQueue,
  workflowBundle: { codePath },
  activities: { callAgent },
  maxCachedWorkflows: 4000,
  maxConcurrentWorkflowTaskExecutions: 200,
  maxConcurrentActivityTaskExecutions: 6000,
});

const client = new Client({ connection });
const execute = (type: string, ...args: unknown[]) =>
  client.workflow.execute(type, { args, taskQueue, workflowId: randomUUID(), requestEagerStart: true });
const vote = (paths: string[]) => async (input: unknown) => majority(await execute("fanOut", paths, input));

serve({ vote3: vote(VOTERS), slow: vote(SLOW_VOTERS), chain5: (input) => execute("chain", CHAIN, input) });
await worker.run();
