"""Draws the results of a comparison as an SVG of bar charts, each on a linear scale from zero."""

from collections.abc import Iterator

from .report import number
from .results import Results, Rounds, median

PANELS = [
    ("vote3", "runs_per_s", "Three agents vote: runs per second"),
    ("chain5", "runs_per_s", "Five agents in a row: runs per second"),
    ("solo", "runs_per_s", "One vote at a time: runs per second"),
    ("big", "runs_per_s", "Votes on 256 KB: runs per second"),
    ("vote3", "cpu_ms_per_run", "CPU per vote, ms (less is better)"),
    ("vote3", "memory_mb", "Memory while voting, MB (less is better)"),
    ("slow", "added_p99_ms", "Added at p99 by 6,000 open calls, ms (less is better)"),
    ("vote3", "start_ms", "Start to first verdict, ms (less is better)"),
]
NAMES = {"restate": "Restate", "dbos": "DBOS", "langgraph": "LangGraph", "temporal": "Temporal"}
WIDTH, MARGIN, LABEL, BAR, ROW, HEAD = 420, 20, 84, 250, 22, 44


def _panel(rounds: Rounds, key: str, title: str) -> Iterator[str]:
    values = {name: median(samples, key) for name, samples in rounds.items() if samples}
    yield f'<text y="{HEAD - 12}" font-weight="600">{title}</text>'
    for row, name in enumerate(rounds):
        top = HEAD + row * ROW
        length = max(BAR * values[name] / max(values.values()), 1) if name in values else 0
        colour = "#2563eb" if name == "convene" else "#9ca3af"
        figure = number(values[name]) if name in values else "did not finish"
        yield f'<text x="{LABEL - 8}" y="{top + 12}" text-anchor="end">{NAMES.get(name, name)}</text>'
        yield f'<rect x="{LABEL}" y="{top}" width="{length:.1f}" height="{ROW - 6}" fill="{colour}"/>'
        yield f'<text x="{LABEL + length + 6:.1f}" y="{top + 12}">{figure}</text>'


def chart(results: Results) -> str:
    panels = [(results[workload], key, title) for workload, key, title in PANELS if workload in results]
    tall = HEAD + ROW * max(len(rounds) for rounds in results.values())
    width, height = 2 * WIDTH + MARGIN, (len(panels) + 1) // 2 * tall + MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#111827">',
        "<title>convene beside other orchestrators</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for index, panel in enumerate(panels):
        place = f"{MARGIN + index % 2 * WIDTH} {index // 2 * tall}"
        lines += [f'<g transform="translate({place})">', *_panel(*panel), "</g>"]
    return "\n".join([*lines, "</svg>\n"])
