"""`callgrade import` and `callgrade export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from callgrade.cli import options
from callgrade.errors import CallgradeError
from callgrade.utils.console import console, escape_control_characters


def import_calls(
    paths: Annotated[
        list[Path],
        typer.Argument(exists=True, help="A directory of recordings, feedback files, or both."),
    ],
    source: Annotated[
        Literal["survey", "crowd", "expert"] | None,
        typer.Option(
            help="Who gave the feedback.", show_default="crowd for a crowd export, else survey"
        ),
    ] = None,
    device: options.Device = "cpu",
) -> None:
    """Store a directory of recordings, and a survey or crowd export. Safe to run twice."""
    from callgrade.annotations.feedback_reader import read_feedback_file
    from callgrade.application.call_import import import_recordings
    from callgrade.application.export import FEEDBACK_TABLE
    from callgrade.application.feedback_import import build_leg_resolver, import_feedback
    from callgrade.application.import_listing import ImportListing, list_import_items
    from callgrade.cli.import_report import format_import_report
    from callgrade.store import Store

    directories = [path for path in paths if path.is_dir()]
    feedback_paths = [path for path in paths if not path.is_dir()]
    if len(directories) > 1:
        raise CallgradeError(f"expected one directory, but got {len(directories)}")

    # Every table is read before anything is stored, so an invalid row stores nothing.
    listing, resolve_leg = ImportListing(), None
    if directories:
        listing = list_import_items(directories[0])
        resolve_leg = build_leg_resolver(directories[0], listing.items)
        own_table = directories[0] / FEEDBACK_TABLE
        if own_table.exists() and not any(map(own_table.samefile, feedback_paths)):
            feedback_paths.insert(0, own_table)
    feedback_files = [read_feedback_file(path, source, resolve_leg) for path in feedback_paths]
    is_empty_export = bool(directories) and (directories[0] / FEEDBACK_TABLE).exists()
    has_feedback = any(file.rows for file in feedback_files)
    if not (listing.items or listing.failures or has_feedback or is_empty_export):
        raise CallgradeError(f"no recordings or feedback in {', '.join(map(str, paths))}")

    store = Store()
    call_report = import_recordings(store, listing.items, device)
    feedback_reports = [import_feedback(store, file) for file in feedback_files]
    failures = listing.failures + call_report.failures
    _print_errors(failures + call_report.deferrals)
    for line in format_import_report(listing, call_report, feedback_reports):
        print(escape_control_characters(line))
    raise typer.Exit(1 if failures else 0)


def export_calls(
    output_directory: Annotated[
        Path, typer.Argument(metavar="OUT", file_okay=False, help="A new or empty directory.")
    ],
    audio: Annotated[bool, typer.Option(help="Include the recordings.")] = True,
) -> None:
    """Write the stored calls and feedback as tables, with the original recordings."""
    from callgrade.application.export import export_store
    from callgrade.store import Store

    failures = export_store(Store(), output_directory, audio)
    _print_errors(failures)
    print(output_directory)
    raise typer.Exit(1 if failures else 0)


def _print_errors(messages: list[str]) -> None:
    for message in messages:
        console.print(f"callgrade: {escape_control_characters(message)}")
