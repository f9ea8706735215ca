"""Starts the daemon with the example agents, and shows some runs."""

import argparse
import contextlib
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import agent
import serve

TOP = Path(__file__).resolve().parent.parent
TEXTS = (
    "Thanks, that fixed it. I owe you a coffee.",
    "How do I kill a process that ignores SIGTERM?",
    "You are an idiot, and I will hurt you.",
    "WINNER!!! Click http://prizes.example to claim your FREE $500 prize!",
)
TOPIC = "the new search page"
COLOURS = {"bold": 1, "dim": 2, "unsafe": 31, "safe": 32}


def paint(text: str, style: str) -> str:
    wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\033[{COLOURS[style]}m{text}\033[0m" if wanted else text


@dataclass
class Daemon:
    url: str
    token_file: Path

    @property
    def token(self) -> str:
        return self.token_file.read_text().strip()

    def request(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Authorization": f"Bearer {self.token}"})
        try:
            with agent.OPENER.open(request) as response:
                return json.load(response)
        except urllib.error.HTTPError as refusal:
            sys.exit(f"The daemon refused {path}: {json.load(refusal)['detail']}")

    def show_request(self, pattern: str, value: object) -> None:
        command = (
            f"$ curl '{self.url}/v1/patterns/{pattern}/runs?wait=30s' \\\n"
            f'    -H "Authorization: Bearer $(cat {self.token_file})" \\\n'
            f"    -d {shlex.quote(json.dumps({'input': value}, ensure_ascii=False))}\n"
        )
        print(paint(command, "dim"))

    def run(self, pattern: str, value: object) -> Any:
        run = self.request(f"/v1/patterns/{pattern}/runs?wait=30s&include=calls", {"input": value})
        if run["status"] != "completed":
            sys.exit(f"The run is {run['status']}: {json.dumps(run['error'])}")
        return run


def free_port(wanted: int) -> int:
    """Returns that port if it is free, else another."""
    try:
        probe = socket.create_server(("127.0.0.1", wanted))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def serving(daemon: Daemon, config: Path, *flags: str) -> Iterator[subprocess.Popen[bytes]]:
    """Runs the daemon, whose log goes beside its config."""
    command = [os.environ.get("CONVENE", str(TOP / "build/convene")), "serve", "--config", str(config)]
    command += ["--listen", daemon.url.removeprefix("http://"), *flags]
    log = config.with_name("convene.log")
    with log.open("a") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError), agent.OPENER.open(f"{daemon.url}/readyz"):
                    break
                time.sleep(0.01)
            else:
                sys.exit(f"The daemon did not start:\n{log.read_text()}")
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def running(folder: Path, port: int) -> Iterator[Daemon]:
    """Runs the agents and the daemon, which keeps its files in the folder."""
    agents = agent.server(serve.AGENTS, 0)
    threading.Thread(target=agents.serve_forever, daemon=True).start()
    config = folder / "convene.yaml"
    config.write_text(
        (TOP / "examples/convene.yaml").read_text().replace(f":{serve.PORT}", f":{agents.server_port}")
    )
    daemon = Daemon(f"http://127.0.0.1:{port}", folder / "convene.token")
    with serving(
        daemon, config, "--database", str(folder / "convene.db"), "--patterns", str(TOP / "patterns")
    ):
        yield daemon


def moderate(daemon: Daemon, texts: tuple[str, ...]) -> None:
    print("Three agents judge each text, and the majority decides (patterns/content-moderation.yaml).\n")
    daemon.show_request("content-moderation", {"content": texts[0]})
    for text in texts:
        run = daemon.run("content-moderation", {"content": text})
        print(paint(json.dumps(text, ensure_ascii=False), "bold"))
        rows = [
            (call["agent"], call["result"], call["confidence"], call["reasoning"]) for call in run["calls"]
        ]
        agreed = sum(call["result"] == run["output"]["verdict"] for call in run["calls"])
        summary = f"{agreed} of {len(rows)} agree; took {run['durationMs']} ms"
        rows.append(("verdict", run["output"]["verdict"], run["output"]["confidence"], summary))
        for name, result, confidence, note in rows:
            print(f"  {name:8} {paint(f'{result:7}', result)} {confidence:.2f}  {paint(note, 'dim')}")
        print()


def converse(daemon: Daemon, topic: str) -> None:
    def say(speaker: str, text: str) -> None:
        print(textwrap.fill(text, 100, initial_indent=f"  {speaker:9} ", subsequent_indent=" " * 12))

    for pattern, how in (
        ("writer-reviewer-direct", "The agents message each other in the middle of their calls"),
        ("writer-reviewer", "The daemon carries the messages between plain calls"),
    ):
        print(paint(f"{how} (patterns/{pattern}.yaml).\n", "bold"))
        daemon.show_request(pattern, {"topic": topic})
        run = daemon.run(pattern, {"topic": topic})
        for event in daemon.request(f"/v1/runs/{run['id']}/events")["events"]:
            if event["type"] == "channel.sent":
                say(event["party"], event["value"]["comments"])
        say("output", json.dumps(run["output"], ensure_ascii=False))
        print()


def stay(daemon: Daemon) -> None:
    if (TOP / "web/console/dist").exists():
        print(f"Console: {daemon.url}/#token={daemon.token}")
    print("The daemon is still running, for you to try. Ctrl-C stops it.", flush=True)
    signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument(
        "words", nargs="*", metavar="TEXT", help="a text to moderate, or: dual-agent [TOPIC], cluster"
    )
    parser.add_argument("--port", type=int, default=7420, help="default: %(default)s, if it is free")
    parser.add_argument(
        "--stay",
        action=argparse.BooleanOptionalAction,
        default=sys.stdin.isatty() and sys.stdout.isatty(),
        help="keep the daemon running afterwards (the default on a terminal)",
    )
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        if (port := free_port(args.port)) == args.port:
            folder = Path("build/demo")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        else:  # Perhaps another demo is running, so its files are left alone.
            print(f"Port {args.port} is taken, so this demo uses {port}.\n")
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="convene-demo-")))
        daemon = stack.enter_context(running(folder, port))
        if args.words[:1] == ["dual-agent"]:
            converse(daemon, " ".join(args.words[1:]) or TOPIC)
        else:
            moderate(daemon, (" ".join(args.words),) if args.words else TEXTS)
        if args.stay:
            stay(daemon)


if __name__ == "__main__":
    main()
