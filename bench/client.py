"""A small JSON client for servers on loopback."""

import contextlib
import http.client
import json
from dataclasses import dataclass
from typing import Any

from .processes import HOST, BenchError

PATIENCE_S = 300


class RefusedError(BenchError, http.client.HTTPException):
    """The status was not 2xx."""


@dataclass(frozen=True)
class Client:
    port: int
    token: str = ""

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(HOST, self.port, timeout=PATIENCE_S)

    def send(
        self, link: http.client.HTTPConnection, path: str, body: object = None, accept: str = "*/*"
    ) -> None:
        """A POST of the body, or a GET if there is none."""
        headers = {"Content-Type": "application/json", "Accept": accept}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        if body is None:
            link.request("GET", path, headers=headers)
        else:
            link.request("POST", path, json.dumps(body).encode(), headers)

    def request(self, path: str, body: object = None) -> Any:
        with contextlib.closing(self.connect()) as link:
            self.send(link, path, body)
            return receive(link)

    def text(self, path: str, accept: str = "*/*") -> bytes:
        with contextlib.closing(self.connect()) as link:
            self.send(link, path, accept=accept)
            return _read(link.getresponse())


def _read(response: http.client.HTTPResponse) -> bytes:
    body = response.read()
    if response.status >= 300:
        raise RefusedError(f"HTTP {response.status}: {body[:500].decode(errors='replace')}")
    return body


def receive(link: http.client.HTTPConnection) -> Any:
    body = _read(response := link.getresponse())
    return json.loads(body) if "json" in response.headers.get_content_type() else None
