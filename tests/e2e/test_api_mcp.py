"""Patterns as MCP tools, through the official clients of both revisions and on the wire."""

import json

from api_support import SOLO, node
from harness import HOST, Case, Gate, document, fails, says, token
from harness.postgres import one_node

MODERN = "2026-07-28"
META = "io.modelcontextprotocol/"
PATTERNS = {
    "panel": """
        description: Asks three agents.
        input: {text: string, strict: {type: boolean, default: false}}
        agents: {capabilities: [trio]}
        aggregation: {strategy: voting}
    """,
    "plain": SOLO + "\noutput: $result",
    "doomed": "agents: {capabilities: [d]}",
    "loose": SOLO + "\ninput: {anything: true}",
    "desk": "agents: {capabilities: [d]}\nvalidation: {fallback: {type: escalate, to: desk}}",
    "hidden": SOLO,
    "slow": "steps: [{capability: a}, {sleep: 1500ms}]",
}


class McpCase(Case):
    tokens = (token("assistant", "run", patterns=["panel", "plain", "doomed", "desk", "loose"]),)

    @classmethod
    def prepare(cls, daemon):
        for name, text in PATTERNS.items():
            daemon.write(f"patterns/{name}.yaml", document(text, name))

    def call_tools(self, negotiation, client, calls):
        url = f"http://{HOST}:{self.daemon.port}/mcp"
        job = {"negotiation": negotiation, "url": url, "token": client.token, "calls": calls}
        return node("api_mcp_client.mjs", job)


class Mcp(McpCase):
    def drive(self, negotiation, revision):
        self.script(says("sí"), says("sí"), says("no"), fails)
        calls = [("panel", {"text": "ü"}), ("plain", {}), ("panel", {"txt": 1})]
        calls += [("doomed", {}), ("desk", {}), ("hidden", {})]
        calls = [{"name": name, "arguments": arguments} for name, arguments in calls]
        seen = self.call_tools(negotiation, self.client("assistant"), calls)
        self.assertEqual(
            (seen["revision"], seen["server"]["name"], seen["faults"]), (revision, "convene", [])
        )
        tools = {tool["name"]: tool for tool in seen["tools"]}
        self.assertCountEqual(tools, ["panel", "plain", "doomed", "desk", "loose"])
        self.assertEqual(tools["loose"]["inputSchema"]["properties"], {"anything": {}})
        self.assertEqual(tools["panel"]["description"], "Asks three agents.")
        self.assertEqual(tools["panel"]["inputSchema"]["required"], ["text"])

        voted, plain, invalid, failed, escalated, hidden = seen["results"]
        self.assert_json(voted["structuredContent"], {"result": "sí", "confidence": 2 / 3})
        self.assertEqual(json.loads(voted["content"][0]["text"]), voted["structuredContent"])
        run = self.fetch({"id": voted["_meta"]["convene/runId"]}, include="input")
        self.assertEqual(run["input"], {"text": "ü", "strict": False})
        self.assertEqual((plain["content"], plain["isError"]), ([{"type": "text", "text": "sí"}], False))
        for result, words in ((invalid, "txt"), (failed, "INSUFFICIENT_RESULTS"), (escalated, "a person")):
            self.assertTrue(result["isError"])
            self.assertIn(words, result["content"][0]["text"])
        self.assertEqual(hidden, {"code": -32602})

    def test_the_version_1_client(self):
        self.drive(None, "2025-11-25")

    def test_the_version_2_client_with_a_handshake(self):
        self.drive("legacy", "2025-11-25")

    def test_the_version_2_client_finds_the_stateless_revision(self):
        self.drive("auto", MODERN)

    def rpc(self, method, params=None, headers=None):
        return self.api.post(
            "/mcp", {"jsonrpc": "2.0", "id": "7", "method": method, "params": params}, headers
        )

    def test_a_handshake_keeps_an_older_revision_and_replaces_an_unknown_one(self):
        for wanted, agreed in (("2025-06-18", "2025-06-18"), ("1999-01-01", "2025-11-25")):
            reply = self.rpc("initialize", {"protocolVersion": wanted}).expect(200)
            self.assertEqual((reply["id"], reply["result"]["protocolVersion"]), ("7", agreed))

    def test_faulty_messages(self):
        def modern(method, revision=MODERN, **headers):
            meta = {f"{META}protocolVersion": revision, f"{META}clientCapabilities": {}}
            sent = {"MCP-Protocol-Version": revision, "Mcp-Method": method, "Mcp-Name": "plain"}
            sent |= {name.replace("_", "-"): value for name, value in headers.items()}
            return self.rpc(method, {"name": "plain", "_meta": meta}, sent)

        rows = {
            "not JSON": (self.api.post("/mcp", "{"), 400, -32700),
            "a batch": (self.api.post("/mcp", []), 400, -32600),
            "an unknown method": (self.rpc("prompts/list"), 200, -32601),
            "no tool's name": (self.rpc("tools/call", {}), 200, -32602),
            "an unknown stateless method": (modern("prompts/list"), 404, -32601),
            "an unknown revision": (modern("tools/list", "2099-01-01"), 400, -32022),
            "another method in the header": (modern("tools/list", Mcp_Method="ping"), 400, -32020),
            "another tool in the header": (modern("tools/call", Mcp_Name="panel"), 400, -32020),
        }
        for label, (response, status, code) in rows.items():
            with self.subTest(label):
                self.assertEqual(response.expect(status)["error"]["code"], code)
        self.assertEqual(self.tasks(), [])


@one_node
class Repeats(McpCase):
    def test_the_official_clients_get_the_run_that_they_gave_up_on(self):
        for negotiation in None, "legacy", "auto":
            with self.row(negotiation):
                call = {"name": "slow", "arguments": {"by": negotiation}}
                seen = self.call_tools(negotiation, self.api, [call | {"timeout": 500}] * 2 + [call])
                self.assertEqual(["code" in result for result in seen["results"]], [True, True, False])
                self.assertEqual((self.asked(), seen["faults"]), ({"a": 1}, []))
                last = seen["results"][-1]
                self.assertEqual((last["isError"], last["_meta"]["convene/resumed"]), (False, True))

    def setUp(self):
        super().setUp()
        self.gate = Gate()
        self.addCleanup(self.gate.open)

    def call(self, session="one", client=None, tool="plain", **arguments):
        params = {"name": tool, "arguments": {"test": self.id(), **arguments}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        return (client or self.api).open("POST", "/mcp", message, {"Mcp-Session-Id": session})

    def give_up(self, session):
        message = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        self.api.post("/mcp", message, {"Mcp-Session-Id": session}).expect(202)

    def run_of(self, call):
        result = json.load(call.getresponse())["result"]
        self.assertFalse(result["isError"], result)
        return result["_meta"]["convene/runId"]

    def called(self, *arguments, **options):
        with self.call(*arguments, **options) as call:
            return self.run_of(call)

    def abandon(self):
        """Returns the id of a finished run whose call was cancelled."""
        self.script(self.gate.then(says("x")))
        with self.call() as first:
            run_id = self.await_task("a")["runId"]
            self.give_up("one")
            self.assertEqual(first.getresponse().status, 202)
        self.gate.open()
        self.assertEqual(self.finish({"id": run_id})["status"], "completed")
        return run_id

    def test_deliberate_identical_calls_each_have_a_run(self):
        self.script(self.gate.then(says("x")))
        with self.call() as first, self.call("two") as second:
            self.await_tasks(2)
            self.give_up("three")
            self.gate.open()
            self.assertEqual(len({self.run_of(first), self.run_of(second), self.called()}), 3)

    def test_only_the_same_call_of_the_same_token_gets_the_run_and_only_once(self):
        run_id = self.abandon()
        self.assertNotIn(run_id, [self.called(more=1), self.called(client=self.client("assistant"))])
        self.assertEqual(self.called("after reconnecting"), run_id)
        self.assertNotEqual(self.called(), run_id)

    def test_a_repeat_is_told_at_once_that_the_run_waits_for_a_person(self):
        self.script(d=self.gate.then(fails))
        with self.call(tool="desk") as first:
            run = {"id": self.await_task("d")["runId"]}
            self.give_up("one")
            self.assertEqual(first.getresponse().status, 202)
        self.gate.open()
        self.await_escalations(run)
        with self.call(tool="desk") as repeat:
            text = json.load(repeat.getresponse())["result"]["content"][0]["text"]
        self.assertIn(f"{run['id']} waits for a person", text)

    def test_an_erased_run_is_made_anew(self):
        run_id = self.abandon()
        self.api.delete(f"/v1/runs/{run_id}").expect(204)
        self.assertNotEqual(self.called(), run_id)
