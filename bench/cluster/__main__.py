"""Measures vote3 on one PostgreSQL server: DBOS, one node and three, and what each costs the database."""

import argparse
import dataclasses
import sys

from ..contestants import Peer, start_peer
from ..daemon import Daemon
from ..load import WORKLOADS, drive
from ..postgres import Postgres
from ..processes import BenchError, cpu_s, new_session, wait_for
from ..report import number, print_table
from ..results import Sample, median

VOTE = WORKLOADS["vote3"]
# The count of convene's nodes, or 0 for DBOS, and the connections to each.
CONTESTANTS = {
    "DBOS": (0, VOTE.connections),
    "one node": (1, VOTE.connections),
    "three nodes": (3, VOTE.connections),
    "three nodes, one's load": (3, VOTE.connections // 3),
}
COLUMNS = {
    "runs_per_s": "runs/s",
    "p99_ms": "p99 ms",
    "cpu_ms_per_run": "own CPU ms/run",
    "database_ms": "database CPU ms/run",
    "log_kb": "WAL KB/run",
    "stored_kb": "stored KB/run",
}


def measure(postgres: Postgres, nodes: int, connections: int, warmup: float, seconds: float) -> Sample:
    """The database's cost includes vacuuming and a checkpoint, which a short round would otherwise escape."""
    url, workload = postgres.new_database(), dataclasses.replace(VOTE, connections=connections)

    def counters() -> tuple[float, ...]:
        postgres.sql(url, "VACUUM ANALYZE")
        postgres.sql(url, "CHECKPOINT")
        sizes = postgres.sql(url, "SELECT pg_current_wal_lsn() - '0/0', pg_database_size(current_database())")
        return 1000 * cpu_s([postgres.pid]), *(int(size) / 1024 for size in sizes.split("|"))

    with new_session() as session:
        daemons: list[Daemon] = []
        for _ in range(nodes):
            daemons.append(Daemon(session, daemons[0].agent if daemons else None))
            daemons[-1].config["database"] = url
            daemons[-1].start()
        first: Daemon | Peer = daemons[0] if daemons else start_peer(session, "dbos", url)
        wait_for("first verdict", lambda: first.api.request(first.path("vote3"), workload.body()))
        if warmup:
            drive(session, first, workload, warmup, fellows=daemons[1:])
        before = counters()
        figures = drive(session, first, workload, seconds, fellows=daemons[1:])
        costs = [(late - early) / figures.runs for early, late in zip(before, counters(), strict=True)]
    postgres.drop_database(url)
    return dataclasses.asdict(figures) | dict(zip(("database_ms", "log_kb", "stored_kb"), costs, strict=True))


def print_estimate(one: list[Sample], three: list[Sample]) -> None:
    per_node = 1000 / median(one, "cpu_ms_per_run")
    print(f"\nAn estimate, for nodes that each keep one core busy, at {number(per_node)} runs/s:")
    rows = [["nodes", "runs/s", "database cores", "WAL MB/s", "stored GB/hour", "connections"]]
    for nodes in 10, 100:
        rate = nodes * per_node
        cores, log, stored = (rate * median(three, key) for key in ("database_ms", "log_kb", "stored_kb"))
        figures = rate, cores / 1000, log / 1024, stored * 3600 / 1024**2
        rows.append([str(nodes), *map(number, figures), str(5 * nodes)])
    print_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench cluster", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--warmup", type=float, default=3, help="seconds in each round; default: %(default)s")
    parser.add_argument(
        "--seconds", type=float, default=10, help="measured in each round; default: %(default)s"
    )
    args = parser.parse_args()
    samples: dict[str, list[Sample]] = {name: [] for name in CONTESTANTS}
    with new_session() as session:
        postgres = Postgres(session)
        for turn in range(1, args.rounds + 1):
            for name, (nodes, connections) in CONTESTANTS.items():
                samples[name].append(
                    sample := measure(postgres, nodes, connections, args.warmup, args.seconds)
                )
                print(f"  round {turn}: {name}, {number(sample['runs_per_s'])} runs/s", file=sys.stderr)

    def ratio(name: str, other: str, key: str) -> float:
        return median(samples[name], key) / median(samples[other], key)

    rows = [[name, *(number(median(own, key)) for key in COLUMNS)] for name, own in samples.items()]
    print_table([["", *COLUMNS.values()], *rows])
    print(f"One node does {ratio('one node', 'DBOS', 'runs_per_s'):.1f} times DBOS's runs/s (target: 10).")
    loaded, shared = (ratio(name, "one node", "database_ms") for name in list(CONTESTANTS)[2:])
    print(f"Three nodes cost the database {loaded:.2f} times one node's CPU per run (target: 1.3 at most),")
    print(f"and {shared:.2f} times when they share the load of one.")
    print_estimate(samples["one node"], samples["three nodes"])


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"The measurement failed: {error}")
