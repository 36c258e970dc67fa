"""Conversion between 16-bit PCM and float samples."""

import numpy as np

from callgrade.audio.limits import MAX_AMPLITUDE
from callgrade.audio.types import Block, Pcm16, Samples
from callgrade.errors import AudioError

PCM16_FULL_SCALE = 32768


def convert_to_pcm16(samples: Samples) -> Pcm16:
    """Returns float samples of any shape as int16, rounded, and clipped at full scale."""
    scaled = np.rint(samples * PCM16_FULL_SCALE)
    return np.clip(scaled, -PCM16_FULL_SCALE, PCM16_FULL_SCALE - 1).astype(np.int16)


def convert_to_float32(block: Block) -> Samples:
    """Returns int16 or float samples of any shape as float32 with full scale at 1."""
    if block.dtype.kind == "f":
        return block.astype(np.float32, copy=False)
    samples = block.astype(np.float32)
    samples *= np.float32(1 / PCM16_FULL_SCALE)
    return samples


def check_amplitude(block: Block) -> None:
    """Raises `AudioError` if a float sample is not finite or is far above full scale."""
    if block.dtype.kind != "f" or not block.size:
        return
    peak = max(block.max(), -block.min())
    if not np.isfinite(peak):
        raise AudioError("the audio contains NaN or infinite samples")
    if peak > MAX_AMPLITUDE:
        raise AudioError(f"float samples reach {peak:.3g}; scale them to between -1 and 1")
