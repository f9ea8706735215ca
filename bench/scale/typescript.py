"""The TypeScript package costs little more than the same requests made by hand."""

from collections.abc import Iterator

from ..daemon import Daemon
from ..processes import Session
from . import Figure
from ._node import node_figures


def measure(session: Session) -> Iterator[Figure]:
    return node_figures(Daemon(session).start(), "client.js")
