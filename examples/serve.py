"""Serves all the example agents on the port given, by default 9001, where convene.yaml expects them."""

import contextlib
import sys

import agent
import moderators
import writer_reviewer

PORT = 9001
AGENTS = moderators.AGENTS | writer_reviewer.AGENTS

if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else PORT
    with agent.server(AGENTS, port) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"Serving {', '.join(AGENTS)} on port {server.server_port}", flush=True)
        server.serve_forever()
