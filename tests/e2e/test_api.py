"""The API against its own description: routes, scopes, replies, metrics and secrets."""

import base64
import json
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from functools import partialmethod

from api_support import SOLO, TOP, node, operations
from harness import (
    ADMIN,
    WAIT,
    Case,
    Client,
    Party,
    accepts,
    agent,
    document,
    eventually,
    fails,
    given,
    hangs,
    one_node,
    replies,
    says,
    token,
)

SCOPES = ("read", "run", "resolve", "agent", "admin")
# Who may call what, written out here so that a slip in the daemon's table shows.
OPEN = {"getHealth", "getReadiness", "getOpenApi", "getPatternSchema", "getConsole"}
TASK = {"answerTask", "sendFromTask", "recvFromTask"}
NEEDS = {
    "run": {"submitRun", "cancelRun", "retryRun", "send", "recv", "mcp"},
    "resolve": {"resolveEscalation", "giveFeedback"},
    "agent": {"putAgent", "deleteAgent"},
    "admin": {"deleteRun", "publishPattern", "deletePattern"},
}
HOLDERS = {"read": {"read", "run", "resolve", "admin"}} | {scope: {scope, "admin"} for scope in NEEDS}


def fill(path, value="nothing"):
    return re.sub(r"\{\w+\}", value, path)


class Routes(Case):
    tokens = tuple(token(scope, scope) for scope in SCOPES if scope != "admin")

    def operations(self):
        return operations(self.api.get("/openapi.json").expect(200))

    def test_every_route_with_every_scope(self):
        callers = {scope: self.client(scope) for scope in SCOPES}
        callers |= {"nobody": Client(self.daemon.port, None), "stranger": Client(self.daemon.port, "x" * 30)}
        for method, path, operation in self.operations():
            name = operation["operationId"]
            scope = next((scope for scope, names in NEEDS.items() if name in names), "read")
            with self.subTest(name):
                self.assertTrue(method == "GET" or name in TASK or scope != "read")
                stated = [] if name in OPEN else [{"taskToken": []} if name in TASK else {"token": [scope]}]
                self.assertEqual(operation["security"], stated)
            for caller, client in callers.items():
                with self.subTest(f"{name} as {caller}"):
                    response = client.request(method, fill(path, "agent"))
                    if name in OPEN:
                        self.assertEqual(response.status, 200)
                    elif name in TASK or caller not in SCOPES:
                        self.assert_problem(response, 401, "UNAUTHORIZED")
                        self.assertEqual(response.headers["WWW-Authenticate"], "Bearer")
                    elif caller in HOLDERS[scope]:
                        self.assertIn(response.status, (200, 400, 404, 422))
                    else:
                        self.assert_problem(response, 403, "FORBIDDEN")

    def test_other_methods_are_refused_with_those_allowed(self):
        for path, methods in self.api.get("/openapi.json").json["paths"].items():
            with self.subTest(path):
                response = self.api.request("PATCH", fill(path))
                self.assert_problem(response, 405, "METHOD_NOT_ALLOWED")
                self.assertCountEqual(response.headers["Allow"].lower().split(", "), methods)

    def test_unknown_parameters_and_broken_bodies_are_refused_everywhere(self):
        for method, path, operation in self.operations():
            if operation["operationId"] in OPEN | TASK:
                continue
            with self.subTest(operation["operationId"]):
                problem = self.assert_problem(
                    self.api.request(method, fill(path), typo=1), 400, "BAD_REQUEST"
                )
                self.assertIn("typo", problem["detail"])
                self.assertIn(self.api.request(method, fill(path), '{"a": [').status, (400, 422))

    def test_odd_urls(self):
        for target in ("/v1/runs/%00", "/v1/runs/%ff", "/v1/runs?pattern=%ff", "/v1/runs?limit=1&limit=2"):
            with self.subTest(target):
                self.assert_problem(self.api.get(target), 400, "BAD_REQUEST")
        for target in ("/v1", "/v1/runs/", "/v1//runs", "/v1/runs/a/b", "/../convene.yaml", '/v1/agents/"\\'):
            with self.subTest(target):
                self.assert_problem(self.api.get(target), 404, "NOT_FOUND")

    def test_a_refusal_stays_short_whatever_it_quotes(self):
        for body in ({"é" * 1_000_001: 1}, {f"k{number}": 1 for number in range(100_000)}):
            response = self.api.post("/v1/patterns/any/runs", body)
            self.assert_problem(response, 400, "BAD_REQUEST")
            self.assertLess(len(response.body), 20_000)

    def test_patterns_and_agents_have_lower_limits(self):
        self.assert_problem(self.api.post("/v1/patterns", "#" * 5_000_000), 413, "TOO_LARGE")
        self.assert_problem(self.api.put("/v1/agents/x", {"system": "x" * 70_000}), 413, "TOO_LARGE")

    def test_head_is_get_without_the_body(self):
        whole, bare = self.api.get("/v1/agents"), self.api.request("HEAD", "/v1/agents")
        self.assertEqual((bare.status, bare.body), (200, b""))
        self.assertEqual(int(bare.headers["Content-Length"]), len(whole.body))

    def test_the_console_and_its_files_have_a_strict_policy(self):
        anonymous = Client(self.daemon.port, None)
        page = anonymous.get("/")
        self.assertEqual(page.headers.get_content_type(), "text/html")
        for path in ["", *re.findall(r'(?:src|href)="\.?/([^"]+)"', page.text)]:
            with self.subTest(path):
                response = anonymous.get(f"/{path}")
                self.assertEqual(response.status, 200)
                self.assertNotEqual(response.headers.get_content_type(), "application/octet-stream")
                self.assertEqual(response.headers["X-Content-Type-Options"], "nosniff")
                policy = response.headers["Content-Security-Policy"]
                self.assertRegex(policy, "default-src 'self';.*frame-ancestors 'none'")
                self.assertNotIn("unsafe", policy)

    def test_the_manual_names_every_route(self):
        manual = fill((TOP / "docs/api.md").read_text(), "{}")
        for method, path, _ in self.operations():
            self.assertIn(f"`{method} {fill(path, '{}')}`", manual)

    @given(SOLO)
    def test_a_valid_traceparent_reaches_the_agent(self):
        trace = "4bf92f3577b34da6a3ce929d0e0e4736"
        rows = {
            f"00-{trace}-00f067aa0ba902b7-01": True,
            f"01-{trace}-00f067aa0ba902b7-01-later": True,
            f"00-{trace}-0000000000000000-01": False,
            f"00-{trace}": False,
        }
        for header, valid in rows.items():
            with self.row(header):
                self.submit({}, headers={"traceparent": header}, wait=WAIT).expect(200)
                sent = self.await_task("a").headers["traceparent"]
                self.assertRegex(sent, "^00-[0-9a-f]{32}-[0-9a-f]{16}-0[01]$")
                self.assertEqual(trace in sent, valid)


@dataclass
class Recorder(Client):
    exchanges: list = field(default_factory=list)

    def request(self, method, path, body=None, headers=None, **query):
        response = super().request(method, path, body, headers, **query)
        self.exchanges.append((method, path, body, response))
        return response

    get, post, put, delete = map(partialmethod, [request] * 4, ("GET", "POST", "PUT", "DELETE"))


def closed(schema):
    """The schema, refusing the properties that it does not name."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    strict = (
        {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    )
    return strict | {key: closed(value) for key, value in schema.items()}


def pointer(*keys):
    return "".join("/" + key.replace("/", "~1") for key in keys)


SECRETS = {
    "key": "planted-api-key-5f1c9a",
    "header": "planted-header-77d0b2",
    "query": "planted-query-93e4aa",
    "registered": "planted-registered-c81d",
    "webhook": base64.b64encode(b"planted-webhook-secret-0").decode(),
    "wrong": "planted-wrong-token-21ab",
    "admin": ADMIN,
}
PATTERNS = {
    "vote": """
        description: Three agents vote.
        input: {text: string}
        agents: {capabilities: [trio]}
        aggregation: {strategy: voting}
        validation: {fallback: {type: escalate, to: desk}}
    """,
    "talk": """
        channels: {room: {external: true}}
        agents: {capabilities: [a]}
    """,
    "careful": """
        steps:
          - {id: first, capability: a, onError: continue}
          - {id: second, capability: a, validation: {fallback: {type: default, value: 0}}}
    """,
    "solo": SOLO,
}


class Tour(Case):
    """Uses every route once, and then looks at everything that the daemon said."""

    agents = (
        agent(
            "a", "trio", apiKey=SECRETS["key"], headers={"X-Auth": SECRETS["header"]}, cost={"perCall": 0.5}
        ),
        agent("b", "trio"),
        agent("c", "trio"),
    )

    @classmethod
    def prepare(cls, daemon):
        daemon.config["agents"][0]["url"] += f"/task?key={SECRETS['query']}"
        secret = f"whsec_{SECRETS['webhook']}"
        daemon.config["webhooks"] = [{"name": "hook", "url": cls.mocks.url("hook"), "secret": secret}]
        daemon.write("patterns/broken.yaml", "name: broken\n")
        for name, text in PATTERNS.items():
            daemon.write(f"patterns/{name}.yaml", document(text, name))

    def visit_votes(self):
        self.script(says("x", 0.9, reasoning="why not"), says("y"), says("z"), hook=replies(200))
        waiting = self.submit({"input": {"text": "t"}, "webhook": "hook"}, "vote", wait=WAIT).expect(202)
        self.api.get("/v1/escalations", to="desk").expect(200)
        self.api.get("/v1/runs", limit=1).expect(200)
        self.resolve(waiting["escalations"][0], "x", confidence=0.8).expect(200)
        self.finish(waiting)
        self.script(says("x"), says("x"))
        run = self.execute({"text": "t"}, "vote", metadata={"a": 1}, timeout="1m", budget={"maxCalls": 9})
        self.feedback(run, "x").expect(200)
        self.submit({"input": {"txt": 1}}, "vote").expect(422)
        self.await_tasks(2, "hook")

    def visit_channels(self):
        self.script(accepts)
        run = self.start(pattern="talk")
        self.await_events(run, "call.accepted")
        callback = self.tasks("a")[-1].callback
        inside = Party(
            Recorder(self.daemon.port, callback.client.token, exchanges=self.api.exchanges), callback.base
        )
        outside = self.party(run, "guest")
        for sender, receiver in ((inside, outside), (outside, inside)):
            receiver.recv("room").expect(204)
            sender.tell("room", "hello")
            receiver.hear("room")
        self.fetch(run, wait=1, include="input,calls")
        inside.client.post(f"{inside.base}/result", {"result": SECRETS["key"], "confidence": 1}).expect(200)
        self.finish(run)

    def visit_failures(self):
        def leaks(task):
            return replies(400, f"{task.headers['Authorization']} {task.headers['X-Auth']} {task.body}")(task)

        self.script(leaks)
        self.execute(pattern="careful")
        failed = self.execute(pattern="solo")
        self.script(hangs)
        again = self.api.post(f"/v1/runs/{failed['id']}/retry", {"timeout": 60000}).expect(202)
        self.cancel(again).expect(200)
        self.script(fails)
        self.api.delete(f"/v1/runs/{self.retry(again).expect(200)['id']}").expect(204)
        Recorder(self.daemon.port, SECRETS["wrong"], exchanges=self.api.exchanges).get("/v1/runs").expect(401)

    def visit_registry(self):
        definition = {"name": "new", "version": "1.0.0", "agents": {"capabilities": ["b"]}}
        settings = {
            "url": self.mocks.url("d"),
            "capabilities": ["d"],
            "ttl": "1h",
            "apiKey": SECRETS["registered"],
        }
        for status in (201, 200):
            self.api.post("/v1/patterns", definition).expect(status)
            self.api.put("/v1/agents/d", settings).expect(status)
        self.api.post("/v1/patterns", "name: new\nagnts: {}").expect(422)
        self.api.put("/v1/agents/d", settings | {"apiKey": SECRETS["registered"] + "\n"}).expect(422)
        for path in ("patterns", "patterns/new", "agents", "agents/a"):
            self.api.get(f"/v1/{path}").expect(200)
        for path in ("patterns/new/versions/1.0.0", "agents/d"):
            self.api.delete(f"/v1/{path}").expect(204)

    def visit_the_rest(self):
        self.api.post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).expect(200)
        self.api.post("/mcp", {"jsonrpc": "2.0", "method": "notifications/initialized"}).expect(202)
        self.api.post("/mcp", "{").expect(400)
        for run in self.api.get("/v1/runs").expect(200)["runs"]:
            self.fetch(run, include="input,calls")
            self.events(run)
        self.api.get(f"/v1/runs/{run['id']}/events", None, {"Accept": "text/event-stream"})
        self.daemon.reload()
        eventually(lambda: "reloaded" in self.daemon.log(), "the reload")
        for path in ("", "healthz", "readyz", "metrics", "openapi.json", "schema/pattern.json"):
            self.api.get(f"/{path}")

    def tour(self):
        self.api = Recorder(self.daemon.port)
        for visit in (self.visit_votes, self.visit_channels, self.visit_failures, self.visit_registry):
            visit()
        self.visit_the_rest()
        return self.api.exchanges

    def test_the_openapi_document_describes_every_exchange_and_no_other(self):
        exchanges = self.tour()
        described = self.daemon.api.get("/openapi.json").json
        unseen = {
            (method, path, status)
            for method, path, operation in operations(described)
            for status in operation["responses"]
            if status < "300"
        }
        cases = []

        def check(label, value, *keys):
            cases.append({"label": label, "pointer": pointer(*keys, "schema"), "value": value})

        for method, target, body, response in exchanges:
            [path] = [path for path in described["paths"] if re.fullmatch(fill(path, "[^/]+"), target)]
            place, status = ("paths", path, method.lower()), str(response.status)
            label, kind = f"{method} {path} {status}", response.headers.get_content_type()
            unseen.discard((method, path, status))
            stated = described["paths"][path][method.lower()]["responses"].get(status)
            if stated:
                self.assertEqual(bool(response.body), "content" in stated, label)
            else:
                self.assertGreaterEqual(response.status, 400, label)
            if response.body:
                reply = (*place, "responses", status) if stated else ("components", "responses", "Problem")
                check(label, response.json if "json" in kind else response.text, *reply, "content", kind)
            if body is not None and response.status < 300:
                check(f"{label}, its body", body, *place, "requestBody", "content", "application/json")
        for task in self.tasks("hook"):
            check(
                "a webhook",
                task.json,
                "webhooks",
                "run",
                "post",
                "requestBody",
                "content",
                "application/json",
            )
        self.assertEqual(unseen, set())
        self.assertEqual(
            node("api_validate.mjs", {"document": closed(described), "openapi": True, "cases": cases}), []
        )

    def test_no_secret_is_in_a_reply_an_event_a_webhook_the_metrics_or_the_log(self):
        said = {(path, id(reply)): f"{reply.headers}{reply.text}" for _, path, _, reply in self.tour()}
        said |= {"webhooks": str([task.body for task in self.tasks("hook")]), "log": self.daemon.log()}
        callbacks = [task["callback"]["token"] for task in self.tasks("a")]
        self.assertIn("[redacted]", str(said))
        for secret in [*SECRETS.values(), *callbacks]:
            self.assertEqual([place for place, text in said.items() if secret in text], [], secret)


@one_node
class Metrics(Case):
    agents = (agent("a", cost={"perCall": 0.25}), agent("b"))
    tokens = (token("narrow", "read", patterns=["other"]),)

    def samples(self, client=None):
        lines = (client or self.api).get("/metrics").text.splitlines()
        return {name: float(value) for name, value in (line.split() for line in lines if line[0] != "#")}

    @given("name: counted\nversion: 1.0.0\n" + SOLO, other="agents: {capabilities: [b]}")
    def test_runs_calls_and_requests_are_counted(self):
        self.script(says("x", usage={"inputTokens": 3, "outputTokens": 4}), fails)
        for pattern in ("counted", "counted", "other"):
            self.execute(pattern=pattern)
        expected = {
            "convene_runs_started_total": 3,
            "convene_runs_active": 0,
            'convene_runs_finished_total{pattern="counted",status="completed"}': 2,
            'convene_runs_finished_total{pattern="other",status="failed"}': 1,
            'convene_run_duration_seconds_bucket{pattern="counted",le="+Inf"}': 2,
            'convene_run_tokens_total{pattern="counted",direction="output"}': 8,
            'convene_run_cost_total{pattern="counted"}': 0.5,
            'convene_run_failures_total{code="INSUFFICIENT_RESULTS"}': 1,
            'convene_agent_calls_total{agent="a"}': 2,
            'convene_agent_failures_total{agent="b"}': 1,
            'convene_http_requests_total{route="submitRun",code="2xx"}': 3,
        }
        samples = self.samples()
        self.assertEqual({name: samples.get(name) for name in expected}, expected)
        self.assertNotIn("counted", str(self.samples(self.client("narrow"))))

        manual = (TOP / "docs/api.md").read_text()
        for name in re.findall(r"# TYPE convene_(\w+)", self.api.get("/metrics").text):
            self.assertIn(f"`{name}`", manual)

    def test_requests_do_not_add_series(self):
        def poke(number):
            self.api.get(f"/nothing-{number}")
            self.api.post(f"/v1/patterns/nothing-{number}/runs")
            self.api.put(f"/v1/agents/n{number}", {"url": self.mocks.url("n"), "capabilities": ["n"]})
            self.samples()
            return self.samples().keys()

        self.assertEqual(poke(1), poke(2))

    def test_the_format_passes_promtool(self):
        if not shutil.which("promtool"):
            self.skipTest("promtool is not on PATH")
        self.api.post("/v1/patterns", document("steps: [{fail: on purpose}]", "doomed")).expect(201)
        self.addCleanup(self.daemon.crash_and_restart)  # so that the counts start from 0 again
        self.execute(pattern="doomed")
        metrics = self.api.get("/metrics").body
        done = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True)
        self.assertEqual((done.returncode, done.stdout + done.stderr), (0, b""))


class PatternSchema(Case):
    @classmethod
    def prepare(cls, daemon):
        daemon.config["patterns"] = [str(TOP / "patterns")]

    def faults(self, definitions):
        cases = [{"label": label, "pointer": "", "value": value} for label, value in definitions.items()]
        return node(
            "api_validate.mjs", {"document": self.api.get("/schema/pattern.json").json, "cases": cases}
        )

    def test_every_pattern_of_the_library_matches(self):
        listing = self.api.get("/v1/patterns").expect(200)
        self.assertEqual(listing["errors"], [])
        definitions = {
            f"{entry['name']}@{version}": self.api.get(f"/v1/patterns/{entry['name']}", version=version).json
            for entry in listing["patterns"]
            for version in entry["versions"]
        }
        self.assertIn("content-moderation", str(definitions.keys()))
        self.assertEqual(self.faults({name: found["definition"] for name, found in definitions.items()}), [])

    def test_it_refuses_what_the_daemon_refuses(self):
        step = {"capability": "a", "aggregation": {"strategy": "voting"}}
        good = {"name": "p", "version": "1.0.0", "steps": [{"loop": {"steps": [step]}}]}
        text = json.dumps(good)
        edits = [
            ("name", "nam"),
            ("voting", "votes"),
            ("capability", "capabilty"),
            ('"p"', "7"),
            ("loop", "lop"),
        ]
        bad = {new: json.loads(text.replace(old, new)) for old, new in edits}
        self.api.post("/v1/patterns", good, dryRun="true").expect(200)
        for definition in bad.values():
            self.api.post("/v1/patterns", definition, dryRun="true").expect(422)
        self.assertEqual([fault.split(":")[0] for fault in self.faults(bad | {"good": good})], list(bad))
