"""Runs the command line against a class's daemon."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from .basics import ADMIN, CONVENE, HOST, PATIENCE
from .case import Case


@contextlib.contextmanager
def refusing_url():
    """Holds a port on which nothing listens."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield f"http://{HOST}:{held.getsockname()[1]}"


class Commands(Case):
    """Each test works in a folder of its own. Keyword arguments in capitals are environment variables."""

    def setUp(self):
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="convene-")))

    def spawn(self, *words, program=CONVENE, **options):
        environment = os.environ | {
            "CONVENE_URL": f"http://{HOST}:{self.daemon.port}",
            "CONVENE_TOKEN": ADMIN,
            "NO_COLOR": "",
            "TERM": "xterm",
        }
        environment |= {name: options.pop(name) for name in list(options) if name.isupper()}
        defaults = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | {"cwd": self.folder}
        # A suite that a script started in the background would pass on an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        process = subprocess.Popen([program, *words], env=environment, encoding="utf-8", **defaults | options)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def cli(self, *words, status=0, stdin="", **options):
        process = self.spawn(*words, **options)
        stdout, stderr = process.communicate(stdin, PATIENCE)
        self.assertEqual(process.returncode, status, f"{words}: {stderr}")
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def cli_json(self, *words, **options):
        return json.loads(self.cli(*words, **options).stdout)

    def assert_refused(self, words, status, *hints, **options):
        """Expects one line, on standard error."""
        done = self.cli(*words, status=status, **options)
        self.assertEqual(done.stdout, "")
        self.assertRegex(done.stderr, r"\Aconvene: .+\n\Z")
        for hint in hints:
            self.assertIn(hint, done.stderr)
