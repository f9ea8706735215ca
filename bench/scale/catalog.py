"""Many pattern files load quickly."""

from collections.abc import Iterator

from ..daemon import Daemon
from ..processes import BenchError, Session, cpu_s
from . import Figure

FILES = 5000
PATTERN = """
description: Number %d of many
input: {content: string, language: {type: string, default: en}}
agents: {capabilities: [vote], min: 3, schema: {enum: [safe, unsafe]}}
execution: {strategy: parallel, timeout: 30s}
aggregation: {strategy: voting, method: majority}
validation: {minConfidence: 0.6, onFailure: retry}
output: {verdict: $vote.result, confidence: $vote.confidence}
"""


def measure(session: Session) -> Iterator[Figure]:
    daemon = Daemon(session)
    for index in range(FILES):
        daemon.add_pattern(f"pattern-{index}", PATTERN % index)
    cpu = cpu_s(daemon.start().pids)
    listing = daemon.api.request("/v1/patterns")
    if len(listing["patterns"]) < FILES:
        raise BenchError(f"not every pattern loaded: {listing['errors'][:1]}")
    yield Figure("CPU to start with 5,000 pattern files", cpu, "s", at_most=1)
