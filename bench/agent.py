"""Starts the stand-in agent (agent.c), and HAProxy as its TLS front."""

import ssl
from dataclasses import dataclass
from pathlib import Path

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
