"""Plots for reports and the docs."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

Curve = tuple[Sequence[float], Sequence[float]]
"""The x values and the y values."""
MARKERS = "os^Dv"
DPI = 110


def plot_confusion_matrix(
    matrix: ArrayLike,
    row_names: Sequence[str],
    column_names: Sequence[str],
    path: Path,
    *,
    x_label: str,
) -> None:
    """Saves [true class, column] as a heat map, with each cell coloured by its row fraction."""
    values = np.asarray(matrix)
    fractions = values / np.maximum(values.sum(axis=1, keepdims=True), 1e-9)
    figure = Figure(figsize=(6.4, 5), layout="constrained")
    axes = figure.subplots()
    axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
    for (row, column), value in np.ndenumerate(values):
        text = f"{value:.2f}" if values.dtype.kind == "f" else str(value)
        color = "white" if fractions[row, column] > 0.5 else "black"
        axes.text(column, row, text, ha="center", va="center", color=color)
    axes.set_yticks(range(len(row_names)), row_names)
    axes.set_xticks(range(len(column_names)), column_names, rotation=30, ha="right")
    axes.set(xlabel=x_label, ylabel="true class")
    figure.savefig(path, dpi=DPI)


def plot_curves(
    panels: Mapping[str, Mapping[str, Curve]],
    path: Path,
    *,
    x_label: str,
    y_label: str,
    y_scale: str = "linear",
) -> None:
    """Saves panels side by side. `panels` maps each title to its curves, by legend entry."""
    figure = Figure(figsize=(5.5 * len(panels), 4), layout="constrained")
    all_axes: Sequence[Axes] = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, curves) in zip(all_axes, panels.items(), strict=True):
        for (name, (x, y)), marker in zip(curves.items(), cycle(MARKERS), strict=False):
            axes.plot(x, y, marker=marker, markersize=4, label=name)
        axes.set(title=title, xlabel=x_label, ylabel=y_label, yscale=y_scale)
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(path, dpi=DPI)
