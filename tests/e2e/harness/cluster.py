"""Several nodes that a test can use as one daemon."""

import contextlib

from .basics import HOST
from .daemon import Daemon
from .relay import Relay


class Cluster:
    """Takes the place of a daemon that has not started, whose port becomes that of a load balancer."""

    def __init__(self, model, count):
        self._model, self._balancer = model, None
        self.nodes = [Daemon() for _ in range(count)]

    def __getattr__(self, name):
        return getattr(self._model, name)

    def _configure(self):
        shared = {"publicUrl": f"http://{HOST}:{self._model.port}"} | self.config
        for node in self.nodes:
            node.folder, node.flags, node.environment = self.folder, self.flags, self.environment
            node.launcher = self.launcher
            node.config, node.name = shared | {"listen": f"{HOST}:{node.port}"}, f"node-{node.port}"

    @property
    def running(self):
        return any(node.running for node in self.nodes)

    def start(self):
        self._configure()
        for node in self.nodes:
            node.start()
        self._balancer = self._balancer or Relay([node.port for node in self.nodes], self._model.port)

    def spread(self, wanted):
        """If not, requests go straight to the first node, or at least end there."""
        self.port = self.api.port = self._model.port if wanted else self.nodes[0].port
        self._balancer.ports = [node.port for node in (self.nodes if wanted else self.nodes[:1])]

    def reload(self):
        self._configure()
        for node in self.nodes:
            node.reload()

    def terminate(self):
        for node in self.nodes:
            node.terminate()

    def await_exit(self):
        return max([node.await_exit() for node in self.nodes], key=abs)

    def kill(self):
        for node in self.nodes:
            node.kill()

    crash_and_restart = Daemon.crash_and_restart

    def close(self):
        with contextlib.ExitStack() as stack:
            for part in self._model, self._balancer, *self.nodes:
                if part:
                    stack.callback(part.close)
