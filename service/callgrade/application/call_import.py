"""Classifies and stores the recordings of an import."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import BinaryIO

from callgrade.application.growing_files import (
    FileStillGrowingError,
    is_continuation,
    open_finished_file,
)
from callgrade.application.import_listing import ImportItem
from callgrade.application.leg_pairing import analyze_leg_pair
from callgrade.audio.audio_file import AudioFile
from callgrade.classifier import Classifier
from callgrade.domain.calls import UNKNOWN_CHECKSUM, ExportedCall, Recording
from callgrade.errors import AudioError, CallgradeError, NotFoundError, StoreError
from callgrade.store import Store
from callgrade.store.calls import build_recording
from callgrade.utils.clock import get_utc_now
from callgrade.utils.console import track
from callgrade.utils.executors import map_in_threads


@dataclass
class CallImportReport:
    new_count: int = 0
    known_count: int = 0
    extended_count: int = 0
    """Recordings that replaced an unfinished state of the same file, or a copy without audio."""
    failures: list[str] = field(default_factory=list)
    deferrals: list[str] = field(default_factory=list)
    """A message for each file that is still being written."""


@dataclass(frozen=True)
class _PreparedRecording:
    recording: Recording
    replaces: Recording | None = None


def import_recordings(store: Store, items: Sequence[ImportItem], device: str) -> CallImportReport:
    """Stores each item with the promoted model. A bad file is reported, and the rest go on.

    Files are classified and uploaded in parallel, and committed in the order of `items`.

    Raises:
        StoreError: The store is unavailable. The items that were committed stay.
    """
    report = CallImportReport()
    if not items:
        return report
    model = store.registry.fetch(store.registry.list_promotion_history()[0])
    classifier = Classifier(model.path, device)

    def prepare_item(item: ImportItem) -> _PreparedRecording | CallgradeError:
        try:
            return _prepare_recording(store, classifier, item)
        except CallgradeError as error:
            return error

    multi_file_call_ids: set[str] = set()
    results = track(map_in_threads(prepare_item, items), "Importing", len(items))
    for result, item in zip(results, items, strict=True):
        try:
            if isinstance(result, CallgradeError):
                raise result
            added = store.calls.commit(item.call, result.recording, replaces=result.replaces)
        except StoreError:
            raise
        except FileStillGrowingError as error:
            report.deferrals.append(f"{item.description}: {error}")
        except CallgradeError as error:
            report.failures.append(f"{item.description}: {error}")
        else:
            report.new_count += added.is_new
            report.known_count += not added.is_new
            report.extended_count += added.is_new and result.replaces is not None
            # An exported verdict already includes the comparison.
            if added.is_new and item.verdict is None and len(added.call.recordings) > 1:
                multi_file_call_ids.add(item.call.call_id)

    def compare_legs(call_id: str) -> None:
        analyze_leg_pair(store, classifier, call_id, store.calls.find_recordings(call_id))

    comparisons = map_in_threads(compare_legs, multi_file_call_ids)
    list(track(comparisons, "Comparing legs", len(multi_file_call_ids)))
    return report


def _prepare_recording(
    store: Store, classifier: Classifier, item: ImportItem
) -> _PreparedRecording:
    if item.path is None:
        return _PreparedRecording(_restore_without_audio(item))
    recording = None
    try:
        with open_finished_file(item.path) as file:
            verdict = item.verdict or classifier.classify(file, item.sample_rate, item.format)
            audio = AudioFile(file, item.format, item.sample_rate)
            recording = build_recording(item.call, verdict, audio, item.received_at)
            recording = recording.model_copy(update={"is_compared": item.is_compared})
            if item.sha256 not in (UNKNOWN_CHECKSUM, recording.sha256):
                raise AudioError("the file's checksum is not the sha256 in calls.csv")
            stored_recordings = store.calls.find_recordings(item.call.call_id)
            replaces = _find_incomplete_copy(store, stored_recordings, recording, file)
            if not replaces and isinstance(item.call, ExportedCall):
                replaces = _find_copy_without_audio(stored_recordings, recording)
            others = [stored for stored in stored_recordings if stored != replaces]
            recording = store.calls.upload_audio(item.call, recording, file, others)
    except FileStillGrowingError:
        if recording:
            store.calls.discard_audio(recording)
        raise
    return _PreparedRecording(recording, replaces)


def _restore_without_audio(item: ImportItem) -> Recording:
    assert item.verdict is not None  # the listing rejects a row with neither a path nor a verdict
    return Recording(
        legs=item.call.legs,
        sha256=item.sha256,
        object=None,
        format=item.format,
        sample_rate=item.sample_rate,
        received_at=item.received_at or get_utc_now(),
        verdict=item.verdict,
        is_compared=item.is_compared,
    )


def _find_incomplete_copy(
    store: Store, stored_recordings: list[Recording], recording: Recording, file: BinaryIO
) -> Recording | None:
    """Returns the stored recording that an earlier import read before `file` was complete."""
    for stored in stored_recordings:
        # A capture gains streams as it grows.
        has_same_legs = stored.legs == recording.legs[: len(stored.legs)]
        if has_same_legs and stored.sha256 != recording.sha256:
            with suppress(NotFoundError), store.calls.open_audio(stored) as stored_file:
                if is_continuation(stored_file, file):
                    return stored
    return None


def _find_copy_without_audio(
    stored_recordings: list[Recording], recording: Recording
) -> Recording | None:
    """Returns the same recording, if it was restored from an export that lacked its audio."""
    copies = (stored for stored in stored_recordings if stored.is_duplicate_of(recording))
    return next((stored for stored in copies if stored.object is None), None)
