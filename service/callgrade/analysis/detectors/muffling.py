"""Muffled speech: much less bandwidth than a telephone line, at the top or at the bottom."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from callgrade.analysis.detectors.evidence import (
    build_intervals,
    compute_confidence,
    compute_quantile,
    find_evidence_runs,
)
from callgrade.analysis.detectors.features import (
    ACTIVE_FRAME_BIN_HZ,
    ACTIVE_FRAME_GAIN,
    BLOCK_FRAMES,
    AudioWindow,
    ChannelEnvelope,
    compute_flatness_db,
    compute_moving_min,
    convert_db_to_power,
)
from callgrade.analysis.detectors.signal_detector import CallContext
from callgrade.audio.types import Flags, Indices, Samples
from callgrade.domain.findings import Finding, FindingType

_BAND_EDGES_HZ = np.array([150, 300, 450, 600, 800, 1000, 1250, 1500, 1750, 2000, 2500, 3000, 3500])
_BIN_BANDS = _BAND_EDGES_HZ.searchsorted(np.arange(0, 4001, ACTIVE_FRAME_BIN_HZ), "right") - 1
_BAND_BINS = np.equal.outer(_BIN_BANDS, range(len(_BAND_EDGES_HZ) - 1)).astype(np.float32)
"""[bin, band]: which bins make up each band."""
_OUTER_BANDS = np.array([_BAND_EDGES_HZ[:-1] >= 2000, _BAND_EDGES_HZ[1:] <= 600], np.float32).T
"""[band, 2]: which bands make up the high and the low band."""
_FORMANT_BINS = slice(1500 // ACTIVE_FRAME_BIN_HZ, 3300 // ACTIVE_FRAME_BIN_HZ)


@dataclass(frozen=True)
class BandConfig:
    """The thresholds that differ between the high and the low band."""

    limit_db: float
    """Of the band's power, relative to the frame's. A frame's evidence is its margin below this."""
    min_part_evidence_db: float
    """The evidence that a run needs if the rest of the channel contradicts it."""
    undetected_speech_weight: float
    """Of a syllable that the VAD rejected."""


@dataclass(frozen=True)
class MufflingConfig:
    """Thresholds of `MufflingDetector`."""

    high_band: BandConfig = BandConfig(-33.0, min_part_evidence_db=50.0, undetected_speech_weight=0)
    """Above 2 kHz."""
    low_band: BandConfig = BandConfig(
        -13.0, min_part_evidence_db=35.0, undetected_speech_weight=0.6
    )
    """Below 600 Hz."""
    max_frame_evidence_db: float = 5.0
    excess_weight: float = 1.5
    """How much more a frame above the limit counts against the fault."""
    min_evidence_db: float = 35.0
    continuation_margin_db: float = 2.0
    """A run that has been confirmed continues with this much less margin."""
    continuation_range_db: float = 16.0
    """It continues only through frames within this of its own median."""
    min_continuing_db: float = -15.0
    """Frames further below the run's speech neither continue nor end it."""
    noise_radius_frames: int = 7
    """Noise is measured this near to each frame, because it may start and end with the fault."""
    max_noise_correction_db: float = 2.0
    """How much subtracting the noise may lower a band's power, as evidence for the fault."""
    min_snr_db: float = 10.0
    """Frames nearer to the noise floor are ignored."""
    syllable_flatness_range_db: tuple[float, float] = (-13.0, -2.0)
    """The VAD misses tinny speech, so syllables are also accepted by their shape: with formants,
    unlike noise or a tone, and longer than a key click."""
    min_syllable_hops: int = 8
    min_undetected_speech_db: float = -30.0
    bandwidth_range_db: float = 25.0
    """The reported band holds the frequencies within this of the spectrum's peak."""


class BandSpectra(NamedTuple):
    """A window's frames that have sound.

    Attributes:
        frame_indices: Counted from the call's first frame.
        band_power: [frame, band].
        is_syllable: [frame]: whether the VAD or the frame's shape indicates speech.
    """

    frame_indices: Indices
    band_power: Samples
    is_syllable: Flags


class _BandLevels(NamedTuple):
    """Bounds on one band's power without noise, relative to the frame's. All are [row]."""

    frame_indices: Indices
    lower_db: Samples
    upper_db: Samples
    is_above_noise: Flags


@dataclass(frozen=True)
class MufflingDetector:
    """Reports seconds of speech in which no frame has its normal high or low frequencies."""

    config: MufflingConfig = MufflingConfig()

    def measure_window(
        self, window: AudioWindow, other_windows: Sequence[AudioWindow]
    ) -> list[tuple[int, BandSpectra]]:
        rows, spectra = window.active_frames
        if not len(rows):
            return []
        is_syllable = window.is_speech[rows]
        if not is_syllable.all():
            others = ~is_syllable
            is_syllable[others] = self._find_syllables(window, rows[others], spectra[others])
        record = BandSpectra(rows + window.first_frame, spectra @ _BAND_BINS, is_syllable)
        return [(window.channel_index, record)]

    def build_finding(
        self, channel: ChannelEnvelope, records: Sequence[BandSpectra], call: CallContext
    ) -> Finding | None:
        if not records or (
            call.get_finding(FindingType.ECHO, channel)
            and call.get_finding(FindingType.ONE_WAY_AUDIO, channel)
        ):
            return None
        config = self.config
        frame_indices, band_power, is_syllable = map(np.concatenate, zip(*records, strict=True))
        total_power = band_power.sum(axis=1)
        outer_power = band_power @ _OUTER_BANDS
        bands = (config.high_band, config.low_band)
        # Most channels have too little evidence even with the largest correction for noise.
        limits_db = [band.limit_db + config.max_noise_correction_db for band in bands]
        margins_db = limits_db - 10 * np.log10(outer_power / total_power[:, None])
        max_support = np.minimum(np.maximum(margins_db, 0), config.max_frame_evidence_db)
        max_evidence_db = (is_syllable @ max_support).tolist()
        rows: list[int] = []
        evidence_db = 0.0
        for column, band in enumerate(bands):
            if max_evidence_db[column] < config.min_evidence_db:
                continue
            levels = self._compute_level_bounds(
                channel, frame_indices, outer_power[:, column], total_power
            )
            weights = self._compute_frame_weights(channel, levels, is_syllable, band)
            scores = self._score_frames(levels, band.limit_db) * weights
            is_evidence = self._confirm_runs(scores, band) & (scores > 0)
            if is_evidence.any():
                evidence_db += float(scores[is_evidence].sum())
                rows += self._locate_runs(channel, levels, band, is_evidence)
        if not rows:
            return None
        is_muffled = np.zeros(len(channel.is_speech), bool)
        is_muffled[frame_indices[rows]] = True
        fractions = band_power[rows] / total_power[rows, None]
        density = np.median(fractions, axis=0) / np.diff(_BAND_EDGES_HZ)
        in_band = (
            density > density.max() * convert_db_to_power(-config.bandwidth_range_db)
        ).nonzero()[0]
        low_hz, high_hz = _BAND_EDGES_HZ[[in_band[0], in_band[-1] + 1]].tolist()
        return Finding(
            type=FindingType.MUFFLED,
            channel=channel.channel_index,
            confidence=compute_confidence(evidence_db, config.min_evidence_db),
            intervals=build_intervals(is_muffled),
            measurements={"bandwidth_hz": high_hz - low_hz, "low_hz": low_hz, "high_hz": high_hz},
        )

    def _compute_level_bounds(
        self, channel: ChannelEnvelope, frame_indices: Indices, power: Samples, total_power: Samples
    ) -> _BandLevels:
        """`power` is one band's and `total_power` that of all bands, both [row]."""
        config, radius = self.config, self.config.noise_radius_frames
        floor_power = compute_moving_min(channel.floor_power, radius)[frame_indices]
        floor_power *= ACTIVE_FRAME_GAIN
        # A band's noise exceeds neither its lowest power nearby, nor the whole noise floor.
        noise_power = np.minimum(compute_moving_min(power, radius), floor_power)
        min_upper_power = power * convert_db_to_power(-config.max_noise_correction_db)
        return _BandLevels(
            frame_indices,
            lower_db=10 * np.log10(np.maximum((power - 2 * noise_power) / total_power, 1e-9)),
            upper_db=10 * np.log10(np.maximum(power - noise_power, min_upper_power) / total_power),
            is_above_noise=total_power > floor_power * convert_db_to_power(config.min_snr_db),
        )

    def _compute_frame_weights(
        self, channel: ChannelEnvelope, levels: _BandLevels, is_syllable: Flags, band: BandConfig
    ) -> Samples:
        min_power = channel.speech_power * convert_db_to_power(self.config.min_undetected_speech_db)
        is_loud = channel.frame_power[levels.frame_indices] >= min_power
        weights = np.zeros(len(is_syllable), np.float32)
        weights[is_syllable & is_loud] = band.undetected_speech_weight
        weights[channel.is_speech[levels.frame_indices]] = 1
        weights[~levels.is_above_noise] = 0
        return weights

    def _score_frames(self, levels: _BandLevels, limit_db: float) -> Samples:
        """Noise can fill a missing band, so only the power above it counts against the fault."""
        support = np.clip(limit_db - levels.upper_db, 0, self.config.max_frame_evidence_db)
        excess_db = np.maximum(levels.lower_db - limit_db, 0)
        scores: Samples = support - self.config.excess_weight * excess_db
        return scores

    def _confirm_runs(self, scores: Samples, band: BandConfig) -> Flags:
        """Flags the rows in runs with enough evidence that one band is missing."""
        # Some voices have intervals without high frequencies, so a part needs more evidence.
        is_whole_channel = scores.sum() >= self.config.min_evidence_db
        min_evidence_db = (
            self.config.min_evidence_db if is_whole_channel else band.min_part_evidence_db
        )
        is_confirmed = np.zeros(len(scores), bool)
        for start, stop in find_evidence_runs(scores.tolist(), min_evidence_db):
            is_confirmed[start:stop] = True
        return is_confirmed

    def _locate_runs(
        self,
        channel: ChannelEnvelope,
        levels: _BandLevels,
        band: BandConfig,
        is_evidence: Flags,
    ) -> list[int]:
        """Returns the rows of the confirmed runs, extended over the sounds that resemble them.

        These need not be speech: the VAD rejects a short word, more so a filtered one.
        """
        config, frame_indices = self.config, levels.frame_indices
        limit_db = min(
            band.limit_db + config.continuation_margin_db,
            compute_quantile(levels.upper_db[is_evidence], 0.5) + config.continuation_range_db,
        )
        power = channel.sustained_power[frame_indices]
        speech_power = compute_quantile(power[is_evidence], 0.75)
        is_loud = power > speech_power * convert_db_to_power(config.min_continuing_db)
        loud_rows = is_loud.nonzero()[0]
        max_evidence_db = config.max_frame_evidence_db
        scores = np.maximum(self._score_frames(levels, limit_db), -max_evidence_db)
        scores[scores == 0] = 0.01  # a run includes the frames in which noise masks the band
        rows: list[int] = []
        for start, stop in find_evidence_runs(scores[loud_rows].tolist(), 3 * max_evidence_db):
            if is_evidence[loud_rows[start:stop]].any():
                rows += loud_rows[_trim_fragments(frame_indices[loud_rows], start, stop)].tolist()
        return rows

    def _find_syllables(self, window: AudioWindow, rows: Indices, spectra: Samples) -> Flags:
        config = self.config
        hop_power, frame_power = window.hop_power[rows], window.frame_power[rows, None]
        is_long = (hop_power > frame_power / 4).sum(axis=1) >= config.min_syllable_hops
        is_modulated = window.floor_power[rows] < frame_power[:, 0] / 4
        min_db, max_db = config.syllable_flatness_range_db
        flatness_db = compute_flatness_db(spectra[:, _FORMANT_BINS])
        is_syllable: Flags = (
            is_long & is_modulated & (flatness_db > min_db) & (flatness_db < max_db)
        )
        return is_syllable


def _trim_fragments(frame_indices: Indices, start: int, stop: int) -> range:
    """Returns rows `start` to `stop`, less the edge of another utterance at either end.

    A run skips pauses, so by chance it takes in a frame or two of the speech beyond one.
    """
    is_pause_after = np.diff(frame_indices, append=np.inf) > BLOCK_FRAMES
    pause_ends = (is_pause_after[start : stop - 1].nonzero()[0] + start + 1).tolist()
    if (
        pause_ends
        and pause_ends[0] - start <= 2
        and not is_pause_after[start - 3 : start].any()
        and start >= 3
    ):
        start = pause_ends.pop(0)
    if pause_ends and stop - pause_ends[-1] <= 2 and not is_pause_after[stop - 1 : stop + 2].any():
        stop = pause_ends[-1]
    return range(start, stop)
