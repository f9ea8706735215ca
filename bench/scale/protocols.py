"""What a vote costs over OpenAI's protocol and over HTTPS, compared with the native protocol in the clear."""

import statistics
from collections.abc import Iterator

from ..agent import start_agent, start_tls_front
from ..daemon import Daemon, voters
from ..load import WORKLOADS, drive
from ..processes import Session
from . import Figure


def measure(session: Session) -> Iterator[Figure]:
    agent = start_agent(session)

    def daemon_calling(url: str, **settings: object) -> Daemon:
        daemon = Daemon(session, agent)
        daemon.config["agents"] = voters("vote", url, **settings)
        drive(session, daemon.start(), WORKLOADS["vote3"], 0.5)
        return daemon

    def over_tls(alpn: str) -> Daemon:
        url, bundle = start_tls_front(session, agent, alpn)
        return daemon_calling(url, tls={"ca": str(bundle)})

    def cpu(daemon: Daemon) -> float:
        return drive(session, daemon, WORKLOADS["vote3"], 1).cpu_ms_per_run

    native = daemon_calling(agent.url)
    for what, daemon, limit in (
        (
            "openai",
            daemon_calling(f"{agent.url}/openai", protocol="openai", model="bench", apiKey="bench-" * 8),
            1.3,
        ),
        ("HTTPS, HTTP/1.1", over_tls("http/1.1"), 1.5),
        ("HTTPS, HTTP/2", over_tls("h2"), 1.5),
    ):
        ratio = statistics.median(cpu(daemon) / cpu(native) for _ in range(3))
        yield Figure(f"vote3's CPU per run over {what}", ratio, "x", at_most=limit)
