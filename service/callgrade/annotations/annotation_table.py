"""Finds the annotations in a plain table, or in a Mechanical Turk or Toloka export."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from callgrade.annotations.annotation import Annotation, AnnotationFile
from callgrade.annotations.table_reader import Row, Table
from callgrade.audio.formats import is_recording_name
from callgrade.domain.survey_tokens import is_known_token, map_tokens_to_labels, split_tokens
from callgrade.errors import TableError

PATH_COLUMNS = ("path", "file", "filename", "clip", "audio", "task")
CALL_ID_COLUMNS = ("callid", "callsid")
CLIP_COLUMNS = (*PATH_COLUMNS, *CALL_ID_COLUMNS)
LABEL_COLUMNS = ("label", "labels", "choice", "issue", "issues", "qualityissues")
RATER_COLUMNS = ("rater", "worker", "workerid", "assignment:workerid", "annotator")
STATUS_COLUMNS = ("assignmentstatus", "assignment:status")
INPUT_PREFIXES, OUTPUT_PREFIXES = ("input.", "input:"), ("answer.", "output:")
REJECTED_STATUSES = {"rejected", "skipped", "expired", "cancelled", "canceled"}
TRUE_VALUES = {"true", "yes", "y", "1", "1.0", "on", "x"}
FALSE_VALUES = {"false", "no", "n", "0", "0.0", "off"}


def has_clip_column(columns: Sequence[str]) -> bool:
    return any(name in CLIP_COLUMNS or name.startswith(INPUT_PREFIXES) for name in columns)


def has_label_column(columns: Sequence[str]) -> bool:
    return any(name in LABEL_COLUMNS or name.startswith(OUTPUT_PREFIXES) for name in columns)


def parse_annotation_table(
    table: Table, path: Path, clip_column_names: Sequence[str] = CLIP_COLUMNS
) -> AnnotationFile:
    """Returns an annotation for each row that was not rejected.

    Args:
        table: The rows.
        path: The table's file, for messages.
        clip_column_names: The first of these that the table has names the clip.

    Raises:
        TableError: A row is invalid, or two columns could name the clip.
    """
    rows = [row for row in table if not _is_rejected(row)]
    columns = table.list_filled_columns()
    clip_columns = [name for name in clip_column_names if name in columns][:1]
    clip_columns = clip_columns or _find_by_content(
        rows, columns, INPUT_PREFIXES, is_recording_name
    )
    if len(clip_columns) > 1:
        raise TableError(
            f"{path}: both {clip_columns[0]} and {clip_columns[1]} name recordings; remove one"
        )
    checkbox_tokens = {name: token for name in columns if (token := _parse_checkbox_name(name))}
    label_columns = [name for name in LABEL_COLUMNS if name in columns]
    label_columns = label_columns or _find_by_content(rows, columns, OUTPUT_PREFIXES, _has_token)
    if not (label_columns or checkbox_tokens):  # so that the error names the unknown label
        label_columns = [name for name in columns if name.startswith(OUTPUT_PREFIXES)]
    is_from_crowd = clip_columns == ["task"] or any(
        name.startswith(INPUT_PREFIXES) for name in columns
    )

    annotations = []
    for row in rows:
        if not (clip := row.get_first(*clip_columns)):
            raise row.build_error("no recording is named")
        tokens: list[str] = []
        for name in label_columns:
            tokens += [
                token for token in _split_cell(row.cells.get(name, "")) if token not in tokens
            ]
        tokens += [token for name, token in checkbox_tokens.items() if _is_selected(row, name)]
        annotations.append(
            Annotation(
                source_location=row.source_location,
                clip=clip,
                tokens=tokens,
                rater=row.get_first(*RATER_COLUMNS),
                trusted=_is_selected(row, "trusted"),
                group=row.get_first("group"),
                split=row.get_first("split"),
                is_from_crowd=is_from_crowd,
                cells=row.cells,
            )
        )
    rater_columns = [name for name in RATER_COLUMNS if name in columns][:1]
    used_columns = [*clip_columns, *label_columns, *checkbox_tokens, *rater_columns]
    return AnnotationFile(
        annotations,
        rejected_count=len(table.rows) - len(rows),
        used_columns=frozenset([*used_columns, *STATUS_COLUMNS, "trusted"]),
    )


def _is_rejected(row: Row) -> bool:
    return (row.get_first(*STATUS_COLUMNS) or "").lower() in REJECTED_STATUSES


def _find_by_content(
    rows: list[Row], columns: list[str], prefixes: tuple[str, ...], matches: Callable[[str], bool]
) -> list[str]:
    """Returns the columns with one of `prefixes` in which most of the cells match.

    A crowd task names its own columns, so the names do not say what they hold.
    """
    found = []
    for name in columns:
        if name.startswith(prefixes) and "comment" not in name:
            cells = [row.cells[name] for row in rows if name in row.cells]
            if 2 * sum(map(matches, cells)) > len(cells):
                found.append(name)
    return found


def _has_token(cell: str) -> bool:
    return any(map(is_known_token, _split_cell(cell)))


def _split_cell(cell: str) -> list[str]:
    return split_tokens(cell.removeprefix('{"choices":'))  # Label Studio's CSV for several choices


def _parse_checkbox_name(column: str) -> str | None:
    """Returns the token in a name such as `Answer.low_volume.on`, whose cells are booleans."""
    parts = re.split(r"[.:]", column)[1:] if column.startswith(OUTPUT_PREFIXES) else []
    return next((part for part in parts if map_tokens_to_labels([part])), None)


def _is_selected(row: Row, column: str) -> bool:
    cell = row.cells.get(column, "no").lower()
    if cell not in TRUE_VALUES | FALSE_VALUES and not is_known_token(cell):
        raise row.build_error(f"{column} must be true or false, not {cell!r}")
    return cell not in FALSE_VALUES
