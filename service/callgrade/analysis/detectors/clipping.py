"""Clipping: samples piled up at one ceiling, which may lie far below full scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np

from callgrade.analysis.detectors.evidence import (
    build_intervals,
    compute_confidence,
    find_evidence_runs,
    round_power_to_db,
)
from callgrade.analysis.detectors.features import (
    AMPLITUDE_STRIDE,
    BLOCK_FRAMES,
    HOP_SAMPLES,
    AudioWindow,
    ChannelEnvelope,
    is_tone_before,
)
from callgrade.analysis.detectors.signal_detector import CallContext
from callgrade.audio.types import FRAME_DURATION_S, FRAME_SAMPLES, SAMPLE_RATE, Flags, Samples
from callgrade.domain.findings import Finding, FindingType

_FRAME_AMPLITUDES = FRAME_SAMPLES // AMPLITUDE_STRIDE


@dataclass(frozen=True)
class ClippingConfig:
    """Thresholds of `ClippingDetector`.

    Of a block's amplitudes above a quarter of its ceiling, the flatness is the 90th percentile over
    the 99th. Natural speech has about 0.65, and hard clipping 1.
    """

    min_block_speech_frames: int = 2
    min_flatness: float = 0.77
    min_evidence: float = 0.05
    """The sum of the flatness above `min_flatness`, weighted by seconds of such amplitudes."""
    ceiling_tolerance: float = 1.25
    min_hard_flatness: float = 0.95
    """A block this flat is clipped at whatever ceiling, and needs no second block."""
    min_sustained_flatness: float = 0.73
    min_sustained_evidence: float = 0.12
    """A codec rounds the flat tops, so less flatness counts if it lasts at one ceiling."""
    natural_flatness: float = 0.65
    continuation_fraction: float = 0.3
    """An interval continues through blocks that are this part of the way from `natural_flatness`
    to its own flatness."""
    min_peak_ratio: float = 0.92
    """A frame is clipped if its peak is this near the ceiling."""
    min_sustained_rms_ratio: float = 0.25
    """So is a sound too short for a block, if its RMS is between this ratio and the ceiling."""


class AmplitudeBlock(NamedTuple):
    """The top of the amplitude distribution of one block's speech."""

    first_frame: int
    ceiling: float
    flatness: float
    loud_s: float
    clipped_fraction: float
    frame_peaks: Samples


class _CeilingResult(NamedTuple):
    """The blocks that are clipped at `ceiling`, and their evidence relative to its threshold."""

    evidence: float
    ceiling: float
    block_indices: set[int]


@dataclass(frozen=True)
class ClippingDetector:
    """Reports blocks of speech whose amplitudes are flat at the top, and at the same ceiling."""

    config: ClippingConfig = ClippingConfig()

    def measure_window(
        self, window: AudioWindow, other_windows: Sequence[AudioWindow]
    ) -> list[tuple[int, AmplitudeBlock]]:
        blocks = [
            block
            for block, count in enumerate(window.block_speech_frames)
            if count >= self.config.min_block_speech_frames
        ]
        if not blocks:
            return []
        amplitudes = window.amplitudes.reshape(-1, BLOCK_FRAMES, _FRAME_AMPLITUDES)[blocks]
        np.abs(amplitudes, out=amplitudes)
        amplitudes[~window.is_speech.reshape(-1, BLOCK_FRAMES)[blocks]] = 0
        frame_peaks = amplitudes.max(axis=2)
        amplitudes = amplitudes.reshape(len(blocks), -1)
        ordered_rows = np.sort(amplitudes)
        records = []
        for row, (block, ordered) in enumerate(zip(blocks, ordered_rows, strict=True)):
            loud_count = len(ordered) - int(ordered.searchsorted(ordered[-8] / 4, "right"))
            if loud_count < 100:
                continue
            ceiling = float(ordered[-1 - loud_count // 100])
            shoulder = float(ordered[-1 - loud_count // 10])
            clipped_fraction = 0.0
            if shoulder / ceiling > self.config.min_sustained_flatness:
                if _has_tone_peaks(window, block, amplitudes[row] >= shoulder):
                    continue
                clipped_count = int(np.count_nonzero(ordered > 0.88 * ceiling))
                speech_count = window.block_speech_frames[block] * _FRAME_AMPLITUDES
                clipped_fraction = clipped_count / speech_count
            record = AmplitudeBlock(
                window.first_frame + block * BLOCK_FRAMES,
                ceiling,
                shoulder / ceiling,
                loud_count * AMPLITUDE_STRIDE / SAMPLE_RATE,
                clipped_fraction,
                frame_peaks[row],
            )
            records.append((window.channel_index, record))
        return records

    def build_finding(
        self, channel: ChannelEnvelope, records: Sequence[AmplitudeBlock], call: CallContext
    ) -> Finding | None:
        config = self.config
        blocks = list(records)
        if static := call.get_finding(FindingType.STATIC, channel):
            blocks = [block for block in blocks if not _overlaps_finding(block, static)]
        ceilings = [block.ceiling for block in blocks if block.flatness > config.min_flatness]
        if not ceilings:
            return None
        # The test for each ceiling reads every block, so only a few are tested.
        ceilings = sorted(ceilings)[len(ceilings) // 16 :: len(ceilings) // 8 + 1]
        evidence, ceiling, clipped = max(
            (self._test_ceiling(blocks, ceiling) for ceiling in ceilings),
            key=lambda result: result.evidence,
        )
        if not clipped:
            return None
        is_clipped = self._locate_frames(channel, blocks, clipped, ceiling)
        clipped_fraction = median(blocks[index].clipped_fraction for index in clipped)
        return Finding(
            type=FindingType.CLIPPING,
            channel=channel.channel_index,
            confidence=compute_confidence(evidence, 1),
            intervals=build_intervals(is_clipped),
            measurements={
                "ceiling_dbfs": round_power_to_db(ceiling**2),
                "clipped_fraction": round(clipped_fraction, 3),
            },
        )

    def _test_ceiling(self, blocks: Sequence[AmplitudeBlock], ceiling: float) -> _CeilingResult:
        """Tests for a short run of flat blocks, and then for a longer run of less flat ones."""
        config = self.config
        clipped: set[int] = set()
        evidence = 0.0
        for min_flatness, min_evidence in (
            (config.min_flatness, config.min_evidence),
            (config.min_sustained_flatness, config.min_sustained_evidence),
        ):
            scores = [self._score_block(block, ceiling, min_flatness) for block in blocks]
            indices = [
                index
                for start, stop in find_evidence_runs(scores, min_evidence)
                for index in range(start, stop)
                if scores[index] > 0
            ]
            if len(indices) >= 2 or any(
                blocks[index].flatness > config.min_hard_flatness for index in indices
            ):
                evidence = max(evidence, sum(scores[index] for index in indices) / min_evidence)
                clipped = clipped or set(indices)
        return _CeilingResult(evidence, ceiling, clipped)

    def _locate_frames(
        self,
        channel: ChannelEnvelope,
        blocks: Sequence[AmplitudeBlock],
        clipped: set[int],
        ceiling: float,
    ) -> Flags:
        """Flags the frames that reach `ceiling`, from the `clipped` blocks outwards."""
        config = self.config
        flatness = median(blocks[index].flatness for index in clipped)
        min_flatness = config.natural_flatness + config.continuation_fraction * (
            flatness - config.natural_flatness
        )
        scores = [self._score_block(block, ceiling, min_flatness) for block in blocks]
        is_clipped = np.zeros(len(channel.is_speech) + BLOCK_FRAMES, bool)
        fits_ceiling = channel.sustained_power > (config.min_sustained_rms_ratio * ceiling) ** 2
        fits_ceiling &= channel.hop_power.max(axis=1) < ceiling**2
        for start, stop in find_evidence_runs(scores, config.min_evidence / 2):
            if clipped.isdisjoint(range(start, stop)):
                continue
            # The run extends to one block's distance from the nearest blocks that contradict it.
            while start > 0 and scores[start - 1] == 0:
                start -= 1
            while stop < len(blocks) and scores[stop] == 0:
                stop += 1
            start_frame = blocks[start - 1].first_frame + 2 * BLOCK_FRAMES if start else 0
            stop_frame = len(fits_ceiling)
            if stop < len(blocks):
                stop_frame = blocks[stop].first_frame - BLOCK_FRAMES
            is_clipped[start_frame:stop_frame] = fits_ceiling[start_frame:stop_frame]
            for index in range(start, stop):
                block = blocks[index]
                min_peak = config.min_peak_ratio * (block.ceiling if index in clipped else ceiling)
                frames = slice(block.first_frame, block.first_frame + BLOCK_FRAMES)
                is_clipped[frames] = block.frame_peaks > min_peak
        return is_clipped

    def _score_block(self, block: AmplitudeBlock, ceiling: float, min_flatness: float) -> float:
        """A block below `ceiling` says nothing about it, and one above it contradicts it."""
        tolerance = self.config.ceiling_tolerance
        if block.flatness < self.config.min_hard_flatness:
            if block.ceiling < ceiling / tolerance:
                return 0
            if block.ceiling > ceiling * tolerance:
                return -0.1 * block.loud_s
        return (block.flatness - min_flatness) * block.loud_s


def _overlaps_finding(block: AmplitudeBlock, finding: Finding) -> bool:
    start_s = block.first_frame * FRAME_DURATION_S
    end_s = start_s + BLOCK_FRAMES * FRAME_DURATION_S
    return any(item.start_s < end_s and item.end_s > start_s for item in finding.intervals)


def _has_tone_peaks(window: AudioWindow, block: int, is_peak: Flags) -> bool:
    """Whether a block's highest amplitudes belong to a tone, whose amplitudes are also flat."""
    positions = is_peak.nonzero()[0] * (AMPLITUDE_STRIDE // 2)
    samples = window.samples_8khz[block * BLOCK_FRAMES : (block + 1) * BLOCK_FRAMES].ravel()
    tested = positions[len(positions) // 6 :: len(positions) // 3].tolist()
    return any(is_tone_before(samples, position + 2 * HOP_SAMPLES) for position in tested)
