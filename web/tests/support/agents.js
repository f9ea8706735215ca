// Scripted agents, served with the package.
import { serveAgent } from 'convene';

export function deferred() {
  const gate = {};
  gate.promise = new Promise((resolve) => (gate.resolve = resolve));
  return gate;
}

/** Serves `{id: handler}` under one capability. Gives a function that stops them all. */
export async function serveAll(client, capability, handlers, options = {}) {
  const agents = await Promise.all(
    Object.entries(handlers).map(([id, handler]) =>
      serveAgent({ id, capabilities: [capability], client, ...options }, handler),
    ),
  );
  return () => Promise.all(agents.map((agent) => agent.close()));
}
