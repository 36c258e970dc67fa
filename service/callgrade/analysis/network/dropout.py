"""Dropouts: long runs of lost or late packets."""

from typing import TYPE_CHECKING

import numpy as np

from callgrade.analysis.network.intervals import build_intervals
from callgrade.audio.types import Flags
from callgrade.domain.findings import Finding, FindingType

if TYPE_CHECKING:
    from callgrade.capture.packet_gaps import PacketGaps
    from callgrade.capture.rtp_streams import RtpStream

MIN_DROPOUT_S = 0.3
MEASURED_CONFIDENCE = 0.99


def select_outages(gaps: PacketGaps) -> Flags:
    """Returns whether each loss gap is long enough to be a dropout."""
    return gaps.durations_s.round(3) >= MIN_DROPOUT_S


def detect_dropouts(channel_index: int, stream: RtpStream) -> Finding | None:
    """Returns a finding if `MIN_DROPOUT_S` or more of consecutive packets are missing."""
    gaps = stream.gaps
    is_outage = select_outages(gaps)
    if not is_outage.any():
        return None
    spans_s = np.stack([gaps.start_times_s, gaps.end_times_s], axis=1)[is_outage]
    intervals = build_intervals(spans_s.tolist(), stream.statistics.start_s)
    return Finding(
        type=FindingType.DROPOUT,
        channel=channel_index,
        confidence=MEASURED_CONFIDENCE,
        intervals=intervals,
        measurements={"count": len(intervals), "longest_s": round(gaps.durations_s.max(), 2)},
    )
