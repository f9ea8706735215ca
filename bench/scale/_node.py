"""Runs a benchmark in web/bench against a daemon."""

import json
import subprocess
from collections.abc import Iterator

from ..daemon import Daemon
from ..processes import HOST, TOP, BenchError
from . import Figure


def node_figures(daemon: Daemon, script: str, *arguments: str) -> Iterator[Figure]:
    """The script prints one figure a line, as JSON."""
    address = {"CONVENE_URL": f"http://{HOST}:{daemon.api.port}", "CONVENE_TOKEN": daemon.api.token}
    child = daemon.session.start(
        "node", TOP / "web/bench" / script, *arguments, env=address, stdout=subprocess.PIPE
    )
    yield from (Figure(**json.loads(line)) for line in child.communicate()[0].splitlines())
    if child.returncode:
        raise BenchError(f"web/bench/{script} exited with status {child.returncode}")
