"""A private PostgreSQL server with its default settings, so every commit is synced."""

import itertools
import signal
import subprocess
import time

from .processes import HOST, TOP, Session, free_ports, wait_for


class Postgres:
    def __init__(self, session: Session) -> None:
        script, data, port = TOP / "scripts/private-postgres", session.folder / "postgres", free_ports()
        session.folder.chmod(0o711)  # the server may run as another user
        session.start(script, data).wait()
        self.began = time.monotonic()  # making the cluster counts as installing
        self.pid = session.start(script, data, port, stop=signal.SIGQUIT).pid
        self._server, self._numbers = f"postgresql://convene@{HOST}:{port}", itertools.count()
        self.url = f"{self._server}/postgres"
        wait_for("PostgreSQL", lambda: b"ready" in (data / "postmaster.pid").read_bytes())

    @staticmethod
    def sql(url: str, text: str) -> str:
        return subprocess.check_output(["psql", "-XqAt", "-c", text, url], text=True).strip()

    def new_database(self) -> str:
        name = f"bench{next(self._numbers)}"
        self.sql(self.url, f"CREATE DATABASE {name}")
        return f"{self._server}/{name}"

    def drop_database(self, url: str) -> None:
        self.sql(self.url, f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
