import pytest
from hypothesis import given
from hypothesis import strategies as st

from callgrade import Label, Verdict
from callgrade_training.evaluation.metrics import score_verdicts

NOISE, DISTORTION, CLEAN = Label.BACKGROUND_NOISE, Label.SPEECH_DISTORTION, Label.NO_IMPAIRMENT


def make_verdict(label):
    fields = {"duration_s": 1, "model": "m", "one_way_audio": False, "channels": []}
    if label is None:
        return Verdict(status="no_speech", **fields)
    return Verdict(status="ok", label=label, confidence=0.9, **fields)


def test_score_verdicts_small_example_matches_manual_calculation():
    true_labels = [[NOISE]] * 4 + [[CLEAN]] * 2 + [[DISTORTION, NOISE]]
    predicted_labels = [NOISE, NOISE, CLEAN, None, CLEAN, CLEAN, NOISE]
    scores = score_verdicts(true_labels, [make_verdict(label) for label in predicted_labels])
    assert scores.balanced_accuracy == (3 / 5 + 1) / 2
    assert scores.confusion == [[3, 0, 0, 0, 1, 1], *[[0] * 6] * 3, [0, 0, 0, 0, 2, 0]]
    assert scores.classes[CLEAN].precision == pytest.approx(2 / 3, abs=1e-4)
    assert scores.classes[DISTORTION].model_dump() == {
        "clips": 0,
        "recall": None,
        "precision": None,
    }
    assert scores.calibration_error == pytest.approx(0.9 - 4 / 5)


def test_score_verdicts_no_clip_has_speech_scores_zero():
    scores = score_verdicts([[CLEAN]], [make_verdict(None)])
    assert (scores.balanced_accuracy, scores.calibration_error) == (0, 0)


@given(st.lists(st.tuples(st.sampled_from(Label), st.sampled_from(Label)), min_size=1))
def test_score_verdicts_interval_contains_the_accuracy_and_has_a_width(pairs):
    verdicts = [make_verdict(predicted) for _, predicted in pairs]
    scores = score_verdicts([[true_label] for true_label, _ in pairs], verdicts)
    low, high = scores.interval
    assert 0 <= low <= scores.balanced_accuracy <= high <= 1
    assert low < high
