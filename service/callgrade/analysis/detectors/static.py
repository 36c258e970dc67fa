"""Static: loud broadband noise in place of speech."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from callgrade.analysis.detectors.evidence import (
    build_intervals,
    compute_confidence,
    compute_quantile,
    find_evidence_runs,
    round_power_to_db,
)
from callgrade.analysis.detectors.features import (
    ACTIVE_FRAME_BIN_HZ,
    WINDOW_FRAMES,
    AudioWindow,
    ChannelEnvelope,
    compute_flatness_db,
    convert_db_to_power,
)
from callgrade.analysis.detectors.signal_detector import CallContext
from callgrade.audio.intervals import find_true_intervals
from callgrade.audio.types import Indices, Samples
from callgrade.domain.findings import Finding, FindingType

_TELEPHONE_BINS = slice(300 // ACTIVE_FRAME_BIN_HZ, 3300 // ACTIVE_FRAME_BIN_HZ)


@dataclass(frozen=True)
class StaticConfig:
    """Thresholds of `StaticDetector`."""

    min_level_dbfs: float = -34.0
    """As measured at 8 kHz, which lowers white noise by up to 3 dB."""
    min_floor_dbfs: float = -50.0
    """The lowest noise floor beneath garbled speech."""
    min_flatness_db: float = -5.0
    """White noise has -1 dB, and voiced speech about -10 dB."""
    max_hop_dip_db: float = 10.0
    """A frame is steady if its quietest hop is within this of its power."""
    min_frames: int = 7
    min_speech_db: float = 3.5
    """Speech that stands this far above the noise makes it background noise."""
    max_speech_fraction: float = 0.03
    max_vad_fraction: float = 0.4
    """If the VAD accepts more of a burst's frames, there is speech as loud as the noise."""
    garbled_range_db: float = 14.0
    """Speech this far above the noise is not flat, unless a wrong decoder has garbled it."""
    min_garbled_flatness_db: float = -7.0
    min_garbled_frames: int = 6


class FrameFlatness(NamedTuple):
    """The spectral flatness of a window's frames whose noise floor could be that of static."""

    frame_indices: Indices
    flatness_db: Samples


@dataclass(frozen=True)
class StaticDetector:
    """Reports over a second of loud, flat noise, with no speech above it or only garbled speech."""

    config: StaticConfig = StaticConfig()

    def measure_window(
        self, window: AudioWindow, other_windows: Sequence[AudioWindow]
    ) -> list[tuple[int, FrameFlatness]]:
        config = self.config
        has_floor = window.floor_power > convert_db_to_power(config.min_floor_dbfs)
        # A run that is too short on its own may continue in an adjacent window.
        if not any(
            stop - start >= config.min_frames or start == 0 or stop == WINDOW_FRAMES
            for start, stop in find_true_intervals(has_floor)
        ):
            return []
        rows, spectra = window.active_frames
        has_floor = has_floor[rows]
        flatness_db = compute_flatness_db(spectra[has_floor, _TELEPHONE_BINS])
        record = FrameFlatness(rows[has_floor] + window.first_frame, flatness_db)
        return [(window.channel_index, record)]

    def build_finding(
        self, channel: ChannelEnvelope, records: Sequence[FrameFlatness], call: CallContext
    ) -> Finding | None:
        if not records:
            return None
        config, power = self.config, channel.frame_power
        flatness_db = np.full(len(power), -np.inf, np.float32)
        for record in records:
            flatness_db[record.frame_indices] = record.flatness_db
        is_flat = flatness_db > config.min_flatness_db
        if np.count_nonzero(is_flat) < config.min_frames:
            return None
        is_steady = channel.floor_power > power * convert_db_to_power(-config.max_hop_dip_db)
        is_noise = is_flat & is_steady
        is_loud_noise = is_noise & (power > convert_db_to_power(config.min_level_dbfs))

        is_static = np.zeros_like(is_noise)
        for start, stop in find_true_intervals(np.isfinite(flatness_db)):
            run = slice(start, stop)
            if np.count_nonzero(is_noise[run]) < config.min_frames:
                continue
            noise_power = compute_quantile(power[run][is_noise[run]], 0.25)
            if self._is_garbled(power[run], flatness_db[run], noise_power):
                is_static[run] = True
                continue
            scores = np.select([is_loud_noise[run], is_steady[run]], [1, -0.02], -1)
            for first, last in find_evidence_runs(scores.tolist(), config.min_frames):
                burst = slice(start + first, start + last)
                is_static[burst] = not self._has_speech_above(channel, run, burst)
        if not is_static.any():
            return None
        return Finding(
            type=FindingType.STATIC,
            channel=channel.channel_index,
            confidence=compute_confidence(int(is_static.sum()), config.min_frames),
            intervals=build_intervals(is_static),
            measurements={"level_dbfs": round_power_to_db(float(power[is_static].mean()))},
        )

    def _is_garbled(self, power: Samples, flatness_db: Samples, noise_power: float) -> bool:
        config = self.config
        is_loud = power > max(
            noise_power * convert_db_to_power(config.garbled_range_db),
            convert_db_to_power(config.min_level_dbfs),
        )
        return bool(
            np.count_nonzero(is_loud) >= config.min_garbled_frames
            and compute_quantile(flatness_db[is_loud], 0.5) > config.min_garbled_flatness_db
            and compute_quantile(power[is_loud], 0.8) > 1.5 * compute_quantile(power[is_loud], 0.2)
        )

    def _has_speech_above(self, channel: ChannelEnvelope, run: slice, burst: slice) -> bool:
        """Whether the noise of `burst` continues beneath audible speech in the frames of `run`."""
        config = self.config
        if channel.is_speech[burst].mean() > config.max_vad_fraction:
            return True
        noise_power = compute_quantile(channel.frame_power[burst], 0.25)
        has_noise = channel.floor_power[run] > noise_power * convert_db_to_power(-5)
        is_above = channel.frame_power[run] > noise_power * convert_db_to_power(
            config.min_speech_db
        )
        speech_count = int(np.count_nonzero(has_noise & is_above & channel.is_speech[run]))
        return speech_count > max(config.max_speech_fraction * int(has_noise.sum()), 3)
