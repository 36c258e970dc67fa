"""Builds the intervals of network findings."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from callgrade.domain.findings import TimeInterval, build_interval, merge_intervals

TimeSpan = tuple[float, float]


def build_intervals(
    spans_s: Iterable[Sequence[float]], offset_s: float = 0, max_gap_s: float = 0
) -> list[TimeInterval]:
    """Returns the union of (start, end) pairs, shifted by `offset_s` and rounded."""
    return merge_intervals(
        (build_interval(start_s + offset_s, end_s + offset_s) for start_s, end_s in spans_s),
        max_gap_s,
    )


def clip_spans(spans_s: Sequence[TimeSpan], start_s: float, end_s: float) -> list[TimeSpan]:
    """Returns the parts of the sorted, disjoint `spans_s` between `start_s` and `end_s`."""
    if start_s >= end_s:
        return []
    first = bisect_right(spans_s, start_s, key=lambda span: span[1])
    stop = bisect_right(spans_s, end_s, key=lambda span: span[0])
    clipped = [(max(span[0], start_s), min(span[1], end_s)) for span in spans_s[first:stop]]
    return [span for span in clipped if span[0] < span[1]]


def sum_durations(spans_s: Iterable[TimeSpan]) -> float:
    """Returns the total length in seconds."""
    return sum(end_s - start_s for start_s, end_s in spans_s)
