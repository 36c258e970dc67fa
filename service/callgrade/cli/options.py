"""Options that several commands share."""

from typing import Annotated, Literal

import typer

Model = Annotated[
    str | None,
    typer.Option(help="cnn2d, cnn1d, mlp, a model's id or its directory.", show_default="cnn2d"),
]
Device = Annotated[Literal["cpu", "cuda"], typer.Option(envvar="CALLGRADE_DEVICE")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
