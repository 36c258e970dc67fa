"""Analyzes two legs together that were stored as separate files, as Asterisk records them.

Echo and one-way audio show only in the comparison of one leg with the other.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from callgrade.audio.types import SAMPLE_RATE, Samples
from callgrade.classifier import Classifier
from callgrade.domain.calls import Recording
from callgrade.domain.findings import renumber_finding
from callgrade.domain.verdict import Verdict
from callgrade.errors import NotFoundError
from callgrade.sources.audio_source import decode_channel
from callgrade.store import Store

MAX_DURATION_DIFFERENCE_S = 5.0
"""Files that differ more in length do not cover the same time."""


def analyze_leg_pair(
    store: Store, classifier: Classifier, call_id: str, recordings: Sequence[Recording]
) -> Verdict | None:
    """Replaces the verdicts of a call's two mono files with those of a joint analysis.

    Args:
        store: Holds the call.
        classifier: The serving model.
        call_id: The call.
        recordings: All of its recordings. Unless they are such a pair, nothing happens.

    Returns:
        The joint verdict, or None if nothing was replaced.
    """
    if not _is_pair(recordings):
        return None
    try:
        verdict = _classify_together(store, classifier, recordings)
    except NotFoundError:  # the audio was deleted meanwhile
        return None
    verdicts = [
        _extract_channel(verdict, index, recording.verdict)
        for index, recording in enumerate(recordings)
    ]
    return verdict if store.calls.store_comparison(call_id, recordings, verdicts) else None


def _is_pair(recordings: Sequence[Recording]) -> bool:
    if len(recordings) != 2:
        return False
    first, second = (recording.verdict for recording in recordings)
    return (
        all(recording.object for recording in recordings)
        and not all(recording.is_compared for recording in recordings)
        and len(first.channels) == len(second.channels) == 1
        and not (first.channels[0].rtp or second.channels[0].rtp)
        and abs(first.duration_s - second.duration_s) <= MAX_DURATION_DIFFERENCE_S
    )


def _classify_together(
    store: Store, classifier: Classifier, recordings: Sequence[Recording]
) -> Verdict:
    session = classifier.create_session(SAMPLE_RATE, len(recordings))
    with ExitStack() as stack:
        channels = [
            decode_channel(
                stack.enter_context(store.calls.open_audio(recording)),
                recording.sample_rate,
                recording.format,
            )
            for recording in recordings
        ]
        for chunk in _stack_channels(channels):
            session.process_chunk(chunk)
    return session.finalize()


def _stack_channels(channels: Sequence[Iterator[Samples]]) -> Iterator[Samples]:
    """Yields [channel, sample] chunks. A channel that ends first is padded with zeros."""
    buffers = [np.zeros(0, np.float32) for _ in channels]
    while True:
        for index, blocks in enumerate(channels):
            if not len(buffers[index]):
                buffers[index] = next(filter(len, blocks), buffers[index])
        if not (sample_count := min(filter(None, map(len, buffers)), default=0)):
            return
        chunk = np.zeros((len(channels), sample_count), np.float32)
        for row, buffer in zip(chunk, buffers, strict=True):
            row[: len(buffer)] = buffer[:sample_count]
        buffers = [buffer[sample_count:] for buffer in buffers]
        yield chunk


def _extract_channel(verdict: Verdict, index: int, original: Verdict) -> Verdict:
    """Returns one file's part. Its `source_channel` is relative, until the files are joined."""
    channel = verdict.channels[index].model_copy(update={"channel": 0})
    findings = [
        renumber_finding(finding, -index)
        for finding in verdict.findings
        if finding.channel == index
    ]
    return Verdict.from_channels(
        [channel], original.duration_s, verdict.model, original.notes, findings
    )
