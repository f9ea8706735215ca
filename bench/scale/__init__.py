"""The speed and scale targets. Each module here is a topic, with `measure(session) -> Iterator[Figure]`."""

import statistics
import time
from dataclasses import dataclass

from ..daemon import Daemon


@dataclass(frozen=True)
class Figure:
    """A measured value and its target, which is one of the two bounds."""

    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def met(self) -> bool:
        low = self.at_least is not None and self.value < self.at_least
        return not low and (self.at_most is None or self.value <= self.at_most)


def growth(daemon: Daemon, what: str, small: tuple[str, object], large: tuple[str, object]) -> list[Figure]:
    """Compares, per item, a run of (pattern, input) with one that has ten times the items."""

    def run_ms(job: tuple[str, object]) -> float:
        began = time.perf_counter()
        daemon.run(*job)
        return 1000 * (time.perf_counter() - began)

    empty = daemon.stored_bytes()
    small_ms = statistics.median(run_ms(small) for _ in range(3))
    between = daemon.stored_bytes()
    rounds = 3 if small_ms < 200 else 1  # a long run is steady by itself
    large_ms = statistics.median(run_ms(large) for _ in range(rounds))
    small_bytes, large_bytes = (between - empty) / 3, (daemon.stored_bytes() - between) / rounds
    return [
        Figure(f"{what}: time each", large_ms / 10 / small_ms, "x", at_most=1.5),
        Figure(f"{what}: bytes stored each", large_bytes / 10 / small_bytes, "x", at_most=1.5),
    ]
