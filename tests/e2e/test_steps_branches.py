"""Steps that branch or repeat: fork, forEach and loop."""

from harness import (
    Case,
    Gate,
    echoes,
    fails,
    given,
    hangs,
    in_turn,
    on_input,
    says,
    table,
)


class Forks(Case):
    FORK = "steps: [{fork: {%s, paths: [{capability: a}, {capability: b}, {capability: c}]}}]"

    @table(
        FORK,
        {
            "a list by default": ("mode: all", [1, 2, 3]),
            "merged": ("merge: '$results[-1]'", 3),
            "merged by a function": ("merge: sum($results)", 6),
        },
    )
    def test_all_runs_the_paths_at_once_and_keeps_path_order(self, expected):
        self.script(self.after("b", says(1, 0.9)), self.after("c", says(2, 0.4)), (3, 0.8))
        self.assert_outcome(self.execute(), (expected, 0.4))

    @given(FORK % "mode: all")
    def test_all_cancels_the_rest_on_a_failure(self):
        self.script(hangs, self.once_asked(3, fails), hangs)
        run = self.execute()
        self.assert_failed(run, "INSUFFICIENT_RESULTS")
        self.assert_calls(run, a="cancelled", b="failed", c="cancelled")
        self.await_task("a").await_closed()

    @given(FORK % "mode: race")
    def test_race_takes_the_first_success(self):
        self.script(hangs, self.once_asked(3, fails), self.after("b", says("won", 0.7)))
        self.assert_outcome(self.execute(), ("won", 0.7))
        self.await_task("a").await_closed()

    @given("steps: [{fork: {mode: race, paths: [{capability: a}, {fail: early}]}}]")
    def test_a_race_without_a_success_has_the_last_failure(self):
        self.script(fails)
        self.assert_failed(self.execute(), "INSUFFICIENT_RESULTS")

    @table(
        """
        steps:
          - fork: {%s, paths: [{if: $input, capability: b}, {fail: oops, onError: continue}, {capability: a}]}
    """,
        {
            "they give null": ("mode: all", [None, None, "ran"]),
            "they win no race": ("mode: race", "ran"),
            "skipped is a status": ("mode: settle, merge: '$results[0].status'", "skipped"),
        },
    )
    def test_paths_that_are_skipped_or_go_on_after_failing(self, expected):
        self.script(says("ran"))
        self.assert_result(self.execute(False), expected)

    @given(FORK % "mode: settle, merge: [$results.*.status, $results.*.result, $results.*.error.code]")
    def test_settle_waits_for_all(self):
        self.script(self.after("b", says(1, 0.9)), fails, (3, 0.8))
        expected = [["completed", "failed", "completed"], [1, None, 3], [None, "INSUFFICIENT_RESULTS", None]]
        self.assert_outcome(self.execute(), (expected, 0.8))

    @given("""
        steps:
          - set: {shared: before}
          - fork:
              mode: settle
              paths:
                - steps: [{capability: a}, {set: {shared: first, seen: [$shared, $own]}}]
                - steps: [{set: {shared: second, own: 2}}, {capability: b}]
                - steps: [{set: {shared: third, lost: 3}}, {fail: oops}]
        output: [$shared, $seen, $own, $lost]
    """)
    def test_paths_are_isolated_and_the_later_successful_one_wins(self):
        self.script(self.after("b", echoes))
        self.assert_output(self.execute(), ["second", ["before", None], 2, None])


class Repetition(Case):
    @given("""
        steps:
          - set: {last: none}
          - forEach:
              items: $input
              as: word
              steps:
                - {capability: a, input: "{{ $index }}:{{ $item }}:{{ $word }}:{{ $last }}"}
                - set: {last: $item}
        output: [$result, $last]
    """)
    def test_for_each_keeps_item_order_and_its_variables_to_itself(self):
        self.script(on_input("0:x:x:none", self.after("a", echoes), echoes))
        self.assert_output(self.execute(["x", "y"]), [["0:x:x:none", "1:y:y:none"], "none"])
        self.assert_output(self.execute([]), [[], "none"])

    @table(
        "steps: [{forEach: {items: $input, as: word, steps: [%s]}}]",
        {
            "a stage": ("{capability: a}", ["x", "y"]),
            "a later one": ("{capability: a, input: 0}, {capability: b}", ["x", "y"]),
            "one in a loop": ("{loop: {maxIterations: 2, steps: [{capability: a}]}}", ["x", "y"]),
            "the innermost item": ("{forEach: {items: [$index], steps: [{capability: a}]}}", [[0], [1]]),
        },
    )
    def test_inside_for_each_the_default_input_is_the_item(self, expected):
        self.assert_result(self.execute(["x", "y"]), expected)

    @given(
        "steps: [{forEach: {items: $input, steps: [{pattern: wrap}]}}]",
        wrap="steps: [{capability: a}]\noutput: [$input, $result]",
    )
    def test_a_sub_pattern_gets_the_item_too(self):
        self.assert_result(self.execute(["x", "y"]), [["x", "x"], ["y", "y"]])

    EACH = "steps: [{forEach: {items: $input, steps: [{capability: a, input: $item}], %s}}]"

    @table(EACH, {"by default": ("", 8), "given": ("concurrency: 3", 3)})
    def test_for_each_concurrency(self, limit):
        gate, items = Gate(), list(range(12))
        self.script(gate.then(echoes))
        run = self.start(items)
        self.await_tasks(limit)
        self.fetch(run, wait="50ms")
        self.assertCountEqual(self.inputs(), items[:limit])
        gate.open()
        self.assert_outcome(self.finish(run), (items, 1))

    @given(EACH % "concurrency: 3")
    def test_a_failed_item_cancels_the_rest_and_keeps_the_finished_results(self):
        def by_item(task):
            return {"done": echoes, "bad": self.once_asked(4, fails)}.get(task["input"], hangs)(task)

        self.script(by_item)
        run = self.execute(["slow", "done", "bad", "slow", "never"])
        self.assert_failed(run, "INSUFFICIENT_RESULTS")
        self.assertEqual(run["error"]["details"]["partial"], [None, "done", None, None, None])
        self.assertNotIn("never", self.inputs())

    @given(EACH % "")
    def test_for_each_needs_a_list(self):
        self.assert_failed(self.execute("text"), "EXPRESSION_ERROR")

    @table(
        """
        steps:
          - id: again
            loop: {steps: [{capability: a, input: $previous + $iteration, output: total}], %s}
        output: [$result, $confidence, $steps.again.iterations]
    """,
        {
            "until it holds": ("until: $total >= 6", [6, 0.6, 3]),
            "tested after each pass": ("until: 'true'", [1, 0.1, 1]),
            "on the last pass": ("until: $total == 3, maxIterations: 2", [3, 0.3, 2]),
            "without until": ("maxIterations: 4", [10, 1, 4]),
            "ten passes by default": ("until: $total < 0, onExhausted: continue", [55, 1, 10]),
        },
    )
    def test_loop(self, expected):
        self.script(lambda task: {"result": task["input"], "confidence": min(task["input"] / 10, 1)})
        self.assert_output(self.execute(0), expected)

    @table(
        "steps: [{loop: {maxIterations: 4, steps: [{agents: {capabilities: [five], %s}}]}}]",
        {
            "one seat": ("min: 1", [], [4]),
            "two seats": ("min: 2", [], [4, 4]),
            "after a takeover": ("min: 1", [fails], [1, 4]),
            "prefer comes first": ("min: 1, prefer: [\"{{ $iteration == 1 ? 'a' : 'b' }}\"]", [], [1, 3]),
        },
    )
    def test_a_stage_in_a_loop_keeps_its_agents(self, trouble, calls):
        self.script(*[in_turn(*trouble, echoes)] * 5)
        self.assert_result(self.execute("x"), "x")
        self.assertEqual(sorted(self.asked().values()), calls)

    @given("steps: [{loop: {steps: [{capability: a}], until: $input, maxIterations: 3}}]")
    def test_an_exhausted_loop_fails(self):
        self.assert_failed(self.execute(False), "LOOP_EXHAUSTED")
        self.assertEqual(len({task["taskId"] for task in self.tasks()}), 3)
