"""What a message costs, between two paths of a pattern and between two agents."""

import contextlib
import queue
import sqlite3
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..agent import start_scripted_agent
from ..client import Client, receive
from ..daemon import Daemon
from ..processes import BenchError, Session
from . import Figure, growth

SAMPLES = 300
PING_PONG = """
channels: {talk: {mode: queue}}
steps:
  - fork:
      paths:
        - loop:
            maxIterations: %(passes)d
            steps: [{send: {channel: talk, value: $iteration}}, {recv: {channel: talk}}]
        - loop:
            maxIterations: %(passes)d
            steps: [{recv: {channel: talk}}, {send: {channel: talk, value: $previous}}]
"""
TWO_AGENTS = """
channels: {talk: {mode: queue}}
steps: [{fork: {paths: [{capability: talker}, {capability: talker}]}}]
"""

Callback = tuple[Client, str]


def start_talkers(session: Session, callbacks: "queue.Queue[Callback]") -> str:
    """Returns the URL of an agent that accepts each task as a long one and hands over its callback."""

    def accept(task: Any) -> tuple[int, bytes]:
        url = urlsplit(task["callback"]["url"])
        callbacks.put((Client(url.port or 80, task["callback"]["token"]), f"{url.path}/channels/talk"))
        return 202, b""

    return start_scripted_agent(session, accept)


def commit_times(folder: Path) -> Iterator[float]:
    """Seconds that a small synced SQLite commit takes on this disk, again and again."""
    with contextlib.closing(sqlite3.connect(folder / "commits.db", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE log (entry)")
        while True:
            began = time.perf_counter()
            database.execute("INSERT INTO log VALUES (randomblob(200))")
            yield time.perf_counter() - began


def delivery_times(sender: Callback, receiver: Callback) -> Iterator[float]:
    """Seconds from the start of a send to the reply to a recv that was waiting, again and again."""
    with (
        contextlib.closing(sender[0].connect()) as outward,
        contextlib.closing(receiver[0].connect()) as inward,
    ):
        while True:
            receiver[0].send(inward, f"{receiver[1]}/recv?wait=10s", {})
            time.sleep(0.003)
            began = time.perf_counter()
            sender[0].send(outward, f"{sender[1]}/send", {"value": began})
            message, ended = receive(inward), time.perf_counter()
            receive(outward)
            if not message or message["value"] != began:
                raise BenchError(f"sent {began}, but received {message}")
            yield ended - began


def measure(session: Session) -> Iterator[Figure]:
    callbacks: queue.Queue[Callback] = queue.Queue()
    daemon = Daemon(session)
    talker = {"id": "talker", "url": start_talkers(session, callbacks), "capabilities": ["talker"]}
    daemon.config["agents"].append(talker)
    for messages in (1000, 10_000):
        daemon.add_pattern(f"talk-{messages}", PING_PONG % {"passes": messages // 2})
    daemon.add_pattern("two-agents", TWO_AGENTS)
    daemon.start()
    yield from growth(
        daemon, "two paths, 10,000 messages over 1,000", ("talk-1000", None), ("talk-10000", None)
    )

    daemon.submit("two-agents")
    deliveries = delivery_times(callbacks.get(timeout=10), callbacks.get(timeout=10))
    commits = commit_times(session.folder)
    pairs = [(next(deliveries), next(commits)) for _ in range(SAMPLES)]
    delivery_ms, commit_ms = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
    yield Figure(
        f"agent to agent, beyond one commit of {commit_ms:.2f} ms", delivery_ms - commit_ms, "ms", at_most=1
    )
