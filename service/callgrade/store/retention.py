"""Deletes calls, on request and by age."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Select, delete, exists, select

from callgrade.errors import NotFoundError
from callgrade.store import daily_counts
from callgrade.store.audio_objects import AudioObjects
from callgrade.store.database import Database
from callgrade.store.run_reports import remove_deleted_raters
from callgrade.store.schema import calls, feedback, recordings
from callgrade.utils.clock import get_utc_now

BATCH_SIZE = 500
FULL_DISK_BATCH_SIZE = 5
"""Small enough that a batch's transaction fits in the reserved space."""


class Retention:
    def __init__(self, database: Database, audio_objects: AudioObjects) -> None:
        self._database, self._audio_objects = database, audio_objects

    def delete_call(self, call_id: str) -> None:
        """Deletes a call's audio, verdicts, tags, counts and feedback.

        Raises:
            NotFoundError: Neither a call nor feedback has this id.
            StoreError: The deletion is incomplete. A retry or `delete_expired` completes it.
        """
        with self._begin_deletion():
            with self._database.begin(writes=True) as connection:
                row_count = self._delete_calls(connection, [call_id])
            remove_deleted_raters(self._database)
        if not row_count:
            raise NotFoundError(f"there is no call {call_id!r}")

    def delete_expired(self, audio_days: float | None, call_days: float | None) -> None:
        """Applies the retention periods, and completes any interrupted deletion.

        Args:
            audio_days: The age at which audio is deleted, from its arrival. None keeps it.
            call_days: The same for whole calls, and for feedback that has no call.
        """
        if audio_days:
            is_expired = recordings.c.received_at < get_utc_now() - timedelta(audio_days)
            query = select(recordings.c.id).where(is_expired, recordings.c.object.is_not(None))
            self._delete_in_batches(query, self._delete_audio)
        if call_days:
            cutoff = get_utc_now() - timedelta(call_days)
            query = select(calls.c.call_id).where(calls.c.received_at < cutoff)
            self._delete_in_batches(query, self._delete_calls)
            is_expired = feedback.c.received_at < cutoff
            is_expired &= ~exists().where(calls.c.call_id == feedback.c.call_id)

            def delete_feedback(connection: Connection, call_ids: Sequence[str]) -> None:
                is_selected = feedback.c.call_id.in_(call_ids)
                connection.execute(delete(feedback).where(is_selected, is_expired))

            self._delete_in_batches(select(feedback.c.call_id).where(is_expired), delete_feedback)
        with self._begin_deletion():
            remove_deleted_raters(self._database)

    @contextmanager
    def _begin_deletion(self) -> Iterator[bool]:
        """Yields whether the disk is full, and then erases what the block has detached."""
        with self._database.use_reserved_space() as is_disk_full:
            try:
                yield is_disk_full
                self._audio_objects.delete_unreferenced_objects()
            finally:
                self._database.truncate_wal()

    def _delete_in_batches(
        self, query: Select[Any], delete_batch: Callable[[Connection, Sequence[Any]], object]
    ) -> None:
        while True:
            with self._begin_deletion() as is_disk_full:
                batch_size = FULL_DISK_BATCH_SIZE if is_disk_full else BATCH_SIZE
                with self._database.begin(writes=True) as connection:
                    keys = connection.scalars(query.limit(batch_size)).all()
                    if not keys:
                        return
                    delete_batch(connection, keys)

    def _delete_audio(self, connection: Connection, recording_ids: Sequence[int]) -> None:
        self._audio_objects.mark_for_deletion(connection, recordings.c.id.in_(recording_ids))

    def _delete_calls(self, connection: Connection, call_ids: Sequence[str]) -> int:
        """Returns the number of call and feedback rows that were deleted."""
        query = select(calls.c.id).where(calls.c.call_id.in_(call_ids)).with_for_update()
        row_ids = connection.scalars(query).all()
        old_counts = daily_counts.count_calls(connection, row_ids)
        self._audio_objects.mark_for_deletion(connection, recordings.c.call.in_(row_ids))
        result = connection.execute(delete(feedback).where(feedback.c.call_id.in_(call_ids)))
        connection.execute(delete(calls).where(calls.c.id.in_(row_ids)))
        daily_counts.update_counts(self._database, connection, old_counts, {})
        return len(row_ids) + result.rowcount
