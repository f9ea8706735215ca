"""The console opens a large run, a long list and a long pattern quickly, and scrolls them smoothly."""

from collections.abc import Iterator

from ..daemon import Daemon
from ..load import WORKLOADS, drive
from ..processes import BenchError, Session
from . import Figure
from ._node import node_figures

RUNS = 100_000


def measure(session: Session) -> Iterator[Figure]:
    daemon = Daemon(session)
    daemon.config["tokens"][0]["scopes"] = ["admin"]  # the builder has the daemon check its pattern
    daemon.add_pattern(
        "wide", "steps: [{forEach: {items: $input, concurrency: 64, steps: [capability: vote]}}]\n"
    )
    steps = (f"  - id: step-{number}\n    capability: vote\n    input: $previous\n" for number in range(200))
    daemon.add_pattern("long", "steps:\n" + "".join(steps))
    daemon.start()
    if drive(session, daemon, WORKLOADS["vote3"], 600, RUNS).runs < RUNS:
        raise BenchError(f"{RUNS} runs did not finish in time")
    yield from node_figures(daemon, "console.js", daemon.run("wide", list(range(10_000)))["id"])
