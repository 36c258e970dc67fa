"""`callgrade train-detector`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from callgrade_training.commands import parameters


def train_detector(
    speech: parameters.SpeechDirectories,
    output_directory: parameters.ModelOutputDirectory,
    noise: parameters.NoiseDirectories = None,
    rirs: parameters.RirDirectories = None,
    music: parameters.MusicDirectories = None,
    loss_traces: parameters.LossTraceDirectories = None,
    scene_count: Annotated[
        int, typer.Option("--scenes", min=20, help="The number of 5 s scenes to synthesize.")
    ] = 40_000,
    epochs: Annotated[int, typer.Option(min=1)] = 12,
    seed: parameters.Seed = 0,
) -> None:
    """Train the bundled voice activity detector. Only callgrade's maintainers need this."""
    from callgrade_training.optimization.trainer import TrainerConfig
    from callgrade_training.pipelines.vad_training import train_vad
    from callgrade_training.synthesis.corpus import Corpus

    output_directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as cache_directory:
        corpus = Corpus.scan(Path(cache_directory), speech, noise, rirs, music, loss_traces)
        config = TrainerConfig(epochs, seed=seed)
        card = train_vad(corpus, output_directory, Path(cache_directory), scene_count, config)
    print(f"Wrote {card.id} to {output_directory}: {card.metrics}")
