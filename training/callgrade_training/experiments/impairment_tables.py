"""Writes Table 1, Table 2 and Figure 3 of the impairments paper, with the published values."""

from pathlib import Path

import numpy as np

from callgrade.domain.labels import LABELS
from callgrade_training.evaluation import plots
from callgrade_training.experiments.impairments import (
    ARCHITECTURES,
    CONDITIONS,
    FIGURE_REDRAW_FRACTIONS,
    ExperimentConfig,
)
from callgrade_training.experiments.results import Cell, format_markdown_table, format_percent

# The paper's Table 2, transposed to [true class, predicted class] in the order of LABELS.
PUBLISHED_CONFUSION = [
    [0.997, 0.000, 0.002, 0.000, 0.000],
    [0.000, 0.941, 0.059, 0.000, 0.000],
    [0.089, 0.000, 0.911, 0.000, 0.000],
    [0.000, 0.000, 0.010, 0.936, 0.050],
    [0.091, 0.000, 0.000, 0.082, 0.827],
]
FIGURE_ACCURACIES = (0.75, 0.80, 0.85)


def write_tables(cells: dict[ExperimentConfig, Cell], output_directory: Path) -> None:
    """Writes table1.md; with cells of the 2D-CNN, also table2.md and figure3.png."""
    configs = {
        (config.architecture, config.condition): config for config in cells if config.with_nlnn
    }
    tables = []
    for index, architecture in enumerate(ARCHITECTURES):
        if (architecture, CONDITIONS[0]) not in configs:
            continue
        rows = []
        for condition in CONDITIONS:
            config = configs[architecture, condition]
            size = f"{config.clip_count:,} × {config.epochs}"
            published = condition.published_percents[index] if condition.published_percents else ""
            accuracies = [
                format_percent(cells[config][method][unit])
                for unit in ("window", "clip")
                for method in ("plain", "nlnn")
            ]
            rows.append([condition.name, size, published, *accuracies])
        header = [architecture, "Clips × epochs", "Paper", "Plain", "NLNN"]
        tables.append(format_markdown_table([*header, "Plain, clip", "NLNN, clip"], rows))
    (output_directory / "table1.md").write_text("\n".join(tables), "utf-8")

    single_rater = next(condition for condition in CONDITIONS if condition.simulated_raters == 1)
    if ("cnn2d", single_rater) in configs:
        _write_table2(cells[configs["cnn2d", single_rater]], output_directory / "table2.md")
        _write_figure3(cells, output_directory / "figure3.png")


def _write_table2(cell: Cell, path: Path) -> None:
    counts = np.array(cell["nlnn"]["confusion"])
    confusion = counts / counts.sum(axis=1, keepdims=True)
    rows = []
    for label, measured_row, published_row in zip(
        LABELS, confusion, PUBLISHED_CONFUSION, strict=True
    ):
        pairs = zip(measured_row, published_row, strict=True)
        rows.append(
            [label, *(f"{measured:.3f} ({published:.3f})" for measured, published in pairs)]
        )
    path.write_text(format_markdown_table(["True class", *LABELS], rows), "utf-8")


def _write_figure3(cells: dict[ExperimentConfig, Cell], path: Path) -> None:
    curves: dict[str, plots.Curve] = {
        f"{accuracy:.0%} accuracy": (
            FIGURE_REDRAW_FRACTIONS,
            [
                _estimate_required_clips(cells, fraction, accuracy)
                for fraction in FIGURE_REDRAW_FRACTIONS
            ],
        )
        for accuracy in FIGURE_ACCURACIES
    }
    plots.plot_curves(
        {"2D-CNN, plain training": curves},
        path,
        x_label="share of labels redrawn",
        y_label="training clips needed",
        y_scale="log",
    )


def _estimate_required_clips(
    cells: dict[ExperimentConfig, Cell], redraw_fraction: float, accuracy: float
) -> float:
    """Interpolates the clips that the baseline needs for `accuracy`; NaN if no size reached it."""
    points = sorted(
        (config.clip_count, cell["plain"]["window"])
        for config, cell in cells.items()
        if config.architecture == "cnn2d"
        and config.condition.redraw_fraction == redraw_fraction
        and not (config.condition.simulated_raters or config.condition.has_disjoint_splits)
    )
    clip_counts, accuracies = np.transpose(points)
    best_so_far = np.maximum.accumulate(accuracies)
    return float(np.exp(np.interp(accuracy, best_so_far, np.log(clip_counts), right=np.nan)))
