"""The runs in tests/fixtures. As a script, it stores them with this build: stored_support.py FORMAT_NUMBER"""

import contextlib
import gzip
import json
import sqlite3
import struct
import subprocess
import sys
import unittest
from pathlib import Path

from harness import CONVENE, Case, accepts, agent, eventually, fails, hangs

FIXTURES = Path(__file__).parents[1] / "fixtures"
AGENTS = (agent("a", "pair"), agent("b", "pair"), agent("held"), agent("later"), agent("broken"))
TEXT = "Stra\u00dfe \U0001f600 \0 " * 400  # large enough to be stored apart

# Where a run stops: the event that it stops after, and its result in the end.
STOPS = {
    "stage": ("call.completed", ["voted", "voted"]),
    "takeover": ("call.started", "voted"),
    "longTask": ("call.accepted", "delivered"),
    "retryDelay": ("stage.retried", "gave up"),
    "escalation": ("escalation.opened", "resolved"),
    "fallbackPattern": ("call.started", ["fell back"]),
    "pattern": ("call.started", ["voted"]),
    "group": ("call.started", 2),
    "fork": ("step.finished", ["voted", 2]),
    "forEach": ("call.started", [0, 1, 2]),
    "loop": ("call.started", "voted123"),
    "sleep": ("step.started", "voted"),
    "send": ("step.started", "voted"),
    "recv": ("step.started", "sent"),
}


def write_fuzz_seed(database, run, file):
    """In the form that tests/fuzz/fuzz_journal.c reads."""
    number = int(run["id"][4:20], 16)
    blobs = database.execute("SELECT 1, bytes FROM blobs WHERE run = ? ORDER BY number", [number]).fetchall()
    rows = database.execute("SELECT 0, facts FROM journal WHERE run = ? ORDER BY part", [number]).fetchall()
    file.write_bytes(b"".join(struct.pack("<BH", kind, len(data)) + data for kind, data in blobs + rows))


class Storing(Case):
    agents = AGENTS

    @classmethod
    def prepare(cls, daemon):
        for file in FIXTURES.glob("*.yaml"):
            daemon.write(f"patterns/{file.name}", file.read_text(encoding="utf-8"))

    def stop_at(self, place):
        run = self.start({"at": place, "text": TEXT if place == "stage" else place}, "stopped")

        def has_stopped():
            events = self.events(run)
            self.fetch(run, wait="50ms")
            return events[-1]["type"] == STOPS[place][0] and events == self.events(run) and events

        events = eventually(has_stopped, f"the run to stop at {place}")
        calls = self.fetch(run, include="calls")["calls"]
        return {
            "id": run["id"],
            "events": len(events),
            "calls": {call["taskId"]: call["status"] for call in calls},
        }

    def test_store(self):
        self.script(held=hangs, later=accepts, broken=fails)
        finished = self.execute({"at": "retryDelay", "text": "finished"}, "stopped")
        self.feedback(finished, "voted").expect(200)
        runs = {place: self.stop_at(place) for place in STOPS}
        task, copy = self.await_task("later"), self.daemon.folder / "copy.db"
        subprocess.run([CONVENE, "backup", copy, "--database", self.daemon.folder / "convene.db"], check=True)
        for run in runs.values():
            self.assertEqual(len(self.events(run)), run["events"], "a timer rang before the copy was made")
        notes = {
            "runs": runs,
            "finished": finished,
            "task": task["taskId"],
            "token": task["callback"]["token"],
        }
        stem = FIXTURES / f"format-{int(sys.argv[1])}"
        stem.with_suffix(".db.gz").write_bytes(gzip.compress(copy.read_bytes(), mtime=0))
        stem.with_suffix(".json").write_text(json.dumps(notes, indent=1) + "\n", encoding="utf-8")
        with contextlib.closing(sqlite3.connect(copy)) as database:
            for place, run in (runs | {"finished": finished}).items():
                write_fuzz_seed(database, run, FIXTURES.parent / "fuzz/seeds/journal" / place)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], defaultTest="Storing")
