"""`convene run --each`: order, concurrency, resuming and bad lines."""

import json
import signal

from harness import PATIENCE, Gate, document, echoes, fails, given, hangs, on_input
from harness.commands import Commands

ASK = """
    agents: {capabilities: [a]}
    output: $result
"""


def lines(*values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


class Each(Commands):
    def write(self, *values):
        (self.folder / "in.jsonl").write_text(lines(*values))

    def each(self, *words, file="in.jsonl", **options):
        self.done = self.cli("run", self.pattern, "--each", file, *words, **options)
        return [json.loads(line) for line in self.done.stdout.splitlines()]

    def outputs(self, *words, **options):
        return [row.get("output", row["status"]) for row in self.each(*words, **options)]

    @given(ASK)
    def test_results_keep_the_order_of_the_input(self):
        self.write(*range(20))
        self.script(on_input(0, self.once_asked(20, echoes), echoes))
        rows = self.each("--concurrency", "4")
        self.assertEqual([(row["line"], row["output"]) for row in rows], [(n + 1, n) for n in range(20)])
        self.assertEqual(list(rows[0]), ["line", "id", "status", "output", "confidence"])
        self.assertRegex(self.done.stderr, r"\A20 rows in .*: 20 completed\n\Z")
        self.assertEqual(self.each("--json")[0], {"line": 1} | self.fetch(rows[0]))

    @given("steps: [{set: {a: 1}}]\noutput: $input")
    def test_more_rows_than_the_window(self):
        self.write(*range(5000))
        self.assertEqual(self.outputs("--concurrency", "200"), list(range(5000)))

    @given(ASK)
    def test_it_resumes_after_an_interrupt_and_a_crash(self):
        gate = Gate()
        self.write(*range(10))
        self.script(lambda task: (echoes if task["input"] < 4 else gate.then(echoes))(task))
        first = self.spawn("run", self.pattern, "--each", "in.jsonl", "--concurrency", "3")
        printed = [json.loads(first.stdout.readline()) for _ in range(4)]
        self.await_tasks(7)
        first.send_signal(signal.SIGINT)
        self.assertIn("the same command resumes", first.communicate(timeout=PATIENCE)[1])
        self.assertEqual(sorted(self.inputs()), list(range(7)))

        second = self.spawn("run", self.pattern, "--each", self.folder / "in.jsonl")
        self.await_tasks(10)
        self.daemon.crash_and_restart()
        gate.open()
        rows = [json.loads(line) for line in second.communicate(timeout=PATIENCE)[0].splitlines()]
        self.assertEqual(([row["output"] for row in rows], rows[:4]), (list(range(10)), printed))
        self.assertEqual(len({task["taskId"] for task in self.tasks()}), 10)
        self.assertEqual([self.inputs().count(value) for value in range(4)], [1] * 4)

    @given(ASK)
    def test_an_edited_file_runs_only_its_new_rows(self):
        self.write("a", "b", "b", "c")
        self.assertEqual(len({row["id"] for row in self.each()}), 4)
        self.write("new", "c", "b", "a", "b")
        self.assertEqual(self.outputs(), ["new", "c", "b", "a", "b"])
        self.assertEqual(sorted(self.inputs()), ["a", "b", "b", "c", "new"])
        self.assertIn("4 from an earlier attempt", self.done.stderr)

    @given(ASK)
    def test_a_row_that_the_daemon_cannot_read_is_named(self):
        (self.folder / "in.jsonl").write_text("\n" + "[" * 128 + "]" * 128)
        self.assert_refused(["run", self.pattern, "--each", "in.jsonl"], 2, "in.jsonl:2 was refused")

    def test_what_makes_a_new_batch(self):
        self.pattern = "changing"
        self.cli("patterns", "push", "-", stdin=document(ASK, "changing"))
        self.write(1)
        (self.folder / "copy.jsonl").write_text(lines(1))
        for words, file, calls in [
            ([], "in.jsonl", 1),
            ([], "./in.jsonl", 1),
            ([], "copy.jsonl", 2),
            ([], "-", 3),
            ([], "-", 4),
            (["--batch", "x"], "-", 5),
            (["--batch", "x"], "in.jsonl", 5),
        ]:
            self.each(*words, file=file, stdin=lines(1))
            self.assertEqual(len(self.tasks()), calls, (words, file))
        self.assert_refused(["run", "changing", "--each", "in.jsonl", "--timeout", "1h"], 2, "a new --batch")
        self.cli("patterns", "push", "-", stdin=document(ASK, "changing", "1.0.1"))
        self.each()
        self.assertEqual(len(self.tasks()), 6)

    @given("input: {word: string}\nagents: {capabilities: [a]}\noutput: $result.word")
    def test_rows_fail_alone_and_can_be_retried(self):
        self.write("good", "bad", 3)
        self.script(on_input({"word": "bad"}, fails, echoes))
        rows = self.each(status=1)
        self.assertEqual([row["status"] for row in rows], ["completed", "failed", "refused"])
        self.assertEqual(
            [row["error"]["code"] for row in rows[1:]], ["INSUFFICIENT_RESULTS", "INVALID_INPUT"]
        )
        self.assertEqual((self.each(status=1), len(self.tasks())), (rows, 2))
        self.write("good", "bad")
        self.assertEqual(
            (self.outputs("--retry-failed", status=1), len(self.tasks())), (["good", "failed"], 3)
        )
        self.script(echoes)
        for _ in range(2):
            self.assertEqual((self.outputs("--retry-failed"), len(self.tasks())), (["good", "bad"], 4))

    @given(ASK + "    validation: {fallback: {type: escalate}}\n")
    def test_a_row_that_waits_for_a_person_holds_up_no_other(self):
        self.write(1, 2)
        self.script(on_input(1, fails, echoes))
        self.assertEqual(self.outputs(status=1), ["waiting", 2])
        self.assertIn("1 waiting for a person", self.done.stderr)
        self.cli("escalations", "resolve", self.each(status=1)[0]["id"], "7")
        self.assertEqual(self.outputs(), [7, 2])

    @given(ASK)
    def test_detach_and_collect_later(self):
        gate = Gate()
        self.write(1, 2)
        self.script(gate.then(echoes))
        self.assertEqual(self.outputs("--detach"), ["running", "running"])
        gate.open()
        self.assertEqual((self.outputs(), len(self.tasks())), ([1, 2], 2))

    @given(ASK)
    def test_a_slow_pipe_gets_each_result_at_once(self):
        process = self.spawn("run", self.pattern, "--each", "-")
        for value in (1, 2):
            print(value, file=process.stdin, flush=True)
            self.assertEqual(json.loads(process.stdout.readline())["output"], value)

    @given(ASK)
    def test_untidy_files_read_as_clean_ones(self):
        (self.folder / "in.jsonl").write_bytes(
            b'\xef\xbb\xbf{"a": 1}\r\n\r\n \t\n\xef\xbb\xbf "\xe2\x80\xa8" \n0.9'
        )
        done = self.cli("run", self.pattern, "--each", "in.jsonl")
        rows = [json.loads(line) for line in done.stdout.split("\n")[:-1]]
        self.assertEqual(
            [(row["line"], row["output"]) for row in rows], [(1, {"a": 1}), (4, "\u2028"), (5, 0.9)]
        )
        self.write()
        self.assertEqual(self.each(), [])

    @given(ASK)
    def test_a_bad_line_is_found_before_anything_runs(self):
        self.script(hangs)
        for content, hint in [
            (b'1\n\n{"a": }\n', "in.jsonl:3:7: "),
            (b"1\n2 3\n", "in.jsonl:2:3: "),
            (b'[\n  {"a": 1}\n]\n', "one whole JSON value; jq"),
            (b"1\r2\r", "CR alone"),
            (b'1\n{"a": 1, "a": 2}\n', "duplicate"),
            (b'"\xe9"\n', "in.jsonl:1:"),
            ("1\n".encode("utf-16"), "UTF-16"),
        ]:
            with self.subTest(content):
                (self.folder / "in.jsonl").write_bytes(content)
                self.assert_refused(["run", self.pattern, "--each", "in.jsonl"], 2, hint)
        self.assertEqual(self.tasks(), [])

    @given(ASK)
    def test_a_bad_line_in_a_pipe_ends_the_input(self):
        self.assertEqual(self.outputs(file="-", stdin="1\noops\n3\n", status=2), [1])
        self.assertIn("standard input:2:", self.done.stderr)
