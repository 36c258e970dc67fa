"""Array types, the units of audio, and the records that carry it through the pipeline."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
"""Audio with full scale at 1."""
Pcm16 = NDArray[np.int16]
"""Audio as 16-bit integers."""
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
Block = NDArray[np.int16 | np.floating]
"""Decoder output, [channel, sample], at the input's own sample rate."""

SAMPLE_RATE = 16_000
FRAME_SAMPLES = 3_200
"""Samples in one frame, the 0.2 s unit for which a model gives one output."""
FRAME_DURATION_S = FRAME_SAMPLES / SAMPLE_RATE
MAX_BLOCK_SAMPLES = 2**19
"""Samples that are decoded at a time, over all channels."""


@dataclass(frozen=True)
class AudioChunk:
    """Contiguous audio of one channel. Its consumer may keep the arrays, so they never change."""

    channel_index: int
    start_s: float
    """On the call's clock. A gap after the channel's previous chunk means that nothing was sent."""
    samples: Samples
    """[sample] at 16 kHz."""
    is_concealed: Flags | None = None
    """[sample]: whether it replaces a lost or late packet. None unless the input is a capture."""

    @property
    def start_sample(self) -> int:
        return round(self.start_s * SAMPLE_RATE)

    @property
    def stop_sample(self) -> int:
        return self.start_sample + len(self.samples)
