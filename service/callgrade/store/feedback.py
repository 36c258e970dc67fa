"""Stores and reads feedback."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto
from itertools import batched
from typing import Any

from sqlalchemy import ColumnElement, exists, select, tuple_

from callgrade.domain.feedback import Feedback, StoredFeedback
from callgrade.store.database import Database
from callgrade.store.schema import calls, feedback, recordings
from callgrade.utils.clock import get_utc_now

BATCH_SIZE = 500
"""Rows in one transaction. A longer write would delay uploads on SQLite."""
MAX_REPLACED_HASH_COUNT = 32

Values = dict[str, Any]


@dataclass(frozen=True)
class DatedFeedback:
    """Feedback that may be older than what is stored. Without a time, it is the newest."""

    feedback: Feedback
    received_at: datetime | None = None
    """When it first arrived, if its file says so."""
    file_modified_at: datetime | None = None
    """Otherwise, the latest time at which it can have been given."""


class WriteOutcome(Enum):
    STORED = auto()
    UNCHANGED = auto()
    OUTDATED = auto()
    """The rater has newer stored feedback."""


class FeedbackRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, items: Iterable[Feedback]) -> None:
        """Stores feedback that was given just now. An unchanged retry keeps its time."""
        self.merge(map(DatedFeedback, items))

    def merge(self, items: Iterable[DatedFeedback]) -> Counter[WriteOutcome]:
        """Stores each item unless a newer one has its deduplication key. Repeating it is safe."""
        outcomes = Counter[WriteOutcome]()
        for batch in batched(items, BATCH_SIZE, strict=False):
            outcomes.update(self._merge_batch(batch))
        return outcomes

    def list_for_call(self, call_id: str) -> list[StoredFeedback]:
        """Returns a call's feedback, newest first."""
        return self._list_matching(feedback.c.call_id == call_id)

    def list_with_audio(self) -> list[StoredFeedback]:
        """Returns the feedback on calls whose audio is stored, newest first."""
        return self._list_matching(
            exists().where(
                calls.c.call_id == feedback.c.call_id,
                recordings.c.call == calls.c.id,
                recordings.c.object.is_not(None),
            )
        )

    def iter_all(self) -> Iterator[StoredFeedback]:
        """Yields all feedback, oldest first. A row that is replaced meanwhile may come twice."""
        return self._iter_matching()

    def _list_matching(self, condition: ColumnElement[bool]) -> list[StoredFeedback]:
        return list(self._iter_matching(condition))[::-1]

    def _iter_matching(self, *conditions: ColumnElement[bool]) -> Iterator[StoredFeedback]:
        """Reads a page at a time, so that a slow consumer holds no transaction open.

        The order is oldest first: a replaced row gets a later time, so it cannot be missed.
        """
        sort_key = feedback.c.received_at, feedback.c.call_id, feedback.c.slot
        first_page = select(feedback).where(*conditions).order_by(*sort_key).limit(BATCH_SIZE)
        query = first_page
        while True:
            with self._database.begin() as connection:
                rows = connection.execute(query).mappings().all()
            for row in rows:
                fields = {name: row[name] for name in StoredFeedback.model_fields}
                yield StoredFeedback.model_construct(**fields)
            if len(rows) < BATCH_SIZE:
                return
            last_key = tuple(rows[-1][column.name] for column in sort_key)
            query = first_page.where(sort_key[0] >= last_key[0], tuple_(*sort_key) > last_key)

    def _merge_batch(self, items: Sequence[DatedFeedback]) -> list[WriteOutcome]:
        start = get_utc_now()
        # Distinct times keep the order of the items.
        new_rows = [
            _build_row(item, start + timedelta(microseconds=index))
            for index, item in enumerate(items)
        ]
        query = select(feedback).where(
            feedback.c.call_id.in_({row["call_id"] for row in new_rows}),
            feedback.c.slot.in_({row["slot"] for row in new_rows}),
        )
        upsert = self._database.build_upsert(feedback)
        upsert = upsert.on_conflict_do_update(
            index_elements=["call_id", "slot"],
            set_={column.name: upsert.excluded[column.name] for column in feedback.c},
        )
        outcomes, changed_rows = [], {}
        with self._database.begin(writes=True) as connection:
            stored_rows = {
                (row.call_id, row.slot): row._asdict()
                for row in connection.execute(query.with_for_update())
            }
            for item, row in zip(items, new_rows, strict=True):
                key = row["call_id"], row["slot"]
                stored = stored_rows.get(key)
                outcomes.append(_compare_with_stored(item, row, stored))
                if outcomes[-1] is WriteOutcome.STORED:
                    row["replaced_hashes"] = _list_replaced_hashes(stored) if stored else None
                    stored_rows[key] = changed_rows[key] = row
            if changed_rows:  # in key order, so that two writers cannot deadlock
                connection.execute(upsert, [changed_rows[key] for key in sorted(changed_rows)])
        return outcomes


def _build_row(item: DatedFeedback, now: datetime) -> Values:
    return {name: getattr(item.feedback, name) for name in Feedback.model_fields} | {
        "slot": item.feedback.compute_deduplication_key(),
        "received_at": item.received_at or now,
        "answered_at": item.received_at or min(item.file_modified_at or now, now),
    }


def _compare_with_stored(item: DatedFeedback, row: Values, stored: Values | None) -> WriteOutcome:
    if stored is None:
        return WriteOutcome.STORED
    if all(stored[name] == row[name] for name in Feedback.model_fields):
        return WriteOutcome.UNCHANGED
    if not (item.received_at or item.file_modified_at):
        return WriteOutcome.STORED
    if row["answered_at"] < (stored["answered_at"] or stored["received_at"]):
        return WriteOutcome.OUTDATED
    # A copy of an old file has a new modification time, but its feedback was already replaced.
    was_replaced = item.feedback.compute_content_hash() in (stored["replaced_hashes"] or [])
    return WriteOutcome.OUTDATED if was_replaced and not item.received_at else WriteOutcome.STORED


def _list_replaced_hashes(stored: Values) -> list[str]:
    replaced = Feedback.model_construct(**{name: stored[name] for name in Feedback.model_fields})
    hashes = [*(stored["replaced_hashes"] or []), replaced.compute_content_hash()]
    return hashes[-MAX_REPLACED_HASH_COUNT:]
