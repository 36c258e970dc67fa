"""Decides from a challenger's scores whether it replaces the serving model."""

from dataclasses import dataclass

from callgrade import Label
from callgrade_training.retraining.config import GateConfig
from callgrade_training.retraining.feedback_scores import FeedbackScores
from callgrade_training.retraining.regression_set import RegressionCondition, RegressionScores


@dataclass(frozen=True)
class PromotionDecision:
    should_promote: bool
    reason: str
    """The `reason` of the stored run report."""


def decide_promotion(
    feedback: FeedbackScores, regression: RegressionScores, config: GateConfig
) -> PromotionDecision:
    """Promotes a challenger that gains on held-out feedback and keeps every regression margin."""
    comparison = feedback.comparison
    if comparison is None:
        return PromotionDecision(
            False,
            f"only {feedback.call_count} held-out calls have feedback; "
            f"the gate needs {config.min_held_out_calls}",
        )
    if comparison.z_score < config.min_z_score:
        return PromotionDecision(
            False,
            f"no gain beyond chance on {feedback.call_count} held-out calls: "
            f"z = {comparison.z_score}, and {config.min_z_score} is needed",
        )
    if comparison.challenger_expert_agreement_count < comparison.parent_expert_agreement_count:
        return PromotionDecision(
            False, "it agrees with fewer held-out expert labels than the serving model does"
        )
    if reason := _find_regression(regression, config):
        return PromotionDecision(False, reason)
    return PromotionDecision(
        True,
        f"it agrees better with the feedback on {feedback.call_count} held-out calls "
        f"(z = {comparison.z_score}), and is within every margin on the regression set",
    )


def _find_regression(scores: RegressionScores, config: GateConfig) -> str | None:
    """Returns a description of the first margin that the challenger exceeds, if there is one."""
    for reference_name, reference in (("parent", scores.parent), ("bundled", scores.bundled)):
        for condition, score in scores.challenger.items():
            drop, margin = reference[condition] - score, _get_margin(condition, config)
            if drop > margin:
                return (
                    f"on regression clips of {condition.name} it loses {100 * drop:.1f} points "
                    f"against the {reference_name} model, and {100 * margin:.0f} are allowed"
                )
    return None


def _get_margin(condition: RegressionCondition, config: GateConfig) -> float:
    if condition.codec:
        return config.codec_condition_margin
    if condition.label == Label.NO_IMPAIRMENT:
        return config.clean_margin
    return config.impairment_margin
