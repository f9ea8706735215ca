"""What the example agents share: a server for convene's native protocol, and a client for channels."""

import contextlib
import itertools
import json
import urllib.request
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Task = dict[str, Any]
Answer = dict[str, Any]
Agent = Callable[[Task], Answer]

# Callbacks go straight to the daemon, whatever proxy the environment names.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def server(agents: dict[str, Agent], port: int) -> ThreadingHTTPServer:
    """Makes a server on loopback at which POST /NAME calls agents[NAME]."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            task = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if agent := agents.get(self.path.removeprefix("/")):
                self.reply(200, agent(task))
            else:
                self.reply(404, {"error": f"the agents here are {', '.join(agents)}"})

        def reply(self, status: int, answer: Answer) -> None:
            body = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def handle(self) -> None:
            with contextlib.suppress(ConnectionError):  # the daemon has closed the call
                super().handle()

        def log_message(self, format: str, *args: object) -> None:
            pass

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


class Channel:
    """One of the run's channels, used in the middle of a call.

    Its operations are numbered. If the daemon restarts and sends the task again, the agent repeats them
    under the same keys, so no message is sent twice or lost.
    """

    def __init__(self, task: Task, name: str) -> None:
        self._url = f"{task['callback']['url']}/channels/{name}"
        self._token = task["callback"]["token"]
        self._keys = (f"{name}-{number}" for number in itertools.count())

    def _post(self, operation: str, body: bytes) -> bytes:
        headers = {"Authorization": f"Bearer {self._token}", "Idempotency-Key": next(self._keys)}
        with OPENER.open(urllib.request.Request(f"{self._url}/{operation}", body, headers)) as response:
            return bytes(response.read())

    def send(self, value: Any) -> None:
        self._post("send", json.dumps({"value": value}).encode())

    def recv(self, wait: str = "30s") -> Any:
        if not (reply := self._post(f"recv?wait={wait}", b"")):
            raise TimeoutError(f"no message came within {wait}")
        return json.loads(reply)["value"]
