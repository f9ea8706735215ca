"""Starts the processes of one measurement, ends them with it, and reads what they use."""

import contextlib
import http.client
import os
import random
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
TOP = Path(__file__).resolve().parent.parent
START_LIMIT_S = 30
TICKS_PER_S = os.sysconf("SC_CLK_TCK")

Process = subprocess.Popen[bytes]


class BenchError(Exception):
    """The measurement went wrong, so its figures mean nothing."""


class Session:
    """A folder and the processes that work in it, each leading its own process group."""

    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.folder, self.stack = folder, stack
        self._log = stack.enter_context((folder / "log").open("ab"))

    def start(
        self, *command: object, env: dict[str, str] | None = None, stop: int = signal.SIGKILL, **options: Any
    ) -> Process:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": self._log, "stderr": self._log}
        child: Process = subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder,
            env=os.environ | (env or {}),
            start_new_session=True,
            **streams | options,
        )
        self.stack.callback(end, child, stop)
        return child


def end(child: Process, how: int) -> None:
    if child.poll() is None:
        os.killpg(child.pid, how)
        child.wait()


@contextlib.contextmanager
def new_session() -> Iterator[Session]:
    """State goes to $TMPDIR, else /var/tmp: /tmp may be memory, where syncing costs nothing."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        parent = os.environ.get("TMPDIR", "/var/tmp")
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="convene-bench-", dir=parent)))
        try:
            yield Session(folder, stack)
        except Exception:
            sys.stderr.write((folder / "log").read_text(errors="replace")[-2000:])
            raise


def wait_for(what: str, ready: Callable[[], object]) -> None:
    began = time.monotonic()
    while (waited := time.monotonic() - began) < START_LIMIT_S:
        with contextlib.suppress(OSError, http.client.HTTPException):
            if ready():
                return
        time.sleep(0.001 + waited / 100)  # resolves a quick start, and doesn't slow a long one
    raise BenchError(f"no {what} within {START_LIMIT_S} s")


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def free_ports(count: int = 1) -> int:
    """The first of `count` free ports in a row, below the range that outgoing connections take."""
    for first in random.SystemRandom().sample(range(12000, 20000, 8), 100):
        with contextlib.suppress(OSError):
            for port in range(first, first + count):
                socket.create_server((HOST, port)).close()
            return first
    raise BenchError("found no free port")


def tree(roots: Iterable[int]) -> dict[int, float]:
    """Maps each of the processes and their descendants to its CPU seconds."""
    found, queue = {}, list(roots)
    for pid in queue:
        with contextlib.suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            found[pid] = sum(map(int, fields[11:15])) / TICKS_PER_S
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                with contextlib.suppress(OSError):
                    queue += map(int, children.read_text().split())
    return found


def cpu_s(roots: Iterable[int]) -> float:
    return sum(tree(roots).values())


def machine_cpu_s() -> float:
    user, nice, system, _, _, irq, softirq, steal = map(int, Path("/proc/stat").read_text().split()[1:9])
    return (user + nice + system + irq + softirq + steal) / TICKS_PER_S


def proc_mb(pid: int, file: str, field: str) -> float:
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


def memory_mb(roots: Iterable[int]) -> float:
    """Resident memory of one process. Of several, the sum of their PSS, which counts shared pages once."""
    total, pids = 0.0, tree(roots)
    for pid in pids:
        with contextlib.suppress(OSError):
            total += proc_mb(pid, "smaps_rollup", "Pss" if len(pids) > 1 else "Rss")
    return total
