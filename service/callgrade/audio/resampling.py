"""Streaming conversion to the analysis sample rate."""

import numpy as np
import soxr

from callgrade.audio.types import SAMPLE_RATE, Samples


class StreamingResampler:
    """Resamples [channel, sample] blocks to 16 kHz, however the input is divided into blocks."""

    def __init__(self, channel_count: int) -> None:
        self._channel_count = channel_count
        self._sample_rate = SAMPLE_RATE
        self._stream: soxr.ResampleStream | None = None

    def process_block(self, block: Samples, sample_rate: int) -> Samples:
        """Returns the output that is ready. `sample_rate`, in Hz, may change between blocks."""
        if sample_rate == self._sample_rate:
            return self._resample_block(block)
        remainder = self.flush()
        if sample_rate != SAMPLE_RATE:
            self._sample_rate = sample_rate
            self._stream = soxr.ResampleStream(sample_rate, SAMPLE_RATE, self._channel_count)
        output = self._resample_block(block)
        return np.concatenate([remainder, output], axis=1) if remainder.size else output

    def flush(self) -> Samples:
        """Returns the output that the filter still delays, and resets the filter."""
        remainder = np.zeros((self._channel_count, 0), np.float32)
        if self._stream is not None:
            remainder = self._stream.resample_chunk(remainder.T, last=True).T
        self._sample_rate, self._stream = SAMPLE_RATE, None
        return remainder

    def _resample_block(self, block: Samples) -> Samples:
        if self._stream is None:
            return block
        output: Samples = self._stream.resample_chunk(np.ascontiguousarray(block.T)).T
        return output
