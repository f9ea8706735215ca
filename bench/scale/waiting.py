"""Runs that only wait cost no memory, no CPU and no time at a restart."""

import signal
import time
from collections.abc import Iterator

from ..daemon import Daemon
from ..load import Workload, drive
from ..processes import BenchError, Session, cpu_s
from . import Figure

RUNS = 100_000
IDLE_S = 3


def measure(session: Session) -> Iterator[Figure]:
    daemon = Daemon(session)
    daemon.wait = "0s"
    daemon.add_pattern("nap", "steps: [{sleep: 1d}]")
    before = daemon.start().memory_mb()
    naps = Workload("runs that sleep", "nap", calls=0, connections=64, expect='"running"')
    if (runs := drive(session, daemon, naps, 120, max_runs=RUNS).runs) != RUNS:
        raise BenchError(f"only {runs} runs were accepted")

    time.sleep(IDLE_S)
    busy = cpu_s(daemon.pids)
    time.sleep(IDLE_S)
    yield Figure(
        "idle CPU with 100,000 waiting runs", 100 * (cpu_s(daemon.pids) - busy) / IDLE_S, "%", at_most=0.5
    )
    yield Figure("memory added by them", daemon.memory_mb() - before, "MB", at_most=20)

    daemon.stop(signal.SIGKILL)
    daemon.start()
    yield Figure("restart over them after kill -9", time.monotonic() - daemon.began, "s", at_most=1)
