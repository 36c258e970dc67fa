import numpy as np
import pytest

from callgrade.inference.segmentation import (
    SegmentationConfig,
    build_segments,
    estimate_local_levels,
)

NOISE, DISTORTION = 0, 2
CLEAN_LABEL, NOISE_LABEL, DISTORTION_LABEL = (
    "no_impairment",
    "background_noise",
    "speech_distortion",
)


def make_logits(*intervals):
    """Returns 100 clean frames, with a logit set for each (impairment, start, stop, logit)."""
    logits = np.full((100, 4), -10, np.float32)
    for impairment_index, start, stop, logit in intervals:
        logits[start:stop, impairment_index] = logit
    return logits


def list_segments(logits, frame_indices=range(100), pooled_logit=-1, **settings):
    pooled_logits, config = np.full(4, pooled_logit), SegmentationConfig(**settings)
    segments = build_segments(logits, pooled_logits, np.array(frame_indices), config)
    return [(segment.start_s, segment.end_s, segment.label) for segment in segments]


def test_build_segments_logit_sum_at_threshold_gives_segment():
    logits = make_logits((DISTORTION, 40, 60, 5))
    expected = [(0, 8, CLEAN_LABEL), (8, 12, DISTORTION_LABEL), (12, 20, CLEAN_LABEL)]
    assert list_segments(logits) == expected
    assert list_segments(logits, min_logit_sum=101) == [(0, 20, CLEAN_LABEL)]


def test_build_segments_impaired_channel_accepts_quarter_of_highest_sum():
    logits = make_logits((NOISE, 10, 20, 4), (NOISE, 40, 50, 1), (NOISE, 70, 80, 0.9))
    segments = list_segments(logits, pooled_logit=1)
    assert [segment[:2] for segment in segments if segment[2] == NOISE_LABEL] == [(2, 4), (8, 10)]


def test_build_segments_overlap_goes_to_higher_mean_logit():
    logits = make_logits((NOISE, 0, 100, 6), (DISTORTION, 20, 40, 9), (DISTORTION, 60, 90, 5))
    expected = [(0, 4, NOISE_LABEL), (4, 8, DISTORTION_LABEL), (8, 20, NOISE_LABEL)]
    assert list_segments(logits) == expected


@pytest.mark.parametrize(("gap_frames", "expected"), [(9, [(0, 21.8)]), (10, [(0, 10), (12, 22)])])
def test_build_segments_pause_of_two_seconds_ends_segment(gap_frames, expected):
    frame_indices = [*range(50), *range(50 + gap_frames, 100 + gap_frames)]
    assert [segment[:2] for segment in list_segments(make_logits(), frame_indices)] == expected


@pytest.mark.parametrize(("weak_frames", "expected"), [(3, (8, 12)), (9, (7.4, 12.6))])
def test_build_segments_weak_boundaries_are_trimmed_by_at_most_six_frames(weak_frames, expected):
    logits = make_logits((NOISE, 40 - weak_frames, 60 + weak_frames, 1), (NOISE, 40, 60, 10))
    assert list_segments(logits)[1] == (*expected, NOISE_LABEL)


def test_build_segments_boundary_near_pause_moves_to_pause():
    frame_indices = [*range(44), *range(74, 130)]
    segments = list_segments(make_logits((NOISE, 40, 100, 10)), frame_indices)
    assert segments == [(0, 8.8, CLEAN_LABEL), (14.8, 26, NOISE_LABEL)]


def test_build_segments_confidence_is_mean_probability():
    logits = make_logits((NOISE, 0, 50, np.log(3)), (NOISE, 50, 100, np.log(9)))
    [segment] = build_segments(logits, np.ones(4), np.arange(100))
    assert segment.confidence == pytest.approx((0.75 + 0.9) / 2, abs=1e-3)


@pytest.mark.parametrize(("other_dbfs", "expected_dbfs"), [(-32, -24), (-34, -34), (-10, -10)])
def test_estimate_local_levels_follows_deviation_over_9_db(other_dbfs, expected_dbfs):
    power = 10 ** (np.repeat([-24, other_dbfs, -24], 20).astype(np.float32) / 10)
    levels = estimate_local_levels(power, -24)
    assert levels[23:37] == pytest.approx(expected_dbfs, abs=0.01)
    assert {*levels[:17], *levels[43:]} == {-24}


def test_estimate_local_levels_ignores_short_pause_and_short_clip():
    power = np.full(30, 10**-2.4, np.float32)
    power[12:16] = 0
    assert set(estimate_local_levels(power, -24)) == {-24}
    assert estimate_local_levels(power[12:16], -24).tolist() == [-24] * 4
