"""The command line and the C library cost little beside raw HTTP, and `check` is quick."""

import contextlib
import json
import os
import resource
import select
import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..daemon import PROGRAM, Daemon
from ..load import WORKLOADS, drive
from ..processes import TOP, BenchError, Session, proc_mb
from . import Figure

ROWS = int(os.environ.get("BENCH_ROWS", "100000"))
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "3"))
VOTE = WORKLOADS["vote3"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_s: float
    memory_mb: float


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost_of(daemon: Daemon, runs: int, *command: object) -> Cost:
    """Of a command that must succeed, and make the calls of that many runs."""
    calls, cpu, began, memory = daemon.agent.calls(), children_cpu_s(), time.monotonic(), 0.0
    child = daemon.session.start(*command, env=daemon.address, stdout=subprocess.DEVNULL)
    # Its memory is sampled as rarely as under wrk, since the sampling takes the same cores.
    ended = select.poll()
    ended.register(process := os.pidfd_open(child.pid), select.POLLIN)
    while not ended.poll(500 if memory else 50):
        memory = max(memory, proc_mb(child.pid, "status", "VmHWM"))
    os.close(process)
    child.wait()
    cost = Cost(time.monotonic() - began, children_cpu_s() - cpu, memory)
    if child.returncode or daemon.agent.calls() - calls != runs * VOTE.calls:
        raise BenchError(f"{command[:2]} exited with {child.returncode}, or made the wrong number of calls")
    return cost


@contextlib.contextmanager
def fresh(session: Session) -> Iterator[Daemon]:
    daemon = Daemon(session).start()
    yield daemon
    daemon.stop()


def write_rows(path: Path, count: int) -> Path:
    content = VOTE.body()["input"]["content"]
    with path.open("w") as file:
        for number in range(count):
            print(json.dumps({"content": f"{number:07} {content[8:]}"}), file=file)
    return path


def measure_check() -> Figure:
    def once() -> float:
        began = time.monotonic()
        subprocess.run(
            [PROGRAM, "check", TOP / "patterns/content-moderation.yaml"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        return 1000 * (time.monotonic() - began)

    return Figure("convene check on one file", statistics.median(once() for _ in range(21)), "ms", at_most=20)


def measure(session: Session) -> Iterator[Figure]:
    yield measure_check()

    def each(daemon: Daemon, rows: int, runs: int, *options: object) -> Cost:
        file = write_rows(session.folder / f"{rows}.jsonl", rows)
        return cost_of(daemon, runs, PROGRAM, "run", "vote3", "--each", file, *options)

    wide = ("--concurrency", VOTE.connections)
    shares: dict[str, list[float]] = {"each": [], "library": []}
    for _ in range(ROUNDS):
        with fresh(session) as daemon:
            raw = drive(session, daemon, VOTE, 3000, ROWS).runs_per_s
        with fresh(session) as daemon:
            large = each(daemon, ROWS, ROWS, *wide)
        with fresh(session) as daemon:
            url = daemon.address["CONVENE_URL"]
            words = [url, daemon.api.token, "vote3", json.dumps(VOTE.body()["input"]), ROWS]
            library = cost_of(daemon, ROWS, TOP / "build/bench/library", *words, VOTE.connections)
        shares["each"].append(100 * ROWS / large.seconds / raw)
        shares["library"].append(100 * ROWS / library.seconds / raw)
        yield Figure(f"raw HTTP, {ROWS:,} votes", raw, "runs/s")
        yield Figure("--each, the same", ROWS / large.seconds, "runs/s")
    yield Figure("--each, share of raw HTTP's rate", statistics.median(shares["each"]), "%", at_least=80)
    yield Figure("libconvene, share of raw HTTP's rate", statistics.median(shares["library"]), "%")
    yield Figure("--each, its own CPU for a row", 1e6 * large.cpu_s / ROWS, "µs")
    yield Figure("libconvene, its own CPU for a run", 1e6 * library.cpu_s / ROWS, "µs")

    with fresh(session) as daemon:
        narrow, again = each(daemon, ROWS, ROWS), each(daemon, ROWS, 0, *wide)
        small = each(daemon, ROWS // 10, ROWS // 10, *wide)
    yield Figure("--each at its default concurrency", ROWS / narrow.seconds, "runs/s")
    yield Figure("--each, resuming past finished rows", ROWS / again.seconds, "rows/s")
    yield Figure("--each, peak memory", large.memory_mb, "MB")
    yield Figure(
        "--each, memory over a tenth of the rows", large.memory_mb / small.memory_mb, "x", at_most=1.2
    )
