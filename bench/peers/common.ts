// Shared by every peer: the agent client, the two workflow shapes and the HTTP front end.
import http from "node:http";
import { Client } from "undici";

export interface Answer {
  result: string | null;
}
export type Workflow = (input: unknown) => Promise<Answer | undefined>;

export const port = Number(process.env.PORT);
export const VOTERS = ["/a1", "/a2", "/a3"];
export const SLOW_VOTERS = VOTERS.map((path) => `/delay/1000${path}`);
export const CHAIN = ["/a1", "/a2", "/a3", "/a4", "/a5"];

// A stack of keep-alive connections: undici's Pool scans all of its connections on each call.
const idle: Client[] = [];
const origin = `http://127.0.0.1:${process.env.AGENT_PORT}`;
const headers = { "content-type": "application/json" };

export async function callAgent(path: string, input: unknown, previous?: Answer): Promise<Answer> {
  const client = idle.pop() ?? new Client(origin, { keepAliveTimeout: 60_000 });
  try {
    const body = JSON.stringify({ input, previous });
    const response = await client.request({ method: "POST", path, headers, body });
    const answer = (await response.body.json()) as Answer;
    if (response.statusCode !== 200) throw new Error(`agent answered ${response.statusCode}`);
    return answer;
  } finally {
    idle.push(client);
  }
}

export function majority(answers: Answer[]): Answer {
  const votes = (result: string | null) => answers.filter((answer) => answer.result === result).length;
  const winner = answers.find((answer) => 2 * votes(answer.result) > answers.length);
  return { result: winner?.result ?? null };
}

// Serves POST /bench/NAME, answering with the result of workflows[NAME](input).
export function serve(workflows: Record<string, Workflow>): void {
  const server = http.createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    const chunks: Buffer[] = [];
    request.on("data", (chunk: Buffer) => chunks.push(chunk));
    request.on("end", async () => {
      response.setHeader("content-type", "application/json");
      try {
        const { input } = JSON.parse(Buffer.concat(chunks).toString()) as { input: unknown };
        const workflow = workflows[String(request.url).slice("/bench/".length)];
        response.end(JSON.stringify(await workflow(input)));
      } catch (error) {
        console.error(error);
        response.statusCode = 500;
        response.end(JSON.stringify({ error: String(error) }));
      }
    });
  });
  server.listen({ host: "127.0.0.1", port, backlog: 4096 });
}
