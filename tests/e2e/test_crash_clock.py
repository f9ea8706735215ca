"""The time of day jumps under a running daemon, by libfaketime."""

import unittest
from datetime import UTC, datetime
from pathlib import Path

from harness import SANITIZED, Case, Gate, eventually, given, says
from harness.postgres import sqlite_only

DAY = 86400


@sqlite_only
class Jumps(Case):
    @classmethod
    def setUpClass(cls):
        cls.library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
        if not cls.library:
            raise unittest.SkipTest("libfaketime is not installed")
        if SANITIZED:
            raise unittest.SkipTest("libfaketime and the sanitizers both replace the clock's functions")
        super().setUpClass()

    @classmethod
    def prepare(cls, daemon):
        daemon.environment |= {
            "LD_PRELOAD": str(cls.library),
            "FAKETIME_TIMESTAMP_FILE": str(daemon.write("offset", "+0")),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }

    def set_clock(self, offset):
        self.daemon.write("offset", f"{offset:+}")
        self.addCleanup(self.daemon.write, "offset", "+0")

    def await_end(self, run):
        """Polls, as the kernel would wake the daemon for a real jump and does not for this one."""
        eventually(lambda: self.fetch(run)["status"] != "running", "the run to end")
        return self.finish(run)

    @given("steps: [{sleep: 1h}, {capability: a}]", week="steps: [{sleep: 7d}]")
    def test_forwards_rings_the_timers_that_it_passes(self):
        stored, later = self.start("stored"), self.start(pattern="week")
        self.daemon.crash_and_restart()
        in_memory = self.start("in memory")
        self.set_clock(DAY)
        self.assert_result(self.await_end(in_memory), "in memory")
        self.assert_result(self.await_end(stored), "stored")
        self.assertEqual(self.fetch(later)["status"], "running")

    @given("agents: {capabilities: [a], taskTimeout: 1m}")
    def test_an_open_call_outlasts_a_jump_either_way(self):
        for offset in (DAY, -DAY):
            with self.row(offset):
                gate = Gate()
                self.script(gate.then(says("yes")))
                run = self.start()
                self.await_task("a")
                self.set_clock(offset)
                self.fetch(run, wait="50ms")
                gate.open()
                self.assert_result(run := self.finish(run), "yes")
                self.assertGreaterEqual(min(run["durationMs"], run["calls"][0]["durationMs"]), 0)
                self.assertEqual(self.asked(), {"a": 1})

    @given("steps: [{sleep: 1h}]", nap="steps: [{sleep: 20ms}, {capability: a}]")
    def test_backwards_keeps_deadlines_and_takes_new_runs(self):
        before = self.start()
        self.set_clock(-DAY)
        after = self.execute("new", "nap")
        self.assert_result(after, "new")
        self.assertGreater(
            (datetime.now(UTC) - datetime.fromisoformat(after["createdAt"])).total_seconds(), DAY - 1
        )
        self.daemon.crash_and_restart()
        self.assert_result(self.execute("newer", "nap"), "newer")
        self.assertEqual(self.fetch(before)["status"], "running")
        self.set_clock(3601)
        self.assertEqual(self.await_end(before)["status"], "completed")
