"""The `classify` command."""

import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Annotated

import typer

from callgrade import CallgradeError, Classifier, Verdict
from callgrade.audio.formats import find_recordings
from callgrade.cli import options, output, table
from callgrade.utils.console import console, escape_control_characters, track
from callgrade.utils.executors import map_in_processes, map_in_threads

STDIN_PATH = Path("-")
ERROR_EXIT_STATUS = 1
FINDINGS_EXIT_STATUS = 3
"""Not 2, which shells and most programs use for invalid usage."""
MIN_FILES_FOR_PROCESSES = 500
"""With fewer files, starting a process for each core takes longer than it saves."""

_get_classifier = cache(Classifier)


def classify(
    paths: Annotated[
        list[Path],
        typer.Argument(help="Recordings, captures, directories of them, or - for standard input."),
    ],
    model: options.Model = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one verdict per line.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print one row per channel.")] = False,
    fail_on_findings: Annotated[
        bool,
        typer.Option(
            "--fail-on-findings",
            help=f"Exit with status {FINDINGS_EXIT_STATUS} if any file has a finding. "
            f"An unreadable file takes precedence, with status {ERROR_EXIT_STATUS}.",
        ),
    ] = False,
    format: Annotated[
        str | None,
        typer.Option(
            help="For headerless audio: ulaw, alaw, sln, sln16, gsm or g722. "
            "For a capture without SDP: its codec, such as opus."
        ),
    ] = None,
    sample_rate: Annotated[
        int | None, typer.Option(help="In Hz. Overrides the default of a headerless format.")
    ] = None,
    device: options.Device = "cpu",
) -> None:
    """Report what is wrong with each recording. An unreadable file is reported and skipped."""
    if as_json and as_csv:
        raise CallgradeError("--json and --csv are mutually exclusive")
    files = [
        file for path in paths for file in (find_recordings(path) if path.is_dir() else [path])
    ]
    if not files:
        raise CallgradeError(f"no recordings in {', '.join(map(str, paths))}")
    _get_classifier(model, device)  # an invalid model fails once, and not for each file
    use_processes = (
        len(files) >= MIN_FILES_FOR_PROCESSES and device == "cpu" and STDIN_PATH not in files
    )
    map_files = map_in_processes if use_processes else map_in_threads
    failure_count = finding_count = 0

    def generate_verdicts() -> Iterator[tuple[str, Verdict]]:
        nonlocal failure_count, finding_count
        results = map_files(partial(_classify_file, model, device, sample_rate, format), files)
        # A progress bar would corrupt lines that are streamed to the same terminal.
        is_streaming_to_terminal = (as_json or as_csv) and sys.stdout.isatty()
        if len(files) > 1 and not is_streaming_to_terminal:
            results = track(results, "Classifying", len(files))
        for result, path in zip(results, files, strict=True):
            if isinstance(result, Verdict):
                finding_count += len(result.findings)
                yield str(path), result
            else:
                failure_count += 1
                console.print(f"callgrade: {escape_control_characters(str(path))}: {result}")

    if as_json:
        output.print_json_lines(generate_verdicts())
    elif as_csv:
        output.print_csv(generate_verdicts())
    else:
        table.print_table(generate_verdicts())
    if failure_count:
        raise typer.Exit(ERROR_EXIT_STATUS)
    if fail_on_findings and finding_count:
        raise typer.Exit(FINDINGS_EXIT_STATUS)


def _classify_file(
    model: str | None, device: str, sample_rate: int | None, format: str | None, path: Path
) -> Verdict | CallgradeError:
    """Returns the error instead of raising it, so that the other files are still classified."""
    try:
        source = sys.stdin.buffer if path == STDIN_PATH else path
        return _get_classifier(model, device).classify(source, sample_rate, format)
    except CallgradeError as error:
        return error
