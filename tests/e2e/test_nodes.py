"""Three nodes on PostgreSQL, under load, while something fails. The clients' and the agents' own records
are the judge. These run only beside scripts/with-postgres.
"""

import collections
import contextlib
import http.client
import itertools
import signal
import subprocess
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from harness import (
    CONVENE,
    FINISHED,
    HOST,
    Case,
    Daemon,
    Gate,
    accepts,
    agent,
    document,
    echoes,
    eventually,
    free_port,
    given,
    hangs,
    in_turn,
    keyed,
    replies,
    when,
)
from harness.postgres import SERVER, new_database, sql
from harness.relay import Relay

if not SERVER:
    raise unittest.SkipTest("it needs PostgreSQL: ./dev test postgres")

LEASE = 3
CHAIN = """
    steps:
      - {agents: {capabilities: [trio]}, aggregation: {strategy: voting}}
      - {capability: d, input: $previous}
      - {capability: e, input: $previous}
"""
CALLS = 5


class Nodes(Case):
    """Each test has nodes of its own, each with its own wire to the database."""

    @classmethod
    def prepare(cls, daemon):
        secret = "whsec_" + "c2VjcmV0" * 4
        daemon.config["webhooks"] = [{"name": "audit", "url": cls.mocks.url("hook"), "secret": secret}]
        daemon.config["leaseTimeout"] = f"{LEASE}s"
        daemon.write("patterns/chain.yaml", document(CHAIN, "chain"))

    def start_nodes(self, count=3, server=SERVER):
        self.database, self.nodes = new_database(server), []
        port = urlsplit(server).port
        for _ in range(count):
            node = self.new_daemon()
            node.wire = Relay([port])
            self.addCleanup(node.wire.close)
            self.addCleanup(node.close)
            node.config["database"] = self.database.replace(f":{port}/", f":{node.wire.port}/")
            node.start()
            self.nodes.append(node)
        self.api = self.nodes[-1].api
        self.addCleanup(self._reset)  # while they still run
        return self.nodes


class Load:
    """Clients that submit to every node in turn, and note what they were told."""

    def __init__(self, nodes):
        self.nodes, self.numbers, self.stopping = nodes, itertools.count(), threading.Event()
        self.acknowledged, self.refused, self.errors = {}, set(), []
        self.threads = [threading.Thread(target=self.work, daemon=True) for _ in range(6)]
        for thread in self.threads:
            thread.start()

    def work(self):
        while not self.stopping.wait(0.2):
            number = next(self.numbers)
            with contextlib.suppress(OSError, http.client.HTTPException):
                api = self.nodes[number % len(self.nodes)].api
                reply = api.post(
                    "/v1/patterns/chain/runs", {"input": number, "webhook": "audit"}, keyed(number)
                )
                if reply.status == 202:
                    self.acknowledged[reply.json["id"]] = number
                elif reply.status == 503 and "Retry-After" in reply.headers:
                    self.refused.add(number)
                else:
                    self.errors.append(reply.text)

    def await_more(self, count=15):
        goal = len(self.acknowledged) + count
        eventually(lambda: len(self.acknowledged) >= goal, "the load to make progress")

    def stop(self):
        self.stopping.set()
        for thread in self.threads:
            thread.join()


class Faults(Nodes):
    def start_load(self, **options):
        self.script(
            *[when(lambda task: time.monotonic() > task.arrived + 0.15, echoes)] * 5, hook=replies(204)
        )
        self.load = Load(self.start_nodes(**options))
        self.addCleanup(self.load.stop)
        self.recorded = []
        self.load.await_more()
        return self.nodes[0]

    def note_recorded(self):
        """Notes the answers that are on record by now, and how many tasks the agents have had."""
        runs = [self.fetch({"id": run}, include="calls") for run in list(self.load.acknowledged)[-30:]]
        answered = {call["taskId"] for run in runs for call in run["calls"] if call["status"] == "completed"}
        self.recorded.append((answered, len(self.tasks())))

    def hold_a_run(self, node):
        """Starts a run on that node, whose first call to `e` stays open."""
        usual, held = self.mocks.behaviours["e"], in_turn(hangs, echoes)
        self.script(e=lambda task: (held if task["input"] == "held" else usual)(task))
        run = self.submit({"input": "held"}, "chain", client=node.api).expect(202)
        eventually(lambda: "held" in self.inputs("e"), "the last call of the held run")
        return run

    def assert_taken_over(self, run, since, within=LEASE + 2):
        self.assert_result(self.finish(run), "held")
        tasks = [task for task in self.tasks() if task.json.get("runId") == run["id"]]
        self.assertEqual([task.mock for task in tasks[3:]], ["d", "e", "e"])
        self.assertEqual(tasks[-1]["taskId"], tasks[-2]["taskId"])
        self.assertLess(tasks[-1].arrived - since, within)

    def await_ready(self, node):
        eventually(lambda: node.api.get("/readyz").status == 200, "the node to be ready again")

    def assert_nothing_lost_or_repeated(self, late_calls=0):
        """Returns how many calls were made again."""
        self.note_recorded()
        self.load.await_more()
        self.load.stop()
        self.assertEqual(self.load.errors, [])
        for run_id, number in self.load.acknowledged.items():
            run = self.finish({"id": run_id})
            self.assert_result(run, number)
            self.assertEqual(run["usage"]["calls"], CALLS)
            events = self.events(run)
            self.assert_gapless(events)
            kinds = collections.Counter(event["type"] for event in events)
            self.assertEqual(
                [kinds["call.completed"], sum(kinds[f"run.{end}"] for end in FINISHED)], [CALLS, 1]
            )

        def announcements():
            return {
                (task["data"]["id"], task.headers["webhook-id"], task.body) for task in self.tasks("hook")
            }

        eventually(
            lambda: self.load.acknowledged.keys() <= {told[0] for told in announcements()}, "every webhook"
        )
        told = announcements()
        self.assertEqual(len(told), len({run for run, *_ in told}), "a run was announced in two ways")
        return self.assert_no_late_calls(late_calls)

    def assert_no_late_calls(self, allowed):
        """A call is late if its answer was seen on record, or if a later step of its run had been asked."""
        steps, runs, sent, late = {}, collections.defaultdict(set), [], set()
        for position, task in enumerate(self.tasks()):
            if task.mock != "hook":
                step, run, task_id = max("abcde".index(task.mock), 2), task["runId"], task["taskId"]
                seen = any(task_id in answered for answered, since in self.recorded if position >= since)
                if seen or step < steps.get(run, 0):
                    late.add(task_id)
                steps[run] = max(step, steps.get(run, 0))
                runs[task["input"]].add(run)
                sent.append((run, task_id))
        self.assertLessEqual(len(late), allowed, f"recorded answers were asked for again: {late}")
        self.assertEqual(
            [number for number, ids in runs.items() if len(ids) > 1], [], "one request, two runs"
        )
        per_run = collections.Counter(run for run, _ in set(sent))
        self.assertEqual({per_run[run] for run in self.load.acknowledged}, {CALLS}, "a call got a new taskId")
        return len(sent) - len(set(sent))


class Killed(Faults):
    def test_the_runs_of_a_killed_node_go_on_elsewhere(self):
        node = self.start_load()
        run = self.hold_a_run(node)
        node.kill()
        killed = time.monotonic()
        self.note_recorded()
        self.assert_taken_over(run, killed)
        self.assert_nothing_lost_or_repeated()


class Paused(Faults):
    def test_a_node_that_is_paused_past_its_lease_does_no_harm_when_it_goes_on(self):
        node = self.start_load()
        run = self.hold_a_run(node)
        node.signal(signal.SIGSTOP)
        paused = time.monotonic()
        try:
            self.assert_taken_over(run, paused)
            self.note_recorded()
        finally:
            node.signal(signal.SIGCONT)
        self.await_ready(node)
        self.assertIn("convene_node_lapses_total 1", node.api.get("/metrics").text)
        # The pause can fall between the last look at the lease and the write to the socket.
        self.assert_nothing_lost_or_repeated(late_calls=1)


class CutOff(Faults):
    def test_a_node_that_is_cut_off_lets_go_and_refuses_requests(self):
        node = self.start_load()
        run = self.hold_a_run(node)
        node.wire.flowing.clear()
        self.assert_taken_over(run, time.monotonic())
        next(task for task in self.tasks("e") if task["input"] == "held").await_closed()
        self.assert_problem(node.api.get("/readyz"), 503, "UNAVAILABLE")
        self.assert_problem(self.submit({"input": "refused"}, "chain", client=node.api), 503, "UNAVAILABLE")
        self.note_recorded()
        node.wire.flowing.set()
        self.await_ready(node)
        self.assert_nothing_lost_or_repeated()
        self.assertNotIn("refused", self.inputs("a"))


class ShutOut(Faults):
    @given("agents: {capabilities: [guest]}")
    def test_an_agent_is_not_dropped_while_it_cannot_renew(self):
        self.script(guest=in_turn(hangs, echoes))
        (node,) = self.start_nodes(1)
        self.api.put("/v1/agents/guest", agent("guest", url=self.mocks.url("guest"), ttl="3s")).expect(201)
        run = self.start("kept")
        call = self.await_task("guest")
        node.wire.flowing.clear()
        call.await_closed()
        time.sleep(1)
        node.wire.flowing.set()
        self.await_ready(node)
        self.assert_result(self.finish(run), "kept")


class Dropped(Faults):
    def test_a_connection_that_drops_during_a_commit_costs_nothing(self):
        node, turns, dropped = self.start_load(), itertools.count(), []

        def sabotage(data):
            # Only a commit carries a run's summary.
            if b'"definitionHash"' in data and next(turns) % 5 == 0:
                dropped.append(("before", "after")[len(dropped) % 2])
                return dropped[-1]
            return None

        node.wire.saboteur = sabotage
        eventually(lambda: len(dropped) >= 10, "ten commits to be cut")
        self.assertEqual(self.assert_nothing_lost_or_repeated(), 0)
        self.assertEqual(self.load.refused, set())


class OwnServer(Faults):
    """With a PostgreSQL server that no other test uses."""

    def setUp(self):
        super().setUp()
        self.data, self.port = self.enterContext(tempfile.TemporaryDirectory()), free_port()
        self.url = f"postgresql://convene@{HOST}:{self.port}"
        self.start_server()

    def start_server(self):
        script = Path(__file__).parents[2] / "scripts/private-postgres"
        self.server = subprocess.Popen([script, self.data, str(self.port)], stderr=subprocess.DEVNULL)
        self.addCleanup(self.crash_server)
        probe = ["pg_isready", "-q", "-h", HOST, "-p", str(self.port), "-U", "convene", "-d", "postgres"]
        eventually(lambda: subprocess.run(probe).returncode == 0, "PostgreSQL to start")

    def crash_server(self):
        self.server.send_signal(signal.SIGQUIT)
        self.server.wait()


class Restarted(OwnServer):
    def test_while_the_database_is_away_clients_get_503_and_then_all_goes_on(self):
        self.start_load(server=self.url)
        for outage in 0, LEASE:
            self.note_recorded()
            self.crash_server()
            for node in self.nodes:
                eventually(lambda node=node: node.api.get("/readyz").status == 503, "the node to notice")
                self.assert_problem(node.api.get("/v1/runs"), 503, "UNAVAILABLE")
                self.assert_problem(
                    self.submit({"input": "refused"}, "chain", client=node.api), 503, "UNAVAILABLE"
                )
            time.sleep(outage)
            self.start_server()
            for node in self.nodes:
                self.await_ready(node)
            self.load.await_more()
        self.assert_nothing_lost_or_repeated()
        self.assertNotIn("refused", self.inputs("a"))


class Standby(OwnServer):
    def require_standby(self, name):
        sql(self.database, f"ALTER SYSTEM SET synchronous_standby_names = '{name}'")
        sql(self.database, "SELECT pg_reload_conf()")
        eventually(lambda: sql(self.database, "SHOW synchronous_standby_names") == name, "the reload")

    @given("agents: {capabilities: [a]}")
    def test_a_commit_that_the_standby_lacks_is_not_acted_on(self):
        (node,) = self.start_nodes(1, self.url)
        self.require_standby("absent")
        self.assert_problem(self.submit({"input": 1}, headers=keyed(1)), 503, "UNAVAILABLE")
        self.assertEqual(self.asked(), {})
        self.require_standby("")
        self.await_ready(node)
        self.assert_result(self.submit({"input": 1}, headers=keyed(1), wait="20s").expect(200), 1)
        self.assertEqual(self.asked(), {"a": 1})


class Stopped(Faults):
    @classmethod
    def prepare(cls, daemon):
        super().prepare(daemon)
        daemon.config["leaseTimeout"] = "1h"

    def test_a_rolling_restart_repeats_no_call_and_waits_for_no_lease(self):
        self.start_load()
        for node in self.nodes:
            node.terminate()
            self.assertEqual(node.await_exit(), 0)
            node.start()
            self.load.await_more(10)
        self.assertEqual(self.assert_nothing_lost_or_repeated(), 0)

    @given("steps: [{capability: a}, {capability: b}]", slow="agents: {capabilities: [c]}")
    def test_a_stopping_node_hands_over_each_run_whose_calls_have_ended(self):
        gate, slow_gate = Gate(), Gate()
        self.script(gate.then(echoes), c=slow_gate.then(echoes))
        node, _ = self.start_nodes(2)
        run, slow = (self.submit({"input": 1}, name, client=node.api).expect(202) for name in (None, "slow"))
        self.await_tasks(2)
        node.terminate()
        eventually(lambda: node.api.get("/readyz").status == 503, "the node to begin stopping")
        gate.open()
        self.assert_result(self.finish(run), 1)
        slow_gate.open()
        self.assert_result(self.finish(slow), 1)
        self.assertEqual(self.asked(), {"a": 1, "b": 1, "c": 1})


class Sharing(Nodes):
    @given("channels: {out: {external: true}}\nagents: {capabilities: [a]}")
    def test_a_request_that_waits_on_a_node_that_dies_is_answered(self):
        self.script(hangs)
        node, _ = self.start_nodes(2)
        run = self.submit({"input": 1}, client=node.api).expect(202)
        with self.api.open("POST", f"/v1/runs/{run['id']}/channels/out/recv", wait="1h") as waiting:
            self.party(run).recv("out", wait="200ms").expect(204)
            node.kill()
            self.assertEqual(self.cancel(run).expect(200)["status"], "cancelled")
            self.assertIn(waiting.getresponse().status, (503, 409))

    @given("agents: {capabilities: [a]}")
    def test_one_key_sent_to_all_nodes_at_once_starts_one_run(self):
        def submit(node, key):
            ids[key].add(
                self.submit({"input": key}, client=node.api, headers=keyed(key), wait="20s").expect(200)["id"]
            )

        nodes, ids = self.start_nodes(), collections.defaultdict(set)
        with ThreadPoolExecutor(12) as pool:
            for future in [pool.submit(submit, node, key) for key in range(30) for node in nodes]:
                future.result()
        self.assertEqual({len(own) for own in ids.values()}, {1})
        self.assertCountEqual(self.inputs(), range(30))

    @given("agents: {capabilities: [a]}")
    def test_the_webhook_of_a_dead_node_is_delivered_by_one_other(self):
        self.script(hook=in_turn(hangs, replies(204)))
        node = self.start_nodes()[0]
        self.submit({"input": 1, "webhook": "audit"}, client=node.api).expect(202)
        self.await_task("hook")
        node.kill()
        eventually(
            lambda: sql(self.database, "SELECT count(*) FROM convene.records WHERE kind = 6") == "0", "it"
        )
        self.assertEqual(self.asked(), {"a": 1, "hook": 2})


class Locked(Nodes):
    @given("agents: {capabilities: [a]}")
    def test_waiting_for_a_run_whose_commit_is_stuck_does_not_cost_the_lease(self):
        gate = Gate()
        self.script(gate.then(echoes))
        node, _ = self.start_nodes(2)
        run = self.submit({"input": 1}, client=node.api).expect(202)
        self.await_task("a")
        # As a node does that is cut off in the middle of sending a commit.
        session = ["psql", "-XqAt", self.database]
        with subprocess.Popen(session, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
            print("BEGIN; SELECT 1 FROM convene.runs FOR NO KEY UPDATE;", file=holder.stdin, flush=True)
            holder.stdout.readline()
            self.api.get(f"/v1/runs/{run['id']}", wait=f"{LEASE + 1}s").expect(202)
        gate.open()
        self.assert_result(self.finish(run), 1)
        self.assertIn("convene_node_lapses_total 0", self.api.get("/metrics").text)


class Migration(Case):
    @given("steps: [{capability: a}, {capability: b}]", long="agents: {capabilities: [c]}")
    def test_a_stopped_installation_moves_with_its_unfinished_runs(self):
        self.script(b=in_turn(echoes, hangs, echoes), c=accepts)
        daemon, database = self.new_daemon(), new_database()
        self.addCleanup(daemon.close)
        daemon.config["database"] = "convene.db"
        daemon.start()
        self.api = daemon.api
        self.api.post("/v1/patterns", document("agents: {capabilities: [a]}", "published")).expect(201)
        done, going, waiting = self.execute("done"), self.start("going"), self.start(pattern="long")
        self.await_tasks(2, "b")
        self.await_events(waiting, "call.accepted")
        command = [CONVENE, "migrate", "--from", daemon.folder / "convene.db", "--to", database]
        self.assertIn("in use", subprocess.run(command, capture_output=True, text=True).stderr)
        daemon.kill()
        self.assertIn("3 runs", subprocess.check_output(command, text=True))

        daemon.config["database"] = database
        daemon.start()
        self.assertEqual(self.finish(done), done)
        self.assert_result(self.finish(going), "going")
        self.await_task("c").deliver("late").expect(200)
        self.assert_result(self.finish(waiting), "late")
        self.assertEqual(self.asked(), {"a": 2, "b": 3, "c": 1})
        self.assert_result(self.execute("new", "published"), "new")

    def test_a_node_needs_tokens_in_its_config(self):
        daemon = Daemon(database=new_database(), tokens=None)
        self.addCleanup(daemon.close)
        self.assertEqual(daemon.try_start(), 1)
        self.assertIn("'tokens'", daemon.log())
