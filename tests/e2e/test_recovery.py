"""kill -9 at chosen and at random moments: nothing recorded is lost or repeated."""

import collections
import random
import time

from harness import (
    Case,
    Gate,
    accepts,
    computes,
    document,
    echoes,
    eventually,
    fails,
    given,
    hangs,
    in_turn,
    on_input,
    replies,
    says,
    table,
    when,
)


class Recovery(Case):
    def crash_during(self, mock, number=1):
        """Kills the daemon while that call to a mock is open, and waits for it to be sent again."""
        interrupted = self.await_task(mock, number)
        self.daemon.crash_and_restart()
        repeated = self.await_task(mock, number + 1)
        for key in ("taskId", "input", "attempt"):
            self.assertEqual(repeated[key], interrupted[key], key)


class Steps(Recovery):
    @given("execution: {strategy: sequential, steps: [{capability: a}, {capability: b}, {capability: c}]}")
    def test_a_crash_in_every_step_of_a_chain(self):
        self.script(*(in_turn(hangs, computes(lambda n: n * 2)) for _ in "abc"))
        run = self.start(1)
        for mock in "abc":
            self.crash_during(mock)
        run = self.finish(run)
        self.assert_result(run, 8)
        self.assertEqual(self.asked(), {"a": 2, "b": 2, "c": 2})
        self.assertEqual(run["usage"]["calls"], 3)

    @given("""
        steps:
          - set: {total: 0}
          - loop:
              maxIterations: 4
              steps: [{capability: a, input: $iteration, output: n}, {set: {total: $total + $n}}]
        budget: {maxCalls: 4}
        output: $total
    """)
    def test_a_loop_keeps_its_pass_its_variables_and_its_budget(self):
        self.script(in_turn(echoes, echoes, hangs, echoes))
        run = self.start()
        self.crash_during("a", 3)
        self.assert_output(self.finish(run), 10)
        self.assertEqual(self.inputs(), [1, 2, 3, 3, 4])

    @given("steps: [{forEach: {items: $input, steps: [{capability: a, input: $item}]}}]")
    def test_for_each_repeats_only_its_open_item(self):
        self.script(on_input(2, in_turn(hangs, echoes), echoes))
        run = self.start([1, 2, 3, 4])
        self.await_tasks(4)
        self.await_events(run, "call.completed", 3)
        self.daemon.crash_and_restart()
        self.assert_result(self.finish(run), [1, 2, 3, 4])
        self.assertCountEqual(self.inputs(), [1, 2, 2, 3, 4])

    @given("""
        steps:
          - fork: {mode: race, paths: [{capability: a}, {capability: b}]}
          - {capability: c, input: $previous}
    """)
    def test_a_race_keeps_its_winner(self):
        self.script(in_turn(hangs, says("loser")), self.once_asked(2, says("winner")), in_turn(hangs, echoes))
        run = self.start()
        self.crash_during("c")
        self.assert_result(self.finish(run), "winner")
        self.assertEqual(self.asked(), {"a": 1, "b": 1, "c": 2})

    @given("agents: {capabilities: [five], min: 1}")
    def test_an_open_call_goes_to_the_same_agent_even_after_a_takeover(self):
        self.script(*[in_turn(fails, hangs, echoes)] * 5)
        run = self.start("x")
        self.crash_during(self.await_tasks(2)[1].mock)
        self.assert_result(self.finish(run), "x")
        self.assertEqual(list(self.asked().values()), [1, 2])

    @given("agents: {capabilities: [a]}\nvalidation: {minConfidence: 0.7, onFailure: retry, maxRetries: 2}")
    def test_attempts_keep_counting(self):
        self.script(in_turn(says("x", 0.1), hangs, says("x", 0.1)))
        run = self.start()
        self.crash_during("a", 2)
        self.assert_failed(self.finish(run), "LOW_CONFIDENCE")
        self.assertEqual([task["attempt"] for task in self.tasks()], [1, 2, 2, 3])

    @given("steps: [{capability: a}, {pattern: child}]", child="agents: {capabilities: [b]}\noutput: old")
    def test_definitions_edited_during_the_downtime_do_not_apply(self):
        self.script(in_turn(hangs, echoes))
        run = self.start()
        self.await_task("a")
        self.daemon.kill()
        edited = document("agents: {capabilities: [c]}\noutput: new", "child")
        self.daemon.write("patterns/child.yaml", edited)
        self.daemon.start()
        self.assert_result(self.finish(run), "old")

    @given("steps: [{capability: a}, {capability: b}]")
    def test_events_go_on_where_they_stopped(self):
        self.script(b=in_turn(hangs, echoes))
        run = self.start()
        self.await_task("b")
        before = self.events(run)
        self.crash_during("b")
        events = self.events(self.finish(run))
        self.assert_gapless(events)
        self.assertEqual(events[: len(before)], before)
        kinds = collections.Counter(event["type"] for event in events)
        self.assertEqual([kinds["run.started"], kinds["call.completed"], kinds["run.completed"]], [1, 2, 1])

    @given("steps: [{capability: a}, {capability: b}]")
    def test_a_cancelled_run_stays_cancelled(self):
        self.script(in_turn(hangs, echoes))
        run = self.start()
        self.await_task("a")
        self.cancel(run).expect(200)
        self.daemon.crash_and_restart()
        self.assert_result(self.execute("witness"), "witness")
        self.assertEqual(self.fetch(run)["status"], "cancelled")
        self.assertEqual(self.inputs(), [{}, "witness", "witness"])


class Waits(Recovery):
    @classmethod
    def prepare(cls, daemon):
        secret = "whsec_" + "c2VjcmV0" * 4
        daemon.config["webhooks"] = [{"name": "audit", "url": cls.mocks.url("hook"), "secret": secret}]

    @given(
        "steps: [{sleep: 4s}, {fail: woken}]",
        stage="agents: {capabilities: [a]}\nexecution: {timeout: 4s}",
        task="agents: {capabilities: [a], taskTimeout: 4s}",
        channel="channels: {c: {}}\nsteps: [{recv: {channel: c, timeout: 4s}}]",
        human="agents: {capabilities: [b]}\nvalidation: {fallback: {type: escalate, timeout: 4s}}",
        endless="steps: [{sleep: 1h}]",
    )
    def test_timers_keep_their_deadlines_and_downtime_counts(self):
        self.script(hangs, fails)
        untouched = self.start(pattern="endless")
        expected = [
            (self.start(), "STEP_FAILED"),
            (self.start(pattern="stage"), "TIMEOUT"),
            (self.start(pattern="task"), "INSUFFICIENT_RESULTS"),
            (self.start(pattern="channel"), "CHANNEL_TIMEOUT"),
            (self.start(pattern="endless", timeout="4s"), "TIMEOUT"),
            (escalated := self.start(pattern="human"), "TIMEOUT"),
        ]
        self.await_tasks(2, "a")
        self.await_escalations(escalated)
        self.daemon.kill()
        time.sleep(4)  # the downtime
        self.daemon.start()
        restarted = time.monotonic()
        for run, code in expected:
            self.await_events(run, "run.failed")
            self.assert_failed(self.fetch(run), code)
        self.assertLess(time.monotonic() - restarted, 3, "a timer started again")
        self.assertEqual(self.fetch(untouched)["status"], "running")

    @given("agents: {capabilities: [a]}\nvalidation: {minConfidence: 0.7, fallback: {type: escalate}}")
    def test_an_escalation_stays_open(self):
        self.script(("unsure", 0.1))
        run = self.start()
        escalations = self.await_escalations(run)
        self.daemon.crash_and_restart()
        self.assertEqual(self.api.get("/v1/escalations").expect(200)["escalations"], escalations)
        self.resolve(escalations[0], "sure").expect(200)
        self.daemon.crash_and_restart()
        self.assert_outcome(self.finish(run), ("sure", 1))
        self.assertEqual(self.asked(), {"a": 1})

    @given("steps: [{capability: a}]")
    def test_a_long_task_is_not_sent_again_and_its_token_stays_good(self):
        self.script(accepts)
        run, task = self.start(), self.await_task("a")
        self.await_events(run, "call.accepted")
        self.daemon.crash_and_restart()
        self.fetch(run, wait="100ms")
        task.deliver("done").expect(200)
        self.assert_result(self.finish(run), "done")
        self.assertEqual(self.asked(), {"a": 1})

    @given("agents: {capabilities: [a]}")
    def test_an_unacknowledged_webhook_is_sent_again(self):
        self.script(hook=in_turn(hangs, replies(204)))
        run = self.execute(webhook="audit")
        first = self.await_task("hook")
        self.daemon.crash_and_restart()
        second = self.await_task("hook", 2)
        self.assertEqual(second["data"]["id"], run["id"])
        self.assertEqual(second.headers["webhook-id"], first.headers["webhook-id"])


class Channels(Recovery):
    @table(
        """
        channels: {inbox: {external: true, mode: %s}}
        steps:
          - {recv: {channel: inbox}, output: before}
          - capability: a
          - {recv: {channel: inbox}, output: after}
        output: [$before, $after]
    """,
        {mode: (mode,) for mode in ("value", "queue", "topic")},
    )
    def test_a_received_message_stays_received_and_an_unread_one_stays_there(self):
        self.script(in_turn(hangs, echoes))
        run = self.start()
        self.party(run).tell("inbox", "read")
        self.await_task("a")
        self.party(run).tell("inbox", "unread")
        self.crash_during("a")
        self.assert_output(self.finish(run), ["read", "unread"])

    @given("""
        channels: {outbox: {external: true}}
        steps: [{send: {channel: outbox, value: once}}, {capability: a}]
    """)
    def test_a_send_step_is_not_repeated(self):
        self.script(hangs)
        user = self.party(self.start())
        self.crash_during("a")
        self.assertEqual(user.hear("outbox"), "once")
        user.recv("outbox").expect(204)

    @given("channels: {chat: {external: true}}\nagents: {capabilities: [a]}")
    def test_an_agent_that_numbers_its_operations_can_start_again(self):
        gate = Gate()

        def converses(task):
            question = task.callback.hear("chat", key="1")
            task.callback.tell("chat", f"re: {question}", key="2")
            return gate.then(says(question))(task)

        self.script(converses)
        run = self.start()
        user = self.party(run)
        user.tell("chat", "first")
        self.assertEqual(user.hear("chat"), "re: first")
        user.tell("chat", "second")
        self.crash_during("a")
        gate.open()
        self.assert_result(self.finish(run), "first")
        self.assertEqual(len(self.events(run, "channel.sent")), 3)


class RandomKills(Case):
    RUNS, KILLS, SEED = 6, 6, 20270102

    def recorded_tasks(self, runs):
        calls = [call for run in runs for call in self.fetch(run, include="calls")["calls"]]
        return {call["taskId"] for call in calls if call["status"] == "completed"}

    @given("""
        channels: {pipe: {capacity: 2}}
        steps:
          - {agents: {capabilities: [trio]}, aggregation: {strategy: voting}, output: seed}
          - fork:
              merge: $results[1]
              paths:
                - loop:
                    maxIterations: 3
                    steps:
                      - {capability: d, input: $seed + $iteration}
                      - send: {channel: pipe, value: $previous}
                - forEach:
                    items: [1, 2, 3]
                    concurrency: 1
                    steps: [{recv: {channel: pipe}}, {capability: e, input: $previous * 10}]
    """)
    def test_runs_under_load_end_as_if_nothing_had_happened(self):
        dice = random.Random(self.SEED)
        self.script(*[when(lambda task: time.monotonic() > task.arrived + 0.01, echoes)] * 5)
        runs, recorded = [], []
        for _ in range(self.KILLS):
            goal = len(self.tasks()) + dice.randint(1, self.RUNS * 8)
            runs += [self.start(seed) for seed in range(len(runs), len(runs) + self.RUNS)]
            eventually(lambda goal=goal: len(self.tasks()) >= goal, "the load to make progress")
            on_disk = self.recorded_tasks(runs[-self.RUNS :])
            self.daemon.kill()
            recorded.append((on_disk, len(self.tasks())))
            self.daemon.start()

        for seed, run in enumerate(map(self.finish, runs)):
            self.assert_result(run, [(seed + step) * 10 for step in (1, 2, 3)])
            self.assertEqual(run["usage"]["calls"], 9)
            self.assert_gapless(self.events(run))
        sent = [task["taskId"] for task in self.tasks()]
        self.assertEqual(len(set(sent)), 9 * len(runs), "a repeated call got a new taskId")
        for on_disk, position in recorded:
            self.assertFalse(on_disk & set(sent[position:]), "a recorded answer was asked for again")
