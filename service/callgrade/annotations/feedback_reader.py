"""Reads feedback from a survey table or a crowd export, and accounts for every row."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from callgrade.annotations.annotation import Annotation
from callgrade.annotations.annotation_table import (
    CALL_ID_COLUMNS,
    PATH_COLUMNS,
    has_clip_column,
    has_label_column,
    parse_annotation_table,
)
from callgrade.annotations.label_studio import is_label_studio_file, read_label_studio
from callgrade.annotations.table_reader import read_table
from callgrade.audio.formats import is_recording_name
from callgrade.domain.feedback import Feedback, FeedbackSource
from callgrade.domain.labels import Label
from callgrade.domain.timestamps import Timestamp
from callgrade.domain.validation import StrictModel, parse_model
from callgrade.errors import RequestError, TableError

COLUMNS_BY_FIELD = {
    "leg": ("leg",),
    "rating": ("rating", "stars", "callscore"),
    "comment": ("comment", "comments"),
    "source": ("source",),
    "saw_verdict": ("sawverdict",),
}
_RECEIVED_AT_COLUMN = "receivedat"
_SCIENTIFIC_NOTATION = re.compile(r"\d([.,]\d+)?[eE]\+\d+")

LegResolver = Callable[[Annotation], tuple[str, str | None]]
"""Returns the call id and the leg of the recording that an annotation names."""


@dataclass(frozen=True)
class FeedbackRow:
    source_location: str
    feedback: Feedback
    received_at: datetime | None


@dataclass
class FeedbackFile:
    """A file's feedback, and what became of the rest of its content."""

    path: Path
    rows: list[FeedbackRow] = field(default_factory=list)
    """In the order of the file, with one row for each call and deduplication key."""
    ignored_headings: list[str] = field(default_factory=list)
    skipped_counts: Counter[str] = field(default_factory=Counter)
    """The number of rows that are not feedback of their own, by the reason."""


class _RowTime(StrictModel):
    received_at: Timestamp | None = None


def read_feedback_file(
    path: Path, source: FeedbackSource | None, resolve_leg: LegResolver | None
) -> FeedbackFile:
    """Reads a whole file.

    Args:
        path: A table, or Label Studio's JSON export.
        source: The source of rows that state none. None infers it from the kind of file.
        resolve_leg: For rows that name a recording. With None, the name is the call id.

    Raises:
        TableError: A row is invalid or ambiguous. The message names the row.
    """
    result, field_columns, is_exported = FeedbackFile(path), {}, False
    if is_label_studio_file(path):
        parsed = read_label_studio(path)
        result.ignored_headings = parsed.ignored_questions
    else:
        table = read_table(path, _is_header, "call_id and labels, rating or comment columns")
        parsed = parse_annotation_table(table, path, (*CALL_ID_COLUMNS, *PATH_COLUMNS))
        field_columns = _select_field_columns(table.list_filled_columns())
        used_columns = {*parsed.used_columns, *field_columns.values(), _RECEIVED_AT_COLUMN}
        result.ignored_headings = table.list_ignored_headings(used_columns)
        # An export may hold any id. A spreadsheet that has saved it writes TRUE and FALSE.
        is_exported = table.is_exported_feedback and all(
            row.get_first("sawverdict") in ("True", "False") for row in table
        )
    result.skipped_counts["rejected or cancelled"] = parsed.rejected_count

    rows_by_key: dict[tuple[str, str], FeedbackRow] = {}
    for annotation in parsed.annotations:
        if (row := _parse_row(annotation, field_columns, source, resolve_leg)) is None:
            result.skipped_counts["without labels, a rating or a comment"] += 1
            continue
        if not is_exported:
            check_call_id(row.source_location, row.feedback.call_id)
        key = row.feedback.call_id, row.feedback.compute_deduplication_key()
        if earlier_row := rows_by_key.get(key):
            row, reason = _combine_rows(earlier_row, row, annotation.is_from_crowd)
            result.skipped_counts[reason] += 1
        rows_by_key[key] = row
    result.rows = list(rows_by_key.values())
    return result


def check_call_id(source_location: str, call_id: str) -> None:
    """Raises TableError for an id that a spreadsheet has rounded, such as 1.74E+09."""
    if _SCIENTIFIC_NOTATION.fullmatch(call_id):
        raise TableError(
            f"{source_location}: the call id {call_id} was rounded by a spreadsheet; "
            "export the file again with that column formatted as text"
        )


def parse_row_fields[Model: StrictModel](
    source_location: str, model: type[Model], fields: Mapping[str, Any]
) -> Model:
    """Validates the fields that are not None, and raises TableError with the row's location."""
    try:
        return parse_model(
            model, {name: value for name, value in fields.items() if value is not None}
        )
    except RequestError as error:
        raise TableError(f"{source_location}: {error}") from error


def _is_header(columns: Sequence[str]) -> bool:
    content_columns = {*COLUMNS_BY_FIELD["rating"], *COLUMNS_BY_FIELD["comment"]}
    has_content = has_label_column(columns) or not content_columns.isdisjoint(columns)
    return has_clip_column(columns) and has_content


def _select_field_columns(columns: list[str]) -> dict[str, str]:
    """Returns, for each field, the first of its column names that is in `columns`."""
    selected = {}
    for field_name, names in COLUMNS_BY_FIELD.items():
        if present_names := [name for name in names if name in columns]:
            selected[field_name] = present_names[0]
    return selected


def _parse_row(
    annotation: Annotation,
    field_columns: dict[str, str],
    source: FeedbackSource | None,
    resolve_leg: LegResolver | None,
) -> FeedbackRow | None:
    """Returns None for a row that holds no answer."""
    location, cells = annotation.source_location, annotation.cells
    fields: dict[str, Any] = {
        "call_id": annotation.clip,
        "labels": annotation.tokens,
        "rater": annotation.rater,
        "source": source,
    }
    if annotation.is_from_crowd:  # a task has a fixed set of choices, so another is a mistake
        annotation.check_tokens()
        fields["source"] = source or "crowd"
    if annotation.trusted:
        fields["source"] = "expert"
    if (
        resolve_leg
        and is_recording_name(annotation.clip)
        and cells.keys().isdisjoint(CALL_ID_COLUMNS)
    ):
        fields["call_id"], fields["leg"] = resolve_leg(annotation)
    fields |= {name: cells[column] for name, column in field_columns.items() if column in cells}
    if not (annotation.tokens or "rating" in fields or "comment" in fields):
        return None
    row_time = parse_row_fields(location, _RowTime, {"received_at": cells.get(_RECEIVED_AT_COLUMN)})
    return FeedbackRow(location, parse_row_fields(location, Feedback, fields), row_time.received_at)


def _combine_rows(
    first: FeedbackRow, second: FeedbackRow, is_from_crowd: bool
) -> tuple[FeedbackRow, str]:
    """Returns the one row that stands for two with the same key, and what became of the other."""
    superseded = "replaced by the same rater's later row"
    if first.feedback == second.feedback:
        return second, "identical to another row"
    if first.received_at and second.received_at and first.received_at != second.received_at:
        return first if first.received_at > second.received_at else second, superseded
    if is_from_crowd:  # crowd platforms export in the order of submission
        return second, superseded

    # A survey tool may write one row for each selected issue.
    first_fields, second_fields = dict(first.feedback), dict(second.feedback)
    fields = {name: first_fields[name] or second_fields[name] for name in first_fields}
    fields["labels"] = list(dict.fromkeys(first.feedback.labels + second.feedback.labels))
    conflicts = [
        name for name in ("rating", "comment") if second_fields[name] not in (None, fields[name])
    ]
    conflicts += [
        name for name in ("leg", "saw_verdict") if first_fields[name] != second_fields[name]
    ]
    classes = {*first.feedback.classes, *second.feedback.classes}
    if Label.NO_IMPAIRMENT in classes and len(classes) > 1:
        conflicts.append("labels")
    if conflicts:
        raise TableError(
            f"{second.source_location}: the same rater answered for this call in "
            f"{first.source_location}, with a different {conflicts[0]}; "
            "remove one row, or add a received_at column"
        )
    merged = parse_row_fields(second.source_location, Feedback, fields)
    return replace(first, feedback=merged), "merged with the same rater's other row"
