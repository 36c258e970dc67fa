"""Turns per-frame evidence into the intervals and figures of a finding."""

import math
from collections.abc import Iterable

import numpy as np

from callgrade.analysis.detectors.features import MIN_POWER
from callgrade.audio.intervals import find_true_intervals
from callgrade.audio.types import FRAME_DURATION_S, Flags, Samples
from callgrade.domain.findings import (
    MIN_UNAMBIGUOUS_CONFIDENCE,
    TimeInterval,
    build_interval,
    merge_intervals,
)

MAX_INTERVAL_GAP_S = 2.0
"""A fault that only shows during speech is reported as continuing through shorter pauses."""


def find_evidence_runs(scores: Iterable[float], min_evidence: float) -> list[tuple[int, int]]:
    """Returns the start and stop indices of the runs whose scores sum to `min_evidence` or more.

    This is a CUSUM test. A run stops at its highest sum, once the sum has fallen from there by
    `min_evidence` or to zero.
    """
    runs = []
    start = stop = 0
    total = highest = 0.0
    for index, score in enumerate([*scores, -math.inf]):
        total += score
        if total > highest:
            highest, stop = total, index + 1
        elif total <= max(highest - min_evidence, 0):
            if highest >= min_evidence:
                runs.append((start, stop))
            start, total, highest = index + 1, 0.0, 0.0
    return runs


def build_intervals(is_affected: Flags) -> list[TimeInterval]:
    """Returns the intervals of the flagged frames, joined across short gaps."""
    intervals = (
        build_interval(start * FRAME_DURATION_S, stop * FRAME_DURATION_S)
        for start, stop in find_true_intervals(is_affected)
    )
    return merge_intervals(intervals, MAX_INTERVAL_GAP_S)


def compute_confidence(evidence: float, min_evidence: float) -> float:
    """Maps evidence at its threshold to 0.7, rising towards 0.99. It is not calibrated."""
    shortfall = (0.99 - MIN_UNAMBIGUOUS_CONFIDENCE) * min_evidence / max(evidence, min_evidence)
    return round(0.99 - shortfall, 2)


def compute_quantile(values: Samples, fraction: float) -> float:
    """Returns the nearest-rank quantile, at a twentieth of the fixed cost of `np.quantile`."""
    rank = min(int(fraction * len(values)), len(values) - 1)
    return float(np.partition(values, rank)[rank])


def round_power_to_db(power: float) -> float:
    """Returns a power or a power ratio in dB, rounded to one decimal."""
    return round(10 * math.log10(max(power, MIN_POWER)), 1)
