"""The `callgrade` command. Each command imports what it needs only when it runs."""

import gc
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from callgrade.cli.classify import classify
from callgrade.cli.import_export import export_calls, import_calls
from callgrade.cli.models import models_app
from callgrade.cli.serve import print_key, run_server
from callgrade.errors import CallgradeError

BUILT_IN_COMMANDS: dict[str, Callable[..., None] | typer.Typer] = {
    "classify": classify,
    "serve": run_server,
    "key": print_key,
    "models": models_app,
    "import": import_calls,
    "export": export_calls,
}
PLUGIN_PANEL = "With the train extra"
_TRAINING_MODULES = (
    *("cronsim", "matplotlib", "onnx", "onnxscript", "safetensors", "scipy", "sklearn"),
    *("threadpoolctl", "torch", "torchaudio"),
)
EXTRA_BY_MODULE = {
    **dict.fromkeys(_TRAINING_MODULES, "train"),
    "psycopg": "postgresql",
    **dict.fromkeys(["crowdkit", "pandas"], "benchmarks"),
}


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"callgrade {version('callgrade')}")
        raise typer.Exit


def _parse_common_options(
    _: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def create_app(command: str | None = None) -> typer.Typer:
    """Creates the app, with the plug-in commands unless `command` is a built-in one."""
    app = typer.Typer(
        help="Tells why a call sounded bad: noise, reverberation, distortion or low volume.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        callback=_parse_common_options,
    )
    commands = dict(BUILT_IN_COMMANDS)
    if command not in BUILT_IN_COMMANDS:  # scanning the entry points slows the start
        from importlib.metadata import entry_points

        commands |= {entry.name: entry.load() for entry in entry_points(group="callgrade.commands")}
    for name, implementation in commands.items():
        panel = None if name in BUILT_IN_COMMANDS else PLUGIN_PANEL
        if isinstance(implementation, typer.Typer):
            app.add_typer(implementation, name=name, rich_help_panel=panel)
        else:
            app.command(name, rich_help_panel=panel)(implementation)
    return app


def main() -> None:
    gc.freeze()  # collecting the imported modules' objects would add 0.25 s at exit
    try:
        sys.exit(create_app(sys.argv[1] if sys.argv[1:] else None)(standalone_mode=False))
    except typer.TyperException as error:  # bad usage; without arguments, the help is printed
        sys.exit(error.format_message() and f"callgrade: {error.format_message()}")
    except (CallgradeError, OSError) as error:
        sys.exit(f"callgrade: {error}")
    except ModuleNotFoundError as error:
        if error.name not in EXTRA_BY_MODULE:
            raise
        sys.exit(
            f"callgrade: {error.name} is missing; install the {EXTRA_BY_MODULE[error.name]} extra"
        )
