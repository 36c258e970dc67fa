"""Voice activity detection: selects the frames of a channel that are classified."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from callgrade.audio.intervals import compute_moving_sum
from callgrade.audio.types import FRAME_DURATION_S, FRAME_SAMPLES, Flags, Indices, Samples
from callgrade.inference.chunked_inference import ChunkedInference, InferenceResult
from callgrade.inference.onnx_model import OnnxModel
from callgrade.model_bundle import VAD_DIRECTORY, ModelBundle


@dataclass(frozen=True)
class VadConfig:
    """Filters on the network's logits. A frame's speech score sums the nearby positive logits."""

    min_speech_frames: int = 3
    min_speech_score: float = 5.0
    """Separates speech from a single voice-like musical note."""
    score_per_doubling: float = 2.5
    """Added to the highest score that a channel needs, for each doubling of its duration past
    `base_duration_s`. Without it, long hold music would eventually be detected as speech."""
    base_duration_s: float = 3.0
    score_radius_frames: int = 3
    confirmation_radius_frames: int = 5
    """A frame is speech only within this radius of a frame with `min_speech_score`."""
    speech_pad_frames: int = 1
    """Frames selected on each side of speech, which contain its reverberation and the noise."""


DEFAULT_VAD_CONFIG = VadConfig()


class SpeechActivity(NamedTuple):
    """Totals over a channel, from its start."""

    frame_count: int = 0
    speech_frame_count: int = 0
    max_speech_score: float = 0.0

    def has_speech(self, config: VadConfig) -> bool:
        """Returns whether the channel has enough speech to be classified."""
        duration_s = self.frame_count * FRAME_DURATION_S
        doubling_count = math.log2(max(duration_s / config.base_duration_s, 1))
        min_score = config.min_speech_score + config.score_per_doubling * doubling_count
        return (
            self.speech_frame_count >= config.min_speech_frames
            and self.max_speech_score >= min_score
        )


class SpeechFrames(NamedTuple):
    """The result of voice activity detection on consecutive frames of a channel."""

    samples: Samples
    """[selected frame, sample]: the speech and its padding."""
    frame_indices: Indices
    """[selected frame]: the index in the channel."""
    is_speech: Flags
    """[frame]: for all of the consecutive frames. It is false for padding."""
    activity: SpeechActivity
    """Up to the last of these frames."""


class VoiceActivityDetector:
    """The `FrameModel` that detects speech for every classifier. It is thread-safe."""

    def __init__(self, threads: int | None = None, config: VadConfig = DEFAULT_VAD_CONFIG) -> None:
        self.config = config
        self._network = OnnxModel(ModelBundle.open(VAD_DIRECTORY), "cpu", threads)
        self.context_frames = (
            self._network.context_frames
            + config.score_radius_frames
            + config.confirmation_radius_frames
            + config.speech_pad_frames
        )

    def __call__(self, frames: Samples) -> Samples:
        """Maps [frame, sample] to [frame, (is selected, is speech, speech score)]."""
        config = self.config
        if len(frames) < config.min_speech_frames:
            return np.zeros((len(frames), 3), np.float32)
        logits = self._network(frames)[:, 0]
        scores = compute_moving_sum(np.maximum(logits, 0), config.score_radius_frames)
        confirmation_counts = compute_moving_sum(
            scores >= config.min_speech_score, config.confirmation_radius_frames
        )
        is_speech = (logits > 0) & (confirmation_counts > 0)
        is_selected = compute_moving_sum(is_speech, config.speech_pad_frames) > 0
        return np.array([is_selected, is_speech, scores]).T


class StreamingVad:
    """Selects the speech of one channel, with a delay of the detector's context."""

    def __init__(self, detector: VoiceActivityDetector, chunk_frames: int) -> None:
        self._inference = ChunkedInference(detector, chunk_frames)
        self._activity = SpeechActivity()

    def process_samples(self, samples: Samples) -> SpeechFrames | None:
        """Appends [sample] at 16 kHz, and returns the frames whose result became final, if any."""
        result = self._inference.process_samples(samples)
        if result is None:
            return None
        speech = self._select_speech(result, allow_view=False)
        self._activity = speech.activity
        return speech

    def compute_remainder(self) -> SpeechFrames:
        """Returns the remaining frames as if the channel ended here. No side effects."""
        result = self._inference.compute_remainder()
        if result is None:
            no_frames = np.zeros((0, FRAME_SAMPLES), np.float32)
            return SpeechFrames(no_frames, np.zeros(0, np.intp), np.zeros(0, bool), self._activity)
        return self._select_speech(result, allow_view=True)

    def _select_speech(self, result: InferenceResult, allow_view: bool) -> SpeechFrames:
        """A view saves about 5% of a short clip's time, but keeps the whole buffer in memory."""
        is_selected, is_speech, scores = result.outputs.T
        previous = self._activity
        activity = SpeechActivity(
            previous.frame_count + len(result.frames),
            previous.speech_frame_count + int(np.count_nonzero(is_speech)),
            max(previous.max_speech_score, float(scores.max())),
        )
        (indices,) = is_selected.nonzero()
        if allow_view and len(indices) and indices[-1] - indices[0] == len(indices) - 1:
            samples = result.frames[indices[0] : indices[-1] + 1]
        else:
            samples = result.frames[indices]
        return SpeechFrames(samples, previous.frame_count + indices, is_speech > 0, activity)
