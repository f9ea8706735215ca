"""A TCP relay on loopback: a load balancer in front of nodes, or a wire to the database that can fail."""

import contextlib
import itertools
import select
import socket
import threading

from .basics import HOST


class Relay:
    """Passes each connection to the next of `ports` that takes it."""

    def __init__(self, ports, port=0):
        self.ports = ports
        self.flowing = threading.Event()  # while it is clear, bytes are held and no connection is closed
        self.flowing.set()
        # Sees what a client sends, and may say to drop the connection "before" or "after" it arrives.
        self.saboteur = lambda _: None
        self._listener = socket.create_server((HOST, port), backlog=1024)
        self.port = self._listener.getsockname()[1]
        self._turns = itertools.count()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client, next(self._turns)), daemon=True).start()

    def _connect(self, turn):
        for offset in range(len(self.ports)):
            with contextlib.suppress(ConnectionError):
                return socket.create_connection((HOST, self.ports[(turn + offset) % len(self.ports)]))
        raise ConnectionRefusedError

    def _serve(self, client, turn):
        with contextlib.suppress(OSError), client, self._connect(turn) as server:
            other, poller = (
                {client.fileno(): (client, server), server.fileno(): (server, client)},
                select.poll(),
            )
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                poller.register(end, select.POLLIN)
            while all(self._forward(*other[ready], client) for ready, _ in poller.poll()):
                pass

    def _forward(self, source, target, client):
        data = source.recv(1 << 16)
        self.flowing.wait()
        drop = self.saboteur(data) if source is client else None
        if drop != "before":
            target.sendall(data)
        return data and not drop

    def close(self):
        self.flowing.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
