"""Decodes labelled clips once, and caches the speech that serving would classify."""

from pathlib import Path

import numpy as np

from callgrade.analysis.extraction import extract_speech
from callgrade.audio.pcm import convert_to_pcm16
from callgrade.audio.types import Pcm16
from callgrade.errors import CallgradeError, TableError
from callgrade.inference.vad import VoiceActivityDetector
from callgrade_training.data.labelled_clips import LabelledClip
from callgrade_training.data.parallel import get_process_singleton, map_with_progress
from callgrade_training.data.sample_store import SampleStore


def cache_speech(clips: list[LabelledClip], path: Path) -> SampleStore:
    """Returns a store at `path` with each clip's speech, its channels concatenated.

    A complete store at `path` is reused. A clip without speech has no samples.

    Raises:
        TableError: A clip cannot be decoded.
    """
    if SampleStore.is_complete(path):
        return SampleStore.open(path)
    return SampleStore.build(path, map_with_progress(_extract_speech_pcm, clips, "Finding speech"))


def _extract_speech_pcm(clip: LabelledClip) -> Pcm16:
    try:
        channels = extract_speech(clip.path, get_process_singleton(VoiceActivityDetector))
    except CallgradeError as error:
        raise TableError(f"{clip.source_location}: {clip.path}: {error}") from error
    speech = [convert_to_pcm16(frames).ravel() for frames in channels if frames is not None]
    return np.concatenate(speech) if speech else np.zeros(0, np.int16)
