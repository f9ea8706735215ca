// Plain Node with no durability: what the HTTP work alone costs.
import { type Answer, CHAIN, SLOW_VOTERS, VOTERS, callAgent, majority, serve } from "./common.js";

const vote = (paths: string[]) => async (input: unknown) =>
  majority(await Promise.all(paths.map((path) => callAgent(path, input))));

async function chain5(input: unknown) {
  let answer: Answer | undefined;
  for (const path of CHAIN) answer = await callAgent(path, input, answer);
  return answer;
}

serve({ vote3: vote(VOTERS), slow: vote(SLOW_VOTERS), chain5 });
