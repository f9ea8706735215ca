"""The protocols openai and anthropic, held against their providers' SDKs and their errors."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from counterparts import FOLDER, ask_sdks, node
from harness import CONVENE, Case, agent, given, in_turn, pick, replies
from test_models import KEY, completion, conversation, message

TYPES = """
import type { Anthropic } from "@anthropic-ai/sdk";
import type { OpenAI } from "openai";
"""
BOTH = "agents: {capabilities: [model]}\naggregation: {strategy: voting}\n"
INVOICE = {
    "type": "object",
    "properties": {
        "total": {"type": "number", "minimum": 0},
        "note": {"type": ["string", "null"], "maxLength": 80},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}, "uniqueItems": True},
    },
    "required": ["total", "note", "lines"],
    "$defs": {"line": {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}},
}


class Providers(Case):
    agents = (
        agent("gpt", "model", protocol="openai", model="small", apiKey=KEY, system="Be brief."),
        agent(
            "large",
            "model",
            protocol="anthropic",
            model="large",
            apiKey=KEY,
            params={"max_tokens": 900, "output_config": {"effort": "low"}},
        ),
        agent("warm", "other", protocol="anthropic", model="large", apiKey=KEY, params={"temperature": 0.5}),
        agent(
            "gateway",
            "other",
            protocol="anthropic",
            model="large",
            headers={"x-api-key": KEY, "anthropic-version": "2023-01-01"},
        ),
    )

    def requests(self, value=None):
        """Runs the pattern, whatever its outcome, and returns each model's requests."""
        self.script(gpt=completion(), large=message())
        self.execute(value)
        return [[task.json for task in self.tasks(name)] for name in ("gpt", "large")]

    @given("""
        steps:
          - {agents: {capabilities: [model]}, aggregation: {strategy: voting}}
          - agents: {capabilities: [model]}
            prompt:
              - {role: system, content: Hm}
              - {role: user, content: '{{ $input }}'}
              - {role: assistant, content: So}
            aggregation: {strategy: voting}
          - agents: {capabilities: [model], schema: {enum: ['no']}}
    """)
    def test_requests_and_the_mocks_replies_have_the_sdks_types(self):
        chats, messages = self.requests('"quoted"\n')
        self.assertEqual([len(chats), len(messages)], [5, 5])
        self.assertEqual({body["messages"][-1]["role"] for body in chats + messages}, {"user"})
        values = {
            "OpenAI.ChatCompletionCreateParamsNonStreaming": chats,
            "Anthropic.MessageCreateParamsNonStreaming": messages,
            "OpenAI.ChatCompletion": [
                json.loads(each(None).body) for each in (completion(), completion(None))
            ],
            "Anthropic.Message": [json.loads(message()(None).body)],
        }
        lines = [f"({json.dumps(value)}) satisfies {kind}[];" for kind, value in values.items()]
        modules = FOLDER.parent / "node_modules"
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "node_modules").symlink_to(modules)
            source = Path(folder) / "wire.mts"
            source.write_text(TYPES + "\n".join(lines))
            flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--lib", "es2022"]
            node(modules / "typescript/bin/tsc", "--ignoreConfig", *flags, source)

    @given(BOTH)
    def test_the_sdks_send_the_same_paths_and_headers(self):
        [chat], [asked] = self.requests()
        openai, anthropic = (
            {"url": self.mocks.url(n), "body": b} for n, b in (("gpt", chat), ("large", asked))
        )
        ask_sdks("send", {"apiKey": KEY, "openai": openai, "anthropic": anthropic})
        names = ("Authorization", "x-api-key", "anthropic-version", "Content-Type", "Accept")
        for name in ("gpt", "large"):
            ours, theirs = ([task.path, *pick(task.headers, *names)] for task in self.tasks(name))
            self.assertEqual(ours, theirs)

    @given(f"agents: {{capabilities: [model], schema: {json.dumps(INVOICE)}}}")
    def test_a_strict_schema_is_one_that_the_sdks_leave_as_it_is(self):
        chats, messages = self.requests()
        wanted = chats[0]["response_format"]["json_schema"]
        schema = wanted["schema"]
        self.assertTrue(wanted["strict"])
        theirs = json.loads(json.dumps(schema).replace('"reasoning"', '"explanation"'))
        self.assertEqual(ask_sdks("makeStrict", [schema, theirs]), [[schema, schema], [theirs, theirs]])
        config = {"effort": "low", "format": {"type": "json_schema", "schema": theirs}}
        self.assertEqual(messages[0]["output_config"], config)
        self.assertIn('"maxLength":80', conversation(chats[0]))

    @given("agents: {capabilities: [model], schema: object}")
    def test_a_schema_outside_the_strict_subset_is_a_hint(self):
        chats, messages = self.requests()
        self.assertFalse(chats[0]["response_format"]["json_schema"]["strict"])
        self.assertEqual(messages[0]["output_config"], {"effort": "low"})
        self.assertIn('{"type":"object"}', messages[0]["system"])

    @given(BOTH)
    def test_a_large_input_reaches_each_model_intact(self):
        value = {"text": 'é "\\\n\0' * 20000}
        for [body] in self.requests(value):
            self.assertEqual(json.loads(body["messages"][-1]["content"].split("Input:\n")[1]), value)

    @given(BOTH)
    def test_a_wrong_key_an_unknown_model_and_a_spent_quota_fail_at_once(self):
        spent = {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}
        linked = {"details": {"error_code": "linked_organization_spend_limit_reached"}}
        for status, words, shown, details in [
            (401, f"Incorrect API key: {KEY}", "Incorrect API key: [redacted]", [{}, {}]),
            (404, "There is no such model", "There is no such model", [{}, {}]),
            (429, "Pay up", "Pay up", [{"code": "credit_balance_exhausted"}, spent]),
            (
                429,
                "Over the limit",
                "Over the limit",
                [{"code": "organization_usage_limit_exceeded"}, linked],
            ),
            (429, "No billing", "No billing", [{"code": "billing_not_active"}, {"type": "billing_error"}]),
        ]:
            with self.row(words):
                gpt, large = (replies(status, {"error": {"message": words, **more}}) for more in details)
                self.script(gpt=gpt, large=large)
                errors = [call["error"] for call in self.execute()["calls"]]
                self.assertEqual(errors, [f"HTTP {status}: {shown}"] * 2)
                self.assertEqual(self.asked(), {"gpt": 1, "large": 1})

    @given(BOTH)
    def test_a_conflict_is_retried_as_the_sdks_do(self):
        self.script(gpt=in_turn(replies(409), completion()), large=in_turn(replies(409), message()))
        self.assert_calls(self.execute(), gpt="completed", large="completed")

    @given("""
        budget: {maxTokens: 1000}
        steps: [{capability: gpt}, {capability: gpt}]
    """)
    def test_tokens_count_against_the_budget(self):
        self.script(gpt=completion())
        self.assert_failed(self.execute(), "BUDGET_EXCEEDED")
        self.assertEqual(self.asked(), {"gpt": 1})

    @given("agents: {capabilities: [gpt]}")
    def test_text_beside_a_tool_call_or_an_error_is_no_answer(self):
        call = {"name": "look", "arguments": "{}"}
        for choice, more in [
            ({}, {"tool_calls": [{"id": "1", "type": "function", "function": call}]}),
            ({}, {"function_call": call}),
            ({"error": {"message": "the provider went away"}, "finish_reason": None}, {}),
        ]:
            with self.row(repr(choice | more)):
                said = {"role": "assistant", "content": "Let me look", **more}
                self.script(
                    gpt=replies(200, {"choices": [{"message": said, "finish_reason": "stop", **choice}]})
                )
                self.assert_calls(self.execute(), gpt="failed")

    @given("agents: {capabilities: [large], schema: string}")
    def test_anthropic_is_asked_for_an_explanation_which_is_recorded_as_the_reasoning(self):
        self.script(large=message(text='{"explanation": "because", "result": "yes"}'))
        self.assertEqual(self.execute()["calls"][0]["reasoning"], "because")
        self.assertNotIn(b"reasoning", self.await_task("large").body)

    @given("agents: {capabilities: [large], schema: string}")
    def test_a_schema_that_was_not_enforced_is_asked_for_again(self):
        failed = message(text='{"result": "no"}', stop_reason="schema_enforcement_failed")
        self.script(large=in_turn(failed, message()))
        self.assert_result(self.execute(), "yes")

    @given("agents: {capabilities: [large]}")
    def test_a_refusal_names_its_category(self):
        details = {"type": "refusal", "category": "cyber", "explanation": "Not this"}
        self.script(large=replies(200, {"content": [], "stop_reason": "refusal", "stop_details": details}))
        self.assertEqual(self.execute()["calls"][0]["error"], "the model refused (cyber): Not this")

    @given("agents: {capabilities: [other]}")
    def test_the_version_suits_the_params_unless_headers_gives_one(self):
        self.script(warm=message(), gateway=message())
        self.execute()
        names = ("Authorization", "x-api-key", "anthropic-version")
        sent = [pick(self.await_task(name).headers, *names) for name in ("warm", "gateway")]
        self.assertEqual(sent, [[f"Bearer {KEY}", None, "2023-06-01"], [None, KEY, "2023-01-01"]])

    def test_the_sdks_know_the_models_in_the_docs_and_announce_no_end_for_them(self):
        root, modules = FOLDER.parents[2], FOLDER.parent / "node_modules"
        files = [
            root / "README.md",
            *root.glob("docs/*.md"),
            *root.glob("etc/*.yaml"),
            *root.glob("systemd/*.yaml"),
        ]
        names = {
            name for file in files for name in re.findall(r"model: ((?:gpt|claude)[\w.-]+)", file.read_text())
        }
        openai = (modules / "openai/src/resources/shared.ts").read_text()
        anthropic = modules / "@anthropic-ai/sdk/src"
        known = openai + (anthropic / "resources/messages/messages.ts").read_text()
        ending = (anthropic / "internal/data/deprecated-models.ts").read_text()
        self.assertTrue(names)
        for name in names:
            self.assertTrue(f"| '{name}'" in known, f"{name} is unknown")
            # OpenAI's list of deprecated values has them in double quotes.
            self.assertFalse(f'"{name}"' in openai or f"'{name}'" in ending, f"{name} is deprecated")

    def test_the_ready_configs_are_valid(self):
        for name in ("openai", "anthropic", "ollama"):
            command = [CONVENE, "check", FOLDER.parents[2] / f"etc/{name}.yaml"]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
