// A forward proxy that reaches nothing but the ports on loopback that it is given. Usage: proxy.mjs PORT...
import { createServer, request as forward } from "node:http";
import { connect } from "node:net";
import express from "express";
import { keepLog, listen } from "./serve.mjs";

const app = express();
const log = keepLog(app);
const allowed = (url) => url.hostname === "127.0.0.1" && process.argv.includes(url.port);

const server = createServer((request, response) => {
  if (request.url.startsWith("/")) return app(request, response);
  log.push({ method: request.method, to: request.url, login: request.headers["proxy-authorization"] });
  if (!allowed(new URL(request.url))) return response.writeHead(403).end();
  const { method, headers } = request;
  request.pipe(forward(request.url, { method, headers }, (reply) => reply.pipe(response.writeHead(reply.statusCode))));
});
server.on("connect", (request, socket) => {
  log.push({ method: request.method, to: request.url, login: request.headers["proxy-authorization"] });
  const url = new URL(`http://${request.url}`);
  if (!allowed(url)) return socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  const onward = connect(url.port, url.hostname, () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
  socket.on("error", () => onward.destroy()).pipe(onward.on("error", () => socket.destroy())).pipe(socket);
});
await listen(server);
