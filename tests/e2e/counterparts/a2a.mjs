// Agents built on the A2A SDK. The input's `do` says how one behaves.
import { createServer } from "node:http";
import { AgentCard, Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, agentCardHandler, jsonRpcHandler } from "@a2a-js/sdk/server/express";
import express from "express";
import { keepLog, listen } from "./serve.mjs";

const app = express();
const log = keepLog(app);
const held = new Map();
// The replies that the next requests for a task, or for the card of `listed`, get instead.
const faults = [];
const said = (parts) => ({ messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts });

const executor = {
  async execute({ userMessage, taskId, contextId, request }, bus) {
    const { parts } = Message.toJSON(userMessage);
    log.push({ parts, messageId: userMessage.messageId, tenant: request.tenant });
    const input = parts.find((part) => part.data)?.data ?? { do: "echo" };
    const ids = { taskId, contextId };
    const moveTo = (state, message) =>
      bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ ...ids, status: { state, message } })));

    if (input.do === "echo" || input.do === "reply") {
      bus.publish(AgentEvent.message(Message.fromJSON({ ...said(input.parts ?? [{ text: "heard" }]), contextId })));
      return bus.finished();
    }
    bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } })));
    moveTo("TASK_STATE_WORKING", said([{ text: "Working on it" }]));
    let state = input.state ?? "TASK_STATE_COMPLETED";
    if (input.do === "hold") state = await new Promise((resolve) => held.set(taskId, resolve));
    else await new Promise((resolve) => setTimeout(resolve, 30));
    for (const [index, part] of (input.chunks ?? []).entries()) {
      const update = { ...ids, artifact: { artifactId: "answer", parts: [part] }, append: index > 0 };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
    }
    moveTo(state, input.parts && said(input.parts));
    bus.finished();
  },
  async cancelTask(taskId) {
    held.get(taskId)?.("TASK_STATE_CANCELED");
  },
};

const port = await listen(createServer(app));
const handlers = new Map();

function mount(name, modes, offer = {}) {
  const card = AgentCard.fromJSON({
    name,
    description: name,
    version: "1.0.0",
    supportedInterfaces: [
      { url: `http://127.0.0.1:${port}/${name}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0", ...offer },
    ],
    capabilities: {},
    defaultInputModes: modes,
    defaultOutputModes: modes,
    skills: [{ id: `${name}-skill`, name, description: name, tags: [name, `${name}-skill`] }],
  });
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  const router = express.Router();
  router.use(express.json(), (request, response, next) => {
    const affected = request.body?.method === "GetTask" || (name === "listed" && request.method === "GET");
    const fault = affected && faults.shift();
    if (!fault) return next();
    log.push({ faultsLeft: faults.length });
    if (fault > 0) return response.sendStatus(fault);
    response.json({ jsonrpc: "2.0", id: request.body?.id, error: { code: fault, message: "scripted fault" } });
  });
  router.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  router.use("/rpc", (request, _, next) => {
    log.push({ method: request.body.method, authorization: request.headers.authorization });
    next();
  });
  router.use("/rpc", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  handlers.set(name, router);
}

function start() {
  mount("worker", ["application/json"]);
  mount("listed", ["application/json"]);
  mount("reader", ["text/plain"], { tenant: "north" });
  mount("rest", ["text/plain"], { protocolBinding: "HTTP+JSON" });
  mount("astray", ["text/plain"], { url: `http://localhost:${port}/worker/rpc` });
}

start();
app.get("/old/.well-known/agent-card.json", (_, response) =>
  response.json({ name: "old", protocolVersion: "0.3.0", url: `http://127.0.0.1:${port}/old`, skills: [] }),
);
app.post("/release", (_, response) => {
  held.forEach((resolve) => resolve("TASK_STATE_COMPLETED"));
  response.json({});
});
app.post("/faults", express.json(), (request, response) => response.json(faults.splice(0, Infinity, ...request.body)));
app.post("/forget", (_, response) => response.json(start() ?? {}));
app.use("/:name", (request, response, next) => (handlers.get(request.params.name) ?? next)(request, response, next));
