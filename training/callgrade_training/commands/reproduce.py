"""`callgrade reproduce`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import typer

from callgrade.cli import options
from callgrade_training.commands import parameters

reproduce = typer.Typer(
    help="Run the papers' experiments and write their tables and plots. Run again to resume.",
    no_args_is_help=True,
)
OutputDirectory = Annotated[
    Path,
    typer.Option("--out", file_okay=False, help="The directory for results, tables and plots."),
]


@reproduce.command("impairments")
def reproduce_impairments(
    speech: parameters.SpeechDirectories,
    output_directory: OutputDirectory,
    noise: parameters.NoiseDirectories = None,
    rirs: parameters.RirDirectories = None,
    loss_traces: parameters.LossTraceDirectories = None,
    architecture: Annotated[
        Literal["mlp", "cnn2d", "cnn1d"] | None, typer.Option(show_default="all three")
    ] = None,
    windows_per_cell: Annotated[
        int, typer.Option("--passes", min=1, help="Windows that each cell of Table 1 trains on.")
    ] = 160_000,
    min_epochs: Annotated[
        int, typer.Option("--least-epochs", min=1, help="The minimum epochs; overrides --passes.")
    ] = 2,
    scale: Annotated[float, typer.Option(min=0, help="Multiplies every number of clips.")] = 1,
    job_count: Annotated[int, typer.Option("--jobs", min=1, help="Cells to train at once.")] = 1,
    device: options.Device = "cpu",
) -> None:
    """Table 1, Table 2 and Figure 3 of Reddy, Cutler and Gehrke."""
    from callgrade_training.experiments import impairment_tables, impairments
    from callgrade_training.synthesis.corpus import Corpus

    architectures = [architecture] if architecture else impairments.ARCHITECTURES
    configs = impairments.plan_cells(architectures, scale, windows_per_cell, min_epochs)
    with TemporaryDirectory() as cache_directory:
        corpus = Corpus.scan(Path(cache_directory), speech, noise, rirs, None, loss_traces)
        cells = impairments.run_cells(configs, corpus, output_directory, scale, device, job_count)
    impairment_tables.write_tables(cells, output_directory)


@reproduce.command("mnist")
def reproduce_mnist(
    data: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="mnist.npz")],
    output_directory: OutputDirectory,
    epochs: Annotated[int, typer.Option(min=1)] = 30,
    device: options.Device = "cpu",
) -> None:
    """Bekker and Goldberger's MNIST figures."""
    from callgrade_training.experiments import mnist

    mnist.run_experiment(data, output_directory, epochs, device)


@reproduce.command("music")
def reproduce_music(
    data: Annotated[
        Path,
        typer.Argument(exists=True, file_okay=False, help="The directory of the three CSV files."),
    ],
    output_directory: OutputDirectory,
    seed_count: Annotated[int, typer.Option("--seeds", min=1)] = 10,
) -> None:
    """Real crowd annotations of music genres. Needs the benchmarks extra."""
    from callgrade_training.experiments import music

    music.run_experiment(data, output_directory, seed_count)


@reproduce.command("nightly")
def reproduce_nightly(
    speech: parameters.SpeechDirectories,
    output_directory: OutputDirectory,
    noise: parameters.NoiseDirectories = None,
    rirs: parameters.RirDirectories = None,
    loss_traces: parameters.LossTraceDirectories = None,
    call_count: Annotated[
        int, typer.Option("--calls", min=10, help="Calls in each scenario, over all runs.")
    ] = 2000,
    run_count: Annotated[
        int, typer.Option("--nights", min=1, help="Retraining runs in each scenario.")
    ] = 7,
) -> None:
    """Retraining on feedback from simulated users, honest and hostile, through the HTTP API."""
    from callgrade_training.experiments import nightly
    from callgrade_training.synthesis.corpus import Corpus

    with TemporaryDirectory() as cache_directory:
        corpus = Corpus.scan(Path(cache_directory), speech, noise, rirs, None, loss_traces)
        nightly.run_experiment(corpus, output_directory, call_count, run_count)
