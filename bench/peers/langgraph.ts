// LangGraph JS: one node per agent call, SQLite checkpointer, durability "sync".
// As shipped the checkpointer runs WAL with synchronous=NORMAL, which does not sync on commit;
// The variant "fsync" makes that synchronous=FULL.
import { randomUUID } from "node:crypto";
import { Annotation, END, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { type Answer, CHAIN, SLOW_VOTERS, VOTERS, callAgent, majority, serve } from "./common.js";

const checkpointer = SqliteSaver.fromConnString("checkpoints.db");
if (process.env.VARIANT === "fsync") checkpointer.db.pragma("synchronous=FULL");

const State = Annotation.Root({
  input: Annotation<unknown>(),
  votes: Annotation<Answer[]>({ reducer: (a, b) => a.concat(b), default: () => [] }),
  answer: Annotation<Answer | undefined>(),
});

type Graph = StateGraph<typeof State, typeof State.State, typeof State.Update, string>;
const newGraph = (): Graph => new StateGraph(State);

function runner(builder: Graph, result: (state: typeof State.State) => Answer | undefined) {
  const graph = builder.compile({ checkpointer });
  return async (input: unknown) => {
    const options = { durability: "sync" as const, configurable: { thread_id: randomUUID() } };
    return result(await graph.invoke({ input }, options));
  };
}

// The votes are counted outside the graph, which saves a node and its checkpoint.
function vote(paths: string[]) {
  const builder = newGraph();
  for (const path of paths) {
    builder.addNode(path, async ({ input }) => ({ votes: [await callAgent(path, input)] }));
    builder.addEdge(START, path).addEdge(path, END);
  }
  return runner(builder, (state) => majority(state.votes));
}

function chain(paths: string[]) {
  const builder = newGraph();
  paths.forEach((path, i) => {
    builder.addNode(path, async (s) => ({ answer: await callAgent(path, s.input, s.answer) }));
    builder.addEdge(paths[i - 1] ?? START, path);
  });
  return runner(builder.addEdge(paths[paths.length - 1], END), (state) => state.answer);
}

serve({ vote3: vote(VOTERS), slow: vote(SLOW_VOTERS), chain5: chain(CHAIN) });
