"""Reads a table as a spreadsheet or a crowd platform saves it."""

import csv
import io
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from callgrade.domain.survey_tokens import normalize_token
from callgrade.errors import TableError
from callgrade.utils.csv_escaping import unescape_cell

SEPARATORS = ",;\t|"
MAX_HEADER_ROW = 50
_EXPORTED_FEEDBACK_COLUMNS = {"callid", "comment", "sawverdict", "receivedat"}


@dataclass(frozen=True)
class Row:
    """One record."""

    source_location: str
    """The file and the line on which the record starts, for messages."""
    cells: dict[str, str]
    """The cells that are not empty, by normalized column name."""

    def get_first(self, *columns: str) -> str | None:
        """Returns the first of these columns' cells that is not empty."""
        return next((self.cells[name] for name in columns if name in self.cells), None)

    def build_error(self, message: str) -> TableError:
        return TableError(f"{self.source_location}: {message}")


@dataclass(frozen=True)
class Table:
    headings: dict[str, str]
    """Each column's heading as written, by its normalized name."""
    rows: list[Row]
    is_exported_feedback: bool
    """It has the columns of `callgrade export`, whose comments are read verbatim."""

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def list_filled_columns(self) -> list[str]:
        """Returns the normalized names of the columns that have a value in any row."""
        filled_columns = {name for row in self.rows for name in row.cells}
        return [name for name in self.headings if name in filled_columns]

    def list_ignored_headings(self, used_columns: Collection[str]) -> list[str]:
        """Returns the headings of the filled columns that are not in `used_columns`."""
        filled_columns = self.list_filled_columns()
        return [self.headings[name] for name in filled_columns if name not in used_columns]


def read_text(path: Path) -> str:
    """Returns a UTF-8 file's text with its line endings unchanged, or raises TableError."""
    try:
        return path.read_text(encoding="utf-8-sig", newline="")
    except UnicodeDecodeError as error:
        raise TableError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from error
    except OSError as error:
        raise TableError(f"cannot read {path}: {error.strerror}") from error


def read_table(path: Path, is_header: Callable[[Sequence[str]], bool], expected: str) -> Table:
    """Reads the rows below the header, with whichever separator gives a header.

    Args:
        path: A UTF-8 file.
        is_header: Receives a row's normalized cells, and says whether they are the header.
        expected: Describes the header, for the error if there is none.

    Raises:
        TableError: There is no header, or a row is malformed.
    """
    lines = io.StringIO(read_text(path), newline="").readlines()
    for separator in SEPARATORS:
        dialect = {"delimiter": separator, "skipinitialspace": separator != "\t"}
        reader = csv.reader(lines, **dialect)  # type: ignore[arg-type]
        try:
            candidates = islice(reader, MAX_HEADER_ROW)
            header = next((row for row in candidates if is_header(_normalize(row))), None)
        except csv.Error as error:
            raise TableError(f"{path}, row {reader.line_num}: {error}") from error
        if header:
            return _parse_table(path, header, lines, reader.line_num, dialect)
    raise TableError(f"{path}: no header row with {expected}")


def _normalize(cells: Sequence[str]) -> list[str]:
    return [normalize_token(cell) for cell in cells]


def _parse_table(
    path: Path, header: list[str], lines: list[str], first_line: int, dialect: dict[str, Any]
) -> Table:
    headings: dict[str, str] = {}
    for number, (name, heading) in enumerate(zip(_normalize(header), header, strict=True), 1):
        if name in headings:
            raise TableError(f"{path}: two columns are named {name!r}")
        headings[name or f"column {number}"] = heading.strip() or f"column {number}"
    is_exported = headings.keys() >= _EXPORTED_FEEDBACK_COLUMNS
    if is_exported:
        dialect = dialect | {"skipinitialspace": False}

    rows = []
    for source_location, cells in _read_records(path, lines, first_line, dialect):
        if any(cell.strip() for cell in cells[len(header) :]):
            raise TableError(
                f"{source_location}: more cells than headings; quote cells that hold the separator"
            )
        values = {}
        for name, cell in zip(headings, cells, strict=False):
            if text := cell if is_exported and name == "comment" else cell.strip():
                values[name] = unescape_cell(text)
        # The header recurs where two files were concatenated.
        if not all(normalize_token(value) == name for name, value in values.items()):
            rows.append(Row(source_location, values))
    return Table(headings, rows, is_exported)


def _read_records(
    path: Path, lines: list[str], first_line: int, dialect: dict[str, Any]
) -> Iterator[tuple[str, list[str]]]:
    """Yields each record's location and cells, from the line with index `first_line`."""
    reader = csv.reader(lines[first_line:], **dialect)
    start = first_line
    try:
        for cells in reader:
            stop = first_line + reader.line_num
            # The default parser lets an unclosed quote absorb the following rows.
            if stop - start > 1 or stop == len(lines):
                _check_quotes(lines[start:stop], dialect)
            yield f"{path}, row {start + 1}", cells
            start = stop
    except csv.Error as error:
        raise TableError(f"{path}, row {start + 1}: a quote is not closed ({error})") from error


def _check_quotes(record_lines: list[str], dialect: dict[str, Any]) -> None:
    try:
        list(csv.reader(record_lines, strict=True, **dialect))
    except csv.Error:
        # In a record of one line, text after a closing quote is no loss.
        if len(record_lines) > 1 or record_lines[0].count('"') % 2:
            raise
