"""Measures contestants in turn on one workload, so that changes in the machine's speed hit them alike."""

import dataclasses
import signal
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .contestants import start_contestant
from .load import WORKLOADS, Workload, drive
from .processes import BenchError, new_session, wait_for
from .report import number
from .results import Rounds, Sample, fastest_peer, median

FAR_BEHIND = 2  # times slower than the fastest peer


@dataclass(frozen=True)
class Plan:
    rounds: int
    warmup: float
    seconds: float
    every_round: bool  # even for a peer that is far behind
    profile: Path | None  # where perf records convene


def measure(name: str, workload: Workload, plan: Plan) -> Sample:
    """One contestant, from a fresh start. `start_ms` runs from its launch to its first verdict."""
    with new_session() as session:
        server, body = start_contestant(session, name), WORKLOADS["vote3"].body()
        wait_for("first verdict", lambda: "safe" in str(server.api.request(server.path("vote3"), body)))
        sample = {"start_ms": 1000 * (time.monotonic() - server.began)}
        if plan.warmup:
            drive(session, server, workload, plan.warmup)
        if plan.profile and name == "convene":
            session.start("perf", "record", "-g", "-o", plan.profile, "-p", *server.pids, stop=signal.SIGINT)
        sample |= dataclasses.asdict(drive(session, server, workload, plan.seconds))
        if workload.agent_ms:
            sample["added_p99_ms"] = sample["p99_ms"] - workload.agent_ms
        if workload.bystanders:
            small = drive(session, server, workload.bystanders, plan.seconds / 2, beside=[workload])
            sample["bystander_p99_ms"] = small.p99_ms
        return sample


def alternate(names: Sequence[str], workload: Workload, plan: Plan) -> Rounds:
    """A peer that fails, as by not keeping up, has no samples."""
    rounds: Rounds = {name: [] for name in names}
    for turn in range(1, plan.rounds + 1):
        for name in names:
            try:
                rounds[name].append(sample := measure(name, workload, plan))
                print(f"  round {turn}: {name}, {number(sample['runs_per_s'])} runs/s", file=sys.stderr)
            except BenchError as error:
                if name == "convene":
                    raise
                print(f"  round {turn}: {name} failed: {error}", file=sys.stderr)
        if not plan.every_round and (best := fastest_peer(rounds)):
            pace = median(rounds[best], "runs_per_s") / FAR_BEHIND
            names = [
                name
                for name in names
                if name == "convene" or (rounds[name] and median(rounds[name], "runs_per_s") >= pace)
            ]
    return rounds
