"""The protocols openai and anthropic, held against their providers' SDKs and their errors."""

import json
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
        self.assertEqual(ask_sdks("makeStrict", [schema]), [[schema, schema]])
        config = {"effort": "low", "format": {"type": "json_schema", "schema": schema}}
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
        for status, words, shown, details in [
            (401, f"Incorrect API key: {KEY}", "Incorrect API key: [redacted]", [{}, {}]),
            (404, "There is no such model", "There is no such model", [{}, {}]),
            (429, "Pay up", "Pay up", [{"code": "credit_balance_exhausted"}, spent]),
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

    def test_the_ready_configs_are_valid(self):
        for name in ("openai", "anthropic", "ollama"):
            command = [CONVENE, "check", FOLDER.parents[2] / f"etc/{name}.yaml"]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
