"""The protocol mcp, against servers on the SDKs of both revisions."""

import json
import time

from counterparts import Counterpart
from harness import Case, Message, agent, given, in_turn, one_node, replies, when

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

    @given(JSON + "\naggregation: {strategy: voting}")
    def test_an_empty_result_is_no_vote(self):
        for content in ([], [text(" \n")]):
            self.assert_calls(self.execute({"reply": {"content": content}}), json="failed")

    @given(JSON)
    def test_an_empty_result_is_null_outside_a_vote(self):
        self.assert_result(self.execute({}), None)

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

    @given(EVENTS)
    def test_a_connection_that_breaks_does_not_run_the_tool_again(self):
        self.assert_result(self.execute({"do": "sever", "reply": YES}), "yes")
        self.assertEqual(len(self.server.seen("ran")), 1)

    @given(EVENTS)
    def test_a_server_that_loses_every_call_is_sent_no_more_than_retries_allows(self):
        self.assert_calls(self.execute({"do": "crash"}), events="failed")
        self.assertEqual(len(self.server.seen("ran")), 3)

    @given(EVENTS)
    def test_the_servers_own_requests_are_answered(self):
        self.assert_result(self.execute({"do": "ask", "reply": YES}), "yes")
        self.assertEqual([self.server.seen("pong"), self.server.seen("code")], [[{}], [-32601]])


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

    @given(JSON)
    def test_a_tool_may_defer_ten_times(self):
        self.assertIn("input_required", self.execute({"do": "dither"})["calls"][0]["error"])
        self.assertEqual(len(self.server.seen("ran")), 11)


class Unusual(Case):
    """What the SDKs' clients accept, but their servers never send."""

    agents = tuple(agent(name, protocol="mcp", tool="act") for name in ("tool", "cold"))
    TOOL = "agents: {capabilities: [tool]}"

    def serve(self, result, before="", lingers=False):
        results = {
            "server/discover": {"supportedVersions": ["2026-07-28"]},
            "tools/list": {"tools": [], "nextCursor": ""},
        }

        def behaviour(task):
            response = {"jsonrpc": "2.0", "id": task["id"], "result": results.get(task["method"], result)}
            if task["method"] in results:
                return replies(200, response)(task)
            body = f"{before}data: {json.dumps(response)}\r\n\r\n: more\n".encode()
            headers = {"Content-Type": "text/event-stream", "Content-Length": len(body) + lingers}
            return Message(200, body, headers)

        self.script(tool=behaviour)
        return behaviour

    @given(TOOL)
    def test_a_stream_that_stays_open_after_its_response(self):
        self.serve(YES, lingers=True)
        self.assert_result(self.execute({}), "yes")

    @given(TOOL)
    def test_events_that_are_no_messages(self):
        self.serve(YES, before="data: ping\n\ndata: {}\n\n")
        self.assert_result(self.execute({}), "yes")

    @given(TOOL)
    def test_null_structured_content_beside_text(self):
        self.serve(YES | {"structuredContent": None})
        self.assert_result(self.execute({}), "yes")

    @given("agents: {capabilities: [cold]}")
    def test_a_server_that_takes_over_ten_seconds_to_start(self):
        behaviour = self.serve(YES)
        self.script(
            cold=in_turn(when(lambda task: time.monotonic() > task.arrived + 10.5, behaviour), behaviour)
        )
        self.assert_result(self.execute({}), "yes")
