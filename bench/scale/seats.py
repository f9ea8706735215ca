"""A seat costs about the same in a large stage as in a small one, and recorded answers replay quickly."""

import json
import random
import statistics
import time
from collections.abc import Iterator

from ..daemon import Daemon
from ..load import Workload, drive
from ..processes import Session
from . import Figure

CASES, VOTERS = 10_000, 20
VOTE = "agents: {capabilities: [crowd], min: %d}\naggregation: {strategy: voting, method: plurality}"


def cpu_ms_per_seat(daemon: Daemon, seats: int) -> float:
    workload = Workload("a vote", f"seats-{seats}", calls=seats, connections=1)
    return (
        statistics.median(drive(daemon.session, daemon, workload, 0.7).cpu_ms_per_run for _ in range(3))
        / seats
    )


def replay_rate(daemon: Daemon) -> float:
    chance, cases = random.Random(0), daemon.folder / "cases.jsonl"
    lines: list[object] = [{"agents": [{"id": "crowd", "capabilities": ["crowd"], "replicas": VOTERS}]}]
    lines += (
        {"expected": "a", "answers": {"crowd": chance.choices("aaabc", k=VOTERS)}} for _ in range(CASES)
    )
    cases.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    began = time.monotonic()
    daemon.command("eval", daemon.folder / f"patterns/seats-{VOTERS}.yaml", cases)
    return CASES * VOTERS / (time.monotonic() - began)


def measure(session: Session) -> Iterator[Figure]:
    daemon = Daemon(session)
    crowd = {"id": "crowd", "url": daemon.agent.url, "capabilities": ["crowd"], "replicas": 1000}
    daemon.config["agents"].append(crowd)
    for seats in 10, VOTERS, 1000:
        daemon.add_pattern(f"seats-{seats}", VOTE % seats)
    daemon.start()
    ratio = cpu_ms_per_seat(daemon, 1000) / cpu_ms_per_seat(daemon, 10)
    yield Figure("CPU per seat, 1,000 seats over 10", ratio, "x", at_most=2)
    yield Figure("convene eval replays", replay_rate(daemon), "answers/s", at_least=100_000)
