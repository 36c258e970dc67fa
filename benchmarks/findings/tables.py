"""Prints Markdown tables."""

from collections.abc import Iterable, Sequence


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints each row as soon as `rows` yields it."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(row), "|")
    for cells in rows:
        print("|", " | ".join(map(str, cells)), "|", flush=True)


def format_fraction(flags: Sequence[bool]) -> str:
    """Returns the fraction of true values, or a dash if there are no values."""
    return f"{sum(flags) / len(flags):.2f}" if flags else "–"
