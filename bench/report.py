"""Prints figures for people to read."""

from collections.abc import Sequence


def number(value: float) -> str:
    """At least three significant digits, and no exponent."""
    digits = 0 if abs(value) >= 100 or value == 0 else 1 if abs(value) >= 10 else 2 if abs(value) >= 1 else 3
    return f"{value:,.{digits}f}"


def print_table(rows: Sequence[Sequence[str]], text_columns: int = 1) -> None:
    """The first columns are aligned left, and the rest right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.ljust(width) if index < text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("   ".join(cells).rstrip(), flush=True)
