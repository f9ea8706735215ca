// A native agent over HTTPS that answers with what it knows of the connection.
// Usage: https.mjs FOLDER, which holds server.pem, server.key and ca.pem.
import { readFileSync } from "node:fs";
import { createSecureServer } from "node:http2";
import { listen } from "./serve.mjs";

const [cert, key, ca] = ["server.pem", "server.key", "ca.pem"].map((name) => readFileSync(`${process.argv[2]}/${name}`));
const options = { cert, key, ca, requestCert: true, rejectUnauthorized: false, allowHTTP1: true };

await listen(
  createSecureServer(options, async (request, response) => {
    let body = "";
    for await (const chunk of request.setEncoding("utf8")) body += chunk;
    const { socket, httpVersion } = request;
    const client = socket.authorized ? socket.getPeerCertificate().subject.CN : null;
    const result = { httpVersion, client, port: socket.remotePort, input: JSON.parse(body).input };
    response.end(JSON.stringify({ result }));
  }),
);
