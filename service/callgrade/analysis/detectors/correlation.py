"""Finds delayed copies in 2 s blocks at 4 kHz: GCC-PHAT between channels, the cepstrum in one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from callgrade.analysis.detectors.features import BLOCK_FRAMES, FRAME_HOPS, MIN_POWER, AudioWindow
from callgrade.audio.types import Samples

SAMPLES_PER_MS = 4
BLOCK_SAMPLES = 8_000
_BLOCK_HOPS = BLOCK_FRAMES * FRAME_HOPS
_COMPRESSION_RANGE = 1e-4
_COMPRESSION_EXPONENT = -0.3
_DEVIATION_LAGS = 200
_DEVIATION_WEIGHTS = np.full(_DEVIATION_LAGS, 1.25 / _DEVIATION_LAGS, np.float32)
"""The standard deviation of a normal distribution is 1.25 times its mean magnitude."""

Spectra = NDArray[np.complex64]


class BlockPair(NamedTuple):
    """One block of two simultaneous windows; of the same window twice for a channel's own echo."""

    source: AudioWindow
    copy: AudioWindow
    block: int


class Correlation(NamedTuple):
    """The result for one `BlockPair`, at 4 kHz.

    Attributes:
        values: [lag]: the circular GCC-PHAT of the copy after the source, or one window's real
            cepstrum. In both, an echo is a peak at its delay.
        source_samples: [sample]: the first difference of the source's block.
    """

    values: Samples
    source_samples: Samples


def correlate_blocks(pairs: Sequence[BlockPair]) -> list[Correlation]:
    """Returns the correlation of each pair. One batch is much faster than a call for each."""
    rows: dict[tuple[AudioWindow, int], int] = {}
    for pair in pairs:
        for window in (pair.source, pair.copy):
            rows.setdefault((window, pair.block), len(rows))
    samples = _emphasize_blocks(list(rows))
    spectra = _compute_compressed_spectra(samples)
    magnitudes = np.abs(spectra)
    magnitudes += MIN_POWER

    source_rows = [rows[pair.source, pair.block] for pair in pairs]
    weighted = np.empty((len(pairs), spectra.shape[1]), np.complex64)
    for pair, source, output in zip(pairs, source_rows, weighted, strict=True):
        if pair.source is pair.copy:
            output[:] = np.log(magnitudes[source])
        else:
            copy = rows[pair.copy, pair.block]
            np.multiply(spectra[copy], spectra[source].conj(), out=output)
            output *= 1 / (magnitudes[copy] * magnitudes[source] + MIN_POWER)
    return [
        Correlation(values, samples[source])
        for source, values in zip(source_rows, np.fft.irfft(weighted, norm="ortho"), strict=True)
    ]


def find_peak(values: Samples, min_delay_ms: int, max_delay_ms: int) -> tuple[int, float]:
    """Returns the highest peak between two delays that are a multiple of 50 ms apart.

    Returns:
        Its lag, and its height in standard deviations of the surrounding 50 ms of lags.
    """
    first_lag = min_delay_ms * SAMPLES_PER_MS
    heights = np.abs(values[first_lag : max_delay_ms * SAMPLES_PER_MS]).reshape(-1, _DEVIATION_LAGS)
    heights /= (heights.dot(_DEVIATION_WEIGHTS) + MIN_POWER)[:, None]
    offset = int(heights.argmax())
    return first_lag + offset, heights.item(offset)


def _emphasize_blocks(blocks: Sequence[tuple[AudioWindow, int]]) -> Samples:
    """Returns the first difference at 4 kHz of each window's block, [block, sample]."""
    emphasized = np.empty((len(blocks), BLOCK_SAMPLES), np.float32)
    emphasized[:, 0] = 0
    for (window, block), output in zip(blocks, emphasized, strict=True):
        samples_8khz = window.samples_8khz.reshape(-1, 2 * BLOCK_SAMPLES)[block]
        samples = samples_8khz[::2] + samples_8khz[1::2]
        np.subtract(samples[1:], samples[:-1], out=output[1:])
    return emphasized


def _compute_compressed_spectra(samples: Samples) -> Spectra:
    """Returns the spectra, [block, bin], of emphasized blocks.

    Compression raises the gaps after words, where an echo is not masked by its source.
    """
    hops = samples.reshape(len(samples), _BLOCK_HOPS, -1)
    power = np.vecdot(hops, hops)
    power[:, 1:-1] += (power[:, 2:] + power[:, :-2]) / 2
    power += power.max(axis=1, keepdims=True) * _COMPRESSION_RANGE + MIN_POWER
    compressed = hops * (power**_COMPRESSION_EXPONENT)[..., None]
    return np.fft.rfft(compressed.reshape(samples.shape), norm="ortho")
