"""Measures convene beside other orchestrators, and prints medians, spreads and ratios."""

import argparse
import json
import sys
from pathlib import Path

from .compare import alternate, print_comparison
from .contestants import PEERS
from .load import WORKLOADS
from .processes import BenchError


def parse_arguments() -> argparse.Namespace:
    workloads = "\n".join(f"  {name:17}{workload.summary}" for name, workload in WORKLOADS.items())
    peers = "\n".join(f"  {name:17}{durability}" for name, durability in PEERS.items())
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"workloads:\n{workloads}\n\npeers:\n{peers}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="default: all")
    parser.add_argument("--peers", default="restate", metavar="A,B", help="or all, or none; default: restate")
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--warmup", type=float, default=3, help="seconds in each round; default: %(default)s")
    parser.add_argument(
        "--seconds", type=float, default=5, help="measured in each round; default: %(default)s"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every round's figures there")
    args = parser.parse_args()
    args.peers = {"all": list(PEERS), "none": []}.get(args.peers, args.peers.split(","))
    for kind, names, known in ("workload", args.workloads, WORKLOADS), ("peer", args.peers, PEERS):
        if unknown := [name for name in names if name not in known]:
            parser.error(f"there is no {kind} {unknown[0]}; choose from {', '.join(known)}")
    if args.rounds < 1 or args.seconds <= 0:
        parser.error("--rounds and --seconds must be above 0")
    return args


def main() -> None:
    args, results = parse_arguments(), {}
    for name in args.workloads or WORKLOADS:
        workload = WORKLOADS[name]
        print(f"\n{name}: {workload.summary}, on {workload.connections} connection(s)", flush=True)
        results[name] = alternate(["convene", *args.peers], workload, args.rounds, args.warmup, args.seconds)
        print_comparison(results[name])
        if args.json:
            args.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"The measurement failed: {error}")
