"""Hum: steady spectral lines at the harmonics of 50 or 60 Hz."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np

from callgrade.analysis.detectors.evidence import (
    build_intervals,
    compute_confidence,
    round_power_to_db,
)
from callgrade.analysis.detectors.features import (
    BLOCK_FRAMES,
    FINE_BIN_HZ,
    SECOND_FRAMES,
    AudioWindow,
    ChannelEnvelope,
    compute_fine_spectra,
    convert_db_to_power,
)
from callgrade.analysis.detectors.signal_detector import CallContext
from callgrade.audio.intervals import find_true_intervals
from callgrade.audio.types import Indices, Samples
from callgrade.domain.findings import Finding, FindingType

_MAINS_HZ = np.array([50, 60])
_HARMONIC_COUNT = 30
# [mains frequency, harmonic, bin]: the bins of each line, and those between it and the next lines.
_CENTER_BINS = np.outer(_MAINS_HZ // FINE_BIN_HZ, np.arange(1, _HARMONIC_COUNT + 1))
_LINE_BINS = _CENTER_BINS[..., None] + np.array([-1, 0, 1])
_GAP_BINS = _CENTER_BINS[..., None] + np.array([-4, -3, 3, 4])


@dataclass(frozen=True)
class HumConfig:
    """Thresholds of `HumDetector`."""

    min_level_dbfs: float = -54.0
    min_level_db: float = -30.0
    """Relative to the channel's speech."""
    min_line_prominence_db: float = 10.0
    min_line_count: int = 3
    """Call progress tones have two lines at most. One is enough in the first three harmonics."""
    min_power_fraction: float = 0.3
    """The part of a frame's power that the lines must hold."""
    min_frames: float = 2.0
    speech_frame_weight: float = 0.4
    min_unpaused_floor_dbfs: float = -58.0
    min_frame_fraction: float = 0.25
    """The part of a run's seconds that must show the lines at one level."""
    level_tolerance_db: float = 2.0


class HumFrame(NamedTuple):
    """A frame whose spectrum has mains lines, and their total power."""

    frame_index: int
    frequency_hz: int
    power: float
    weight: float


@dataclass(frozen=True)
class HumDetector:
    """Reports mains lines that recur at one level in the quietest frame of several seconds."""

    config: HumConfig = HumConfig()

    def measure_window(
        self, window: AudioWindow, other_windows: Sequence[AudioWindow]
    ) -> list[tuple[int, HumFrame]]:
        rows, spectra = window.quiet_frames
        frames = []
        if len(rows):
            # A monotonous voice can have the same lines, so a frame of speech counts for less.
            weights = np.where(window.is_speech[rows], self.config.speech_frame_weight, 1).tolist()
            frames += self._find_lines(rows + window.first_frame, spectra, weights)

        # Without a pause, the hum is what each bin retains in the frames where it is weakest.
        min_floor_power = convert_db_to_power(self.config.min_unpaused_floor_dbfs)
        floor_power = window.floor_power.reshape(-1, BLOCK_FRAMES).tolist()
        blocks = [
            block
            for block, count in enumerate(window.block_speech_frames)
            if count == BLOCK_FRAMES and min(floor_power[block]) > min_floor_power
        ]
        if blocks:
            samples = window.samples_8khz.reshape(len(floor_power), BLOCK_FRAMES, -1)[blocks]
            spectra = compute_fine_spectra(samples.reshape(len(blocks) * BLOCK_FRAMES, -1))
            spectra = np.sort(spectra.reshape(len(blocks), BLOCK_FRAMES, -1), axis=1)[:, 2]
            centers = window.first_frame + np.array(blocks) * BLOCK_FRAMES + BLOCK_FRAMES // 2
            frames += self._find_lines(centers, spectra, [1.0] * len(blocks))
        return [(window.channel_index, frame) for frame in frames]

    def _find_lines(
        self, frame_indices: Indices, spectra: Samples, weights: list[float]
    ) -> list[HumFrame]:
        config = self.config
        line_power = np.einsum("fmhb->fmh", spectra[:, _LINE_BINS])
        gap_power = np.einsum("fmhb->fmh", spectra[:, _GAP_BINS]) * 0.75
        line_power *= line_power > gap_power * convert_db_to_power(config.min_line_prominence_db)
        hum_power = line_power.sum(axis=2)
        is_hum = hum_power > config.min_power_fraction * spectra[:, 5:].sum(axis=1, keepdims=True)
        if not is_hum.any():
            return []
        line_counts = (line_power > hum_power[..., None] / 300).sum(axis=2)
        is_low = line_power[..., :3].sum(axis=2) > hum_power / 2
        is_hum &= (line_counts >= config.min_line_count) | is_low
        return [
            HumFrame(
                int(frame_indices[row]),
                int(_MAINS_HZ[mains]),
                float(hum_power[row, mains]),
                weights[row],
            )
            for row, mains in zip(*is_hum.nonzero(), strict=True)
        ]

    def build_finding(
        self, channel: ChannelEnvelope, records: Sequence[HumFrame], call: CallContext
    ) -> Finding | None:
        config = self.config
        if len(records) < config.min_frames:
            return None
        min_power = max(
            convert_db_to_power(config.min_level_dbfs),
            channel.speech_power * convert_db_to_power(config.min_level_db),
        )
        audible = [frame for frame in records if frame.power >= min_power]
        if len(audible) < config.min_frames:
            return None
        frequency_hz = max(
            _MAINS_HZ.tolist(),
            key=lambda mains_hz: sum(frame.frequency_hz == mains_hz for frame in audible),
        )
        audible = [frame for frame in audible if frame.frequency_hz == frequency_hz]
        power = median(frame.power for frame in audible)
        tolerance = convert_db_to_power(config.level_tolerance_db)
        weights = np.zeros(len(channel.is_speech))
        for frame in audible:
            if 1 / tolerance < frame.power / power < tolerance:
                weights[frame.frame_index] = frame.weight
        has_lines = weights > 0

        # Speech masks the lines, but the power cannot fall below the hum's while it lasts.
        # A hop is half a mains cycle, so removing its mean can remove most of its power.
        is_sustained = (channel.floor_power > power / 25) & (channel.frame_power > power / 8)
        is_hum = np.zeros_like(has_lines)
        for start, stop in find_true_intervals(is_sustained | has_lines):
            min_count = config.min_frame_fraction * (stop - start) / SECOND_FRAMES
            is_hum[start:stop] = has_lines[start:stop].sum() >= max(min_count, 1)
        frame_count = float(weights[is_hum].sum())
        if frame_count < config.min_frames:
            return None
        return Finding(
            type=FindingType.HUM,
            channel=channel.channel_index,
            confidence=compute_confidence(frame_count, config.min_frames),
            intervals=build_intervals(is_hum),
            measurements={"frequency_hz": frequency_hz, "level_dbfs": round_power_to_db(power)},
        )
