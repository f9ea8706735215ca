"""`convene test` and `convene eval`, and the examples in the guides that go with them."""

import json
import os
import re
import subprocess
import tempfile
import textwrap
import unittest
from pathlib import Path

from harness import ADMIN, CONVENE, HOST, PATIENCE, Case, agent, fails, free_port, given

TOP = Path(__file__).resolve().parents[2]
VOTE = """
    name: vote
    version: 1.0.0
    input: {text: string}
    agents: {capabilities: [x]}
    aggregation: {strategy: voting}
    output: {verdict: $result, confidence: $confidence}
"""
TRIO = "agents: [{id: a, capabilities: [x]}, {id: b, capabilities: [x]}, {id: c, capabilities: [x]}]\n"


class InFolder(unittest.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(textwrap.dedent(text).lstrip("\n").encode())
        return name

    def write_lines(self, name, rows):
        return self.write(name, "".join(f"{json.dumps(row)}\n" for row in rows))

    def convene(self, *words, status=0):
        done = subprocess.run(
            [CONVENE, *words],
            cwd=self.folder,
            env=os.environ | {"CONVENE_TOKEN": ADMIN},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=PATIENCE,
        )
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def report(self, *words):
        return json.loads(self.convene("eval", "--json", *words))


class Library(InFolder):
    def test_every_pattern_has_tests_and_is_listed(self):
        listing = (TOP / "patterns/README.md").read_text()
        for path in set(TOP.glob("patterns/*.yaml")) - set(TOP.glob("patterns/*.test.yaml")):
            self.assertTrue(path.with_suffix(".test.yaml").exists(), path)
            self.assertIn(f"({path.name})", listing)

    def test_its_tests_survive_a_restart_after_every_commit(self):
        self.assertRegex(self.convene("test", "--restart", TOP / "patterns"), r"\n\d\d+ passed, 0 failed\n$")


class Guides(InFolder):
    def blocks(self, page):
        return re.findall(r"^```yaml\n(.*?)^```", (TOP / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)

    def play(self, page, name, tests):
        [pattern] = [block for block in self.blocks(page) if block.startswith(f"name: {name}\n")]
        self.write("p.test.yaml", tests)
        return self.convene("test", "--patterns", TOP / "patterns", self.write("p.yaml", pattern))

    def test_the_test_files_pass(self):
        for page, name in ("testing.md", "verdict"), ("channels.md", "approve-reply"):
            [tests] = [block for block in self.blocks(page) if "\ntests:" in block]
            output = self.play(page, name, tests)
            if page == "testing.md":
                self.assertIn(output, (TOP / "docs" / page).read_text())

    def test_each_function_gives_what_the_table_says(self):
        rows = re.findall(
            r"^\| `(\w+\(.*\))` \| `(.*?)` \|", (TOP / "docs/expressions.md").read_text(), re.MULTILINE
        )
        self.assertEqual(len(rows), 19)
        output = {example: f"{example} == {value}" for example, value in rows}
        self.write(
            "p.json", json.dumps({"name": "p", "version": 1, "steps": [{"sleep": 1}], "output": output})
        )
        self.write(
            "p.test.json",
            json.dumps({"tests": [{"name": "t", "expect": {"output": dict.fromkeys(output, True)}}]}),
        )
        self.convene("test", ".")

    def test_the_order_adds_up(self):
        tests = """
            tests:
              - name: small
                input: {lines: [{product: pen, price: 1.1, count: 3}]}
                expect: {output: {total: 3.3, products: [pen], note: "Thank you, stranger"}}
              - name: large
                input: {lines: [{price: 600, count: 2}]}
                expect: {error: {code: STEP_FAILED, message: An order of 1200 needs approval}}
        """
        self.play("expressions.md", "order-total", tests)

    def test_the_briefing_does_without_a_sentiment(self):
        tests = """
            agents: [{id: e, capabilities: [entities], replicas: 2}, {id: s, capabilities: [summary]},
                     {id: r, capabilities: [sentiment], replicas: 3}]
            tests:
              - name: t
                input: text
                answers: {e: {result: []}, r: [positive, neutral, negative], s: short}
                expect: {output: {summary: short, sentiment: null}, warnings: [NO_CONSENSUS]}
        """
        self.play("composition.md", "briefing", tests)

    def test_doubtful_claims_are_listed(self):
        tests = """
            agents: [{id: e, capabilities: [extraction]}, {id: f, capabilities: [fact-check], replicas: 3}]
            tests:
              - name: t
                input: text
                answers:
                  e: {result: [p, q, r]}
                  f: [true, true, false, false, false, true, true, false, {error: down}]
                expect: {output: {doubtful: [q, r]}}
        """
        self.play("composition.md", "check-claims", tests)

    def test_the_customer_gets_one_email(self):
        tests = """
            agents: [{id: w, capabilities: [write]}, {id: r, capabilities: [review]},
                     {id: mailer, capabilities: [mail]}]
            tests:
              - name: t
                input: {ticketId: T1, question: why}
                answers:
                  w: [rude, kind]
                  r: [{result: {approved: false}}, {result: {approved: true}}]
                  mailer: [{result: sent, expect: {input: {key: reply-T1, text: kind}}}]
                expect: {output: kind, asked: [w, r, w, r, mailer]}
        """
        self.play("composition.md", "answer-customer", tests)


class Test(InFolder):
    def failure(self, **keys):
        test = {
            "name": "t",
            "input": "hi",
            "answers": {"a": 1, "b": 1, "c": 2},
            "expect": {"calls": 3},
        } | keys
        self.write("vote.test.yaml", f"{TRIO}tests:\n- {json.dumps(test)}")
        output = self.convene("test", self.write("vote.yaml", VOTE), status=1)
        self.assertTrue(output.endswith("0 passed, 1 failed\n"), output)
        self.assertRegex(output, r"(?m)^vote\.test\.yaml:3:\d+: /tests/0")
        return output

    def test_every_kind_of_expectation_can_fail(self):
        for expect, message in (
            ({"output": {"verdict": 2, "confidence": 0.667}}, 'got {"verdict":1'),
            ({"output": {"verdict": 1}}, "/expect/output: expected"),
            ({"confidence": 0.67}, "expected 0.67, got 0.666"),
            ({"calls": 2}, "expected 2, got 3"),
            ({"cost": 0.0001}, "expected 0.0001, got 0"),
            ({"duration": "1s"}, '/expect/duration: expected "1s"'),
            ({"asked": ["a", "c", "b"]}, 'got ["a","b","c"]'),
            ({"messages": {"none": []}}, "/expect/messages"),
            ({"fallback": "TIMEOUT"}, "got null"),
            ({"warnings": ["TIMEOUT"]}, "got []"),
            ({"error": "TIMEOUT"}, "the run is completed, not failed"),
            ({"status": "waiting"}, "the run is completed, not waiting"),
        ):
            with self.subTest(expect):
                self.assertIn(message, self.failure(expect=expect))

    def test_a_script_that_the_run_does_not_follow_fails(self):
        pair = {"a": 1, "b": 1}
        for keys, message in (
            ({"answers": pair}, "'c' is asked at step 'main', and has no answer left"),
            ({"answers": pair | {"c": {"result": 1, "step": "other"}}}, "has no answer left"),
            ({"answers": pair | {"c": [1, 2]}}, "/answers/c/1: no call got this answer"),
            ({"answers": pair | {"c": {"result": 1, "expect": {"input": 1}}}}, 'got {"text":"hi"}'),
            ({"answers": pair | {"c": {"result": 1, "talk": [{"tryRecv": {"channel": "no"}}]}}}, "/talk/0: "),
            ({"answers": {"a": 1, "b": 2, "c": 3}}, "the run is failed, not completed: NO_CONSENSUS"),
            (
                {"answers": {"a": 1, "b": 2, "c": 3}, "expect": {"error": "TIMEOUT"}},
                'got {"code":"NO_CONSENSUS"',
            ),
            ({"input": {}}, "INVALID_INPUT"),
            ({"outside": [{"resolve": {"result": 1}}]}, "/outside/0: no escalation opened"),
            ({"outside": [{"sleep": "1s"}, {"cancel": True}]}, "/outside/1: RUN_FINISHED"),
        ):
            with self.subTest(keys):
                self.assertIn(message, self.failure(**keys))

    def test_faults_in_the_file_are_located(self):
        for keys, message in (
            ({"answers": {"zed": 1}}, "there is no agent 'zed'"),
            ({"answers": {"a#2": 1}}, "'a' has no such replica"),
            ({"answers": {"a": {"reslt": 1}}}, "did you mean 'result'?"),
            ({"answers": {"a": {"confidence": 1}}}, "needs a 'result'"),
            ({"answers": {"a": {"result": 1, "error": "x"}}}, "not both"),
            ({"answers": {"a": [[1]]}}, "must be written as {result: [...]}"),
            ({"answers": {"a": {"result": 1, "talk": [{"cancel": True}]}}}, "unknown key 'cancel'"),
            ({"outside": [{"sleep": 1, "cancel": True}]}, "must be exactly one of"),
            ({"outside": [{"send": {"channel": "c"}}]}, "'value' is required"),
            ({"expect": {}}, "must expect something"),
            ({"expect": {"error": "NO_CONCENSUS"}}, "did you mean 'NO_CONSENSUS'?"),
            ({"agents": [{"id": "a"}]}, "'capabilities' is required"),
            ({"budget": {"maxCalls": "many"}}, "/budget/maxCalls"),
        ):
            with self.subTest(keys):
                self.assertIn(message, self.failure(**keys))

    def test_timeouts_budgets_and_cancelling(self):
        tests = """
            pattern: ../vote.yaml
            agents: [{id: a, capabilities: [x], replicas: 3}]
            tests:
              - {name: slow, input: x, timeout: 1s, answers: {a: {delay: never}}, expect: {error: TIMEOUT}}
              - {name: dear, input: x, budget: {maxCalls: 2}, expect: {error: BUDGET_EXCEEDED}}
              - name: stopped
                input: x
                answers: {a: {result: 1, delay: 1m}}
                outside: [{sleep: 5s}, {cancel: true}]
                expect: {status: cancelled, duration: 5s}
        """
        self.write("vote.yaml", VOTE)
        path = self.write("more/other.TEST.YML", tests)
        self.assertIn("3 passed, 0 failed", self.convene("test", "more", path))
        lines = self.convene("test", "--only", "stop", "--events", path).splitlines()
        self.assertEqual([json.loads(lines[-2])["type"], lines[-1]], ["run.cancelled", "1 passed, 0 failed"])

    def test_nothing_to_test_is_a_failure(self):
        self.assertIn("has no tests", self.convene("test", self.write("vote.yaml", VOTE), status=1))
        self.assertIn("has no tests", self.convene("test", ".", status=1))
        self.assertIn("cannot read absent", self.convene("test", "absent", status=1))
        self.write("p.test.yaml", "tests: [{name: t, expect: {calls: 0}}]")
        self.assertIn("no pattern of that name", self.convene("test", ".", status=1))
        self.write("p.yaml", "{name: p, version: 1, steps: [{pattern: vote@2.x}]}")
        self.assertIn("it has 1.0.0", self.convene("test", ".", status=1))


def case(expected, **answers):
    return {"input": "x", "expected": expected, "answers": answers}


class Eval(InFolder):
    CASES = (
        case("yes", a="yes", b="Yes.", c="yes"),
        case("no", a="no", b="yes", c="no"),
        case("no", a="yes", b="yes", c="no"),
        case("no", a="yes", c="no"),
    )

    def setUp(self):
        super().setUp()
        self.write("vote.yaml", VOTE)
        self.write(
            "thrifty.yaml",
            VOTE.replace("name: vote", "name: thrifty") + "    execution: {strategy: adaptive}",
        )

    def test_the_report(self):
        prices = {"agents": [{"id": id, "capabilities": ["x"], "cost": {"perCall": 2}} for id in "abc"]}
        operands = "vote.yaml", "thrifty.yaml", self.write_lines("cases.jsonl", [prices, *self.CASES])
        report = self.report(*operands)
        vote, thrifty = report["patterns"]
        self.assertEqual([round(end, 4) for end in vote.pop("interval")], [0.15, 0.85])
        self.assertEqual(
            [(row["passed"], row["right"]) for row in vote.pop("thresholds")], [(3, 2)] * 2 + [(1, 1)] * 4
        )
        counts = {
            "right": 2,
            "completed": 3,
            "escalated": 0,
            "failed": {"NO_CONSENSUS": 1},
            "failedCalls": 1,
            "unrecordedCalls": 1,
            "withoutField": 0,
        }
        rates = {"accuracy": 0.5, "callsPerRun": 3, "costPerRun": 5.5}
        self.assertEqual(vote, {"name": "vote", "version": "1.0.0", "sameAsFirst": 4} | counts | rates)
        self.assertEqual([thrifty["callsPerRun"], thrifty["sameAsFirst"]], [2.5, 4])
        self.assertEqual(
            [(a["id"], a["right"], a["answers"]) for a in report["agents"]],
            [("a", 2, 4), ("b", 1, 3), ("c", 4, 4)],
        )
        self.assertRegex(
            self.convene("eval", *operands), r"\nvote +50\.0% +15\.0-85\.0% +3\.00 +5\.5 +3 +4\n"
        )

    def test_a_learned_vote_is_told_the_truth_only_afterwards(self):
        self.write("learned.yaml", VOTE.replace("voting", "voting, method: learned"))
        cases = self.write_lines("cases.jsonl", [case(True, a=False, b=False, c=True)] * 10)
        self.assertEqual(
            [row["right"] for row in self.report("vote.yaml", "learned.yaml", cases)["patterns"]], [0, 9]
        )

    def test_an_answer_outside_the_schema_shows_as_a_failed_call(self):
        self.write("strict.yaml", VOTE.replace("[x]", "[x], schema: {enum: [yes, no]}"))
        output = self.convene("eval", "strict.yaml", self.write_lines("cases.jsonl", self.CASES))
        self.assertIn("2 of the calls failed, 1 for want of a recorded answer", output)

    def test_the_judged_field_can_be_named(self):
        cases = self.write_lines("cases.jsonl", [case(1, a=7)])
        self.assertEqual(self.report("vote.yaml", cases)["patterns"][0]["right"], 0)
        self.assertEqual(self.report("--field", "confidence", "vote.yaml", cases)["patterns"][0]["right"], 1)
        self.assertIn("1 of the outputs lack", self.convene("eval", "--field", "verdct", "vote.yaml", cases))

    def test_the_guides_cases_file(self):
        text = re.findall(r'```json\n(\{"agents".*?)```', (TOP / "docs/choosing.md").read_text(), re.DOTALL)[
            0
        ]
        self.write("p.yaml", "{name: p, version: 1, agents: {capabilities: [answer]}}")
        [score] = self.report("p.yaml", self.write("cases.jsonl", text))["patterns"]
        self.assertEqual([score["right"], score["costPerRun"]], [1, 0.002])

    def test_a_windows_file_reads_the_same(self):
        self.write("odd.JSONL", "\ufeff\r\n" + "\r\n \r\n".join(map(json.dumps, self.CASES)))
        clean = self.write_lines("clean.jsonl", self.CASES)
        self.assertEqual(self.report("vote.yaml", "odd.JSONL"), self.report("vote.yaml", clean))

    def test_bad_lines_are_reported_with_their_numbers(self):
        lines = [
            json.dumps(self.CASES[0]),
            "",
            "{broken",
            '{"expected": 1}',
            '{"expcted": 1}',
            "[]",
            '{"agents": []}',
        ]
        output = self.convene("eval", "vote.yaml", self.write("bad.jsonl", "\n".join(lines)), status=1)
        self.assertEqual(re.findall(r"^bad\.jsonl:(\d+):", output, re.MULTILINE), list("34567"))
        cases = self.write_lines("input.jsonl", [self.CASES[0], self.CASES[0] | {"input": 5}])
        self.assertIn("input.jsonl:2:1: /input: vote: ", self.convene("eval", "vote.yaml", cases, status=1))
        self.assertIn("no cases", self.convene("eval", "vote.yaml", self.write("empty.jsonl", ""), status=1))

    def test_different_capabilities_need_the_agents_line(self):
        self.write("other.yaml", VOTE.replace("[x]", "[y]"))
        cases = self.write_lines("cases.jsonl", self.CASES)
        self.assertIn("who has which", self.convene("eval", "vote.yaml", "other.yaml", cases, status=1))

    def test_an_option_without_effect_is_refused(self):
        self.assertIn("--save needs --live", self.convene("eval", "--save", "f", "vote.yaml", "c", status=2))


class LiveEval(InFolder, Case):
    agents = tuple(agent(name, "x", cost={"perCall": 0.5}) for name in "abc")
    PATTERN = """
        input: {n: integer}
        agents: {capabilities: [x]}
        aggregation: {strategy: voting}
        validation: {fallback: {type: escalate}}
    """

    def live(self, *words, status=0, port=None):
        url = f"http://{HOST}:{port or self.daemon.port}"
        return self.convene("eval", "--live", "--json", "--url", url, *words, status=status)

    @given(PATTERN)
    def test_the_recording_replays_to_the_same_report(self):
        self.script(
            a=lambda task: {"result": task["input"]["n"] % 2},
            b=lambda task: {"result": task["input"]["n"] % 3, "confidence": 0.9, "usage": {"inputTokens": 5}},
            c=lambda task: {"result": 0} if task["input"]["n"] else fails(task),
        )
        cases = self.write_lines("cases.jsonl", [{"id": n, "input": n, "expected": 0} for n in range(12)])
        live = json.loads(self.live("--batch", "first", "--save", "saved.jsonl", self.pattern, cases))
        self.assertEqual(
            [live["patterns"][0][key] for key in ("right", "escalated", "callsPerRun")], [8, 2, 3]
        )
        self.assertEqual(self.api.get("/v1/escalations").expect(200)["escalations"], [])
        saved = (self.folder / "saved.jsonl").read_text()
        self.assertEqual([json.loads(line)["id"] for line in saved.splitlines()[1:]], list(range(12)))
        self.assertEqual(
            self.report(self.daemon.folder / f"patterns/{self.pattern}.yaml", "saved.jsonl"), live
        )

        self.assertIn("exists already", self.live("--save", "saved.jsonl", self.pattern, cases, status=2))
        self.assertEqual([(self.folder / "saved.jsonl").read_text(), len(self.tasks())], [saved, 36])

    @given(PATTERN)
    def test_nothing_is_paid_for_until_all_is_in_order(self):
        cases = self.write_lines(
            "cases.jsonl", [{"input": 1, "expected": 0}, {"input": "one", "expected": 0}]
        )
        self.assertIn("cases.jsonl:2:", self.live(self.pattern, cases, status=1))
        self.assertIn("absent", self.live(self.pattern, "absent", cases, status=2))
        self.live(self.pattern, cases, status=3, port=free_port())
        self.assertEqual(self.tasks(), [])
