"""The commands that talk to a daemon, as scripts use them."""

import json
import signal
import sqlite3
import ssl
import time
from pathlib import Path

from harness import (
    ADMIN,
    HOST,
    PATIENCE,
    Gate,
    document,
    fails,
    given,
    hangs,
    replies,
    says,
    sqlite_only,
    token,
)
from harness.commands import Commands, refusing_url
from harness.relay import Relay

VOTE = """
    description: Three agents vote
    agents: {capabilities: [trio]}
    aggregation: {strategy: voting}
"""
ECHO = """
    steps: [{set: {done: true}}]
    output: $input
"""
FIELDS = """
    input:
      text: {type: string, required: false}
      maybe: {anyOf: [{type: string}, {type: "null"}], required: false}
      count: {type: integer, required: false}
      tags: {type: array, required: false}
    steps: [{set: {done: true}}]
    output: $input
"""
ESCALATING = VOTE + "    validation: {fallback: {type: escalate, to: editors}}\n"


class Running(Commands):
    @given(VOTE)
    def test_it_prints_the_output_alone(self):
        self.script(says("yes"), says("yes"), says("yes", 0.7))
        done = self.cli("run", self.pattern)
        self.assertEqual((done.stdout, done.stderr), ('{"result":"yes","confidence":0.9}\n', ""))
        whole = self.cli_json("run", self.pattern, "--json", "--metadata", '{"by": "me"}')
        self.assertEqual((whole["status"], whole["metadata"]), ("completed", {"by": "me"}))

    @given(FIELDS)
    def test_each_way_to_give_an_input(self):
        (self.folder / "in.json").write_bytes(b'\xef\xbb\xbf{"text": "file",\r\n"count": 1}\r\n')
        rows = [
            (["text=123", "count=123", "maybe=7"], {"text": "123", "count": 123, "maybe": "7"}),
            (["text=@a=b [c", "tags=[1]"], {"text": "@a=b [c", "tags": [1]}),
            (["text=", "maybe:=null"], {"text": "", "maybe": None}),
            (["--input", '{"count": 9223372036854775807}'], {"count": 2**63 - 1}),
            (["@in.json", "count=2"], {"text": "file", "count": 2}),
            (["--input", "@in.json"], {"text": "file", "count": 1}),
            (["-"], {"text": "piped\0"}),
            ([], {}),
        ]
        for words, expected in rows:
            with self.subTest(words):
                piped = '{"text": "piped\\u0000"}'
                self.assertEqual(self.cli_json("run", self.pattern, *words, stdin=piped), expected)

    def test_a_range_chooses_the_version(self):
        for version in ("1.0.0", "1.1.0", "2.0.0"):
            text = document(f"steps: [{{set: {{a: 1}}}}]\noutput: v{version}", "ranged", version)
            self.cli("patterns", "push", "-", stdin=text)
        self.assertEqual(self.cli_json("run", "ranged@>=1.0.0 <2"), "v1.1.0")
        self.assertEqual(self.cli_json("run", "ranged"), "v2.0.0")
        self.assert_refused(["run", "ranged@3"], 2, "1.1.0")

    @given("steps: [{id: pages, forEach: {items: [1, 2], steps: [{id: stop, if: $item == 2, fail: torn}]}}]")
    def test_a_failed_run_says_where(self):
        self.assert_refused(
            ["run", self.pattern], 1, "step stop failed with STEP_FAILED: torn (within pages[1])"
        )

    @given(VOTE)
    def test_a_failed_run_says_why_and_can_be_retried(self):
        self.script(says("x"), says("y"), says("z"))
        self.assert_refused(["run", self.pattern], 1, "failed with NO_CONSENSUS")
        failed = self.cli_json("run", self.pattern, "--json", status=1)
        self.script(says("x"), says("x"), says("x"))
        self.assert_refused(
            ["runs", "retry", failed["id"], "--budget", '{"maxCalls": 1}'], 1, "BUDGET_EXCEEDED"
        )
        self.assertEqual(self.cli_json("runs", "retry", failed["id"])["result"], "x")

    @given(VOTE)
    def test_detach_watch_cancel_and_delete(self):
        self.script(says("x"), hangs, hangs)
        run = self.cli("run", self.pattern, "--detach", "--key", "once").stdout.strip()
        self.assertEqual(self.cli("run", self.pattern, "--detach", "--key", "once").stdout.strip(), run)
        watcher = self.spawn("runs", "watch", run)
        self.assertRegex(watcher.stdout.readline(), r'main +a +"x" +1\.00')
        self.assertRegex(self.cli("runs", "show", run).stdout, r"(?s)b +no answer yet.*status +running")
        self.assert_refused(["runs", "delete", run], 1, run)
        self.assertEqual(self.cli("runs", "cancel", run).stdout, f"cancelled {run}\n")
        self.assertIn("was cancelled", watcher.communicate(timeout=PATIENCE)[1])
        self.assertEqual(watcher.returncode, 1)
        lines = self.cli("runs", "watch", run, "--json", status=1).stdout.splitlines()
        self.assertEqual([json.loads(line) for line in lines], self.events({"id": run}))
        self.assertEqual(self.cli("runs", "delete", "run_none", run, status=2).stdout, f"deleted {run}\n")
        self.assert_refused(["runs", "show", run], 2, "no such run")

    @given(VOTE)
    def test_a_timeout_fails_the_run(self):
        self.script(hangs, hangs, hangs)
        self.assert_refused(["run", self.pattern, "--timeout", "20ms"], 1, "TIMEOUT")

    @given(VOTE)
    def test_waiting_and_watching_outlast_a_crash(self):
        gate = Gate()
        self.script(says("x"), gate.then(says("x")), gate.then(says("x")))
        runner = self.spawn("run", self.pattern)
        run = self.await_task("b")["runId"]
        watcher = self.spawn("runs", "watch", run, "--json")
        first = watcher.stdout.readline()
        self.daemon.crash_and_restart()
        gate.open()
        self.assertEqual(json.loads(runner.communicate(timeout=PATIENCE)[0])["result"], "x")
        seen = [json.loads(line) for line in [first, *watcher.stdout]]
        self.assertEqual(seen, self.events({"id": run}))
        self.assertEqual(len(self.api.get("/v1/runs", pattern=self.pattern).json["runs"]), 1)

    @given(ESCALATING)
    def test_a_person_decides(self):
        self.script(says("x"), says("y"), says("z"))
        runner = self.spawn("run", self.pattern, "--input", '"the question"')
        words = runner.stderr.readline().split("answer with: convene ")[1].split()
        listing = self.cli("escalations", "list", "--to", "editors").stdout
        self.assertRegex(listing, rf'(?s){words[2]} --id .*to editors.*"the question".*b \(1.00\) +"y"')
        self.assertEqual(
            self.cli_json("escalations", "list", "--to", "others", "--json"), {"escalations": []}
        )
        self.cli(*words[:-1], "y", "--confidence", "0.8")
        self.assertEqual(
            json.loads(runner.communicate(timeout=PATIENCE)[0]), {"result": "y", "confidence": 0.8}
        )
        self.assertRegex(
            self.cli("runs", "show", words[2]).stdout, r'(?s)asked a person.*admin decided on "y"'
        )
        self.assert_refused([*words[:-1], "y"], 1, "no open escalation")

    @given(ESCALATING)
    def test_an_interrupt_leaves_the_run_going(self):
        self.script(says("x"), says("y"), says("z"))
        runner = self.spawn("run", self.pattern)
        runner.stderr.readline()
        runner.send_signal(signal.SIGINT)
        words = runner.stderr.readline().split("to stop it: convene ")[1].split()
        self.assertEqual(runner.wait(PATIENCE), -signal.SIGINT)
        self.assertEqual(self.fetch({"id": words[-1]})["status"], "waiting")
        self.cli(*words)

    @given("""
        channels: {chat: {external: true}}
        steps:
          - {recv: {channel: chat}, output: heard}
          - send: {channel: chat, value: {heard: $heard}}
          - recv: {channel: chat}
    """)
    def test_send_and_recv(self):
        run = self.start()["id"]
        self.assert_refused(["recv", run, "chat"], 1, "--wait")
        self.assert_refused(["recv", run, "chat", "--wait", "1ms"], 1, "in time")
        self.assert_refused(["send", run, "chat", "{'a': 1}"], 2, "invalid JSON at line 1, column 2")
        self.cli("send", run, "chat", "plain words", "--as", "me")
        message = self.cli_json("recv", run, "chat", "--as", "me", "--wait", "forever", "--json")
        self.assertEqual(message, {"value": {"heard": "plain words"}, "from": self.pattern})
        self.cli("send", run, "chat", "--", "-0.5")
        self.assert_result(self.finish({"id": run}), -0.5)
        self.assertIn('admin/me sent on chat: "plain words"', self.cli("runs", "show", run).stdout)
        self.assert_refused(["send", run, "chat", "late"], 1, "")


class FirstRequest(Commands):
    """The connection breaks before the daemon has answered anything."""

    def relay(self, port=0):
        relay = Relay([self.daemon.port], port)
        self.addCleanup(relay.close)
        return relay

    @given("""
        channels: {chat: {external: true}}
        steps: [{send: {channel: chat, value: hello}}, {recv: {channel: chat}}]
    """)
    def test_it_is_repeated_when_the_daemon_is_back(self):
        run = self.start()
        self.await_events(run, "channel.sent")
        first = Relay([self.daemon.port])
        first.saboteur = lambda _: first.close() or "after"
        reader = self.spawn("recv", run["id"], "chat", "--url", f"http://{HOST}:{first.port}")
        self.await_events(run, "channel.received")
        time.sleep(0.2)  # for it to be refused a few times
        self.relay(first.port)
        self.assertEqual(reader.communicate(timeout=PATIENCE), ('"hello"\n', ""))

    def test_a_port_that_always_hangs_up_is_no_daemon(self):
        relay, requests = self.relay(), []
        relay.saboteur = lambda data: requests.append(data) or "before"
        self.assert_refused(["runs", "list", "--url", f"http://{HOST}:{relay.port}"], 3, "no daemon")
        self.assertEqual(len(requests), 2)


class Explaining(Commands):
    def explain(self, *behaviours):
        self.script(*behaviours)
        return self.cli("runs", "show", self.execute([1, 2])["id"]).stdout

    @given("""
        agents: {capabilities: [four]}
        aggregation: {strategy: voting, method: weighted, weights: {c: 5}}
    """)
    def test_a_vote(self):
        text = self.explain(says("no", 0.5), says("no", 0.5), says("yes", 0.9, reasoning="it is so"), fails)
        self.assertRegex(text, r'\n  a +"no" +0\.50 +[\d.]+ m?s\n')
        self.assertRegex(text, r'\n  c +"yes" +0\.90 +[\d.]+ m?s +it is so\n')
        self.assertRegex(text, r"\n  d +failed .*scripted failure")
        self.assertIn(
            '→ "yes" had the largest sum of confidence × weight (no 67%, yes 33%), confidence 0.69', text
        )
        self.assertRegex(text, r"\ninput +\[1,2\]\n(?s:.*)\nusage +4 calls\n")

    @given("""
        steps:
          - {id: agreed, agents: {capabilities: [trio]}, aggregation: {strategy: consensus}}
          - {id: middle, agents: {capabilities: [trio]}, aggregation: {strategy: average}}
          - {id: quick, agents: {capabilities: [a]}, aggregation: {strategy: first}}
          - forEach: {items: $input, steps: [{id: single, capability: c}]}
          - {id: unwanted, if: "false", capability: a}
          - id: strict
            agents: {capabilities: [trio]}
            aggregation: {strategy: voting, method: unanimous}
            validation: {onFailure: retry, maxRetries: 1, fallback: {type: default, value: 0}}
          - {id: end, fail: enough}
    """)
    def test_each_kind_of_verdict(self):
        self.assertRegex(
            self.explain(says(1), says(1), says(4)),
            r"(?s)\nagreed\n.*1 is the consensus, at 67% agreement.*1 is the answers' median"
            r".*1 was the first good answer, from a.*\nsingle, item 1\n.*\nunwanted\n  skipped"
            r".*tried again after NO_CONSENSUS.*fell back after NO_CONSENSUS.*0 came from the fallback"
            r".*\nend\n  failed with STEP_FAILED: enough.*\nerror +STEP_FAILED: enough",
        )

    @given(
        "steps: [{loop: {maxIterations: 600, steps: [{id: never, if: 'false', sleep: 1}, {set: {a: 1}}]}}]"
    )
    def test_a_run_with_several_pages_of_events(self):
        self.assertEqual(self.explain().count("skipped"), 600)


class Listing(Commands):
    @given(VOTE, echo=ECHO)
    def test_runs(self):
        self.script(says("x"), says("y"), says("z"))
        failed = self.execute()["id"]
        self.cli("run", "echo", "--each", "-", "--concurrency", "64", stdin="1\n" * 1100)
        rows = [line.split() for line in self.cli("runs", "list", "--status", "failed").stdout.splitlines()]
        self.assertEqual(
            [row[:3] + row[-1:] for row in rows[1:]], [[failed, self.pattern, "failed", "NO_CONSENSUS"]]
        )
        self.assertEqual(len(self.cli("runs", "list").stdout.splitlines()), 21)
        many = self.cli_json(
            "runs", "list", "--pattern", "echo", "--limit", "1050", "--since", "1h", "--json"
        )
        self.assertEqual(len({run["id"] for run in many["runs"]}), 1050)
        self.assertEqual(self.cli_json("runs", "list", "--until", "1h", "--json"), {"runs": [], "next": None})
        self.assert_refused(["runs", "list", "--status", "done"], 2, "completed")

    @given(VOTE)
    def test_feedback_shows_in_the_agents(self):
        self.script(says("x"), says("x"), says("y"))
        self.cli("runs", "feedback", self.execute()["id"], "y", "--step", "main")
        lines = self.cli("agents", "list", "--capability", "trio").stdout.splitlines()
        place = lines[0].index("RIGHT")
        self.assertEqual([line[0] + line[place : place + 3] for line in lines[1:]], ["a0/1", "b0/1", "c1/1"])
        self.assertEqual(len(self.cli_json("agents", "list", "--json")["agents"]), 5)

    def test_patterns(self):
        text = "# a comment\n" + document(VOTE, "pushed")
        (self.folder / "good.yaml").write_text(text)
        (self.folder / "bad.yaml").write_text(document("agents: {mni: 1}", "bad"))
        (self.folder / "other.yaml").write_text(document(ECHO, "pushed"))
        self.assertEqual(
            self.cli("patterns", "push", "--dry-run", "good.yaml").stdout, "pushed 1.0.0 is valid\n"
        )
        done = self.cli("patterns", "push", "bad.yaml", "good.yaml", status=1)
        self.assertEqual(done.stdout, "pushed 1.0.0 is published\n")
        self.assertEqual(done.stderr, self.cli("check", "bad.yaml", status=1).stdout)
        (self.folder / "good.test.yaml").write_text("tests: []")
        self.assertIn("already", self.cli("patterns", "push", "good.test.yaml", "good.yaml").stdout)
        self.assert_refused(["patterns", "push", "good.test.yaml"], 1, "convene test")
        self.assert_refused(["patterns", "push", "other.yaml"], 1, "other.yaml")
        self.assertRegex(self.cli("patterns", "list").stdout, r"\npushed +1\.0\.0 +api +Three agents vote\n")
        self.assertEqual(self.cli("patterns", "show", "pushed@1").stdout, text)
        self.cli("patterns", "delete", "pushed@1.0.0")
        self.assert_refused(["patterns", "show", "pushed"], 2, "pushed")

    @given(ECHO)
    @sqlite_only
    def test_backup(self):
        self.execute()
        self.cli("backup", "one.db", "--config", self.daemon.folder / "convene.yaml")
        self.cli("backup", self.folder / "two.db", cwd=self.daemon.folder)
        for name in ("one.db", "two.db"):
            copy = sqlite3.connect(self.folder / name)
            self.addCleanup(copy.close)
            self.assertEqual(copy.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
            self.assertGreater(copy.execute("SELECT count(*) FROM runs").fetchone()[0], 0)
        self.assert_refused(["backup", "one.db", "--database", "two.db"], 1, "exists already")


class Mistakes(Commands):
    tokens = (token("reader", "read"),)

    def test_no_daemon(self):
        with refusing_url() as url:
            self.assert_refused(
                ["runs", "list", "--url", url], 3, f"no daemon answers at {url}", "convene serve"
            )
        self.script(v1=replies(404, "<html>"))
        elsewhere = f"http://{HOST}:{self.mocks.server_port}"
        self.assert_refused(["runs", "list", "--url", elsewhere], 3, "not a convene daemon", "--url")
        self.assert_refused(["runs", "list", "--url", f"{HOST}:{self.daemon.port}"], 2, "http://")

    def test_where_the_token_comes_from(self):
        (self.folder / "convene.token").write_text("a-stale-token\n")
        (self.folder / "mine").write_bytes(f"\ufeff{ADMIN}\r\n".encode())
        words = ["agents", "list"]
        self.cli(*words)
        self.assert_refused(words, 2, "does not know the token in ./convene.token", CONVENE_TOKEN="")
        self.assert_refused(words, 2, "the token in CONVENE_TOKEN", "--token-file", CONVENE_TOKEN="wrong")
        self.cli(*words, "--token-file", "mine", CONVENE_TOKEN="wrong")
        (self.folder / "mine").replace(self.folder / "convene.token")
        self.cli(*words, CONVENE_TOKEN="")
        self.assert_refused([*words, "--token-file", "absent"], 2, "cannot read absent")
        self.assert_refused(words, 2, "line break", CONVENE_TOKEN=f"{ADMIN}\nX-More: 1")

    def test_a_token_that_was_only_found_stays_on_this_machine(self):
        (self.folder / "convene.token").write_text(ADMIN)
        relay, sent = Relay([self.daemon.port]), []
        self.addCleanup(relay.close)
        relay.saboteur = sent.append
        # This reaches the relay too, but is not written as a loopback address.
        words = ["agents", "list", "--url", f"http://0.0.0.0:{relay.port}"]
        self.assert_refused(words, 2, "./convene.token", "--token-file", CONVENE_TOKEN="")
        self.assertNotIn(ADMIN.encode(), b"".join(sent))
        self.cli(*words, "--token-file", "convene.token", CONVENE_TOKEN="")
        self.cli("agents", "list", "--url", f"http://LocalHost:{relay.port}", CONVENE_TOKEN="")

    @given(FIELDS)
    def test_each_gets_one_sentence(self):
        run = ["run", self.pattern]
        rows = [
            (["rnu"], "did you mean 'run'"),
            (["runs", "lsit"], "did you mean 'runs list'"),
            (["--url", "http://x", "runs", "list"], "the command comes first"),
            (["send", "run_x", "chat", "-5"], "after the word --"),
            (["run"], "needs PATTERN"),
            (["run", "absent"], "absent"),
            (["run", "patterns/x.yaml"], "patterns push"),
            ([*run, "--detahc"], "did you mean --detach"),
            ([*run, "hello"], "write KEY=VALUE"),
            ([*run, "txet=a"], "txet"),
            ([*run, "count=many"], "count"),
            ([*run, "--input", "{"], "--input: invalid JSON"),
            ([*run, "--input", "1", "-"], "twice"),
            ([*run, "--input", "1", "count=1"], "adds to an object"),
            ([*run, "@absent.json"], "cannot read absent.json"),
            ([*run, "--timeout", "30"], "such as 500ms"),
            ([*run, "--concurrency", "2"], "needs --each"),
            ([*run, "--each", "-", "count=1"], "the file's lines"),
            ([*run, "--each", "-", "--concurrency", "0"], "from 1 to 1000"),
            ([*run, "--each", "absent"], "cannot read absent"),
            ([*run, "--each", "."], "cannot read ."),
            (["patterns", "delete", "x"], "name one version"),
        ]
        for words, hint in rows:
            with self.subTest(words):
                self.assert_refused(words, 2, hint)
        self.assert_refused(run, 2, "scope", CONVENE_TOKEN=token("reader")["token"])

    def test_output_that_cannot_be_written(self):
        with Path("/dev/full").open("w") as full:
            lister = self.spawn("agents", "list", stdout=full)
        self.assertIn("cannot write", lister.communicate(timeout=PATIENCE)[1])
        self.assertEqual(lister.returncode, 1)


class Encrypted(Commands):
    def test_a_private_authority(self):
        make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out ca.pem"
        self.cli(
            *make.split(), "-subj", "/CN=test", "-addext", f"subjectAltName=IP:{HOST}", program="openssl"
        )
        daemon = self.new_daemon()
        self.addCleanup(daemon.close)
        daemon.config["tls"] = {"cert": str(self.folder / "ca.pem"), "key": str(self.folder / "key.pem")}
        daemon.api.tls = ssl.create_default_context(cafile=self.folder / "ca.pem")
        daemon.start()
        words = ["agents", "list", "--url", f"https://{HOST}:{daemon.port}/"]
        self.assert_refused(words, 3, "--ca-file")
        self.assert_refused([*words[:-1], f"http://{HOST}:{daemon.port}"], 3, "http or https")
        self.cli(*words, "--ca-file", "ca.pem")
        self.cli(*words, CONVENE_CA_FILE="ca.pem")
