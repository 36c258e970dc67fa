"""Applies a frame model to a stream, with the result of one pass over the whole stream."""

from typing import NamedTuple, Protocol

import numpy as np

from callgrade.audio.types import FRAME_SAMPLES, Samples

OFFLINE_CHUNK_FRAMES = 180
"""For complete recordings: the context, which is computed twice, is a small part of each run."""
LIVE_CHUNK_FRAMES = 10
"""For live audio: little audio is buffered, at about three times the computation."""


class FrameModel(Protocol):
    """A function with one output row for each frame of audio."""

    @property
    def context_frames(self) -> int:
        """How many frames on each side of a frame can change its output."""

    def __call__(self, frames: Samples, /) -> Samples:
        """Maps [frame, sample] to [frame, output]."""


class InferenceResult(NamedTuple):
    frames: Samples
    """[frame, sample]"""
    outputs: Samples
    """[frame, output]"""


class ChunkedInference:
    """Buffers a stream, and runs `model` whenever `chunk_frames` frames have their whole context.

    `chunk_frames` may be any positive number. Between calls, the buffer contains fewer than
    `chunk_frames + 2 * model.context_frames` frames.
    """

    def __init__(self, model: FrameModel, chunk_frames: int) -> None:
        if chunk_frames < 1:
            raise ValueError(f"chunk_frames is {chunk_frames}; it must be at least 1")
        self._model = model
        self._chunk_frames = chunk_frames
        self._buffer: list[Samples] = []
        self._buffered_samples = 0
        self._left_context_frames = 0
        """Frames at the start of the buffer whose outputs have already been returned."""

    def process_samples(self, samples: Samples) -> InferenceResult | None:
        """Appends `samples`, of any shape, and returns the frames whose outputs became final."""
        if not samples.size:
            return None
        self._buffer.append(samples.reshape(-1))
        self._buffered_samples += samples.size
        context_frames = self._model.context_frames
        final_stop = self._buffered_samples // FRAME_SAMPLES - context_frames
        if final_stop - self._left_context_frames < self._chunk_frames:
            return None
        buffered = _join_samples(self._buffer)
        result = self._run_model(buffered, final_stop)
        self._left_context_frames = min(context_frames, final_stop)
        # A view would keep the whole array in memory.
        retained = buffered[(final_stop - self._left_context_frames) * FRAME_SAMPLES :].copy()
        self._buffer, self._buffered_samples = [retained], len(retained)
        return result

    def compute_remainder(self, final_samples: Samples | None = None) -> InferenceResult | None:
        """Returns the remaining frames as if the stream ended here, or None if there are none.

        The stream is unchanged, and may continue. A last partial frame is ignored.

        Args:
            final_samples: Samples, of any shape, to treat as the end of the stream.
        """
        parts = self._buffer
        if final_samples is not None and final_samples.size:
            parts = [*parts, final_samples.reshape(-1)]
        frame_count = sum(map(len, parts)) // FRAME_SAMPLES
        if frame_count <= self._left_context_frames:
            return None
        return self._run_model(_join_samples(parts), frame_count)

    def _run_model(self, samples: Samples, stop_frame: int) -> InferenceResult:
        frame_count = len(samples) // FRAME_SAMPLES
        frames = samples[: frame_count * FRAME_SAMPLES].reshape(frame_count, FRAME_SAMPLES)
        new_frames = slice(self._left_context_frames, stop_frame)
        return InferenceResult(frames[new_frames], self._model(frames)[new_frames])


def _join_samples(parts: list[Samples]) -> Samples:
    """Returns one contiguous array, without copying a single part that already is one."""
    return np.concatenate(parts) if len(parts) > 1 else np.ascontiguousarray(parts[0])
