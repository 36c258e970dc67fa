"""Scores a model as users run it: through `Classifier`, on the exported file."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from callgrade import CallgradeError, Classifier, Label, TableError, Verdict
from callgrade.domain.labels import LABELS
from callgrade.utils.console import track
from callgrade.utils.executors import map_in_threads
from callgrade_training.data.labelled_clips import LabelledClip

PREDICTION_NAMES = (*LABELS, "no_speech")
"""The columns of the confusion matrix."""
CALIBRATION_BIN_COUNT = 10
INTERVAL_SAMPLE_COUNT = 10_000
DECIMALS = 4


class ClassScores(BaseModel):
    clips: int
    recall: float | None
    precision: float | None


class Scores(BaseModel):
    """The field names are keys in the model card and in `evaluate --json`."""

    clips: int
    balanced_accuracy: float
    """The mean recall of the classes that are present. `no_speech` counts as an error."""
    interval: tuple[float, float]
    """95%, from each recall's Jeffreys posterior, which has a width even without errors."""
    calibration_error: float
    classes: dict[Label, ClassScores]
    confusion: list[list[int]]
    """[true class, PREDICTION_NAMES]"""


def evaluate_classifier(classifier: Classifier, clips: Sequence[LabelledClip]) -> Scores:
    """Scores the verdicts on `clips` against their majority labels.

    Raises:
        TableError: A clip cannot be classified.
    """

    def classify_clip(clip: LabelledClip) -> Verdict:
        try:
            return classifier.classify(clip.path)
        except CallgradeError as error:
            raise TableError(f"{clip.source_location}: {clip.path}: {error}") from error

    verdicts = list(track(map_in_threads(classify_clip, clips), "Evaluating", len(clips)))
    return score_verdicts([clip.majority_labels for clip in clips], verdicts)


def score_verdicts(true_labels: Sequence[Sequence[Label]], verdicts: Sequence[Verdict]) -> Scores:
    """Scores one or more verdicts.

    Args:
        true_labels: The labels of each clip. A verdict with any of them is correct; any other
            verdict counts as an error on the first.
        verdicts: One for each clip.
    """
    true_indices, predicted_indices, confidences, is_correct = [], [], [], []
    for labels, verdict in zip(true_labels, verdicts, strict=True):
        true_label = verdict.label if verdict.label and verdict.label in labels else labels[0]
        true_indices.append(LABELS.index(true_label))
        predicted_indices.append(PREDICTION_NAMES.index(verdict.label or "no_speech"))
        # Two impairments divide the probability between them, so calibration excludes such clips.
        if verdict.confidence is not None and len(labels) == 1:
            confidences.append(verdict.confidence)
            is_correct.append(verdict.label == true_label)

    confusion = confusion_matrix(
        true_indices, predicted_indices, labels=range(len(PREDICTION_NAMES))
    )
    confusion = confusion[: len(LABELS)]
    precisions, recalls, _, clip_counts = precision_recall_fscore_support(
        true_indices,
        predicted_indices,
        labels=range(len(LABELS)),
        average=None,
        zero_division=np.nan,
    )
    accuracy = float(np.nanmean(recalls))
    return Scores(
        clips=len(verdicts),
        balanced_accuracy=round(accuracy, DECIMALS),
        interval=_estimate_accuracy_interval(confusion, accuracy),
        calibration_error=round(_compute_calibration_error(confidences, is_correct), DECIMALS),
        classes={
            label: ClassScores(
                clips=clip_counts[index],
                recall=_round_unless_nan(recalls[index]),
                precision=_round_unless_nan(precisions[index]),
            )
            for index, label in enumerate(LABELS)
        },
        confusion=confusion.tolist(),
    )


def format_scores(scores: Scores) -> str:
    """Returns a plain-text table of the classes, followed by the overall scores."""
    lines = [f"{'':18}{'clips':>7}{'recall':>8}{'precision':>11}"]
    for label, class_scores in scores.classes.items():
        recall, precision = (
            "-" if value is None else f"{value:.3f}"
            for value in (class_scores.recall, class_scores.precision)
        )
        lines.append(f"{label:18}{class_scores.clips:7}{recall:>8}{precision:>11}")
    low, high = scores.interval
    lines.append(
        f"\nBalanced accuracy {scores.balanced_accuracy:.3f} (95%: {low:.3f} to {high:.3f})"
    )
    lines.append(f"Calibration error {scores.calibration_error:.3f}")
    return "\n".join(lines)


def _compute_calibration_error(confidences: Sequence[float], is_correct: Sequence[bool]) -> float:
    """Returns the expected calibration error: |confidence − accuracy|, averaged over bins."""
    if not confidences:
        return 0.0
    bins = np.minimum(np.multiply(confidences, CALIBRATION_BIN_COUNT), CALIBRATION_BIN_COUNT - 1)
    bin_errors = np.bincount(bins.astype(int), weights=np.subtract(confidences, is_correct))
    return float(np.abs(bin_errors).sum() / len(confidences))


def _estimate_accuracy_interval(
    confusion: NDArray[np.int_], accuracy: float
) -> tuple[float, float]:
    clip_counts = confusion.sum(axis=1)
    correct_counts = confusion.diagonal()[clip_counts > 0]
    error_counts = clip_counts[clip_counts > 0] - correct_counts
    recalls = np.random.default_rng(0).beta(
        correct_counts + 0.5, error_counts + 0.5, (INTERVAL_SAMPLE_COUNT, len(correct_counts))
    )
    low, high = np.quantile(recalls.mean(axis=1), [0.025, 0.975])
    return round(min(low, accuracy), DECIMALS), round(max(high, accuracy), DECIMALS)


def _round_unless_nan(value: float) -> float | None:
    return None if np.isnan(value) else round(value, DECIMALS)
