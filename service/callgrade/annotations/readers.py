"""Reads training annotations from a table, or from Mechanical Turk, Toloka or Label Studio."""

from pathlib import Path

from callgrade.annotations.annotation import Annotation
from callgrade.annotations.annotation_table import (
    RATER_COLUMNS,
    has_clip_column,
    has_label_column,
    parse_annotation_table,
)
from callgrade.annotations.label_studio import is_label_studio_file, read_label_studio
from callgrade.annotations.table_reader import read_table
from callgrade.errors import TableError

__all__ = ["Annotation", "read_annotations"]


def read_annotations(path: Path) -> list[Annotation]:
    """Returns a file's annotations without rejected or cancelled work, or raises TableError."""
    if is_label_studio_file(path):
        return read_label_studio(path).annotations
    table = read_table(
        path,
        lambda columns: has_clip_column(columns) and has_label_column(columns),
        "path and label columns, or those of a crowd export",
    )
    annotations = parse_annotation_table(table, path).annotations
    for annotation in annotations:
        # A crowd worker may skip a question, but a list of labels has no reason to be incomplete.
        is_response = not annotation.cells.keys().isdisjoint([*RATER_COLUMNS, "rating", "comment"])
        if not (annotation.tokens or is_response):
            raise TableError(f"{annotation.source_location}: the label is empty")
    return annotations
