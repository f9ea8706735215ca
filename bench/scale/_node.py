"""Runs a benchmark in web/bench against a daemon."""

import json
import subprocess
from collections.abc import Iterator

from ..daemon import Daemon
from ..processes import TOP, BenchError
from . import Figure


def node_figures(daemon: Daemon, script: str, *arguments: str) -> Iterator[Figure]:
    """The script prints one figure a line, as JSON."""
    child = daemon.session.start(
        "node", TOP / "web/bench" / script, *arguments, env=daemon.address, stdout=subprocess.PIPE
    )
    yield from (Figure(**json.loads(line)) for line in child.communicate()[0].splitlines())
    if child.returncode:
        raise BenchError(f"web/bench/{script} exited with status {child.returncode}")
