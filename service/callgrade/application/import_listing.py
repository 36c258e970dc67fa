"""Lists the recordings that a directory holds for `callgrade import`."""

import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from callgrade.annotations.feedback_reader import check_call_id, parse_row_fields
from callgrade.annotations.table_reader import Row, read_table
from callgrade.application.export import CALL_COLUMNS, CALLS_TABLE, VERDICTS_FILE, ExportedVerdict
from callgrade.audio.formats import find_recordings, get_format_from_name
from callgrade.domain.calls import SHORTHAND_TAG_NAMES, UNKNOWN_CHECKSUM, ExportedCall, NewCall
from callgrade.domain.survey_tokens import normalize_token
from callgrade.domain.timestamps import Timestamp
from callgrade.domain.validation import StrictModel, describe_errors, parse_model
from callgrade.domain.verdict import Verdict
from callgrade.errors import RequestError, TableError

ASTERISK_LEGS = ("in", "out")
_ITEM_FIELDS = ("format", "sample_rate", "received_at", "sha256")
_INPUT_COLUMNS = ("path", *_ITEM_FIELDS, *NewCall.model_fields, *SHORTHAND_TAG_NAMES)
_VerdictsByRecording = dict[tuple[str, tuple[str, ...]], ExportedVerdict]


class ImportItem(StrictModel):
    """One recording. It has a file, an exported verdict, or both."""

    call: NewCall
    path: Path | None = None
    format: str | None = None
    sample_rate: int | None = None
    received_at: Timestamp | None = None
    sha256: str = UNKNOWN_CHECKSUM
    verdict: Verdict | None = None
    """Stored as it is. Without one, the file is classified."""
    is_compared: bool = False

    @property
    def description(self) -> str:
        return str(self.path) if self.path else f"call {self.call.call_id!r}"


@dataclass
class ImportListing:
    items: list[ImportItem] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """A message for each file that cannot be imported."""
    ignored_headings: list[str] = field(default_factory=list)
    """Of calls.csv."""


def list_import_items(directory: Path) -> ImportListing:
    """Lists the rows of the directory's calls.csv, or else its recordings, named after their files.

    Raises:
        TableError: A row of calls.csv is invalid.
    """
    if (directory / CALLS_TABLE).exists():
        return _read_calls_table(directory)
    return _scan_directory(directory)


def _scan_directory(directory: Path) -> ImportListing:
    names = {path: _derive_name(path, directory) for path in find_recordings(directory)}
    all_names, listing = set(names.values()), ImportListing()
    for path, name in names.items():
        fields: dict[str, object] = {"call_id": name}
        stem, _, leg = name.rpartition("-")
        if leg in ASTERISK_LEGS and all(f"{stem}-{other}" in all_names for other in ASTERISK_LEGS):
            fields = {"call_id": stem, "legs": leg}
        try:
            fields["started_at"] = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            call = parse_model(NewCall, fields)
        except OSError as error:
            listing.failures.append(f"{path}: cannot read the file: {error.strerror}")
        except RequestError as error:
            listing.failures.append(f"{path}: {error}")
        else:
            format = get_format_from_name(path.name)
            listing.items.append(ImportItem(call=call, path=path, format=format))
    return listing


def _derive_name(path: Path, directory: Path) -> str:
    r"""Returns the relative path without its extension. A byte that is not UTF-8 becomes \xNN."""
    name = path.relative_to(directory).with_suffix("").as_posix()
    return os.fsencode(name).decode(errors="backslashreplace")


def _read_calls_table(directory: Path) -> ImportListing:
    is_header = {"callid", "path"}.issubset
    table = read_table(directory / CALLS_TABLE, is_header, "call_id and path columns")
    verdicts = _read_verdicts(directory / VERDICTS_FILE)
    items = [_parse_row(row, directory, verdicts) for row in table]
    is_export = any(isinstance(item.call, ExportedCall) for item in items)
    used_columns = (*_INPUT_COLUMNS, *CALL_COLUMNS) if is_export else _INPUT_COLUMNS
    ignored_headings = table.list_ignored_headings({*map(normalize_token, used_columns)})
    return ImportListing(items, ignored_headings=ignored_headings)


def _read_verdicts(path: Path) -> _VerdictsByRecording:
    verdicts = {}
    lines = path.read_bytes().splitlines() if path.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            exported = ExportedVerdict.model_validate_json(line)
        except ValidationError as error:
            raise TableError(f"{path}, line {number}: {describe_errors(error.errors())}") from error
        verdicts[exported.call_id, tuple(exported.legs)] = exported
    return verdicts


def _parse_row(row: Row, directory: Path, verdicts: _VerdictsByRecording) -> ImportItem:
    path, verdict_summary = row.get_first("path"), _parse_verdict_cell(row)
    if not (path or verdict_summary):
        raise row.build_error("the path is empty")
    call = _parse_call(row, is_exported=verdict_summary is not None)
    fields = {name: row.get_first(normalize_token(name)) for name in _ITEM_FIELDS}
    exported = verdicts.get((call.call_id, tuple(call.legs)))
    if verdicts and not exported:
        check_call_id(row.source_location, call.call_id)
    # The table's verdict lacks its timeline, so it is used only if there is no audio to classify.
    verdict = exported.verdict if exported else None if path else verdict_summary
    if path and not (verdict or fields["format"]):
        fields["format"] = get_format_from_name(path) or _infer_capture_format(verdict_summary)
    resolved = {
        "call": call,
        "verdict": verdict,
        "is_compared": exported and exported.is_compared,
        "path": directory / path if path else None,
    }
    return parse_row_fields(row.source_location, ImportItem, fields | resolved)


def _parse_call(row: Row, is_exported: bool) -> NewCall:
    fields: dict[str, object] = {
        name: row.get_first(normalize_token(name)) for name in NewCall.model_fields
    }
    tags = [f"{name}={row.cells[name]}" for name in SHORTHAND_TAG_NAMES if name in row.cells]
    fields["tags"] = [row.cells["tags"], *tags] if "tags" in row.cells else tags
    if is_exported:
        return parse_row_fields(row.source_location, ExportedCall, fields)
    check_call_id(row.source_location, row.get_first("callid") or "")
    return parse_row_fields(row.source_location, NewCall, fields)


def _parse_verdict_cell(row: Row) -> Verdict | None:
    """Returns None unless the cell is JSON: a user's own table may have a `verdict` column too."""
    cell = row.get_first("verdict") or ""
    try:
        return Verdict.model_validate_json(cell) if cell.startswith("{") else None
    except ValidationError as error:
        raise row.build_error(f"verdict: {describe_errors(error.errors())}") from error


def _infer_capture_format(verdict: Verdict | None) -> str | None:
    """Release 0.1.0 exported no `format`, which a capture of Opus without SDP needs."""
    channels = verdict.channels if verdict else []
    is_opus = any(channel.rtp and "opus" in channel.rtp.codec for channel in channels)
    return "opus" if is_opus else None
