"""Reads audio whose header states its length."""

from collections.abc import Callable, Iterator

from callgrade.audio import limits
from callgrade.audio.types import MAX_BLOCK_SAMPLES, Block
from callgrade.errors import AudioError


def read_blocks(
    read_samples: Callable[[int], Block], sample_rate: int, channel_count: int, sample_count: int
) -> Iterator[tuple[int, Block]]:
    """Yields the sample rate and each [channel, sample] block.

    Args:
        read_samples: Returns up to the given number of samples of each channel. It is first
            called after the limits have been checked.
        sample_rate: In Hz.
        channel_count: As the header states it.
        sample_count: Samples in each channel, as the header states it.

    Raises:
        LimitError: The sample rate, the channel count or the duration is past its limit.
        AudioError: The file contains fewer than `sample_count` samples.
    """
    limits.check_layout(sample_rate, channel_count)
    limits.check_duration(sample_count / sample_rate)
    block_samples = MAX_BLOCK_SAMPLES // channel_count
    for start in range(0, sample_count, block_samples):
        expected_count = min(block_samples, sample_count - start)
        block = read_samples(expected_count)
        if block.shape[1] < expected_count:
            raise AudioError(
                f"the file is truncated: its header states {sample_count:,} samples "
                f"and it contains {start + block.shape[1]:,}"
            )
        yield sample_rate, block
