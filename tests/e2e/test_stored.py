"""Stored data through the real program: earlier builds' databases, others' files, retention and backups."""

import contextlib
import gzip
import json
import sqlite3
import subprocess

from crash_support import Loaded
from harness import CONVENE, FINISHED, Case, Client, eventually, fails, given
from harness.postgres import sqlite_only
from stored_support import AGENTS, FIXTURES, STOPS, TEXT


def replace_database(daemon, contents):
    for file in daemon.folder.glob("convene.db*"):
        file.unlink()
    (daemon.folder / "convene.db").write_bytes(contents)


def stop(daemon):
    daemon.terminate()
    assert daemon.await_exit() == 0


@sqlite_only
class EarlierBuilds(Case):
    """This daemon has none of the runs' patterns."""

    agents = AGENTS

    def release(self, notes):
        runs = notes["runs"]
        agent = Client(self.daemon.port, notes["token"])
        agent.post(f"/v1/tasks/{notes['task']}/result", {"result": "delivered"}).expect(200)
        self.resolve(self.await_escalations(runs["escalation"])[0], "resolved").expect(200)
        self.party(runs["recv"]).tell("queue", "sent")
        self.assertEqual([self.party(runs["send"]).hear("queue") for _ in range(2)], ["first", "second"])

    def check(self, place, stored):
        run = self.finish(stored)
        kept = TEXT if place == "stage" else place
        self.assert_output(run, {"result": STOPS[place][1], "kept": kept, "failed": "STEP_FAILED"})
        self.assert_gapless(events := self.events(run))
        self.assertGreater(len(events), stored["events"])
        self.assertEqual(self.party(run).hear("topic"), 1.5)
        asked = {task["taskId"] for task in self.tasks()} & stored["calls"].keys()
        still_open = {task for task, status in stored["calls"].items() if status == "running"}
        self.assertEqual(asked, set() if place == "longTask" else still_open)

    def test_runs_that_stopped_at_each_kind_of_step_finish(self):
        files = sorted(FIXTURES.glob("format-*.json"))
        self.assertTrue(files)
        for file in files:
            with self.row(file.stem):
                notes = json.loads(file.read_text(encoding="utf-8"))
                stop(self.daemon)
                replace_database(self.daemon, gzip.decompress(file.with_suffix(".db.gz").read_bytes()))
                self.script(broken=fails)
                self.daemon.start()
                self.release(notes)
                for place, stored in notes["runs"].items():
                    self.check(place, stored)
                finished = self.fetch(notes["finished"], include="calls")
                for key in ("status", "output", "fallback", "warnings", "usage", "finishedAt"):
                    self.assertEqual(finished[key], notes["finished"][key])


@sqlite_only
class OtherFiles(Case):
    def test_they_are_refused_untouched(self):
        stop(self.daemon)
        file = self.daemon.folder / "convene.db"
        own = file.read_bytes()
        for contents, change, reason in (
            (own, "PRAGMA user_version = 1000", "was written by a newer convene"),
            (b"", "CREATE TABLE runs (number)", "is not a convene database"),
            (b"Dear diary,\n" * 100, None, "is not a convene database"),
        ):
            with self.subTest(change):
                replace_database(self.daemon, contents)
                if change:
                    with contextlib.closing(sqlite3.connect(file)) as database:
                        database.execute(change)
                before = file.read_bytes(), file.stat().st_mode
                self.assertEqual(self.daemon.try_start(), 1)
                self.assertIn(reason, self.daemon.log().splitlines()[-1])
                self.assertEqual((file.read_bytes(), file.stat().st_mode), before)
                self.assertEqual(list(self.daemon.folder.glob("convene.db*")), [file])


@sqlite_only
class Retention(Case):
    @given("steps: [{set: {copy: $input}}]", nap="steps: [{sleep: 1h}]")
    def test_finished_runs_go_and_the_file_shrinks(self):
        file, unfinished = self.daemon.folder / "convene.db", self.start(pattern="nap")
        runs = [self.execute(f"private {number} " * 20000) for number in range(20)]
        stop(self.daemon)
        self.assertGreater(file.stat().st_size, 4 << 20)
        self.daemon.config["retention"] = "1s"
        self.daemon.start()
        eventually(lambda: file.stat().st_size < 200 << 10, "the file to shrink")
        self.assertEqual({self.api.get(f"/v1/runs/{run['id']}").status for run in runs}, {404})
        self.assertEqual(self.fetch(unfinished)["status"], "running")
        self.assertNotIn(b"private", file.read_bytes())


@sqlite_only
class Backup(Loaded):
    def test_one_taken_under_load_is_restored_and_its_runs_finish(self):
        self.begin_load()
        self.await_calls(100)
        copy, acknowledged, heard = self.daemon.folder / "copy.db", set(self.acknowledged), dict(self.heard)
        command = [CONVENE, "backup", copy, "--config", self.daemon.folder / "convene.yaml"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        self.end_load()
        self.check_records()

        stop(self.daemon)
        self.long_tasks = {task["taskId"]: task for task in self.tasks("c")}
        self.mocks.reset(())
        self.script(self.stamps, self.stamps, self.stamps, self.stamps)
        replace_database(self.daemon, copy.read_bytes())
        self.start_again()
        restored = {run["id"]: run for run in self.stored_runs()}
        self.assertLessEqual(acknowledged, restored.keys())
        for run_id, run in restored.items():
            if run["status"] not in FINISHED:
                self.repeat_what_the_backup_missed(run)
            run = self.finish(run)
            self.assert_result(run, heard.get(run_id) or run["output"]["result"])
        self.assertFalse(heard.keys() & {task["runId"] for task in self.tasks()})

    def repeat_what_the_backup_missed(self, run):
        self.party(run).tell("inbox", self.acknowledged[run["id"]], key="1")
        for event in self.events(run, "call.accepted"):
            self.long_tasks[event["taskId"]].deliver("again").expect(200, 409)
