"""The native agent protocol, and the daemon's process."""

import socket
import stat

from api_support import ServerCase
from harness import (
    HOST,
    PANEL,
    Case,
    Client,
    Gate,
    agent,
    echoes,
    eventually,
    given,
    hangs,
    hangs_up,
    in_turn,
    one_node,
    pick,
    replies,
    says,
    sqlite_only,
    table,
)

SOLO = "agents: {capabilities: [a]}"
VOTE = "agents: {capabilities: [trio]}\naggregation: {strategy: voting}"


class Transport(Case):
    agents = (*PANEL, agent("once", retries=0), agent("twice", retries=1))

    @classmethod
    def prepare(cls, daemon):
        deaf = cls.enterClassContext(socket.socket())  # bound but not listening, so it refuses connections
        deaf.bind((HOST, 0))
        url = f"http://{HOST}:{deaf.getsockname()[1]}/"
        daemon.config["agents"].append(agent("down", url=url, retries=1))

    @given("agents: {capabilities: [a], schema: {type: object}}\nprompt: 'About {{ $input.q }}'")
    def test_the_task(self):
        run, task = self.execute({"q": "cats"}), self.await_task("a")
        expected = {
            "runId": run["id"],
            "pattern": self.pattern,
            "version": "1.0.0",
            "step": "main",
            "agent": "a",
            "input": {"q": "cats"},
            "attempt": 1,
            "prompt": "About cats",
            "schema": {"type": "object"},
        }
        self.assertEqual({key: task[key] for key in expected}, expected)
        self.assertIn("a", task["capabilities"])
        self.assertAlmostEqual(task["timeoutMs"], 120_000, delta=10_000)
        self.assertEqual(task.headers["Idempotency-Key"], task["taskId"])
        self.assertRegex(task.headers["traceparent"], "^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$")
        self.assertNotIn("Authorization", task.headers)

    @given(SOLO)
    def test_passing_trouble_is_retried_as_the_same_call(self):
        troubles = {str(status): replies(status) for status in (408, 429, 500, 503)} | {"broken": hangs_up}
        for label, trouble in troubles.items():
            with self.row(label):
                self.script(in_turn(trouble, says("x")))
                run = self.execute()
                self.assert_result(run, "x")
                first, second = self.tasks()
                self.assertEqual(pick(second, "taskId", "attempt"), [first["taskId"], 1])
                self.assertEqual(run["usage"]["calls"], 1)

    @table("agents: {capabilities: [%s]}", {"default": ("a", 3), "none": ("once", 1), "one": ("twice", 2)})
    def test_retries_run_out(self, requests):
        self.script(a=replies(503), once=replies(503), twice=replies(503))
        self.assert_failed(self.execute(), "INSUFFICIENT_RESULTS")
        self.assertEqual(len(self.tasks()), requests)

    @given("agents: {capabilities: [twice]}")
    def test_a_429_does_not_count_against_retries(self):
        self.script(twice=in_turn(replies(429), replies(429), replies(503), replies(429), says("x")))
        self.assert_result(self.execute(), "x")
        self.assertEqual(len({task["taskId"] for task in self.tasks()}), 1)

    @given("agents: {capabilities: [once], taskTimeout: 1500ms}")
    def test_a_429_is_retried_with_backoff_until_the_task_timeout(self):
        self.script(once=replies(429))
        run = self.execute()
        self.assert_calls(run, once="failed")
        self.assertIn(len(self.tasks()), range(2, 16))

    @given("agents: {capabilities: [down]}")
    def test_a_refused_connection_fails_the_call_in_the_end(self):
        self.assert_calls(self.execute(), down="failed")

    @given(SOLO)
    def test_retry_after_is_honoured(self):
        self.script(in_turn(replies(429, headers={"Retry-After": "1"}), says("x")))
        self.assert_result(self.execute(), "x")
        first, second = self.tasks()
        self.assertGreaterEqual(second.arrived - first.arrived, 0.99)

    @given("agents: {capabilities: [a], taskTimeout: 200ms}")
    def test_the_task_timeout_includes_transport_retries(self):
        self.script(replies(503, headers={"Retry-After": "60"}))
        self.assert_calls(self.execute(), a="failed")

    @given(SOLO)
    def test_anything_but_a_valid_answer_fails_the_call_at_once(self):
        for label, behaviour in {
            "a client error": replies(404),
            "a redirect": replies(307, headers={"Location": self.mocks.url("b")}),
            "not JSON": replies(200, "<html>"),
            "no body": replies(200),
            "not an object": replies(200, [1]),
            "no result": replies(200, {"confidence": 1}),
            "an error": replies(200, {"error": "out of ideas"}),
            "confidence above 1": says("x", 90),
            "confidence below 0": says("x", -0.1),
            "confidence as text": says("x", "0.9"),
        }.items():
            with self.row(label):
                self.script(behaviour)
                self.assert_calls(self.execute(), a="failed")
                self.assertEqual(self.asked(), {"a": 1})

    @given(SOLO)
    def test_a_failed_call_shows_the_status_and_the_start_of_the_body(self):
        self.script(replies(418, "short and stout"))
        error = self.execute()["calls"][0]["error"]
        self.assertIn("418", error)
        self.assertIn("short and stout", error)


class Process(ServerCase):
    @given(VOTE)
    def test_a_run_survives_kill_9_and_only_its_open_call_is_repeated(self):
        self.script(("yes", 1), ("no", 1), in_turn(hangs, says("yes")))
        run = self.start()
        self.await_task("c")
        self.await_events(run, "call.completed", 2)
        self.daemon.crash_and_restart()
        run = self.finish(run)
        self.assert_outcome(run, ("yes", 2 / 3))
        self.assertEqual(self.asked(), {"a": 1, "b": 1, "c": 2})
        self.assertEqual(len({task["taskId"] for task in self.tasks("c")}), 1)
        self.assertEqual(run["usage"]["calls"], 3)

    @given(SOLO)
    def test_an_acknowledged_run_survives_an_immediate_kill_9(self):
        run = self.start("x")
        self.daemon.crash_and_restart()
        self.assert_result(self.finish(run), "x")

    @given(SOLO, latecomer="agents: {capabilities: [b]}")
    @one_node
    def test_sigterm_stops_taking_runs_and_lets_open_calls_finish(self):
        def refused():
            try:
                return self.submit({"input": 1}, "latecomer").status == 503
            except ConnectionError:
                return True

        gate = Gate()
        self.script(gate.then(echoes))
        run = self.start("x")
        self.await_task("a")
        self.daemon.terminate()
        eventually(refused, "the daemon to stop taking runs")
        gate.open()
        self.assertEqual(self.daemon.await_exit(), 0)
        self.daemon.start()
        self.assert_result(self.finish(run), "x")
        self.assertEqual(len(self.tasks("a")), 1)

    @sqlite_only
    def test_a_second_daemon_on_the_same_database_refuses_to_start(self):
        second = self.spare_daemon(database=str(self.daemon.folder / "convene.db"))
        self.assertGreater(second.try_start(), 0)
        self.api.get("/v1/runs").expect(200)

    def test_an_unknown_config_key_is_an_error(self):
        daemon = self.spare_daemon(retension="30d")
        self.assertGreater(daemon.try_start(), 0)
        self.assertIn("retension", daemon.log())

    @sqlite_only
    def test_without_tokens_the_first_start_writes_a_private_admin_token(self):
        daemon = self.spare_daemon(tokens=None)
        daemon.start()
        for name in ("convene.token", "convene.db"):
            self.assertEqual(stat.S_IMODE((daemon.folder / name).stat().st_mode), 0o600, name)
        secret = (daemon.folder / "convene.token").read_text().strip()
        daemon.crash_and_restart()
        Client(daemon.port, secret).get("/v1/runs").expect(200)
        Client(daemon.port, None).get("/v1/runs").expect(401)
        self.assertNotIn(secret, daemon.log())

    def test_no_auth_refuses_a_foreign_host_or_origin(self):
        daemon = self.spare_daemon(tokens=None)
        daemon.flags = ["--no-auth"]
        daemon.start()
        anonymous = Client(daemon.port, None)
        for own in ({}, {"Origin": f"http://{HOST}:{daemon.port}"}):
            anonymous.get("/v1/runs", headers=own).expect(200)
        for foreign in ({"Host": "foreign.invalid"}, {"Origin": "http://foreign.invalid"}):
            self.assert_problem(anonymous.get("/v1/runs", headers=foreign), 403, "FORBIDDEN")
