"""The workloads, and driving a server with them through wrk."""

import json
import os
import random
import select
import signal
import string
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

from .agent import Agent
from .client import Client
from .processes import HOST, TOP, BenchError, Session, cpu_s, machine_cpu_s, memory_mb

DRAIN_LIMIT_S = 30


@dataclass(frozen=True)
class Workload:
    summary: str
    workflow: str
    calls: int  # per run
    connections: int
    content_bytes: int = 200
    agent_ms: int = 0
    expect: str = '"safe"'  # a right reply holds this
    bystanders: "Workload | None" = None  # also timed, in a pass of its own with this workload going on

    def body(self) -> dict[str, Any]:
        """Fixed pseudo-random words, so that storage cannot compress the content away."""
        letters = random.Random(0).choices(string.ascii_lowercase + " " * 5, k=self.content_bytes)
        return {"input": {"content": "".join(letters)}}


LIGHT = Workload("a few small votes", "vote3", 3, 4)
WORKLOADS = {
    "vote3": Workload("three agents vote", "vote3", 3, 64),
    "chain5": Workload("five agents in a row", "chain5", 5, 64),
    "solo": Workload("one vote at a time", "vote3", 3, 1),
    "slow": Workload("votes of agents that take 1 s", "slow", 3, 2000, agent_ms=1000),
    "big": Workload("votes on 256 KB", "vote3", 3, 16, content_bytes=256 * 1024, bystanders=LIGHT),
}


class Server(Protocol):
    """An orchestrator that is running."""

    @property
    def api(self) -> Client: ...
    @property
    def agent(self) -> Agent: ...
    @property
    def pids(self) -> Sequence[int]: ...

    def path(self, workflow: str) -> str:
        """Where a POST performs one run."""


@dataclass(frozen=True)
class Figures:
    runs: int
    runs_per_s: float
    p50_ms: float
    p99_ms: float
    cpu_ms_per_run: float
    memory_mb: float  # the peak
    other_cores: float  # used by the rest of the machine; much of it means a disturbed measurement


def _wrk(session: Session, server: Server, workload: Workload, seconds: float, max_runs: int) -> Any:
    """Returns what load.lua counted, and the server's peak memory."""
    body = session.folder / f"body-{server.api.port}-{workload.content_bytes}.json"
    body.write_text(json.dumps(workload.body()))
    limit = int(seconds) + DRAIN_LIMIT_S
    wrk = session.start(
        *["wrk", "-t1", f"-c{workload.connections}", f"-d{limit}s", f"--timeout={limit + 1}s"],
        *["-s", TOP / "bench/load.lua", f"http://{HOST}:{server.api.port}{server.path(workload.workflow)}"],
        *["--", body, workload.expect, seconds, workload.agent_ms, workload.connections, max_runs],
        env={"BENCH_TOKEN": server.api.token} if server.api.token else None,
        stdout=subprocess.PIPE,
        bufsize=0,
    )
    assert wrk.stdout
    output, peak, ready = b"", 0.0, select.poll()  # select() takes no descriptor past 1023
    ready.register(wrk.stdout, select.POLLIN)
    while b"drained" not in output and wrk.poll() is None:
        if ready.poll(500):
            output += wrk.stdout.read(65536)
        peak = max(peak, memory_mb(server.pids))
    wrk.send_signal(signal.SIGINT)
    output += wrk.communicate()[0]
    if b"drained" not in output:
        raise BenchError(f"runs were still unanswered {DRAIN_LIMIT_S} s after the last one began")
    seen = json.loads(output.splitlines()[-1])
    if not seen["right"] or seen["wrong"] or seen["socket"]:
        raise BenchError(
            "{right} right replies, {wrong} wrong ones and {socket} socket errors".format(**seen)
        )
    return seen | {"memory": peak}


def drive(
    session: Session,
    server: Server,
    workload: Workload,
    seconds: float,
    max_runs: int = 10**9,
    beside: Sequence[Workload] = (),
    fellows: Sequence[Server] = (),
) -> Figures:
    """Starts runs for that long, waits for the last, and checks every reply and the count of agent calls.

    The workloads `beside` go on at the same time. They show only in the CPU and memory figures. The
    `fellows` are more nodes with the same agent: each gets the workload and counts as part of the server.
    """

    def counters() -> tuple[float, ...]:
        return (
            server.agent.calls(),
            cpu_s(pid for node in (server, *fellows) for pid in node.pids),
            cpu_s([os.getpid()]),
            machine_cpu_s(),
            time.monotonic(),
        )

    before = counters()
    loads = [workload, *beside]
    with ThreadPoolExecutor() as pool:
        others = [pool.submit(_wrk, session, server, load, seconds, max_runs) for load in beside]
        shares = [pool.submit(_wrk, session, node, workload, seconds, max_runs) for node in fellows]
        seen = _wrk(session, server, workload, seconds, max_runs)
    for share in (future.result() for future in shares):
        seen |= {key: seen[key] + share[key] for key in ("right", "memory")}
        seen |= {key: max(seen[key], share[key]) for key in ("elapsed", "p50", "p99")}
    calls, cpu, own_cpu, all_cpu, wall = (
        late - early for early, late in zip(before, counters(), strict=True)
    )
    counts = [runs := seen["right"], *(other.result()["right"] for other in others)]
    if calls != (expected := sum(count * load.calls for count, load in zip(counts, loads, strict=True))):
        raise BenchError(f"{sum(counts)} runs made {calls} agent calls, not {expected}")
    return Figures(
        runs=runs,
        runs_per_s=runs / seen["elapsed"],
        p50_ms=seen["p50"],
        p99_ms=seen["p99"],
        cpu_ms_per_run=1000 * cpu / runs,
        memory_mb=seen["memory"],
        other_cores=max(all_cpu - own_cpu, 0) / wall,
    )
