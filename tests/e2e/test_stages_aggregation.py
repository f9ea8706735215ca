"""How a stage's answers become one: voting, consensus, merging and averaging."""

from harness import (
    PANEL,
    Case,
    agent,
    bare,
    fails,
    given,
    says,
    table,
)

YES, NO = ("yes", 1.0), ("no", 1.0)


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
