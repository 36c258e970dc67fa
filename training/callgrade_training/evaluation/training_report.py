"""The training report: one HTML page with its plots and CSV tables."""

import html
import math
import shutil
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from callgrade.domain.labels import LABELS
from callgrade.utils.csv_escaping import write_csv
from callgrade_training.data.labelled_clips import LabelledClip
from callgrade_training.evaluation import plots
from callgrade_training.noisy_labels.nlnn import NlnnResult
from callgrade_training.noisy_labels.noise_model import AnnotationTensors
from callgrade_training.optimization.trainer import EpochResult

MAX_PAGE_ROWS = 50
STYLE = (
    "body{font:16px/1.5 system-ui;max-width:60rem;margin:2rem auto;padding:0 1rem}"
    "img{max-width:100%}table{border-collapse:collapse}"
    "td,th{padding:.2rem .8rem;text-align:left;border-bottom:1px solid #ddd}"
)


class TrainingReport:
    """Writes into `directory`, which it first empties. Section titles name the files."""

    def __init__(self, directory: Path, title: str) -> None:
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        self._directory = directory
        self._html_parts = [
            f"<!doctype html><meta charset=utf-8><style>{STYLE}</style>",
            f"<title>{html.escape(title)}</title><h1>{html.escape(title)}</h1>",
        ]

    def add_learning_curves(self, history: Sequence[EpochResult]) -> None:
        """Plots the losses of every stage in order. Of several folds, only the first is shown."""
        stages = dict.fromkeys(epoch.stage.partition(", fold")[0] for epoch in history)
        epochs = [
            epoch for epoch in history if epoch.stage in stages or epoch.stage.endswith(", fold 1")
        ]
        numbers = range(1, len(epochs) + 1)
        curves = {
            "training": (numbers, [epoch.training_loss for epoch in epochs]),
            "validation": (numbers, [epoch.validation_loss or math.nan for epoch in epochs]),
        }
        path = self._add_image("Learning curves", f"The stages in turn: {', '.join(stages)}.")
        plots.plot_curves({"": curves}, path, x_label="epoch", y_label="loss")

    def add_label_noise(
        self,
        result: NlnnResult,
        annotations: AnnotationTensors,
        clips: Sequence[LabelledClip],
        rater_names: Sequence[str],
    ) -> None:
        """Adds θ, the raters' reliability and the likely label errors.

        `clips` and `rater_names` are in the order of the indices in `annotations`.
        """
        path = self._add_image("Label noise", "θ: how often each true class gets each label.")
        matrix = result.noise_model.shared_matrix
        plots.plot_confusion_matrix(matrix, LABELS, LABELS, path, x_label="given label")
        self._add_table(
            "Raters",
            "The estimated fraction of each rater's annotations that are correct, "
            "overall and for each class.",
            ["rater", "votes", "reliability", *LABELS],
            _build_rater_rows(result, annotations, rater_names),
        )
        self._add_table(
            "Likely mislabelled",
            "Clips whose majority label is probably wrong, the most probable first.",
            ["path", "given", "likely", "probability_wrong"],
            _build_label_error_rows(result.posterior, clips),
        )

    def save(self) -> Path:
        """Writes the page, and returns its path."""
        path = self._directory / "index.html"
        path.write_text("\n".join(self._html_parts), "utf-8")
        return path

    def _add_section(self, title: str, description: str, file_suffix: str) -> Path:
        self._html_parts.append(f"<h2>{title}</h2><p>{html.escape(description)}</p>")
        return self._directory / (title.lower().replace(" ", "_") + file_suffix)

    def _add_image(self, title: str, description: str) -> Path:
        path = self._add_section(title, description, ".png")
        self._html_parts.append(f'<img src="{path.name}" alt="{title}">')
        return path

    def _add_table(
        self, title: str, description: str, header: list[str], rows: list[list[object]]
    ) -> None:
        path = self._add_section(title, description, ".csv")
        with path.open("w", newline="", encoding="utf-8") as file:
            write_csv(file, header, rows)
        body = "".join(_render_row("td", row) for row in rows[:MAX_PAGE_ROWS])
        self._html_parts.append(f"<table>{_render_row('th', header)}{body}</table>")
        self._html_parts.append(f'<p><a href="{path.name}">All {len(rows)} rows</a></p>')


def _build_rater_rows(
    result: NlnnResult, annotations: AnnotationTensors, rater_names: Sequence[str]
) -> list[list[object]]:
    """Returns a row for each rater, in order of increasing reliability."""
    is_selected = annotations.label_weights > 0
    correct_probabilities = (result.posterior[annotations.clip_indices] * is_selected).sum(dim=1)
    counts = torch.bincount(annotations.rater_indices)
    reliabilities = torch.bincount(annotations.rater_indices, correct_probabilities) / counts
    diagonals = result.noise_model.rater_matrices.diagonal(dim1=1, dim2=2)
    recalls = diagonals.double().round(decimals=2).tolist()
    return [
        [
            rater_names[rater],
            int(counts[rater]),
            round(float(reliabilities[rater]), 2),
            *recalls[rater],
        ]
        for rater in reliabilities.argsort().tolist()
    ]


def _build_label_error_rows(posterior: Tensor, clips: Sequence[LabelledClip]) -> list[list[object]]:
    is_majority = torch.tensor(
        [[label in clip.majority_labels for label in LABELS] for clip in clips]
    )
    error_probabilities = 1 - (posterior * is_majority).sum(dim=1)
    error_count = int((error_probabilities > 0.5).sum())
    return [
        [
            clips[index].annotations[0].clip,
            "|".join(clips[index].majority_labels),
            LABELS[int(posterior[index].argmax())],
            round(float(error_probabilities[index]), 3),
        ]
        for index in error_probabilities.argsort(descending=True)[:error_count].tolist()
    ]


def _render_row(cell_tag: str, row: Sequence[object]) -> str:
    cells = "".join(f"<{cell_tag}>{html.escape(str(cell))}</{cell_tag}>" for cell in row)
    return f"<tr>{cells}</tr>"
