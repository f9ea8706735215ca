"""The language around a stage: variables, expressions, input and what loading refuses."""

import json

from harness import (
    PANEL,
    WAIT,
    Case,
    agent,
    given,
    pick,
    replies,
    says,
    table,
)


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
