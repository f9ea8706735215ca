// Workflow code for temporal.ts, which Temporal bundles and runs in its own sandbox.
import { proxyActivities } from "@temporalio/workflow";
import type * as common from "./common.js";

const { callAgent } = proxyActivities<Pick<typeof common, "callAgent">>({ startToCloseTimeout: "2 minutes" });

export const fanOut = (paths: string[], input: unknown) =>
  Promise.all(paths.map((path) => callAgent(path, input)));

export async function chain(paths: string[], input: unknown) {
  let answer: common.Answer | undefined;
  for (const path of paths) answer = await callAgent(path, input, answer);
  return answer;
}
