"""Drives a convene daemon from the outside: its process, its HTTP API and the agents that it calls.

A test class gets one daemon. Its agents come from the config file and its patterns from files on disk:

    class Majority(Case):
        @given('''
            agents: {capabilities: [trio]}
            aggregation: {strategy: voting}
        ''')
        def test_two_beat_one(self):
            self.script(a=says("yes"), b=says("yes"), c=says("no"))
            self.assert_outcome(self.execute(), ("yes", 2 / 3))

The daemon under test is $CONVENE, by default build/convene. Everything listens on loopback.
"""

from .basics import ADMIN, CONVENE, FINISHED, HOST, PATIENCE, SANITIZED, WAIT, eventually, pick, same_json
from .case import Case
from .client import Client, Message, Party, encode, keyed
from .daemon import Daemon, free_port
from .mocks import (
    PANEL,
    Gate,
    HangUp,
    Mocks,
    Task,
    accepts,
    agent,
    bare,
    computes,
    echoes,
    fails,
    hangs,
    hangs_up,
    in_turn,
    on_input,
    replies,
    says,
    token,
    when,
)
from .patterns import document, given, table
from .postgres import one_node, sqlite_only

__all__ = [
    "ADMIN",
    "CONVENE",
    "FINISHED",
    "HOST",
    "PANEL",
    "PATIENCE",
    "SANITIZED",
    "WAIT",
    "Case",
    "Client",
    "Daemon",
    "Gate",
    "HangUp",
    "Message",
    "Mocks",
    "Party",
    "Task",
    "accepts",
    "agent",
    "bare",
    "computes",
    "document",
    "echoes",
    "encode",
    "eventually",
    "fails",
    "free_port",
    "given",
    "hangs",
    "hangs_up",
    "in_turn",
    "keyed",
    "on_input",
    "one_node",
    "pick",
    "replies",
    "same_json",
    "says",
    "sqlite_only",
    "table",
    "token",
    "when",
]
