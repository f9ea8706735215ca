"""The listener: TLS, too many clients, slow clients, event streams that idle or stall, and systemd."""

import contextlib
import http.client
import resource
import select
import socket
import ssl
import subprocess
from pathlib import Path

from api_support import SOLO, ServerCase, head, read_reply
from harness import HOST, PATIENCE, WAIT, Gate, echoes, encode, eventually, given, hangs, one_node

STREAM = {"Accept": "text/event-stream"}


def drain(connection):
    """Reads until the daemon closes the connection, and returns how many bytes came."""
    size = 0
    with contextlib.suppress(ConnectionResetError):
        while part := connection.recv(1 << 20):
            size += len(part)
    return size


def read_until(connection, marker):
    seen = b""
    while marker not in seen:
        part = connection.recv(65536)
        if not part:
            raise AssertionError(f"the connection closed after {seen[-300:]}")
        seen += part
    return seen


def resident_megabytes(daemon):
    return int(Path(f"/proc/{daemon.pid}/statm").read_text().split()[1]) * resource.getpagesize() >> 20


class Tls(ServerCase):
    def certify(self, daemon, name):
        files = {"cert": f"{name}.pem", "key": f"{name}.key"}
        command = [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
        ]
        command += ["-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{HOST}"]
        command += ["-out", files["cert"], "-keyout", files["key"]]
        subprocess.run(command, cwd=daemon.folder, check=True, capture_output=True)
        daemon.config["tls"] = files
        daemon.api.tls = ssl.create_default_context(cafile=daemon.folder / files["cert"])

    @given(SOLO)
    def test_runs_and_streams_work_over_https(self):
        daemon = self.spare_daemon()
        self.certify(daemon, "first")
        daemon.start()
        value = "x" * 300_000
        run = daemon.api.post(f"/v1/patterns/{self.pattern}/runs", {"input": value}, wait=WAIT).expect(200)
        self.assert_result(run, value)
        self.assertTrue(self.await_task("a")["callback"]["url"].startswith(f"https://{HOST}:{daemon.port}/"))
        with daemon.api.stream(f"/v1/runs/{run['id']}/events") as events:
            self.assertEqual(list(events)[-1]["event"], "run.completed")
        with self.assertRaises((ConnectionError, http.client.HTTPException)):
            read_reply(self.connect(daemon, head("GET", "/healthz")))

    def test_a_reload_renews_the_certificate_and_keeps_the_connections(self):
        daemon = self.spare_daemon()
        self.certify(daemon, "first")
        daemon.start()
        old = self.enterContext(daemon.api.tls.wrap_socket(self.connect(daemon), server_hostname=HOST))
        self.certify(daemon, "second")
        daemon.reload()
        eventually(lambda: "reloaded" in daemon.log(), "the reload")
        daemon.api.get("/v1/runs").expect(200)
        old.sendall(head("GET", "/v1/runs"))
        read_reply(old).expect(200)

        daemon.write("second.pem", "half a file")
        daemon.reload()
        eventually(lambda: "keeping the old config" in daemon.log(), "the refusal")
        daemon.api.get("/v1/runs").expect(200)

    def test_unusable_settings_stop_the_start(self):
        rows = {
            "absent.pem": {"tls": {"cert": "absent.pem", "key": "absent.key"}},
            "PEM certificate": {"tls": {"cert": "convene.yaml", "key": "convene.yaml"}},
            "Address already in use": {"listen": f"{HOST}:{self.daemon.port}"},
        }
        for words, config in rows.items():
            with self.subTest(words):
                daemon = self.spare_daemon(**config)
                self.assertEqual(daemon.try_start(), 1)
                self.assertIn(words, daemon.log())

    def test_no_auth_is_refused_behind_a_proxy(self):
        daemon = self.spare_daemon(tls="terminatedByProxy")
        daemon.flags = ["--no-auth"]
        self.assertEqual(daemon.try_start(), 1)
        self.assertIn("--no-auth", daemon.log())


class Overload(ServerCase):
    def submission(self, **headers):
        body = encode({"input": "x"})
        return (
            head("POST", f"/v1/patterns/{self.pattern}/runs?wait={WAIT}", Content_Length=len(body), **headers)
            + body
        )

    def assert_refused(self, response):
        self.assert_problem(response, 503, "UNAVAILABLE")
        self.assertEqual(response.headers["Retry-After"], "1")

    def assert_sheds(self, daemon, clients):
        """Each client gets its run's answer or a refusal, and there are some of both."""
        gate = Gate()
        self.script(gate.then(echoes))
        daemon.start()
        connections = [self.connect(daemon, self.submission(Connection="close")) for _ in range(clients)]
        select.select(connections, [], [], PATIENCE)
        daemon.api.get("/healthz").expect(200)
        gate.open()
        responses = [read_reply(connection) for connection in connections]
        self.assertEqual({response.status for response in responses}, {200, 503})
        for response in responses:
            if response.status == 200:
                self.assert_result(response.json, "x")
            else:
                self.assert_refused(response)
        for connection in connections:
            connection.close()
        eventually(lambda: daemon.api.get("/v1/runs").status == 200, "room for a client")
        stored = daemon.api.get("/v1/runs", limit=1000).json["runs"]
        self.assertEqual(len(stored), sum(response.status == 200 for response in responses))

    @given(SOLO)
    def test_past_the_connection_cap(self):
        self.assert_sheds(self.spare_daemon(limits={"maxConnections": 5}), 20)

    @given(SOLO)
    def test_past_the_descriptor_limit(self):
        daemon = self.spare_daemon()
        daemon.launcher = ["prlimit", "--nofile=128"]
        self.assert_sheds(daemon, 150)

    @given(SOLO)
    @one_node
    def test_too_many_large_bodies_at_once(self):
        size, path = 16 << 20, f"/v1/patterns/{self.pattern}/runs"
        unfinished = head("POST", path, Content_Length=size) + bytes(size - 1)
        hogs = [self.connect(self.daemon, unfinished) for _ in range(8)]

        def large():
            return self.api.post(path, {"input": "x" * 100_000})

        def refusal():
            if (reply := large()).status == 503:
                return reply
            # That one may have taken the room of a hog that was still being read.
            hogs.append(self.connect(self.daemon, unfinished))
            return None

        self.assert_refused(eventually(refusal, "a refusal"))
        self.assert_result(self.execute("small"), "small")
        for hog in hogs:
            hog.close()
        eventually(lambda: large().status == 202, "room for a large body")

    def test_a_body_is_not_awaited_from_a_stranger_or_past_the_limit(self):
        rows = {401: {"Authorization": "Bearer no", "Content_Length": 100}, 413: {"Content_Length": 1 << 40}}
        for status, headers in rows.items():
            read_reply(self.connect(self.daemon, head("POST", "/v1/patterns", **headers))).expect(status)

    @given(SOLO)
    def test_chunked_bodies_have_the_same_limit(self):
        daemon = self.spare_daemon(limits={"maxBodyBytes": 1000})
        daemon.start()
        for size, status in ((900, 202), (5000, 413)):
            body = encode({"input": "x" * size})
            chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in body) + b"0\r\n\r\n"
            start = head("POST", f"/v1/patterns/{self.pattern}/runs", Transfer_Encoding="chunked")
            read_reply(self.connect(daemon, start + chunks)).expect(status)

    @given(SOLO)
    def test_one_connection_takes_many_requests_even_sent_ahead(self):
        connection = self.connect(self.daemon, self.submission() * 4 + self.submission(Connection="close"))
        self.assertEqual(b"".join(iter(lambda: connection.recv(65536), b"")).count(b"HTTP/1.1 200 OK"), 5)

    @one_node
    def test_a_client_that_closes_its_sending_half_gets_its_reply(self):
        connections = [self.connect(self.daemon) for _ in range(5)]
        for connection in connections:
            connection.sendall(head("GET", "/v1/runs"))
            connection.shutdown(socket.SHUT_WR)
        for connection in connections:
            read_reply(connection).expect(200)


class SlowClients(ServerCase):
    @classmethod
    def prepare(cls, daemon):
        daemon.config["limits"] = {"clientTimeout": "300ms"}

    def test_clients_that_stall_are_cut_off(self):
        starts = (b"", b"GET /v1/ru", head("GET", "/")[:-2], head("POST", "/mcp", Content_Length=9) + b"{")
        for connection in [self.connect(self.daemon, start) for start in starts]:
            self.assertEqual(drain(connection), 0)

    def test_a_trickle_earns_no_more_time(self):
        for start in (head("GET", "/")[:-2] + b"X-Slow: ", head("POST", "/mcp", Content_Length=10000)):
            connection = self.connect(self.daemon, start)
            with contextlib.suppress(ConnectionError):
                for _ in range(PATIENCE * 20):
                    if select.select([connection], [], [], 0.05)[0]:
                        break
                    connection.sendall(b"x")
                else:
                    self.fail("the connection stayed open")

    @given("steps: [{sleep: 1s}]")
    def test_waiting_for_a_run_is_not_slowness(self):
        run = self.start()
        with self.api.stream(f"/v1/runs/{run['id']}/events") as events:
            self.finish(run)
            self.assertEqual(list(events)[-1]["event"], "run.completed")


class Streams(ServerCase):
    def listen(self, daemon, run, **headers):
        connection = self.enterContext(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        connection.settimeout(PATIENCE)
        connection.connect((HOST, daemon.port))
        connection.sendall(head("GET", f"/v1/runs/{run['id']}/events", **STREAM, **headers))
        return connection

    @given(SOLO, other="agents: {capabilities: [b]}")
    def test_many_idle_streams_all_hear_the_end(self):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        gate = Gate()
        self.script(gate.then(echoes))
        run = self.start()
        readers = [self.listen(self.daemon, run) for _ in range(min(2000, most // 4))]
        for reader in readers:
            read_until(reader, b"call.started")
        self.assert_result(self.execute(1, "other"), 1)
        gate.open()
        for reader in readers:
            read_until(reader, b"event: run.completed")

    @given(SOLO)
    @one_node
    def test_clients_that_hang_up_while_waiting_are_forgotten(self):
        self.script(hangs)
        run = self.start()
        readers = [self.listen(self.daemon, run, Last_Event_ID=999) for _ in range(10)]
        for reader in readers:
            read_until(reader, b"200 OK")  # though there is no event to send
        waiters = [self.connect(self.daemon, head("GET", f"/v1/runs/{run['id']}?wait=1h")) for _ in range(10)]
        eventually(lambda: self.metric(self.daemon, "http_connections") > 20, "the clients to be counted")
        for connection in readers + waiters:
            connection.close()
        eventually(lambda: self.metric(self.daemon, "http_connections") == 1, "the connections to close")

    # 32 MB of events, from a value that is stored once.
    LONG = "steps: [{loop: {maxIterations: 640, steps: [{steps: [{set: {x: 1}}], result: $input}]}}]"

    @given(LONG)
    def test_stalled_readers_cost_little_memory_and_lose_nothing(self):
        daemon = self.spare_daemon()
        daemon.environment = {"ASAN_OPTIONS": "quarantine_size_mb=0"}
        daemon.start()
        run = daemon.api.post(f"/v1/patterns/{self.pattern}/runs", {"input": "x" * 50_000}, wait=WAIT).expect(
            200
        )
        before = resident_megabytes(daemon)
        readers = [self.listen(daemon, run, Connection="close") for _ in range(20)]
        for reader in readers:
            read_until(reader, b"run.started")
        body = read_reply(self.listen(daemon, run)).body
        self.assertGreater(len(body), 30_000_000)
        self.assertLess(resident_megabytes(daemon) - before, 60)
        numbers = [int(line[4:]) for line in body.splitlines() if line.startswith(b"id: ")]
        self.assertEqual(numbers, list(range(1, len(numbers) + 1)))
        self.assertGreater(drain(readers[0]), len(body) - 65536)

    @given(LONG)
    def test_a_reader_that_stalls_for_good_is_cut_off(self):
        daemon = self.spare_daemon(limits={"clientTimeout": "300ms"})
        daemon.start()
        run = daemon.api.post(f"/v1/patterns/{self.pattern}/runs", {"input": "x" * 50_000}, wait=WAIT).expect(
            200
        )
        reader = self.listen(daemon, run)
        eventually(lambda: self.metric(daemon, "http_timeouts_total"), "the reader to time out")
        self.assertLess(drain(reader), 30_000_000)

    @given("steps: [{sleep: 1h}]")
    def test_sigterm_answers_those_who_wait(self):
        daemon = self.spare_daemon()
        daemon.start()
        run = daemon.api.post(f"/v1/patterns/{self.pattern}/runs").expect(202)
        waiter = self.connect(daemon, head("GET", f"/v1/runs/{run['id']}?wait=1h"))
        self.connect(daemon, head("POST", "/mcp", Content_Length=9))
        with daemon.api.stream(f"/v1/runs/{run['id']}/events") as events:
            next(events)
            daemon.terminate()
            self.assertEqual([event["event"] for event in events], ["step.started"])
        self.assertEqual(read_reply(waiter).expect(202)["status"], "running")
        self.assertEqual(daemon.await_exit(), 0)


class Systemd(ServerCase):
    """The test plays systemd's part in its protocols."""

    def test_readiness_the_watchdog_reloading_and_stopping_are_announced(self):
        daemon = self.spare_daemon()
        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind(str(daemon.folder / "notify"))
        manager.settimeout(PATIENCE)
        daemon.environment = {"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "200000"}
        daemon.start()
        read_until(manager, b"READY=1")
        for _ in range(2):
            read_until(manager, b"WATCHDOG=1")
        daemon.reload()
        self.assertIn(b"RELOADING=1\nMONOTONIC_USEC=", read_until(manager, b"READY=1"))
        daemon.terminate()
        read_until(manager, b"STOPPING=1")
        self.assertEqual(daemon.await_exit(), 0)

    def test_with_socket_activation_a_restart_refuses_no_connection(self):
        daemon = self.spare_daemon()
        listener = self.enterContext(socket.create_server((HOST, daemon.port)))
        daemon.descriptors = [listener.fileno()]
        handover = f'export LISTEN_FDS=1 LISTEN_PID=$$; exec "$@" 3<&{listener.fileno()}'
        daemon.launcher = ["bash", "-c", handover, "bash"]
        for _ in range(2):
            early = self.connect(daemon, head("GET", "/v1/runs"))
            daemon.start()
            read_reply(early).expect(200)
            daemon.terminate()
            self.assertEqual(daemon.await_exit(), 0)

    def test_a_connection_accepted_just_before_a_stop_gets_a_reply(self):
        daemon = self.spare_daemon()
        daemon.start()
        late = self.connect(daemon, b"")
        self.connect(daemon, b"")  # one that stays silent delays the exit only briefly
        daemon.api.get("/healthz").expect(200)
        daemon.terminate()
        eventually(lambda: "stopping" in daemon.log(), "the daemon to begin stopping")
        self.assertFalse(select.select([late], [], [], 0.2)[0])
        late.sendall(head("GET", "/v1/runs"))
        read_reply(late).expect(503)
        self.assertEqual(daemon.await_exit(), 0)
