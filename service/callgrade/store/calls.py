"""Stores and reads calls."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import batched
from typing import Any, BinaryIO

from sqlalchemy import Connection, Row, insert, select, update

from callgrade.audio.audio_file import AudioFile
from callgrade.domain.calls import MAX_LEG_COUNT, MAX_TAG_COUNT, Call, NewCall, Recording
from callgrade.domain.verdict import Verdict
from callgrade.errors import ConflictError, NotFoundError, RequestError, StoreError
from callgrade.store.audio_objects import AudioObjects
from callgrade.store.database import Database
from callgrade.store.labelling_queue import enqueue_legs, requeue_legs
from callgrade.store.object_storage import ReserveSpace
from callgrade.store.schema import calls, recordings, tags
from callgrade.store.search_index import summarize_verdict, update_search_index
from callgrade.utils.clock import get_utc_now

PAGE_SIZE = 500


@dataclass(frozen=True)
class StoredCall:
    """A call's rows."""

    call_id: str
    started_at: datetime
    tags: dict[str, str]
    recordings: list[Recording]

    def to_call(self) -> Call:
        return Call.from_recordings(self.call_id, self.started_at, self.tags, self.recordings)


@dataclass(frozen=True)
class AddResult:
    call: StoredCall
    recording: Recording
    """The recording that was added, or the stored one that it duplicates."""
    is_new: bool


def build_recording(
    call: NewCall, verdict: Verdict, audio: AudioFile, received_at: datetime | None = None
) -> Recording:
    """Describes a file that is not stored yet. Legs that `call` does not name are numbered."""
    audio.file.seek(0)
    legs = call.legs or [str(channel.channel) for channel in verdict.channels]
    return Recording(
        legs=legs if verdict.channels else [],  # a capture of a call without media has none
        sha256=hashlib.file_digest(audio.file, "sha256").hexdigest(),  # type: ignore[call-overload]
        object=None,
        format=audio.format,
        sample_rate=audio.sample_rate,
        received_at=received_at or get_utc_now(),
        verdict=verdict,
    )


class CallRepository:
    def __init__(self, database: Database, audio_objects: AudioObjects) -> None:
        self._database, self._audio_objects = database, audio_objects

    def add(
        self, call: NewCall, verdict: Verdict, audio: AudioFile, may_overwrite: bool = True
    ) -> AddResult:
        """Adds a file's legs to a call: `upload_audio`, and then `commit`."""
        recording = build_recording(call, verdict, audio)
        recording = self.upload_audio(
            call, recording, audio.file, self.find_recordings(call.call_id)
        )
        return self.commit(call, recording, may_overwrite)

    def upload_audio(
        self,
        call: NewCall,
        recording: Recording,
        file: BinaryIO,
        stored_recordings: list[Recording],
    ) -> Recording:
        """Returns `recording` with its object's key, to pass to `commit` or `discard_audio`.

        Nothing is uploaded if `keep_audio` is false, or for a duplicate of a stored recording.
        """
        if not call.keep_audio or any(map(recording.is_duplicate_of, stored_recordings)):
            return recording
        return recording.model_copy(update={"object": self._audio_objects.upload(file)})

    def discard_audio(self, recording: Recording) -> None:
        """Deletes the object that `upload_audio` wrote, unless it was committed."""
        if recording.object:
            self._audio_objects.discard(recording.object)

    def commit(
        self,
        call: NewCall,
        recording: Recording,
        may_overwrite: bool = True,
        replaces: Recording | None = None,
    ) -> AddResult:
        """Stores a recording, with the call's tags, counts and queue entries, in one transaction.

        A duplicate changes nothing, except that `keep_audio` false deletes its stored audio.

        Args:
            call: The fields that were sent with the recording.
            recording: The result of `upload_audio`, or a recording without audio.
            may_overwrite: Whether `call` may change the tags and the date of an existing call.
            replaces: A stored recording of the same legs, which this one supersedes.

        Raises:
            ConflictError: A leg of the same name has other audio.
            RequestError: The legs do not match the channels, or the call exceeds a limit.
        """
        try:
            _validate_legs(recording)
            with self._database.begin(writes=True) as connection:
                result = self._insert(connection, call, recording, may_overwrite, replaces)
        except BaseException:
            self.discard_audio(recording)
            raise
        if not result.is_new:
            self.discard_audio(recording)
        if replaces:
            with suppress(StoreError):  # periodic garbage collection retries
                self._audio_objects.delete_unreferenced_objects()
        elif not (call.keep_audio or result.is_new):
            self._audio_objects.delete_unreferenced_objects()
        return result

    def store_comparison(
        self, call_id: str, expected: Sequence[Recording], verdicts: Sequence[Verdict]
    ) -> bool:
        """Stores the verdicts of a joint analysis, if the recordings are still `expected`."""
        query = select(calls).filter_by(call_id=call_id).with_for_update()
        with self._database.begin(writes=True) as connection:
            rows = connection.execute(query).all()
            if not rows or _read_calls(connection, rows)[0].recordings != list(expected):
                return False
            for recording, verdict in zip(expected, verdicts, strict=True):
                recording_id = _find_recording_id(connection, rows[0].id, recording.legs)
                values = {"verdict": verdict.model_dump_json(), "is_compared": True}
                connection.execute(update(recordings).filter_by(id=recording_id), values)
                updated = recording.model_copy(update={"verdict": verdict})
                requeue_legs(connection, recording_id, updated)
            [stored] = _read_calls(connection, rows)
            update_search_index(self._database, connection, rows[0].id, stored.to_call(), False)
        return True

    def get(self, call_id: str) -> Call:
        """Returns a call's joined verdict, and raises NotFoundError if it is not stored."""
        return self._get_stored_call(call_id).to_call()

    def list_recordings(self, call_id: str) -> list[Recording]:
        """Returns a call's recordings, oldest first, and raises NotFoundError if it has none."""
        return self._get_stored_call(call_id).recordings

    def find_recordings(self, call_id: str) -> list[Recording]:
        """Returns a call's recordings, or an empty list if the call is not stored."""
        query = select(recordings).join(calls).where(calls.c.call_id == call_id)
        with self._database.begin() as connection:
            return list(map(_parse_recording, connection.execute(query.order_by(recordings.c.id))))

    def find_legs(self, call_ids: Iterable[str]) -> dict[str, list[str]]:
        """Returns the names of the legs of each of these calls that is stored."""
        legs_by_call = defaultdict[str, list[str]](list)
        query = select(calls.c.call_id, recordings.c.legs).join(recordings)
        for batch in batched(call_ids, PAGE_SIZE, strict=False):
            with self._database.begin() as connection:
                for call_id, legs in connection.execute(query.where(calls.c.call_id.in_(batch))):
                    legs_by_call[call_id] += legs
        return dict(legs_by_call)

    def iter_all(self) -> Iterator[StoredCall]:
        """Yields every call in the order of arrival, with one short transaction for each page."""
        query = select(calls).order_by(calls.c.id).limit(PAGE_SIZE)
        last_id = 0
        while True:
            with self._database.begin() as connection:
                rows = connection.execute(query.where(calls.c.id > last_id)).all()
                page = _read_calls(connection, rows)
            if not rows:
                return
            yield from (call for call in page if call.recordings)
            last_id = rows[-1].id

    def open_audio(
        self, recording: Recording, reserve_space: ReserveSpace | None = None
    ) -> AbstractContextManager[BinaryIO]:
        """Opens the uploaded file as `ObjectStorage.open` does, or raises NotFoundError."""
        if recording.object is None:
            raise NotFoundError("this leg's audio was not stored, or has expired")
        return self._audio_objects.open(recording.object, reserve_space)

    def _get_stored_call(self, call_id: str) -> StoredCall:
        with self._database.begin() as connection:
            rows = connection.execute(select(calls).filter_by(call_id=call_id)).all()
            for call in _read_calls(connection, rows):
                if call.recordings:  # empty if it was deleted after its row was read
                    return call
        raise NotFoundError(f"there is no call {call_id!r}")

    def _insert(
        self,
        connection: Connection,
        call: NewCall,
        recording: Recording,
        may_overwrite: bool,
        replaces: Recording | None,
    ) -> AddResult:
        row = self._lock_call(connection, call, recording)
        [stored] = _read_calls(connection, [row])
        others = [other for other in stored.recordings if other != replaces]
        if any(map(recording.is_duplicate_of, others)):
            return self._handle_duplicate(connection, row, call, recording)

        updated = _merge_call(stored, call, recording, may_overwrite, replaces)
        values = dict(recording, call=row.id, verdict=recording.verdict.model_dump_json())
        if replaces and replaces in stored.recordings:
            recording_id = _find_recording_id(connection, row.id, replaces.legs)
            self._audio_objects.mark_for_deletion(connection, recordings.c.id == recording_id)
            connection.execute(update(recordings).filter_by(id=recording_id), values)
        else:
            statement = insert(recordings).returning(recordings.c.id)
            recording_id = connection.execute(statement, values).scalar_one()
        if recording.object:
            self._audio_objects.claim(connection, recording.object)
            enqueue_legs(connection, recording_id, call.call_id, recording)

        is_new_call = not stored.recordings
        update_search_index(self._database, connection, row.id, updated.to_call(), is_new_call)
        return AddResult(updated, recording, is_new=True)

    def _lock_call(self, connection: Connection, call: NewCall, recording: Recording) -> Row[Any]:
        """Inserts the call's row if it is new, and locks it against concurrent legs."""
        statement = self._database.build_upsert(calls).on_conflict_do_update(
            index_elements=["call_id"], set_={"call_id": calls.c.call_id}
        )
        values = {
            "call_id": call.call_id,
            "started_at": call.started_at or recording.received_at,
            "received_at": recording.received_at,
            **summarize_verdict(recording.verdict),
        }
        return connection.execute(statement.returning(calls), values).one()

    def _handle_duplicate(
        self, connection: Connection, row: Row[Any], call: NewCall, recording: Recording
    ) -> AddResult:
        if not call.keep_audio:
            recording_id = _find_recording_id(connection, row.id, recording.legs)
            self._audio_objects.mark_for_deletion(connection, recordings.c.id == recording_id)
        [stored] = _read_calls(connection, [row])
        original = next(filter(recording.is_duplicate_of, stored.recordings))
        return AddResult(stored, original, is_new=False)


def _validate_legs(recording: Recording) -> None:
    channel_count = len(recording.verdict.channels)
    if not (channel_count or recording.verdict.findings):
        raise RequestError("the capture holds DTMF events and no audio, so it has no leg to store")
    if not len(recording.legs) == len(set(recording.legs)) == channel_count:
        raise RequestError(f"legs: expected {channel_count} different names, one for each channel")


def _merge_call(
    stored: StoredCall,
    call: NewCall,
    recording: Recording,
    may_overwrite: bool,
    replaces: Recording | None,
) -> StoredCall:
    """Returns `stored` with `recording` and the fields of `call` added."""
    other_legs = [leg for other in stored.recordings if other != replaces for leg in other.legs]
    if taken_legs := set(other_legs) & set(recording.legs):
        raise ConflictError(
            f"leg {min(taken_legs)!r} of this call already has other audio; "
            "to add a leg, give it its own name in legs"
        )
    if any(not (other.legs or recording.legs) for other in stored.recordings if other != replaces):
        raise ConflictError("this call already has another capture without media")
    if len(other_legs) + len(recording.legs) > MAX_LEG_COUNT:
        raise RequestError(f"legs: a call may have at most {MAX_LEG_COUNT} legs")
    merged_tags = stored.tags | call.tags if may_overwrite else call.tags | stored.tags
    if len(merged_tags) > max(MAX_TAG_COUNT, len(stored.tags), len(call.tags)):
        raise RequestError(f"tags: a call may have at most {MAX_TAG_COUNT} tags")

    started_at = stored.started_at
    if may_overwrite and call.started_at:
        started_at = min(started_at, call.started_at)
    merged = [recording if other == replaces else other for other in stored.recordings]
    if replaces not in stored.recordings:
        merged.append(recording)
    return StoredCall(stored.call_id, started_at, merged_tags, merged)


def _read_calls(connection: Connection, rows: Sequence[Row[Any]]) -> list[StoredCall]:
    stored = {row.id: StoredCall(row.call_id, row.started_at, {}, []) for row in rows}
    query = select(recordings).where(recordings.c.call.in_(stored)).order_by(recordings.c.id)
    for row in connection.execute(query):
        stored[row.call].recordings.append(_parse_recording(row))
    for row in connection.execute(select(tags).where(tags.c.call.in_(stored))):
        stored[row.call].tags[row.name] = row.value
    return list(stored.values())


def _parse_recording(row: Row[Any]) -> Recording:
    fields = row._asdict() | {"verdict": Verdict.model_validate_json(row.verdict)}
    return Recording.model_validate(fields)


def _find_recording_id(connection: Connection, call_row_id: int, legs: list[str]) -> int:
    query = select(recordings.c.id, recordings.c.legs).filter_by(call=call_row_id)
    return next(int(row.id) for row in connection.execute(query).all() if row.legs == legs)
