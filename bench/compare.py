"""Measures contestants in turn on one workload, so that changes in the machine's speed hit them alike."""

import dataclasses
import statistics
import sys
import time
from collections.abc import Sequence

from .contestants import start_contestant
from .load import WORKLOADS, Workload, drive
from .processes import new_session, wait_for
from .report import number, print_table

Sample = dict[str, float]

COLUMNS = {
    "runs_per_s": "runs/s",
    "cpu_ms_per_run": "CPU ms/run",
    "p50_ms": "p50 ms",
    "p99_ms": "p99 ms",
    "memory_mb": "memory MB",
    "start_ms": "start ms",
}
DISTURBED_CORES = 0.2


def measure(name: str, workload: Workload, warmup: float, seconds: float) -> Sample:
    """One contestant, from a fresh start. `start_ms` runs from its launch to its first verdict."""
    with new_session() as session:
        server = start_contestant(session, name)
        first = WORKLOADS["vote3"]
        wait_for(
            "first verdict", lambda: "safe" in str(server.api.request(server.path("vote3"), first.body()))
        )
        start_ms = 1000 * (time.monotonic() - server.began)
        if warmup:
            drive(session, server, workload, warmup)
        return dataclasses.asdict(drive(session, server, workload, seconds)) | {"start_ms": start_ms}


def alternate(
    names: Sequence[str], workload: Workload, rounds: int, warmup: float, seconds: float
) -> dict[str, list[Sample]]:
    samples: dict[str, list[Sample]] = {name: [] for name in names}
    for turn in range(1, rounds + 1):
        for name in names:
            samples[name].append(sample := measure(name, workload, warmup, seconds))
            print(f"  round {turn}: {name}, {number(sample['runs_per_s'])} runs/s", file=sys.stderr)
    return samples


def median(samples: list[Sample], key: str) -> float:
    return statistics.median(sample[key] for sample in samples)


def advantage(samples: dict[str, list[Sample]], peer: str, key: str) -> float:
    """How many times better convene's median is than the peer's."""
    own, other = median(samples["convene"], key), median(samples[peer], key)
    return own / other if key == "runs_per_s" else other / own


def print_comparison(samples: dict[str, list[Sample]]) -> None:
    """Each cell is a median, and half the range of the rounds as a share of it."""

    def cell(own: list[Sample], key: str) -> str:
        values, middle = [sample[key] for sample in own], median(own, key)
        return f"{number(middle)} ±{(max(values) - min(values)) / 2 / middle:3.0%}"

    rows = [["", *COLUMNS.values()]]
    rows += [[name, *(cell(own, key) for key in COLUMNS)] for name, own in samples.items()]
    for peer in list(samples)[1:]:
        ratios = (f"{advantage(samples, peer, key):.1f}x    " for key in COLUMNS)
        rows.append([f"lead over {peer}", *ratios])
    print_table(rows)
    others = max(sample["other_cores"] for own in samples.values() for sample in own)
    if others > DISTURBED_CORES:
        print(f"Other programs used up to {others:.1f} cores meanwhile, so these figures are disturbed.")
