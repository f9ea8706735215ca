"""Installs the peers under $CONVENE_CACHE, and compiles their workflows (peers/) against their types."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .processes import TOP

CACHE = Path(os.environ.get("CONVENE_CACHE", Path.home() / ".cache/convene")).resolve() / "peers"
SOURCES = TOP / "bench/peers"

TEMPORAL_CLI = "temporalio-cli=1.7.0"
COMMON_PACKAGES = {"undici": "7.30.5", "typescript": "~6.0.0", "@types/node": "^20"}
PACKAGES = {
    "restate": {"@restatedev/restate-server": "1.8.1", "@restatedev/restate-sdk": "1.17.2"},
    "dbos": {"@dbos-inc/dbos-sdk": "5.3.0"},
    "langgraph": {
        "@langchain/langgraph": "1.7.5",
        "@langchain/core": "1.5.1",
        "@langchain/langgraph-checkpoint-sqlite": "1.0.4",
        "better-sqlite3": "12.11.1",
        "@types/better-sqlite3": "^7",
    },
    "temporal": {f"@temporalio/{name}": "1.28.0" for name in ("worker", "client", "workflow")},
    "plain": {},
}

# Nothing is to report home.
ENVIRONMENT = {
    "NODE_ENV": "production",
    "DO_NOT_TRACK": "1",
    "SCARF_ANALYTICS": "false",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "TEMPORAL_VERSION_CHECK_DISABLED": "1",
    "RESTATE_DISABLE_TELEMETRY": "true",
    "npm_config_update_notifier": "false",
}


def versions(peer: str) -> str:
    packages = [f"{name} {version}" for name, version in PACKAGES[peer].items() if "@types" not in name]
    return ", ".join(packages + [TEMPORAL_CLI] * (peer == "temporal")) or "no packages"


def _call(folder: Path, *command: str | Path) -> None:
    subprocess.run(command, cwd=folder, env=os.environ | ENVIRONMENT, stdout=sys.stderr, check=True)


def install(peer: str) -> Path:
    """Brings the peer's folder up to date, and returns it."""
    home = CACHE / peer
    sources = [SOURCES / "tsconfig.json", SOURCES / "common.ts", *sorted(SOURCES.glob(f"{peer}*.ts"))]
    manifest = json.dumps(
        {"private": True, "type": "module", "dependencies": COMMON_PACKAGES | PACKAGES[peer]}
    )
    digest = hashlib.sha256(manifest.encode() + b"".join(source.read_bytes() for source in sources))
    if (stamp := home / "installed").exists() and stamp.read_text() == digest.hexdigest():
        return home

    print(f"Installing {peer} into {home}", file=sys.stderr)
    home.mkdir(parents=True, exist_ok=True)
    (home / "package.json").write_text(manifest)
    for source in sources:
        shutil.copyfile(source, home / source.name)
    _call(
        home, "npm", "install", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund", "--silent"
    )
    _call(home, "node_modules/.bin/tsc")

    sqlite = home / "node_modules/better-sqlite3"
    if peer == "langgraph" and not (sqlite / "build/Release/better_sqlite3.node").exists():
        node = Path(subprocess.check_output(["node", "-p", "process.execPath"], text=True).strip())
        _call(sqlite, "npm", "run", "build-release", f"--nodedir={node.parents[1]}")
    if peer == "temporal":
        _call(home, "micromamba", "create", "-qy", "-p", home / "cli", "-c", "conda-forge", TEMPORAL_CLI)
        _call(home, "node", "temporal.js", "bundle")
    stamp.write_text(digest.hexdigest())
    return home
