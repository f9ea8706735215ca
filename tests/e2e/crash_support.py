"""A load whose clients and agents keep records of their own, to hold the daemon to afterwards.

Every answer is a stamp, TASK_ID/NUMBER, that no other reply to that task has. A stamp that is seen outside
the daemon was recorded, so no later daemon may ask that task again, and no other stamp of it may turn up.
"""

import collections
import http.client
import itertools
import json
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import PATIENCE, WAIT, Case, accepts, keyed

PATTERN = """
name: load
version: 1.0.0
channels: {inbox: {external: true}, outbox: {external: true}}
steps:
  - {agents: {capabilities: [pair]}, aggregation: {strategy: merge, method: concat}, output: opinions}
  - fork: {paths: [{capability: c, input: $opinions}, {recv: {channel: inbox, timeout: never}}]}
    output: both
  - sleep: 5ms
  - forEach: {items: $opinions, steps: [{capability: d, input: [$item, $both]}]}
  - send: {channel: outbox, value: [$opinions, $both, $previous]}
result: [$opinions, $both, $previous]
"""
CALLS = 5
STAMP = re.compile(r"(run_\w+-\d+)/(\d+)")


def insist(request):
    """Repeats a request until the daemon has answered it one way or the other."""
    deadline = time.monotonic() + 2 * PATIENCE
    while time.monotonic() < deadline:
        try:
            if (reply := request()).status not in (204, 503):
                return reply
        except (OSError, http.client.HTTPException):
            pass
        time.sleep(0.02)
    raise AssertionError("the daemon stayed away")


class Loaded(Case):
    CLIENTS = 8

    @classmethod
    def prepare(cls, daemon):
        daemon.write("patterns/load.yaml", PATTERN)
        cls.mark_calls(daemon, 0)

    @staticmethod
    def mark_calls(daemon, life):
        for agent in daemon.config["agents"]:
            agent["headers"] = {"Life": str(life)}

    def begin_load(self):
        self.life, self.numbers, self.stopping = 0, itertools.count(), threading.Event()
        self.seen, self.deliveries, self.acknowledged, self.heard = [], [], {}, {}
        self.script(self.stamps, self.stamps, self.stamps_later, self.stamps)
        self.threads = ThreadPoolExecutor(200)
        self.addCleanup(self.threads.shutdown)
        self.addCleanup(self.stopping.set)
        self.clients = [self.threads.submit(self.keep_submitting) for _ in range(self.CLIENTS)]

    def start_again(self):
        self.life += 1
        self.mark_calls(self.daemon, self.life)
        self.daemon.start()

    def see(self, value, life):
        self.seen += [(task, stamp, life) for task, stamp in STAMP.findall(json.dumps(value))]

    def stamp(self, task):
        self.see(task["input"], int(task.headers["Life"]))
        return f"{task['taskId']}/{next(self.numbers)}"

    def stamps(self, task):
        time.sleep(random.random() / 200)
        return {"result": self.stamp(task)}

    def stamps_later(self, task):
        def deliver(stamp):
            reply = insist(lambda: task.deliver(stamp))
            reply.expect(200, 409)
            if reply.status == 200:
                self.see(stamp, self.life)

        self.deliveries.append(self.threads.submit(deliver, self.stamp(task)))
        return accepts(task)

    def converse(self, number):
        # Some inputs are large, to be stored apart and to make the log wrap.
        body = {"input": {"number": number, "padding": "x" * 40000 * (number % 4 == 0)}}
        run = insist(lambda: self.api.post("/v1/patterns/load/runs", body, keyed(str(number)))).expect(
            202, 200
        )
        self.acknowledged[run["id"]] = number
        party = self.party(run)
        insist(lambda: party.send("inbox", number, key="1")).expect(200)
        self.heard[run["id"]] = insist(lambda: party.recv("outbox", key="2", wait=WAIT)).expect(200)["value"]
        self.see(self.heard[run["id"]], self.life)

    def keep_submitting(self):
        while not self.stopping.is_set():
            self.converse(next(self.numbers))

    def await_calls(self, count):
        goal, deadline = len(self.mocks.tasks) + count, time.monotonic() + PATIENCE
        while len(self.mocks.tasks) < goal:
            for client in self.clients:
                if client.done():
                    client.result()
            self.assertLess(time.monotonic(), deadline, "the load made no progress")
            time.sleep(0.001)

    def end_load(self):
        self.stopping.set()
        for future in self.clients + self.deliveries:
            future.result()

    def stored_runs(self):
        page = self.api.get("/v1/runs", limit=1000).expect(200)
        yield from page["runs"]
        while page["next"]:
            page = self.api.get("/v1/runs", limit=1000, cursor=page["next"]).expect(200)
            yield from page["runs"]

    def check_records(self):
        self.assertEqual({run["id"] for run in self.stored_runs()}, self.acknowledged.keys())
        for run_id, number in self.acknowledged.items():
            run = self.finish({"id": run_id})
            self.assert_result(run, self.heard[run_id])
            self.assertEqual((self.heard[run_id][1][1], run["usage"]["calls"]), (number, CALLS))
            self.assert_gapless(events := self.events(run))
            kinds = collections.Counter(event["type"] for event in events)
            self.assertEqual((kinds["channel.sent"], kinds["channel.received"]), (2, 2))

        recorded = {}
        for task, stamp, life in sorted(self.seen, key=lambda entry: entry[2]):
            self.assertEqual(recorded.setdefault(task, (stamp, life))[0], stamp, f"{task} had two answers")
        asked = collections.defaultdict(list)
        for task in self.tasks():
            asked[task["taskId"]].append(task)
        self.assertEqual(asked.keys(), recorded.keys())
        self.assertEqual(len(asked), CALLS * len(self.acknowledged))
        for task_id, tasks in asked.items():
            lives = [int(task.headers["Life"]) for task in tasks]
            self.assertLessEqual(max(lives), recorded[task_id][1], f"{task_id} was asked after its answer")
            self.assertEqual(len(set(lives)), len(lives), f"{task_id} was sent twice by one daemon")
            self.assertEqual(len({(task.mock, json.dumps(task["input"])) for task in tasks}), 1)
        return (
            f"{len(self.acknowledged)} runs, {len(asked)} calls, {len(self.tasks()) - len(asked)} sent again"
        )
