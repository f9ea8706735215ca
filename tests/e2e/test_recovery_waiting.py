"""A run that only waits leaves memory, and comes back when it is needed."""

import re
import time

from harness import Case, accepts, eventually, fails, given, hangs, in_turn, says


class Eviction(Case):
    def resident_runs(self):
        return int(re.search(r"^convene_runs_resident (\d+)", self.api.get("/metrics").text, re.MULTILINE)[1])

    @given(
        "steps: [{sleep: 4s}, {set: {woken: true}}]\noutput: $woken",
        human="agents: {capabilities: [a]}\nvalidation: {fallback: {type: escalate}}",
        long="agents: {capabilities: [b]}",
        chat="channels: {c: {external: true}}\nsteps: [{recv: {channel: c, timeout: never}}]",
        idle="steps: [{sleep: 1h}]",
    )
    def test_every_kind_of_wait_goes_on_from_the_store(self):
        self.script(fails, accepts)
        sleeper, human, long, chat, idle = (
            self.start(pattern=name) for name in (self.pattern, "human", "long", "chat", "idle")
        )
        (escalation,) = self.await_escalations(human)
        self.await_events(long, "call.accepted")
        eventually(lambda: self.resident_runs() == 0, "the runs to leave memory")

        self.resolve(escalation, "fine").expect(200)
        self.await_task("b").deliver("done").expect(200)
        self.party(chat).tell("c", "hello")
        self.assertEqual(self.cancel(idle).expect(200)["status"], "cancelled")
        for run, result in [(human, "fine"), (long, "done"), (chat, "hello")]:
            self.assert_result(self.finish(run), result)
        self.assert_output(self.finish(sleeper), True)
        self.assertEqual(self.asked(), {"a": 1, "b": 1})


class Downtime(Case):
    @given("""
        steps:
          - fork:
              mode: race
              paths:
                - {steps: [{sleep: 1300ms}], result: slow}
                - {steps: [{sleep: 1s}], result: quick}
                - {steps: [{sleep: 1200ms}], result: middling}
    """)
    def test_timers_that_came_due_meanwhile_keep_their_order(self):
        run = self.start()
        self.daemon.kill()
        time.sleep(1.4)  # the downtime
        self.daemon.start()
        self.assert_result(self.finish(run), "quick")

    @given(
        "steps: [{capability: a, output: x}, {capability: b, input: $x}, {capability: c, input: $previous}]"
    )
    def test_what_a_retry_may_reuse_survives_a_crash_and_a_second_retry(self):
        self.script(says("x"), in_turn(fails, hangs, says("y")), in_turn(fails, says("z")))
        second = self.api.post(f"/v1/runs/{self.execute()['id']}/retry", {}).expect(202)
        self.await_task("b", 2)
        self.daemon.crash_and_restart()
        self.assert_result(self.retry(self.finish(second)).expect(200), "z")
        self.assertEqual(self.asked(), {"a": 1, "b": 3, "c": 2})
