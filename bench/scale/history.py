"""A million finished runs in the store cost no more than ten thousand."""

import functools
import statistics
import time
from collections.abc import Callable, Iterator

from ..daemon import Daemon
from ..load import WORKLOADS, Workload, drive
from ..processes import Session
from . import Figure

FEW, MANY = 10_000, 1_000_000
PAGE = 50
PLAIN = Workload("runs without calls", "plain", calls=0, connections=256, expect='"completed"')


class History:
    """A daemon whose oldest runs are the rare ones, so that a filter which scans would have far to go."""

    def __init__(self, session: Session, runs: int) -> None:
        self.daemon = daemon = Daemon(session)
        daemon.add_pattern("plain", "steps: [{set: {copy: $input}}]")
        daemon.add_pattern("rare", "steps: [{if: $input, fail: as asked}]")
        daemon.start()
        self.oldest = [daemon.api.request(daemon.path("rare"), {"input": n < PAGE}) for n in range(2 * PAGE)]
        for workload, share in ((WORKLOADS["vote3"], runs // 10), (PLAIN, runs - runs // 10)):
            left = share
            while left:
                left -= drive(session, daemon, workload, 60, max_runs=left).runs

    def restart(self) -> float:
        self.daemon.stop()
        self.daemon.start()
        return time.monotonic() - self.daemon.began

    def request(self, path: str, body: object = None) -> float:
        old = self.oldest[-1]
        path = path.format(id=old["id"], at=old["createdAt"])
        began = time.perf_counter()
        self.daemon.api.request(path, body)
        return time.perf_counter() - began


REQUESTS = {
    "get": "/v1/runs/{id}?include=input,calls",
    "events": "/v1/runs/{id}/events",
    "list": "/v1/runs",
    "list by pattern": "/v1/runs?pattern=rare",
    "list by status": "/v1/runs?status=failed",
    "list by a status that none has": "/v1/runs?status=waiting",
    "list by pattern and status": "/v1/runs?pattern=rare&status=completed",
    "list since": "/v1/runs?since={at}",
    "list until": "/v1/runs?until={at}",
    "list by status, since": "/v1/runs?status=failed&since={at}",
    "list of escalations": "/v1/escalations",
}


def measure(session: Session) -> Iterator[Figure]:
    few, many = History(session, FEW), History(session, MANY)

    def compare(what: str, rounds: int, cost: Callable[[History], float]) -> Figure:
        """In turns, so that both meet the same state of the machine."""
        small, large = map(
            statistics.median, zip(*[(cost(few), cost(many)) for _ in range(rounds)], strict=True)
        )
        return Figure(f"{what}, with 1,000,000 runs against 10,000", large / small, "x", at_most=1.5)

    yield compare("start-up", 21, History.restart)
    yield compare("submit", 300, lambda history: history.request(history.daemon.path("plain"), {"input": 1}))
    for what, path in REQUESTS.items():
        yield compare(what, 300, functools.partial(History.request, path=path))
