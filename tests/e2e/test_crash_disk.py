"""Promise 4 on the real daemon: a small file system that fills up, and a limit on the size of files."""

import contextlib
import resource
import subprocess
import unittest
from pathlib import Path

from harness import Case, Gate, accepts, eventually, given, says
from harness.postgres import sqlite_only

NO_LIMIT = resource.RLIM_INFINITY


class WithoutRoom:
    """The tests, for any way to `take_room()` and `give_room()`."""

    def run_out_of_room(self):
        """Returns the runs that were still accepted."""
        self.take_room()
        self.addCleanup(self.give_room)
        runs = []
        while (reply := self.submit({"input": "x" * 100000}, "filler")).status == 202:
            runs.append(reply.json)
        self.assert_problem(reply, 503, "UNAVAILABLE")
        self.assertIn("Retry-After", reply.headers)
        return runs

    def failed_commits(self):
        lines = self.api.get("/metrics").text.splitlines()
        return next(
            float(line.split()[1])
            for line in lines
            if line.startswith("convene_store_commit_failures_total ")
        )

    def await_failed_commits(self):
        goal = self.failed_commits() + 2
        eventually(lambda: self.failed_commits() >= goal, "commits to fail")

    @given(
        "steps: [{fork: {paths: [{capability: a}, {capability: b}]}}, {capability: c, input: $previous}]",
        filler="steps: [{set: {copy: $input}}]",
    )
    def test_reads_work_writes_are_refused_and_runs_keep_their_answers(self):
        gate, answers = Gate(), ["a" * 200000, "b" * 200000]
        self.script(gate.then(says(answers[0])), accepts)
        run = self.start()
        self.await_events(run, "call.accepted")
        self.await_task("a")
        before = self.events(run)
        accepted = self.run_out_of_room()

        gate.open()
        self.await_failed_commits()
        self.assert_problem(self.await_task("b").deliver(answers[1]), 503, "UNAVAILABLE")
        self.assert_problem(self.submit({"input": {}}), 503, "UNAVAILABLE")
        self.assert_problem(self.cancel(run), 503, "UNAVAILABLE")
        self.assertEqual((self.fetch(run)["status"], self.events(run)), ("running", before))
        listed = self.api.get("/v1/runs", pattern=self.pattern).expect(200)["runs"]
        self.assertEqual([each["id"] for each in listed], [run["id"]])
        self.assertEqual(self.asked(), {"a": 1, "b": 1})

        self.give_room()
        self.assert_result(self.finish(run), answers)
        self.assertEqual(self.asked(), {"a": 1, "b": 1, "c": 1})
        self.await_task("b").deliver(answers[1]).expect(200)
        for each in [*accepted, self.start("more", "filler")]:
            self.assertEqual(self.finish(each)["status"], "completed")


@sqlite_only
class FileSizeLimit(WithoutRoom, Case):
    def take_room(self):
        size = max(
            file.stat().st_size
            for file in self.daemon.folder.glob("convene.db*")
            if "reserve" not in file.name
        )
        resource.prlimit(self.daemon.pid, resource.RLIMIT_FSIZE, (size, NO_LIMIT))

    def give_room(self):
        resource.prlimit(self.daemon.pid, resource.RLIMIT_FSIZE, (NO_LIMIT, NO_LIMIT))


@sqlite_only
class FullDisk(WithoutRoom, Case):
    @classmethod
    def prepare(cls, daemon):
        """A process of its own holds the mount, which so outlasts the daemon and nobody else can see."""
        (folder := daemon.folder / "small").mkdir()
        script = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && exec cat'
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        holder = cls.enterClassContext(
            subprocess.Popen(["unshare", "-Urm", "sh", "-c", script, folder], **pipes)
        )
        if (said := holder.stdout.readline()) != b"mounted\n":
            daemon.close()
            raise unittest.SkipTest(f"no file system can be mounted here: {said.decode()}")
        daemon.launcher = ["nsenter", "-t", str(holder.pid), "-U", "-m", "--preserve-credentials"]
        daemon.config["database"] = "small/convene.db"
        cls.ballast = Path(f"/proc/{holder.pid}/root{folder}/ballast")

    def take_room(self):
        with self.ballast.open("ab", buffering=0) as file, contextlib.suppress(OSError):
            while True:
                file.write(bytes(1 << 16))

    def give_room(self):
        self.ballast.unlink(missing_ok=True)

    def test_deleting_runs_makes_room(self):
        old = [self.execute(f"{number}" * 500000, "filler") for number in range(6)]
        self.run_out_of_room()
        for run in old:
            self.api.delete(f"/v1/runs/{run['id']}").expect(204)
        eventually(lambda: self.submit({"input": 1}, "filler").status == 202, "a run to be accepted")

    def wait_without_room(self):
        self.script(accepts)
        run = self.start()
        self.await_events(run, "call.accepted")
        self.run_out_of_room()
        return run

    def assert_goes_on(self, run):
        eventually(lambda: self.await_task("a").deliver("yes").status == 200, "the answer to be taken")
        self.assert_result(self.finish(run), "yes")
        self.assertEqual(self.asked(), {"a": 1})

    @given("agents: {capabilities: [a]}")
    def test_a_restart_after_a_crash_serves_reads(self):
        run = self.wait_without_room()
        self.daemon.kill()
        self.take_room()
        self.daemon.spawn()
        eventually(self.is_healthy, "the daemon to listen")
        self.assertEqual(self.fetch(run)["status"], "running")
        self.give_room()
        self.assert_goes_on(run)

    @given("agents: {capabilities: [a]}")
    def test_a_start_after_a_clean_stop_serves_reads_and_erases_runs(self):
        old = [self.execute(f"{number}" * 500000, "filler") for number in range(2)]
        run = self.wait_without_room()
        for each in old:
            self.daemon.terminate()
            self.assertEqual(self.daemon.await_exit(), 0)
            self.take_room()
            self.daemon.spawn()
            eventually(self.is_healthy, "the daemon to listen")
            self.take_room()
            self.assertEqual(self.fetch(run)["status"], "running")
            self.api.delete(f"/v1/runs/{each['id']}").expect(204)
        self.give_room()
        self.assert_goes_on(run)

    def is_healthy(self):
        self.assertTrue(self.daemon.running, self.daemon.log())
        with contextlib.suppress(ConnectionError):
            return self.api.get("/healthz").status == 200
