"""convene as a contestant, with its default settings: a token on every request, and every commit synced."""

import contextlib
import json
import os
import secrets
import signal
import sqlite3
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path
from typing import Any

from .agent import Agent, start_agent
from .client import Client
from .processes import HOST, TOP, BenchError, Session, end, free_ports, memory_mb, proc_mb, wait_for

PROGRAM = Path(os.environ.get("CONVENE", TOP / "build/convene")).resolve()


def voters(capability: str, url: str, **settings: object) -> list[dict[str, object]]:
    return [
        {"id": f"{capability}-{number}", "url": f"{url}/a{number}", "capabilities": [capability], **settings}
        for number in (1, 2, 3)
    ]


class Daemon:
    """Change `config` and add patterns, then start it. It also has the patterns in bench/patterns."""

    def __init__(self, session: Session, agent: Agent | None = None) -> None:
        self.session, self.agent = session, agent or start_agent(session)
        self.folder = Path(tempfile.mkdtemp(prefix="convene-", dir=session.folder))
        (self.folder / "patterns").mkdir()
        self.api = Client(free_ports(), secrets.token_hex(16))
        self.address = {"CONVENE_URL": f"http://{HOST}:{self.api.port}", "CONVENE_TOKEN": self.api.token}
        self.wait = "5m"  # for the runs that `path` starts
        links = [
            {"id": f"link-{n}", "url": f"{self.agent.url}/a{n}", "capabilities": [f"link-{n}"]}
            for n in range(1, 6)
        ]
        self.config: dict[str, Any] = {
            "listen": f"{HOST}:{self.api.port}",
            "database": "convene.db",
            "patterns": ["patterns", str(TOP / "bench/patterns")],
            "tokens": [{"name": "bench", "scopes": ["run"], "token": self.api.token}],
            "agents": [
                *voters("vote", self.agent.url),
                *voters("slow", f"{self.agent.url}/delay/1000"),
                *links,
            ],
        }

    def add_pattern(self, name: str, text: str, folder: str = "patterns") -> None:
        document = f"name: {name}\nversion: 1.0.0\n{textwrap.dedent(text)}"
        (self.folder / folder).mkdir(exist_ok=True)
        (self.folder / folder / f"{name}.yaml").write_text(document)

    def write_config(self) -> Path:
        (config := self.folder / "convene.yaml").write_text(json.dumps(self.config))
        return config

    def start(self) -> "Daemon":
        config = self.write_config()
        self.began = time.monotonic()
        self.process = self.session.start(PROGRAM, "serve", "--config", config)
        wait_for("answer from /readyz", self._ready)
        return self

    def _ready(self) -> bool:
        if self.process.poll() is not None:
            raise BenchError(f"convene exited with status {self.process.returncode}")
        self.api.request("/readyz")
        return True

    def stop(self, how: int = signal.SIGTERM) -> None:
        end(self.process, how)

    @property
    def pids(self) -> list[int]:
        return [self.process.pid]

    def path(self, workflow: str) -> str:
        return f"/v1/patterns/{workflow}/runs?wait={self.wait}"

    def submit(self, pattern: str, value: object = None) -> Any:
        return self.api.request(f"/v1/patterns/{pattern}/runs", {"input": value})

    def run(self, pattern: str, value: object = None) -> Any:
        """Returns the run, which must complete."""
        run = self.api.request(self.path(pattern), {"input": value})
        if run["status"] != "completed":
            raise BenchError(f"a run of {pattern} is {run['status']}: {run['error']}")
        return run

    def command(self, *words: object) -> None:
        """Runs the command line against this daemon. It must succeed."""
        if status := self.session.start(PROGRAM, *words, env=self.address, stdout=subprocess.DEVNULL).wait():
            raise BenchError(f"convene {words[0]} exited with status {status}")

    def memory_mb(self) -> float:
        return memory_mb(self.pids)

    def peak_memory_mb(self) -> float:
        return proc_mb(self.process.pid, "status", "VmHWM")

    def stored_bytes(self) -> int:
        """The database's pages in use. Restarts the daemon to read them."""
        self.stop()
        with contextlib.closing(sqlite3.connect(self.folder / "convene.db")) as database:
            query = """SELECT (page_count - freelist_count) * page_size
                       FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
            size = int(database.execute(query).fetchone()[0])
        self.start()
        return size
