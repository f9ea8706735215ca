"""What passes in and out of a run while it runs: messages and late answers."""

import json

from harness import (
    PANEL,
    WAIT,
    Case,
    Client,
    Gate,
    accepts,
    agent,
    computes,
    document,
    echoes,
    fails,
    given,
    hangs,
    in_turn,
    keyed,
    one_node,
    pick,
    says,
    table,
    token,
)


class Modes(Case):
    @table(
        """
        channels: {c: {mode: %s}}
        steps:
          - forEach: {items: [1, 2, 3], concurrency: 1, steps: [{send: {channel: c, value: $item}}]}
          - fork:
              paths:
                - steps: [{recv: {channel: c}, output: x}, {tryRecv: {channel: c}, output: y}]
                  result: [$x, $y]
          - set: {early: "$previous[0]"}
          - {tryRecv: {channel: c}, output: late}
        output: [$early, $late]
    """,
        {
            "a value is overwritten": ("value", [[3, 3], 3]),
            "a queue gives each message to one": ("queue", [[1, 2], 3]),
            "a topic gives each party every message": ("topic", [[1, 2], 1]),
        },
    )
    def test_three_messages_and_two_receivers(self, expected):
        self.assert_output(self.execute(), expected)

    @table(
        """
        channels: {c: {mode: %s}}
        steps:
          - send: {channel: c, value: hello}
          - {tryRecv: {channel: c}, output: own}
          - fork: {paths: [{recv: {channel: c}}]}
        output: [$own, $result]
    """,
        {mode: (mode,) for mode in ("value", "queue", "topic")},
    )
    def test_a_party_never_gets_its_own_message(self):
        self.assert_output(self.execute(), [None, ["hello"]])

    @given("""
        channels: {reports: {mode: value}}
        steps:
          - send: {channel: reports, value: once}
          - fork:
              paths:
                - id: listener
                  loop: {maxIterations: 2, steps: [{recv: {channel: reports, timeout: 100ms}}]}
    """)
    def test_a_value_is_received_once_and_the_next_wait_times_out(self):
        run = self.execute()
        self.assert_failed(run, "CHANNEL_TIMEOUT")
        for name in ("reports", "listener"):
            self.assertIn(name, run["error"]["message"])
        (sent,), (received,) = self.events(run, "channel.sent"), self.events(run, "channel.received")
        self.assertEqual(pick(sent, "step", "channel"), ["/steps/0", "reports"])
        self.assertIn('"once"', json.dumps(sent))
        self.assertEqual(pick(received, "channel", "party"), ["reports", "listener"])

    @given("""
        channels: {jobs: {}}
        steps:
          - fork:
              merge: slice($results, 0, 2)
              paths:
                - recv: {channel: jobs}
                - recv: {channel: jobs}
                - steps:
                    - capability: a
                    - send: {channel: jobs, value: 1}
                    - send: {channel: jobs, value: 2}
    """)
    def test_waiting_receivers_are_served_in_order(self):
        self.assert_result(self.execute(), [1, 2])

    @given(
        """
        channels: {pipe: {capacity: 1}}
        steps:
          - fork:
              merge: $results[1]
              paths:
                - loop: {maxIterations: 4, steps: [{send: {channel: pipe, value: $iteration}}]}
                - forEach: {items: [a, b, c, d], concurrency: 1, steps: [{recv: {channel: pipe}}]}
    """,
        unread="""
        channels: {pipe: {capacity: 1}}
        steps: [{send: {channel: pipe, value: 1}}, {send: {channel: pipe, value: 2, timeout: 100ms}}]
    """,
    )
    def test_a_sender_waits_while_the_queue_is_full(self):
        self.assert_result(self.execute(), [1, 2, 3, 4])
        self.assert_failed(self.execute(pattern="unread"), "CHANNEL_TIMEOUT")

    @given("channels: {c: {schema: integer}}\nsteps: [{send: {channel: c, value: $input}}]")
    def test_every_message_is_checked_against_the_schema(self):
        self.assert_result(self.execute(1), 1)
        self.assert_failed(self.execute("one"), "INVALID_MESSAGE")

    @given(
        """
        channels: {c: {mode: topic}}
        steps: [{fork: {paths: [{send: {channel: c, value: private}}]}}, {pattern: nested}]
    """,
        nested="channels: {c: {mode: topic}}\nsteps: [{tryRecv: {channel: c}}]\noutput: [$result]",
    )
    def test_a_sub_pattern_has_its_own_channels(self):
        self.assert_result(self.execute(), [None])

    @given("channels: {c: {}}\nsteps: [{capability: a}, {fail: stop}]")
    def test_retrying_a_run_reuses_nothing_in_a_pattern_with_channels(self):
        self.retry(self.execute()).expect(200)
        self.assertEqual(self.asked(), {"a": 2})

    @table(
        "%s",
        {
            "an undeclared channel": ("steps: [{recv: {channel: absent}}]",),
            "a capacity on a topic": ("channels: {c: {mode: topic, capacity: 2}}\nsteps: [{capability: a}]",),
        },
    )
    def test_mistakes_are_found_at_load(self):
        self.load_problems()

    def test_only_an_external_channel_may_wait_for_ever(self):
        text = document("channels: {c: {external: %s}}\nsteps: [{recv: {channel: c, timeout: never}}]", "p")
        for external, status in [("true", 200), ("false", 422)]:
            self.api.post("/v1/patterns", text % external, dryRun="true").expect(status)


class WriterAndReviewer(Case):
    agents = ({"id": "author", "capabilities": ["write"]}, {"id": "critic", "capabilities": ["review"]})

    @given("""
        name: writer-reviewer
        version: 1.0.0
        input: {topic: string}
        channels:
          review:
            mode: value
            schema: &review
              type: object
              required: [approved, comments]
              properties: {approved: boolean, comments: string}
        steps:
          - fork:
              mode: all
              merge: $results[0]
              paths:
                - id: writer
                  steps:
                    - {capability: write, output: draft}
                    - send: {channel: review, value: {approved: false, comments: $draft}}
                    - {recv: {channel: review, timeout: 30s}, output: feedback}
                    - if: "!$feedback.approved"
                      capability: write
                      input: {draft: $draft, comments: $feedback.comments}
                      output: draft
                  result: $draft
                - id: reviewer
                  steps:
                    - {recv: {channel: review}, output: request}
                    - capability: review
                      agents: {schema: *review}
                      input: $request.comments
                      output: verdict
                    - send: {channel: review, value: $verdict}
        output: {text: $result, approved: $verdict.approved}
    """)
    def test_the_draft_is_revised_unless_it_is_approved(self):
        revision = {"draft": "draft", "comments": "shorter"}
        for approved, text, written in [(True, "draft", []), (False, "revised", [revision])]:
            with self.row(text):
                self.script(author=in_turn(says("draft"), says("revised")))
                self.script(critic=says({"approved": approved, "comments": "shorter"}))
                self.assert_output(self.execute({"topic": "tides"}), {"text": text, "approved": approved})
                self.assertEqual(self.inputs("author"), [{"topic": "tides"}, *written])
                self.assertEqual(self.inputs("critic"), ["draft"])


class AgentsOnChannels(Case):
    @table(
        "channels: {talk: {mode: value}}\n%s",
        {
            "the paths of a fork": ("steps: [{fork: {paths: [{capability: a}, {capability: b}]}}]",),
            "the seats of a stage": (
                "agents: {capabilities: [pair]}\naggregation: {strategy: merge, method: concat}",
            ),
        },
    )
    def test_two_agents_talk_in_the_middle_of_their_calls(self):
        def writer(task):
            task.callback.tell("talk", "draft")
            return {"result": task.callback.hear("talk")}

        def reviewer(task):
            draft = task.callback.hear("talk")
            task.callback.tell("talk", f"{draft} is fine")
            return {"result": draft}

        self.script(writer, reviewer)
        self.assert_result(self.execute(), ["draft is fine", "draft"])

    @given("""
        channels: {open: {capacity: 1, schema: integer}, closed: {}}
        agents: {capabilities: [a], channels: [open]}
    """)
    def test_what_a_callback_refuses(self):
        self.script(hangs)
        run = self.start()
        callback = self.await_task("a").callback
        callback.recv("open").expect(204)
        callback.recv("open", wait="50ms").expect(204)
        self.assert_problem(callback.send("open", "one"), 422, "INVALID_MESSAGE")
        callback.tell("open", 1)
        self.assert_problem(callback.send("open", 2), 409, "CHANNEL_FULL")
        self.assert_problem(callback.send("closed", 1), 403, "FORBIDDEN")
        self.cancel(run).expect(200)
        self.assert_problem(callback.recv("open"), 409, "CONFLICT")

    @given("""
        channels: {inbox: {}, outbox: {}}
        steps:
          - send: {channel: inbox, value: 1}
          - send: {channel: inbox, value: 2}
          - {capability: a, output: heard}
          - {tryRecv: {channel: outbox}, output: sent}
          - {tryRecv: {channel: outbox}, output: duplicate}
        output: [$heard, $sent, $duplicate]
    """)
    def test_numbered_operations_may_be_repeated(self):
        def stutters(task):
            for _ in range(2):
                task.callback.tell("outbox", "once", key="op-1")
            return {"result": [task.callback.hear("inbox", key) for key in ("op-2", "op-2", "op-3")]}

        self.script(stutters)
        self.assert_output(self.execute(), [[1, 1, 2], "once", None])

    @given("""
        channels: {jobs: {}}
        steps:
          - send: {channel: jobs, value: job}
          - agents: {capabilities: [pair], prefer: [a], min: 1}
    """)
    def test_what_a_failed_call_had_received_is_offered_again(self):
        def takes_and_fails(task):
            task.callback.hear("jobs")
            return fails(task)

        self.script(takes_and_fails, lambda task: {"result": task.callback.hear("jobs")})
        self.assert_result(self.execute(), "job")

    @given("channels: {notes: {}}\nagents: {capabilities: [pair], prefer: [a], min: 1}")
    def test_a_seat_stays_one_party_across_a_takeover(self):
        def sends_and_fails(task):
            task.callback.tell("notes", "from this seat")
            return fails(task)

        self.script(sends_and_fails, lambda task: {"result": task.callback.recv("notes").status})
        self.assert_result(self.execute(), 204)

    @given("""
        channels: {jobs: {}}
        steps:
          - send: {channel: jobs, value: job}
          - fork: {mode: race, paths: [{capability: a}, {capability: b}]}
          - fork: {merge: "$results[0]", paths: [{recv: {channel: jobs}}]}
    """)
    def test_what_a_cancelled_call_had_received_is_offered_again(self):
        gate = Gate()
        self.script(hangs, gate.then(echoes))
        run = self.start()
        self.assertEqual(self.await_task("a").callback.hear("jobs"), "job")
        gate.open()
        self.assert_result(self.finish(run), "job")


class LongTasks(Case):
    agents = (*PANEL, agent("narrow", maxConcurrency=1), agent("locked", apiKey="a-key-of-some-length"))
    SOLO = "agents: {capabilities: [a]}"

    @given("agents: {capabilities: [locked]}")
    def test_an_answer_that_was_redacted_may_be_repeated(self):
        self.script(locked=accepts)
        run, task = self.start(), self.await_task("locked")
        for _ in range(2):
            task.deliver("my key: a-key-of-some-length").expect(200)
        self.assert_result(self.finish(run), "my key: [redacted]")

    @given(SOLO)
    def test_the_answer_comes_through_the_callback_and_the_first_one_wins(self):
        self.script(accepts)
        run, task = self.start(), self.await_task("a")
        self.await_events(run, "call.accepted")
        self.assertEqual(self.fetch(run)["status"], "running")
        task.deliver("done", confidence=0.8).expect(200)
        self.assert_outcome(self.finish(run), ("done", 0.8))
        task.deliver("done", confidence=0.8).expect(200)
        self.assert_problem(task.deliver("changed my mind"), 409, "CONFLICT")

    @given(SOLO)
    def test_an_answer_may_come_before_the_202(self):
        def eager(task):
            task.deliver("early").expect(200)
            return accepts(task)

        self.script(eager)
        self.assert_outcome(self.execute(), ("early", 0.5))

    @given(SOLO)
    def test_an_invalid_answer_gets_200_and_fails_the_call(self):
        self.script(accepts)
        run = self.start()
        self.await_task("a").deliver("x", confidence=7).expect(200)
        self.assert_calls(self.finish(run), a="failed")

    @given(SOLO)
    def test_an_echoed_callback_token_is_redacted(self):
        self.script(lambda task: {"result": f"<{task['callback']['token']}>"})
        self.assert_result(self.execute(), "<[redacted]>")

    @given("agents: {capabilities: [narrow]}")
    @one_node
    def test_an_accepted_task_keeps_its_slot(self):
        self.script(narrow=in_turn(accepts, echoes))
        self.await_events(self.start("long"), "call.accepted")
        queued = self.fetch(self.start("queued"), wait="200ms")
        self.assertEqual(self.inputs(), ["long"])
        self.await_task("narrow").deliver("done").expect(200)
        self.assert_result(self.finish(queued), "queued")

    @given("agents: {capabilities: [a], taskTimeout: 1500ms}")
    def test_the_task_timeout_runs_on(self):
        self.script(accepts)
        self.assert_calls(self.execute(), a="failed")
        self.assert_problem(self.await_task("a").deliver("too late"), 409, "CONFLICT")

    @given("agents: {capabilities: [pair]}")
    def test_a_callback_token_is_good_for_its_own_url_alone(self):
        self.script(accepts, accepts)
        run = self.start()
        own, other = (task.callback for task in self.await_tasks(2))
        own.client.post(f"{other.base}/result", {"result": 1}).expect(401)
        own.client.get(f"/v1/runs/{run['id']}").expect(401)
        Client(self.daemon.port, None).post(f"{own.base}/result", {"result": 1}).expect(401)


class ExternalChannels(Case):
    tokens = (token("reader", "read"), token("guest", "run"))
    LOBBY = """
        channels: {room: {external: true, mode: %s}, done: {external: true, schema: boolean}, inner: {}}
        steps: [{recv: {channel: done, timeout: never}}]
    """

    @given("""
        channels: {chat: {external: true}}
        steps:
          - loop:
              until: $reply == 'BYE'
              steps:
                - recv: {channel: chat, timeout: never}
                - {capability: a, input: $previous, output: reply}
                - if: $reply != 'BYE'
                  send: {channel: chat, value: $reply}
    """)
    def test_a_client_converses_with_a_run(self):
        self.script(computes(str.upper))
        run = self.start()
        user = self.party(run)
        for line in ("hello", "again"):
            user.tell("chat", line)
            self.assertEqual(user.hear("chat"), line.upper())
        user.tell("chat", "bye")
        self.assert_result(self.finish(run), "BYE")

    @given(LOBBY % "topic")
    def test_each_token_and_each_name_under_it_is_a_party(self):
        run = self.start()
        guest = self.party(run, client=self.client("guest"))
        guest.tell("room", "hi")
        guest.recv("room").expect(204)
        self.assertEqual(self.party(run).recv("room").expect(200), {"value": "hi", "from": "guest"})
        self.assertEqual(self.party(run, "twin", self.client("guest")).hear("room"), "hi")
        self.party(run).recv("room", wait="50ms").expect(204)
        self.party(run, "twin", self.client("guest")).tell("room", "hello")
        self.assertEqual(guest.recv("room").expect(200), {"value": "hello", "from": "guest/twin"})

    @given(LOBBY % "queue")
    def test_send_and_recv_honour_idempotency_keys(self):
        run = self.start()
        sender, receiver = self.party(run, "sender"), self.party(run, "receiver")
        receiver.recv("room", "recv-1").expect(204)  # only a 200 is remembered
        for value in (1, 1, 2):
            sender.tell("room", value, key=f"send-{value}")
        self.assertEqual([receiver.hear("room", key) for key in ("recv-1", "recv-1", "recv-2")], [1, 1, 2])
        receiver.recv("room").expect(204)

    @given(LOBBY % "queue")
    def test_a_repeat_replaces_a_recv_that_is_still_waiting(self):
        run = self.start()
        path = f"/v1/runs/{run['id']}/channels/room/recv"
        with self.api.open("POST", path, headers=keyed("once"), wait=WAIT):
            self.fetch(run, wait="500ms")
            with self.api.open("POST", path, headers=keyed("once"), wait=WAIT) as repeat:
                self.fetch(run, wait="100ms")
                for value in (1, 2):
                    self.party(run, "sender").tell("room", value)
                self.assertEqual(json.load(repeat.getresponse())["value"], 1)
        self.assertEqual(self.party(run).hear("room"), 2)

    @given("""
        channels: {out: {external: true}}
        steps: [{fork: {paths: [{id: herald, send: {channel: out, value: farewell}}]}}]
    """)
    def test_recv_on_a_finished_run_gives_what_is_left(self):
        user = self.party(self.execute())
        self.assertEqual(user.recv("out").expect(200), {"value": "farewell", "from": "herald"})
        for query in ({}, {"wait": "1m"}):
            self.assert_problem(user.recv("out", **query), 409, "RUN_FINISHED")

    @given(LOBBY % "queue")
    def test_what_a_client_is_refused(self):
        run = self.start()
        user = self.party(run)
        self.assert_problem(user.send("inner", 1), 403, "FORBIDDEN")
        self.assert_problem(user.recv("inner"), 403, "FORBIDDEN")
        self.assert_problem(self.party(run, client=self.client("reader")).send("room", 1), 403, "FORBIDDEN")
        self.assert_problem(user.send("done", "yes"), 422, "INVALID_MESSAGE")
        user.tell("done", True)
        self.assert_result(self.finish(run), True)
        self.assert_problem(user.send("room", 1), 409, "RUN_FINISHED")
