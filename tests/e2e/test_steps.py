"""Patterns of several steps: lists, composition, budgets and retrying a run."""

from harness import (
    PANEL,
    Case,
    Gate,
    agent,
    computes,
    document,
    echoes,
    fails,
    given,
    hangs,
    in_turn,
    pick,
    says,
    table,
)

CONSTANT = "steps: [{set: {unused: 1}}]\noutput: %s"


def appends(suffix, confidence=1.0):
    return computes(lambda text: text + suffix, confidence)


class Lists(Case):
    @given("steps: [{capability: a}, {capability: b}, {capability: c, input: $previous}]")
    def test_a_list_has_its_last_result_and_its_lowest_confidence(self):
        self.script(appends("a", 0.9), appends("b", 0.6), appends("c", 0.8))
        self.assert_outcome(self.execute(">"), (">bc", 0.6))
        self.assertEqual(self.inputs(), [">", ">", ">b"])

    @given("""
        execution:
          strategy: sequential
          steps:
            - capability: c
            - capability: a
            - capability: b
    """)
    def test_sequential_steps_each_get_the_previous_result(self):
        self.script(appends("a", 0.7), appends("b"), appends("c"))
        self.assert_outcome(self.execute(">"), (">cab", 0.7))

    @given("""
        steps:
          - id: poll
            agents: {capabilities: [trio]}
            aggregation: {strategy: voting}
          - {id: never, if: "false", capability: d}
          - {id: broken, capability: e, onError: continue}
        output:
          statuses: [$steps.poll.status, $steps.never.status, $steps.broken.status]
          poll: [$steps.poll.result, $steps.poll.confidence, $steps.poll.agents, $steps.poll.vote.unanimous]
          answers: $steps.poll.results.*.result
          broken: [$steps.broken.result, $steps.broken.error.code]
    """)
    def test_the_steps_variable(self):
        self.script(("yes", 1), ("no", 1), ("yes", 1), e=fails)
        self.assert_output(
            self.execute(),
            {
                "statuses": ["completed", "skipped", "failed"],
                "poll": ["yes", 2 / 3, ["a", "b", "c"], False],
                "answers": ["yes", "no", "yes"],
                "broken": [None, "INSUFFICIENT_RESULTS"],
            },
        )

    @given("""
        steps:
          - {capability: a, output: plain}
          - {capability: b, output: rich}
        output: [$plain, $plain.result, $plain.confidence, $rich.confidence, $rich.result]
    """)
    def test_a_name_gives_its_steps_confidence_unless_the_value_has_that_field(self):
        self.script(("x", 0.6), ({"confidence": "high"}, 0.7))
        self.assert_output(self.execute(), ["x", "x", 0.6, "high", {"confidence": "high"}])

    @table(
        "steps: %s\noutput: [$result, $x]",
        {
            "set passes $previous on": ("[{set: {x: $input + 1}}]", [5, 6]),
            "set again": ("[{set: {x: 1}}, {set: {x: $x + 1}}]", [5, 2]),
            "set evaluates before it assigns": ("[{set: {x: 1, y: 2}}, {set: {y: $x, x: $y}}]", [5, 2]),
            "an id binds a name": ("[{id: x, capability: a, input: 7}]", [7, 7]),
            "unless there is an output": ("[{set: {x: 1}}, {id: x, capability: a, output: y}]", [5, 1]),
            "or it is reserved": ("[{id: input, capability: a, input: 7}, {set: {x: $input}}]", [7, 5]),
            "$results are the latest stage's": (
                "[{capability: a}, {capability: b}, {set: {x: $results.*.agent}}]",
                [5, ["b"]],
            ),
            "a list in which nothing ran": (
                "[{steps: [{if: $input < 0, capability: a}], output: x}]",
                [None, None],
            ),
            "a name not yet set is null": ("[{capability: a, input: [$x]}, {set: {x: 1}}]", [[None], 1]),
            "a skipped step keeps its name's value": (
                "[{capability: a, output: x}, {if: $x > 9, capability: b, input: 0, output: x}]",
                [5, 5],
            ),
            "a step that goes on after failing gives null": (
                "[{capability: a, output: x}, {fail: oops, onError: continue, output: x}]",
                [None, None],
            ),
            "a group shares the variables": ("[{steps: [{set: {x: 1}}, {capability: a, input: 7}]}]", [7, 1]),
            "a group starts from the enclosing $previous": (
                "[{capability: a, input: 7}, {steps: [{set: {x: $previous}}]}]",
                [7, 7],
            ),
        },
    )
    def test_variables(self, expected):
        self.assert_output(self.execute(5), expected)

    @table(
        "%s",
        {
            "no step has a confidence": ("steps: [{set: {x: 1}}]", (5, None)),
            "which passes no minimum": (
                "steps: [{set: {x: 1}}]\nvalidation: {minConfidence: 0.1}",
                "LOW_CONFIDENCE",
            ),
            "result and confidence given": (
                "steps: [{capability: a, output: x}]\nresult: $x * 2\nconfidence: $x.confidence / 4",
                (10, 0.25),
            ),
            "a condition must give a boolean": ("steps: [{if: $input, capability: a}]", "EXPRESSION_ERROR"),
        },
    )
    def test_outcome_of_a_group(self, expected):
        self.assert_outcome(self.execute(5), expected)

    @given("""
        steps: [{id: outline, capability: a}, {id: research, capability: b}, {id: polish, capability: c}]
        validation: {minConfidence: 0.7}
    """)
    def test_low_confidence_names_the_lowest_step(self):
        self.script(("x", 0.9), ("y", 0.2), ("z", 0.6))
        run = self.execute()
        self.assert_failed(run, "LOW_CONFIDENCE")
        self.assertIn("research", run["error"]["message"])

    @given("""
        steps:
          - {id: lookup, capability: a, onError: continue}
          - {id: gripe, if: $input, fail: out of soup, onError: continue}
    """)
    def test_a_step_that_goes_on_after_failing_is_a_warning(self):
        self.script(in_turn(echoes, fails))
        self.assertEqual(self.execute(False)["warnings"], [])
        run = self.execute(True)
        self.assertEqual(pick(run, "status", "error"), ["completed", None])
        lookup, gripe = run["warnings"]
        self.assertEqual(pick(lookup, "code", "step"), ["INSUFFICIENT_RESULTS", "lookup"])
        self.assertEqual(pick(gripe, "code", "step"), ["STEP_FAILED", "gripe"])
        self.assertIn("out of soup", gripe["message"])
        self.assertIn("details", gripe)

    @given("steps: [{loop: {maxIterations: 120, steps: [{fail: '<{{ $iteration }}>', onError: continue}]}}]")
    def test_the_first_hundred_warnings_are_kept(self):
        warnings = self.execute()["warnings"]
        self.assertEqual(len(warnings), 100)
        self.assertIn("<100>", warnings[-1]["message"])

    @given("steps: [{id: stop, fail: 'No {{ $input }} today'}, {capability: a}]")
    def test_fail_ends_the_run(self):
        run = self.execute("soup")
        self.assert_failed(run, "STEP_FAILED")
        self.assertIn("No soup today", run["error"]["message"])
        self.assertIn("stop", run["error"]["step"])
        self.assertEqual(self.asked(), {})

    @given("steps: [{capability: a, input: x}, {sleep: 200ms}, {capability: b, input: $previous}]")
    def test_sleep(self):
        self.assert_result(self.execute(), "x")
        before, after = self.tasks()
        self.assertGreaterEqual(after.arrived - before.arrived, 0.19)

    @table(
        """
        steps:
          - switch:
              value: $input
              cases:
                bug: [{capability: a}]
                Idea: [{capability: b}, {capability: c}]
              %s
    """,
        {
            "a case": ("", "bug", ("a", 0.9)),
            "a case of two steps": ("", "Idea", ("c", 0.5)),
            "text is compared as votes are": ("", " BUG. ", ("a", 0.9)),
            "the case's too": ("", "idea", ("c", 0.5)),
            "the default": ("default: [{capability: d}]", "spam", ("d", 1)),
            "no match and no default": ("", "spam", "EXPRESSION_ERROR"),
        },
    )
    def test_switch(self, value, expected):
        self.script(("a", 0.9), ("b", 0.5), ("c", 1), ("d", 1))
        self.assert_outcome(self.execute(value), expected)

    @given("""
        steps:
          - set: {passes: 0}
          - steps:
              - set: {passes: $passes + 1}
              - capability: a
              - {capability: b, input: $previous}
            validation: {minConfidence: 0.7, onFailure: retry}
        output: [$result, $passes]
    """)
    def test_a_group_retries_from_its_variables_as_they_were(self):
        self.script(in_turn(says("unsure", 0.1), says("sure", 0.9)))
        self.assert_output(self.execute(), ["sure", 1])
        self.assertEqual(self.inputs("b"), ["unsure", "sure"])
        told = [[task["attempt"], "feedback" in task.json] for task in self.tasks("b")]
        self.assertEqual(told, [[1, False], [2, True]])

    @given("""
        steps: [{capability: a}, {capability: b, execution: {timeout: 50ms}}]
        validation: {onFailure: retry, maxRetries: 1}
    """)
    def test_an_inner_timeout_does_not_stop_a_groups_retries(self):
        self.script(b=hangs)
        self.assert_failed(self.execute(), "TIMEOUT")
        self.assertEqual(len(self.tasks("a")), 2)

    @given("steps: [{capability: a}, {id: idle, if: $input, capability: b}, {capability: c, output: named}]")
    def test_step_names_and_events(self):
        events = self.events(self.execute(False))
        self.assertEqual([task["step"] for task in self.tasks()], ["/steps/0", "named"])
        self.assertEqual(
            [pick(event, "type", "step") for event in events if "step." in event["type"]],
            [
                ["step.started", "/steps/0"],
                ["step.finished", "/steps/0"],
                ["step.finished", "idle"],
                ["step.started", "named"],
                ["step.finished", "named"],
            ],
        )

    @given("""
        steps:
          - steps: [{capability: a}, {capability: b}]
            execution: {timeout: 1500ms}
            validation: {fallback: {type: default, value: late, on: [TIMEOUT]}}
    """)
    def test_a_groups_timeout_cancels_its_steps(self):
        self.script(hangs)
        self.assert_outcome(self.execute(), ("late", 0))
        self.await_task("a").await_closed()
        self.assertEqual(self.asked(), {"a": 1})

    @given("""
        agents: {taskTimeout: 7m}
        steps: [{capability: a}, {capability: b, agents: {taskTimeout: 3m}}]
    """)
    def test_the_top_task_timeout_is_the_steps_default(self):
        self.execute()
        self.assertEqual([round(task["timeoutMs"] / 60_000) for task in self.tasks()], [7, 3])

    def test_mistakes_in_steps_are_found_at_load(self):
        for label, text in {
            "two kinds": "steps: [{capability: a, sleep: 1s}]",
            "no kind": "steps: [{id: idle}]",
            "a repeated id": "steps: [{id: x, capability: a}, {id: x, capability: b}]",
            "a reserved name": "steps: [{capability: a, output: input}]",
            "a reserved name in set": "steps: [{set: {first: 1}}]",
            "a reserved name in as": "steps: [{forEach: {items: [1], as: vote, steps: [{capability: a}]}}]",
            "an id beside an output is no name": "steps: [{id: x, capability: a, output: y}]\noutput: $x",
            "$result in a step": "steps: [{capability: a}, {capability: b, input: $result}]",
            "a race with a merge": "steps: [{fork: {mode: race, merge: $results, paths: [{capability: a}]}}]",
            "a case that can never match": (
                "steps: [{switch: {value: $input, cases: {bug: [{capability: a}], Bug: [{capability: b}]}}}]"
            ),
            "steps beside an aggregation": "steps: [{capability: a}]\naggregation: {strategy: voting}",
        }.items():
            with self.row(label):
                response = self.api.post("/v1/patterns", document(text, "mistake"), dryRun="true")
                self.assert_problem(response, 422, "INVALID_PATTERN")


class Composition(Case):
    @classmethod
    def prepare(cls, daemon):
        for version in ("1.0.0", "1.4.0", "2.0.0"):
            text = document(CONSTANT % f"v{version}", "versioned", version)
            daemon.write(f"patterns/versioned-{version}.yaml", text)

    @given(
        """
        name: complex-analysis
        version: 1.0.0

        steps:
          - pattern: extract-entities
            input: $input.document
            output: entities

          - pattern: analyze-sentiment
            input: $input.document
            output: sentiment

          - pattern: generate-summary
            input:
              document: $input.document
              entities: $entities
              sentiment: $sentiment
            output: summary

        output:
          entities: $entities
          sentiment: $sentiment
          summary: $summary
    """,
        **{
            "extract-entities": "input: {text: string}\nagents: {capabilities: [a]}\noutput: $result",
            "analyze-sentiment": "input: {text: string}\nagents: {capabilities: [b]}",
            "generate-summary": "agents: {capabilities: [c]}\noutput: $result",
        },
    )
    def test_complex_analysis(self):
        self.script((["Ada"], 0.9), ("warm", 0.7), ("Ada is glad", 0.8))
        run = self.execute({"document": "Ada smiled"})
        found = {"entities": ["Ada"], "sentiment": {"result": "warm", "confidence": 0.7}}
        self.assert_output(run, found | {"summary": "Ada is glad"})
        self.assertEqual(self.inputs(), [{"text": "Ada smiled"}] * 2 + [{"document": "Ada smiled"} | found])
        self.assert_json([run["confidence"], run["usage"]["calls"]], [0.7, 3])

    @table(
        "steps: [{pattern: '%s'}]",
        {
            "the latest by default": ("versioned", "v2.0.0"),
            "a range": ("versioned@1.x", "v1.4.0"),
            "exactly": ("versioned@1.0.0", "v1.0.0"),
        },
    )
    def test_version_of_a_sub_pattern(self, expected):
        self.assert_result(self.execute(), expected)

    @given(
        """
        steps: [{set: {x: outer}}, {capability: a}, {pattern: shadow, output: inner}]
        output: [$x, $inner, $execution.agentCount, $execution.calls]
    """,
        shadow="""
        steps: [{set: {y: $x}}, {set: {x: inner}}, {agents: {capabilities: [pair]}}]
        output: [$y, $x]
    """,
    )
    def test_a_sub_pattern_has_its_own_variables_but_counts_towards_the_execution(self):
        run = self.execute()
        self.assert_output(run, ["outer", [None, "inner"], 2, 3])
        self.assertEqual({task["runId"] for task in self.tasks()}, {run["id"]})

    @given("steps: [{pattern: picky}]", picky="input: {n: integer}\nagents: {capabilities: [nobody]}")
    def test_a_sub_patterns_failure_keeps_its_code(self):
        self.assert_failed(self.execute({"n": "one"}), "INVALID_INPUT")
        self.assert_failed(self.execute({"n": 1}), "NO_AGENTS")

    @given(
        "steps: [{capability: a}, {pattern: absent}]",
        ping="steps: [{capability: a}, {pattern: pong}]",
        pong="steps: [{if: 'false', pattern: ping}]",
    )
    def test_an_unknown_sub_pattern_or_a_cycle_refuses_the_submission(self):
        for pattern in (self.pattern, "ping"):
            self.assert_problem(self.submit({"input": 1}, pattern), 422, "INVALID_PATTERN")

    @given("steps: [{capability: a}, {pattern: moving}]", moving=CONSTANT % "old")
    def test_sub_patterns_are_pinned_at_submission(self):
        gate = Gate()
        self.script(gate.then(echoes))
        run = self.start()
        self.api.post("/v1/patterns", document(CONSTANT % "new", "moving", "2.0.0")).expect(201)
        gate.open()
        self.assert_result(self.finish(run), "old")
        self.assert_result(self.execute(), "new")

    @given(
        """
        steps:
          - capability: a
            input: $input.question
            validation: {minConfidence: 0.7, fallback: {type: pattern, pattern: expert}}
    """,
        expert="agents: {capabilities: [b]}\noutput: {answer: $result}",
    )
    def test_a_fallback_pattern_gets_the_stages_input_and_its_failure_is_final(self):
        self.script(("unsure", 0.1), in_turn(appends("!", 0.6), fails))
        run = self.execute({"question": "why"})
        self.assert_outcome(run, ({"answer": "why!"}, 0.6))
        self.assertEqual(run["fallback"]["code"], "LOW_CONFIDENCE")
        self.assert_failed(self.execute({"question": "how"}), "INSUFFICIENT_RESULTS")


class Budgets(Case):
    agents = (*PANEL, agent("priced", replicas=3, cost={"perCall": 0.25}))
    FIVE_TIMES = "steps: [{loop: {maxIterations: 5, steps: [{capability: %s}]}}]"

    @table(
        "%s",
        {
            "calls": (FIVE_TIMES % "a" + "\nbudget: {maxCalls: 3}", 3),
            "tokens, which an open call may overshoot": (FIVE_TIMES % "a" + "\nbudget: {maxTokens: 250}", 3),
            "cost": (FIVE_TIMES % "priced" + "\nbudget: {maxCost: 0.5}", 2),
            "a price above what is left": (FIVE_TIMES % "priced" + "\nbudget: {maxCost: 0.7}", 2),
            "prices that must be paid together": (
                "agents: {capabilities: [priced]}\nbudget: {maxCost: 0.7}",
                0,
            ),
            "an unknown cost": (FIVE_TIMES % "a" + "\nbudget: {maxCost: 100}", 1),
            "calls that must start together": ("agents: {capabilities: [trio]}\nbudget: {maxCalls: 2}", 0),
            "a takeover": ("agents: {capabilities: [five], prefer: [e], min: 1}\nbudget: {maxCalls: 1}", 1),
            "past onError and a fallback": (
                """
            steps:
              - capability: a
              - {capability: a, onError: continue, validation: {fallback: {type: default, value: x}}}
            budget: {maxCalls: 1}
        """,
                1,
            ),
        },
    )
    def test_calls_over_budget_are_not_made(self, calls):
        self.script(a=says("x", usage={"inputTokens": 60, "outputTokens": 40}), e=fails)
        self.assert_failed(self.execute(), "BUDGET_EXCEEDED")
        self.assertEqual(len(self.tasks()), calls)

    @given("steps: [{forEach: {items: $input, steps: [{capability: priced}]}}]\nbudget: {maxCost: 0.75}")
    def test_the_prices_of_open_calls_count(self):
        self.assert_result(self.execute([1, 2, 3]), [1, 2, 3])
        self.script(priced=hangs)
        self.assert_failed(self.execute([1, 2, 3, 4]), "BUDGET_EXCEEDED")

    @given(FIVE_TIMES % "a" + "\nbudget: {maxCalls: 3}")
    def test_the_requests_budget_replaces_the_patterns(self):
        self.assert_result(self.execute("x", budget={"maxCalls": 5}), "x")

    @given("steps: [{capability: b}, {pattern: inner}]", inner=FIVE_TIMES % "a" + "\nbudget: {maxCalls: 3}")
    def test_every_enclosing_budget_applies(self):
        for outer, calls in [(2, 2), (100, 4)]:
            run = self.execute(budget={"maxCalls": outer})
            self.assert_failed(run, "BUDGET_EXCEEDED")
            self.assertEqual(run["usage"]["calls"], calls)

    @given("""
        steps:
          - set: {text: $input}
          - loop: {maxIterations: 7, steps: [{set: {text: $text + $text}}]}
            onError: continue
        output: $text.length
    """)
    def test_a_value_over_64_mib_passes_every_handler(self):
        self.assert_failed(self.execute("x" * 600_000), "LIMIT_EXCEEDED")

    @given("""
        steps:
          - loop: {until: $iteration == $input, maxIterations: 1000, steps: [{set: {nest: [$nest]}}]}
            onError: continue
        output: $nest.length
    """)
    def test_a_value_nested_over_128_deep_passes_every_handler(self):
        self.assert_output(self.execute(120), 1)
        self.assert_failed(self.execute(136), "LIMIT_EXCEEDED")


class RetryingARun(Case):
    CHAIN = "steps: [{capability: a, output: x}, {capability: b, input: $x}]"

    @given(CHAIN)
    def test_stages_that_passed_are_reused_free(self):
        self.script(appends("a"), in_turn(fails, appends("b")))
        failed = self.execute(">")
        again = self.retry(failed).expect(200)
        self.assert_result(again, ">ab")
        self.assertEqual(pick(again, "retryOf", "definitionHash"), pick(failed, "id", "definitionHash"))
        self.assertEqual(again["usage"]["calls"], 1)
        self.assertEqual(self.asked(), {"a": 1, "b": 2})
        self.assertEqual(self.fetch(failed)["status"], "failed")

    @given(CHAIN)
    def test_only_a_failed_or_cancelled_run_can_be_retried(self):
        self.script(b=in_turn(hangs, echoes))
        run = self.start("x")
        self.await_task("b")
        self.assert_problem(self.retry(run), 409, "CONFLICT")
        self.cancel(run).expect(200)
        again = self.retry(run).expect(200)
        self.assert_result(again, "x")
        self.assert_problem(self.retry(again), 409, "CONFLICT")

    @given("steps: [{forEach: {items: $input, concurrency: 1, steps: [{capability: a, input: $item}]}}]")
    def test_a_new_budget_pays_for_the_remaining_items_only(self):
        run = self.execute([1, 2, 3, 4, 5], budget={"maxCalls": 2})
        self.assert_result(self.retry(run, budget={"maxCalls": 3}).expect(200), [1, 2, 3, 4, 5])
        self.assertEqual(self.inputs(), [1, 2, 3, 4, 5])

    @table(
        "%s",
        {
            "a fallback": (
                """
            steps:
              - {capability: a, validation: {schema: number, fallback: {type: default, value: 0}}}
              - fail: stop
        """,
            ),
            "a stage in a group that was invalid": (
                "steps: [{capability: a}]\nvalidation: {schema: number}",
            ),
            "another input": ("steps: [{capability: a, input: $execution.id}, {fail: stop}]",),
            "another prompt": ("steps: [{capability: a, prompt: 'Run {{ $execution.id }}'}, {fail: stop}]",),
        },
    )
    def test_what_is_never_reused(self):
        self.retry(self.execute("text")).expect(200)
        self.assertEqual(self.asked(), {"a": 2})
