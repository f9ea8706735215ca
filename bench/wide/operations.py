"""What a daemon does besides running patterns. Each job gets a new daemon, and times itself by interface."""

import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..daemon import Daemon
from ..load import WORKLOADS, Workload, drive
from ..processes import BenchError, wait_for
from .interfaces import best_of, timed

Times = dict[str, float]


def _fill(daemon: Daemon, workload: Workload, runs: int) -> None:
    if drive(daemon.session, daemon, workload, 120, runs).runs != runs:
        raise BenchError(f"could not make {runs} runs")


def _long_run(daemon: Daemon, calls: int) -> str:
    daemon.add_pattern("each", "steps: [{forEach: {items: $input, steps: [capability: link-1]}}]")
    return str(daemon.start().run("each", list(range(calls)))["id"])


def event_pages(daemon: Daemon, size: int) -> Times:
    run_id = _long_run(daemon, size)

    def read() -> None:
        page: Any = {"events": [{"seq": 0}], "more": True}
        while page["more"]:
            page = daemon.api.request(f"/v1/runs/{run_id}/events?after={page['events'][-1]['seq']}")

    return {"HTTP": best_of(lambda: timed(read))}


def event_stream(daemon: Daemon, size: int) -> Times:
    run_id = _long_run(daemon, size)

    def read() -> None:
        if b"run.completed" not in daemon.api.text(f"/v1/runs/{run_id}/events", "text/event-stream"):
            raise BenchError("the stream ended early")

    return {
        "HTTP": best_of(lambda: timed(read)),
        "CLI": best_of(lambda: timed(lambda: daemon.command("runs", "watch", run_id))),
    }


def show(daemon: Daemon, size: int) -> Times:
    run_id = _long_run(daemon, size)
    return {
        "HTTP": best_of(lambda: timed(lambda: daemon.api.text(f"/v1/runs/{run_id}?include=input,calls"))),
        "CLI": best_of(lambda: timed(lambda: daemon.command("runs", "show", run_id))),
    }


def list_runs(daemon: Daemon, size: int) -> Times:
    _fill(daemon.start(), WORKLOADS["vote3"], size)

    def read() -> None:
        page = daemon.api.request("/v1/runs?limit=1000")
        while page["next"]:
            page = daemon.api.request(f"/v1/runs?limit=1000&cursor={page['next']}")

    return {
        "HTTP": best_of(lambda: timed(read)),
        "CLI": best_of(lambda: timed(lambda: daemon.command("runs", "list", f"--limit={size}"))),
    }


def recover(daemon: Daemon, size: int) -> Times:
    """From the start after kill -9 until every call is open again. On PostgreSQL a lease runs out first."""
    daemon.wait = "0s"
    daemon.config["agents"].append(
        {"id": "mute", "url": f"{daemon.agent.url}/delay/600000", "capabilities": ["mute"]}
    )
    daemon.config["leaseTimeout"] = "2s"
    daemon.add_pattern("ask", "agents: {capabilities: [mute]}")
    _fill(daemon.start(), Workload("open runs", "ask", 0, 64, expect='"running"'), size)
    daemon.stop(signal.SIGKILL)
    daemon.start()
    wait_for("recovery", lambda: f"convene_calls_open {size}\n".encode() in daemon.api.text("/metrics"))
    return {"HTTP": time.monotonic() - daemon.began}


def reload(daemon: Daemon, size: int) -> Times:
    """From SIGHUP until a pattern among many new ones can be fetched."""
    daemon.start()
    for number in range(size):
        daemon.add_pattern(f"new-{number}", "agents: {capabilities: [vote], min: 3}", folder="later")
    daemon.config["patterns"].append("later")
    daemon.write_config()
    began = time.monotonic()
    daemon.process.send_signal(signal.SIGHUP)
    wait_for("new pattern", lambda: daemon.api.request(f"/v1/patterns/new-{size - 1}"))
    return {"HTTP": time.monotonic() - began}


@dataclass(frozen=True)
class Operation:
    name: str
    unit: str
    small: int
    measure: Callable[[Daemon, int], Times]


OPERATIONS = [
    Operation("events in pages", "calls", 1000, event_pages),
    Operation("events as a stream", "calls", 1000, event_stream),
    Operation("show a run", "calls", 1000, show),
    Operation("list runs", "runs", 1000, list_runs),
    Operation("recovery", "open runs", 1000, recover),
    Operation("reload", "patterns", 500, reload),
]
