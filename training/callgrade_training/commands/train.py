"""`callgrade train`."""

import json
from typing import Annotated, Any, Literal

import typer

from callgrade.classifier import find_model
from callgrade.cli import options
from callgrade.errors import CallgradeError
from callgrade.model_bundle import ModelBundle
from callgrade_training.commands import parameters
from callgrade_training.pipelines.training_config import (
    FINE_TUNING_LEARNING_RATE,
    LEARNING_RATE,
    TrainingConfig,
    TrainingMethod,
)


def train(
    labels: parameters.LabelsFile,
    output_directory: parameters.ModelOutputDirectory,
    architecture: Annotated[
        Literal["cnn2d", "cnn1d", "mlp"] | None,
        typer.Option(show_default=f"{TrainingConfig.architecture}, or --init's"),
    ] = None,
    method: Annotated[
        TrainingMethod, typer.Option(help="Learn the label noise, or treat the labels as true.")
    ] = TrainingConfig.method,
    parent_model: Annotated[
        str | None, typer.Option("--init", help="The model whose weights to start from.")
    ] = None,
    audio_directory: parameters.AudioDirectory = None,
    settings: Annotated[
        str | None, typer.Option(help="The network's sizes as JSON, or 'paper' for its 2D-CNN.")
    ] = None,
    epochs: Annotated[
        int, typer.Option(min=1, help="The maximum epochs before any NLNN rounds.")
    ] = TrainingConfig.epochs,
    batch_size: Annotated[int | None, typer.Option(min=2, show_default="by dataset size")] = None,
    learning_rate: Annotated[
        float | None,
        typer.Option(
            min=0, show_default=f"{LEARNING_RATE}, or {FINE_TUNING_LEARNING_RATE} with --init"
        ),
    ] = None,
    rounds: Annotated[
        int, typer.Option(min=1, help="The maximum number of NLNN rounds.")
    ] = TrainingConfig.rounds,
    restart: Annotated[
        bool, typer.Option(help="Start each NLNN round from the initial weights.")
    ] = TrainingConfig.restart,
    balanced: Annotated[
        bool, typer.Option(help="Assume that the true classes are equally common.")
    ] = TrainingConfig.balanced,
    folds: Annotated[
        int | None,
        typer.Option(
            min=1, max=10, help="Folds for out-of-sample E-steps.", show_default="by dataset size"
        ),
    ] = None,
    clean_odds: Annotated[
        float,
        typer.Option(
            min=0.01, help="How many times more common clean calls are in use than in LABELS."
        ),
    ] = TrainingConfig.clean_odds,
    device: options.Device = TrainingConfig.device,
    seed: parameters.Seed = TrainingConfig.seed,
) -> None:
    """Train a classifier and write its model directory. Run it again to resume."""
    from callgrade_training.data.labelled_clips import read_clips
    from callgrade_training.pipelines.classifier_training import (
        REPORT_DIRECTORY_NAME,
        has_finished_model,
        train_classifier,
    )

    if has_finished_model(output_directory):
        raise CallgradeError(
            f"{output_directory} already contains a model; remove it or choose another --out"
        )
    parent = find_model(parent_model) if parent_model else None
    network_architecture, network_settings = _parse_network_options(architecture, settings, parent)
    config = TrainingConfig(
        architecture=network_architecture,
        settings=network_settings,
        parent=parent,
        method=method,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        rounds=rounds,
        restart=restart,
        balanced=balanced,
        folds=folds,
        device=device,
        seed=seed,
        clean_odds=clean_odds,
    )
    card = train_classifier(read_clips(labels, audio_directory), output_directory, config)
    if card is None:  # another torchrun process prints the result
        return
    report_path = output_directory / REPORT_DIRECTORY_NAME / "index.html"
    print(f"Wrote {card.id} to {output_directory}; the report is {report_path}")
    for split, scores in card.metrics.items():
        print(f"Balanced accuracy against the {split} labels: {scores['balanced_accuracy']:.3f}")


def _parse_network_options(
    architecture: str | None, settings: str | None, parent: ModelBundle | None
) -> tuple[str, dict[str, Any]]:
    """Returns the architecture and settings that --architecture, --settings and --init select."""
    from callgrade_training.networks.architectures import PAPER_CNN2D_SETTINGS

    if parent:
        if settings or architecture not in (None, parent.card.architecture):
            raise CallgradeError(
                f"--init is a {parent.card.architecture}; omit --architecture and --settings"
            )
        return parent.card.architecture, parent.card.settings
    architecture = architecture or TrainingConfig.architecture
    if settings == "paper":
        return architecture, PAPER_CNN2D_SETTINGS
    try:
        return architecture, dict(json.loads(settings or "{}"))
    except (ValueError, TypeError) as error:
        raise CallgradeError(
            f"--settings is {settings!r}; expected 'paper' or a JSON object"
        ) from error
