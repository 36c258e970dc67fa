"""Active speech level (ITU-T P.56, method B) and a signal-to-noise estimate.

Both are computed from level blocks: [block, 2], the mean power and the mean magnitude of each
10 ms of audio, without its DC offset.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from callgrade.audio.intervals import compute_moving_sum
from callgrade.audio.types import FRAME_SAMPLES, SAMPLE_RATE, Indices, Samples

LEVEL_HOP_SAMPLES = 160
"""Samples in a level block. P.56's envelope changes slowly enough to be sampled every 10 ms."""
LEVEL_HOP_S = LEVEL_HOP_SAMPLES / SAMPLE_RATE
BLOCKS_PER_FRAME = FRAME_SAMPLES // LEVEL_HOP_SAMPLES
DC_WINDOW_FRAMES = 200
"""The DC offset is estimated separately for each 40 s of a channel."""
SILENCE_DB = -120.0
MAX_SNR_DB = 60.0

_MAX_BATCH_BLOCKS = 320
"""A temporary array of this size stays in the cache, and causes no page faults."""
_MAX_SILENCE_POWER = 10 ** (-96 / 10)
_MAX_CONSTANT_POWER = 10 ** (-50 / 10)
_TIME_CONSTANT_S = 0.03
_HANGOVER_SHIFTS = (1, 2, 4, 8, 5)
"""Successive maxima with these shifts, in blocks, give a moving maximum over P.56's 0.2 s."""
_MARGIN_DB = 15.9
_DECAY = np.exp(-LEVEL_HOP_S / _TIME_CONSTANT_S)
_ENVELOPE_FILTER = ((1 - _DECAY) ** 2 * np.arange(1, 41) * _DECAY ** np.arange(40)).astype(
    np.float32
)
"""The impulse response of P.56's two exponential smoothers in series."""


def convert_power_to_db(power: Samples | float) -> Samples:
    """Returns the power in dB, at least `SILENCE_DB`."""
    return 10 * np.log10(np.maximum(power, 10 ** (SILENCE_DB / 10), dtype=np.float32))


def measure_blocks(samples: Samples) -> Samples:
    """Returns the level blocks of a whole 16 kHz clip. A last partial block is ignored."""
    block_count = samples.size // LEVEL_HOP_SAMPLES
    blocks = samples.reshape(-1)[: block_count * LEVEL_HOP_SAMPLES].reshape(-1, LEVEL_HOP_SAMPLES)
    dc_offset = np.einsum("ij->", blocks) / max(blocks.size, 1)
    return measure_blocks_around(blocks, np.full((block_count, 1), dc_offset))


def measure_blocks_around(rows: Samples, dc_offsets: Samples) -> Samples:
    """Returns the level blocks of `rows` [row, sample] minus `dc_offsets` [row, 1]."""
    blocks_per_row = rows.shape[1] // LEVEL_HOP_SAMPLES
    batch_rows = _MAX_BATCH_BLOCKS // blocks_per_row
    sums = np.empty((2, len(rows) * blocks_per_row), np.float32)
    for start in range(0, len(rows), batch_rows):
        stop = start + batch_rows
        centred = np.subtract(rows[start:stop], dc_offsets[start:stop], dtype=np.float32)
        blocks = centred.reshape(-1, LEVEL_HOP_SAMPLES)
        power, magnitude = sums[:, start * blocks_per_row : stop * blocks_per_row]
        # einsum is several times faster than mean, and unlike a matrix product starts no threads.
        np.einsum("ij,ij->i", blocks, blocks, out=power)
        np.einsum("ij->i", np.abs(blocks, out=blocks), out=magnitude)
    sums /= LEVEL_HOP_SAMPLES
    return sums.T


class StreamingLevelMeter:
    """Measures the level blocks of a stream of frames, however the stream is divided.

    The audio is not retained, so a block's magnitude is taken around the mean of the preceding
    frames. Its power is stored as a variance and a mean, and gets the final DC offset later.
    """

    def __init__(self) -> None:
        self._statistics: list[Samples] = []
        self._frame_count = 0
        self._cumulative_means = np.zeros(DC_WINDOW_FRAMES)

    def process_frames(self, frames: Samples) -> None:
        """Adds [frame, sample] to the stream."""
        if len(frames):
            statistics, self._cumulative_means = self._measure_frames(frames)
            self._statistics.append(statistics)
            self._frame_count += len(frames)

    def get_level_blocks(self, final_frames: Samples, frame_indices: Indices) -> Samples:
        """Returns the level blocks of the stream followed by `final_frames`. No side effects.

        Args:
            final_frames: [frame, sample].
            frame_indices: The index in the channel of each frame, `final_frames` included.
        """
        final_statistics, _ = self._measure_frames(final_frames)
        statistics = np.concatenate([*self._statistics, final_statistics], axis=1)
        power, _, means = statistics
        window_starts = np.arange(0, frame_indices[-1] + 1, DC_WINDOW_FRAMES)
        boundaries = frame_indices.searchsorted(window_starts) * BLOCKS_PER_FRAME
        for start, stop in pairwise(sorted({*boundaries.tolist(), len(means)})):
            dc_offset = means[start:stop].sum() / (stop - start)
            power[start:stop] += (means[start:stop] - dc_offset) ** 2
        return statistics[:2].T

    def _measure_frames(self, frames: Samples) -> tuple[Samples, NDArray[np.float64]]:
        """Returns [(variance, magnitude, mean), block], and the next `_cumulative_means`."""
        blocks = frames.reshape(-1, BLOCKS_PER_FRAME, LEVEL_HOP_SAMPLES)
        block_means = np.einsum("fbs->fb", blocks) / LEVEL_HOP_SAMPLES
        cumulative = np.concatenate(
            [self._cumulative_means, block_means.sum(axis=1) / BLOCKS_PER_FRAME]
        )
        new_sums = cumulative[DC_WINDOW_FRAMES - 1 :]
        new_sums.cumsum(out=new_sums)
        frame_counts = np.arange(self._frame_count + 1, self._frame_count + 1 + len(frames))
        window_sums = cumulative[DC_WINDOW_FRAMES:] - cumulative[:-DC_WINDOW_FRAMES]
        window_means = window_sums / np.minimum(frame_counts, DC_WINDOW_FRAMES)
        dc_offsets = window_means.astype(np.float32)[:, None]

        power, magnitude = measure_blocks_around(frames, dc_offsets).T
        variance = np.maximum(power - (block_means - dc_offsets).ravel() ** 2, 0)
        return np.array([variance, magnitude, block_means.ravel()]), cumulative[-DC_WINDOW_FRAMES:]


def measure_active_speech_level(level_blocks: Samples) -> float:
    """Returns the level in dBFS at which active speech is 15.9 dB above the activity threshold."""
    power, magnitude = level_blocks.T
    envelope = np.convolve(magnitude, _ENVELOPE_FILTER)[: len(level_blocks)]
    envelope = np.concatenate([np.zeros(sum(_HANGOVER_SHIFTS), np.float32), envelope])
    for shift in _HANGOVER_SHIFTS:
        envelope = np.maximum(envelope[shift:], envelope[:-shift])
    # With the k-th lowest envelope value as the threshold, all but k blocks are active.
    thresholds_db = convert_power_to_db(np.sort(envelope) ** 2)
    active_counts = np.arange(len(level_blocks), 0, -1, dtype=np.float32)
    levels_db = convert_power_to_db(power.sum() / active_counts)
    return float(levels_db[np.argmax(levels_db - thresholds_db <= _MARGIN_DB)])


def measure_speech_level(samples: Samples) -> float:
    """Returns the active speech level of a 16 kHz clip in dBFS."""
    return measure_active_speech_level(measure_blocks(samples))


def estimate_snr(level_blocks: Samples, level_dbfs: float) -> float:
    """Returns the SNR in dB. The noise power is the second percentile of 50 ms windows.

    Windows that touch digital silence are left out: a gate hides the noise without removing it
    from the speech.
    """
    power = level_blocks[:, 0]
    # Beside a DC offset, or in A-law, digital silence has a small and constant power.
    is_silent = power < _MAX_SILENCE_POWER
    is_silent[1:] |= (abs(power[1:] - power[:-1]) < 1e-4 * power[1:]) & (
        power[1:] < _MAX_CONSTANT_POWER
    )
    window_power = compute_moving_sum(power, 2)[2:-2] / 5
    is_live = compute_moving_sum(is_silent, 4)[2:-2] == 0
    if is_live.any():
        window_power = window_power[is_live]
    noise_rank = len(window_power) // 50
    noise_power = float(np.partition(window_power, noise_rank)[noise_rank])
    speech_power = max(10 ** (level_dbfs / 10) - noise_power, noise_power / 10)
    snr_db = float(convert_power_to_db(speech_power) - convert_power_to_db(noise_power))
    return min(snr_db, MAX_SNR_DB)
