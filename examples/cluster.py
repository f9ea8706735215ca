"""Starts three nodes on PostgreSQL, kills one in the middle of its runs, and shows them finish."""

import collections
import contextlib
import json
import os
import secrets
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import agent
from demo import Daemon, free_port, paint, serving

RUNS, STEPS, LEASE_S = 6, 3, 2
PATTERN = f"""
name: count
version: 1.0.0
description: Adds 1 to a number, {STEPS} times over.
execution:
  strategy: sequential
  steps: [{", ".join(["{capability: count}"] * STEPS)}]
"""


class Counter:
    """An agent that takes half a second, and notes each task that it is sent."""

    def __init__(self) -> None:
        self.tasks: list[agent.Task] = []

    def __call__(self, task: agent.Task) -> agent.Answer:
        self.tasks.append(task)
        time.sleep(0.5)
        return {"result": task["input"] + 1, "confidence": 1}


def write_config(folder: Path, agent_port: int) -> Path:
    (folder / "patterns").mkdir()
    (folder / "patterns/count.yaml").write_text(PATTERN)
    (folder / "token").write_text(secrets.token_hex(16))
    config = {
        "database": f"{os.environ['CONVENE_POSTGRES']}/postgres",
        "leaseTimeout": f"{LEASE_S}s",
        "tokens": [{"name": "demo", "scopes": ["run"], "token": {"file": "token"}}],
        "agents": [
            {"id": "counter", "url": f"http://127.0.0.1:{agent_port}/count", "capabilities": ["count"]}
        ],
    }
    (path := folder / "convene.yaml").write_text(json.dumps(config))
    return path


def show(nodes: list[Daemon], victim: subprocess.Popen[bytes], counter: Counter) -> None:
    names = {node.url: f"node {number}" for number, node in enumerate(nodes, 1)}
    runs = [nodes[n % len(nodes)].request("/v1/patterns/count/runs", {"input": 10 * n}) for n in range(RUNS)]
    print(f"{RUNS} runs have started, each a chain of {STEPS} calls that add 1 to a number.")
    while len(counter.tasks) < 2 * RUNS:
        time.sleep(0.01)
    victim.kill()
    killed = time.monotonic()
    print(paint(f"kill -9 node 1, during their second calls. Its lease lasts {LEASE_S} s.\n", "bold"))

    print(f"  {'run':28}  input  output  its calls came from")
    for n, run in enumerate(runs):
        ended = nodes[-1].request(f"/v1/runs/{run['id']}?wait=30s")
        if ended["status"] != "completed":
            raise SystemExit(f"The run is {ended['status']}: {json.dumps(ended['error'])}")
        own = [task["callback"]["url"] for task in counter.tasks if task["runId"] == run["id"]]
        callers = ", ".join(names[url.partition("/v1/")[0]] for url in own)
        print(f"  {run['id']}  {10 * n:5}  {ended['output']['result']:6}  {callers}")
    sent = collections.Counter(task["taskId"] for task in counter.tasks)
    print(f"\nAll had finished {time.monotonic() - killed:.1f} s after the kill.")
    print(f"Of {len(sent)} calls, the {sent.total() - len(sent)} that were open on node 1 were sent again.")


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="convene-demo-")))
        agents = agent.server({"count": (counter := Counter())}, 0)
        threading.Thread(target=agents.serve_forever, daemon=True).start()
        config, nodes, processes = write_config(folder, agents.server_port), [], []
        for number in 1, 2, 3:
            nodes.append(node := Daemon(f"http://127.0.0.1:{free_port(0)}", folder / "token"))
            processes.append(stack.enter_context(serving(node, config)))
            print(f"node {number} is listening on {node.url}")
        show(nodes, processes[0], counter)


if __name__ == "__main__":
    main()
