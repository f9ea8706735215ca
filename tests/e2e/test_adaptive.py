"""Getting more from fewer calls: adaptive asking, learned weights and a judge for prose."""

from concurrent.futures import ThreadPoolExecutor

from harness import PANEL, Case, agent, bare, fails, given, in_turn, says, table, token

YES, NO = ("yes", 1.0), ("no", 1.0)


class Adaptive(Case):
    agents = (
        *PANEL,
        agent("dear", "shop", cost={"perCall": 0.02}),
        agent("metered", "shop", cost={"perMillionInputTokens": 3, "perMillionOutputTokens": 7}),
        agent("nominal", "shop", cost={"perCall": 0.001}),
        agent("anonymous", "shop"),
        agent("sampler", replicas=20),
    )
    FIVE = "agents: {capabilities: [five]}\nexecution: {strategy: adaptive}\n%s"
    ADAPTIVE = "execution: {strategy: adaptive}\naggregation: {strategy: %s}"
    EARLY = "execution: {waitForAll: false}\naggregation: {strategy: %s}"

    @given(FIVE % "aggregation: {strategy: voting}")
    def test_a_vote_asks_only_while_it_is_undecided(self):
        for label, answers, asked, winner in [
            ("three agree", [YES] * 5, "abc", "yes"),
            ("one dissents", [YES, NO, YES, YES, NO], "abcd", "yes"),
            ("close to the end", [YES, NO, YES, NO, NO], "abcde", "no"),
        ]:
            with self.row(label):
                self.script(*answers)
                self.assert_outcome(self.execute(), (winner, 3 / 5))
                self.assertEqual(self.asked(), dict.fromkeys(asked, 1))

    @table(
        FIVE,
        {
            "a consensus threshold": ("aggregation: {strategy: consensus, threshold: 0.8}", 4),
            "validation": ("aggregation: {strategy: voting}\nvalidation: {minConfidence: 0.8}", 4),
            "unanimity": ("aggregation: {strategy: voting, method: unanimous}", 5),
        },
    )
    def test_a_higher_bar_takes_more_seats(self, calls):
        self.script(*[YES] * 5)
        self.assert_outcome(self.execute(), ("yes", calls / 5))
        self.assertEqual(len(self.tasks()), calls)

    @table(
        FIVE % "aggregation: {strategy: consensus, threshold: 0.75, %s}",
        {
            "a failed seat counts against the threshold": ("", "abcde", 4 / 5),
            "but not under minVotes": ("minVotes: 3", "abcd", 3 / 5),
        },
    )
    def test_a_consensus_asks_until_its_threshold_is_safe(self, asked, confidence):
        self.script(fails, *[YES] * 4)
        self.assert_outcome(self.execute(), ("yes", confidence))
        self.assertEqual(self.asked(), dict.fromkeys(asked, 1))

    @given(FIVE % "aggregation: {strategy: voting}\nvalidation: {minConfidence: 0.8}")
    def test_answers_that_state_no_confidence_can_decide(self):
        self.script(*[bare("yes")] * 5)
        self.assert_outcome(self.execute(), ("yes", 4 / 5))
        self.assertEqual(len(self.tasks()), 4)

    @given(FIVE % "aggregation: {strategy: voting}")
    def test_the_first_seats_are_asked_together(self):
        self.script(*[self.once_asked(3, says("yes"))] * 3)
        self.assert_outcome(self.execute(), ("yes", 0.6))

    @table(
        """
        agents: {capabilities: [shop], %s}
        execution: {strategy: adaptive}
        aggregation: {strategy: first, minConfidence: 0.8}
    """,
        {
            "stopping at a good answer": ("", "metered", ["nominal", "metered"]),
            "unpriced last": ("", "anonymous", ["nominal", "metered", "dear", "anonymous"]),
            "preferred first": ("prefer: [dear]", "nominal", ["dear", "nominal"]),
        },
    )
    def test_a_cascade_asks_the_cheapest_first(self, sure, order):
        self.script(**{name: (name, 0.9 if name == sure else 0.5) for name in order})
        self.assert_outcome(self.execute(), (sure, 0.9))
        self.assertEqual([task.mock for task in self.tasks()], order)

    # P(Binomial(a + b + 1, 1/2) <= a) for a:b: 3:0 0.938, 4:0 0.969, 6:0 0.992, 5:1 0.938, 6:1 0.965.
    @table(
        """
        agents: {capabilities: [sampler]}
        execution: {strategy: adaptive, certainty: %s}
        aggregation: {strategy: voting, method: plurality}
    """,
        {
            "four in a row": ("0.95", [], 4),
            "three at 0.9": ("0.9", [], 3),
            "six at 0.99": ("0.99", [], 6),
            "six to one": ("0.95", ["no"], 7),
            "only the runner-up counts against it": ("0.95", ["no", "maybe"], 8),
        },
    )
    def test_certainty_stops_early_and_counts_only_the_seats_it_asked(self, dissent, calls):
        self.script(sampler=in_turn(*map(says, dissent), says("yes")))
        self.assert_outcome(self.execute(), ("yes", 1 - len(dissent) / calls))
        self.assertEqual(len(self.tasks()), calls)

    @given("""
        agents: {capabilities: [five]}
        execution: {strategy: adaptive, certainty: 0.99}
        aggregation: {strategy: voting}
    """)
    def test_certainty_never_asks_more_than_it_takes_to_decide(self):
        for answers, asked, confidence in [([YES] * 5, "abc", 1), ([YES, NO, YES, YES, NO], "abcd", 3 / 4)]:
            with self.row(asked):
                self.script(*answers)
                self.assert_outcome(self.execute(), ("yes", confidence))
                self.assertEqual(self.asked(), dict.fromkeys(asked, 1))

    @given("""
        agents: {capabilities: [sampler]}
        execution: {strategy: adaptive, certainty: 0.95}
        aggregation: {strategy: voting}
    """)
    def test_under_certainty_the_next_agent_takes_over_a_failed_seat(self):
        self.script(sampler=in_turn(fails, says("yes")))
        self.assert_outcome(self.execute(), ("yes", 1))
        self.assertEqual(len(self.tasks()), 5)

    @table(
        "agents: {capabilities: [trio]}\n%s",
        {
            "adaptive and learned": (ADAPTIVE % "voting, method: learned",),
            "adaptive and a judge": (ADAPTIVE % "voting, judge: {capabilities: [e]}",),
            "adaptive and tolerance": (ADAPTIVE % "consensus, tolerance: 1",),
            "adaptive and combine": (ADAPTIVE % "consensus, combine: fields",),
            "adaptive and merge": (ADAPTIVE % "merge",),
            "not waiting and learned": (EARLY % "voting, method: learned",),
            "not waiting and a judge": (EARLY % "consensus, judge: {capabilities: [e]}",),
            "combine and a judge": (
                "aggregation: {strategy: consensus, combine: fields, judge: {capabilities: [e]}}",
            ),
            "certainty without adaptive": ("execution: {certainty: 0.9}\naggregation: {strategy: voting}",),
        },
    )
    def test_options_that_do_not_go_together_are_refused(self):
        self.load_problems()


class Learned(Case):
    agents = (*PANEL, agent("twin", "family", replicas=2), agent("cousin", "family"))
    tokens = (token("runner", "run"),)
    LEARNED = "agents: {capabilities: [trio]}\naggregation: {strategy: voting, method: learned}"

    def setUp(self):
        super().setUp()
        self.script(YES, YES, NO)

    # With K = 2, an agent never judged weighs ln 2; right once, ln 3; wrong once, ln 1.
    @given(LEARNED, bystander=LEARNED)
    def test_feedback_shifts_the_weights_of_that_pattern_for_good(self):
        run = self.execute()
        self.assert_outcome(run, ("yes", 4 / (4 + 2)))
        self.feedback(run, "No.").expect(200)  # compared as votes are
        self.daemon.crash_and_restart()
        self.assert_outcome(self.execute(), ("no", 3 / (3 + 1)))
        self.assert_outcome(self.execute(pattern="bystander"), ("yes", 4 / (4 + 2)))

    @given(LEARNED)
    def test_feedback_sent_again_replaces_the_first(self):
        run = self.execute()
        for result in ("no", "yes", "yes"):
            self.feedback(run, result).expect(200)
        self.assert_outcome(self.execute(), ("yes", 9 / (9 + 1)))

    DOOMED = """
        steps:
          - {id: vote, agents: {capabilities: [trio]}, aggregation: {strategy: voting}}
          - {fail: on purpose}
    """

    def record_of(self, agent):
        accuracy = self.api.get(f"/v1/agents/{agent}").expect(200)["accuracy"]
        return [(entry["right"], entry["judged"]) for entry in accuracy if entry["pattern"] == self.pattern]

    @given(DOOMED)
    def test_a_reused_vote_counts_once_by_the_latest_feedback(self):
        first = self.execute()
        self.feedback(first, "no").expect(200)
        second, sibling = (self.retry(first).expect(200) for _ in range(2))
        third = self.retry(second).expect(200)
        self.assertEqual(self.asked(), {"a": 1, "b": 1, "c": 1})
        for run, right in (second, "no"), (third, "yes"), (first, "no"), (sibling, "yes"), (first, "no"):
            self.feedback(run, right).expect(200)
            self.assertEqual(self.record_of("c"), [(int(right == "no"), 1)])
        self.daemon.crash_and_restart()
        self.assertEqual(self.record_of("c"), [(1, 1)])
        self.api.delete(f"/v1/runs/{first['id']}").expect(204)
        self.feedback(third, "yes").expect(200)
        self.assertEqual(self.record_of("c"), [(0, 1)])
        self.feedback(self.execute(), "no").expect(200)
        self.assertEqual(self.record_of("c"), [(1, 2)])

    @given(DOOMED)
    def test_feedback_on_many_retries_at_once_counts_once(self):
        first = self.execute()
        runs = [first, *(self.retry(first).expect(200) for _ in range(7))]
        with ThreadPoolExecutor(len(runs)) as pool:
            list(pool.map(lambda run: self.feedback(run, "no").expect(200), runs))
        self.assertEqual(self.record_of("c"), [(1, 1)])

    @given(LEARNED)
    def test_k_counts_answers_seen_only_in_feedback(self):
        self.feedback(self.execute(), "maybe").expect(200)  # K = 3; all were wrong once, so each weighs ln 2
        self.assert_outcome(self.execute(), ("yes", 4 / (4 + 2 + 1)))

    @given("agents: {capabilities: [family], only: $input}\naggregation: {strategy: voting, method: learned}")
    def test_replicas_share_their_accuracy(self):
        self.script(twin=YES, cousin=NO)
        self.feedback(self.execute(["twin#1"]), "no").expect(200)
        self.assert_outcome(self.execute(["twin#2", "cousin"]), ("no", 2 / (2 + 1)))

    @given("""
        steps:
          - &vote
            id: taught
            agents: {capabilities: [trio]}
            aggregation: {strategy: voting, method: learned}
          - {<<: *vote, id: untaught}
          - {id: plain, capability: d}
        output: [$steps.taught.result, $steps.untaught.result]
    """)
    def test_feedback_is_for_one_step(self):
        run = self.execute()
        for unclear in ({}, {"step": "plain"}):
            self.assert_problem(self.feedback(run, "no", **unclear), 422, "INVALID_INPUT")
        self.feedback(run, "no", step="taught").expect(200)
        self.assert_output(self.execute(), ["no", "yes"])

    @given(LEARNED)
    def test_feedback_needs_the_resolve_scope(self):
        self.assert_problem(self.feedback(self.execute(), "no", self.client("runner")), 403, "FORBIDDEN")


class Judge(Case):
    agents = (*PANEL, agent("junior", "bench"), agent("senior", "bench"))
    JUDGED = "agents: {capabilities: [four]}\naggregation: {strategy: %s, judge: {capabilities: [e]}}"

    @table(
        JUDGED,
        {
            "voting": ("voting", ("It is Paris", 0.75)),
            "consensus": ("consensus", ("The capital is Paris", 0.75)),
        },
    )
    def test_a_judge_joins_the_groups_that_mean_the_same(self, expected):
        self.script(("It is Paris", 0.8), ("Lyon", 1), ("It is Paris", 0.7), ("The capital is Paris", 0.9))
        self.script(e=says({"groups": [[0, 2], [1]]}, 0.1))
        self.assert_outcome(self.execute(), expected)
        self.assertEqual(self.inputs("e"), [{"answers": ["It is Paris", "Lyon", "The capital is Paris"]}])

    @given(JUDGED % "voting")
    def test_the_judge_is_not_asked_about_a_single_group(self):
        self.script(("Paris", 1), ("paris.", 1), ("Paris", 1), fails)
        self.assert_outcome(self.execute(), ("Paris", 0.75))
        self.assertEqual(self.tasks("e"), [])

    @given(JUDGED % "voting")
    def test_a_judge_cannot_make_agreement_where_it_sees_none(self):
        self.script(YES, YES, NO, NO, says({"groups": [[0], [1]]}))
        self.assert_failed(self.execute(), "NO_CONSENSUS")

    @table(
        "agents: {capabilities: [trio]}\naggregation: {strategy: voting, judge: {capabilities: [%s]}}",
        {
            "a group left out stays alone": ("e", [{"groups": [[0, 2]]}], ("x", 2 / 3)),
            "another judge takes over": (
                "bench",
                [{"groups": [[0, 7]]}, {"groups": [[0], [1, 2]]}],
                ("y", 2 / 3),
            ),
            "no judge is left": ("bench", ["nonsense", {"groups": "all"}], "INSUFFICIENT_RESULTS"),
            "there never was one": ("nobody", [], "NO_AGENTS"),
        },
    )
    def test_judges_that_say_little_or_fail(self, verdicts, expected):
        judges = in_turn(*map(says, verdicts))
        self.script(says("x"), says("y"), says("z"), e=judges, junior=judges, senior=judges)
        self.assert_outcome(self.execute(), expected)
        self.assertEqual(len(self.tasks()), 3 + len(verdicts))
