"""Dropouts: speech cut off by a dead signal."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

import numpy as np

from callgrade.analysis.detectors.evidence import round_power_to_db
from callgrade.analysis.detectors.features import (
    FRAME_HOPS,
    HOP_DURATION_S,
    HOP_SAMPLES,
    LEAD_IN_HOPS,
    AudioWindow,
    ChannelEnvelope,
    convert_db_to_power,
    is_tone_before,
)
from callgrade.analysis.detectors.floor_gaps import (
    FloorGapConfig,
    find_floor_gaps,
    find_pauses_near_speech,
)
from callgrade.analysis.detectors.signal_detector import CallContext
from callgrade.audio.intervals import find_true_intervals
from callgrade.audio.types import Samples
from callgrade.domain.findings import (
    AMBIGUOUS_CONFIDENCE,
    Finding,
    FindingType,
    build_interval,
    merge_intervals,
)

_FALL_HOPS = 3
_MIN_FALL = convert_db_to_power(20)
_MIN_FALL_POWER = convert_db_to_power(-55)
_MIN_FALL_RANGE = convert_db_to_power(-32)
_BEFORE_SAMPLES, _GUARD_SAMPLES, _AFTER_SAMPLES = 48, 12, 80  # 6, 1.5 and 10 ms
_CUT_HOPS = 6
_SETTLING_HOPS = 16
"""A codec's filters ring for this long after a cut."""
_CONTEXT_FRAMES = 4
_MIN_DEAD_POWER = convert_db_to_power(-96)
_LIVE_RATIO = convert_db_to_power(6)


@dataclass(frozen=True)
class DropoutConfig:
    """Thresholds of `DropoutDetector`. Levels in `_db` are relative to the channel's speech."""

    min_gap_hops: int = 28
    """0.3 s, less the hops that the gap's edges occupy."""
    max_gap_db: float = -33.0
    min_edge_db: float = -18.0
    """The level that speech must have in the 60 ms before the gap."""
    min_cut_db: float = -16.0
    """The level of the last 6 ms, for a cut's sharpness to count."""
    min_sharpness_db: float = 33.0
    """A fall within 1.5 ms that a voice cannot produce."""
    min_coded_sharpness_db: float = 26.0
    """What a codec leaves of a cut. It counts if the last 40 ms stay above `min_sustained_db`."""
    min_sustained_db: float = -6.0
    min_gate_cuts: int = 3
    """With this many sharp cuts of weak sounds the channel has a hard gate, and a dropout must be
    `min_gate_margin_db` louder."""
    min_gate_margin_db: float = 10.0
    max_dead_pause_fraction: float = 0.1
    """With so few other pauses as quiet as the gap, it needs no cut."""
    max_partly_gated_fraction: float = 0.55
    """With so few, it needs only `min_partly_gated_sharpness_db`."""
    min_partly_gated_sharpness_db: float = 18.0
    min_pause_frames: int = 8
    min_final_gap_s: float = 10.0
    """A gap that never ends needs a sharp cut and this length, since recorders pad a hang-up."""
    floor_gaps: FloorGapConfig = field(default_factory=FloorGapConfig)


class Fall(NamedTuple):
    """A steep fall in power. `power` is that of the last 6 ms before its steepest point."""

    hop_index: int
    power: float
    sharpness_db: float


class _Gap(NamedTuple):
    """The quiet hops after a fall. `live_power` is the power at which the signal has returned."""

    fall: Fall
    stop: int
    live_power: float


@dataclass(frozen=True)
class DropoutDetector:
    """Reports a gap that starts with a sharp cut, or in which the noise floor vanishes mid-speech.

    A noise gate or silence suppression closes after speech has decayed, and in every pause.
    """

    config: DropoutConfig = DropoutConfig()

    def measure_window(
        self, window: AudioWindow, other_windows: Sequence[AudioWindow]
    ) -> list[tuple[int, Fall]]:
        power = window.extended_hop_power
        first_hop = LEAD_IN_HOPS - _FALL_HOPS - 1  # earlier hops belong to the previous window
        before = power[first_hop : -_FALL_HOPS - 1]
        after = np.maximum(power[first_hop + _FALL_HOPS : -1], power[first_hop + _FALL_HOPS + 1 :])
        is_fall = (before > after * _MIN_FALL) & (before > _MIN_FALL_POWER)
        min_power = float(window.frame_power.max()) * _MIN_FALL_RANGE
        records = []
        for _, stop in find_true_intervals(is_fall):
            hop = first_hop + stop - 1
            # Most falls are stop consonants, after which the signal returns within 0.2 s.
            later_power = power[hop + _SETTLING_HOPS : hop + self.config.min_gap_hops].tolist()
            before_power = max(power[hop - 4 : hop + 1].tolist())
            if before_power < max(min_power, max(later_power, default=0) * _MIN_FALL):
                continue
            if fall := _measure_fall(window, hop):
                records.append((window.channel_index, fall))
        return records

    def build_finding(
        self, channel: ChannelEnvelope, records: Sequence[Fall], call: CallContext
    ) -> Finding | None:
        if not channel.speech_s:
            return None
        dropouts = self._select_dropouts(channel, self._find_gaps(channel, records))
        if call.get_finding(FindingType.ONE_WAY_AUDIO, channel):  # it covers a final gap
            dropouts = [gap for gap in dropouts if gap.stop < channel.hop_power.size]
        hop_ranges = [(gap.fall.hop_index, gap.stop) for gap in dropouts]
        hop_ranges += find_floor_gaps(channel, self.config.floor_gaps)
        intervals = merge_intervals(
            build_interval(start * HOP_DURATION_S, stop * HOP_DURATION_S)
            for start, stop in hop_ranges
        )
        if not intervals:
            return None
        longest_s = max(interval.end_s - interval.start_s for interval in intervals)
        confidence = 0.9 if len(intervals) == 1 else 0.97
        if all(stop == channel.hop_power.size for _, stop in hop_ranges):
            confidence = AMBIGUOUS_CONFIDENCE  # it may be a hang-up
        return Finding(
            type=FindingType.DROPOUT,
            channel=channel.channel_index,
            confidence=confidence,
            intervals=intervals,
            measurements={"count": len(intervals), "longest_s": round(longest_s, 2)},
        )

    def _find_gaps(self, channel: ChannelEnvelope, falls: Sequence[Fall]) -> list[_Gap]:
        """Returns the long, quiet gaps that follow speech."""
        config, power = self.config, channel.hop_power.ravel()
        max_power = channel.speech_power * convert_db_to_power(config.max_gap_db)
        gaps: list[_Gap] = []
        for fall in falls:
            start = fall.hop_index
            min_stop = start + config.min_gap_hops
            if start < _CUT_HOPS or min_stop >= len(power):
                continue
            if gaps and start < gaps[-1].stop:
                if (
                    fall.sharpness_db < gaps[-1].fall.sharpness_db
                    or start > gaps[-1].fall.hop_index + _SETTLING_HOPS
                ):
                    continue
                gaps.pop()
            first_hops = power[start + 3 : min_stop].tolist()
            dead_power = median(first_hops)
            if dead_power > max_power or max(first_hops[_SETTLING_HOPS:]) > 10 * max_power:
                continue
            live_power = _LIVE_RATIO * max(dead_power, _MIN_DEAD_POWER)
            stop = _find_live_hop(power, min_stop, live_power)
            if stop is None:
                stop = len(power)
                is_long = (stop - start) * HOP_DURATION_S >= config.min_final_gap_s
                if not (is_long and fall.sharpness_db >= config.min_sharpness_db):
                    continue
            if self._is_in_speech(channel, fall, stop):
                gaps.append(_Gap(fall, stop, live_power))
        return gaps

    def _is_in_speech(self, channel: ChannelEnvelope, fall: Fall, stop: int) -> bool:
        """Whether a gap interrupts speech; it may follow a click, or stand for absent packets."""
        start = fall.hop_index
        first_frame = start // FRAME_HOPS
        before = channel.hop_power.ravel()[start - _CUT_HOPS : start + 1].tolist()
        sustained_power = max(min(before[hop : hop + 3]) for hop in range(len(before) - 2))
        if sustained_power < max(before) / 20:
            return False
        if channel.is_unsent[first_frame : stop // FRAME_HOPS + 1].any():
            return False
        context = slice(max(first_frame - _CONTEXT_FRAMES, 0), first_frame + 1)
        # The VAD rejects a lone syllable. Unlike music, it started from a pause before the cut.
        is_first_syllable = channel.frame_power[context][0] < sustained_power / 100 and (
            sustained_power
            > channel.speech_power * convert_db_to_power(self.config.min_sustained_db)
        )
        return bool(channel.is_speech[context].any() or is_first_syllable)

    def _select_dropouts(self, channel: ChannelEnvelope, gaps: Sequence[_Gap]) -> list[_Gap]:
        if not gaps:
            return []
        config, power = self.config, channel.hop_power.ravel()
        min_edge_power = channel.speech_power * convert_db_to_power(config.min_edge_db)
        min_cut_power = channel.speech_power * convert_db_to_power(config.min_cut_db)
        sharp_gaps = [gap for gap in gaps if gap.fall.sharpness_db >= config.min_sharpness_db]
        if sum(gap.fall.power < min_cut_power for gap in sharp_gaps) >= config.min_gate_cuts:
            min_cut_power *= convert_db_to_power(config.min_gate_margin_db)
        is_pause = find_pauses_near_speech(channel)
        for gap in sharp_gaps:
            if gap.fall.power >= min_cut_power:
                is_pause[gap.fall.hop_index // FRAME_HOPS : gap.stop // FRAME_HOPS + 1] = False
        pause_power = np.sort(channel.floor_power[is_pause])

        dropouts = []
        for gap in gaps:
            start = gap.fall.hop_index
            if power[start - _CUT_HOPS : start + 1].max() < min_edge_power:
                continue
            frames = slice(start // FRAME_HOPS, gap.stop // FRAME_HOPS + 1)
            own_power = channel.floor_power[frames][is_pause[frames]]
            pause_count = len(pause_power) - len(own_power)
            dead_count = (
                pause_power.searchsorted(gap.live_power) - (own_power < gap.live_power).sum()
            )
            dead_fraction = (
                dead_count / pause_count if pause_count >= config.min_pause_frames else 1
            )

            cut_db = gap.fall.sharpness_db if gap.fall.power >= min_cut_power else 0
            sustained_power = float(power[start - 4 : start].min())
            sustained_db = round_power_to_db(sustained_power / channel.speech_power)
            min_cut_db = config.min_sharpness_db
            if dead_fraction <= config.max_dead_pause_fraction:
                min_cut_db = 0
            elif dead_fraction <= config.max_partly_gated_fraction:
                min_cut_db = config.min_partly_gated_sharpness_db
            elif sustained_db >= config.min_sustained_db:
                min_cut_db = config.min_coded_sharpness_db
            if cut_db >= min_cut_db:
                dropouts.append(gap)
        return dropouts


def _measure_fall(window: AudioWindow, hop: int) -> Fall | None:
    """Returns the steepest point after `hop` of `extended_hop_power`, unless a tone ends there."""
    start = (hop - 2) * HOP_SAMPLES
    samples = window.extended_8khz[start : (hop + _FALL_HOPS + 2) * HOP_SAMPLES]
    # Pre-emphasis removes the slow settling of a codec's high-pass filter.
    energy = np.square(samples[1:] - 0.9 * samples[:-1]).cumsum(dtype=np.float64)
    before = energy[_BEFORE_SAMPLES:] - energy[:-_BEFORE_SAMPLES]
    after = (energy[_AFTER_SAMPLES:] - energy[:-_AFTER_SAMPLES])[_BEFORE_SAMPLES + _GUARD_SAMPLES :]
    ratios = before[: len(after)] / (after + _AFTER_SAMPLES * _MIN_DEAD_POWER)
    offset = int(ratios.argmax())
    cut = start + offset + _BEFORE_SAMPLES + 2
    if is_tone_before(window.extended_8khz, cut - HOP_SAMPLES // 2):
        return None
    last_samples = window.extended_8khz[cut - _BEFORE_SAMPLES : cut]
    return Fall(
        window.first_frame * FRAME_HOPS + cut // HOP_SAMPLES - LEAD_IN_HOPS,
        float(last_samples @ last_samples) / _BEFORE_SAMPLES,
        round_power_to_db(float(ratios[offset]) * _AFTER_SAMPLES / _BEFORE_SAMPLES),
    )


def _find_live_hop(power: Samples, start: int, live_power: float) -> int | None:
    """Returns the first of three consecutive hops above `live_power`, from `start` on."""
    for offset in range(start, len(power) - 2, 1000):
        is_live = power[offset : offset + 1002] > live_power
        starts_run = is_live[:-2] & is_live[1:-1] & is_live[2:]
        if starts_run.any():
            return offset + int(starts_run.argmax())
    return None
