"""What a run tells and asks the outside: escalations, events and webhooks."""

import base64
import hmac
import json
import time

from harness import (
    Case,
    Gate,
    echoes,
    eventually,
    fails,
    given,
    in_turn,
    pick,
    replies,
    says,
    token,
)


class Escalations(Case):
    tokens = (token("reviewer", "resolve"), token("runner", "run"))
    SPLIT = """
        agents: {capabilities: [pair], schema: string}
        aggregation: {strategy: voting}
        validation: {schema: {maxLength: 6}, fallback: {type: escalate, %s}}
    """

    @classmethod
    def prepare(cls, daemon):
        daemon.config["limits"] = {"maxActiveRuns": 4}

    def escalate(self, pattern=None):
        self.script(("safe", 0.9), ("unsafe", 0.8))
        run = self.submit({"input": "a post"}, pattern, wait="1m").expect(202)
        self.assertEqual(run["status"], "waiting")
        (escalation,) = run["escalations"]
        return run, escalation

    def open_escalations(self, **query):
        return [item["id"] for item in self.api.get("/v1/escalations", **query).expect(200)["escalations"]]

    @given(SPLIT % "to: moderators")
    def test_a_run_waits_until_someone_resolves_it(self):
        run, escalation = self.escalate()
        self.assertEqual(pick(escalation, "runId", "to", "input"), [run["id"], "moderators", "a post"])
        self.assertEqual([answer["result"] for answer in escalation["results"]], ["safe", "unsafe"])
        self.assertEqual(pick(escalation, "proposed", "disputed"), [None, []])
        self.resolve(escalation, "safe", self.client("reviewer")).expect(200)
        run = self.finish(run)
        self.assert_outcome(run, ("safe", 1))
        self.assertEqual(run["fallback"]["code"], "NO_CONSENSUS")
        self.assertIn('"reviewer"', json.dumps(self.events(run, "escalation.resolved")))
        self.assert_problem(self.resolve(escalation, "unsafe"), 409, "CONFLICT")

    @given(SPLIT % "to: moderators")
    def test_a_resolution_needs_the_scope_and_must_match_both_schemas(self):
        run, escalation = self.escalate()
        self.assert_problem(self.resolve(escalation, "safe", self.client("runner")), 403, "FORBIDDEN")
        for result in (42, "much too long"):
            self.assert_problem(self.resolve(escalation, result), 422, "INVALID_INPUT")
        self.resolve(escalation, "unsafe", confidence=0.6).expect(200)
        self.assert_outcome(self.finish(run), ("unsafe", 0.6))

    @given("agents: {capabilities: [a]}\nvalidation: {minConfidence: 0.7, fallback: {type: escalate}}")
    def test_the_rejected_result_is_proposed_and_the_resolution_replaces_it(self):
        self.script(({"refund": 40, "why": "late"}, 0.3))
        run = self.start()
        (escalation,) = self.await_escalations(run)
        self.assertEqual(pick(escalation, "proposed", "disputed"), [{"refund": 40, "why": "late"}, []])
        self.resolve(escalation, {"refund": 20}).expect(200)
        self.assert_outcome(self.finish(run), ({"refund": 20}, 1))

    @given("""
        agents: {capabilities: [pair], schema: {required: [total, vendor, currency, due]}}
        aggregation: {strategy: consensus, combine: fields}
        validation: {fallback: {type: escalate}}
    """)
    def test_a_resolution_is_laid_over_the_agreed_fields(self):
        agreed = {"vendor": "Acme", "currency": "EUR"}
        self.script(says({"total": 10, **agreed, "due": "May"}), says({"total": 70, **agreed, "due": "June"}))
        run = self.start()
        (escalation,) = self.await_escalations(run)
        self.assertEqual(escalation["proposed"], agreed)
        self.assertCountEqual(escalation["disputed"], ["total", "due"])
        self.assert_problem(self.resolve(escalation, {"total": 10}), 422, "INVALID_INPUT")
        resolution = {"total": 10, "due": "June", "currency": "USD"}
        self.resolve(escalation, resolution).expect(200)
        self.assert_outcome(self.finish(run), (agreed | resolution, 1))

    @given(SPLIT % "to: moderators", legal=SPLIT % "to: lawyers")
    def test_the_inbox_holds_the_open_ones_oldest_first(self):
        runs, escalations = zip(self.escalate(), self.escalate("legal"), self.escalate(), strict=True)
        ids = [escalation["id"] for escalation in escalations]
        self.assertEqual(self.open_escalations(), ids)
        self.assertEqual(self.open_escalations(to="lawyers"), [ids[1]])
        self.resolve(escalations[0], "safe").expect(200)
        self.cancel(runs[1]).expect(200)
        self.assertEqual(self.open_escalations(), [ids[2]])

    @given(SPLIT % "to: moderators")
    def test_a_wait_on_a_run_that_is_already_waiting_lasts_until_its_end(self):
        run, escalation = self.escalate()
        with self.api.open("GET", f"/v1/runs/{run['id']}", wait="1m") as waiting:
            self.assertEqual(self.fetch(run, wait="200ms")["status"], "waiting")
            self.resolve(escalation, "safe").expect(200)
            response = waiting.getresponse()
            self.assertEqual([response.status, json.load(response)["status"]], [200, "completed"])

    @given(SPLIT % "to: moderators")
    def test_waiting_runs_do_not_count_as_active(self):
        for _ in range(6):
            self.escalate()

    @given(SPLIT % "timeout: 200ms")
    def test_an_escalation_times_out(self):
        self.script(("safe", 1), ("unsafe", 1))
        run = self.start()
        self.await_events(run, "run.failed")
        self.assert_failed(self.fetch(run), "TIMEOUT")
        self.assertEqual(self.open_escalations(), [])


class EventStream(Case):
    STEPS = "steps: [{capability: a}, {capability: b}]"

    @given(STEPS)
    def test_events_arrive_live_and_the_stream_ends_with_the_run(self):
        gate, streamed = Gate(), []
        self.script(gate.then(echoes))
        run = self.start()
        with self.api.stream(f"/v1/runs/{run['id']}/events") as stream:
            for event in stream:
                streamed.append([int(event["id"]), event["event"], json.loads(event["data"])])
                if event["event"] == "call.started":
                    gate.open()
        self.assertEqual(streamed, [[event["seq"], event["type"], event] for event in self.events(run)])
        step = ["step.started", "call.started", "call.completed", "step.finished"]
        self.assertEqual([kind for _, kind, _ in streamed], ["run.started", *step, *step, "run.completed"])

    @given(STEPS)
    def test_last_event_id_resumes_the_stream(self):
        run = self.execute()
        with self.api.stream(f"/v1/runs/{run['id']}/events", {"Last-Event-ID": "3"}) as stream:
            self.assertEqual([json.loads(event["data"]) for event in stream], self.events(run)[3:])

    @given("steps: [{loop: {maxIterations: 300, steps: [{capability: a}]}}]")
    def test_json_events_come_a_thousand_at_a_time(self):
        run = self.execute()
        first = self.events(run)
        events = first + self.events(run, after=1000)
        self.assertEqual([len(first), events[-1]["type"]], [1000, "run.completed"])
        self.assert_gapless(events)


class Webhooks(Case):
    KEY = b"0123456789abcdef0123456789abcdef"

    @classmethod
    def prepare(cls, daemon):
        secret = "whsec_" + base64.b64encode(cls.KEY).decode()
        daemon.config["webhooks"] = [{"name": "audit", "url": cls.mocks.url("hook"), "secret": secret}]

    def delivery(self, number=1):
        """Waits for a delivery and verifies it as Standard Webhooks says."""
        hook = self.await_task("hook", number)
        message_id, timestamp = pick(hook.headers, "webhook-id", "webhook-timestamp")
        digest = hmac.digest(self.KEY, f"{message_id}.{timestamp}.".encode() + hook.body, "sha256")
        self.assertIn("v1," + base64.b64encode(digest).decode(), hook.headers["webhook-signature"].split())
        self.assertAlmostEqual(int(timestamp), time.time(), delta=60)
        return hook

    @given("agents: {capabilities: [a]}\nvalidation: {minConfidence: 0.7, fallback: {type: escalate}}")
    def test_an_escalation_and_the_end_of_the_run_are_announced(self):
        self.script(("unsure", 0.1), hook=replies(204))
        run = self.start(webhook="audit")
        opened = self.delivery()
        self.assertEqual([opened["type"], opened["data"]["status"]], ["escalation.opened", "waiting"])
        self.resolve(opened["data"]["escalations"][0], "sure").expect(200)
        ended = self.delivery(2)
        self.assertEqual(pick(ended, "type", "data"), ["run.completed", self.fetch(run)])
        self.assertNotEqual(opened.headers["webhook-id"], ended.headers["webhook-id"])

    @given("""
        steps:
          - forEach:
              items: $input
              concurrency: 200
              steps:
                - {if: $item == 0, capability: a}
                - {capability: nobody, validation: {fallback: {type: escalate}}}
    """)
    def test_each_escalation_is_announced_without_all_the_earlier_ones(self):
        def announced():
            return [[one["input"] for one in hook["data"]["escalations"]] for hook in self.tasks("hook")]

        gate = Gate()
        self.script(a=gate.then(says("late")), hook=replies(204))
        self.start(list(range(200)), webhook="audit")
        eventually(lambda: len(set().union(*announced())) == 199, "the first escalations")
        gate.open()
        last = eventually(lambda: [inputs for inputs in announced() if 0 in inputs], "the last escalation")
        self.assertEqual(last, [[*range(180, 200), 0]])

    @given("agents: {capabilities: [a]}")
    def test_a_delivery_is_repeated_until_it_is_accepted(self):
        self.script(a=fails, hook=in_turn(replies(500), replies(204)))
        self.execute(webhook="audit")
        first, second = self.delivery(), self.delivery(2)
        self.assertEqual(second["type"], "run.failed")
        self.assertEqual(second.headers["webhook-id"], first.headers["webhook-id"])

    @given("agents: {capabilities: [a]}")
    def test_a_webhook_is_a_configured_name_and_never_a_url(self):
        for webhook in ("absent", self.mocks.url("hook")):
            self.assert_problem(self.submit({"input": 1, "webhook": webhook}), 400, "BAD_REQUEST")
