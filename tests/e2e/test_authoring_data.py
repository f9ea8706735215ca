"""The figures of docs/choosing.md, from the public data."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import datasets
from harness import CONVENE

TOP = Path(__file__).resolve().parents[2]
CASES = {name: len(datasets.load(name)) for name in ("last-letters-samples", "llmbar-judges")}
PATTERNS = {
    "last-letters-samples": ("all-samples", "until-decided", "until-certain"),
    "llmbar-judges": ("plurality", "learned"),
}


class Figures(unittest.TestCase):
    def test_the_guide_has_what_eval_gives(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        command = [sys.executable, "-Bm", "bench.strategies", os.environ["CONVENE_DATA"], "--folder", folder]
        subprocess.check_output(command, cwd=TOP, env=os.environ | {"CONVENE": str(CONVENE)})
        guide, scores = (TOP / "docs/choosing.md").read_text(), {}
        for data, names in PATTERNS.items():
            operands = [*(f"{name}.json" for name in names), f"{data}.cases.jsonl"]
            report = json.loads(subprocess.check_output([CONVENE, "eval", "--json", *operands], cwd=folder))
            self.assertEqual(report["cases"], CASES[data])
            scores |= {score["name"]: score for score in report["patterns"]}
        for score in scores.values():
            low, high = score["interval"]
            interval = f"{100 * low:.1f}\N{EN DASH}{high:.1%}"
            self.assertIn(
                f"| {score['accuracy']:.1%} | {interval} | {round(score['callsPerRun'], 1):g} |", guide
            )
        self.assertEqual(scores["until-decided"]["sameAsFirst"], CASES["last-letters-samples"])
