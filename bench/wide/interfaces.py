"""The ways to run a pattern. Each gives the seconds that one run took, as its caller sees them."""

import json
import subprocess
import time
from collections.abc import Callable

from ..daemon import Daemon
from ..processes import TOP, BenchError

Interface = Callable[[str, object], float]


def timed(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def best_of(measure: Callable[[], float]) -> float:
    """Of three, or of one that takes long enough to be steady."""
    first = measure()
    return first if first > 0.3 else min(first, measure(), measure())


def http(daemon: Daemon) -> Interface:
    return lambda pattern, value: timed(lambda: daemon.run(pattern, value))


def mcp(daemon: Daemon) -> Interface:
    def call(pattern: str, value: object) -> None:
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
        reply = daemon.api.request("/mcp", message | {"params": {"name": pattern, "arguments": value}})
        if "error" in reply or reply["result"].get("isError"):
            raise BenchError(f"the tool {pattern} failed: {reply}")

    return lambda pattern, value: timed(lambda: call(pattern, value))


def command_line(daemon: Daemon) -> Interface:
    def run(pattern: str, value: object) -> float:
        (file := daemon.folder / "input.json").write_text(json.dumps(value))
        return timed(lambda: daemon.command("run", pattern, f"@{file}"))

    return run


def _caller(daemon: Daemon, *command: object) -> Interface:
    """A program that times a run for each line that it reads."""
    child = daemon.session.start(*command, env=daemon.address, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def run(pattern: str, value: object) -> float:
        assert child.stdin and child.stdout
        child.stdin.write(f"{pattern} {json.dumps(value)}\n".encode())
        child.stdin.flush()
        if not (line := child.stdout.readline()):
            raise BenchError(f"{command[-1]} could not run {pattern}")
        return float(line)

    return run


def c_library(daemon: Daemon) -> Interface:
    return _caller(daemon, TOP / "build/bench/wide/caller")


def typescript(daemon: Daemon) -> Interface:
    return _caller(daemon, "node", TOP / "web/bench/caller.js")
