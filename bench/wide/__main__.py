"""Times each feature through each interface, small and ten times large. Exits 1 if a cost outgrows that."""

import argparse
import functools
import sys
from collections.abc import Iterator

from ..daemon import Daemon
from ..postgres import Postgres
from ..processes import BenchError, Session, new_session
from ..report import number, print_table
from . import interfaces
from .features import FEATURES, Feature, prepare
from .operations import OPERATIONS, Operation, Times

COLUMNS = ["HTTP", "PostgreSQL", "CLI", "C library", "TypeScript", "MCP"]
MAX_GROWTH = 1.5


def row(job: Feature | Operation, small: Times, large: Times) -> list[str]:
    growth = max(large[column] / small[column] / 10 for column in small)
    cells = (
        f"{number(1000 * small[column])} → {number(1000 * large[column])}" if column in small else ""
        for column in COLUMNS
    )
    print(f"  {job.name}: {growth:.1f}x", file=sys.stderr)
    return [job.name, f"{job.small:,} {job.unit}", *cells, f"{growth:.1f}x", "MISSED" * (growth > MAX_GROWTH)]


def new_daemon(session: Session, postgres: Postgres | None = None) -> Daemon:
    daemon = Daemon(session)
    if postgres:
        daemon.config["database"] = postgres.new_database()
    return daemon


def feature_rows(session: Session, postgres: Postgres, features: list[Feature]) -> Iterator[list[str]]:
    daemon, node = new_daemon(session), new_daemon(session, postgres)
    for each in daemon, node:
        prepare(each)
        each.start()
    ways = {
        "HTTP": interfaces.http(daemon),
        "PostgreSQL": interfaces.http(node),
        "CLI": interfaces.command_line(daemon),
        "C library": interfaces.c_library(daemon),
        "TypeScript": interfaces.typescript(daemon),
        "MCP": interfaces.mcp(daemon),
    }

    def times(feature: Feature, size: int) -> Times:
        pattern, value = feature.pattern(size), feature.input(size)
        return {
            name: interfaces.best_of(functools.partial(way, pattern, value)) for name, way in ways.items()
        }

    for feature in features:
        yield row(feature, *(times(feature, size) for size in feature.sizes))


def operation_times(operation: Operation, size: int, postgres: Postgres) -> Times:
    with new_session() as session:
        times = operation.measure(new_daemon(session), size)
    with new_session() as session:
        return times | {"PostgreSQL": operation.measure(new_daemon(session, postgres), size)["HTTP"]}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench wide", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help="only the rows with one in their name")
    words = parser.parse_args().words or [""]
    features = [each for each in FEATURES if any(word in each.name for word in words)]
    operations = [each for each in OPERATIONS if any(word in each.name for word in words)]
    if not features and not operations:
        parser.error(f"no row matches; there are: {'; '.join(each.name for each in FEATURES + OPERATIONS)}")

    rows = [["feature", "small size", *COLUMNS, "growth", ""]]
    with new_session() as session:
        postgres = Postgres(session)
        rows += feature_rows(session, postgres, features)
        for operation in operations:
            sizes = operation.small, 10 * operation.small
            rows.append(row(operation, *(operation_times(operation, size, postgres) for size in sizes)))
    print_table(rows, text_columns=2)
    print("\nMilliseconds, small → ten times large. PostgreSQL is through HTTP; the rest are on SQLite.")
    print(f"Growth is the row's worst cost per item, large over small; the target is at most {MAX_GROWTH}x.")
    return 1 if any(line[-1] for line in rows) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"The measurement failed: {error}")
