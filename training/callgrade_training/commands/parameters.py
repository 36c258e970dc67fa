"""Arguments and options that several training commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _create_directories_option(name: str, description: str) -> Any:
    return typer.Option(name, exists=True, file_okay=False, help=f"{description} May be repeated.")


SpeechDirectories = Annotated[
    list[Path],
    _create_directories_option("--speech", "Clean speech, with a subdirectory for each speaker."),
]
NoiseDirectories = Annotated[
    list[Path] | None,
    _create_directories_option("--noise", "Noise recordings; generated if omitted."),
]
RirDirectories = Annotated[
    list[Path] | None,
    _create_directories_option("--rir", "Room impulse responses; generated if omitted."),
]
MusicDirectories = Annotated[
    list[Path] | None, _create_directories_option("--music", "Music; generated if omitted.")
]
LossTraceDirectories = Annotated[
    list[Path] | None,
    _create_directories_option("--loss", "Loss traces: .txt files with a 0 or 1 for each 20 ms."),
]
ModelOutputDirectory = Annotated[
    Path, typer.Option("--out", file_okay=False, help="The model directory to write.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
LabelsFile = Annotated[
    Path, typer.Argument(help="A table with path and label columns, or a crowd platform's export.")
]
AudioDirectory = Annotated[
    Path | None,
    typer.Option(
        "--audio",
        exists=True,
        file_okay=False,
        help="The directory of the clips, if it is not that of LABELS.",
    ),
]
