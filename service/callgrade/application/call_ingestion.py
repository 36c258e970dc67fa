"""Stores a classified recording on behalf of a sender."""

from dataclasses import dataclass

from callgrade.application import metrics
from callgrade.application.leg_pairing import analyze_leg_pair
from callgrade.audio.audio_file import AudioFile
from callgrade.classifier import Classifier
from callgrade.domain.calls import Call, NewCall
from callgrade.domain.verdict import Verdict
from callgrade.store import Store


@dataclass(frozen=True)
class IngestionResult:
    call: Call
    """The part of the call that the sender may see."""
    is_new: bool
    """False for a retry."""


def ingest_recording(
    store: Store,
    classifier: Classifier,
    call: NewCall,
    audio: AudioFile,
    verdict: Verdict,
    is_administrator: bool,
) -> IngestionResult:
    """Stores a recording and its verdict as legs of a call, and compares a pair of legs.

    A sender who is not an administrator may add legs and tags to any call, so they can change
    none of its stored tags or its date, and are shown only what they sent.

    Raises:
        ConflictError: A leg of the same name has other audio.
        RequestError: The legs do not match the channels, or the call exceeds a limit.
        StoreError: The store is unavailable or full. A retry is safe.
    """
    result = store.calls.add(call, verdict, audio, may_overwrite=is_administrator)
    recordings = result.call.recordings
    if joint_verdict := analyze_leg_pair(store, classifier, call.call_id, recordings):
        metrics.record_new_findings(joint_verdict, [recording.verdict for recording in recordings])
    if is_administrator:
        stored_call = store.calls.get(call.call_id) if joint_verdict else result.call.to_call()
        return IngestionResult(stored_call, result.is_new)
    started_at = call.started_at or result.recording.received_at
    own_part = Call.from_recordings(call.call_id, started_at, call.tags, [result.recording])
    return IngestionResult(own_part, result.is_new)
