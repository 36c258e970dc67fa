"""`callgrade evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from callgrade import Classifier
from callgrade.cli import options
from callgrade.domain.labels import LABELS
from callgrade_training.commands import parameters


def evaluate(
    labels: parameters.LabelsFile,
    model: options.Model = None,
    as_json: options.Json = False,
    audio_directory: parameters.AudioDirectory = None,
    split: Annotated[
        Literal["train", "validation", "test", "all"] | None,
        typer.Option(show_default="test if the file has one, else all"),
    ] = None,
    plot_path: Annotated[
        Path | None,
        typer.Option("--picture", dir_okay=False, help="Plot the confusion matrix to this PNG."),
    ] = None,
    device: options.Device = "cpu",
) -> None:
    """Score a model on labelled clips."""
    from callgrade_training.data.labelled_clips import read_split_clips
    from callgrade_training.evaluation import metrics

    clips, split_name = read_split_clips(labels, audio_directory, split)
    classifier = Classifier(model, device)
    scores = metrics.evaluate_classifier(classifier, clips)
    if plot_path:
        from callgrade_training.evaluation.plots import plot_confusion_matrix

        plot_confusion_matrix(
            scores.confusion, LABELS, metrics.PREDICTION_NAMES, plot_path, x_label="prediction"
        )
    if as_json:
        print(scores.model_dump_json())
    else:
        print(f"{classifier.card.id} on {scores.clips} clips ({split_name})\n")
        print(metrics.format_scores(scores))
