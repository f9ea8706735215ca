"""What the tests of the API share."""

import http.client
import json
import socket
import subprocess
import unittest
from pathlib import Path

from harness import ADMIN, HOST, PATIENCE, Case, Message
from harness.client import encode

FOLDER = Path(__file__).parent
TOP = FOLDER.parents[1]
SOLO = "agents: {capabilities: [a]}"


def node(script, request):
    """Gives a script beside this file some JSON, and returns the JSON that it prints."""
    if not (FOLDER / "node_modules").exists():
        raise unittest.SkipTest("run `npm ci` in tests/e2e")
    done = subprocess.run(
        ["node", FOLDER / script], input=encode(request), capture_output=True, timeout=2 * PATIENCE
    )
    if done.returncode:
        raise AssertionError(done.stderr.decode())
    return json.loads(done.stdout)


def operations(document):
    """The method, the path and the description of each operation of an OpenAPI document."""
    return [
        (method.upper(), path, operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]


def head(method, path, **headers):
    """The start of a request with the admin's token."""
    fields = {"Host": HOST, "Authorization": f"Bearer {ADMIN}"} | headers
    lines = [f"{method} {path} HTTP/1.1", *(f"{k.replace('_', '-')}: {v}" for k, v in fields.items()), "", ""]
    return "\r\n".join(lines).encode()


def read_reply(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return Message(response.status, response.read(), response.headers)


class ServerCase(Case):
    """For tests that need sockets or daemons of their own."""

    def spare_daemon(self, **config):
        daemon = self.new_daemon()
        self.addCleanup(daemon.close)
        daemon.config |= config
        return daemon

    def connect(self, daemon, sent=b""):
        connection = self.enterContext(socket.create_connection((HOST, daemon.port), PATIENCE))
        connection.sendall(sent)
        return connection

    def metric(self, daemon, name):
        lines = daemon.api.get("/metrics").text.splitlines()
        return next((float(line.split()[-1]) for line in lines if line.startswith(f"convene_{name} ")), None)
