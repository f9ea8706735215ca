"""An HTTP client for the daemon's API."""

import contextlib
import functools
import http.client
import http.server
import json
import ssl
from dataclasses import dataclass, field
from urllib.parse import urlencode

from .basics import ADMIN, HOST, PATIENCE, WAIT


@dataclass
class Message:
    """An HTTP response, from the daemon or from a mock."""

    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def text(self):
        return self.body.decode(errors="replace")

    def expect(self, *statuses):
        """Checks the status and returns the parsed body, if there is one."""
        if self.status not in statuses:
            raise AssertionError(f"expected HTTP {statuses}, got {self.status}: {self.text[:2000]}")
        return self.json if self.body else None


def encode(body):
    """Bytes and text go as they are, None as nothing and anything else as JSON."""
    if body is None or isinstance(body, bytes):
        return body or b""
    return (body if isinstance(body, str) else json.dumps(body)).encode()


@dataclass
class Client:
    """Calls the daemon with one token. Keyword arguments are query parameters."""

    port: int
    token: str | None = ADMIN
    tls: ssl.SSLContext | None = None

    @contextlib.contextmanager
    def open(self, method, path, body=None, headers=None, **query):
        """Sends a request and yields its connection, leaving the response to the caller."""
        sent = {"Content-Type": "application/json"} if body is not None else {}
        if self.token:
            sent["Authorization"] = f"Bearer {self.token}"
        target = f"{path}?{urlencode(query)}".replace("+", "%20") if query else path
        connect = http.client.HTTPConnection
        if self.tls:
            connect = functools.partial(http.client.HTTPSConnection, context=self.tls)
        with contextlib.closing(connect(HOST, self.port, timeout=PATIENCE)) as connection:
            connection.request(method, target, encode(body) or None, sent | (headers or {}))
            yield connection

    def request(self, method, path, body=None, headers=None, **query):
        with self.open(method, path, body, headers, **query) as connection:
            response = connection.getresponse()
            return Message(response.status, response.read(), response.headers)

    get = functools.partialmethod(request, "GET")
    post = functools.partialmethod(request, "POST")
    put = functools.partialmethod(request, "PUT")
    delete = functools.partialmethod(request, "DELETE")

    @contextlib.contextmanager
    def stream(self, path, headers=None):
        """Yields an iterator over server-sent events, each a dict of its fields."""
        with self.open("GET", path, headers={"Accept": "text/event-stream"} | (headers or {})) as connection:
            response = connection.getresponse()
            kind = response.headers.get_content_type()
            if (response.status, kind) != (200, "text/event-stream"):
                raise AssertionError(f"expected an event stream, got HTTP {response.status} of {kind}")
            yield _server_sent_events(response)


def _server_sent_events(lines):
    fields = {}
    for line in lines:
        name, colon, value = line.decode().rstrip("\r\n").partition(":")
        if name:
            fields[name] = value.removeprefix(" ")
        elif not colon:
            if "data" in fields:
                yield fields
            fields = {}


def keyed(key):
    return None if key is None else {"Idempotency-Key": key}


@dataclass
class Party:
    """Uses a run's channels, as an API client or as an agent in the middle of its call."""

    client: Client
    base: str
    query: dict = field(default_factory=dict)

    def send(self, channel, value, key=None, **query):
        path = f"{self.base}/channels/{channel}/send"
        return self.client.post(path, {"value": value}, keyed(key), **self.query, **query)

    def recv(self, channel, key=None, **query):
        path = f"{self.base}/channels/{channel}/recv"
        return self.client.post(path, None, keyed(key), **self.query, **query)

    def tell(self, channel, value, key=None):
        """Sends a message, which must be accepted."""
        self.send(channel, value, key).expect(200)

    def hear(self, channel, key=None):
        """Waits for a message and returns its value."""
        return self.recv(channel, key, wait=WAIT).expect(200)["value"]
