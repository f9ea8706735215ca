// Lists and calls tools with one of the official MCP clients.
// Reads {negotiation, url, token, calls: [{name, arguments, timeout}]} and prints what it saw. With no
// `negotiation` it uses version 1 of the SDK.
import { json } from "node:stream/consumers";

const { negotiation, url, token, calls } = await json(process.stdin);
const identity = { name: "test", version: "1.0.0" };
const address = [new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } }];

let client, transport;
if (!negotiation) {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StreamableHTTPClientTransport } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
  [client, transport] = [new Client(identity), new StreamableHTTPClientTransport(...address)];
} else {
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  client = new Client(identity, { versionNegotiation: { mode: negotiation } });
  transport = new StreamableHTTPClientTransport(...address);
}
const faults = [];
client.onerror = (error) => faults.push(String(error));
await client.connect(transport);
const { tools } = await client.listTools();
const results = [];
for (const { timeout, ...call } of calls) {
  const result = negotiation ? client.callTool(call, { timeout }) : client.callTool(call, undefined, { timeout });
  results.push(await result.catch(({ code }) => ({ code })));
}
const seen = { revision: transport.protocolVersion, server: client.getServerVersion(), tools, results, faults };
console.log(JSON.stringify(seen));
await client.close();
