"""Progress bars and messages, on standard error so that results can be piped."""

from collections.abc import Iterable, Iterator

from rich import progress
from rich.console import Console

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def track[Item](items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yields `items`, with a progress bar if standard error is a terminal."""
    if not console.is_terminal:
        yield from items
        return
    with progress.Progress(console=console, transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total, description=description)


def escape_control_characters(text: str) -> str:
    """Escapes unprintable characters, so that `text` cannot inject terminal control sequences."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in text
    )
