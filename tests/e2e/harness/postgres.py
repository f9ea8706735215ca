"""PostgreSQL for the daemons under test.

With $CONVENE_POSTGRES, which scripts/with-postgres sets, each daemon gets a new database on that server. With
$CONVENE_NODES too, each class's daemon is that many nodes behind a load balancer.
"""

import os
import secrets
import subprocess
import unittest

SERVER = os.environ.get("CONVENE_POSTGRES")
NODES = int(os.environ.get("CONVENE_NODES", "1"))

sqlite_only = unittest.skipIf(SERVER, "it is about the SQLite file")


def one_node(test):
    """Marks a test, or a class, of what each node keeps for itself. All its requests go to the first node."""
    test.one_node = True
    return test


def sql(url, text):
    return subprocess.check_output(["psql", "-XqAt", "-c", text, url], text=True).strip()


def new_database(server=SERVER):
    name = f"test_{secrets.token_hex(8)}"
    sql(f"{server}/postgres", f"CREATE DATABASE {name}")
    return f"{server}/{name}"
