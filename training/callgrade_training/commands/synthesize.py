"""`callgrade synthesize`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import typer

from callgrade.errors import CallgradeError
from callgrade_training.commands import parameters
from callgrade_training.data.splits import Split


def synthesize(
    speech: parameters.SpeechDirectories,
    output_directory: Annotated[
        Path,
        typer.Option("--out", file_okay=False, help="The directory for the clips and labels.csv."),
    ],
    clip_count: Annotated[
        int, typer.Option("--clips", min=1, help="The number of clips over all splits.")
    ],
    noise: parameters.NoiseDirectories = None,
    rirs: parameters.RirDirectories = None,
    music: parameters.MusicDirectories = None,
    loss_traces: parameters.LossTraceDirectories = None,
    recipe: Annotated[
        Literal["calls", "paper"], typer.Option(help="Simulate real calls, or follow the paper.")
    ] = "calls",
    duration_s: Annotated[
        float, typer.Option("--seconds", min=2, max=3600, help="The length of a clip.")
    ] = 6,
    split: Annotated[Split | None, typer.Option(help="Make only this split.")] = None,
    seed: parameters.Seed = 0,
) -> None:
    """Make labelled clips of the five classes from directories of speech, noise and rooms."""
    from callgrade_training.synthesis.corpus import Corpus
    from callgrade_training.synthesis.dataset_writer import LABELS_FILE, write_dataset
    from callgrade_training.synthesis.recipes import RECIPES

    if (output_directory / LABELS_FILE).exists():
        raise CallgradeError(
            f"{output_directory} already contains {LABELS_FILE}; remove it or choose another --out"
        )
    output_directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=output_directory) as cache_directory:
        corpus = Corpus.scan(Path(cache_directory), speech, noise, rirs, music, loss_traces)
        labels_path = write_dataset(
            corpus, RECIPES[recipe], output_directory, clip_count, duration_s, seed, split
        )
    print(labels_path)
