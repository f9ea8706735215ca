"""One stage: seating, execution, aggregation and validation, and the language around it."""

import json

from harness import (
    PANEL,
    WAIT,
    Case,
    Gate,
    agent,
    bare,
    computes,
    echoes,
    fails,
    given,
    hangs,
    in_turn,
    one_node,
    pick,
    replies,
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


class Voting(Case):
    agents = (
        *PANEL,
        agent("heavy", "scale", weight=3),
        agent("light", "scale"),
        agent("humble", defaultConfidence=0.2),
    )
    TRIO = "agents: {capabilities: [trio]}\naggregation: {strategy: voting, %s}"
    FIVE = "agents: {capabilities: [five]}\naggregation: {strategy: voting, %s}"

    @table(
        TRIO,
        {
            "the share": ("", [("yes", 0.9), ("yes", 0.8), ("no", 0.99)], ("yes", 2 / 3)),
            "the winners' lower mean": ("", [("yes", 0.5), ("yes", 0.6), NO], ("yes", 0.55)),
            "three ways": ("", [YES, NO, ("maybe", 1)], "NO_CONSENSUS"),
            "a failed seat supports nobody": ("", [YES, YES, fails], ("yes", 2 / 3)),
            "half is no majority": ("", [YES, NO, fails], "NO_CONSENSUS"),
            "too few answers": ("", [YES, fails, fails], "INSUFFICIENT_RESULTS"),
            "a lower minVotes": ("minVotes: 1", [YES, fails, fails], ("yes", 1 / 3)),
            "a higher minVotes": ("minVotes: 3", [YES, YES, fails], "INSUFFICIENT_RESULTS"),
            "unsure answers are dropped": ("minConfidence: 0.5", [YES, YES, ("yes", 0.4)], ("yes", 2 / 3)),
            "and aren't votes": (
                "minConfidence: 0.5",
                [YES, ("no", 0.4), ("no", 0.4)],
                "INSUFFICIENT_RESULTS",
            ),
        },
    )
    def test_majority(self, answers, expected):
        self.script(*answers)
        self.assert_outcome(self.execute(), expected)

    @given(TRIO % "method: majority" + "\nexecution: {minConfidence: 0.5}")
    def test_the_executions_min_confidence_is_the_aggregations_default(self):
        self.script(YES, ("no", 0.4), ("no", 0.4))
        self.assert_failed(self.execute(), "INSUFFICIENT_RESULTS")

    @table(
        TRIO,
        {
            "the share where none is stated": ("", [bare("yes")] * 3, ("yes", 1)),
            "the mean of those stated": ("", [bare("yes"), ("yes", 0.9), ("yes", 0.7)], ("yes", 0.8)),
            "by the winners": ("", [bare("yes"), bare("yes"), ("no", 0.1)], ("yes", 2 / 3)),
            "a stated 0.5": ("", [bare("yes"), bare("yes"), ("yes", 0.5)], ("yes", 0.5)),
            "an unstated one still weighs 0.5": (
                "method: weighted",
                [bare("yes"), bare("yes"), ("no", 0.25)],
                ("yes", 1 / 1.25),
            ),
        },
    )
    def test_only_a_stated_confidence_lowers_the_share(self, answers, expected):
        self.script(*answers)
        self.assert_outcome(self.execute(), expected)

    @given("agents: {capabilities: [humble]}\naggregation: {strategy: voting}")
    def test_an_agents_own_default_confidence_counts_as_stated(self):
        self.script(humble=bare("yes"))
        self.assert_outcome(self.execute(), ("yes", 0.2))

    @given(FIVE % "method: majority")
    def test_a_majority_is_of_the_answers_and_its_share_of_the_seats(self):
        self.script(YES, YES, NO, fails, fails)
        self.assert_outcome(self.execute(), ("yes", 0.4))

    @table(
        TRIO % "method: unanimous, %s",
        {
            "all agree": ("", [("yes", 0.9), ("yes", 0.8), ("yes", 0.7)], ("yes", 0.8)),
            "one dissents": ("", [YES, YES, NO], "NO_CONSENSUS"),
            "every seat must answer": ("", [YES, YES, fails], "INSUFFICIENT_RESULTS"),
            "unless minVotes says less": ("minVotes: 2", [YES, YES, fails], ("yes", 2 / 3)),
        },
    )
    def test_unanimous(self, answers, expected):
        self.script(*answers)
        self.assert_outcome(self.execute(), expected)

    @table(
        FIVE % "method: plurality, %s",
        {
            "the most answers": ("", [("x", 1), YES, ("y", 1), YES, NO], ("yes", 0.4)),
            "a tie": ("", [YES, YES, NO, NO, ("x", 1)], "NO_CONSENSUS"),
            "a tie goes to the most confident single answer among those tied": (
                "tieBreaker: highest-confidence",
                [("yes", 0.8), ("yes", 0.8), ("no", 0.9), ("no", 0.3), ("x", 1)],
                ("no", 0.4),
            ),
        },
    )
    def test_plurality(self, answers, expected):
        self.script(*answers)
        self.assert_outcome(self.execute(), expected)

    @table(
        TRIO % "method: weighted, %s",
        {
            "by confidence": ("", [("yes", 0.9), ("no", 0.3), ("no", 0.4)], ("yes", 0.9 / 1.6)),
            "by weight": ("weights: {a: 3}", [("yes", 0.9), ("no", 0.8), ("no", 0.8)], ("yes", 2.7 / 4.3)),
            "the default weight": ("weights: {a: 1, default: 0.25}", [YES, NO, NO], ("yes", 1 / 1.5)),
            "a silent seat adds its weight": (
                "weights: {c: 2}",
                [("yes", 0.9), ("yes", 0.9), fails],
                ("yes", 1.8 / 3.8),
            ),
            "a tie": ("weights: {a: 2}", [YES, NO, NO], "NO_CONSENSUS"),
        },
    )
    def test_weighted(self, answers, expected):
        self.script(*answers)
        self.assert_outcome(self.execute(), expected)

    @table(
        "agents: {capabilities: [scale]}\naggregation: {strategy: voting, method: weighted, %s}",
        {
            "its own weight": ("", ("yes", 3 / 4)),
            "the pattern's default comes first": ("weights: {light: 4, default: 1}", ("no", 4 / 5)),
        },
    )
    def test_weight_of_an_agent(self, expected):
        self.script(heavy=YES, light=NO)
        self.assert_outcome(self.execute(), expected)

    @table(
        TRIO,
        {
            "case, outer space, final stop": ("", ["YES!", " yes ", " yes "], ("yes", 1)),
            "spellings tie to seat order": ("", ["Paris.", "paris", "PARIS"], ("Paris.", 1)),
            "NFC and case beyond ASCII": ("", ["caf\u00e9", "cafe\u0301", "CAF\u00c9"], ("caf\u00e9", 1)),
            "full case folding": ("", ["Stra\u00dfe", "STRASSE", "strasse"], ("Stra\u00dfe", 1)),
            "a question mark counts": ("", ["yes", "yes", "yes?"], ("yes", 2 / 3)),
            "exact text": ("match: exact", ["Yes", "yes", "yes"], ("yes", 2 / 3)),
            "numbers by value": ("", [1, 1.0, 2], (1, 2 / 3)),
            "types are kept apart": ("", [1, "1", True], "NO_CONSENSUS"),
            "missing is null": ("", [{"x": 1}, {"x": 1}, {"y": None, "x": 1}], ({"x": 1}, 1)),
            "lists are ordered": ("", [[2, 1], [1, 2], [1, 2]], ([1, 2], 2 / 3)),
            "a field": ("field: v.label", [{"v": {"label": "x", "n": n}} for n in range(3)], ("x", 1)),
            "an answer without the field is dropped": (
                "field: v, method: unanimous, minVotes: 2",
                [{"v": "x"}, {"v": "x"}, {"w": "x"}],
                ("x", 2 / 3),
            ),
        },
    )
    def test_grouping(self, results, expected):
        self.script(*map(says, results))
        self.assert_outcome(self.execute(), expected)

    @given(FIVE % "method: majority" + "\noutput: [$vote.distribution, $vote.unanimous]")
    def test_vote_variable(self):
        for label, answers, expected in [
            ("split", [YES, YES, YES, NO, fails], [{"yes": 0.75, "no": 0.25}, False]),
            ("every seat", [YES] * 5, [{"yes": 1}, True]),
            ("every answer but not every seat", [YES] * 4 + [fails], [{"yes": 1}, False]),
            ("answers as text", [(7, 1)] * 3 + [(True, 1)] * 2, [{"7": 0.6, "true": 0.4}, False]),
        ]:
            with self.row(label):
                self.script(*answers)
                self.assert_output(self.execute(), expected)

    @given(TRIO % "method: majority")
    def test_a_failure_says_what_each_agent_answered(self):
        self.script(("apple", 1), ("banana", 1), ("cherry", 1))
        message = self.execute()["error"]["message"]
        for answer in ("apple", "banana", "cherry"):
            self.assertIn(answer, message)


class Consensus(Case):
    TRIO = """
        agents: {capabilities: [trio]}
        aggregation: {strategy: consensus, %s}
        output: [$consensus.result, $consensus.confidence, $consensus.agreement, $consensus.reached]
    """

    def check(self, answers, expected):
        self.script(*answers)
        (self.assert_failed if isinstance(expected, str) else self.assert_output)(self.execute(), expected)

    @table(
        TRIO,
        {
            "more than half by default": ("", [("x", 0.9), ("x", 0.6), ("y", 1)], ["x", 2 / 3, 2 / 3, True]),
            "the most confident wording": (
                "",
                [("paris", 0.6), ("Paris.", 0.9), ("PARIS", 0.3)],
                ["Paris.", 0.6, 1, True],
            ),
            "only stated confidences count": ("", [bare("x"), ("x", 0.9), bare("x")], ["x", 0.9, 1, True]),
            "two thirds round to 0.67": ("threshold: 0.67", [YES, YES, NO], ["yes", 2 / 3, 2 / 3, True]),
            "but not to 0.68": ("threshold: 0.68", [YES, YES, NO], "NO_CONSENSUS"),
            "a tied group": ("threshold: 0.3", [YES, NO, fails], "NO_CONSENSUS"),
            "too few answers": ("", [YES, fails, fails], "INSUFFICIENT_RESULTS"),
        },
    )
    def test_threshold(self, answers, expected):
        self.check(answers, expected)

    @table(
        "agents: {capabilities: [trio]}\noutput: [$confidence, $consensus.agreement]\n%s",
        {
            "of the seats": ("aggregation: {strategy: consensus}", [2 / 3, 2 / 3]),
            "so a silent one counts against it": (
                "aggregation: {strategy: consensus, threshold: 1}",
                "NO_CONSENSUS",
            ),
            "of the answers under minVotes": (
                "aggregation: {strategy: consensus, threshold: 1, minVotes: 2}",
                [2 / 3, 1],
            ),
            "or minResults": (
                "aggregation: {strategy: consensus, threshold: 1}\nexecution: {minResults: 2}",
                [2 / 3, 1],
            ),
        },
    )
    def test_agreement_is_a_share(self, expected):
        self.check([YES, YES, fails], expected)

    @table(
        TRIO % "threshold: 1, conflictResolution: %s",
        {
            "weighted, for the many": ("weighted", [("x", 0.5), ("x", 0.5), ("y", 0.9)], ["x", 0.5]),
            "weighted, for the sure": ("weighted", [("x", 0.4), ("x", 0.4), ("y", 0.9)], ["y", 1 / 3]),
            "highest-confidence": ("highest-confidence", [("x", 0.8), ("x", 0.8), ("y", 0.9)], ["y", 1 / 3]),
        },
    )
    def test_conflict_resolution_by_confidence(self, answers, expected):
        self.check(answers, [*expected, 2 / 3, False])

    @given(TRIO % "threshold: 1, conflictResolution: first")
    def test_conflict_resolution_by_arrival(self):
        late = self.after("c", says("x"))
        self.check([late, late, ("y", 0.6)], ["y", 1 / 3, 2 / 3, False])

    @given(TRIO % "threshold: 1, conflictResolution: fail")
    def test_conflict_resolution_by_failing(self):
        self.check([YES, YES, NO], "NO_CONSENSUS")

    NOTES = (({"v": {"k": 1}, "note": "a"}, 0.6), ({"v": {"k": 1}, "note": "b"}, 0.9), ({"v": {"k": 2}}, 1))

    @table(
        TRIO,
        {
            "whole answers differ": ("", "NO_CONSENSUS"),
            "the listed fields agree": ("fields: [v.k]", [NOTES[1][0], 2 / 3, 2 / 3, True]),
            "a field that nobody has": ("fields: [v.k, absent]", "NO_CONSENSUS"),
        },
    )
    def test_fields(self, expected):
        self.check(self.NOTES, expected)

    @table(
        TRIO,
        {
            "from the group's first member": (
                "tolerance: 0.5",
                [(10, 0.6), (10.5, 0.9), (11, 1)],
                [10.5, 2 / 3, 2 / 3, True],
            ),
            "by path": (
                "tolerance: {total: 1}",
                [({"total": 10, "n": 1}, 0.9), ({"total": 11, "n": 1}, 0.6), ({"total": 10, "n": 2}, 1)],
                [{"total": 10, "n": 1}, 2 / 3, 2 / 3, True],
            ),
        },
    )
    def test_tolerance(self, answers, expected):
        self.check(answers, expected)

    @table(
        TRIO % "combine: fields, %s",
        {
            "every field": ("", [{"x": 1, "y": 2, "z": 0}, 0.45, 2 / 3, True]),
            "the listed fields": ("fields: [x, z]", [{"x": 1, "z": 0}, 0.6, 2 / 3, True]),
            "one field short of the threshold": ("threshold: 0.9", "NO_CONSENSUS"),
        },
    )
    def test_combining_fields(self, expected):
        votes = [(1, 1, 0.9), (1, 2, 0.6), (2, 2, 0.3)]
        self.check([({"x": x, "y": y, "z": 0}, confidence) for x, y, confidence in votes], expected)


class MergeAndAverage(Case):
    @table(
        """
        agents: {capabilities: [pair]}
        aggregation: {strategy: merge, %s}
        output: [$merged, $confidence]
    """,
        {
            "deep objects": ("", {"n": {"x": 1}}, {"n": {"y": 2}, "m": 3}, {"n": {"x": 1, "y": 2}, "m": 3}),
            "deep clash": ("method: deep", {"n": {"k": "a"}}, {"n": {"k": "b"}}, {"n": {"k": "b"}}),
            "deep null": ("method: deep", {"k": "a"}, {"k": None}, {"k": "a"}),
            "a deep list, in seat order": ("", {"l": [1, 2]}, {"l": [3, 2, 2]}, {"l": [1, 2, 3, 2]}),
            "shallow": ("method: shallow", {"n": {"x": 1}, "p": 1}, {"n": {"y": 2}}, {"n": {"y": 2}, "p": 1}),
            "concat": ("method: concat", [1, 2], [2, 3], [1, 2, 2, 3]),
            "concat a non-list": ("method: concat", "x", ["y"], ["x", "y"]),
            "concat by field": ("method: concat", {"l": [1], "m": [5]}, {"l": [1]}, {"l": [1, 1], "m": [5]}),
            "concat a non-list field": ("method: concat", {"n": {"x": 1}}, {"n": [2]}, {"n": [{"x": 1}, 2]}),
            "union": ("method: union", ["a", "b", "a"], ["b", "A"], ["a", "b", "A"]),
            "union by key": (
                "method: union, deduplicationKey: id",
                [{"id": 1, "v": "a"}],
                [{"id": 1, "v": "b"}, {"id": 2}],
                [{"id": 1, "v": "a"}, {"id": 2}],
            ),
            "intersection": ("method: intersection", [3, 1, 2, 3], [2, 3, 4], [3, 2]),
            "fields": ("fields: [x, y]", {"x": 1, "z": 1}, {"y": 2, "z": 2}, {"x": 1, "y": 2}),
        },
    )
    def test_merge(self, unsure, sure, expected):
        self.script((unsure, 0.6), (sure, 0.8))
        self.assert_output(self.execute(), [expected, 0.7])

    @given("agents: {capabilities: [pair]}\naggregation: {strategy: merge}")
    def test_a_deep_list_gains_what_it_lacks_and_keeps_repeats(self):
        self.script(({"list": [1, 1, 2]}, 0.8), ({"list": [2, 3]}, 0.6))
        self.assert_outcome(self.execute(), ({"list": [1, 1, 2, 3]}, 0.7))

    @table(
        "agents: {capabilities: [four]}\naggregation: {strategy: average, %s}",
        {
            "the median of an even count": ("", [100, 1, 4, 2], (3, 0.75)),
            "the mean": ("method: mean", [100, 1, 4, 2], (26.75, 0.75)),
            "a field": ("field: p.n", [{"p": {"n": n}} for n in (1, 2, 3, 4)], (2.5, 0.75)),
            "other answers are dropped": ("method: median", [100, 1, 4, "2"], (4, 0.8)),
            "and aren't votes": ("", [100, 1, True, "2"], "INSUFFICIENT_RESULTS"),
        },
    )
    def test_average(self, results, expected):
        self.script(*zip(results, (0.9, 0.8, 0.7, 0.6), strict=True))
        self.assert_outcome(self.execute(), expected)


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


class Variables(Case):
    agents = (*PANEL, agent("humble", defaultConfidence=0.2))

    @given("agents: {capabilities: [pair]}\noutput: {results: $results, execution: $execution}")
    def test_results_and_execution(self):
        self.script(self.after("b", says("x", 0.4, reasoning="hunch")), says("y", 0.8, reasoning="proof"))
        run = self.execute()
        results, execution = pick(run["output"], "results", "execution")
        self.assert_json(
            [pick(answer, "agent", "result", "confidence", "reasoning") for answer in results],
            [["a", "x", 0.4, "hunch"], ["b", "y", 0.8, "proof"]],
        )
        self.assertEqual(pick(execution, "id", "agentCount", "calls"), [run["id"], 2, 2])
        self.assertGreaterEqual(min(results[0]["durationMs"], execution["duration"]), 0)
        self.assert_json(run["confidence"], 0.8)

    @table(
        "agents: {capabilities: [trio]}\noutput: $validResults.*.agent\n%s",
        {
            "no threshold": ("", ["a", "b", "c"]),
            "validation's": ("validation: {minConfidence: 0.5}", ["b", "c"]),
            "aggregation's comes first": (
                "aggregation: {strategy: average, minConfidence: 0.6}\nvalidation: {minConfidence: 0.1}",
                ["b", "c"],
            ),
        },
    )
    def test_valid_results(self, expected):
        self.script((1, 0.3), (1, 0.6), (1, 0.9))
        self.assert_output(self.execute(), expected)

    @table("agents: {capabilities: [%s]}", {"by default": ("a", 0.5), "the agent's own": ("humble", 0.2)})
    def test_confidence_of_an_answer_that_states_none(self, expected):
        answer = replies(200, {"result": "x", "unknown": "fields are allowed"})
        self.script(a=answer, humble=answer)
        self.assert_outcome(self.execute(), ("x", expected))


def expressions(*rows):
    """A table whose rows are each an expression and what to expect of it."""
    template = "agents: {capabilities: [a]}\noutput: |-\n  {{ %s }}"
    return table(template, {row[0]: row for row in rows})


class Expressions(Case):
    def evaluate(self):
        return self.execute(
            {
                "n": 7,
                "zero": 0,
                "largest": 2**63 - 1,
                "text": "h\u00e9\U0001f600",
                "list": [3, 1, 2],
                "people": [{"name": "Ada", "age": 36}, {"name": "Bo", "age": 9}],
                "pair": {"x": 1, "y": [1.0]},
                "twin": {"y": [1], "x": 1.0},
                "n-1": "hyphenated",
            }
        )

    @expressions(
        ("1 + 2 * 3", 7),
        ("(1 + 2) * -3", -9),
        ("10 - 4 - 3", 3),
        ("$input.n / 2", 3.5),
        ("$input.n % 4", 3),
        ("[-$input.n % 4, $input.n % -4]", [-3, 3]),
        ("$input.n - 1", 6),
        ("'a' + \"b\"", "ab"),
        ("$input.list + [4]", [3, 1, 2, 4]),
        ("$input.missing ?? 1 + 1", 2),
        ("$input.zero ?? 5", 0),
        ("$input.missing ?? 1 < 2", True),
        ("1 < 2 == 3 >= 3", True),
        ("true || false && false", True),
        ("[false && 1 / $input.zero > 0, true || $input.missing < 1]", [False, True]),
        ("['Z' < 'a', 'z' < slice($input.text, 1, 2)]", [True, True]),
        ("!($input.n <= 7)", False),
        ("$input.n > 9 ? 'big' : $input.n > 5 ? 'medium' : 'small'", "medium"),
        ("$input.pair == $input.twin", True),
        ("$input.n != '7'", True),
    )
    def test_operators(self, expected):
        self.assert_output(self.evaluate(), expected)

    @expressions(
        ("$input.people[0].name", "Ada"),
        ("$input.list[-1]", 2),
        ("$input.list[$input.zero + 1]", 1),
        ("$input['n']", 7),
        ("$input.n-1", "hyphenated"),
        ("$input.people.*.age", [36, 9]),
        ("$input.people.*.name.length", [3, 2]),
        ("[$input.pair.*, $input.n.*]", [[1, [1]], None]),
        ("[$input.list.length, $input.text.length]", [3, 3]),
        ("[$input.list[9], $input.missing, $input.missing.deeper]", [None, None, None]),
    )
    def test_paths(self, expected):
        self.assert_output(self.evaluate(), expected)

    @expressions(
        ("{n: $input.n + 1, 'two words': [{}]}", {"n": 8, "two words": [{}]}),
        ("{outer: {inner: '}}'}}", {"outer": {"inner": "}}"}}),
        ("{size: $input.n > 5 ? 'big' : 'small'}.size", "big"),
        ("$input.pair == {y: [1], x: 1}", True),
        ("map($input.people, {who: $item.name})", [{"who": "Ada"}, {"who": "Bo"}]),
    )
    def test_object_literals(self, expected):
        self.assert_output(self.evaluate(), expected)

    @expressions(
        ("[length($input.list), length($input.text)]", [3, 3]),
        ("[min($input.list), max($input.list), sum($input.list), avg($input.list)]", [1, 3, 6, 2]),
        ("[min(4, 2), max(4, 2), sum(4, 2), avg(4, 2)]", [2, 4, 6, 3]),
        ("round(2 / 3, 2)", 0.67),
        ("[round(2.5, 0), round(-2.5, 0), round(0.125, 2)]", [3, -3, 0.13]),
        ("[contains('haystack', 'st'), contains($input.list, 2), contains([1], 2)]", [True, True, False]),
        ("[matches('ab12', '^[a-z]+[0-9]{2}$'), matches('ab', '[0-9]')]", [True, False]),
        ("matches('a1b', '[0-9]')", True),
        ("[lower('AbC'), upper('AbC'), trim('  a b ')]", ["abc", "ABC", "a b"]),
        ("join(split('a,b,c', ','), '-')", "a-b-c"),
        ("[slice($input.list, 1, 3), slice($input.text, 1, 3)]", [[1, 2], "\u00e9\U0001f600"]),
        ("[chunk($input.list, 2), chunk('abcde', 2)]", [[[3, 1], [2]], ["ab", "cd", "e"]]),
        ("flatten([[1, 2], [[3]]])", [1, 2, [3]]),
        ("keys($input.pair)", ["x", "y"]),
        ("map(filter($input.people, $item.age > 17), upper($item.name))", ["ADA"]),
    )
    def test_functions(self, expected):
        self.assert_output(self.evaluate(), expected)

    @expressions(
        ("$input.missing < 1", "$input.missing < 1"),
        ("$input.text * 2", "$input.text * 2"),
        ("$input.text + $input.n", "$input.text + $input.n"),
        ("$input.n && true", "$input.n && true"),
        ("1 / $input.zero", "1 / $input.zero"),
        ("$input.largest + 1", "$input.largest + 1"),
        ("avg(slice($input.list, 0, 0))", "avg(slice($input.list, 0, 0))"),
    )
    def test_errors_quote_the_expression(self, quoted):
        run = self.evaluate()
        self.assert_failed(run, "EXPRESSION_ERROR")
        self.assertIn(quoted, run["error"]["message"])

    @table(
        "agents: {capabilities: [a]}\noutput: %s",
        {
            "an expression keeps its type": ("{deep: [$input.n * 2]}", {"deep": [14]}),
            "so does a call": ("sum($input.list) + 1", 7),
            "other words are text": ("[summary(1), sum (1), sum]", ["summary(1)", "sum (1)", "sum"]),
            "a price is text": ("$5", "$5"),
            "an escaped dollar": ("$$input.n", "$input.n"),
            "a dollar later on": ("see $input.n", "see $input.n"),
            "text as is": ("'Hi {{ $input.people[1].name }}!'", "Hi Bo!"),
            "null as nothing": ("'<{{ $input.missing }}>'", "<>"),
            "the rest as compact JSON": ("'{{ $input.list }} {{ $input.n }} {{ true }}'", "[3,1,2] 7 true"),
            "YAML 1.2 booleans": ("[yes, no, on, true]", ["yes", "no", "on", True]),
            "in capitals too": ("[True, FALSE, 'True', tRUE]", [True, False, "True", "tRUE"]),
            "anchors and <<": (
                "[&base {x: 1, y: 1}, {<<: *base, y: 2}]",
                [{"x": 1, "y": 1}, {"x": 1, "y": 2}],
            ),
        },
    )
    def test_strings(self, expected):
        self.assert_output(self.evaluate(), expected)

    @given("""
        agents: {capabilities: [a]}
        prompt: "Rate {{ $input.text }}"
        output: [$input.text, $result, "({{ $result }})"]
    """)
    def test_inputs_and_answers_are_never_evaluated(self):
        self.script(says("$execution.id"))
        run = self.execute({"text": "{{ 1 + 1 }}"})
        self.assert_output(run, ["{{ 1 + 1 }}", "$execution.id", "($execution.id)"])
        self.assertEqual(self.await_task("a")["prompt"], "Rate {{ 1 + 1 }}")


class Input(Case):
    FORM = """
        input:
          name: string
          note: {type: string, required: false}
          size: {type: integer, minimum: 1, default: 10}
          home:
            required: false
            properties:
              city: {type: string, required: true}
              country: {type: string, default: NL}
              street: string
        agents: {capabilities: [a]}
    """

    @given(FORM)
    def test_accepted_inputs_have_their_defaults_filled(self):
        for label, value, expected in [
            ("the required field", {"name": "Ada"}, {}),
            ("a bare value is that field", "Ada", {}),
            ("a default overridden", {"name": "Ada", "size": 2}, {"size": 2}),
            ("an optional null", {"name": "Ada", "note": None}, {"note": None}),
            ("nested", {"name": "Ada", "home": {"city": "X"}}, {"home": {"city": "X", "country": "NL"}}),
        ]:
            with self.row(label):
                self.assert_result(self.execute(value), {"name": "Ada", "size": 10} | expected)

    @given(FORM)
    def test_refused_inputs_point_at_every_problem(self):
        for label, value, paths in [
            ("a wrong type", {"name": 1}, ["/name"]),
            ("a required null", {"name": None}, ["/name"]),
            ("nested", {"name": "Ada", "home": {"city": 1}}, ["/home/city"]),
            ("several", {"name": 1, "size": 0}, ["/name", "/size"]),
        ]:
            with self.row(label):
                problem = self.assert_problem(self.submit({"input": value}), 422, "INVALID_INPUT")
                self.assertCountEqual([error["path"] for error in problem["errors"]], paths)

    @given(FORM)
    def test_missing_and_undeclared_fields_are_refused_by_name(self):
        for name, value in [
            ("name", {"size": 1}),
            ("city", {"name": "Ada", "home": {}}),
            ("colour", {"name": "Ada", "colour": "red"}),
        ]:
            with self.row(name):
                problem = self.assert_problem(self.submit({"input": value}), 422, "INVALID_INPUT")
                self.assertIn(name, json.dumps(problem["errors"]))

    @table(
        "agents: {capabilities: [a]}\n%s",
        {
            "where fields are declared": ("input: {size: {default: 10}}", {"size": 10}),
            "where none are": ("", None),
        },
    )
    def test_a_submission_without_input(self, expected):
        self.assert_result(self.submit({}, wait=WAIT).expect(200), expected)

    @given("""
        input: {size: {type: integer, default: 10}}
        agents: {capabilities: [a], schema: {properties: {unit: {default: cm}}}}
    """)
    def test_a_default_replaces_no_null_and_is_not_filled_into_an_answer(self):
        self.assert_result(self.execute({"size": None}), {"size": None})

    @given("input: {x: string, y: string}\nagents: {capabilities: [a]}")
    def test_a_bare_value_needs_exactly_one_required_field(self):
        self.assert_problem(self.submit({"input": "text"}), 422, "INVALID_INPUT")

    @given("agents: {capabilities: [a]}")
    def test_without_a_schema_any_value_is_accepted(self):
        for value in (None, False, 1.5, "text", [1], {"any": "thing"}):
            with self.row(repr(value)):
                self.assert_result(self.submit({"input": value}, wait=WAIT).expect(200), value)

    @table(
        "input: {value: %s}\nagents: {capabilities: [a]}",
        {
            "integer": ("integer", 2.0, 2.5),
            "boolean": ("boolean", False, 0),
            "type names inside": ("{type: array, items: number}", [1.5], ["1"]),
            "length in code points": ("{type: string, maxLength: 1}", "\U0001f600", "ab"),
            "email": ("{format: email}", "ada@example.invalid", "ada"),
            "uri": ("{format: uri}", "urn:example:thing", "not a uri"),
            "date": ("{format: date}", "2024-02-29", "2023-02-29"),
            "another format is a note": ("{type: string, format: ipv4}", "no address", 4),
            "more notes": (
                "{type: object, deprecated: true, readOnly: true, discriminator: {propertyName: k}}",
                {},
                1,
            ),
            "prefixItems": ("{prefixItems: [string, integer]}", ["x", 1, None], ["x", "y"]),
            "items come after them": ("{prefixItems: [string], items: integer}", ["x", 1], ["x", "y"]),
            "or are forbidden": ("{prefixItems: [string], items: false}", ["x"], ["x", 1]),
            "propertyNames": ("{propertyNames: {maxLength: 2}}", {"ab": "long"}, {"ab": 1, "abc": 1}),
            "minProperties": ("{minProperties: 1}", {"x": 1}, {}),
            "maxProperties": ("{maxProperties: 1}", {"x": 1}, {"x": 1, "y": 2}),
            "# is the field's schema": ("{type: array, items: {$ref: '#'}}", [[], [[]]], [[1]]),
            "a local $ref": ("{$ref: '#/$defs/n', $defs: {n: {anyOf: [number, {type: 'null'}]}}}", None, "x"),
        },
    )
    def test_schema_keywords(self, valid, invalid):
        self.submit({"input": {"value": valid}}, wait=WAIT).expect(200)
        self.assert_problem(self.submit({"input": {"value": invalid}}), 422, "INVALID_INPUT")


class JsonFiles(Case):
    TEXT = "\U0001f600 \u00e9 a/b"

    @classmethod
    def prepare(cls, daemon):
        for name, more in {"tabbed": {"output": cls.TEXT}, "faulty": {"surprise": 1}}.items():
            pattern = {"name": name, "version": "1.0.0", **more, "agents": {"capabilities": ["a"]}}
            text = json.dumps(pattern, indent="\t", separators=(",", ":\t")).replace("/", "\\/")
            daemon.write(f"patterns/{name}.json", text)

    def test_tabs_and_every_escape_are_read(self):
        self.assert_output(self.execute(pattern="tabbed"), self.TEXT)

    def test_a_problem_is_located(self):
        (problem,) = self.api.get("/v1/patterns").expect(200)["errors"]
        self.assertRegex(problem["file"], "faulty.json$")
        self.assertEqual(pick(problem, "line", "path"), [4, "/surprise"])


class LoadErrors(Case):
    EARLY = """
        agents: {capabilities: [trio]}
        execution: {waitForAll: false}
        aggregation: {strategy: consensus, %s}
    """

    @given("""
        agents: {capabilities: [a]}
        validation:
          minConfidense: 0.7
    """)
    def test_an_unknown_key_is_located_with_a_close_known_one(self):
        (problem,) = self.load_problems()
        self.assertEqual(pick(problem, "line", "column", "path"), [3, 3, "/validation/minConfidense"])
        self.assertIn("minConfidence", problem["message"])
        self.assert_problem(self.submit({"input": {}}), 404, "NOT_FOUND")

    @table(
        "agents: {capabilities: [a]}\ninput: {query: string}\n%s",
        {
            "a type": ("execution: {waitForAll: yes}", "/execution/waitForAll"),
            "a range": ("validation: {minConfidence: 1.5}", "/validation/minConfidence"),
            "a choice": ("aggregation: {strategy: lottery}", "/aggregation/strategy"),
            "a duration": ("execution: {timeout: soon}", "/execution/timeout"),
            "a schema keyword": ("validation: {schema: {minLenght: 1}}", "/validation/schema/minLenght"),
            "expression syntax": ("output: {x: $input.query +}", "/output/x"),
            "an unknown function": ("output: {x: '{{ shout($result) }}'}", "/output/x"),
            "an unknown variable": ("output: [$result, $reslut]", "/output/1"),
            "one in an object literal": ("output: '{{ {x: $reslut} }}'", "/output"),
            "an undeclared input field": ("prompt: 'Find {{ $input.qeury }}'", "/prompt"),
            "$result before there is one": ("prompt: 'Improve {{ $result }}'", "/prompt"),
            "text that starts like a call": ("prompt: sum(marise) this", "/prompt"),
            "$vote without a vote": ("output: $vote.result", "/output"),
        },
    )
    def test_a_wrong_value_is_located(self, path):
        places = {(problem["line"], problem["path"]) for problem in self.load_problems()}
        self.assertEqual(places, {(3, path)})

    @table(
        "%s",
        {
            "min above max": ("agents: {capabilities: [a], min: 3, max: 2}",),
            "a race that votes": (
                "agents: {capabilities: [a]}\nexecution: {strategy: race}\naggregation: {strategy: voting}",
            ),
            "a key of another strategy": (
                "agents: {capabilities: [a]}\naggregation: {strategy: voting, deduplicationKey: id}",
            ),
            "no fallback to fall back on": (
                "agents: {capabilities: [a]}\nvalidation: {onFailure: fallback}",
            ),
            "retries that never happen": (
                "agents: {capabilities: [a]}\nvalidation: {onFailure: fail, maxRetries: 3}",
            ),
            "weights that are not used": (
                "agents: {capabilities: [a]}\naggregation: {strategy: voting, weights: {a: 2}}",
            ),
            "tolerance needs every answer": (EARLY % "tolerance: 1",),
            "so does combine": (EARLY % "combine: fields",),
            "a duplicate key": ("agents: {capabilities: [a]}\noutput: 1\noutput: 2",),
            "malformed YAML": ("agents: {capabilities: [a}",),
        },
    )
    def test_a_pattern_that_makes_no_sense_is_refused(self):
        self.load_problems()

    @given("""
        agents: {capabilities: [a], min: many}
        execution: {stratgy: race}
        output: $nothing
    """)
    def test_every_problem_is_reported_at_once(self):
        self.assertCountEqual([problem["line"] for problem in self.load_problems()], [1, 2, 3])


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
