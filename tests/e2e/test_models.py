"""Plain JSON services and language models as agents: the protocols json, openai and anthropic."""

import json
from email.utils import formatdate
from time import time

from harness import Case, agent, given, in_turn, pick, replies, table

KEY = "sk-model-key-0123456789"
PRICES = {"perMillionInputTokens": 2, "perMillionOutputTokens": 10}
HOSTED = {"apiKey": KEY, "system": "Be brief.", "cost": PRICES}
PARAMS = {"temperature": 0.2, "max_tokens": 64}
ANSWER = json.dumps({"reasoning": "because", "result": "yes", "confidence": 0.8})


def completion(content=ANSWER, finish_reason="stop", refusal=None):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    return replies(
        200,
        {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1700000000,
            "model": "small",
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason, "logprobs": None}],
            "usage": {"prompt_tokens": 1000, "completion_tokens": 200, "total_tokens": 1200},
        },
    )


def message(*blocks, text=ANSWER, stop_reason="end_turn"):
    return replies(
        200,
        {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "large",
            "content": [*blocks, {"type": "text", "text": text, "citations": None}],
            "stop_reason": stop_reason,
            **dict.fromkeys(["container", "diagnostics", "stop_details", "stop_sequence"]),
            "usage": {
                "input_tokens": 100,
                "cache_creation_input_tokens": 300,
                "cache_read_input_tokens": 600,
                "output_tokens": 200,
                **dict.fromkeys(["cache_creation", "inference_geo", "output_tokens_details"]),
                **dict.fromkeys(["server_tool_use", "service_tier", "speed"]),
            },
        },
    )


def text_of(content):
    """Both APIs take a string or a list of text parts."""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def conversation(task):
    return "\n".join(text_of(entry["content"]) for entry in task["messages"])


def turns(task, *texts):
    """Each of the texts that a message holds, with its role, in the order of the messages."""
    return [
        (entry["role"], text)
        for entry in task["messages"]
        for text in texts
        if text in text_of(entry["content"])
    ]


class PlainJson(Case):
    agents = (
        agent("service", protocol="json", apiKey=KEY, cost={"perCall": 0.25}),
        agent("rough", protocol="json", defaultConfidence=0.4),
    )
    SERVICE = "agents: {capabilities: [service]}"

    @given(SERVICE)
    def test_the_input_is_the_body_and_a_retry_keeps_its_key(self):
        for value in ({"q": "cats"}, [1, 2], "text"):
            with self.row(repr(value)):
                self.script(service=in_turn(replies(503), replies(200, {"hits": 3})))
                run = self.execute(value)
                self.assert_outcome(run, ({"hits": 3}, 1))
                self.assert_json(pick(run["usage"], "calls", "cost"), [1, 0.25])
                sent = [[t.json, *pick(t.headers, "Idempotency-Key", "Authorization")] for t in self.tasks()]
                self.assertEqual(sent, [[value, run["calls"][0]["taskId"], f"Bearer {KEY}"]] * 2)

    @given(SERVICE)
    def test_the_body_of_any_2xx_is_the_result(self):
        for status, body in [
            (200, {"result": "x", "confidence": 7}),
            (200, {"error": "only data"}),
            (201, [1]),
            (202, {"queued": True}),
            (200, None),
            (204, None),
        ]:
            with self.row(f"{status} {body}"):
                self.script(service=replies(status, body))
                self.assert_outcome(self.execute(), (body, 1))

    @given("agents: {capabilities: [service], schema: object}")
    def test_anything_else_fails_the_call_at_once(self):
        for status, body in [(200, "<html>"), (200, [1]), (404, {})]:
            with self.row(f"{status} {body}"):
                self.script(service=replies(status, body))
                self.assert_calls(self.execute(), service="failed")
                self.assertEqual(self.asked(), {"service": 1})

    @given("agents: {capabilities: [rough]}")
    def test_its_own_default_confidence(self):
        self.script(rough=replies(200, 7))
        self.assert_outcome(self.execute(), (7, 0.4))


class Models(Case):
    agents = (
        agent("gpt", "model", protocol="openai", model="small", **HOSTED),
        agent("tuned", "model", protocol="openai", model="small", params=PARAMS),
        agent("plain", protocol="openai", model="small", structuredOutput=False),
        agent("wary", protocol="openai", model="small", defaultConfidence=0.3, retries=0),
        agent("large", "model", protocol="anthropic", model="large", **HOSTED),
        agent("rooted", protocol="anthropic", model="large"),
    )

    @classmethod
    def prepare(cls, daemon):
        for entry in daemon.config["agents"]:
            if entry["id"] != "rooted":
                entry["url"] += "/v1"

    def assert_answered_and_priced(self, run):
        self.assert_outcome(run, ("yes", 0.8))
        self.assertEqual(run["calls"][0]["reasoning"], "because")
        self.assert_json(run["usage"], {"calls": 1, "inputTokens": 1000, "outputTokens": 200, "cost": 0.004})

    def assert_each_fails_at_once(self, mock, behaviours):
        for label, behaviour in behaviours.items():
            with self.row(label):
                self.script(**{mock: behaviour})
                self.assert_calls(self.execute(), **{mock: "failed"})
                self.assertEqual(self.asked(), {mock: 1})


class OpenAi(Models):
    GPT = "agents: {capabilities: [gpt]}"

    def setUp(self):
        super().setUp()
        self.script(gpt=completion(), tuned=completion())

    @given(GPT)
    def test_a_chat_completion(self):
        self.assert_answered_and_priced(self.execute())
        task = self.await_task("gpt")
        self.assertEqual([task.path, task["model"]], ["/gpt/v1/chat/completions", "small"])
        self.assertEqual(task.headers["Authorization"], f"Bearer {KEY}")
        self.assertIn(task["messages"][0]["role"], ("system", "developer"))
        self.assertIn("Be brief.", text_of(task["messages"][0]["content"]))
        self.assertFalse({"max_tokens", "max_completion_tokens"} & task.json.keys())

    @given("agents: {capabilities: [tuned]}")
    def test_params_are_passed_as_they_are(self):
        self.execute()
        task = self.await_task("tuned")
        self.assertEqual({key: task[key] for key in PARAMS}, PARAMS)
        self.assertNotIn("max_completion_tokens", task.json)

    @given("agents: {capabilities: [plain], schema: string}")
    def test_structured_output_may_be_turned_off(self):
        self.script(plain=completion())
        self.assert_result(self.execute(), "yes")
        self.assertNotIn("response_format", self.await_task("plain").json)

    @table(
        GPT + "\n%s",
        {
            "a prompt, then the input": (
                "prompt: Sort the fruit",
                ["Sort the fruit", '"quince"', '"ripe"'],
                [],
            ),
            "an expression replaces the input": (
                "prompt: Sort {{ $input.fruit }}",
                ["Sort quince"],
                ["ripe"],
            ),
            "a list of messages, then the input": (
                "prompt: [{role: user, content: Sort the fruit}]",
                ["Sort the fruit", '"quince"'],
                [],
            ),
            "a list that holds an expression": (
                "prompt: [{role: user, content: 'Sort {{ $input.fruit }}'}]",
                ["Sort quince"],
                ["ripe"],
            ),
            "the description by default": (
                "description: Grades fruit",
                ["Grades fruit", "gpt", '"quince"'],
                [],
            ),
        },
    )
    def test_what_the_model_is_told(self, present, absent):
        self.script(gpt=completion())
        self.execute({"fruit": "quince", "state": "ripe"})
        text = conversation(self.await_task("gpt"))
        self.assertEqual([part for part in present + absent if part in text], present)

    @given("steps: [{capability: gpt, prompt: 'Sort {{ $input.fruit }}', input: $input.state}]")
    def test_a_stages_own_input_is_always_given(self):
        self.execute({"fruit": "quince", "state": "ripe"})
        self.assertRegex(conversation(self.await_task("gpt")), '(?s)Sort quince.*"ripe"')

    @given(GPT + "\nprompt: $input")
    def test_a_prompt_may_evaluate_to_the_messages(self):
        chat = [("user", "Knock knock"), ("assistant", "Who is there?"), ("user", "Quince")]
        self.assert_result(self.execute([{"role": role, "content": text} for role, text in chat]), "yes")
        self.assertEqual(turns(self.await_task("gpt"), *(text for _, text in chat)), chat)

    @table(
        GPT + "\nprompt: [%s]",
        {
            "no content": ("{role: user}",),
            "an unknown role": ("{role: narrator, content: Once}",),
        },
    )
    def test_a_malformed_message_is_found_at_load(self):
        self.load_problems()

    @given(GPT + "\nvalidation: {minConfidence: 0.9, onFailure: retry, maxRetries: 1}")
    def test_a_retry_adds_feedback(self):
        self.assert_failed(self.execute(), "LOW_CONFIDENCE")
        first, second = map(conversation, self.tasks())
        self.assertGreater(len(second), len(first))

    @given("agents: {capabilities: [gpt], schema: {type: string, enum: ['yes', 'no']}}")
    def test_the_result_is_held_to_the_schema_and_validated_all_the_same(self):
        self.assert_outcome(self.execute(), ("yes", 0.8))
        wanted = self.await_task("gpt")["response_format"]
        self.assertEqual(wanted["type"], "json_schema")
        schema = wanted["json_schema"]["schema"]
        self.assertEqual(pick(schema, "type", "additionalProperties"), ["object", False])
        self.assertCountEqual(schema["required"], ["reasoning", "result", "confidence"])
        self.assertEqual(schema["properties"]["result"]["enum"], ["yes", "no"])
        self.script(gpt=completion('{"result": "perhaps"}'))
        self.assert_calls(self.execute(), gpt="failed")

    @given(GPT)
    def test_the_answer_is_found_in_the_text(self):
        code = "```c\nint main() { }\n``` }"
        tricky = json.dumps({"result": code, "confidence": 0.8})
        for label, content, result in [
            ("in a fence", f"```json\n{ANSWER}\n```", "yes"),
            ("after thinking", f'<think>Maybe {{"result": "no"}}</think>\n{ANSWER}', "yes"),
            ("without the opening tag", f'Maybe {{"result": "no"}}</think>\n{ANSWER}', "yes"),
            ("amid prose", f"Here you are: {tricky} Enjoy!", code),
            ("holding a fence", tricky, code),
            ("holding a fence, in a fence", f"```json\n{tricky}\n```", code),
            ("holding a think tag", json.dumps({"result": "</think>", "confidence": 0.8}), "</think>"),
        ]:
            with self.row(label):
                self.script(gpt=completion(content))
                self.assert_outcome(self.execute(), (result, 0.8))

    @given(GPT)
    def test_a_reply_without_a_result_is_itself_the_result(self):
        for content, result in [
            ("Yes, I think so.", "Yes, I think so."),
            ("42 or so", "42 or so"),
            ("42", 42),
            ('{"label": "spam", "confidence": 0.9}', {"label": "spam", "confidence": 0.9}),
            ('[{"result": 1}]', [{"result": 1}]),
            ('```json\n{"label": "spam"}\n```', {"label": "spam"}),
            ("<think>Lyon?</think>Paris", "Paris"),
        ]:
            with self.row(content):
                self.script(gpt=completion(content))
                self.assert_outcome(self.execute(), (result, 0.5))
                self.assertEqual(self.asked(), {"gpt": 1})

    @table(
        "%s",
        {
            "alone": (GPT, 0.5),
            "in a vote": (GPT + "\naggregation: {strategy: voting}", 1),
            "with the agent's own default": ("agents: {capabilities: [wary]}", 0.3),
        },
    )
    def test_an_unusable_confidence_is_unstated(self, expected):
        for confidence in (90, "high", None):
            answer = completion(json.dumps({"result": "yes", "confidence": confidence}))
            self.script(gpt=answer, wary=answer)
            self.assert_outcome(self.execute(), ("yes", expected))

    @given("agents: {capabilities: [gpt], schema: {enum: ['yes', 'no']}}")
    def test_a_faulty_reply_is_asked_for_again_within_the_call(self):
        for content in ("", '{"result": "ye', '{"result": "perhaps"}', "Perhaps"):
            with self.row(content or "empty"):
                self.script(gpt=in_turn(completion(content), completion()))
                run = self.execute()
                self.assert_outcome(run, ("yes", 0.8))
                self.assert_calls(run, gpt="completed")
                spent = {"calls": 1, "inputTokens": 2000, "outputTokens": 400, "cost": 0.008}
                self.assert_json(run["usage"], spent)
                first, second = map(conversation, self.tasks())
                self.assertGreater(len(second), len(first))

    @table("agents: {capabilities: [%s]}", {"by default": ("gpt", 3), "no retries": ("wary", 1)})
    def test_asking_again_counts_against_retries(self, requests):
        self.script(gpt=completion("[1, 2"), wary=completion("[1, 2"))
        run = self.execute()
        self.assert_failed(run, "INSUFFICIENT_RESULTS")
        self.assertEqual([len(self.tasks()), run["usage"]["inputTokens"]], [requests, 1000 * requests])

    @given(GPT)
    def test_what_is_no_answer_and_is_not_retried(self):
        self.assert_each_fails_at_once(
            "gpt",
            {
                "a refusal": completion(refusal="I can't help with that"),
                "cut off": completion(finish_reason="length"),
                "filtered": completion(finish_reason="content_filter"),
                "an error inside a 200": replies(200, {"error": {"message": "bad request", "code": 400}}),
                "no quota": replies(429, {"error": {"message": "pay up", "code": "insufficient_quota"}}),
                "x-should-retry: false": replies(500, {}, {"x-should-retry": "false"}),
            },
        )

    @given(GPT)
    def test_retry_hints_are_obeyed(self):
        def dated(task):
            return replies(429, {}, {"Retry-After": formatdate(time() + 2, usegmt=True)})(task)

        for label, refusal, least in [
            ("a date", dated, 0.9),
            ("a fraction", replies(503, {}, {"Retry-After": "0.4"}), 0.39),
            ("milliseconds first", replies(429, {}, {"retry-after-ms": "400", "Retry-After": "60"}), 0.39),
            ("x-should-retry: true", replies(400, {}, {"x-should-retry": "true"}), 0),
        ]:
            with self.row(label):
                self.script(gpt=in_turn(refusal, completion()))
                self.assert_result(self.execute(), "yes")
                first, second = self.tasks()
                self.assertGreaterEqual(second.arrived - first.arrived, least)


class Anthropic(Models):
    LARGE = "agents: {capabilities: [large], schema: {type: string, enum: ['yes', 'no']}}\nprompt: Decide"

    @given(LARGE)
    def test_a_message(self):
        self.script(large=message())
        self.assert_answered_and_priced(self.execute("quince"))
        task = self.await_task("large")
        self.assertEqual(task.path, "/large/v1/messages")
        sent = pick(task.headers, "Authorization", "anthropic-version")
        self.assertEqual(sent, [f"Bearer {KEY}", "2026-10-21"])
        self.assertEqual(pick(task, "model", "max_tokens"), ["large", 4096])
        self.assertIn("Be brief.", text_of(task["system"]))
        self.assertEqual({entry["role"] for entry in task["messages"]}, {"user"})
        self.assertIn("quince", conversation(task))
        wanted = task["output_config"]["format"]
        self.assertEqual(wanted["type"], "json_schema")
        self.assertEqual(wanted["schema"]["properties"]["result"]["enum"], ["yes", "no"])

    @given("agents: {capabilities: [rooted]}")
    def test_a_url_need_not_end_in_v1(self):
        self.script(rooted=message())
        self.assert_result(self.execute(), "yes")
        self.assertEqual(self.await_task("rooted").path, "/rooted/v1/messages")

    @given("""
        agents: {capabilities: [large]}
        prompt:
          - {role: system, content: Speak French}
          - {role: user, content: Knock knock}
          - {role: assistant, content: Qui est-ce}
    """)
    def test_a_system_message_goes_to_the_top_and_the_input_follows_the_rest(self):
        self.script(large=message())
        self.assert_result(self.execute("quince"), "yes")
        task = self.await_task("large")
        for text in ("Be brief.", "Speak French"):
            self.assertIn(text, text_of(task["system"]))
        chat = [("user", "Knock knock"), ("assistant", "Qui est-ce"), ("user", "quince")]
        self.assertEqual(turns(task, "Speak French", *(text for _, text in chat)), chat)

    @given(LARGE)
    def test_what_is_an_answer(self):
        thinking = {"type": "thinking", "thinking": '{"result": "no"}', "signature": "x"}
        overloaded = replies(529, {"type": "error", "error": {"type": "overloaded_error", "message": "busy"}})
        for label, behaviour in {
            "a stop sequence": message(stop_reason="stop_sequence"),
            "text after a thinking block": message(thinking),
            "the retry of a 529": in_turn(overloaded, message()),
            "the one after an empty reply": in_turn(message(text=""), message()),
        }.items():
            with self.row(label):
                self.script(large=behaviour)
                self.assert_outcome(self.execute(), ("yes", 0.8))

    @given(LARGE)
    def test_any_other_stop_reason_is_no_answer(self):
        reasons = ("max_tokens", "refusal", "tool_use", "pause_turn")
        self.assert_each_fails_at_once("large", {reason: message(stop_reason=reason) for reason in reasons})

    @given("agents: {capabilities: [model]}\naggregation: {strategy: voting}")
    def test_models_vote_together_and_a_refusal_is_no_vote(self):
        self.script(gpt=completion(), tuned=completion(refusal="No"), large=message())
        self.assert_outcome(self.execute(), ("yes", 2 / 3))
