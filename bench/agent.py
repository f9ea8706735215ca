"""Starts the stand-in agent (agent.c), HAProxy as its TLS front, and slower agents written in Python."""

import json
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from .client import Client
from .processes import HOST, TOP, Session, free_ports, listening, wait_for


@dataclass(frozen=True)
class Agent:
    port: int

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def calls(self) -> int:
        return int(Client(self.port).request("/count"))


def start_agent(session: Session) -> Agent:
    port = free_ports()
    session.start(TOP / "build/bench/agent", port)
    wait_for("agent", lambda: listening(port))
    return Agent(port)


def start_scripted_agent(session: Session, reply: Callable[[Any], tuple[int, bytes]]) -> str:
    """Returns the URL of an agent that answers each task with the status and body that `reply` gives."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            status, body = reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(body)

    server = session.stack.enter_context(ThreadingHTTPServer((HOST, 0), Handler))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    session.stack.callback(server.shutdown)
    return f"http://{HOST}:{server.server_port}/"


def start_tls_front(session: Session, agent: Agent, alpn: str) -> tuple[str, Path]:
    """Returns the front's URL and a CA file: the system's bundle, as costly to load, with its certificate."""
    port = free_ports()
    certificate, bundle, config = (session.folder / f"front-{port}.{kind}" for kind in ("pem", "ca", "cfg"))
    session.start(
        *["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"],
        *["-subj", "/CN=bench", "-addext", f"subjectAltName=IP:{HOST}"],
        *["-out", certificate, "-keyout", f"{certificate}.key"],
    ).wait()
    system = Path(ssl.get_default_verify_paths().openssl_cafile)
    bundle.write_text(system.read_text() + certificate.read_text())
    config.write_text(f"""
        global
            nbthread 1
            maxconn 4000
        listen front
            mode http
            timeout connect 10s
            timeout client 5m
            timeout server 5m
            http-reuse always
            bind {HOST}:{port} ssl crt {certificate} alpn {alpn}
            server agent {HOST}:{agent.port}\n""")
    session.start("/usr/sbin/haproxy", "-db", "-f", config)
    wait_for("TLS front", lambda: listening(port))
    return f"https://{HOST}:{port}", bundle
