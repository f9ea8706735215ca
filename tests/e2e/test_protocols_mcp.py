"""The protocol mcp, against servers on the SDKs of both revisions."""

from counterparts import Counterpart
from harness import Case, given, one_node

EVENTS = "agents: {capabilities: [events]}"
JSON = "agents: {capabilities: [json]}"


def text(words):
    return {"type": "text", "text": words}


YES = {"content": [text("yes")]}


class Revision:
    """The tests that hold for both revisions. The tool answers with its argument `reply`."""

    agents = ()

    @classmethod
    def prepare(cls, daemon):
        cls.server = Counterpart(cls, cls.program)
        daemon.config["agents"] = [
            {
                "id": name,
                "capabilities": [name],
                "protocol": "mcp",
                "url": cls.server.url + path,
                "tool": tool,
            }
            for name, path, tool in [
                ("events", "/events", "act"),
                ("json", "/json", "act"),
                ("lost", "/json", "cafés"),
            ]
        ]

    def setUp(self):
        super().setUp()
        self.server.clear()

    def check_results(self):
        image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
        for reply, expected in [
            ({"content": [text("[1] one"), image, text("two")]}, ("[1] one\ntwo", 0.5)),
            ({"content": [text('{"result": "yes", "confidence": 0.9}')]}, ("yes", 0.9)),
            ({"content": [text("two")], "structuredContent": {"total": 2}}, ({"total": 2}, 0.5)),
            ({"content": [image]}, ([image], 0.5)),
            ({"content": [text("é\n" * 20000)]}, ("é\n" * 20000, 0.5)),
        ]:
            with self.row(repr(reply)[:80]):
                self.assert_outcome(self.execute({"reply": reply}), expected)
        self.assertEqual(self.server.seen("version")[-1], self.version)
        self.assertLessEqual(self.server.seen("method").count("server/discover"), 1)

    @given(EVENTS)
    @one_node
    def test_results_in_events(self):
        self.check_results()

    @given(JSON)
    @one_node
    def test_results_in_json(self):
        self.check_results()

    @given(EVENTS)
    def test_a_failure_has_the_tools_words_and_is_not_retried(self):
        run = self.execute({"reply": {"content": [text("out of ink")], "isError": True}})
        self.assertIn("out of ink", run["calls"][0]["error"])
        self.assertEqual(len(self.server.seen("ran")), 1)

    @given("agents: {capabilities: [lost]}")
    def test_an_unknown_tool_is_named(self):
        self.assertIn("cafés not found", self.execute()["calls"][0]["error"])

    @given(JSON)
    def test_an_input_that_is_no_object_is_not_sent(self):
        self.assertIn("takes an object", self.execute("words")["calls"][0]["error"])
        self.assertEqual(self.server.seen("method"), [])

    @given(EVENTS)
    def test_cancelling_the_run_stops_the_tool(self):
        run = self.start({"do": "hang"})
        self.server.await_seen("ran", {"do": "hang"})
        self.cancel(run).expect(200)
        self.server.await_seen("cancelled", True)

    @given(JSON)
    @one_node
    def test_a_server_that_has_changed_is_greeted_again(self):
        arguments = {"reply": YES, "region": "north"}
        self.assert_result(self.execute(arguments), "yes")
        self.server.api.post("/forget").expect(200)
        self.server.clear()
        self.assert_result(self.execute(arguments), "yes")
        self.assertEqual(self.server.seen("method"), ["tools/call", *self.greeting, "tools/call"])
        self.assertEqual(len(self.server.seen("ran")), 1)


class WithSessions(Revision, Case):
    program, version = "mcp_sessions", "2025-11-25"
    greeting = ("server/discover", "initialize", "notifications/initialized")

    @given(EVENTS)
    def test_a_stream_that_the_server_breaks_off_is_taken_up_again(self):
        self.assert_result(self.execute({"do": "disconnect", "reply": YES}), "yes")
        self.assertIn("GET", self.server.seen("method"))
        self.assertEqual(len(self.server.seen("ran")), 1)


class Stateless(Revision, Case):
    program, version = "mcp_stateless", "2026-07-28"
    greeting = ("server/discover", "tools/list")

    @given(JSON)
    def test_an_argument_that_is_also_a_header_stays_text(self):
        for region in ("", " padded ", "Zürich", "a\r\nX-Other: b", "=?base64?AAAA?="):
            with self.row(repr(region)):
                self.assert_result(self.execute({"reply": YES, "region": region}), "yes")

    @given(JSON)
    def test_a_tool_that_defers_gets_its_state_back(self):
        self.assert_result(self.execute({"do": "defer", "reply": YES}), "yes")
        self.assertEqual(len(self.server.seen("ran")), 2)
