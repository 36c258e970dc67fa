from dataclasses import replace

import pytest

from callgrade import Label
from callgrade_training.retraining.config import GateConfig
from callgrade_training.retraining.feedback_scores import FeedbackComparison, FeedbackScores
from callgrade_training.retraining.promotion_gate import decide_promotion
from callgrade_training.retraining.regression_set import RegressionCondition, RegressionScores

CLEAN = RegressionCondition(Label.NO_IMPAIRMENT)
CLEAN_GSM = RegressionCondition(Label.NO_IMPAIRMENT, "gsm")
REVERBERATION = RegressionCondition(Label.REVERBERATION)
BUNDLED_SCORES = {CLEAN: 0.98, REVERBERATION: 0.98, CLEAN_GSM: 0.98}
PARENT_SCORES = BUNDLED_SCORES | {REVERBERATION: 0.965}
GAIN = FeedbackComparison(
    parent_log_likelihood=-1.5,
    challenger_log_likelihood=-1.0,
    z_score=3,
    expert_label_count=12,
    parent_expert_agreement_count=9,
    challenger_expert_agreement_count=9,
)


def decide(comparison=GAIN, changed_scores=None, call_count=99):
    challenger_scores = PARENT_SCORES | (changed_scores or {})
    regression = RegressionScores(PARENT_SCORES, challenger_scores, BUNDLED_SCORES)
    return decide_promotion(FeedbackScores(call_count, comparison), regression, GateConfig())


def test_decide_promotion_gain_within_every_margin_promotes():
    decision = decide(changed_scores={CLEAN: 0.971, REVERBERATION: 0.961, CLEAN_GSM: 0.951})
    assert decision.should_promote
    assert "99 held-out calls (z = 3)" in decision.reason


@pytest.mark.parametrize(
    ("arguments", "expected_reason"),
    [
        ({"comparison": None, "call_count": 19}, "only 19"),
        ({"comparison": replace(GAIN, z_score=2.0)}, "no gain beyond chance"),
        ({"comparison": replace(GAIN, challenger_expert_agreement_count=8)}, "expert labels"),
        ({"changed_scores": {CLEAN: 0.965}}, "1.5 points against the parent model, and 1 are"),
        ({"changed_scores": {REVERBERATION: 0.95}}, "3.0 points against the bundled model, and 2"),
        ({"changed_scores": {CLEAN_GSM: 0.94}}, "no_impairment over gsm it loses 4.0 points"),
    ],
)
def test_decide_promotion_failed_check_rejects_with_its_reason(arguments, expected_reason):
    decision = decide(**arguments)
    assert not decision.should_promote
    assert expected_reason in decision.reason


def test_to_report_uses_the_keys_of_stored_run_reports():
    assert FeedbackScores(3, None).to_report() == {"calls": 3}
    assert FeedbackScores(99, replace(GAIN, challenger_expert_agreement_count=10)).to_report() == {
        "calls": 99,
        "parent": -1.5,
        "challenger": -1.0,
        "standard_errors": 3,
        "expert_labels": 12,
        "expert_agreement": {"parent": 9, "challenger": 10},
    }
    assert RegressionScores({CLEAN: 0.1}, {CLEAN_GSM: 0.2}, {REVERBERATION: 0.3}).to_report() == {
        "parent": {"no_impairment": 0.1},
        "challenger": {"no_impairment over gsm": 0.2},
        "shipped": {"reverberation": 0.3},
    }
