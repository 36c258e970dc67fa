"""Writes CSV whose cells a spreadsheet does not evaluate as formulas."""

import csv
from collections.abc import Iterable, Sequence
from typing import TextIO

# The characters that start a formula, and the escape character, so that escaping is reversible.
_ESCAPED_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes `header` and `rows`, with an apostrophe before each cell that starts a formula."""
    writer = csv.writer(file)
    writer.writerow(header)
    writer.writerows(map(_escape_cell, row) for row in rows)


def _escape_cell(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_ESCAPED_PREFIXES) else cell


def unescape_cell(cell: str) -> str:
    """Returns a cell's value before `write_csv` escaped it."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_ESCAPED_PREFIXES) else cell
