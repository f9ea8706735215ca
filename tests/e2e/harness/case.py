"""The base class of the tests: one daemon, its mock agents, and assertions on runs."""

import collections
import contextlib
import unittest
from pathlib import Path

from .basics import FINISHED, WAIT, eventually, pick, same_json
from .client import Client, Party
from .cluster import Cluster
from .daemon import Daemon
from .mocks import (
    PANEL,
    Mocks,
    says,
    token,
    when,
)
from .postgres import NODES


class Case(unittest.TestCase):
    """A class of tests that share a daemon."""

    agents = PANEL
    tokens = ()  # beside the admin's
    maxDiff = None

    @classmethod
    def prepare(cls, daemon):
        """Override to change the config or write more files before the first start."""

    @classmethod
    def new_daemon(cls):
        """A daemon, not yet started, with this class's agents, tokens and patterns."""
        daemon = Daemon(agents=[{"url": cls.mocks.url(entry["id"])} | entry for entry in cls.agents])
        daemon.config["tokens"] += cls.tokens
        for test in unittest.defaultTestLoader.getTestCaseNames(cls):
            for name, text in getattr(getattr(cls, test), "patterns", {}).items():
                if (daemon.folder / f"patterns/{name}.yaml").exists():
                    raise ValueError(f"two patterns of {cls.__name__} are named {name}")
                daemon.write(f"patterns/{name}.yaml", text)
        cls.prepare(daemon)
        return daemon

    @classmethod
    def setUpClass(cls):
        cls.mocks = Mocks()
        cls.addClassCleanup(cls.mocks.close)
        cls.daemon = Cluster(cls.new_daemon(), NODES) if NODES > 1 else cls.new_daemon()
        cls.addClassCleanup(cls.daemon.close)
        cls.daemon.start()
        cls.api = cls.daemon.api

    def setUp(self):
        self.pattern = getattr(getattr(self, self._testMethodName), "pattern", None)
        self._statuses = {}
        if not self.daemon.running:
            self.daemon.start()
        if NODES > 1:
            marked = self, getattr(self, self._testMethodName)
            self.daemon.spread(not any(hasattr(each, "one_node") for each in marked))
        self.addCleanup(self._reset)

    def _reset(self):
        statuses, self._statuses = self._statuses, {}
        for run_id, status in statuses.items():
            if status not in FINISHED and self.daemon.running:
                self.cancel({"id": run_id})
        self.mocks.reset(statuses)

    @contextlib.contextmanager
    def row(self, label):
        """A sub-test that leaves the mocks fresh for the next one."""
        with self.subTest(label):
            try:
                yield
            finally:
                self._reset()

    def client(self, name):
        """A client that holds one of the class's tokens."""
        return Client(self.daemon.port, token(name)["token"])

    # Scripting the agents

    def script(self, *panel, **named):
        """Sets behaviours by name, or for a, b, c… in order. A tuple is short for says(*tuple)."""
        for name, behaviour in (dict(zip("abcde", panel, strict=False)) | named).items():
            self.mocks.behaviours[name] = says(*behaviour) if isinstance(behaviour, tuple) else behaviour

    def once_asked(self, count, behaviour):
        """Holds a call until the mocks have received `count` tasks in all."""
        return when(lambda _: len(self.tasks()) >= count, behaviour)

    def after(self, other, behaviour):
        """Holds a call until the daemon has recorded the end of a call to `other` in the same run."""

        def ended(task):
            calls = self.api.get(f"/v1/runs/{task['runId']}", include="calls").json.get("calls", [])
            return any(call["agent"] == other and call["status"] != "running" for call in calls)

        return when(ended, behaviour)

    def tasks(self, mock=None):
        return [task for task in list(self.mocks.tasks) if mock in (None, task.mock)]

    def inputs(self, mock=None):
        return [task["input"] for task in self.tasks(mock)]

    def asked(self):
        """How many tasks each mock has received."""
        return dict(collections.Counter(task.mock for task in self.tasks()))

    def await_tasks(self, count, mock=None):
        eventually(lambda: len(self.tasks(mock)) >= count, f"{count} task(s) to reach {mock or 'the mocks'}")
        return self.tasks(mock)

    def await_task(self, mock, number=1):
        return self.await_tasks(number, mock)[number - 1]

    # Driving runs

    def track(self, response):
        """Notes the run in a response, so that it is cancelled if the test leaves it unfinished."""
        if response.status in (200, 202):
            self._statuses[response.json["id"]] = response.json["status"]
        return response

    def submit(self, body, pattern=None, *, client=None, headers=None, **query):
        path = f"/v1/patterns/{pattern or self.pattern}/runs"
        return self.track((client or self.api).post(path, body, headers, **query))

    def start(self, value=None, pattern=None, **options):
        """Starts a run on an input, by default {}."""
        return self.submit({"input": {} if value is None else value, **options}, pattern).expect(202)

    def execute(self, value=None, pattern=None, **options):
        """Like start, but returns the finished run with its calls."""
        body = {"input": {} if value is None else value, **options}
        return self.submit(body, pattern, wait=WAIT, include="calls").expect(200)

    def fetch(self, run, **query):
        return self.track(self.api.get(f"/v1/runs/{run['id']}", **query)).expect(200, 202)

    def finish(self, run):
        """Waits for a run to end and returns it with its calls."""
        run = self.fetch(run, wait=WAIT, include="calls")
        self.assertIn(run["status"], FINISHED, run)
        return run

    def cancel(self, run):
        return self.api.post(f"/v1/runs/{run['id']}/cancel")

    def retry(self, run, **options):
        return self.track(self.api.post(f"/v1/runs/{run['id']}/retry", options, wait=WAIT, include="calls"))

    def feedback(self, run, result, client=None, **options):
        return (client or self.api).post(f"/v1/runs/{run['id']}/feedback", {"result": result, **options})

    def resolve(self, escalation, result, client=None, **options):
        path = f"/v1/runs/{escalation['runId']}/escalations/{escalation['id']}"
        return (client or self.api).post(path, {"result": result, **options})

    def party(self, run, name=None, client=None):
        return Party(client or self.api, f"/v1/runs/{run['id']}", {"as": name} if name else {})

    def events(self, run, kind=None, **query):
        events = self.api.get(f"/v1/runs/{run['id']}/events", **query).expect(200)["events"]
        return [event for event in events if kind in (None, event["type"])]

    def await_events(self, run, kind, count=1):
        eventually(lambda: len(self.events(run, kind)) >= count, f"{count} {kind} event(s)")

    def await_escalations(self, run, count=1):
        def opened():
            escalations = self.fetch(run).get("escalations") or []
            return len(escalations) == count and escalations

        return eventually(opened, f"{count} open escalation(s)")

    # Assertions

    def assert_json(self, actual, expected):
        self.assertTrue(same_json(actual, expected), f"\n     got {actual!r}\nexpected {expected!r}")

    def assert_output(self, run, expected):
        self.assertEqual(run["status"], "completed", run.get("error"))
        self.assert_json(run["output"], expected)

    def assert_result(self, run, expected):
        """Checks the result in the default output."""
        self.assertEqual(run["status"], "completed", run.get("error"))
        self.assert_json(run["output"]["result"], expected)

    def assert_failed(self, run, code):
        self.assertEqual(run["status"], "failed", run.get("output"))
        self.assertEqual(run["error"]["code"], code, run["error"])

    def assert_outcome(self, run, expected):
        """Expects an error code, or the default output's (result, confidence)."""
        if isinstance(expected, str):
            self.assert_failed(run, expected)
        else:
            self.assert_output(run, dict(zip(("result", "confidence"), expected, strict=True)))

    def assert_calls(self, run, **statuses):
        """Checks the status of each agent's call, in a run that called each of them once."""
        actual = sorted((call["agent"], call["status"]) for call in run["calls"])
        self.assertEqual(actual, sorted(statuses.items()))

    def load_problems(self):
        """The problems listed for the file of the test's pattern, which must not have been loaded."""
        listing, file = self.api.get("/v1/patterns").expect(200), f"{self.pattern}.yaml"
        self.assertNotIn(self.pattern, [pattern["name"] for pattern in listing["patterns"]])
        problems = [problem for problem in listing["errors"] if Path(problem["file"]).name == file]
        self.assertTrue(problems, f"no problem is listed for {file}")
        return problems

    def assert_gapless(self, events):
        self.assertEqual([event["seq"] for event in events], list(range(1, len(events) + 1)))

    def assert_problem(self, response, status, code):
        problem = response.expect(status)
        self.assertEqual(response.headers.get_content_type(), "application/problem+json")
        self.assertEqual(pick(problem, "status", "code"), [status, code])
        self.assertLessEqual({"title", "detail"}, problem.keys())
        return problem
