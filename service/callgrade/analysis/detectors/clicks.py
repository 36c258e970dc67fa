"""Clicks: frequent impulses of a few milliseconds, without the decay of an acoustic sound."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from callgrade.analysis.detectors.evidence import (
    compute_confidence,
    compute_quantile,
    find_evidence_runs,
    round_power_to_db,
)
from callgrade.analysis.detectors.features import (
    FRAME_HOPS,
    HOP_SAMPLES,
    AudioWindow,
    ChannelEnvelope,
    convert_db_to_power,
)
from callgrade.analysis.detectors.signal_detector import CallContext
from callgrade.audio.types import FRAME_DURATION_S, Samples
from callgrade.domain.findings import Finding, FindingType, build_interval

_SLOT_SAMPLES = 20
_FRAME_SLOTS = FRAME_HOPS * HOP_SAMPLES // _SLOT_SAMPLES
_SLOT_ONES = np.ones(_SLOT_SAMPLES, np.float32)
_GUARD_SLOTS, _CONTEXT_SLOTS = 1, 8


@dataclass(frozen=True)
class ClickConfig:
    """Thresholds of `ClickDetector`."""

    min_prominence_db: float = 14.0
    """Over the loudest 2.5 ms within 20 ms on either side, which excludes pitch pulses."""
    min_peak_dbfs: float = -46.0
    min_peak_db: float = -12.0
    """Relative to the channel's speech level."""
    min_rate_per_s: float = 0.35
    min_duration_s: float = 2.5
    """A shorter run is a handset being put down, unless it has `min_burst_clicks`."""
    min_burst_clicks: int = 15
    min_evidence: float = 4.0
    """The number of clicks in a run beyond those that `min_rate_per_s` allows. A click counts
    from 0.5 to 1.5 times, by its loudness."""


class Clicks(NamedTuple):
    """The times and the squared peak amplitudes of a window's clicks."""

    times_s: NDArray[np.float64]
    peak_power: Samples


@dataclass(frozen=True)
class ClickDetector:
    """Reports runs of isolated spikes in the energy of the signal's second difference."""

    config: ClickConfig = ClickConfig()

    def measure_window(
        self, window: AudioWindow, other_windows: Sequence[AudioWindow]
    ) -> list[tuple[int, Clicks]]:
        config = self.config
        min_hop_power = convert_db_to_power(config.min_peak_dbfs) / HOP_SAMPLES
        rows = (window.hop_power.max(axis=1) > min_hop_power).nonzero()[0]
        if not len(rows):
            return []
        curvature = window.samples_8khz.take(rows, axis=0).ravel()
        slopes = curvature[1:] - curvature[:-1]
        np.subtract(slopes[1:], slopes[:-1], out=curvature[1:-1])
        # The frames are not consecutive, so no difference may span two of them.
        frames = curvature.reshape(len(rows), -1)
        frames[:, 0] = frames[:, -1] = 0
        slots = np.square(frames, out=frames).reshape(len(rows), _FRAME_SLOTS, _SLOT_SAMPLES)
        energy = (slots @ _SLOT_ONES).ravel()
        padded = np.zeros(len(energy) + 2 * (_CONTEXT_SLOTS + _GUARD_SLOTS), np.float32)
        padded[_CONTEXT_SLOTS + _GUARD_SLOTS :][: len(energy)] = energy
        context = padded  # becomes the maximum of the `_CONTEXT_SLOTS` slots from each index on
        for step in (1, 2, 4):
            context = np.maximum(context[step:], context[:-step])
        span = _CONTEXT_SLOTS + 2 * _GUARD_SLOTS + 1
        context = np.maximum(context[:-span], context[span:])
        threshold = context * convert_db_to_power(config.min_prominence_db) + 1e-6
        indices = (energy > threshold).nonzero()[0]
        if not len(indices):
            return []
        neighbours = indices + _CONTEXT_SLOTS + _GUARD_SLOTS
        indices = indices[
            energy[indices] > np.maximum(padded[neighbours - 1], padded[neighbours + 1])
        ]
        positions, slot_indices = np.divmod(indices, _FRAME_SLOTS)
        frame_slots = window.samples_8khz.reshape(-1, _FRAME_SLOTS, _SLOT_SAMPLES)
        peak_power = np.ptp(frame_slots[rows[positions], slot_indices], axis=1) ** 2
        times_s = (
            window.first_frame + rows[positions] + slot_indices / _FRAME_SLOTS
        ) * FRAME_DURATION_S
        return [(window.channel_index, Clicks(times_s, peak_power))]

    def build_finding(
        self, channel: ChannelEnvelope, records: Sequence[Clicks], call: CallContext
    ) -> Finding | None:
        config = self.config
        if sum(len(clicks.times_s) for clicks in records) < config.min_evidence:
            return None
        times_s, peak_power = map(np.concatenate, zip(*records, strict=True))
        is_audible = peak_power > max(
            convert_db_to_power(config.min_peak_dbfs),
            channel.speech_power * convert_db_to_power(config.min_peak_db),
        )
        times_s, peak_power = times_s[is_audible], peak_power[is_audible]
        # Speech masks most clicks, so only time without speech counts against the rate.
        pause_s = np.cumsum(~channel.is_speech) * FRAME_DURATION_S
        gaps_s = np.diff(pause_s[(times_s / FRAME_DURATION_S).astype(np.intp)])
        weights = np.clip((peak_power / channel.speech_power) ** 0.25, 0.5, 1.5)
        scores = np.minimum(weights[1:], weights[:-1]) - config.min_rate_per_s * (
            0.7 * gaps_s + 0.3 * np.diff(times_s)
        )
        runs = [
            (start, stop)
            for start, stop in find_evidence_runs(scores.tolist(), config.min_evidence)
            if times_s[stop] - times_s[start] >= config.min_duration_s
            or stop - start >= config.min_burst_clicks
        ]
        if not runs:
            return None
        click_count = sum(stop - start + 1 for start, stop in runs)
        intervals = [
            build_interval(float(times_s[start]), float(times_s[stop]) + 0.01)
            for start, stop in runs
        ]
        duration_s = sum(interval.end_s - interval.start_s for interval in intervals)
        return Finding(
            type=FindingType.CLICKS,
            channel=channel.channel_index,
            confidence=compute_confidence(click_count, config.min_evidence),
            intervals=intervals,
            measurements={
                "count": click_count,
                "rate_per_s": round(click_count / duration_s, 1),
                "peak_dbfs": round_power_to_db(compute_quantile(peak_power, 0.5)),
            },
        )
