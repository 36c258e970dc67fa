"""Stores the feedback of an import, and reports what became of every row and column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from callgrade.annotations.annotation import Annotation
from callgrade.annotations.clip_resolver import ClipResolver
from callgrade.annotations.feedback_reader import FeedbackFile, FeedbackRow, LegResolver
from callgrade.application.import_listing import ImportItem
from callgrade.errors import TableError
from callgrade.store import Store
from callgrade.store.feedback import DatedFeedback, WriteOutcome

FILE_CLOCK_RESOLUTION = timedelta(milliseconds=20)
"""How far a file's modification time may lag behind the system clock."""


@dataclass(frozen=True)
class FeedbackImportReport:
    file: FeedbackFile
    outcomes: Counter[WriteOutcome]
    rows_without_call: list[FeedbackRow]
    """They are stored, because feedback may arrive before its call."""
    rows_without_leg: list[FeedbackRow]
    unknown_labels: Counter[str]


def build_leg_resolver(directory: Path, items: Sequence[ImportItem]) -> LegResolver:
    """Returns a function that finds the call and leg of one of the directory's recordings."""
    clip_resolver = ClipResolver(directory)
    calls_by_path = {item.path.resolve(): item.call for item in items if item.path}

    def resolve_leg(annotation: Annotation) -> tuple[str, str | None]:
        if not (call := calls_by_path.get(clip_resolver.resolve(annotation))):
            raise TableError(
                f"{annotation.source_location}: {annotation.clip!r} is not among the calls"
            )
        return call.call_id, call.legs[0] if len(call.legs) == 1 else None

    return resolve_leg


def import_feedback(store: Store, file: FeedbackFile) -> FeedbackImportReport:
    """Stores a file's rows, except where the rater has a newer stored answer."""
    modified_at = datetime.fromtimestamp(file.path.stat().st_mtime, UTC) + FILE_CLOCK_RESOLUTION
    outcomes = store.feedback.merge(
        DatedFeedback(row.feedback, row.received_at, modified_at) for row in file.rows
    )
    legs_by_call = store.calls.find_legs({row.feedback.call_id for row in file.rows})
    rows_without_call, rows_without_leg = [], []
    for row in file.rows:
        if (legs := legs_by_call.get(row.feedback.call_id)) is None:
            rows_without_call.append(row)
        elif row.feedback.leg not in (None, *legs):
            rows_without_leg.append(row)
    unknown_labels = Counter(token for row in file.rows for token in row.feedback.unknown_labels)
    return FeedbackImportReport(file, outcomes, rows_without_call, rows_without_leg, unknown_labels)
