"""Memory stays flat under ten minutes of mixed load, while retention erases what it leaves behind."""

from collections.abc import Iterator
from pathlib import Path

from ..daemon import Daemon
from ..load import Workload, drive
from ..processes import Session
from . import Figure

MINUTES, WARM_UP = 10, 2
MIXED = """
channels: {pipe: {capacity: 1}}
steps:
  - fork:
      paths:
        - forEach: {items: [1, 2], steps: [{capability: link-1}, {send: {channel: pipe, value: $previous}}]}
        - loop: {maxIterations: 2, steps: [{recv: {channel: pipe}}]}
  - steps: [{fail: on purpose}]
    validation: {onFailure: retry, fallback: {type: default, value: 1}}
  - pattern: vote3
"""
UNHEEDED = "steps: [{fail: on purpose}]\nvalidation: {fallback: {type: escalate, timeout: 50ms}}"
LOADS = [
    Workload("votes", "vote3", 3, 8),
    Workload("every kind of step", "mixed", 5, 8, content_bytes=8000),
    Workload("runs that are dropped from memory and come back", "nap", 0, 200, expect='"completed"'),
    Workload("escalations that time out", "unheeded", 0, 1, expect='"unheeded"'),
]


def measure(session: Session) -> Iterator[Figure]:
    daemon = Daemon(session)
    daemon.config["retention"] = "20s"
    daemon.add_pattern("mixed", MIXED)
    daemon.add_pattern("nap", "steps: [{sleep: 2500ms}]")
    daemon.add_pattern("unheeded", UNHEEDED)
    daemon.start()
    runs, peaks, descriptors = 0, [], []
    for _ in range(MINUTES):
        figures = drive(session, daemon, LOADS[0], 60, beside=LOADS[1:])
        runs += figures.runs
        peaks.append(figures.memory_mb)
        descriptors.append(len(list(Path(f"/proc/{daemon.process.pid}/fd").iterdir())))
    early, late = slice(WARM_UP, WARM_UP + 2), slice(-2, None)
    yield Figure("votes among the load", runs, "runs")
    yield Figure("peak memory in minutes 3 and 4", max(peaks[early]), "MB")
    yield Figure(
        "the same in minutes 9 and 10, against that", max(peaks[late]) / max(peaks[early]), "x", at_most=1.1
    )
    yield Figure(
        "descriptors added meanwhile", max(descriptors[late]) - max(descriptors[early]), "", at_most=20
    )
