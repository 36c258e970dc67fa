"""Caches the cells of an experiment on disk, so that a run can be resumed, and formats tables."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from callgrade.errors import CallgradeError
from callgrade.utils.console import console
from callgrade_training.optimization.trainer import Trainer

Cell = dict[str, Any]
"""The JSON-serializable result of one configuration."""


@dataclass(frozen=True)
class ResultCache:
    directory: Path

    def check_settings(self, settings: Cell) -> None:
        """Stores `settings`, or raises CallgradeError if the cache was created with others."""
        stored_settings = self.get_or_compute("settings", lambda: settings)
        if stored_settings != settings:
            raise CallgradeError(
                f"{self.directory} was created with {stored_settings}, not {settings}; "
                "choose another --out"
            )

    def get_or_compute(self, name: str, compute_cell: Callable[[], Cell]) -> Cell:
        """Returns the cell stored as `name`, after computing and storing it if it is missing."""
        path = self.directory / f"{name}.json"
        if not path.exists():
            self.directory.mkdir(parents=True, exist_ok=True)
            partial_path = path.with_suffix(".partial")
            partial_path.write_text(json.dumps(compute_cell()), "utf-8")
            partial_path.replace(path)
            console.print(f"{name}: {path.read_text('utf-8')[:200]}")
        cell: Cell = json.loads(path.read_text("utf-8"))
        return cell


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns a Markdown table that ends with a newline."""
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def format_percent(fraction: float) -> str:
    """Returns the percentage with one decimal and without a percent sign."""
    return f"{100 * fraction:.1f}"


def compute_accuracy(
    trainer: Trainer, network: nn.Module, rows: Tensor, true_labels: Tensor
) -> float:
    """Returns the accuracy on `rows`. `true_labels` has a class index for every dataset row."""
    predicted_labels = trainer.predict(network, rows).argmax(dim=1)
    return (predicted_labels == true_labels[rows]).double().mean().item()
