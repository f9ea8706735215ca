"""HTTPS, the proxy, lost connections, echoed secrets, and webhooks as their standard's library sees them."""

import base64
import subprocess
import time
from urllib.parse import unquote

from counterparts import Counterpart, ask_sdks
from harness import HOST, Case, agent, given, hangs_up, one_node, pick, replies, table


def make_certificates(folder):
    """A private CA, with certificates for a server on loopback and for a client."""
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    server = [*signed, "-addext", f"subjectAltName=IP:{HOST}"]
    for name, more in (("ca", []), ("server", server), ("client", signed)):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *more]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


def start_secure_agent(case, daemon):
    make_certificates(daemon.folder)
    return Counterpart(case, "https", daemon.folder).port


class Https(Case):
    agents = ()

    @classmethod
    def prepare(cls, daemon):
        port = start_secure_agent(cls, daemon)
        url, trust = f"https://{HOST}:{port}/", {"ca": "ca.pem"}
        daemon.config["agents"] = [
            agent("private", url=url, tls=trust, replicas=20),
            agent("known", url=url, tls=trust | {"cert": "client.pem", "key": "client.key"}),
            agent("untrusted", url=url),
            agent("misnamed", url=f"https://localhost:{port}/", tls=trust),
        ]

    @given("""
        agents: {capabilities: [private], min: 20, max: 20}
        aggregation: {strategy: voting}
    """)
    @one_node
    def test_calls_share_one_http2_connection(self):
        seen = [call["result"] for _ in range(2) for call in self.execute()["calls"]]
        self.assertEqual(len(seen), 40)
        self.assertEqual([each for each in seen if each != seen[0]], [])
        self.assertEqual(pick(seen[0], "httpVersion", "client"), ["2.0", None])

    @given("agents: {capabilities: [known]}")
    def test_a_client_certificate_and_a_large_input(self):
        for value in ("small", "é" * 300000, "small"):
            result = self.execute(value)["output"]["result"]
            self.assertEqual(pick(result, "client", "input"), ["client", value])

    @table(
        "agents: {capabilities: [%s]}",
        {"an unknown CA": ("untrusted", "certificate"), "another name": ("misnamed", "localhost")},
    )
    def test_a_certificate_that_does_not_verify_fails_the_call(self, cause):
        self.assertIn(cause, self.execute()["calls"][0]["error"])


class Proxy(Case):
    agents = (agent("plain"), agent("direct", proxy=False))

    @classmethod
    def prepare(cls, daemon):
        cls.secure_port = start_secure_agent(cls, daemon)
        cls.proxy = Counterpart(cls, "proxy", cls.secure_port, cls.mocks.server_port)
        secure = agent("secure", url=f"https://{HOST}:{cls.secure_port}/", tls={"ca": "ca.pem"})
        daemon.config["agents"].append(secure)
        daemon.config["proxy"] = f"http://me:secret@{HOST}:{cls.proxy.port}"
        daemon.environment = {"no_proxy": HOST, "http_proxy": cls.proxy.url}

    def setUp(self):
        super().setUp()
        self.proxy.clear()

    @given("agents: {capabilities: [plain]}")
    def test_a_plain_call_is_forwarded(self):
        self.assert_result(self.execute("hello"), "hello")
        self.assertEqual(self.proxy.seen("to"), [self.mocks.url("plain")])
        self.assertEqual(self.proxy.seen("login"), ["Basic " + base64.b64encode(b"me:secret").decode()])

    @given("agents: {capabilities: [secure]}")
    def test_https_goes_through_a_tunnel(self):
        self.assertEqual(self.execute("hello")["output"]["result"]["input"], "hello")
        self.assertEqual(self.proxy.seen("to"), [f"{HOST}:{self.secure_port}"])

    @given("agents: {capabilities: [direct]}")
    def test_an_agent_may_go_around_it_whatever_the_environment_says(self):
        self.assert_result(self.execute("hello"), "hello")
        self.assertEqual(self.proxy.seen("to"), [])


class Faults(Case):
    agents = (agent("once", retries=0), agent("keyed", headers={"X-Pass": {"env": "PASS"}}))

    @classmethod
    def prepare(cls, daemon):
        daemon.config["agents"][1]["url"] += "/?keyword=crossword-puzzles&api_key=query%2Bsecret-0123456789"
        daemon.environment = {"PASS": "header-secret-0123456789"}

    @given("agents: {capabilities: [once]}")
    @one_node
    def test_a_kept_connection_that_closes_after_the_work_counts_against_retries(self):
        def works_and_hangs_up(task):
            task.hold(lambda: time.monotonic() > task.arrived + 1.2)
            hangs_up(task)

        self.assert_result(self.execute("hello"), "hello")
        self.script(once=works_and_hangs_up)
        self.assert_calls(self.execute("work"), once="failed")
        self.assertEqual([task["input"] for task in self.tasks()], ["hello", "work"])

    @given("agents: {capabilities: [keyed]}")
    def test_a_key_in_the_query_or_from_the_environment_is_redacted(self):
        def echoes_all(task):
            return replies(404, f"{task.path} {unquote(task.path)} {task.headers['X-Pass']}")(task)

        self.script(keyed=echoes_all)
        path = "/keyed/?keyword=crossword-puzzles&api_key=[redacted]"
        self.assertEqual(self.execute()["calls"][0]["error"], f"HTTP 404: {path} {path} [redacted]")

    @given("agents: {capabilities: [once]}")
    def test_a_redirect_is_explained(self):
        self.script(once=replies(307, None, {"Location": self.mocks.url("once") + "/"}))
        self.assertEqual(self.execute()["calls"][0]["error"], "HTTP 307, but redirects are not followed")


class Webhooks(Case):
    SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()

    @classmethod
    def prepare(cls, daemon):
        daemon.config["webhooks"] = [{"name": "app", "url": cls.mocks.url("app"), "secret": cls.SECRET}]

    @given("agents: {capabilities: [a]}")
    def test_the_library_verifies_a_webhook_and_no_altered_one(self):
        self.script(app=replies(204))
        run = self.execute("crème brûlée", webhook="app")
        hook = self.await_task("app")
        sent = {"secret": self.SECRET, "headers": dict(hook.headers), "body": hook.body.decode()}
        payload = ask_sdks("verifyWebhook", sent)["payload"]
        self.assertEqual([payload["type"], payload["data"]["id"]], ["run.completed", run["id"]])
        self.assertIn("error", ask_sdks("verifyWebhook", sent | {"body": sent["body"] + " "}))
