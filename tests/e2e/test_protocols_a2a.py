"""The protocol a2a, against agents that are built on its SDK."""

from counterparts import Counterpart
from harness import Case, given

KEY = "a2a-key-0123456789abcdef"


class A2a(Case):
    agents = ()
    WORKER = "agents: {capabilities: [worker]}"

    @classmethod
    def prepare(cls, daemon):
        cls.server = Counterpart(cls, "a2a")
        url = cls.server.url
        daemon.config["agents"] = [
            {"id": "worker", "protocol": "a2a", "url": f"{url}/worker", "apiKey": KEY},
            {"id": "reader", "protocol": "a2a", "url": f"{url}/reader/.well-known/agent-card.json"},
            {"id": "listed", "protocol": "a2a", "url": f"{url}/listed", "capabilities": ["listed"]},
            *(
                {"id": name, "protocol": "a2a", "url": f"{url}/{name}/", "capabilities": ["unfit"]}
                for name in ("old", "rest", "astray")
            ),
        ]

    def setUp(self):
        super().setUp()
        self.server.clear()
        self.set_faults()

    def set_faults(self, *faults):
        """HTTP statuses and JSON-RPC codes, for the next requests for a task or for the card of `listed`."""
        self.server.api.post("/faults", list(faults)).expect(200)

    def start_held(self):
        run = self.start({"do": "hold", "chunks": [{"text": "done"}]})
        self.server.await_seen("method", "GetTask")
        return run

    def test_the_card_gives_the_capabilities(self):
        worker = self.api.get("/v1/agents/worker").expect(200)
        self.assertEqual(worker["capabilities"], ["worker-skill", "worker"])

    @given(WORKER)
    def test_the_answer_in_a_message_or_a_task(self):
        file = {"url": "https://example.org/report.pdf"}
        halves = [{"text": '{"result": "y'}, {"text": 'es", "confidence": 0.7}'}]
        for script, expected in [
            ({"do": "reply", "parts": [{"text": "Paris"}]}, ("Paris", 0.5)),
            ({"do": "reply", "parts": [{"text": "See:"}, {"data": {"result": 3, "confidence": 1}}]}, (3, 1)),
            ({"do": "work", "chunks": halves, "parts": [{"text": "All done"}]}, ("yes", 0.7)),
            ({"do": "work", "chunks": [{"data": {"total": 2}}]}, ({"total": 2}, 0.5)),
            ({"do": "work", "parts": [{"text": "only a status"}]}, ("only a status", 0.5)),
            ({"do": "work", "chunks": [file]}, ([file], 0.5)),
        ]:
            with self.row(repr(script)):
                self.assert_outcome(self.execute(script), expected)
        self.assertEqual(set(self.server.seen("authorization")), {f"Bearer {KEY}"})

    @given(WORKER + "\nprompt: Decide")
    def test_the_message_holds_the_prompt_and_the_input(self):
        run = self.execute({"do": "echo"})
        data = {"data": {"do": "echo"}, "mediaType": "application/json"}
        self.assertEqual(self.server.seen("parts"), [[{"text": "Decide"}, data]])
        self.assertEqual(self.server.seen("messageId"), [run["calls"][0]["taskId"]])

    @given("agents: {capabilities: [reader]}")
    def test_an_agent_that_takes_only_text_and_has_a_tenant(self):
        for value in ({"a": 'b"'}, "words"):
            self.assert_result(self.execute(value), "heard")
        self.assertEqual(self.server.seen("parts"), [[{"text": '{"a":"b\\""}'}], [{"text": "words"}]])
        self.assertEqual(self.server.seen("tenant"), ["north", "north"])

    @given(WORKER)
    def test_a_task_that_does_not_complete_fails_the_call(self):
        for state in ("FAILED", "REJECTED", "INPUT_REQUIRED"):
            with self.row(state):
                run = self.execute({"do": "work", "state": f"TASK_STATE_{state}", "parts": [{"text": "Why"}]})
                self.assert_calls(run, worker="failed")
                self.assertIn(f"{state}: Why", run["calls"][0]["error"])
        self.server.await_seen("method", "CancelTask")
        self.assertEqual(self.server.seen("method").count("CancelTask"), 1)

    @given(WORKER)
    def test_nothing_or_half_an_answer_fails_the_call(self):
        for chunks in ([], [{}], [{"text": '{"result": "ye'}]):
            with self.row(repr(chunks)):
                self.assert_calls(self.execute({"do": "work", "chunks": chunks}), worker="failed")

    @given(WORKER)
    def test_a_task_is_followed_through_more_faults_than_retries_allows(self):
        self.set_faults(503, -32603, 502)
        self.assert_result(self.execute({"do": "work", "chunks": [{"text": "done"}]}), "done")
        self.assertEqual([self.server.seen("faultsLeft"), len(self.server.seen("parts"))], [[2, 1, 0], 1])

    @given("agents: {capabilities: [listed]}")
    def test_a_restart_waits_for_the_card_of_an_agent_that_has_the_task(self):
        run = self.start_held()
        self.execute({"do": "echo"})  # a later commit, so the task's name is on disk
        self.daemon.kill()
        self.server.clear()
        self.set_faults(503, 503, 503)
        self.server.api.post("/release").expect(200)
        self.daemon.start()
        self.assert_result(self.finish(run), "done")
        self.assertEqual(set(self.server.seen("method")), {"GetTask"})

    @given(WORKER)
    def test_an_agent_that_loses_every_task_is_sent_no_more_than_retries_allows(self):
        self.set_faults(*[-32001] * 9)
        self.assert_calls(self.execute({"do": "work"}), worker="failed")
        self.assertEqual(len(self.server.seen("parts")), 3)

    @given(WORKER)
    def test_cancelling_the_run_cancels_the_task(self):
        self.cancel(self.start_held()).expect(200)
        self.server.await_seen("method", "CancelTask")

    @given("agents: {capabilities: [worker], taskTimeout: 1s}")
    def test_a_timeout_cancels_the_task(self):
        self.assert_calls(self.execute({"do": "hold"}), worker="failed")
        self.server.await_seen("method", "CancelTask")

    @given(WORKER)
    def test_a_restart_follows_the_same_task(self):
        run = self.start_held()
        self.execute({"do": "echo"})  # a later commit, so the task's name is on disk
        self.daemon.kill()
        self.server.clear()
        self.daemon.start()
        self.server.api.post("/release").expect(200)
        self.assert_result(self.finish(run), "done")
        self.assertEqual(set(self.server.seen("method")), {"GetTask"})

    @given(WORKER)
    def test_a_task_that_the_agent_has_lost_is_sent_again(self):
        run = self.start_held()
        self.server.clear()
        self.server.api.post("/forget").expect(200)
        self.server.await_seen("messageId", self.fetch(run, include="calls")["calls"][0]["taskId"])
        self.server.api.post("/release").expect(200)
        self.assert_result(self.finish(run), "done")

    @given("agents: {capabilities: [unfit]}")
    def test_a_card_that_does_not_suit_is_refused_with_the_reason(self):
        errors = {call["agent"]: call["error"] for call in self.execute()["calls"]}
        self.assertIn("A2A 0.3", errors["old"])
        self.assertIn("HTTP+JSON", errors["rest"])
        self.assertIn("leads away", errors["astray"])
        self.assertEqual(self.server.seen("method"), [])
