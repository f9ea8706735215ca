"""The config file, the flags of `convene serve`, and `convene check`."""

import json
import re
import subprocess
import tempfile
import textwrap
import unittest
from pathlib import Path

from api_support import SOLO, TOP, ServerCase
from harness import CONVENE, HOST, PATIENCE, WAIT, Client, document, eventually, free_port, given, token
from harness.postgres import sqlite_only

GOOD = document(SOLO, "good")
BAD = "name: bad\nversion: 1.0.0\nagents: {capabilities: [a], mni: 2}\noutput: $reslt\n"


class Check(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def check(self, files, *words):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(text.encode())
        command = [CONVENE, "check", *(words or files)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=PATIENCE)

    def places(self, done):
        self.assertEqual(done.returncode, 1, done.stderr)
        return [line.split(": ")[0] for line in done.stdout.splitlines()]

    def test_good_files_pass_in_silence(self):
        done = self.check({"a.yaml": GOOD, "c.yaml": "listen: localhost:7420\nagents:\n# - id: later\n"})
        self.assertEqual((done.returncode, done.stdout + done.stderr), (0, ""))

    def test_the_shipped_files_pass(self):
        done = self.check({}, TOP / "patterns", TOP / "systemd/convene.yaml", *TOP.glob("etc/*.yaml"))
        self.assertEqual((done.returncode, done.stdout + done.stderr), (0, ""))

    def test_every_problem_of_every_file_is_located(self):
        done = self.check({"a.yaml": BAD, "b.yaml": GOOD, "c.yaml": "name: [\n"})
        self.assertEqual(self.places(done), ["a.yaml:3:29", "a.yaml:4:9", "c.yaml:2:1"])

    def test_a_byte_order_mark_and_crlf_change_nothing(self):
        for text in (BAD, "listen: nowhere\nlimits: {maxValues: 0}\n"):
            clean = self.check({"a.yaml": text})
            self.assertEqual(
                self.check({"a.yaml": "\ufeff" + text.replace("\n", "\r\n")}).stdout, clean.stdout
            )

    def test_a_folder_is_searched_and_tests_are_left_out(self):
        files = {"p/a.YML": BAD, "p/a.test.yaml": "cases: []", "p/notes.txt": "[", "p/b.yaml": GOOD}
        self.assertEqual(self.places(self.check(files, "p")), ["p/a.YML:3:29", "p/a.YML:4:9"])
        self.assertEqual(self.check({}, "p/a.test.yaml", "p/b.yaml").returncode, 0)
        self.assertIn("convene test", self.check({}, "p/a.test.yaml").stderr)

    def test_json(self):
        first, _ = json.loads(self.check({"a.yaml": BAD}, "--json", "a.yaml").stdout)["errors"]
        self.assertIn("did you mean 'min'", first.pop("message"))
        self.assertEqual(first, {"file": "a.yaml", "path": "/agents/mni", "line": 3, "column": 29})

    def test_a_missing_file_and_wrong_usage(self):
        done = self.check({}, "absent.yaml")
        self.assertEqual(done.returncode, 1)
        self.assertIn("absent.yaml", done.stderr)
        self.assertEqual(self.check({}).returncode, 2)
        self.assertIn("did you mean --json?", self.check({}, "--jsno").stderr)

    def test_a_config_gets_all_its_problems_at_once(self):
        config = """\
            listen: 0.0.0.0:7420         # tls
            publicUrl: example.org       # http or https
            retension: 30d               # did you mean 'retention'
            limits: {maxBodyBytes: 0}    # maxBodyBytes
            tokens:
              - {name: a, scopes: [run], token: never-shown1}
              - {name: b, scopes: [run], token: never-shown1} # the same
              - {name: e, scopes: [run], token: never-shown}  # at least 12 characters
              - {name: c, scopes: [root], token: {env: C}}    # admin
              - {name: d, token: {env: D}}                    # 'scopes' is required
            agents:
              - {id: a, url: "http://127.0.0.1:1", capabilities: [a]}
              - {id: a, url: "http://127.0.0.1:1", capabilities: [a]}  # an earlier agent
            webhooks: [{name: w, url: "http://127.0.0.1:1", secret: never-shown}]  # whsec_
        """
        lines = textwrap.dedent(config).splitlines()
        expected = [(number, line.split("# ")[1]) for number, line in enumerate(lines, 1) if "#" in line]
        printed = self.check({"c.yaml": "\n".join(lines)}).stdout
        self.assertEqual(len(printed.splitlines()), len(expected), printed)
        for line, (number, words) in zip(printed.splitlines(), expected, strict=True):
            self.assertRegex(line, rf"^c\.yaml:{number}:\d+: .*{words}")
        self.assertNotIn("never-shown", printed)

    def test_a_config_needs_none_of_its_secrets(self):
        config = {"database": {"env": "UNSET"}, "tokens": [token("a", "run") | {"token": {"file": "absent"}}]}
        self.assertEqual(self.check({"c.json": json.dumps(config)}).returncode, 0)

    def test_the_manual_names_every_key(self):
        manual = (TOP / "docs/configuration.md").read_text()
        printed = self.check({"c.yaml": "zzzzzz: 1\nlimits: {zzzzzz: 1}\ntokens: [{zzzzzz: 1}]"}).stdout
        keys = ", ".join(re.findall("the keys here are (.*)", printed)).split(", ")
        self.assertIn("maxValues", keys)
        self.assertEqual([key for key in keys if f"`{key}`" not in manual], [])


class Serve(ServerCase):
    def test_it_needs_no_config(self):
        folder, port = Path(self.enterContext(tempfile.TemporaryDirectory())), free_port()
        (folder / "patterns").mkdir()
        (folder / "patterns/good.yaml").write_text(GOOD)
        command = [CONVENE, "serve", "--listen", f"{HOST}:{port}"]
        daemon = self.enterContext(subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE))
        self.addCleanup(daemon.terminate)
        self.assertTrue(any(f"listening on http://{HOST}:{port}".encode() in line for line in daemon.stderr))
        Client(port, (folder / "convene.token").read_text().strip()).get("/v1/patterns/good").expect(200)
        daemon.terminate()
        self.assertEqual(daemon.wait(PATIENCE), 0)

    def test_flags_win_over_the_file(self):
        daemon = self.spare_daemon(listen=f"{HOST}:{self.daemon.port}")
        folders = [daemon.write(f"{name}/p.yaml", document(SOLO, name)).parent for name in ("one", "two")]
        daemon.flags = ["--listen", f"{HOST}:{daemon.port}", "--database", daemon.folder / "other.db"]
        daemon.flags += [f"--patterns={folder}" for folder in folders]
        daemon.start()
        self.assertEqual([p["name"] for p in daemon.api.get("/v1/patterns").json["patterns"]], ["one", "two"])
        self.assertEqual([path.name for path in daemon.folder.glob("*.db")], ["other.db"])

    @given(SOLO)
    def test_the_public_url_and_a_database_from_the_environment(self):
        daemon = self.spare_daemon(publicUrl="https://convene.invalid/base/", database={"env": "PLACE"})
        daemon.environment = {"PLACE": "named.db"}
        daemon.start()
        daemon.api.post(f"/v1/patterns/{self.pattern}/runs", wait=WAIT).expect(200)
        self.assertRegex(
            self.await_task("a")["callback"]["url"], "^https://convene.invalid/base/v1/tasks/run_"
        )
        self.assertTrue((daemon.folder / "named.db").exists())

    def test_a_database_url_of_another_scheme_is_refused_without_its_password(self):
        url = f"postgresql+psycopg://me:hunter2@{HOST}/runs"
        for words in ["serve", "--listen", f"{HOST}:{free_port()}"], ["backup", "copy.db"]:
            done = subprocess.run(
                [CONVENE, *words, "--database", url], capture_output=True, text=True, timeout=PATIENCE
            )
            self.assertIn("a URL that starts with postgresql://", done.stderr)
            self.assertNotIn("hunter2", done.stderr)

    @sqlite_only
    def test_a_short_token_is_refused_wherever_it_is_kept(self):
        for tokens in [token("a", "run", token={"file": "convene.token"})], None:
            daemon = self.spare_daemon(tokens=tokens)
            daemon.write("convene.token", "x\n")
            self.assertEqual(daemon.try_start(), 1)
            self.assertIn("at least 12 characters", daemon.log())

    @given("steps: [{id: stop, if: $input.bad, fail: never-shown}, {if: $input.slow, sleep: 1h}]")
    def test_the_log_has_failed_runs_or_the_start_and_end_of_all(self):
        daemon = self.spare_daemon()
        daemon.start()

        def logged(bad=False, slow=False):
            value = {"bad": bad, "slow": slow}
            run = daemon.api.post(f"/v1/patterns/{self.pattern}/runs", {"input": value}).expect(202)
            daemon.api.post(f"/v1/runs/{run['id']}/cancel")
            found = re.findall(rf"(\w+) {run['id']}: {self.pattern} (.*)", daemon.log())
            return [f"{level} {re.sub('Ms=[0-9]+', 'Ms=N', text)}" for level, text in found]

        totals = "durationMs=N calls=0 cost=0"
        failed = f"warning failed with STEP_FAILED at step stop: {totals}"
        self.assertEqual((logged(), logged(slow=True), logged(bad=True)), ([], [], [failed]))
        daemon.config["logRuns"] = "all"
        daemon.reload()
        eventually(lambda: "reloaded the config" in daemon.log(), "the reload")
        started = "info started: version=1.0.0"
        self.assertEqual(logged(), [started, f"info completed: {totals}"])
        self.assertEqual(logged(slow=True), [started, f"info cancelled: {totals}"])
        self.assertEqual(logged(bad=True), [started, failed])
        self.assertNotIn("never-shown", daemon.log())

    def test_a_reload_keeps_the_old_config_if_the_new_is_broken_and_names_what_must_wait(self):
        daemon = self.spare_daemon()
        daemon.start()
        daemon.config |= {"tokens": [token("new", "read")], "retention": "soon"}
        daemon.reload()
        eventually(lambda: "keeping the old config" in daemon.log(), "the refusal")
        self.assertRegex(daemon.log(), r"convene.yaml:\d+:\d+: /retention")
        daemon.api.get("/v1/runs").expect(200)

        daemon.config |= {"retention": None, "database": "moved.db"}
        daemon.reload()
        eventually(lambda: daemon.api.get("/v1/runs").status == 401, "the old token to lapse")
        Client(daemon.port, token("new")["token"]).get("/v1/runs").expect(200)
        self.assertIn("'database' takes effect at the next start", daemon.log())

    @given("steps: [{sleep: 1h}]")
    def test_a_reload_ends_the_streams_and_waits_of_a_token_that_it_removes(self):
        daemon = self.spare_daemon()
        daemon.config["tokens"].append(token("leaver", "read"))
        daemon.start()
        path = "/v1/runs/" + daemon.api.post(f"/v1/patterns/{self.pattern}/runs").expect(202)["id"]
        leaver = Client(daemon.port, token("leaver")["token"])
        with (
            leaver.open("GET", path, wait="1h") as waiting,
            leaver.stream(f"{path}/events") as ended,
            daemon.api.stream(f"{path}/events") as kept,
        ):
            daemon.config["tokens"].pop()
            daemon.reload()
            self.assertEqual([event["event"] for event in ended], ["run.started", "step.started"])
            self.assertEqual(waiting.getresponse().status, 202)
            daemon.api.post(f"{path}/cancel").expect(200)
            self.assertEqual(list(kept)[-1]["event"], "run.cancelled")
