"""Starts the programs in this folder, which are built on the protocols' own SDKs (`npm ci` in tests/e2e)."""

import json
import os
import subprocess
from pathlib import Path

from harness import HOST, PATIENCE, Client, eventually

FOLDER = Path(__file__).parent
# The SDKs take addresses and keys from the environment.
ENVIRONMENT = {"PATH": os.environ["PATH"]}


class Counterpart:
    """A server on loopback that lives as long as a test class."""

    def __init__(self, case, name, *arguments):
        command = ["node", FOLDER / f"{name}.mjs", *map(str, arguments)]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENVIRONMENT)
        case.addClassCleanup(process.communicate, timeout=PATIENCE)
        self.port = int(process.stdout.readline())
        self.url = f"http://{HOST}:{self.port}"
        self.api = Client(self.port)

    def seen(self, key):
        """The values of a key in the entries of its log that have it."""
        return [entry[key] for entry in self.api.get("/log").expect(200) if key in entry]

    def await_seen(self, key, value):
        eventually(lambda: value in self.seen(key), f"the counterpart to see {key} {value}")

    def clear(self):
        self.api.delete("/log").expect(200)


def node(*arguments, text=None):
    done = subprocess.run(
        ["node", *arguments], input=text, capture_output=True, text=True, env=ENVIRONMENT, check=False
    )
    if done.returncode:
        raise AssertionError(done.stdout + done.stderr)
    return done.stdout


def ask_sdks(function, argument):
    return json.loads(node(FOLDER / "ask_sdks.mjs", function, text=json.dumps(argument)))
