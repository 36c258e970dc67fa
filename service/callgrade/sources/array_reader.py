"""Reads audio from NumPy arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from callgrade.audio import block_reader
from callgrade.audio.types import Block
from callgrade.errors import AudioError


def check_array_type(array: NDArray[Any]) -> None:
    """Raises `AudioError` unless `array` is int16 or float, with one or two axes."""
    if array.ndim not in (1, 2) or not (array.dtype.kind == "f" or array.dtype == np.int16):
        raise AudioError(
            f"the array has dtype {array.dtype} and shape {array.shape}; "
            "it must be int16 or float, with one or two axes"
        )


def read_array_blocks(array: NDArray[Any], sample_rate: int | None) -> Iterator[tuple[int, Block]]:
    """Returns the sample rate and each [channel, sample] block of a whole recording.

    Args:
        array: [sample], [channel, sample] or [sample, channel]; the shorter axis is the channels.
        sample_rate: In Hz.

    Raises:
        AudioError: `sample_rate` is None, or `array` has an unsupported dtype or shape.
        LimitError: The sample rate, the channel count or the duration is past its limit.
    """
    if sample_rate is None:
        raise AudioError("sample_rate is required when source is a NumPy array")
    check_array_type(array)
    channels = np.atleast_2d(array)
    if channels.shape[0] > channels.shape[1]:
        channels = channels.T
    if not channels.size:
        return iter(())
    position = 0

    def read_samples(sample_count: int) -> Block:
        nonlocal position
        position += sample_count
        return channels[:, position - sample_count : position]

    return block_reader.read_blocks(read_samples, sample_rate, *channels.shape)
