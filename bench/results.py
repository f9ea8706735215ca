"""Turns the samples of a comparison into medians, spreads, ratios and verdicts."""

import statistics
from dataclasses import dataclass

from .report import number, print_table

Sample = dict[str, float]
Rounds = dict[str, list[Sample]]  # by contestant
Results = dict[str, Rounds]  # by workload

COLUMNS = {
    "runs_per_s": "runs/s",
    "cpu_ms_per_run": "CPU ms/run",
    "p50_ms": "p50 ms",
    "p99_ms": "p99 ms",
    "added_p99_ms": "added at p99, ms",
    "bystander_p99_ms": "small runs' p99 ms",
    "memory_mb": "memory MB",
    "start_ms": "ms to first verdict",
}
DISTURBED_CORES = 0.2


@dataclass(frozen=True)
class Target:
    """A lead over the fastest peer to reach, or else a figure of convene's own to stay under."""

    workload: str
    key: str
    lead: float | None = None
    under: float | None = None


TARGETS = [
    *(
        Target(workload, key, lead)
        for workload in ("vote3", "chain5")
        for key, lead in (("runs_per_s", 6), ("cpu_ms_per_run", 8), ("memory_mb", 10))
    ),
    Target("solo", "runs_per_s", lead=5),
    Target("slow", "added_p99_ms", under=25),
    Target("slow", "memory_mb", under=200),
    Target("big", "runs_per_s", lead=1.5),
    Target("big", "bystander_p99_ms", under=25),
    Target("vote3", "start_ms", lead=10),
]


def median(samples: list[Sample], key: str) -> float:
    return statistics.median(sample[key] for sample in samples)


def durable_peers(rounds: Rounds) -> list[str]:
    return [name for name, samples in rounds.items() if samples and name not in ("convene", "plain")]


def fastest_peer(rounds: Rounds) -> str | None:
    return max(durable_peers(rounds), key=lambda name: median(rounds[name], "runs_per_s"), default=None)


def advantage(rounds: Rounds, peer: str, key: str) -> float:
    """How many times better convene's median is than the peer's."""
    own, other = median(rounds["convene"], key), median(rounds[peer], key)
    return own / other if key == "runs_per_s" else other / own


def _cell(samples: list[Sample], key: str) -> str:
    """The median, and half the range of the rounds as a share of it."""
    if not samples:
        return "failed     "
    values, middle = [sample[key] for sample in samples], median(samples, key)
    spread = f"±{(max(values) - min(values)) / 2 / middle:.0%}" if len(values) > 1 else ""
    return f"{number(middle)} {spread:>4}"


def print_comparison(rounds: Rounds) -> None:
    keys = [key for key in COLUMNS if key in rounds["convene"][0]]
    rows = [["", *(f"{COLUMNS[key]}     " for key in keys)]]
    rows += [[name, *(_cell(samples, key) for key in keys)] for name, samples in rounds.items()]
    rows += [
        [f"lead over {peer}", *(f"{advantage(rounds, peer, key):.1f}x    " for key in keys)]
        for peer in list(rounds)[1:]
        if rounds[peer]
    ]
    print_table(rows)
    others = max(sample["other_cores"] for samples in rounds.values() for sample in samples)
    if others > DISTURBED_CORES:
        print(f"Other programs used up to {others:.1f} cores meanwhile, so these figures are disturbed.")


def _verdict(target: Target, rounds: Rounds) -> tuple[str, str, bool] | None:
    """What was measured, what is wanted, and whether that is met. None if it needs a peer and has none."""
    if target.under:
        own = median(rounds["convene"], target.key)
        return number(own), f"under {target.under:g}", own < target.under
    if not target.lead or not (peer := fastest_peer(rounds)):
        return None
    lead = advantage(rounds, peer, target.key)
    return f"{lead:.1f}x better than {peer}", f"{target.lead:g}x", lead >= target.lead


def print_targets(results: Results) -> None:
    rows = [["workload", "figure", "measured", "target", ""]]
    for target in TARGETS:
        if target.workload in results and (verdict := _verdict(target, results[target.workload])):
            measured, wanted, met = verdict
            rows.append([target.workload, COLUMNS[target.key], measured, wanted, "ok" if met else "MISSED"])
    if rows[1:]:
        print()
        print_table(rows, text_columns=2)
