"""The features of the pattern language, each as a pattern and an input that grow with one number."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..agent import start_scripted_agent
from ..daemon import Daemon

SEATS = 1000


def records(size: int, first: int = 0) -> dict[str, Any]:
    numbers = range(first, first + size)
    return {"items": [{"id": n, "name": f"Item {n * 7919 % 100_003}", "price": n % 97 / 4} for n in numbers]}


@dataclass(frozen=True)
class Feature:
    name: str
    unit: str
    small: int
    text: str  # YAML, in which SIZE stands for the size
    input: Callable[[int], dict[str, Any]] = lambda size: {"size": size}

    @property
    def sizes(self) -> tuple[int, int]:
        return self.small, 10 * self.small

    def pattern(self, size: int) -> str:
        return f"{self.name.replace(' ', '-').replace(',', '')}-{size}".lower()


def seats(name: str, aggregation: str, capability: str = "distinct", more: str = "") -> Feature:
    """When no two answers are the same, grouping has the most to do, and no vote has a winner."""
    text = f"""
        agents: {{capabilities: [{capability}], min: SIZE, max: SIZE}}
        aggregation: {{strategy: {aggregation}}}
        validation: {{fallback: {{type: default, on: [NO_CONSENSUS], value: none}}}}
        {more}"""
    return Feature(name, "seats", SEATS // 10, text)


def answers(name: str, aggregation: str, capability: str) -> Feature:
    text = f"""
        agents: {{capabilities: [{capability}], min: 3}}
        aggregation: {{strategy: {aggregation}}}
        output: $confidence"""
    return Feature(name, "records an answer", 500, text)


def expression(name: str, source: str) -> Feature:
    return Feature(
        name, "records", 2000, f"steps: [set: {{done: true}}]\noutput: {json.dumps(source)}", records
    )


CALL = "{capability: link-1, input: 1}"
LOOP = "{loop: {maxIterations: SIZE, steps: [%s]}}"
TALK = f"""
    channels: {{talk: {{mode: %s}}}}
    steps:
      - fork:
          paths:
            - {LOOP % "{send: {channel: talk, value: $iteration}}, {recv: {channel: talk}}"}
            - {LOOP % "{recv: {channel: talk}}, {send: {channel: talk, value: $previous}}"}"""
SCHEMA = """
    input:
      items:
        type: array
        uniqueItems: true
        items:
          type: object
          properties: {id: {type: integer}, name: {type: string, pattern: '^Item [0-9]+$'}, price: number}
    steps: [set: {done: true}]
    output: checked"""
EACH = "steps: [{forEach: {items: $input.items, steps: [%s]}}]"
DEPTH = 30

FEATURES = [
    seats("majority", "voting", "same"),
    seats("plurality, all differ", "voting, method: plurality"),
    seats("weighted, all differ", "voting, method: weighted"),
    seats("learned, all differ", "voting, method: learned"),
    seats("consensus with tolerance", "consensus, tolerance: 0.5"),
    seats("adaptive", "voting", "same", "execution: {strategy: adaptive}"),
    seats("stop when decided", "voting, method: plurality", more="execution: {waitForAll: false}"),
    seats("sequential", "average", more="execution: {strategy: sequential}"),
    seats("median", "average"),
    seats("union", "merge, method: union"),
    answers("vote", "voting", "equal"),
    answers("consensus by field", "consensus, combine: fields", "equal"),
    answers("deep merge", "merge", "overlapping"),
    answers("union by key", "merge, method: union, deduplicationKey: id", "overlapping"),
    answers("intersection", "merge, method: intersection", "overlapping"),
    Feature("input schema", "records", 2000, SCHEMA, records),
    expression("input as output", "$input"),
    expression("filter and map", "sum(map(filter($input.items, $item.price > 5), $item.price * 2))"),
    expression("text functions", "length(chunk(upper(join($input.items.*.name, ' ')), 50))"),
    Feature("forEach", "items", 200, EACH % "capability: link-1", records),
    Feature("loop", "passes", 50, f"steps: [{LOOP % CALL}]"),
    Feature("set", "passes", 2000, f"steps: [{LOOP % 'set: {count: $iteration}'}]"),
    Feature("sub-patterns", "items", 200, EACH % "pattern: depth-1", records),
    Feature(
        "nesting",
        "levels, 100 times",
        DEPTH // 10,
        f"steps: [{LOOP.replace('SIZE', '100') % 'pattern: depth-SIZE'}]",
    ),
    *(Feature(f"{mode} channel", "exchanges", 500, TALK % mode) for mode in ("queue", "topic", "value")),
]


@functools.cache
def _answer(size: int, first: int) -> bytes:
    return json.dumps({"result": records(size, first)}).encode()


def prepare(daemon: Daemon) -> None:
    """Gives a daemon the features' patterns and agents."""

    def agent(name: str, capability: str, url: str, replicas: int) -> dict[str, object]:
        return {"id": name, "capabilities": [capability], "url": url, "replicas": replicas}

    def lister(offset: int) -> str:
        return start_scripted_agent(
            daemon.session, lambda task: (200, _answer(task["input"]["size"], offset))
        )

    daemon.config["agents"] += [
        agent("same", "same", daemon.agent.url, SEATS),
        agent("distinct", "distinct", f"{daemon.agent.url}/number", SEATS),
        agent("equal", "equal", lister(0), 3),
        *(agent(f"from-{offset}", "overlapping", lister(offset), 1) for offset in (0, 100, 200)),
    ]
    daemon.add_pattern("depth-1", "steps: [set: {seen: $input}]")
    for depth in range(2, DEPTH + 1):
        # The default output would wrap the result once more at each level, so the job itself would be square.
        daemon.add_pattern(f"depth-{depth}", f"steps: [pattern: depth-{depth - 1}]\noutput: $result")
    for feature in FEATURES:
        for size in feature.sizes:
            daemon.add_pattern(feature.pattern(size), feature.text.replace("SIZE", str(size)))
