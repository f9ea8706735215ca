"""Each limit of docs/limits.md on input, at its default, in a daemon that may have 512 MB of memory.

Just below a limit the work is done; past it, it is refused by name. `./dev bench scale limits` times both.
"""

import json
import re
import unittest
from pathlib import Path

from harness import SANITIZED, Case, document, given, replies, table
from harness.postgres import sqlite_only

MIB = 1 << 20

if SANITIZED:
    raise unittest.SkipTest("the sanitizers reserve more memory than the cap")


def nested(depth):
    return "[" * depth + "]" * depth


def alias_pyramid(levels):
    """It expands to about 10 ** levels values."""
    rows = [f"  l{n}: &l{n} [{', '.join([f'*l{n - 1}' if n else '0'] * 10)}]" for n in range(levels)]
    return "steps: [{sleep: 1ms}]\nmetadata:\n" + "\n".join(rows)


def reference_chain(length, width=1):
    links = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * width} for n in range(length)}
    schema = {"$ref": "#/$defs/d0", "$defs": links | {f"d{length}": {"type": "string"}}}
    return f"steps: [{{sleep: 1ms}}]\ninput: {json.dumps({'x': schema})}"


@sqlite_only
class Capped(Case):
    @classmethod
    def prepare(cls, daemon):
        daemon.launcher = ["prlimit", f"--data={512 * MIB}"]
        daemon.write("patterns/idle.yaml", document("steps: [{set: {x: 1}}]\nresult: 1", "idle"))

    def post_input(self, text):
        return self.submit(f'{{"input":{text}}}', "idle", wait="20s")

    def assert_refused(self, reply, status, code, words):
        self.assertIn(words, json.dumps(self.assert_problem(reply, status, code)))


class Bodies(Capped):
    def test_size(self):
        room = 16 * MIB - len('{"input":""}')
        self.post_input(f'"{"x" * room}"').expect(200)
        with self.api.open(
            "POST", "/v1/patterns/idle/runs", headers={"Content-Length": str(16 * MIB + 1)}
        ) as link:
            self.assertEqual(link.getresponse().status, 413)

    def test_number_of_values(self):
        self.post_input(f"[{','.join(['{}'] * 999_990)}]").expect(200)
        for count in (1_000_000, 5_000_000):
            self.assert_refused(self.post_input(f"[{','.join(['{}'] * count)}]"), 413, "TOO_LARGE", "1000000")

    def test_nesting(self):
        self.post_input(nested(127)).expect(200)
        for depth in (128, 400_000):
            self.assert_refused(self.post_input(nested(depth)), 400, "BAD_REQUEST", "128")


class Replies(Capped):
    @given("agents: {capabilities: [a]}\noutput: $result.length")
    def test_size_values_and_nesting(self):
        room = 16 * MIB - len('{"result":""}')
        for result, expected in (
            (f'"{"x" * room}"', room),
            (f'"{"x" * (room + 1)}"', "16777216"),
            (f"[{','.join(['0'] * 999_990)}]", 999_990),
            (f"[{','.join(['{}'] * 5_000_000)}]", "1000000"),
            (nested(127), 1),
            (nested(400_000), "128"),
        ):
            with self.row(expected):
                self.script(replies(200, f'{{"result":{result}}}'))
                run = self.fetch(self.start(), wait="20s")
                if isinstance(expected, str):
                    self.assertIn(expected, run["error"]["message"])
                else:
                    self.assert_output(run, expected)


class Patterns(Capped):
    def check(self, text):
        return self.api.post("/v1/patterns", document(text, "tried"), dryRun="true")

    def test_alias_expansion(self):
        self.check(alias_pyramid(5)).expect(200)
        for levels in (6, 30):
            self.assert_refused(self.check(alias_pyramid(levels)), 422, "INVALID_PATTERN", "aliases expanded")

    def test_nesting(self):
        self.check(f"steps: [{{sleep: 1ms}}]\nmetadata: {{a: {nested(126)}}}").expect(200)
        for depth in (127, 400_000):
            text = f"steps: [{{sleep: 1ms}}]\nmetadata: {{a: {nested(depth)}}}"
            self.assert_refused(self.check(text), 422, "INVALID_PATTERN", "128 deep")

    def test_nesting_in_an_expression(self):
        self.check(f"steps: [{{set: {{x: '{{{{ {'(' * 190}1{')' * 190} }}}}'}}}}]").expect(200)
        for opening in "(![":
            text = f"steps: [{{set: {{x: '{{{{ {opening * 400_000} }}}}'}}}}]"
            self.assert_refused(self.check(text), 422, "INVALID_PATTERN", "more than 200 operations")

    def test_references(self):
        self.check(reference_chain(15)).expect(200)
        for length in (16, 20_000):
            self.assert_refused(self.check(reference_chain(length)), 422, "INVALID_PATTERN", "32")
        self.assert_refused(
            self.check(reference_chain(10, width=10)), 422, "INVALID_PATTERN", "100,000 schemas"
        )


class Work(Capped):
    @given("""steps: [{set: {found: 'matches($input, "^(a|aa)+$")'}}]\nresult: $found""")
    def test_a_regular_expression(self):
        self.assert_result(self.execute("a" * 100_000), True)
        self.assert_failed(run := self.execute("a" * 100 + "!"), "EXPRESSION_ERROR")
        self.assertIn("too much work", run["error"]["message"])

    @table(
        """
        steps:
          - set: {value: $input.start}
          - loop: {maxIterations: 200, until: $iteration == $input.passes, steps: [{set: {value: %s}}]}
        result: $value.length
        """,
        {
            "text": ("$value + $value", "x" * 63, 20, 63 * MIB),
            "list": ("$value + $value", [{}], 19, 1 << 19),
            "depth": ("[$value]", 0, 120, 1),
            "shared parts": ("[$value, $value]", "x", 20, 2),
        },
    )
    def test_a_value_that_grows(self, start, passes, length):
        self.assert_result(self.execute({"start": start, "passes": passes}), length)
        self.assert_failed(self.execute({"start": start, "passes": 200}), "LIMIT_EXCEEDED")


class Journals(Capped):
    def assert_small_before_and_after_a_restart(self, value):
        run = self.execute(value)
        self.assert_result(run, 1)
        self.assertLess(self.peak_memory(), 100 * MIB)
        self.daemon.crash_and_restart()
        self.assert_problem(self.cancel(run), 409, "RUN_FINISHED")  # which replays it
        self.assertLess(self.peak_memory(), 100 * MIB)

    def peak_memory(self):
        status = Path(f"/proc/{self.daemon.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) << 10

    @given("""
        steps: [{loop: {maxIterations: 100, steps: [{set: {copy: '{{ $iteration }}{{ $input }}'}}]}}]
        result: 1
    """)
    def test_a_run_that_writes_faster_than_the_disk(self):
        self.assert_small_before_and_after_a_restart("x" * MIB)

    @given("""
        steps: [{set: {all: $input}}, {loop: {maxIterations: 19, steps: [{set: {all: $all + $all}}]}}]
        result: 1
    """)
    def test_a_run_that_holds_two_values_in_a_million_places(self):
        self.assert_small_before_and_after_a_restart([{}, []])
