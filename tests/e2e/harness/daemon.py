"""A daemon process with a folder of its own."""

import collections
import contextlib
import json
import os
import random
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from .basics import CONVENE, HOST, eventually
from .client import Client
from .mocks import token
from .postgres import SERVER, new_database

CLAIMS = collections.deque(maxlen=64)


def free_port():
    """Picks a port below the ephemeral range, so that no connection takes it during a restart.

    An abstract socket named after it keeps other test processes from picking it while it is not bound.
    """
    for port in random.SystemRandom().sample(range(20000, 32000), 100):
        with socket.socket() as probe, socket.socket(socket.AF_UNIX) as claim, contextlib.suppress(OSError):
            claim.bind(f"\0convene-test-port-{port}")
            probe.bind((HOST, port))
            if len(CLAIMS) == CLAIMS.maxlen:
                os.close(CLAIMS.popleft())
            CLAIMS.append(claim.detach())
            return port
    raise AssertionError("found no free port")


class Daemon:
    """`convene serve` in a temporary folder. It keeps its port and database across restarts."""

    def __init__(self, **config):
        """Takes keys for the config file; None leaves a key out."""
        self._temporary = tempfile.TemporaryDirectory(prefix="convene-")
        self.folder = Path(self._temporary.name)
        (self.folder / "patterns").mkdir()
        self.port = free_port()
        self.config = {
            "listen": f"{HOST}:{self.port}",
            "database": new_database() if SERVER else "convene.db",
            "patterns": ["patterns"],
            "tokens": [token("admin", "admin")],
        } | config
        self.flags, self.environment = [], {}
        self.launcher, self.descriptors = [], []  # a command that ends in exec, and what it inherits
        self.api = Client(self.port)
        self.name, self._process = "convene", None

    def write(self, name, text):
        """Writes a file atomically, so that a folder watcher never sees half of it."""
        path, draft = self.folder / name, self.folder / "draft"
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8")
        return draft.replace(path)

    def log(self):
        path = self.folder / "daemon.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def _write_config(self):
        config = {key: value for key, value in self.config.items() if value is not None}
        return self.write(f"{self.name}.yaml", json.dumps(config, indent=1))

    def spawn(self):
        command = [*self.launcher, CONVENE, "serve", "--config", self._write_config(), *self.flags]
        inherited = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
        with (self.folder / "daemon.log").open("ab") as log:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=inherited | self.environment,
                pass_fds=self.descriptors,
            )

    def _ready(self):
        if (status := self._process.poll()) is not None:
            raise AssertionError(f"the daemon exited with status {status}:\n{self.log()}")
        with contextlib.suppress(ConnectionError):
            return self.api.get("/readyz").status == 200

    @property
    def running(self):
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self):
        return self._process.pid

    def start(self):
        self.spawn()
        eventually(self._ready, "/readyz to answer 200")

    def await_exit(self):
        eventually(lambda: not self.running, "the daemon to exit")
        process, self._process = self._process, None
        return process.returncode

    def try_start(self):
        """Starts a daemon that should refuse to, and returns its exit status."""
        self.spawn()
        return self.await_exit()

    def signal(self, number):
        self._process.send_signal(number)

    def reload(self):
        self._write_config()
        self.signal(signal.SIGHUP)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()
        self.await_exit()

    def crash_and_restart(self):
        self.kill()
        self.start()

    def close(self):
        """Stops the daemon, which must exit cleanly, and removes its folder."""
        try:
            if self._process:
                self.terminate()
                if status := self.await_exit():
                    raise AssertionError(f"the daemon exited with status {status}:\n{self.log()[-4000:]}")
        finally:
            if self._process:
                self.kill()
            self._temporary.cleanup()
