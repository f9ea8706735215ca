"""Long lists, long loops and large inputs cost no more than their size asks for."""

import secrets
from collections.abc import Iterator

from ..daemon import Daemon
from ..processes import Session
from . import Figure, growth

MEGABYTE = 1_000_000


def measure(session: Session) -> Iterator[Figure]:
    daemon = Daemon(session)
    daemon.add_pattern("each", "steps: [{forEach: {items: $input, steps: [{capability: link-1}]}}]")
    for passes in (1000, 10_000):
        loop = f"{{maxIterations: {passes}, steps: [{{capability: link-1, input: $iteration}}]}}"
        daemon.add_pattern(f"loop-{passes}", f"steps: [{{loop: {loop}}}]")
    daemon.add_pattern("reuse", "steps:\n" + "  - {capability: link-1, input: $input}\n" * 100)
    daemon.start()

    items = list(range(10_000))
    yield from growth(daemon, "forEach, 10,000 items over 1,000", ("each", items[:1000]), ("each", items))
    yield from growth(daemon, "loop, 10,000 passes over 1,000", ("loop-1000", None), ("loop-10000", None))

    before = daemon.stored_bytes()
    daemon.run("reuse", secrets.token_hex(MEGABYTE // 2))
    stored = (daemon.stored_bytes() - before) / MEGABYTE
    yield Figure("stored for a 1 MB input that 100 steps use", stored, "MB", at_most=1.2)
