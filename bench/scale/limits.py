"""Below each limit on input, cost grows with the size; past it, the refusal is quick. All within 512 MB."""

import contextlib
import http.client
import json
import resource
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..daemon import Daemon
from ..processes import BenchError, Session
from . import Figure

MIB = 1 << 20
HEAD = "name: tried\nversion: 1.0.0\nsteps: [{sleep: 1ms}]\n"
PATTERNS = {
    "idle": "steps: [{set: {x: 1}}]\nresult: 1",
    "regex": """steps: [{set: {x: 'matches($input, "^(a|aa)+$")'}}]\nresult: 1""",
    "join": """steps: [{set: {x: 'join(map($input.times, $input.text), "")'}}]\nresult: 1""",
}


@dataclass(frozen=True)
class Limit:
    what: str
    path: str
    body: Callable[[int], str]  # of that size
    below: int
    past: str  # a body


def run_of(pattern: str) -> str:
    return f"/v1/patterns/{pattern}/runs?wait=1m"


def given(value: object) -> str:
    return json.dumps({"input": value}, separators=(",", ":"))


def aliases(count: int) -> str:
    return f"{HEAD}metadata: {{a: &a {[0] * 999}, b: [{', '.join(['*a'] * count)}]}}"


def references(count: int) -> str:
    definitions = {"a": {"allOf": [True] * 99}, "b": {"allOf": [{"$ref": "#/$defs/a"}] * count}}
    return f"{HEAD}input: {json.dumps({'x': {'$ref': '#/$defs/b', '$defs': definitions}})}"


def joined(mebibytes: int) -> str:
    return given({"text": "x" * (MIB // 10), "times": [0] * 10 * mebibytes})


def limits() -> list[Limit]:
    check, idle = "/v1/patterns?dryRun=true", run_of("idle")
    return [
        Limit("body size", idle, lambda size: given("x" * size), 16 * MIB - 20, given("x" * 16 * MIB)),
        Limit("values", idle, lambda count: given([{}] * count), 999_990, given([{}] * 5_000_000)),
        Limit("alias expansion", check, aliases, 990, aliases(100_000)),
        Limit("references", check, references, 980, references(10_000)),
        Limit("regex work", run_of("regex"), lambda size: given("a" * size), 200_000, given("a" * 100 + "!")),
        Limit("value size", run_of("join"), joined, 60, joined(10_000)),
    ]


def cpu_s(daemon: Daemon) -> float:
    """Finer than the ticks of /proc/PID/stat."""
    tasks = Path(f"/proc/{daemon.process.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def cost(daemon: Daemon, path: str, body: str, accepted: bool) -> tuple[float, float]:
    """The CPU seconds and the megabytes that one request takes in a fresh daemon."""
    daemon.start()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (512 * MIB, 512 * MIB))
    cpu, memory = cpu_s(daemon), daemon.peak_memory_mb()
    with contextlib.closing(daemon.api.connect()) as link:
        # A body that is too large is refused before it has all been sent.
        with contextlib.suppress(ConnectionError):
            link.request("POST", path, body.encode(), {"Authorization": f"Bearer {daemon.api.token}"})
        try:
            reply = link.getresponse()
            taken = reply.status == 200 and json.load(reply).get("status") != "failed"
        except (ConnectionError, http.client.HTTPException):
            taken = False
    daemon.api.request("/readyz")
    if taken != accepted:
        raise BenchError(f"{len(body)} bytes to {path} were {'taken' if taken else 'refused'}")
    memory = daemon.peak_memory_mb() - memory
    # Stopping does what the store had put off, as it does for a small write and not for a large one.
    ended_before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    daemon.stop()
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - ended_before - cpu
    for file in daemon.folder.glob("convene.db*"):
        file.unlink()
    return cpu, memory


def measure(session: Session) -> Iterator[Figure]:
    daemon = Daemon(session)
    daemon.config["tokens"][0]["scopes"] = ["admin"]
    for name, text in PATTERNS.items():
        daemon.add_pattern(name, text)
    for limit in limits():
        tenth, whole = (
            min(cost(daemon, limit.path, limit.body(size), accepted=True) for _ in range(3))
            for size in (limit.below // 10, limit.below)
        )
        yield Figure(
            f"{limit.what}: CPU each, at the limit against a tenth",
            whole[0] / 10 / tenth[0],
            "x",
            at_most=1.5,
        )
        yield Figure(
            f"{limit.what}: memory each, the same", whole[1] / 10 / max(tenth[1], 1), "x", at_most=1.5
        )
        yield Figure(
            f"{limit.what}: CPU to refuse",
            1000 * cost(daemon, limit.path, limit.past, False)[0],
            "ms",
            at_most=500,
        )
