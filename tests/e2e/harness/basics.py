"""Constants and small helpers that the whole harness uses."""

import math
import os
import time
from pathlib import Path

CONVENE = Path(os.environ.get("CONVENE", "build/convene")).resolve()
SANITIZED = CONVENE.is_file() and b"san.so" in CONVENE.read_bytes()
HOST = "127.0.0.1"
ADMIN = "admin-token-0123456789abcdef"
PATIENCE = 50  # seconds before any wait gives up
WAIT = "40s"  # the same for a wait inside the daemon
FINISHED = ("completed", "failed", "cancelled")


def eventually(probe, what):
    """Returns the first true value of probe(); fails, saying `what` was awaited, if none comes."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {PATIENCE} s in vain for {what}")
        time.sleep(0.005)
    return value


def same_json(left, right):
    """Deep equality in which `true` is not 1 and fractions may differ by a rounding error."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_json(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_json, left, right))
    kinds = {type(left), type(right)}
    if float in kinds and kinds <= {int, float}:
        return math.isclose(left, right, rel_tol=0, abs_tol=1e-9)
    return len(kinds) == 1 and left == right


def pick(mapping, *keys):
    return [mapping[key] for key in keys]
