// An MCP server of the revision with sessions, on the first SDK. It answers with events at /events and with
// JSON at /json.
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import express from "express";
import { z } from "zod";
import { aborted, keepLog, listen } from "./serve.mjs";

const app = express();
const log = keepLog(app);
const sessions = new Map();
let lastCall;

function eventStore() {
  const events = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message })),
    async replayEventsAfter(last, { send }) {
      const { stream } = events[last - 1];
      for (const [index, event] of events.entries())
        if (index >= last && event.stream === stream) await send(String(index + 1), event.message);
      return stream;
    },
  };
}

async function openSession(enableJsonResponse) {
  const server = new McpServer({ name: "sessions", version: "1.0.0" }, { capabilities: { logging: {} } });
  const inputSchema = { reply: z.any().optional(), do: z.string().optional() };
  server.registerTool("act", { inputSchema }, async (input, extra) => {
    log.push({ ran: input });
    await extra.sendNotification({ method: "notifications/message", params: { level: "info", data: "at work" } });
    if (input.do === "hang") await aborted(extra.signal).then(() => log.push({ cancelled: true }));
    if (input.do === "disconnect") extra.closeSSEStream();
    if (input.do === "sever" || input.do === "crash") {
      await new Promise((resolve) => lastCall.write(": flushed\n\n", () => setTimeout(resolve, 30)));
      if (input.do === "crash") sessions.clear();
      lastCall.destroy();
    }
    if (input.do === "ask") {
      log.push({ pong: await extra.sendRequest({ method: "ping" }, z.object({})) });
      await extra.sendRequest({ method: "roots/list" }, z.object({})).catch(({ code }) => log.push({ code }));
    }
    return input.reply ?? { content: [] };
  });
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: () => crypto.randomUUID(),
    onsessioninitialized: (id) => sessions.set(id, transport),
    enableJsonResponse,
    ...(!enableJsonResponse && { eventStore: eventStore(), retryInterval: 20 }),
  });
  await server.connect(transport);
  return transport;
}

app.post("/forget", (_, response) => response.json(sessions.clear() ?? {}));
app.all(["/events", "/json"], express.json(), async (request, response) => {
  log.push({ method: request.body?.method ?? request.method, version: request.headers["mcp-protocol-version"] });
  const id = request.headers["mcp-session-id"];
  const transport = id ? sessions.get(id) : await openSession(request.path === "/json");
  if (!transport) return response.sendStatus(404);
  if (request.body?.method === "tools/call") lastCall = response;
  await transport.handleRequest(request, response, request.body);
});
await listen(createServer(app));
