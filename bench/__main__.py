"""Measures convene beside other orchestrators, and prints medians, spreads and ratios."""

import argparse
import json
import sys
from pathlib import Path

from .chart import chart
from .compare import FAR_BEHIND, Plan, alternate
from .contestants import PEERS, RIVALS
from .install import versions
from .load import WORKLOADS
from .processes import BenchError
from .results import Results, print_comparison, print_targets


def new_parser() -> argparse.ArgumentParser:
    workloads = "\n".join(f"  {name:17}{workload.summary}" for name, workload in WORKLOADS.items())
    peers = "\n".join(f"  {name:17}{durability}" for name, durability in PEERS.items())
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"workloads:\n{workloads}\n\npeers (`all` is {', '.join(RIVALS)}):\n{peers}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help="default: all")
    add("--peers", default="all", metavar="A,B", help="or none; default: %(default)s")
    add("--rounds", type=int, default=3, help="default: %(default)s")
    add("--warmup", type=float, default=3, help="seconds in each round; default: %(default)s")
    add("--seconds", type=float, default=4, help="measured in each round; default: %(default)s")
    add("--every-round", action="store_true", help=f"keep peers that are {FAR_BEHIND}x behind the fastest")
    add("--json", type=Path, metavar="FILE", help="write every round's figures there")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the medians there")
    add("--from", type=Path, dest="source", metavar="FILE", help="reuse the workloads that --json wrote")
    add("--profile", type=Path, metavar="FILE", help="record convene's last round there, for `perf report`")
    return parser


def parse_arguments() -> argparse.Namespace:
    parser = new_parser()
    args = parser.parse_args()
    args.peers = {"all": RIVALS, "none": []}.get(args.peers, args.peers.split(","))
    for kind, names, known in ("workload", args.workloads, WORKLOADS), ("peer", args.peers, PEERS):
        if unknown := [name for name in names if name not in known]:
            parser.error(f"there is no {kind} {unknown[0]}; choose from {', '.join(known)}")
    if args.rounds < 1 or args.seconds <= 0:
        parser.error("--rounds and --seconds must be above 0")
    return args


def main() -> None:
    args = parse_arguments()
    plan = Plan(
        args.rounds, args.warmup, args.seconds, args.every_round, args.profile and args.profile.resolve()
    )
    results: Results = json.loads(args.source.read_text()) if args.source else {}
    for peer in [] if args.source else args.peers:
        print(f"{peer}: {versions(peer.partition('-')[0])}; {PEERS[peer]}")
    for name in args.workloads or list(results or WORKLOADS):
        workload = WORKLOADS[name]
        print(f"\n{name}: {workload.summary}, on {workload.connections} connection(s)", flush=True)
        if name not in results:
            results[name] = alternate(["convene", *args.peers], workload, plan)
        print_comparison(results[name])
        if args.json:
            args.json.write_text(json.dumps(results, indent=1))
    print_targets(results)
    if args.chart:
        args.chart.write_text(chart(results))


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"The measurement failed: {error}")
