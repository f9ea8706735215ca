"""Open event streams are cheap, and a reader that stalls can't fill the daemon's memory."""

import contextlib
import secrets
import socket
import statistics
import time
from collections.abc import Iterator

from ..daemon import Daemon
from ..load import WORKLOADS, drive
from ..processes import HOST, BenchError, Session
from . import Figure

STREAMS = 2000
STALLED = 10
CHATTER = """
channels:
  go: {external: true}
  news: {mode: value}
steps:
  - recv: {channel: go}
  - loop:
      maxIterations: 2000
      steps: [{send: {channel: news, value: "{{ $iteration }} {{ $input }}"}}, {capability: link-1, input: 1}]
"""


@contextlib.contextmanager
def following(daemon: Daemon, run_ids: list[str]) -> Iterator[None]:
    """Keeps a stream open on each run, and reads no more than its status line."""
    with contextlib.ExitStack() as stack:
        for run_id in run_ids:
            link = stack.enter_context(socket.socket())
            link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            link.settimeout(30)
            link.connect((HOST, daemon.api.port))
            head = f"Host: {HOST}\r\nAccept: text/event-stream\r\nAuthorization: Bearer {daemon.api.token}"
            link.sendall(f"GET /v1/runs/{run_id}/events HTTP/1.1\r\n{head}\r\n\r\n".encode())
            if (status := link.recv(12)) != b"HTTP/1.1 200":
                raise BenchError(f"a stream was refused: {status!r}")
        yield


def slowdown(daemon: Daemon) -> float:
    """In percent, from the median of several pairs of rounds."""
    run_ids = [daemon.submit("nap")["id"] for _ in range(STREAMS)]
    ratios = []
    for _ in range(5):
        alone = drive(daemon.session, daemon, WORKLOADS["vote3"], 1)
        with following(daemon, run_ids):
            ratios.append(drive(daemon.session, daemon, WORKLOADS["vote3"], 1).runs_per_s / alone.runs_per_s)
        time.sleep(0.2)  # for the daemon to close them
    return 100 * (1 - statistics.median(ratios))


def chatter_peak_mb(daemon: Daemon, readers: int) -> tuple[str, float]:
    """Makes 64 MB of events while readers stall. Returns the run's id and the daemon's peak memory."""
    daemon.stop()
    run_id = daemon.start().submit("chatter", secrets.token_hex(16_000))["id"]
    with following(daemon, [run_id] * readers):
        daemon.api.request(f"/v1/runs/{run_id}/channels/go/send", {"value": True})
        if (run := daemon.api.request(f"/v1/runs/{run_id}?wait=2m"))["status"] != "completed":
            raise BenchError(f"the run is {run['status']}: {run['error']}")
        return run_id, daemon.peak_memory_mb()


def measure(session: Session) -> Iterator[Figure]:
    daemon = Daemon(session)
    daemon.add_pattern("nap", "steps: [{sleep: 1d}]")
    daemon.add_pattern("chatter", CHATTER)
    yield Figure("vote3 slowed by 2,000 open streams", slowdown(daemon.start()), "%", at_most=10)

    _, unwatched = chatter_peak_mb(daemon, 0)
    run_id, watched = chatter_peak_mb(daemon, STALLED)
    yield Figure(
        "per reader that stalls during 64 MB of events", (watched - unwatched) / STALLED, "MB", at_most=4
    )

    daemon.stop()
    before = daemon.start().memory_mb()
    with following(daemon, [run_id] * STALLED):
        time.sleep(1)
        each = (daemon.peak_memory_mb() - before) / STALLED
    yield Figure("per reader that stalls after them", each, "MB", at_most=4)
