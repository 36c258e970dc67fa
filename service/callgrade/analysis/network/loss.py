"""Audible packet loss, at the capture point or as the far end reports it."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from callgrade.analysis.network.dropout import MEASURED_CONFIDENCE, select_outages
from callgrade.analysis.network.intervals import TimeSpan, build_intervals
from callgrade.audio.types import Flags
from callgrade.domain.findings import Finding, FindingType

if TYPE_CHECKING:
    from callgrade.capture.jitter_buffer import Counts, Seconds
    from callgrade.capture.packet_gaps import PacketGaps
    from callgrade.capture.rtp_streams import RtpStream

MIN_AUDIBLE_FRACTION = 0.02
MIN_MISSING_S = 0.1
"""A stream that lacks less audio has stray losses, however short it is."""
MIN_EXCESS_S = 0.15
"""A burst lacks this much more audio than `MIN_AUDIBLE_FRACTION` allows."""
MAX_SPACING_S = 4.0
"""Loss gaps that are further apart belong to different intervals."""
REPORTED_CONFIDENCE = 0.9


def detect_packet_loss(channel_index: int, stream: RtpStream) -> Finding | None:
    """Returns a finding if the stream as a whole, or a burst in it, has audible loss.

    An outage alone is only a dropout, unless it makes the loss of the whole stream audible.
    """
    gaps, rtp = stream.gaps, stream.statistics
    is_outage = select_outages(gaps)
    spans_s = _find_lossy_spans(gaps, ~is_outage)
    if spans_s or _is_audible(int(gaps.missing_counts.sum()), gaps.expected_count, gaps):
        spans_s += np.stack([gaps.start_times_s, gaps.end_times_s], axis=1)[is_outage].tolist()
    reported_spans_s = _find_reported_spans(stream)
    if not spans_s and not reported_spans_s:
        return None
    measurements = {
        "loss_percent": rtp.loss_percent,
        "late_percent": (
            None if rtp.late is None else round(100 * gaps.late_count / gaps.expected_count, 2)
        ),
        "longest_gap_s": rtp.longest_gap_s,
        "e_model_mos": rtp.e_model_mos,
        "far_end_loss_percent": rtp.far_end_loss_percent,
        "round_trip_ms": rtp.round_trip_ms,
    }
    return Finding(
        type=FindingType.PACKET_LOSS,
        channel=channel_index,
        confidence=MEASURED_CONFIDENCE if spans_s else REPORTED_CONFIDENCE,
        intervals=build_intervals(spans_s + reported_spans_s, rtp.start_s, max_gap_s=1),
        measurements={name: value for name, value in measurements.items() if value is not None},
    )


def _is_audible(missing_count: int, expected_count: int, gaps: PacketGaps) -> bool:
    return (
        missing_count >= MIN_AUDIBLE_FRACTION * expected_count
        and round(missing_count * gaps.packet_duration_s, 3) >= MIN_MISSING_S
    )


def _find_lossy_spans(gaps: PacketGaps, is_selected: Flags) -> list[TimeSpan]:
    """Returns the bursts among the selected gaps, or all of them if the loss is sustained."""
    spans_s = np.stack([gaps.start_times_s, gaps.end_times_s], axis=1)[is_selected]
    counts, positions = gaps.missing_counts[is_selected], gaps.positions[is_selected].tolist()
    bursts = list(_find_bursts(counts.tolist(), positions, MIN_EXCESS_S / gaps.packet_duration_s))
    burst_count = sum(int(counts[first : last + 1].sum()) for first, last in bursts)
    expected_count = gaps.expected_count - int(gaps.missing_counts[~is_selected].sum())
    # The loss that remains beside the bursts must be audible by itself.
    if _is_audible(int(counts.sum()) - burst_count, expected_count, gaps):
        intervals = build_intervals(spans_s.tolist(), max_gap_s=MAX_SPACING_S)
        return [(interval.start_s, interval.end_s) for interval in intervals]
    # Pauses do not separate two gaps, because nothing can be lost in them.
    received_s = (np.diff(positions) - counts[:-1]) * gaps.packet_duration_s
    extents = _locate_bursts(bursts, counts, received_s, expected_count * gaps.packet_duration_s)
    return [(float(spans_s[first, 0]), float(spans_s[last, 1])) for first, last in extents]


def _locate_bursts(
    bursts: list[tuple[int, int]], counts: Counts, spacings_s: Seconds, stream_s: float
) -> Iterator[tuple[int, int]]:
    """Yields the most likely first and last gap of each burst, given the stray losses.

    Args:
        bursts: The first and the last gap of each.
        counts: [gap], of missing packets.
        spacings_s: [gap - 1]: the audio that was received before the next gap.
        stream_s: The audio that was sent.
    """
    stray_count = len(counts) - sum(last - first + 1 for first, last in bursts)
    burst_s = sum(spacings_s[first:last].sum() for first, last in bursts)
    stray_rate = stray_count / max(stream_s - burst_s, 1)
    for index, (first, last) in enumerate(bursts):
        burst_rate = (last - first + 1) / max(spacings_s[first:last].sum(), MIN_EXCESS_S)
        credit_s = _compute_max_spacing(burst_rate, stray_rate)
        start = bursts[index - 1][1] if index else 0
        stop = bursts[index + 1][0] + 1 if index + 1 < len(bursts) else len(counts)
        middle = (first + last) // 2
        earlier = (credit_s * counts[start:middle] - spacings_s[start:middle])[::-1]
        later = credit_s * counts[middle + 1 : stop] - spacings_s[middle : stop - 1]
        earlier_count, later_count = (
            int(np.append(0, scores.cumsum()).argmax()) for scores in (earlier, later)
        )
        yield middle - earlier_count, middle + later_count


def _compute_max_spacing(burst_rate: float, stray_rate: float) -> float:
    """Returns the distance in seconds up to which a gap more likely belongs to a nearby burst.

    The rates are those of two Poisson processes, in gaps per second.
    """
    if not 0 < stray_rate < burst_rate:
        return MAX_SPACING_S
    return min(math.log(burst_rate / stray_rate) / (burst_rate - stray_rate), MAX_SPACING_S)


def _find_bursts(
    missing_counts: list[int], positions: list[int], min_excess_count: float
) -> Iterator[tuple[int, int]]:
    """Yields the first and the last gap of each run whose loss exceeds the audible fraction.

    This is a CUSUM test: the excess rises with each missing packet, and falls by
    `MIN_AUDIBLE_FRACTION` with each packet that is due.
    """
    first = last = 0
    excess = peak = 0.0
    for index, (count, position) in enumerate(zip(missing_counts, positions, strict=True)):
        excess -= MIN_AUDIBLE_FRACTION * (position - positions[max(index - 1, 0)])
        if excess <= max(peak - min_excess_count, 0):
            if peak >= min_excess_count:
                yield first, last
            first, excess, peak = index, 0, 0
        excess += count
        if excess > peak:
            last, peak = index, excess
    if peak >= min_excess_count:
        yield first, last


def _find_reported_spans(stream: RtpStream) -> list[TimeSpan]:
    """Returns the report periods with audible loss that the capture does not fully show."""
    gaps, periods = stream.gaps, stream.far_end.periods
    lost_count = sum(period.lost_count for period in periods)
    if (lost_count - gaps.lost_count) * gaps.packet_duration_s < MIN_MISSING_S:
        return []
    is_sustained = _is_audible(lost_count, sum(period.expected_count for period in periods), gaps)
    min_excess_count = 0 if is_sustained else MIN_EXCESS_S / gaps.packet_duration_s
    return [
        (period.start_s, min(period.end_s, stream.statistics.duration_s))
        for period in periods
        if period.lost_count - MIN_AUDIBLE_FRACTION * period.expected_count >= min_excess_count
        and period.lost_count
        and period.start_s < min(period.end_s, stream.statistics.duration_s)
    ]
