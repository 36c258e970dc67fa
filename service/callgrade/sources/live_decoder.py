"""Converts the arrays of a live stream into timestamped chunks."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from callgrade.audio import limits
from callgrade.audio.pcm import check_amplitude, convert_to_float32
from callgrade.audio.resampling import StreamingResampler
from callgrade.audio.types import FRAME_SAMPLES, SAMPLE_RATE, AudioChunk, Block, Samples
from callgrade.errors import AudioError
from callgrade.sources.array_reader import check_array_type

MAX_BLOCK_S = 10
"""A longer array is converted in parts, so that memory does not grow with its length."""
MAX_PENDING_ARRAYS = 64
"""How many square arrays may wait for one that shows which axis is the channels."""


class LiveDecoder:
    """Validates, converts and resamples arrays. Its chunks never share memory with the input."""

    def __init__(self, sample_rate: int, channel_count: int) -> None:
        for name, value in (("sample_rate", sample_rate), ("channel_count", channel_count)):
            if not (isinstance(value, Real) and value >= 1 and float(value).is_integer()):
                raise AudioError(f"{name} is {value!r}; it must be a positive integer")
        limits.check_layout(sample_rate, channel_count)
        self._sample_rate = int(sample_rate)
        self._channel_count = int(channel_count)
        self._resampler = StreamingResampler(self._channel_count)
        self._is_channel_axis_last: bool | None = None if channel_count > 1 else False
        self._pending_arrays: list[Block] = []
        self._input_samples = 0
        self._output_samples = 0
        self._partial_frame = np.zeros((self._channel_count, 0), np.float32)

    @property
    def duration_s(self) -> float:
        """The duration of the input so far."""
        return self._input_samples / self._sample_rate

    def decode_array(self, samples: NDArray[Any]) -> Iterator[AudioChunk]:
        """Yields the whole frames that `samples` completes. A rejected array changes no state.

        Raises:
            AudioError: The type, the shape or the amplitude of `samples` is invalid.
            LimitError: The stream would exceed the duration limit.
        """
        if not isinstance(samples, np.ndarray):
            raise AudioError(f"samples is a {type(samples).__name__}; it must be a NumPy array")
        check_array_type(samples)
        is_channel_axis_last = self._infer_layout(samples.shape)
        sample_count = samples.size // self._channel_count
        limits.check_duration((self._input_samples + sample_count) / self._sample_rate)
        if not sample_count:
            return
        check_amplitude(samples)

        self._input_samples += sample_count
        if is_channel_axis_last is None and len(self._pending_arrays) < MAX_PENDING_ARRAYS:
            self._pending_arrays.append(samples.copy())
            return
        self._is_channel_axis_last = bool(is_channel_axis_last)
        yield from self._decode_pending_arrays()
        yield from self._decode_channels(samples)

    def flush(self) -> list[AudioChunk]:
        """Returns the audio that is still buffered, at the end of the stream."""
        chunks = self._decode_pending_arrays()
        remainder = np.concatenate([self._partial_frame, self._resampler.flush()], axis=1)
        return chunks + self._build_chunks(remainder)

    def _decode_pending_arrays(self) -> list[AudioChunk]:
        arrays, self._pending_arrays = self._pending_arrays, []
        return [chunk for array in arrays for chunk in self._decode_channels(array)]

    def _decode_channels(self, samples: Block) -> Iterator[AudioChunk]:
        channels = np.atleast_2d(samples.T if self._is_channel_axis_last else samples)
        block_samples = MAX_BLOCK_S * self._sample_rate
        for start in range(0, channels.shape[1], block_samples):
            block = convert_to_float32(channels[:, start : start + block_samples])
            resampled = self._resampler.process_block(block, self._sample_rate)
            buffered = np.concatenate([self._partial_frame, resampled], axis=1)
            stop = buffered.shape[1] // FRAME_SAMPLES * FRAME_SAMPLES
            self._partial_frame = buffered[:, stop:].copy()
            if stop:
                yield from self._build_chunks(buffered[:, :stop])

    def _infer_layout(self, shape: tuple[int, ...]) -> bool | None:
        """Returns whether the channel axis is the last, or None if no array has shown it yet."""
        channel_count = self._channel_count
        is_mono_or_empty = len(shape) == 1 and (channel_count == 1 or shape == (0,))
        if is_mono_or_empty or shape == (channel_count, channel_count):
            return self._is_channel_axis_last
        if len(shape) == 1 or channel_count not in shape:
            raise AudioError(
                f"samples has shape {shape}, but channel_count is {channel_count}; "
                f"expected ({channel_count}, n) or (n, {channel_count})"
            )
        return shape[1] == channel_count

    def _build_chunks(self, block: Samples) -> list[AudioChunk]:
        start_s = self._output_samples / SAMPLE_RATE
        self._output_samples += block.shape[1]
        return [AudioChunk(index, start_s, samples.copy()) for index, samples in enumerate(block)]
