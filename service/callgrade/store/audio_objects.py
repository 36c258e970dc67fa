"""The life cycle of stored audio.

An object is listed as unreferenced before it is written, until a recording claims it, and again
from its recording's deletion until it is gone. A crash therefore leaks no object.
"""

import uuid
from contextlib import AbstractContextManager, suppress
from datetime import timedelta
from itertools import batched
from typing import BinaryIO

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from callgrade.errors import StoreError
from callgrade.store.database import Database
from callgrade.store.object_storage import ObjectStorage, ReserveSpace
from callgrade.store.schema import clips, recordings, unreferenced_objects
from callgrade.utils.clock import get_utc_now

MAX_UPLOAD_DURATION = timedelta(hours=1)
DELETE_BATCH_SIZE = 100


class AudioObjects:
    def __init__(self, database: Database, storage: ObjectStorage) -> None:
        self._database, self._storage = database, storage

    def open(
        self, key: str, reserve_space: ReserveSpace | None
    ) -> AbstractContextManager[BinaryIO]:
        return self._storage.open(key, reserve_space)

    def upload(self, file: BinaryIO) -> str:
        """Writes an unreferenced object, and returns the key to pass to `claim` or `discard`."""
        name = uuid.uuid4().hex
        key = f"audio/{name[:2]}/{name}"
        with self._database.begin(writes=True) as connection:
            row = {"object": key, "delete_after": get_utc_now() + MAX_UPLOAD_DURATION}
            connection.execute(insert(unreferenced_objects), row)
        try:
            self._storage.put(key, file)
        except BaseException:
            self.discard(key)
            raise
        return key

    def claim(self, connection: Connection, key: str) -> None:
        """Marks an uploaded object as referenced, in the transaction that references it."""
        is_current = unreferenced_objects.c.delete_after > get_utc_now()
        statement = delete(unreferenced_objects).filter_by(object=key).where(is_current)
        if not connection.execute(statement).rowcount:
            raise StoreError(f"storing the audio took longer than {MAX_UPLOAD_DURATION}")

    def discard(self, key: str) -> None:
        """Deletes an uploaded object unless it was claimed. Garbage collection retries."""
        with suppress(StoreError):
            # The row lock waits for a commit that timed out on the client but may yet succeed.
            query = select(unreferenced_objects).filter_by(object=key).with_for_update()
            with self._database.begin() as connection:
                is_unreferenced = connection.scalar(query) is not None
            if is_unreferenced:
                self._delete_objects((key,))

    def mark_for_deletion(self, connection: Connection, condition: ColumnElement[bool]) -> None:
        """Detaches the audio of the recordings that match `condition`, and dequeues their legs."""
        has_audio = condition & recordings.c.object.is_not(None)
        keys = connection.scalars(select(recordings.c.object).where(has_audio).with_for_update())
        if rows := [{"object": key, "delete_after": get_utc_now()} for key in keys]:
            connection.execute(insert(unreferenced_objects), rows)
            recording_ids = select(recordings.c.id).where(has_audio)
            connection.execute(delete(clips).where(clips.c.recording.in_(recording_ids)))
            connection.execute(update(recordings).where(has_audio).values(object=None))

    def delete_unreferenced_objects(self) -> None:
        """Collects garbage: detached objects, and uploads that were never claimed."""
        is_due = unreferenced_objects.c.delete_after <= get_utc_now()
        query = select(unreferenced_objects.c.object).where(is_due)
        with self._database.begin() as connection:
            keys = connection.scalars(query).all()
        for batch in batched(keys, DELETE_BATCH_SIZE, strict=False):
            self._delete_objects(batch)

    def _delete_objects(self, keys: tuple[str, ...]) -> None:
        for key in keys:
            self._storage.delete(key)
        with self._database.begin(writes=True) as connection:
            is_deleted = unreferenced_objects.c.object.in_(keys)
            connection.execute(delete(unreferenced_objects).where(is_deleted))
