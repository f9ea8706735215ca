"""One dead or slow agent doesn't hold up the runs that don't use it."""

from harness import HOST, Case, Gate, agent, free_port, given, says
from harness.postgres import one_node

BACKLOG = 100  # more than the daemon has descriptors for
OTHERS = {name: f"agents: {{capabilities: [{name}]}}" for name in ("slow", "narrow", "dead")}


@one_node
class Bystanders(Case):
    agents = (
        agent("a"),
        agent("slow"),
        agent("narrow", maxConcurrency=1),
        agent("dead", url=f"http://{HOST}:{free_port()}/", retries=100),
    )

    @classmethod
    def prepare(cls, daemon):
        daemon.launcher = ["prlimit", "--nofile=160"]

    @given("agents: {capabilities: [a]}", **OTHERS)
    def test_they_finish_while_its_runs_are_still_waiting(self):
        gate = Gate()
        self.script(slow=gate.then(says("late")), narrow=gate.then(says("late")))
        stuck = {name: [self.start(pattern=name) for _ in range(BACKLOG)] for name in OTHERS}
        self.await_tasks(20, "slow")
        for number in range(20):
            self.assert_result(self.execute(number), number)
        self.assertLess(self.asked()["slow"], BACKLOG)
        self.assertEqual({self.fetch(runs[0])["status"] for runs in stuck.values()}, {"running"})

        gate.open()
        for run in stuck["slow"] + stuck["narrow"]:
            self.assert_result(self.finish(run), "late")
