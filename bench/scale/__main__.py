"""Measures each speed and scale figure against its target. Exits 1 if one is missed."""

import argparse
import importlib
import sys
import time
from pathlib import Path

from ..processes import BenchError, new_session
from ..report import number, print_table
from . import Figure

TOPICS = sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py"))
LONG = ("history", "soak")  # measured only when named


def cells(figure: Figure) -> list[str]:
    bounds = (("≥", figure.at_least), ("≤", figure.at_most))
    target = " ".join(f"{sign} {bound:g} {figure.unit}" for sign, bound in bounds if bound is not None)
    verdict = "MISSED" if not figure.met else "ok" if target else ""
    return [figure.what, f"{number(figure.value)} {figure.unit}", target, verdict]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench scale", description=__doc__)
    parser.add_argument(
        "topics",
        nargs="*",
        metavar="NAME",
        help=f"{', '.join(TOPICS)}; default: all but {' and '.join(LONG)}",
    )
    topics = parser.parse_args().topics or [topic for topic in TOPICS if topic not in LONG]
    if unknown := [topic for topic in topics if topic not in TOPICS]:
        parser.error(f"there is no topic {unknown[0]}; choose from {', '.join(TOPICS)}")

    rows = [["topic", "figure", "measured", "target", ""]]
    for topic in topics:
        began = time.monotonic()
        try:
            with new_session() as session:
                for figure in importlib.import_module(f"{__package__}.{topic}").measure(session):
                    rows.append([topic, *cells(figure)])
        except (BenchError, OSError) as error:
            print(f"{topic} failed: {error}", file=sys.stderr)
            rows.append([topic, "the measurement failed", "", "", "MISSED"])
        print(f"{topic} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    print_table(rows, text_columns=2)
    return 1 if any(row[-1] == "MISSED" for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
