// An MCP server that speaks only the stateless revision, on the second SDK. It answers with events at
// /events and with JSON at /json.
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, createMcpHandler, inputRequired } from "@modelcontextprotocol/server";
import express from "express";
import { z } from "zod";
import { aborted, keepLog, listen } from "./serve.mjs";

const app = express();
const log = keepLog(app);
let header = "Region";

function newServer() {
  const server = new McpServer({ name: "stateless", version: "1.0.0" });
  const inputSchema = z.object({
    reply: z.any().optional(),
    do: z.string().optional(),
    region: z.string().meta({ "x-mcp-header": header }).optional(),
  });
  server.registerTool("act", { inputSchema }, async (input, { mcpReq }) => {
    log.push({ ran: input });
    if (input.do === "hang") await aborted(mcpReq.signal).then(() => log.push({ cancelled: true }));
    if (input.do === "defer" && mcpReq.requestState() !== "later") return inputRequired({ requestState: "later" });
    if (input.do === "dither") return inputRequired({ requestState: "later" });
    return input.reply ?? { content: [] };
  });
  return server;
}

app.post("/forget", (_, response) => response.json((header += "X")));
for (const [path, responseMode] of [["/events", "sse"], ["/json", "auto"]]) {
  const handler = toNodeHandler(createMcpHandler(newServer, { legacy: "reject", responseMode }));
  app.all(path, express.json(), (request, response) => {
    log.push({ method: request.body?.method, version: request.headers["mcp-protocol-version"] });
    return handler(request, response, request.body);
  });
}
await listen(createServer(app));
