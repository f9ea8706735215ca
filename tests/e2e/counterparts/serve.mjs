// What the servers in this folder share.

// Listens on loopback, prints the port, and exits when the test that started it goes away.
export async function listen(server) {
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  process.stdin.on("end", () => process.exit()).resume();
  console.log(server.address().port);
  return server.address().port;
}

// What a server has seen. GET /log gives it, and DELETE /log empties it.
export function keepLog(app) {
  const log = [];
  app.get("/log", (_, response) => response.json(log));
  app.delete("/log", (_, response) => response.json(log.splice(0)));
  return log;
}

export const aborted = (signal) => new Promise((resolve) => signal.addEventListener("abort", resolve));
