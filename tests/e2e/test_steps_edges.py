"""Corners of the pattern language."""

from harness import Case, fails, given, in_turn, says, table


class Edges(Case):
    @table(
        "agents: {capabilities: [trio], %s: $input.who}\noutput: $results.*.agent",
        {
            "one name stands for a list": ("only", "b", ["b"]),
            "null leaves the key out": ("only", None, ["a", "b", "c"]),
            "null in a list names nobody": ("exclude", [None, "a"], ["b", "c"]),
            "anything else is an error": ("prefer", [7], "EXPRESSION_ERROR"),
        },
    )
    def test_a_computed_selection(self, who, expected):
        run = self.execute({"who": who})
        (self.assert_failed if isinstance(expected, str) else self.assert_output)(run, expected)

    @given("""
        steps: [{agents: {capabilities: [pair], prefer: [a], min: 1}}]
        validation: {minConfidence: 0.7, onFailure: retry}
    """)
    def test_a_retried_group_seats_agents_not_yet_asked(self):
        self.script(("unsure", 0.1), ("sure", 0.9))
        self.assert_outcome(self.execute(), ("sure", 0.9))

    @given("""
        steps: [{agents: {capabilities: [pair]}, aggregation: {strategy: voting}}]
        validation: {onFailure: retry}
    """)
    def test_a_groups_feedback_quotes_no_answer(self):
        self.script(("apple", 1), in_turn(says("banana"), says("apple")))
        self.assert_result(self.execute(), "apple")
        self.assertNotIn("banana", self.await_task("a", 2)["feedback"])

    @given("""
        steps:
          - fork: {mode: settle, paths: [{id: good, capability: a}, {id: bad, capability: b}]}
        output: [$steps.good.status, $steps.bad.status, $steps.bad.error.code, $bad]
    """)
    def test_a_failed_path_is_known_under_steps(self):
        self.script(b=fails)
        self.assert_output(self.execute(), ["completed", "failed", "INSUFFICIENT_RESULTS", None])

    @given("""
        agents: {capabilities: [pair], schema: {type: object, required: [label]}}
        aggregation: {strategy: voting, field: label}
        validation: {fallback: {type: escalate}}
    """)
    def test_a_vote_on_a_field_is_resolved_with_that_field(self):
        self.script(says({"label": "x"}), says({"label": "y"}))
        run = self.start()
        (escalation,) = self.await_escalations(run)
        self.feedback(run, "y").expect(200)
        self.resolve(escalation, "y").expect(200)
        self.assert_outcome(self.finish(run), ("y", 1))

    @table(
        """
        steps:
          - %s
            validation:
              minConfidence: 0.9
              onFailure: retry
              retryDelay: 1h
              fallback: {type: default, value: [$result, $confidence, $validation.error.code]}
        """,
        {
            "a stage": ("capability: a\n    execution: {timeout: 500ms}",),
            "a group": ("steps: [{capability: a}]\n    execution: {timeout: 500ms}",),
        },
    )
    def test_a_timeout_between_attempts_gives_the_fallback_the_rejected_result(self):
        self.script(("unsure", 0.25))
        self.assert_result(self.execute(), ["unsure", 0.25, "TIMEOUT"])

    @given("""
        agents: {capabilities: [pair]}
        aggregation: {strategy: consensus, combine: fields}
        execution: {timeout: 1s}
        validation: {onFailure: retry, retryDelay: 1h, fallback: {type: escalate}}
    """)
    def test_what_was_rejected_before_a_retrys_delay_outlasts_a_crash(self):
        self.script(says({"x": 1, "y": 1}), says({"x": 1, "y": 2}))
        run = self.start()
        self.await_events(run, "stage.retried")
        self.daemon.crash_and_restart()
        (escalation,) = self.await_escalations(run)
        self.assertEqual((escalation["proposed"], escalation["disputed"]), ({"x": 1}, ["y"]))

    @given("channels: {c: {external: true}}\nsteps: [{sleep: 1h}]")
    def test_a_clients_key_is_for_one_message(self):
        user = self.party(self.start())
        user.tell("c", "first", key="k")
        self.assert_problem(user.send("c", "second", key="k"), 422, "IDEMPOTENCY_MISMATCH")

    @given(
        "steps: [{pattern: ballot}, {pattern: poll}]",
        ballot="agents: {capabilities: [a]}\naggregation: {strategy: voting}",
        poll="agents: {capabilities: [b]}\naggregation: {strategy: voting}",
    )
    def test_feedback_names_a_step_of_a_sub_pattern(self):
        run = self.execute("x")
        problem = self.assert_problem(self.feedback(run, "x", step="main"), 422, "INVALID_INPUT")
        self.assertIn("poll:main", problem["detail"])
        self.feedback(run, "x", step="poll:main").expect(200)
        accuracy = self.api.get("/v1/agents/b").expect(200)["accuracy"]
        self.assertIn({"pattern": "poll", "step": "main", "right": 1, "judged": 1}, accuracy)

    @given("""
        steps:
          - loop: {maxIterations: 2000000, steps: [{if: "false", set: {x: 1}}]}
            onError: continue
    """)
    def test_a_million_steps_end_the_run(self):
        self.assert_failed(self.execute(), "LIMIT_EXCEEDED")

    @given(
        "steps: [{loop: {maxIterations: 200, steps: [{pattern: wrap, input: $previous}]}}]",
        wrap="steps: [{set: {x: 1}}]",
    )
    def test_outputs_cannot_nest_without_limit(self):
        self.assert_failed(self.execute(), "LIMIT_EXCEEDED")

    @given(
        """
        steps:
          - id: all
            steps:
              - {id: draft, pattern: drafting}
              - {agents: {capabilities: [trio], exclude: $steps.draft.agents}, id: review}
        output: [$steps.draft.agents, $steps.review.agents, $steps.all.agents]
    """,
        drafting="steps: [{forEach: {items: [1, 2], concurrency: 1, steps: [{capability: b}]}}]",
    )
    def test_a_step_that_holds_others_knows_who_answered_in_it(self):
        self.assert_output(self.execute(), [["b"], ["a", "c"], ["b", "a", "c"]])

    @table(
        "agents: {capabilities: [pair]}\nvalidation: {fallback: {type: default, value: x}}\n%s",
        {
            "a split vote": (
                "aggregation: {strategy: voting}\noutput: $vote",
                says({"n": 2}),
                {"distribution": {'{"n":1}': 0.5, '{"n":2}': 0.5}, "unanimous": False},
            ),
            "too few votes": (
                "aggregation: {strategy: voting}\noutput: $vote",
                fails,
                {"distribution": {}, "unanimous": False},
            ),
            "no consensus": (
                "aggregation: {strategy: consensus}\noutput: $consensus",
                says({"n": 2}),
                {"agreement": 0.5, "reached": False},
            ),
            "a disputed field": (
                "aggregation: {strategy: consensus, combine: fields}\noutput: $consensus",
                says({"n": 2}),
                {"agreement": 0.5, "reached": False},
            ),
            "too few answers": (
                "aggregation: {strategy: consensus}\noutput: $consensus",
                fails,
                {"agreement": 0, "reached": False},
            ),
        },
    )
    def test_a_fallback_keeps_the_shape_of_the_aggregate(self, second, detail):
        self.script(says({"n": 1}), second)
        self.assert_output(self.execute(), {"result": "x", "confidence": 0} | detail)

    @given("steps: [{switch: {value: $input, cases: {2: [{capability: a}]}}}]")
    def test_a_switch_compares_numbers_by_value(self):
        self.assert_result(self.execute(2.0), 2)

    @given("""
        steps:
          - loop:
              maxIterations: 40
              steps: [{set: {x: "filter($input, contains($input, -1))"}}]
    """)
    def test_a_run_of_slow_expressions_lets_requests_in_between(self):
        run = self.start(list(range(5000)))
        self.assertEqual(self.cancel(run).expect(200)["status"], "cancelled")

    @given('steps: [{fail: "not {{ $input }} at all"}]')
    def test_a_nul_does_not_cut_a_failure_short(self):
        self.assertEqual(self.execute("a\0b")["error"]["message"], "not a b at all")

    @given(
        """
        steps:
          - id: pages
            forEach: {items: [1, 2], steps: [{id: read, pattern: reading}]}
    """,
        reading="steps: [{id: tries, loop: {steps: [{id: stop, if: $input + $iteration == 12, fail: no}]}}]",
    )
    def test_a_failure_names_the_items_passes_and_sub_patterns_around_it(self):
        error = self.execute()["error"]
        self.assertEqual(
            [error["step"], *error["details"]["within"]],
            [
                "stop",
                {"step": "pages", "index": 1},
                {"step": "read", "pattern": "reading"},
                {"step": "tries", "iteration": 10},
            ],
        )

    @table(
        "%s\nvalidation: {onFailure: retry}",
        {
            "a stage": ("agents: {capabilities: [a], schema: {properties: {n: integer}}}",),
            "a group": ("steps: [{capability: a, agents: {schema: {properties: {n: integer}}}}]",),
        },
    )
    def test_feedback_says_how_an_answer_broke_the_schema(self):
        self.script(in_turn(says({"n": "seven"}), says({"n": 7})))
        self.assert_result(self.execute(), {"n": 7})
        feedback = self.await_task("a", 2)["feedback"]
        self.assertIn("/n: must be a whole number", feedback)
        self.assertNotIn("seven", feedback)

    @table(
        """
        steps:
          - {capability: e, output: who, validation: {fallback: {type: default, value: a}}}
          - {%s, output: answer}
          - capability: d
        output: $answer
    """,
        {
            "other agents": ("capability: $who",),
            "a check that no longer holds": (
                "capability: a, validation: {checks: [{name: k, condition: $result == $who}]}",
            ),
        },
    )
    def test_a_retried_run_reuses_no_outcome_that_it_would_not_accept(self):
        self.script(
            a=in_turn(says("a"), says("b")),
            b=says("b"),
            d=in_turn(fails, says(1)),
            e=in_turn(fails, says("b")),
        )
        self.assert_output(self.retry(self.execute()).expect(200), "b")
