"""Patterns as MCP tools, through the official clients of both revisions and on the wire."""

import json

from api_support import SOLO, node
from harness import HOST, Case, document, fails, says, token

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
}


class Mcp(Case):
    tokens = (token("assistant", "run", patterns=["panel", "plain", "doomed", "desk", "loose"]),)

    @classmethod
    def prepare(cls, daemon):
        for name, text in PATTERNS.items():
            daemon.write(f"patterns/{name}.yaml", document(text, name))

    def drive(self, negotiation, revision):
        self.script(says("sí"), says("sí"), says("no"), fails)
        calls = [("panel", {"text": "ü"}), ("plain", {}), ("panel", {"txt": 1})]
        calls += [("doomed", {}), ("desk", {}), ("hidden", {})]
        seen = node(
            "api_mcp_client.mjs",
            {
                "negotiation": negotiation,
                "url": f"http://{HOST}:{self.daemon.port}/mcp",
                "token": self.client("assistant").token,
                "calls": [{"name": name, "arguments": arguments} for name, arguments in calls],
            },
        )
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
