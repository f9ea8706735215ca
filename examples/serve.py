"""Serves all the example agents on port 9001, where convene.yaml in this folder expects them."""

import contextlib

import agent
import moderators
import writer_reviewer

PORT = 9001
AGENTS = moderators.AGENTS | writer_reviewer.AGENTS

if __name__ == "__main__":
    with agent.server(AGENTS, PORT) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"Serving {', '.join(AGENTS)} on port {PORT}", flush=True)
        server.serve_forever()
