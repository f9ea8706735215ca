"""One stage: seating, execution and validation."""

from harness import (
    PANEL,
    Case,
    Gate,
    agent,
    computes,
    echoes,
    fails,
    given,
    hangs,
    in_turn,
    one_node,
    says,
    table,
)

YES, NO = ("yes", 1.0), ("no", 1.0)


class Seating(Case):
    agents = (
        *PANEL,
        agent("clone", "mixed", replicas=3),
        agent("single", "mixed"),
        agent("crowd", replicas=11),
        *(agent(f"peer{number}", "rota") for number in range(3)),
        *(agent(f"desk{number}", "desk") for number in range(2)),
        agent("sick", "ward"),
        agent("well", "ward"),
        agent("shaky", "clinic"),
        agent("steady", "clinic"),
        agent("narrow", maxConcurrency=1),
        agent("rationed", requestsPerMinute=1),
    )

    @table(
        "agents: %s\noutput: $results.*.agent",
        {
            "every match sits, in id order": ("{capabilities: [trio]}", ["a", "b", "c"]),
            "an agent needs all capabilities": ("{capabilities: [five, pair]}", ["a", "b"]),
            "only": ("{capabilities: [five], only: [d, b]}", ["b", "d"]),
            "exclude": ("{capabilities: [four], exclude: [b]}", ["a", "c", "d"]),
            "prefer takes the seats": ("{capabilities: [five], prefer: [e, c], min: 2}", ["e", "c"]),
            "prefer comes before id order": ("{capabilities: [trio], prefer: [c]}", ["c", "a", "b"]),
            "replicas": ("{capabilities: [clone], min: 3}", ["clone#1", "clone#2", "clone#3"]),
            "replicas in numeric order": ("{capabilities: [crowd]}", [f"crowd#{n}" for n in range(1, 12)]),
            "an id means all its replicas": ("{capabilities: [mixed], exclude: [clone]}", ["single"]),
            "or just one": ("{capabilities: [clone], exclude: ['clone#2']}", ["clone#1", "clone#3"]),
        },
    )
    def test_seat_order(self, expected):
        self.assert_output(self.execute(), expected)

    @table(
        "agents: {capabilities: [five], %s}",
        {
            "max defaults to min": ("min: 2", 2),
            "up to max": ("min: 2, max: 4", 4),
            "max alone": ("max: 3", 3),
            "no more than there are": ("min: 2, max: 9", 5),
        },
    )
    def test_number_of_seats(self, seats):
        self.assertEqual(self.execute()["usage"]["calls"], seats)
        self.assertEqual(list(self.asked().values()), [1] * seats)

    @given("""
        agents:
          capabilities: [$input.skill]
          only: $input.only
          exclude: [$input.not]
          prefer: $input.prefer
        output: $results.*.agent
    """)
    def test_selection_may_hold_expressions(self):
        run = self.execute({"skill": "four", "only": ["a", "b", "d", "e"], "not": "b", "prefer": ["d"]})
        self.assert_output(run, ["d", "a"])

    @given("agents: {capabilities: [trio], min: 4}")
    def test_too_few_agents_fails_before_any_call(self):
        run = self.execute()
        self.assert_failed(run, "NO_AGENTS")
        self.assertIn("trio", run["error"]["message"])
        self.assertIn("3", run["error"]["message"])
        self.assertEqual(self.asked(), {})

    @given("agents: {capabilities: [mixed], min: 2}")
    def test_distinct_agents_sit_before_replicas(self):
        for _ in range(3):
            self.execute()
        self.assertEqual(self.asked(), {"clone": 3, "single": 3})

    @given("agents: {capabilities: [rota], min: 1}")
    @one_node
    def test_equal_agents_take_turns(self):
        for _ in range(6):
            self.execute()
        self.assertEqual(self.asked(), {"peer0": 2, "peer1": 2, "peer2": 2})

    @given("agents: {capabilities: [desk], min: 1}", occupy="agents: {capabilities: [desk0]}")
    @one_node
    def test_the_least_busy_agent_is_seated(self):
        self.script(desk0=in_turn(hangs, echoes))
        self.start(pattern="occupy")
        self.await_task("desk0")
        for _ in range(3):
            self.execute()
        self.assertEqual(self.asked(), {"desk0": 1, "desk1": 3})

    @given("agents: {capabilities: [ward], min: 1}", sicken="agents: {capabilities: [sick]}")
    @one_node
    def test_five_failures_in_a_row_seat_an_agent_last(self):
        self.script(sick=fails)
        for pattern in ["sicken"] * 5 + [self.pattern] * 6:
            self.execute(pattern=pattern)
        self.assertIn(self.asked(), [{"sick": 5 + trials, "well": 6} for trials in (0, 1)])

    @given("agents: {capabilities: [clinic], min: 1}", shake="agents: {capabilities: [shaky]}")
    def test_a_success_ends_a_row_of_failures(self):
        self.script(shaky=in_turn(*[fails] * 4, echoes, fails))
        for pattern in ["shake"] * 6 + [self.pattern] * 6:
            self.execute(pattern=pattern)
        self.assertGreaterEqual(len(self.tasks("shaky")), 6 + 2)

    @table(
        """
        agents: {capabilities: [trio], prefer: [b, a], min: 2, %s}
        output: $results.*.agent
    """,
        {
            "an error": ("max: 2", fails),
            "a result outside the schema": ("schema: string", says(7)),
            "the task's timeout": ("taskTimeout: 1500ms", hangs),
        },
    )
    def test_another_agent_takes_over_a_failed_seat_and_keeps_its_place(self, failure):
        self.script(YES, failure, YES)
        run = self.execute()
        self.assert_output(run, ["c", "a"])
        self.assert_calls(run, a="completed", b="failed", c="completed")

    @given("agents: {capabilities: [trio], min: 1}")
    def test_takeover_asks_each_agent_once(self):
        self.script(fails, fails, fails)
        self.assert_failed(self.execute(), "INSUFFICIENT_RESULTS")
        self.assertEqual(self.asked(), {"a": 1, "b": 1, "c": 1})

    @given(
        "agents: {capabilities: [narrow]}",
        impatient="agents: {capabilities: [narrow]}\nexecution: {timeout: 200ms}",
    )
    @one_node
    def test_calls_beyond_max_concurrency_wait_their_turn(self):
        gate = Gate()
        self.script(narrow=gate.then(echoes))
        self.start("first")
        self.await_task("narrow")
        queued = self.start("second")
        self.assert_failed(self.execute("never sent", "impatient"), "TIMEOUT")
        self.assertEqual(self.inputs(), ["first"])
        gate.open()
        self.assert_result(self.finish(queued), "second")

    @given("agents: {capabilities: [rationed]}")
    @one_node
    def test_calls_beyond_requests_per_minute_wait(self):
        self.assert_result(self.execute("first"), "first")
        self.assert_failed(self.execute("second", timeout="200ms"), "TIMEOUT")
        self.assertEqual(self.inputs(), ["first"])


class Execution(Case):
    @given("agents: {capabilities: [trio]}")
    def test_parallel_asks_every_seat_at_once(self):
        self.script(*(self.once_asked(3, says(n, n / 10)) for n in (5, 9, 7)))
        self.assert_outcome(self.execute({"q": 1}), (9, 0.9))
        self.assertEqual(self.inputs(), [{"q": 1}] * 3)

    @given("agents: {capabilities: [pair]}")
    def test_equally_confident_answers_go_to_seat_order(self):
        self.script(self.after("b", says("late", 0.8)), ("early", 0.8))
        self.assert_outcome(self.execute(), ("late", 0.8))

    @given("agents: {capabilities: [trio]}")
    def test_without_an_aggregation_one_answer_is_enough(self):
        self.script(fails, ("alone", 0.4), fails)
        self.assert_outcome(self.execute(), ("alone", 0.4))

    @table(
        "agents: {capabilities: [trio]}\n%s",
        {
            "voting": ("execution: {waitForAll: false}\naggregation: {strategy: voting}", (4, 2 / 3)),
            "consensus": ("execution: {waitForAll: false}\naggregation: {strategy: consensus}", (4, 2 / 3)),
            "average": (
                "execution: {waitForAll: false, minResults: 2}\naggregation: {strategy: average}",
                (4, 0.9),
            ),
            "merge": (
                "execution: {waitForAll: false, minResults: 2}\n"
                "aggregation: {strategy: merge, method: concat}",
                ([4, 4], 0.9),
            ),
        },
    )
    def test_a_decided_stage_cancels_its_open_calls(self, expected):
        answer = self.once_asked(3, says(4, 0.9))
        self.script(answer, answer, hangs)
        run = self.execute()
        self.assert_outcome(run, expected)
        self.assert_calls(run, a="completed", b="completed", c="cancelled")
        self.await_task("c").await_closed()

    @table(
        "agents: {capabilities: [trio]}\nexecution: {waitForAll: false}\n%s",
        {
            "a split vote": ("aggregation: {strategy: voting}", [YES, NO, NO], ("no", 2 / 3)),
            "validation not yet passed": (
                "aggregation: {strategy: voting}\nvalidation: {minConfidence: 0.9}",
                [YES] * 3,
                ("yes", 1),
            ),
            "the threshold could still be missed": (
                "aggregation: {strategy: consensus, threshold: 0.8}",
                [YES, YES, NO],
                "NO_CONSENSUS",
            ),
            "a conflict is resolved only at the end": (
                "aggregation: {strategy: consensus, conflictResolution: weighted}",
                [("yes", 0.9), ("no", 0.6), ("no", 0.6)],
                ("no", 0.6),
            ),
            "a heavy seat could overturn it": (
                "aggregation: {strategy: voting, method: weighted, weights: {c: 3}}",
                [YES, YES, NO],
                ("no", 0.6),
            ),
            "average needs all by default": (
                "aggregation: {strategy: average, method: mean}",
                [(1, 1), (2, 1), (6, 1)],
                (3, 1),
            ),
        },
    )
    def test_an_undecided_stage_waits(self, answers, expected):
        self.script(*answers[:2], self.after("a", self.after("b", says(*answers[2]))))
        self.assert_outcome(self.execute(), expected)

    @given("""
        agents: {capabilities: [four], prefer: [a, b, c], min: 3}
        execution: {waitForAll: false}
        aggregation: {strategy: voting, method: weighted, weights: {d: 8}}
    """)
    def test_a_stage_is_undecided_while_a_heavier_agent_could_take_over(self):
        self.script(YES, YES, self.after("a", self.after("b", fails)), NO)
        self.assert_outcome(self.execute(), ("no", 0.8))

    @given("agents: {capabilities: [pair]}\nexecution: {waitForAll: false}")
    def test_not_waiting_without_an_aggregation_takes_the_first(self):
        self.script(hangs, ("quick", 0.2))
        self.assert_outcome(self.execute(), ("quick", 0.2))

    @table(
        "agents: {capabilities: [trio]}\noutput: $first\n%s",
        {
            "race": ("execution: {strategy: race, minConfidence: 0.7}",),
            "first": ("aggregation: {strategy: first, minConfidence: 0.7}",),
            "validation's confidence": ("execution: {strategy: race}\nvalidation: {minConfidence: 0.7}",),
            "validation's schema": ("aggregation: {strategy: first}\nvalidation: {schema: {enum: [good]}}",),
        },
    )
    def test_the_earliest_good_answer_wins(self):
        self.script(hangs, self.after("c", says("good", 0.7)), self.once_asked(3, says("poor", 0.69)))
        run = self.execute()
        self.assert_output(run, {"agent": "b", "result": "good", "confidence": 0.7})
        self.assert_calls(run, a="cancelled", b="completed", c="completed")
        self.await_task("a").await_closed()

    @table(
        "agents: {capabilities: [pair]}\nexecution: {strategy: race}\nvalidation: %s",
        {
            "too unsure": ("{minConfidence: 0.7}", [("x", 0.5), ("y", 0.6)], "LOW_CONFIDENCE"),
            "the most confident one's failure": (
                "{minConfidence: 0.7, schema: string}",
                [("x", 0.5), (1, 0.9)],
                "VALIDATION_FAILED",
            ),
            "no answers": ("{minConfidence: 0.7}", [fails, fails], "INSUFFICIENT_RESULTS"),
        },
    )
    def test_a_race_without_a_good_answer(self, answers, code):
        self.script(*answers)
        self.assert_failed(self.execute(), code)

    @given("""
        agents: {capabilities: [trio], prefer: [c]}
        execution: {strategy: sequential}
        output: [$result, $confidence, $results.*.result]
    """)
    def test_sequential_passes_each_result_on(self):
        self.script(
            a=computes(lambda text: text + "a", 0.6),
            b=computes(lambda text: text + "b", 0.8),
            c=computes(lambda text: text + "c", 0.9),
        )
        self.assert_output(self.execute(">"), [">cab", 0.6, [">c", ">ca", ">cab"]])

    @given("agents: {capabilities: [trio]}\nexecution: {strategy: sequential}")
    def test_sequential_fails_on_a_seat_that_nobody_can_fill(self):
        self.script(c=fails)
        self.assert_failed(self.execute(), "INSUFFICIENT_RESULTS")

    @given("agents: {capabilities: [trio]}\nexecution: {timeout: 1500}\naggregation: {strategy: voting}")
    def test_a_timeout_aggregates_the_answers_in_hand(self):
        self.script(YES, YES, hangs)
        run = self.execute()
        self.assert_outcome(run, ("yes", 2 / 3))
        self.assert_calls(run, a="completed", b="completed", c="cancelled")
        self.await_task("c").await_closed()

    @given("""
        agents: {capabilities: [trio]}
        execution: {timeout: 1500ms}
        aggregation: {strategy: voting}
        validation: {onFailure: retry}
    """)
    def test_a_timeout_with_too_few_answers_is_not_retried(self):
        self.script(YES, hangs, hangs)
        self.assert_failed(self.execute(), "TIMEOUT")
        self.assertEqual(self.asked(), {"a": 1, "b": 1, "c": 1})


class Validation(Case):
    SOLO = "agents: {capabilities: [a]}\nvalidation: %s"
    CHECK = "{checks: [{name: short, condition: 'length($result) < 3 && $confidence > 0.5'}]}"

    @table(
        SOLO,
        {
            "confidence at the bound": ("{minConfidence: 0.7}", ("x", 0.7), ("x", 0.7)),
            "a rounding error below it": ("{minConfidence: 0.7}", ("x", 0.7 - 1e-12), ("x", 0.7)),
            "below it": ("{minConfidence: 0.7}", ("x", 0.699), "LOW_CONFIDENCE"),
            "inside the schema": ("{schema: {type: integer, minimum: 1}}", (1, 1), (1, 1)),
            "outside it": ("{schema: {type: integer, minimum: 1}}", (0, 1), "VALIDATION_FAILED"),
            "a check that holds": (CHECK, ("ok", 1), ("ok", 1)),
            "one that doesn't": (CHECK, ("long", 1), "VALIDATION_FAILED"),
            "one that is no boolean passes the fallback": (
                "{checks: [{name: odd, condition: $result}], fallback: {type: default, value: 0}}",
                ("text", 1),
                "EXPRESSION_ERROR",
            ),
        },
    )
    def test_judging_the_outcome(self, answer, expected):
        self.script(answer)
        self.assert_outcome(self.execute(), expected)

    @table(
        SOLO % "{minConfidence: 0.7, %s}",
        {
            "none by default": ("", [1]),
            "two more by default": ("onFailure: retry", [1, 2, 3]),
            "maxRetries": ("onFailure: retry, maxRetries: 1", [1, 2]),
        },
    )
    def test_retries_run_out(self, attempts):
        self.script(("unsure", 0.1))
        self.assert_failed(self.execute(), "LOW_CONFIDENCE")
        self.assertEqual([task["attempt"] for task in self.tasks()], attempts)
        self.assertEqual(len({task["taskId"] for task in self.tasks()}), len(attempts))

    @given("""
        agents: {capabilities: [pair]}
        aggregation: {strategy: voting}
        validation: {onFailure: retry}
        output: [$result, $validation.passed, $validation.retryCount, $execution.calls, $execution.agentCount]
    """)
    def test_a_retry_gives_feedback_without_quoting_other_agents(self):
        self.script(("apple", 1), in_turn(says("banana"), says("apple")))
        run = self.execute()
        self.assert_output(run, ["apple", True, 1, 4, 2])
        first, second = self.tasks("a")
        self.assertNotIn("feedback", first.json)
        self.assertTrue(second["feedback"])
        self.assertNotIn(b"banana", second.body)
        self.assertEqual(len(self.events(run, "stage.retried")), 1)

    @given("""
        agents: {capabilities: [pair], prefer: [a], min: 1}
        validation: {minConfidence: 0.7, onFailure: retry, retryDelay: 200ms}
    """)
    def test_a_retry_waits_and_seats_agents_not_yet_asked(self):
        self.script(("unsure", 0.1), ("sure", 0.9))
        self.assert_outcome(self.execute(), ("sure", 0.9))
        first, second = self.tasks()
        self.assertGreaterEqual(second.arrived - first.arrived, 0.19)

    @table(
        SOLO % "{minConfidence: 0.7, schema: string, fallback: {type: default, %s}}",
        {
            "result and confidence": ("value: {result: x, confidence: 0.3}", ("x", 0.3)),
            "a result alone": ("value: {result: x}", ("x", 0)),
            "with another key, all of it": ("value: {result: x, why: y}", ({"result": "x", "why": "y"}, 0)),
            "a bare value, not validated": ("value: 42", (42, 0)),
            "an expression": ("value: $input.spare", ("wheel", 0)),
            "the outcome that failed": ("value: [$result, $confidence]", (["unsure", 0.1], 0)),
            "on this error": ("value: x, on: [NO_AGENTS, LOW_CONFIDENCE]", ("x", 0)),
            "on other errors": ("value: x, on: [NO_AGENTS]", "LOW_CONFIDENCE"),
        },
    )
    def test_default_fallback(self, expected):
        self.script(("unsure", 0.1))
        self.assert_outcome(self.execute({"spare": "wheel"}), expected)

    @table(
        "agents: %s\nvalidation: {onFailure: retry, maxRetries: 1, fallback: {type: default, value: x}}",
        {
            "no agents": ("{capabilities: [nobody]}", echoes, "NO_AGENTS", 0),
            "after the last attempt": ("{capabilities: [a]}", fails, "INSUFFICIENT_RESULTS", 2),
            "after a timeout": ("{capabilities: [a]}\nexecution: {timeout: 200ms}", hangs, "TIMEOUT", 1),
        },
    )
    def test_the_run_shows_what_caused_its_fallback(self, behaviour, cause, calls):
        self.script(behaviour)
        run = self.execute()
        self.assert_outcome(run, ("x", 0))
        self.assertEqual([run["fallback"]["code"], run["error"], run["usage"]["calls"]], [cause, None, calls])

    @given("""
        agents: {capabilities: [pair]}
        aggregation: {strategy: voting}
        validation: {fallback: {type: default, value: {result: review, confidence: 0.1}}}
        output: [$vote.result, $vote.confidence, $validation.passed, $validation.error]
    """)
    def test_a_fallback_stands_in_for_the_vote(self):
        self.script(YES, NO)
        run = self.execute()
        self.assert_output(run, ["review", 0.1, False, run["fallback"]])


class Examples(Case):
    agents = (
        *(agent(f"analyst{number}", "analysis", "reasoning") for number in range(5)),
        *(agent(f"moderator{number}", "content-moderation") for number in range(3)),
    )

    @given("""
        # Metadata
        name: my-pattern
        version: 1.0.0
        description: What this pattern does

        input:
          query: string
          options:
            type: object
            required: false

        agents:
          capabilities: [analysis, reasoning]
          min: 3
          max: 5

        execution:
          strategy: parallel
          timeout: 30000

        aggregation:
          strategy: consensus
          threshold: 0.8

        validation:
          minConfidence: 0.7
          onFailure: retry
          maxRetries: 2

        output:
          result: $consensus.result
          confidence: $consensus.confidence
    """)
    def test_my_pattern_retries_until_four_of_five_agree(self):
        agrees, dissents = says("42", 0.9), says("41", 0.9)
        self.script(analyst0=agrees, analyst1=agrees, analyst2=agrees)
        self.script(analyst3=in_turn(dissents, agrees), analyst4=dissents)
        run = self.execute({"query": "What is six times seven?"})
        self.assert_output(run, {"result": "42", "confidence": 0.8})
        self.assertEqual(run["usage"]["calls"], 10)

    @given("""
        name: content-moderation
        version: 1.0.0
        description: Multi-agent content moderation with voting

        input:
          content: string

        agents:
          capabilities: [content-moderation]
          min: 3

        execution:
          strategy: parallel

        aggregation:
          strategy: voting
          method: majority

        output:
          verdict: $vote.result
          confidence: $vote.confidence
    """)
    def test_content_moderation(self):
        self.script(moderator0=("safe", 0.9), moderator1=("unsafe", 0.95), moderator2=("Safe.", 0.8))
        self.assert_output(self.execute({"content": "Hello"}), {"verdict": "safe", "confidence": 2 / 3})
