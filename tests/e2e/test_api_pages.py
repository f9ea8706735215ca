"""Replies stay bounded, however much there is to list."""

import json
import os
import subprocess

from harness import ADMIN, CONVENE, HOST, Case, eventually, given, says, token

CROWD = """
    steps:
      - forEach:
          items: $input
          concurrency: 2000
          steps: [{capability: nobody, validation: {fallback: {type: escalate, to: %s}}}]
"""


class Pages(Case):
    tokens = (token("tenant", "read", patterns=["few"]),)

    def pages(self, client=None, **query):
        while True:
            page = (client or self.api).get("/v1/escalations", **query).expect(200)
            yield [escalation["input"] for escalation in page["escalations"]]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    @given(CROWD % "crowd", few=CROWD % "desk")
    def test_escalations_come_a_page_at_a_time(self):
        run = self.start(list(range(1200)))
        eventually(lambda: sum(map(len, self.pages())) == 1200, "every item to escalate")
        self.await_escalations(self.start(["x", "y", "z"], "few"), 3)
        everything = [*range(1200), "x", "y", "z"]
        self.assertEqual(list(self.pages()), [everything[:1000], everything[1000:]])
        self.assertEqual(list(self.pages(to="desk", limit=2)), [["x", "y"], ["z"]])
        self.assertEqual(list(self.pages(self.client("tenant"), limit=3)), [["x", "y", "z"]])
        self.assertEqual(len(self.fetch(run)["escalations"]), 1000)
        listed = subprocess.check_output(
            [CONVENE, "escalations", "list", "--json", "--url", f"http://{HOST}:{self.api.port}"],
            env=os.environ | {"CONVENE_TOKEN": ADMIN},
        )
        self.assertEqual(
            [escalation["input"] for escalation in json.loads(listed)["escalations"]], everything
        )

    @given(CROWD % "crowd")
    def test_an_escalation_is_found_by_its_exact_id(self):
        *_, last = self.await_escalations(self.start([1, 2, 3]), 3)
        for near in last["id"] + "x", last["id"].replace("-3", "-03"), last["id"].replace("-3", "-4"):
            self.assert_problem(self.resolve(last | {"id": near}, "done"), 404, "NOT_FOUND")
        left = self.resolve(last, "done").expect(200)["escalations"]
        self.assertEqual([each["input"] for each in left], [1, 2])
        self.assert_problem(self.resolve(last, "again"), 409, "CONFLICT")

    @given(CROWD % "crowd")
    def test_a_cursor_outlives_its_escalation(self):
        self.await_escalations(self.start([1, 2, 3]), 3)
        first = self.api.get("/v1/escalations", limit=1).expect(200)
        self.resolve(first["escalations"][0], "done").expect(200)
        self.assertEqual(list(self.pages(cursor=first["next"])), [[2, 3]])
        self.assert_problem(self.api.get("/v1/escalations", cursor="next"), 400, "BAD_REQUEST")

    @given("steps: [{loop: {maxIterations: 6, steps: [{capability: a}]}}]\noutput: done")
    def test_calls_leave_out_their_answers_past_32_mib(self):
        self.script(says("x" * (9 << 20)))
        calls = self.execute()["calls"]
        self.assertEqual(
            [(call["status"], bool(call["result"]), call.get("omitted")) for call in calls],
            [("completed", True, None)] * 4 + [("completed", False, True)] * 2,
        )
