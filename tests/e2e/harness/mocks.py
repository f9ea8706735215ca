"""Scripted agents, all played by one HTTP server."""

import http.client
import http.server
import itertools
import json
import select
import sys
import threading
import time
from urllib.parse import urlsplit

from .basics import HOST, eventually
from .client import Client, Message, Party, encode


class HangUp(ConnectionError):
    """Ends a call without a reply."""


class Task:
    """One request that a mock received. Indexing reads its JSON body."""

    def __init__(self, path, headers, body, connection):
        self.path, self.headers, self.body = path, headers, body
        self.mock = path.split("/")[1]
        self.json = json.loads(body)
        self.arrived = time.monotonic()
        self.closed = False  # by the daemon, while the task was held
        self.abandoned = False  # its test is over
        self._connection = connection

    def __getitem__(self, key):
        return self.json[key]

    def hold(self, until):
        """Keeps the call open until until() is true, or the daemon closes the connection."""
        poller = select.poll()
        poller.register(self._connection, select.POLLIN)
        while not until():
            self.closed = bool(poller.poll(5))
            if self.closed or self.abandoned:
                raise HangUp

    def await_closed(self):
        eventually(lambda: self.closed, f"the daemon to close its call to {self.mock}")

    @property
    def callback(self):
        url = urlsplit(self["callback"]["url"])
        if url.hostname != HOST:
            raise AssertionError(f"the callback is not on {HOST}: {url.geturl()}")
        return Party(Client(url.port, self["callback"]["token"]), url.path)

    def deliver(self, result, **answer):
        """Posts the answer of a long task."""
        callback = self.callback
        return callback.client.post(f"{callback.base}/result", {"result": result, **answer})


# A behaviour is a function from a Task to a Message, or to a dict, which is sent as JSON with status 200.


def computes(function, confidence=1.0, **more):
    """Answers with function(input)."""
    return lambda task: {"result": function(task["input"]), "confidence": confidence, **more}


def says(result, confidence=1.0, **more):
    return computes(lambda _: result, confidence, **more)


def replies(status, body=None, headers=None):
    return lambda _: Message(status, encode(body), headers or {})


def bare(result):
    """Answers without stating a confidence."""
    return replies(200, {"result": result})


def in_turn(*behaviours):
    """One behaviour for each call, the last one repeating."""
    turns = itertools.count()
    return lambda task: behaviours[min(next(turns), len(behaviours) - 1)](task)


def when(condition, behaviour):
    """Holds each call until condition(task) is true."""

    def held(task):
        task.hold(lambda: condition(task))
        return behaviour(task)

    return held


def on_input(value, behaviour, otherwise):
    return lambda task: (behaviour if task["input"] == value else otherwise)(task)


def hangs_up(_):
    raise HangUp


echoes = computes(lambda value: value)
fails = replies(400, {"error": "scripted failure"})  # for good: 400 is not retried
accepts = replies(202)
hangs = when(lambda _: False, echoes)


class Gate:
    """Holds calls until the test opens it."""

    def __init__(self):
        self._opened = threading.Event()

    def open(self):
        self._opened.set()

    def then(self, behaviour):
        return when(lambda _: self._opened.is_set(), behaviour)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        if len(body) < length:
            raise HangUp
        reply = self.server.answer(Task(self.path, self.headers, body, self.connection))
        if not isinstance(reply, Message):
            reply = Message(200, encode(reply))
        headers = {"Content-Type": "application/json", "Content-Length": len(reply.body)} | reply.headers
        lines = [f"HTTP/1.1 {reply.status} Scripted", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
        self.wfile.write("\r\n".join(lines).encode() + reply.body)

    def log_message(self, *_):
        pass


class Mocks(http.server.ThreadingHTTPServer):
    """Plays every remote endpoint: /NAME behaves as scripted for NAME, and echoes by default."""

    request_queue_size = 1024

    def __init__(self):
        super().__init__((HOST, 0), _Handler)
        self.behaviours, self.tasks, self.errors = {}, [], []
        self._past_runs = set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, name):
        return f"http://{HOST}:{self.server_port}/{name}"

    def answer(self, task):
        if isinstance(task.json, dict) and task.json.get("runId") in self._past_runs:
            return fails(task)
        behaviour = self.behaviours.get(task.mock, echoes)  # before the test can see the task and move on
        self.tasks.append(task)
        return behaviour(task)

    def reset(self, past_runs):
        """Forgets a test, and keeps the stragglers of its runs out of the next one."""
        self._past_runs.update(past_runs)
        tasks, errors = self.tasks, self.errors
        self.behaviours, self.tasks, self.errors = {}, [], []
        for task in tasks:
            task.abandoned = True
        if errors:
            raise AssertionError(f"a mock's behaviour failed: {errors[0]!r}") from errors[0]

    def handle_error(self, *_):
        if not isinstance(sys.exception(), ConnectionError | http.client.IncompleteRead):
            self.errors.append(sys.exception())

    def close(self):
        self.shutdown()
        self.server_close()


def agent(name, *capabilities, **settings):
    """The config of an agent played by the mocks. Its name is also one of its capabilities."""
    return {"id": name, "capabilities": [name, *capabilities], **settings}


def token(name, *scopes, **settings):
    return {"name": name, "scopes": list(scopes), "token": f"{name}-token-0123456789abcdef", **settings}


PANEL = (
    agent("a", "five", "four", "trio", "pair"),
    agent("b", "five", "four", "trio", "pair"),
    agent("c", "five", "four", "trio"),
    agent("d", "five", "four"),
    agent("e", "five"),
)
