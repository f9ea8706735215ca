"""Throughput beside Restate, in one short round. `./dev bench` gives the careful figures."""

from collections.abc import Iterator

from ..compare import advantage, alternate, median
from ..load import WORKLOADS
from ..processes import Session
from . import Figure


def measure(_: Session) -> Iterator[Figure]:
    for name in ("vote3", "chain5"):
        samples = alternate(["convene", "restate"], WORKLOADS[name], rounds=1, warmup=3, seconds=3)
        yield Figure(
            f"{name}: runs/s over Restate's", advantage(samples, "restate", "runs_per_s"), "x", at_least=5
        )
        yield Figure(f"{name}: memory", median(samples["convene"], "memory_mb"), "MB", at_most=50)
