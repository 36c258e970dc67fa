"""The arithmetic that the detectors share."""

import numpy as np
import pytest

from callgrade.analysis.detectors.features import compute_moving_min


@pytest.mark.parametrize("radius", [0, 1, 3, 7])
@pytest.mark.parametrize("length", [1, 5, 60])
def test_compute_moving_min_random_values_equals_minimum_of_each_slice(length, radius):
    values = np.random.default_rng(length).random(length, np.float32)
    expected = [values[max(i - radius, 0) : i + radius + 1].min() for i in range(length)]
    assert compute_moving_min(values, radius).tolist() == expected
