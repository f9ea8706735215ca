"""A run that only computes doesn't hold up the others."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from ..daemon import Daemon
from ..load import LIGHT, drive
from ..processes import Session
from . import Figure

# With the loop itself, this is just under the limit of a million steps.
SPIN = """
steps:
  - loop:
      maxIterations: 999000
      steps: [{set: {count: $iteration + 1}}]
"""


def measure(session: Session) -> Iterator[Figure]:
    daemon = Daemon(session)
    daemon.add_pattern("spin", SPIN)
    daemon.start()
    done = threading.Event()

    def keep_spinning() -> None:
        while not done.is_set():
            daemon.run("spin")

    alone = drive(session, daemon, LIGHT, 3)
    with ThreadPoolExecutor() as pool:
        spinner = pool.submit(keep_spinning)
        try:
            beside = drive(session, daemon, LIGHT, 3)
        finally:
            done.set()
        spinner.result()
    yield Figure(
        "added to others' p99 by a million set steps", beside.p99_ms - alone.p99_ms, "ms", at_most=20
    )
