"""The command line on a terminal, its manual page and its completion in real shells."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import termios
from pathlib import Path

from harness import (
    CONVENE,
    PANEL,
    PATIENCE,
    Gate,
    agent,
    document,
    echoes,
    fails,
    given,
    on_input,
    replies,
    says,
)
from harness.commands import Commands

TOP = Path(__file__).parents[2]
SEARCH_PATH = f"{CONVENE.parent}:{os.environ['PATH']}"
COLUMNS = 72
COLOUR = re.compile(r"\x1b\[\d+m")
HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b2J\x7f\u202eback\rover"
VOTE = """
    agents: {capabilities: [trio]}
    aggregation: {strategy: voting}
"""


class Screen:
    """The far end of a terminal that a command writes to."""

    def __init__(self, case, *words, streams=("stdout", "stderr"), **options):
        self.master, slave = pty.openpty()
        case.addCleanup(os.close, self.master)
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, COLUMNS, 0, 0))
        self.process = case.spawn(*words, **dict.fromkeys(streams, slave), **options)
        os.close(slave)
        self.bytes = b""

    @property
    def raw(self):
        return self.bytes.decode(errors="ignore")

    def _read(self):
        if not select.select([self.master], [], [], PATIENCE)[0]:
            raise AssertionError(f"the terminal stays at:\n{self.text}")
        try:
            self.bytes += os.read(self.master, 65536)
        except OSError:  # the command has closed it
            return False
        return True

    @property
    def text(self):
        """What a person sees: each carriage return starts its line again."""
        lines = COLOUR.sub("", self.raw).replace("\x1b[K", "").split("\r\n")
        return "\n".join(line.rsplit("\r", 1)[-1].rstrip() for line in lines)

    def await_text(self, pattern):
        while not re.search(pattern, self.text):
            if not self._read():
                raise AssertionError(f"{pattern} never showed in:\n{self.text}")

    def finish(self):
        while self._read():
            pass
        self.process.wait(PATIENCE)
        return self


class OnATerminal(Commands):
    @given(VOTE)
    def test_calls_show_as_they_end(self):
        gate = Gate()
        self.script(
            says("yes", 0.9, reasoning="long " * 40), self.after("a", says("no")), gate.then(says("yes"))
        )
        screen = Screen(self, "run", self.pattern, streams=["stderr"])
        screen.await_text(r'(?s)a +"yes" +0\.90.*…\n.*b +"no".*\nwaiting for c\Z')
        gate.open()
        lines = screen.finish().text.splitlines()
        self.assertEqual(lines[-2], 'main  "yes" won the majority (yes 67%, no 33%), confidence 0.67')
        self.assertRegex(lines[-1], "^completed after .*, 3 calls$")
        self.assertNotIn("waiting", screen.text)
        self.assertEqual(max(len(line) for line in lines[1:]), COLUMNS)
        self.assertEqual(json.loads(screen.process.stdout.read())["result"], "yes")

    @given("steps: [{set: {a: 1}}]\noutput: $input")
    def test_json_is_indented(self):
        value = {"a": [1, {"b": '{",:\\'}, [], {}], "c": 0.9}
        screen = Screen(self, "run", self.pattern, "--input", json.dumps(value), streams=["stdout"]).finish()
        self.assertEqual(screen.text, json.dumps(value, indent=2) + "\n")

    @given(VOTE)
    def test_colour_can_be_turned_off(self):
        self.assertRegex(Screen(self, "run", self.pattern).finish().raw, COLOUR)
        self.assertNotRegex(Screen(self, "run", self.pattern, NO_COLOR="1").finish().raw, COLOUR)
        self.assertNotIn("\x1b", Screen(self, "run", self.pattern, TERM="dumb").finish().raw)

    @given(VOTE + "    validation: {minConfidence: 0.9, fallback: {type: escalate}}\n", plain=VOTE)
    def test_other_peoples_text_cannot_drive_the_terminal(self):
        self.script(says(HOSTILE, reasoning=HOSTILE), says(HOSTILE), replies(400, HOSTILE))
        waiting = self.start(HOSTILE)
        self.await_escalations(waiting)
        run = self.execute(HOSTILE, "plain")["id"]
        self.api.post(
            "/v1/patterns", document(f"description: {json.dumps(HOSTILE)} # \u202e\n" + "agents: {}", "odd")
        ).expect(201)
        (self.folder / "in.jsonl").write_text("1\n")
        for words in (
            ["run", "plain"],
            ["run", "plain", "--json"],
            ["run", "plain", "--each", "in.jsonl"],
            ["runs", "show", run],
            ["runs", "show", waiting["id"]],
            ["runs", "watch", run],
            ["runs", "watch", run, "--json"],
            ["runs", "list"],
            ["escalations", "list"],
            ["patterns", "list"],
            ["patterns", "show", "odd"],
        ):
            with self.subTest(words):
                raw = Screen(self, *words, TERM="dumb").finish().raw.replace("\r\n", "\n")
                self.assertIn("title", raw)
                self.assertNotRegex(raw, "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
        shown = Screen(self, "run", "plain", streams=["stdout"]).finish().text
        self.assertEqual(json.loads(shown)["result"], HOSTILE)

    @given("agents: {capabilities: [a]}")
    def test_the_progress_bar(self):
        gate = Gate()
        (self.folder / "in.jsonl").write_text("1\n2\n3\n4\n")
        self.script(on_input(4, gate.then(echoes), on_input(2, fails, echoes)))
        screen = Screen(self, "run", self.pattern, "--each", "in.jsonl")
        screen.await_text(r"\n█{18}░{6} 3/4 .* left  1 failed\Z")
        gate.open()
        *rows, summary = screen.finish().text.splitlines()
        self.assertEqual([json.loads(row)["line"] for row in rows], [1, 2, 3, 4])
        self.assertRegex(summary, "^4 rows in .*: 3 completed, 1 failed$")


class Manual(Commands):
    agents = (*PANEL, *(agent(f"moderator{number}", "content-moderation") for number in (1, 2, 3)))

    @classmethod
    def prepare(cls, daemon):
        daemon.write("patterns/moderation.yaml", (TOP / "patterns/content-moderation.yaml").read_text())

    def test_the_examples_in_the_docs(self):
        self.script(**{f"moderator{number}": says("safe") for number in (1, 2, 3)})
        script = "".join(re.findall(r"```sh\n(.*?)```", (TOP / "docs/cli.md").read_text(), re.DOTALL))
        printed = self.cli("-ec", script, program="sh", PATH=SEARCH_PATH).stdout.splitlines()
        self.assertEqual([json.loads(line)["verdict"] for line in printed], ["safe"] * 3)
        rows = (self.folder / "verdicts.jsonl").read_text().splitlines()
        self.assertEqual([json.loads(row)["output"]["verdict"] for row in rows], ["safe"] * 2)

    def test_the_page_is_up_to_date(self):
        fresh = self.cli(CONVENE, program=TOP / "scripts/write-manual").stdout
        self.assertEqual((TOP / "man/convene.1").read_text(), fresh, "run `make manual`")
        self.assertEqual(
            self.cli("-kww", "-z", "-Tutf8", "-man", TOP / "man/convene.1", program="groff").stderr, ""
        )

    def test_the_page_and_the_docs_have_every_command(self):
        page = self.cli("-k", "-Tutf8", "-P-cbou", "-man", TOP / "man/convene.1", program="groff").stdout
        docs = (TOP / "docs/cli.md").read_text()
        for first in self.cli("--complete", "").stdout.split():
            seconds = re.findall("^[a-z]+$", self.cli("--complete", first, "").stdout, re.MULTILINE)
            is_group = self.cli(first, "--help").stdout.startswith("Usage: convene COMMAND")
            for command in [f"{first} {second}" for second in seconds] if is_group else [first]:
                self.assertIn(f"\n   convene {command} ", page)
                self.assertRegex(docs, f"`{command}[` ]")

    @given(VOTE)
    def test_what_is_offered(self):
        run = self.execute()["id"]
        for words, offers in [
            (["ru"], "run runs"),
            (["runs", "c"], "cancel"),
            (["run", "x", "--c"], "--concurrency --ca-file"),
            (["run", "--detach", "test_w"], self.pattern),
            (["run", "x", "--each", ""], ":files"),
            (["runs", "list", "--status", "c"], "completed cancelled"),
            (["runs", "show", run[:-1]], run),
            (["send", run, ""], ""),
            (["check", "a", ""], ":files"),
            (["nothing", ""], ""),
        ]:
            self.assertEqual(self.cli("--complete", *words).stdout.split(), offers.split(), words)

    def test_in_each_shell(self):
        scripts = TOP / "etc/completion"
        (self.folder / "functions").mkdir()
        (self.folder / "functions/_convene").symlink_to(scripts / "convene.zsh")
        (self.folder / "rows.jsonl").touch()
        (self.folder / "rc").write_text(f"source {scripts}/convene.bash; PS1=ready")
        (self.folder / ".zshrc").write_text(
            "fpath+=$PWD/functions; autoload compinit; compinit -uD; PS1=ready"
        )
        place = {"PATH": SEARCH_PATH, "HOME": str(self.folder)}
        for shell in (["bash", "--rcfile", "rc"], ["zsh", "-d"]):
            with self.subTest(shell[0]):
                streams = ("stdin", "stdout", "stderr")
                screen = Screen(self, "-c", *shell, program="setsid", streams=streams, **place)
                screen.await_text("ready")
                os.write(
                    screen.master, b"convene ru\b\besc\tres\t--conf\t1 --token-file ro\t\x01echo typed \n"
                )
                screen.await_text(
                    "\ntyped convene escalations resolve --confidence 1 --token-file rows.jsonl"
                )
        for typed, offer in (("escalations res", "resolve"), ("run x --each ro", "rows.jsonl")):
            script = f"source {scripts}/convene.fish; complete -C 'convene {typed}'"
            self.assertEqual(self.cli("-Nc", script, program="fish", **place).stdout.split(), [offer])
