"""The real daemon under load, killed or cut off from power. $CONVENE_CRASHES says how often."""

import os
import random
import shutil
import subprocess
import time
from pathlib import Path

from crash_support import Loaded
from harness.postgres import sqlite_only

CRASHES = int(os.environ.get("CONVENE_CRASHES", "8"))
SECTOR = 512


@sqlite_only
class Crashing(Loaded):
    def crash_often(self, meanwhile):
        self.begin_load()
        for _ in range(CRASHES):
            self.await_calls(random.randint(1, 30))
            time.sleep(random.random() / 200)
            self.daemon.kill()
            meanwhile()
            if random.random() < 0.2:  # and once more, somewhere in its start
                self.life += 1
                self.mark_calls(self.daemon, self.life)
                self.daemon.spawn()
                time.sleep(random.random() / 20)
                self.daemon.kill()
                meanwhile()
            self.start_again()
        self.end_load()
        summary = self.check_records()
        if "CONVENE_CRASHES" in os.environ:
            print(f"{self.life} crashes: {summary}")


class Kills(Crashing):
    def test_nothing_is_lost_or_paid_for_twice(self):
        self.crash_often(lambda: None)


def tear(synced, written):
    """What a disk may hold after a cut: either length, and of each sector either version."""
    torn = bytearray(synced.ljust(len(written), b"\0"))
    for start in range(0, len(written), SECTOR):
        sector = written[start : start + SECTOR]
        if torn[start : start + len(sector)] != sector and random.random() < 0.5:
            torn[start : start + len(sector)] = sector
    return torn[: len(random.choice((synced, written)))]


class PowerCuts(Crashing):
    @classmethod
    def prepare(cls, daemon):
        super().prepare(daemon)
        cls.disk, library = daemon.folder / "disk", daemon.folder / "power.so"
        cls.disk.mkdir()
        source = Path(__file__).parents[1] / "crash/power.c"
        subprocess.run(["cc", "-D_GNU_SOURCE", "-O1", "-shared", "-fPIC", "-o", library, source], check=True)
        daemon.environment |= {
            "LD_PRELOAD": str(library),
            "POWER_DISK": str(cls.disk),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }

    def lose_what_was_not_synced(self):
        for file in self.daemon.folder.glob("convene.db*"):
            synced = self.disk / file.name
            if synced.exists() and random.random() < 0.5:
                synced.write_bytes(tear(synced.read_bytes(), file.read_bytes()))
            file.unlink()
        for synced in self.disk.iterdir():
            shutil.copy(synced, self.daemon.folder)

    def test_nothing_is_lost_or_paid_for_twice(self):
        self.crash_often(self.lose_what_was_not_synced)
