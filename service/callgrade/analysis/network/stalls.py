"""Stalls: a sender stops transmitting inside a word, although no packet is lost."""

from typing import TYPE_CHECKING

import numpy as np

from callgrade.analysis.channel_processor import FrameOutputs
from callgrade.analysis.network.dropout import MIN_DROPOUT_S
from callgrade.analysis.network.intervals import build_intervals
from callgrade.audio.speech_level import estimate_snr, measure_active_speech_level
from callgrade.audio.types import FRAME_DURATION_S, AudioChunk, Samples
from callgrade.domain.findings import Finding, FindingType

if TYPE_CHECKING:
    from callgrade.capture.rtp_streams import RtpStream

EDGE_SAMPLES = 320
MAX_ALIGNMENT_ERROR_S = 0.01
MAX_STALL_S = 3.0
"""A longer pause may be hold."""
MAX_EDGE_BELOW_SPEECH_DB = 12.0
MIN_EDGE_ABOVE_NOISE_DB = 8.0
MIN_STALL_FRACTION = 0.15
"""Of the pauses. Silence suppression, too, starts inside a word now and then."""
MIN_STALL_COUNT = 3
"""Fewer stalls count only if they are long, and the sender pauses at no other time."""
MAX_SPACING_S = 2.0
CONFIDENCE = 0.9


class StallDetector:
    """Reports the pauses of one stream that have loud speech directly before and after them.

    Silence suppression pauses only after speech has decayed.
    """

    def __init__(self, channel_index: int, stream: RtpStream) -> None:
        self._channel_index = channel_index
        self._start_s = stream.statistics.start_s
        self._pauses_s = stream.gaps.pauses_s
        self._pause_ends_s = self._pauses_s[:, 1] + self._start_s
        self._edge_power = np.zeros(len(self._pauses_s))
        """[pause]: the power of its quieter edge."""
        self._tail = np.zeros(0, np.float32)
        self._stop_sample = 0

    def process_chunk(self, chunk: AudioChunk) -> None:
        """Measures the edges of the pause that precedes `chunk`, if there is one."""
        if len(self._tail) and chunk.start_sample > self._stop_sample:
            index = self._pause_ends_s.searchsorted(chunk.start_s - MAX_ALIGNMENT_ERROR_S)
            if index < self._pause_ends_s.searchsorted(chunk.start_s + MAX_ALIGNMENT_ERROR_S):
                edges = self._tail, chunk.samples[:EDGE_SAMPLES]
                self._edge_power[index] = min(map(_measure_power, edges))
        self._tail, self._stop_sample = chunk.samples[-EDGE_SAMPLES:].copy(), chunk.stop_sample

    def get_findings(self, speech: FrameOutputs | None) -> list[Finding]:
        """Returns `dropout` for long stalls and `speech_distortion` for repeated short ones."""
        if speech is None or not self._edge_power.any():
            return []
        level_dbfs = measure_active_speech_level(speech.level_blocks)
        noise_dbfs = level_dbfs - estimate_snr(speech.level_blocks, level_dbfs)
        min_edge_dbfs = max(
            level_dbfs - MAX_EDGE_BELOW_SPEECH_DB, noise_dbfs + MIN_EDGE_ABOVE_NOISE_DB
        )
        starts_s, ends_s = self._pauses_s.T
        durations_s = (ends_s - starts_s).round(3)
        first, stop = speech.frame_indices.searchsorted(
            [starts_s / FRAME_DURATION_S - 2, ends_s / FRAME_DURATION_S + 1]
        )
        is_in_speech = first < stop
        is_stall = (
            (self._edge_power >= 10 ** (min_edge_dbfs / 10))
            & (durations_s <= MAX_STALL_S)
            & is_in_speech
        )
        min_count = max(MIN_STALL_FRACTION * is_in_speech.sum(), MIN_STALL_COUNT)
        if is_stall.sum() < min_count and not is_stall.all():
            return []
        is_long = is_stall & (durations_s >= MIN_DROPOUT_S)
        is_short = is_stall & ~is_long
        findings = []
        if is_long.any():
            measurements = {
                "count": is_long.sum(),
                "stall_count": is_long.sum(),
                "longest_s": durations_s[is_long].max(),
            }
            spans_s = self._pauses_s[is_long].tolist()
            findings.append(self._build_finding(FindingType.DROPOUT, spans_s, 0, measurements))
        if is_short.sum() >= MIN_STALL_COUNT:
            findings.append(
                self._build_finding(
                    FindingType.SPEECH_DISTORTION,
                    self._pauses_s[is_short].tolist(),
                    MAX_SPACING_S,
                    {"stall_count": is_short.sum()},
                )
            )
        return findings

    def _build_finding(
        self,
        finding_type: FindingType,
        spans_s: list[list[float]],
        max_gap_s: float,
        measurements: dict[str, float],
    ) -> Finding:
        return Finding(
            type=finding_type,
            channel=self._channel_index,
            confidence=CONFIDENCE,
            intervals=build_intervals(spans_s, self._start_s, max_gap_s),
            measurements=measurements,
        )


def _measure_power(samples: Samples) -> float:
    return float(samples @ samples) / max(len(samples), 1)
