"""`convene eval --live` pays for each answer of a batch once, however often it is started."""

import json
import re
import signal

from harness import PATIENCE, Gate, echoes, given, hangs, says
from harness.commands import Commands

ASK = "agents: {capabilities: [a]}"
ESCALATING = """
    agents: {capabilities: [trio]}
    aggregation: {strategy: voting}
    validation: {fallback: {type: escalate}}
"""


def cases(*inputs):
    return "".join(json.dumps({"input": value, "expected": value}) + "\n" for value in inputs)


class Resuming(Commands):
    def write(self, *inputs):
        (self.folder / "cases.jsonl").write_text(cases(*inputs))

    def words(self, *more, file="cases.jsonl"):
        return "eval", "--live", "--json", *more, self.pattern, file

    def interrupt(self, tasks, *more):
        attempt = self.spawn(*self.words(*more))
        self.await_tasks(tasks)
        attempt.send_signal(signal.SIGINT)
        announced, repeated = re.findall(r"--batch (\w+)", attempt.communicate(timeout=PATIENCE)[1])
        self.assertEqual(announced, repeated)
        return "--batch", announced

    @given(ASK)
    def test_after_an_interrupt(self):
        gate = Gate()
        self.script(lambda task: (echoes if task["input"] < 4 else gate.then(echoes))(task))
        self.write(*range(10))
        batch = self.interrupt(8, "--save", "saved.jsonl")
        self.assertFalse((self.folder / "saved.jsonl").exists())
        gate.open()
        done = self.cli(*self.words(*batch, "--save", "saved.jsonl"))
        self.assertIn("8 of the 10 runs came from an earlier attempt", done.stderr)
        self.assertEqual(json.loads(done.stdout)["patterns"][0]["right"], 10)
        self.assertEqual(sorted(self.inputs()), list(range(10)))
        saved = [json.loads(line) for line in (self.folder / "saved.jsonl").read_text().splitlines()[1:]]
        self.assertEqual([case["answers"]["a"][0]["result"] for case in saved], list(range(10)))
        self.assertFalse((self.folder / "saved.jsonl.partial").exists())

    @given(ASK)
    def test_what_is_a_new_run(self):
        self.script(echoes)
        rows = [
            ((1, 1, 2), self.words("--batch", "one"), 3),
            ((3, 2, 1, 1, 1), self.words("--batch", "one"), 2),
            ((1, 2), self.words("--batch", "other"), 2),
            ((1, 2), self.words("--batch", "other", self.pattern), 2),
            ((1, 2), self.words("--batch", "other", file="/dev/stdin"), 0),
            ((1, 2), self.words(), 2),
            ((1, 2), self.words(), 2),
        ]
        for inputs, words, calls in rows:
            before = len(self.tasks())
            self.write(*inputs)
            self.cli(*words, stdin=cases(*inputs))
            self.assertEqual(len(self.tasks()) - before, calls, words)

    @given(ESCALATING)
    def test_an_escalation_counts_as_one_again(self):
        self.script(says("x"), says("y"), says("z"))
        self.write(1)
        first = self.cli_json(*self.words("--batch", "one"))
        self.assertEqual(first["patterns"][0]["escalated"], 1)
        self.assertEqual((self.cli_json(*self.words("--batch", "one")), len(self.tasks())), (first, 3))

    @given(ASK)
    def test_a_run_that_was_cancelled_meanwhile_is_made_again(self):
        self.script(hangs)
        self.write(1)
        batch = self.interrupt(1)
        self.cli("runs", "cancel", self.await_task("a")["runId"])
        self.script(echoes)
        for _ in range(2):
            self.assertEqual(self.cli_json(*self.words(*batch))["patterns"][0]["right"], 1)
        self.assertEqual(len(self.tasks()), 2)
