"""Replays two public data sets through `convene eval`, for the figures in docs/choosing.md."""

import argparse
import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

Row = dict[str, Any]

VOTE = {"strategy": "voting", "method": "plurality"}
TIES = {"tieBreaker": "highest-confidence"}
SAMPLERS = {"agents": {"capabilities": ["solve"]}, "aggregation": VOTE | TIES}
JUDGES = {"agents": {"capabilities": ["judge"]}}
PATTERNS: dict[str, dict[str, Row]] = {
    "last-letters-samples": {
        "all-samples": SAMPLERS,
        "until-decided": SAMPLERS | {"execution": {"strategy": "adaptive"}},
        "until-certain": SAMPLERS | {"execution": {"strategy": "adaptive", "certainty": 0.95}},
    },
    "llmbar-judges": {
        "plurality": JUDGES | {"aggregation": VOTE},
        "learned": JUDGES | {"aggregation": VOTE | TIES | {"method": "learned"}},
    },
}


def convert(rows: list[Row]) -> list[Row]:
    """Makes the lines of a cases file. Samples become the replicas of one agent, asked in their order."""
    cases = [
        {
            "id": row["id"],
            "expected": row["truth"],
            "answers": row.get("answers") or {"model": row["samples"]},
        }
        for row in rows
    ]
    if "samples" not in rows[0]:
        return cases
    return [
        {"agents": [{"id": "model", "capabilities": ["solve"], "replicas": len(rows[0]["samples"])}]},
        *cases,
    ]


def prepare(data: Path, name: str, folder: Path) -> list[str]:
    """Writes a data set's patterns and cases in the folder, and returns the operands of `convene eval`."""
    files = {
        f"{pattern}.json": json.dumps({"name": pattern, "version": "1.0.0"} | body)
        for pattern, body in PATTERNS[name].items()
    }
    rows = [json.loads(line) for line in (data / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]
    files[f"{name}.cases.jsonl"] = "".join(f"{json.dumps(line)}\n" for line in convert(rows))
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in files.items():
        (folder / file).write_text(text, encoding="utf-8")
    return [str(folder / file) for file in files]


def child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.strategies", description=__doc__)
    parser.add_argument("data", type=Path, help=f"the folder with {'.jsonl and '.join(PATTERNS)}.jsonl")
    parser.add_argument("--folder", type=Path, default=Path("build/strategies"), help="default: %(default)s")
    args = parser.parse_args()
    command = [os.environ.get("CONVENE", "build/convene"), "eval"]
    for name in PATTERNS:
        operands = prepare(args.data, name, args.folder)
        print(f"\n== {name}", flush=True)
        subprocess.run([*command, *operands], check=True)
        began = child_seconds()
        report = json.loads(subprocess.check_output([*command, "--json", *operands]))
        calls = report["cases"] * sum(pattern["callsPerRun"] for pattern in report["patterns"])
        print(f"\nReplayed {calls:,.0f} answers, {calls / (child_seconds() - began):,.0f} a second of CPU")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"The measurement failed: {error}")
