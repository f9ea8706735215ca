"""The examples in the README and the docs are valid, and the README's commands do what it says."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

from harness import CONVENE, HOST, PATIENCE, Daemon, Mocks, eventually, free_port, replies

TOP = Path(__file__).resolve().parents[2]
README = TOP / "README.md"
PAGES = [README, *sorted((TOP / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
CONFIG_KEYS = {
    "listen",
    "publicUrl",
    "database",
    "patterns",
    "tokens",
    "webhooks",
    "tls",
    "retention",
    "limits",
}


def blocks(text, language):
    """The line and the text of each code block in that language."""
    return [
        (text.count("\n", 0, match.start()) + 1, textwrap.dedent(match[3]))
        for match in FENCE.finditer(text)
        if match[2] == language
    ]


def readme_block(heading, language):
    section = README.read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    [(_, text)] = blocks(section, language)
    return text


def json_values(text):
    values, text = [], text.strip()
    while text:
        value, end = json.JSONDecoder().raw_decode(text)
        values.append(value)
        text = text[end:].strip()
    return values


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, *command, folder=None, **environment):
        """Runs a command, which must succeed, and returns its output."""
        inherited = {key: value for key, value in os.environ.items() if key != "CONVENE_TOKEN"}
        done = subprocess.run(
            command,
            cwd=folder or self.folder,
            env=inherited | {"no_proxy": "*"} | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE,
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout


class Pages(InFolder):
    def check(self, text):
        (self.folder / "example.yaml").write_text(text)
        self.call(CONVENE, "check", "example.yaml")

    def examples(self, wanted):
        found = [
            (f"{page.name}:{line}", text)
            for page in PAGES
            for line, text in blocks(page.read_text(), "yaml")
            if wanted(set(re.findall(r"^(\w+):", text, re.MULTILINE)), text)
        ]
        self.assertTrue(found)
        return found

    def test_every_complete_pattern_passes_the_check(self):
        for place, text in self.examples(lambda keys, _: {"name", "version"} <= keys):
            with self.subTest(place):
                self.check(text)

    def test_every_config_passes_the_check(self):
        def is_config(keys, text):
            lists_agents = re.search(r"^agents:.*\n(\s*#.*\n)*\s*- ", text, re.MULTILINE)
            return "tests" not in keys and (keys & CONFIG_KEYS or lists_agents)

        for place, text in self.examples(is_config):
            with self.subTest(place):
                self.check(text)

    def test_links_lead_to_files(self):
        for page in PAGES:
            prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
            for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
                with self.subTest(f"{page.name}: {target}"):
                    self.assertTrue((page.parent / target).exists())

    def test_the_readme_lists_every_page(self):
        listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", README.read_text(), re.MULTILINE)
        self.assertCountEqual(listed, [page.name for page in PAGES[1:]])


class Demo(InFolder):
    def command(self, *words):
        return [sys.executable, "-B", TOP / "examples/demo.py", *words]

    def demo(self, *words):
        return self.call(*self.command("--port", str(free_port()), *words), CONVENE=str(CONVENE))

    def test_it_prints_what_the_readme_shows(self):
        [(_, shown)] = blocks(README.read_text(), "text")
        self.assertIn(shown.split("; took")[0], self.demo())

    def test_it_judges_the_text_given(self):
        self.assertRegex(self.demo('You idiot, "$USER"'), "verdict +unsafe")
        self.assertRegex(self.demo("I will hurt you"), "verdict +unsafe")
        self.assertRegex(self.demo("I will never hurt you"), "verdict +safe")

    def test_the_writer_follows_the_reviewer_in_both_patterns(self):
        outputs = re.findall(r"output +(\{.*?\})", " ".join(self.demo("dual-agent", "tea").split()))
        revised = "We are pleased to announce tea. To use it, sign in. It is open to everyone now."
        self.assertEqual([json.loads(output)["text"] for output in outputs], [revised] * 2)

    def start(self, port, *command):
        """Starts a server, and waits until it listens."""
        quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        environment = os.environ | {"CONVENE": str(CONVENE)}
        process = self.enterContext(subprocess.Popen(command, cwd=self.folder, env=environment, **quiet))
        self.addCleanup(process.terminate)

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex((HOST, port)) == 0

        eventually(listening, f"port {port}")
        return process

    def test_the_readmes_curl_commands_and_agent_work_beside_it(self):
        port, agent_port = free_port(), free_port()

        def local(heading, language):
            return readme_block(heading, language).replace("7420", str(port)).replace("9002", str(agent_port))

        demo = self.start(port, *self.command("--port", str(port), "--stay", "hello"))
        self.assertTrue(any(b"Ctrl-C" in line for line in demo.stdout))
        self.start(agent_port, sys.executable, "-c", local("An agent of your own", "python"))
        script = local("Submit and poll", "sh") + local("An agent of your own", "sh")
        polled, awaited, *_, counted = json_values(self.call("bash", "-ec", script))
        self.assertEqual(polled["id"], awaited["id"])
        self.assertEqual(awaited["output"]["verdict"], "safe")
        self.assertEqual(counted["output"], {"result": 3, "confidence": 1})


class ThreeModels(InFolder):
    def test_the_readmes_config_gets_a_vote_from_mocks_of_its_models(self):
        mocks, daemon = Mocks(), Daemon()
        self.addCleanup(mocks.close)
        self.addCleanup(daemon.close)
        safe, unsafe = (json.dumps({"result": result, "confidence": 0.9}) for result in ("safe", "unsafe"))

        def completion(text):
            message = {"role": "assistant", "content": text}
            return replies(200, {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})

        message = {"type": "message", "content": [{"type": "text", "text": safe}], "stop_reason": "end_turn"}
        mocks.behaviours = {
            "gpt": completion(safe),
            "claude": replies(200, message),
            "llama": completion(unsafe),
        }
        urls = map(mocks.url, mocks.behaviours)
        config = re.sub(r"(?<=url: )\S+", lambda _: next(urls), readme_block("Three models vote", "yaml"))
        daemon.write("patterns/moderation.yaml", (TOP / "patterns/content-moderation.yaml").read_text())
        daemon.flags = ["--config", daemon.write("models.yaml", config), "--listen", f"{HOST}:{daemon.port}"]
        daemon.flags += ["--database", daemon.folder / "convene.db"]
        daemon.environment = {"OPENAI_API_KEY": "key-of-a-mock", "ANTHROPIC_API_KEY": "key-of-another-mock"}
        daemon.start()

        command = readme_block("Three models vote", "sh").replace("build/convene", str(CONVENE))
        output = self.call(
            "bash", "-ec", command, folder=daemon.folder, CONVENE_URL=f"http://{HOST}:{daemon.port}"
        )
        self.assertEqual(json.loads(output)["verdict"], "safe")
        self.assertCountEqual([task.mock for task in mocks.tasks], mocks.behaviours)
