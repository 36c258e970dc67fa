"""Echo: a delayed copy of another channel's speech, or of the channel's own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from callgrade.analysis.detectors.correlation import (
    BLOCK_SAMPLES,
    SAMPLES_PER_MS,
    BlockPair,
    Correlation,
    correlate_blocks,
    find_peak,
)
from callgrade.analysis.detectors.evidence import (
    build_intervals,
    compute_confidence,
    compute_quantile,
    find_evidence_runs,
    round_power_to_db,
)
from callgrade.analysis.detectors.features import (
    BLOCK_FRAMES,
    FRAME_HOPS,
    AudioWindow,
    ChannelEnvelope,
    compute_moving_min,
    convert_db_to_power,
)
from callgrade.analysis.detectors.signal_detector import CallContext
from callgrade.audio.intervals import compute_moving_sum
from callgrade.audio.types import Flags, Samples
from callgrade.domain.findings import Finding, FindingType

_MAINS_TOLERANCE = 0.004
_LEVEL_TOLERANCE = convert_db_to_power(7)
_MIN_MATCHING_FRACTION = 0.25
_MIN_SOURCE_POWER = convert_db_to_power(-15)
"""Relative to the source's speech. The echo of a weaker sound is not located."""
_OWN_LEVEL_RANGE = (convert_db_to_power(-5), convert_db_to_power(11))
"""The range of a channel's own echo in a hop, relative to its measured level, which reads low."""


@dataclass(frozen=True)
class EchoConfig:
    """Thresholds of `EchoDetector`. Scores are in standard deviations."""

    delay_range_ms: tuple[int, int] = (30, 1230)
    mono_delay_range_ms: tuple[int, int] = (65, 965)
    min_level_db: float = -35.0
    """The weakest echo between channels that is reported, relative to its source."""
    min_block_speech_frames: int = 2
    min_peak_score: float = 4.0
    """A peak's evidence is its score less this."""
    first_mono_blocks: int = 4
    """How many blocks of a window are searched first: in a mono mix, for a leg's echo of itself,
    and between legs."""
    first_leg_blocks: int = 1
    first_cross_blocks: int = 2
    min_search_evidence: float = 0.9
    """A window is searched in full if one of the first blocks has this much."""
    min_evidence: float = 7.0
    """What two or more neighbouring peaks at one delay must sum to."""
    neighbour_count: int = 6
    delay_tolerance_ms: float = 3.0
    max_repeat_ratio: float = 0.5
    """A cepstral peak that recurs this high at twice its lag is a periodic sound, not an echo."""
    min_masked_gain: float = 0.15
    """Hum and ticks also cause weak cepstral peaks, so beside them an echo must have this gain."""
    max_relay_difference_db: float = 2.0
    """In a capture, a copy this near its source's level is the same stream seen at another hop."""


class EchoPeak(NamedTuple):
    """A correlation peak in one block. `gain` is measured only for a channel's own echo."""

    source_channel: int
    first_frame: int
    delay_ms: float
    evidence: float
    gain: float = 0.0


@dataclass(frozen=True)
class EchoDetector:
    """Reports an echo when several blocks have a correlation peak at the same delay.

    Blocks are not summed coherently, so clock drift and a change of delay do not cancel the peak.
    """

    config: EchoConfig = EchoConfig()

    def measure_window(
        self, window: AudioWindow, other_windows: Sequence[AudioWindow]
    ) -> list[tuple[int, EchoPeak]]:
        """Searches a few blocks of each echo path, and its other blocks only after a peak."""
        paths = [pair for other in other_windows for pair in ((other, window), (window, other))]
        # The first channel's own path is searched with the second's, in one batch.
        if len(other_windows) == 1:
            paths.append((other_windows[0], other_windows[0]))
        if other_windows or window.is_mono:
            paths.append((window, window))
        first_pairs, other_pairs = [], []
        for source, copy in paths:
            first_blocks, other_blocks = self._select_blocks(source, copy)
            first_pairs += [BlockPair(source, copy, block) for block in first_blocks]
            other_pairs += [BlockPair(source, copy, block) for block in other_blocks]

        records = self._find_peaks(first_pairs)
        suspect_paths = {
            (peak.source_channel, channel_index)
            for channel_index, peak in records
            if peak.evidence > self.config.min_search_evidence
        }
        records += self._find_peaks(
            [
                pair
                for pair in other_pairs
                if (pair.source.channel_index, pair.copy.channel_index) in suspect_paths
            ]
        )
        return sorted(records)

    def build_finding(
        self, channel: ChannelEnvelope, records: Sequence[EchoPeak], call: CallContext
    ) -> Finding | None:
        peaks_by_source = defaultdict(list)
        for peak in records:
            peaks_by_source[peak.source_channel].append(peak)
        findings = []
        for source_channel, peaks in sorted(peaks_by_source.items()):
            if confirmed := self._confirm_peaks(peaks):
                findings.append(
                    self._describe_echo(channel, call.channels[source_channel], confirmed, call)
                )
        audible = [finding for finding in findings if finding]
        return max(audible, key=lambda finding: finding.confidence, default=None)

    def _select_blocks(self, source: AudioWindow, copy: AudioWindow) -> tuple[list[int], list[int]]:
        """Returns the blocks to search first, which are spread over the window, and the others."""
        config, counts = self.config, source.block_speech_frames
        blocks = [
            block for block, count in enumerate(counts) if count >= config.min_block_speech_frames
        ]
        first_count = config.first_mono_blocks if source.is_mono else config.first_leg_blocks
        if blocks and source is not copy:
            is_refuted = self._find_refuted_blocks(source, copy)
            blocks = [block for block in blocks if not is_refuted[block]]
            first_count = config.first_cross_blocks
        if len(blocks) <= first_count:
            return blocks, []
        edges = [part * len(blocks) // first_count for part in range(first_count + 1)]
        first_blocks = [
            max(blocks[start:stop], key=counts.__getitem__) for start, stop in pairwise(edges)
        ]
        return first_blocks, [block for block in blocks if block not in first_blocks]

    def _find_refuted_blocks(self, source: AudioWindow, copy: AudioWindow) -> Flags:
        """Flags the blocks in which `copy` is too quiet to hold an audible echo of `source`."""
        # Within 1.6 s of each loud frame, an echo would raise the copy above its noise floor.
        later_power = np.full(len(source.frame_power) + 7, np.inf, np.float32)
        later_power[: copy.frame_count] = copy.frame_power[: copy.frame_count]
        later_power -= later_power.min()
        for step in (1, 2, 4):
            later_power = np.maximum(later_power[step:], later_power[:-step])
        min_echo_power = source.frame_power * convert_db_to_power(self.config.min_level_db - 3)
        is_refuted: Flags = (later_power < min_echo_power).reshape(-1, BLOCK_FRAMES).any(axis=1)
        return is_refuted

    def _find_peaks(self, pairs: Sequence[BlockPair]) -> list[tuple[int, EchoPeak]]:
        """Returns the peaks of `pairs`, each with the index of the channel that holds the copy."""
        if not pairs:
            return []
        return [
            (pair.copy.channel_index, peak)
            for pair, correlation in zip(pairs, correlate_blocks(pairs), strict=True)
            if (peak := self._measure_peak(pair, correlation))
        ]

    def _measure_peak(self, pair: BlockPair, correlation: Correlation) -> EchoPeak | None:
        config, is_own = self.config, pair.source is pair.copy
        values, samples = correlation
        delay_range_ms = config.mono_delay_range_ms if is_own else config.delay_range_ms
        lag, score = find_peak(values, *delay_range_ms)
        if score <= config.min_peak_score:
            return None
        gain = 0.0
        if is_own:
            if values[2 * lag - 1 : 2 * lag + 2].max() > config.max_repeat_ratio * abs(values[lag]):
                return None
            gain = abs(float(samples[:-lag] @ samples[lag:])) / (float(samples @ samples) + 1e-12)
        return EchoPeak(
            pair.source.channel_index,
            pair.source.first_frame + pair.block * BLOCK_FRAMES,
            lag / SAMPLES_PER_MS,
            score - config.min_peak_score,
            gain,
        )

    def _confirm_peaks(self, peaks: Sequence[EchoPeak]) -> list[EchoPeak]:
        """Returns the peaks whose delay their neighbours in time share."""
        config = self.config
        confirmed = []
        for index, peak in enumerate(peaks):
            neighbours = peaks[
                max(index - config.neighbour_count, 0) : index + config.neighbour_count + 1
            ]
            support = [
                other.evidence
                for other in neighbours
                if abs(other.delay_ms - peak.delay_ms) <= config.delay_tolerance_ms
            ]
            if len(support) >= 2 and sum(support) >= config.min_evidence:
                confirmed.append(peak)
        return confirmed

    def _describe_echo(
        self,
        channel: ChannelEnvelope,
        source: ChannelEnvelope,
        peaks: Sequence[EchoPeak],
        call: CallContext,
    ) -> Finding | None:
        delay_ms = max(peaks, key=lambda peak: peak.evidence).delay_ms
        in_peak_block = np.zeros(len(channel.is_speech), bool)
        for peak in peaks:
            in_peak_block[peak.first_frame : peak.first_frame + BLOCK_FRAMES] = True
        measurements = {"delay_ms": float(round(delay_ms))}
        evidence = sum(peak.evidence for peak in peaks)
        if source is channel:
            gain = median(peak.gain for peak in peaks)
            if self._is_periodic_sound(channel, delay_ms, gain, call):
                return None
            power_ratio = gain**2
            is_affected = in_peak_block & _find_echoed_frames(channel, delay_ms, power_ratio)
            if not is_affected.any():
                is_affected = in_peak_block & channel.is_speech
        else:
            power_ratio, is_affected = _compare_envelopes(channel, source, delay_ms, in_peak_block)
            # The correlation is circular, so a source also seems to follow its own late echo.
            is_reversible = (
                BLOCK_SAMPLES / SAMPLES_PER_MS - delay_ms < self.config.delay_range_ms[1]
            )
            if is_reversible and _is_louder(channel, source, peaks):
                return None
            if not is_affected.any() or not self._is_audible(power_ratio, call):
                return None
            measurements["level_dbfs"] = round_power_to_db(power_ratio * source.speech_power)
            measurements["source_channel"] = source.channel_index
        return Finding(
            type=FindingType.ECHO,
            channel=channel.channel_index,
            confidence=compute_confidence(evidence, self.config.min_evidence),
            intervals=build_intervals(is_affected),
            measurements=measurements | {"level_db": round_power_to_db(power_ratio)},
        )

    def _is_periodic_sound(
        self, channel: ChannelEnvelope, delay_ms: float, gain: float, call: CallContext
    ) -> bool:
        """Whether hum or ticks, which also repeat, explain a channel's own peaks."""
        hum = call.get_finding(FindingType.HUM, channel)
        if hum:
            half_cycles = delay_ms / 500 * hum.measurements["frequency_hz"]
            if abs(half_cycles - round(half_cycles)) < _MAINS_TOLERANCE * (half_cycles + 10):
                return True
        has_periodic_sound = hum or call.get_finding(FindingType.CLICKS, channel)
        return bool(has_periodic_sound) and gain < self.config.min_masked_gain

    def _is_audible(self, power_ratio: float, call: CallContext) -> bool:
        level_db = round_power_to_db(power_ratio)
        is_relayed = call.is_capture and abs(level_db) < self.config.max_relay_difference_db
        return level_db >= self.config.min_level_db and not is_relayed


def _is_louder(
    channel: ChannelEnvelope, source: ChannelEnvelope, peaks: Sequence[EchoPeak]
) -> bool:
    """Whether `channel` is louder than `source` in most of the blocks of `peaks`."""
    blocks = [slice(peak.first_frame, peak.first_frame + BLOCK_FRAMES) for peak in peaks]
    differences = [
        float((channel.frame_power[block] - source.frame_power[block]).sum()) for block in blocks
    ]
    return median(differences) > 0


def delay_frame_power(source: ChannelEnvelope, delay_ms: float) -> Samples:
    """Returns the power of each frame of `source` as it would be after `delay_ms`."""
    power: Samples = _delay_hops(source.hop_power, delay_ms).mean(axis=1)
    return power


def _delay_hops(hop_power: Samples, delay_ms: float) -> Samples:
    """Returns `hop_power`, [frame, hop], delayed by `delay_ms`."""
    delayed = np.concatenate([np.zeros(round(delay_ms / 10), np.float32), hop_power.ravel()])
    return delayed[: hop_power.size].reshape(hop_power.shape)


def _find_echoed_frames(channel: ChannelEnvelope, delay_ms: float, power_ratio: float) -> Flags:
    """Flags the frames with a sound that is not an echo itself, and that an echo may follow."""
    delay_hops, power = round(delay_ms / 10), channel.hop_power.ravel()
    min_ratio, max_ratio = (min(power_ratio * limit, 1) for limit in _OWN_LEVEL_RANGE)
    min_power, mean_power = compute_moving_min(power, 1), compute_moving_sum(power, 1) / 3
    is_source = channel.sustained_hop_power.ravel() > channel.speech_power * _MIN_SOURCE_POWER
    is_source[delay_hops:] &= min_power[delay_hops:] > mean_power[:-delay_hops] * max_ratio
    is_refuted = np.zeros_like(is_source)
    is_refuted[:-delay_hops] = mean_power[delay_hops:] < min_power[:-delay_hops] * min_ratio
    has_source: Flags = is_source.reshape(-1, FRAME_HOPS).any(axis=1)
    return has_source & ~(is_source & is_refuted).reshape(-1, FRAME_HOPS).any(axis=1)


def _compare_envelopes(
    channel: ChannelEnvelope, source: ChannelEnvelope, delay_ms: float, in_peak_block: Flags
) -> tuple[float, Flags]:
    """Returns the echo's power relative to its source, and the frames that hold it."""
    source_power = delay_frame_power(source, delay_ms)
    is_source_loud = source_power > source.speech_power * convert_db_to_power(-12)
    if not (is_measured := is_source_loud & in_peak_block).any():
        return 0.0, is_measured
    noise_power = compute_quantile(channel.frame_power, 0.1)
    ratios = (channel.frame_power - noise_power) / (source_power + 1e-12)
    # Double talk only raises the ratio, so a quantile below the median is taken.
    power_ratio = compute_quantile(ratios[is_measured], 0.35)
    relative = ratios / max(power_ratio, 1e-12)
    is_likely = (relative > 1 / _LEVEL_TOLERANCE) & (relative < _LEVEL_TOLERANCE)
    is_affected = is_likely & is_measured
    if is_affected.sum() < _MIN_MATCHING_FRACTION * is_measured.sum():
        return power_ratio, np.zeros_like(is_affected)
    # The echo continues beyond the blocks with a peak while the envelopes match. A frame that is
    # too loud is double talk, which is no evidence. One that is too quiet ends the run.
    sustained_power = _delay_hops(source.sustained_hop_power, delay_ms).max(axis=1)
    frames = (sustained_power > source.speech_power * _MIN_SOURCE_POWER).nonzero()[0]
    scores = np.where(relative > 1, 1e-3, -4.0)
    scores[is_likely] = 1
    for start, stop in find_evidence_runs(scores[frames].tolist(), 3):
        run = frames[start:stop]
        if in_peak_block[run].any():
            is_affected[run] = is_likely[run] | in_peak_block[run]
    return power_ratio, is_affected
