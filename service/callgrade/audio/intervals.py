"""Intervals of flags and moving sums, without the overhead of NumPy's general helpers."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from callgrade.audio.types import Flags


def find_true_intervals(flags: Flags) -> Iterator[tuple[int, int]]:
    """Returns the start index and the exclusive stop index of each interval of true values."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    edges = np.flatnonzero(padded[1:] != padded[:-1]).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


def compute_moving_sum(values: NDArray[np.float32] | Flags, radius: int) -> NDArray[np.float32]:
    """Returns, for each index of `values`, the sum of the values at most `radius` indices away."""
    sums = np.correlate(values, _get_box_filter(2 * radius + 1), "full")
    return sums[radius : radius + len(values)].astype(np.float32, copy=False)


@cache
def _get_box_filter(length: int) -> NDArray[np.float32]:
    return np.ones(length, np.float32)
