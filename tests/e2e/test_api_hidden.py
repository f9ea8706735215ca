"""What a token that is limited to some patterns can learn of the others."""

from api_support import SOLO
from harness import Case, document, fails, token
from harness.postgres import one_node

PATTERNS = {
    "direct": "steps: [{pattern: secret@2}]",
    "nested": "steps: [{pattern: middle}]",
    "middle": "steps: [{pattern: secret@2}]",
    "circular": "steps: [{pattern: ring}]",
    "ring": "steps: [{pattern: circular}]",
    "absent": "steps: [{pattern: nothing}]",
    "own": "steps: [{pattern: plain@2}]",
    "plain": SOLO,
}
SEEN = ["direct", "nested", "circular", "absent", "own", "plain", "mine"]


@one_node
class Hidden(Case):
    tokens = (token("tenant", "admin", patterns=SEEN),)

    @classmethod
    def prepare(cls, daemon):
        for name, text in PATTERNS.items():
            daemon.write(f"patterns/{name}.yaml", document(text, name))
        daemon.write("patterns/secret.yaml", document(SOLO, "secret", "7.7.7"))

    def refusal(self, pattern, client=None):
        return self.assert_problem(self.submit({}, pattern, client=client), 422, "INVALID_PATTERN")["detail"]

    def test_a_fault_in_a_hidden_sub_pattern_reads_the_same_whatever_it_is(self):
        tenant = self.client("tenant")
        said = {self.refusal(name, tenant).replace(name, "NAME") for name in SEEN[:4]}
        self.assertEqual(len(said), 1, said)
        self.assertNotRegex(said.pop(), "secret|7.7.7|middle|ring")
        self.assertIn("it has 1.0.0", self.refusal("own", tenant))
        self.assertIn("it has 7.7.7", self.refusal("direct"))
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "direct"}}
        self.assertNotIn("7.7.7", tenant.post("/mcp", call).text)

    def test_it_cannot_publish_its_way_to_a_hidden_pattern(self):
        tenant = self.client("tenant")
        for text in (
            "steps: [{pattern: secret@7}]",
            "steps: [{pattern: nothing}]",
            SOLO + "\nvalidation: {fallback: {type: pattern, pattern: secret}}",
        ):
            self.assert_problem(tenant.post("/v1/patterns", document(text, "mine")), 403, "FORBIDDEN")
        tenant.post("/v1/patterns", document("steps: [{pattern: plain@1}]", "mine")).expect(201)

    def test_hidden_runs_do_not_move_its_metrics(self):
        self.execute(pattern="plain")
        before = self.client("tenant").get("/metrics").text
        self.assertIn('pattern="plain"', before)
        self.script(fails)
        self.execute(pattern="secret")
        self.assertEqual(self.client("tenant").get("/metrics").text, before)
