import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from callgrade.inference import pooling


@pytest.mark.parametrize(
    ("frame_count", "expected"), [(3, 3), (26, 26), (27, 26), (300, 40), (700, 60), (9_000, 60)]
)
def test_compute_window_frames_grows_from_5_to_12_seconds(frame_count, expected):
    assert pooling.compute_window_frames(frame_count) == expected


@given(st.integers(1, 200))
def test_pool_logits_is_logarithm_of_mean_window_odds(frame_count):
    logits = np.random.default_rng(frame_count).normal(0, 5, (frame_count, 4))
    size = pooling.compute_window_frames(frame_count)
    means = [logits[start : start + size].mean(axis=0) for start in range(frame_count - size + 1)]
    assert pooling.pool_logits(logits) == pytest.approx(np.log(np.exp(means).mean(axis=0)))


def test_compute_low_volume_logit_is_zero_at_threshold_and_capped():
    levels_dbfs = np.array([-25, -35, -36, -70], np.float32)
    assert pooling.compute_low_volume_logit(levels_dbfs).tolist() == [-20, 0, 2, 10]


def test_combine_logits_replaces_low_volume_in_new_array():
    model_logits = np.array([[1.0, 2, 3, 4], [5, 6, 7, 8]])
    combined = pooling.combine_logits(model_logits, np.array([-1.0, -2]))
    assert combined.tolist() == [[1, 2, 3, -1], [5, 6, 7, -2]]
    assert model_logits[:, 3].tolist() == [4, 8]


def test_compute_class_probabilities_gives_no_impairment_odds_of_one():
    probabilities = pooling.compute_class_probabilities(np.log([2, 3, 4, 10]))
    assert probabilities == pytest.approx([0.1, 0.15, 0.2, 0.5, 0.05])


@given(st.lists(st.floats(-15, 15), min_size=4, max_size=4), st.floats(0.1, 50))
def test_compute_impairment_probabilities_equals_marginal_over_combinations(logits, clean_odds):
    combinations = np.array(list(itertools.product([0, 1], repeat=4)))
    weights = np.exp(combinations @ (logits + np.log([clean_odds] * 3 + [1])))
    weights[0] *= clean_odds
    actual = pooling.compute_impairment_probabilities(np.array(logits), clean_odds)
    assert actual[:3] == pytest.approx((weights @ combinations / weights.sum())[:3], abs=1e-9)
    assert actual[3] == pytest.approx(1 / (1 + np.exp(-logits[3])), abs=1e-9)
