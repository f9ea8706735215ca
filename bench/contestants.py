"""Starts convene or one of its peers on loopback, each as well tuned as we know how."""

import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from .agent import Agent, start_agent
from .client import Client
from .daemon import Daemon
from .install import ENVIRONMENT, install
from .postgres import Postgres
from .processes import HOST, Session, free_ports, listening, wait_for

# Each with the setting that decides how durable it is.
PEERS = {
    "restate": "syncs its log on each commit",
    "dbos": "PostgreSQL with its default, synchronous commits",
    "langgraph": "SQLite checkpoints, not synced, as it ships",
    "langgraph-fsync": "SQLite checkpoints, synchronous=FULL",
    "temporal": "development server on SQLite, synchronous=FULL",
    "plain": "Node.js alone, storing nothing",
}
RIVALS = ["restate", "dbos", "langgraph", "temporal"]


@dataclass
class Peer:
    """Takes requests on its API's port, and may use the three ports after it."""

    api: Client
    agent: Agent
    pids: list[int] = field(default_factory=list)
    began: float = field(default_factory=time.monotonic)

    def path(self, workflow: str) -> str:
        return f"/bench/{workflow}"


def _start_restate(session: Session, home: Path, peer: Peer) -> None:
    port = peer.api.port
    program = next(home.glob("node_modules/@restatedev/restate-server-*/bin/restate-server"))
    partitions = os.environ.get("RESTATE_DEFAULT_NUM_PARTITIONS", os.cpu_count())  # it ships with 24
    addresses = {
        "RESTATE_INGRESS__BIND_ADDRESS": f"{HOST}:{port}",
        "RESTATE_ADMIN__BIND_ADDRESS": f"{HOST}:{port + 1}",
    }
    server = session.start(
        *[program, "--no-logo", "--listen-mode=tcp", f"--bind-ip={HOST}", f"--advertised-host={HOST}"],
        *[f"--bind-port={port + 2}", "--log-filter=warn", f"--default-num-partitions={partitions}"],
        env=ENVIRONMENT | addresses,
    )
    peer.pids.append(server.pid)


def _start_temporal(session: Session, home: Path, peer: Peer) -> None:
    port = peer.api.port
    settings = [
        "frontend.enableServerVersionCheck=false",
        "frontend.namespaceCount=10000",
        "matching.numTaskqueueReadPartitions=1",
        "matching.numTaskqueueWritePartitions=1",
        "system.enableActivityEagerExecution=true",
        "system.enableEagerWorkflowStart=true",
    ]
    server = session.start(
        *[home / "cli/bin/temporal", "server", "start-dev", "--headless", "--log-level=error"],
        *["--disable-config-file", "--disable-config-env", f"--ip={HOST}", f"--port={port + 1}"],
        *[f"--http-port={port + 2}", f"--metrics-port={port + 3}", "--db-filename=temporal.db"],
        *["--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=FULL"],
        *[f"--dynamic-config-value={setting}" for setting in settings],
        env=ENVIRONMENT,
    )
    peer.pids.append(server.pid)
    wait_for("Temporal server", lambda: listening(port + 1))


SERVERS = {"restate": _start_restate, "temporal": _start_temporal}


def start_contestant(session: Session, name: str) -> Daemon | Peer:
    return Daemon(session).start() if name == "convene" else start_peer(session, name)


def start_peer(session: Session, name: str, database: str = "") -> Peer:
    """DBOS gets a PostgreSQL server of its own, unless it is given a database's URL."""
    product, _, variant = name.partition("-")
    home, agent = install(product), start_agent(session)
    peer = Peer(Client(free_ports(4)), agent)
    if product in SERVERS:
        SERVERS[product](session, home, peer)
    if product == "dbos" and not database:
        postgres = Postgres(session)
        database, peer.began = postgres.url, postgres.began
        peer.pids.append(postgres.pid)
    settings = {"PORT": str(peer.api.port), "AGENT_PORT": str(agent.port), "VARIANT": variant}
    flags = ["--max-semi-space-size=64"] if product == "langgraph" else []  # faster, for more memory
    environment = ENVIRONMENT | settings | {"RESTATE_LOGGING": "WARN", "DATABASE_URL": database}
    peer.pids.append(session.start("node", *flags, home / f"{product}.js", env=environment).pid)
    return peer
