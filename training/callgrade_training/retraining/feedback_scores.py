"""Compares a challenger with its parent on held-out feedback, through `Classifier`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import torch
from torch import Tensor

from callgrade import Channel, Classifier
from callgrade.domain.calls import Recording
from callgrade.domain.feedback import StoredFeedback
from callgrade.domain.labels import LABELS
from callgrade.domain.verdict import select_worst_channel
from callgrade.store import Store
from callgrade_training.noisy_labels.noise_model import (
    AnnotationTensors,
    compute_label_log_likelihood,
    compute_marginal_log_likelihood,
)
from callgrade_training.retraining.config import NOISE_SOURCES, GateConfig
from callgrade_training.retraining.examples import build_feedback_tensors, iter_examples
from callgrade_training.retraining.feedback_model import FeedbackModel


@dataclass(frozen=True)
class FeedbackComparison:
    parent_log_likelihood: float
    """The mean for a call, as is the challenger's."""
    challenger_log_likelihood: float
    z_score: float
    """The challenger's mean gain in log likelihood, divided by its standard error."""
    expert_label_count: int
    parent_expert_agreement_count: int
    challenger_expert_agreement_count: int


@dataclass(frozen=True)
class FeedbackScores:
    call_count: int
    comparison: FeedbackComparison | None
    """None if there are too few calls."""

    def to_report(self) -> dict[str, Any]:
        """Returns `scores.votes` of the stored run report."""
        if self.comparison is None:
            return {"calls": self.call_count}
        return {
            "calls": self.call_count,
            "parent": self.comparison.parent_log_likelihood,
            "challenger": self.comparison.challenger_log_likelihood,
            "standard_errors": self.comparison.z_score,
            "expert_labels": self.comparison.expert_label_count,
            "expert_agreement": {
                "parent": self.comparison.parent_expert_agreement_count,
                "challenger": self.comparison.challenger_expert_agreement_count,
            },
        }


@dataclass(frozen=True)
class _ChannelPair:
    parent: Channel
    challenger: Channel


def score_held_out_feedback(
    store: Store,
    feedback: Sequence[StoredFeedback],
    parent: Classifier,
    challenger: Classifier,
    feedback_model: FeedbackModel,
    config: GateConfig,
) -> FeedbackScores:
    """Compares the likelihood of the feedback under both models, paired by call.

    Args:
        store: Contains the calls' audio.
        feedback: Feedback on calls that neither model was trained on.
        parent: The serving model.
        challenger: The fine-tuned model.
        feedback_model: The θ and the class prior to use for both.
        config: Gives the minimum number of calls.
    """

    def classify_with_both(file: BinaryIO, recording: Recording) -> list[_ChannelPair | None]:
        results = []
        for classifier in (parent, challenger):
            file.seek(0)
            results.append(
                classifier.classify(file, recording.sample_rate, recording.format).channels
            )
        pairs = [_ChannelPair(*channels) for channels in zip(*results, strict=True)]
        return [pair if pair.parent.label else None for pair in pairs]

    examples = list(iter_examples(store, feedback, classify_with_both))
    call_ids = dict.fromkeys(example.call_id for example in examples)
    if len(call_ids) < config.min_held_out_calls:
        return FeedbackScores(len(call_ids), None)
    indices_by_call_id = {call_id: index for index, call_id in enumerate(call_ids)}
    call_indices = torch.tensor([indices_by_call_id[example.call_id] for example in examples])
    annotations = build_feedback_tensors(examples)
    label_log_likelihood = compute_label_log_likelihood(annotations, feedback_model.noise_model)

    def compute_call_log_likelihoods(prediction: Tensor) -> Tensor:
        prediction = feedback_model.apply_class_prior(prediction)
        by_example = compute_marginal_log_likelihood(prediction, label_log_likelihood)
        return torch.bincount(call_indices, by_example)

    parent_prediction = _build_prediction(
        [[pair.parent for pair in example.channels] for example in examples]
    )
    challenger_prediction = _build_prediction(
        [[pair.challenger for pair in example.channels] for example in examples]
    )
    parent_log_likelihoods = compute_call_log_likelihoods(parent_prediction)
    challenger_log_likelihoods = compute_call_log_likelihoods(challenger_prediction)
    gains = challenger_log_likelihoods - parent_log_likelihoods
    z_score = (gains.mean() / (gains.std() + 1e-9)).item() * len(call_ids) ** 0.5
    is_expert = annotations.rater_indices == NOISE_SOURCES.index("expert")
    parent_agrees = _flag_agreement(parent_prediction, annotations)
    challenger_agrees = _flag_agreement(challenger_prediction, annotations)
    comparison = FeedbackComparison(
        parent_log_likelihood=round(parent_log_likelihoods.mean().item(), 4),
        challenger_log_likelihood=round(challenger_log_likelihoods.mean().item(), 4),
        z_score=round(z_score, 2),
        expert_label_count=int(is_expert.sum()),
        parent_expert_agreement_count=int(parent_agrees[is_expert].sum()),
        challenger_expert_agreement_count=int(challenger_agrees[is_expert].sum()),
    )
    return FeedbackScores(len(call_ids), comparison)


def _build_prediction(channels_by_example: Sequence[list[Channel]]) -> Tensor:
    """Returns the probabilities of each example's worst channel, [example, label]."""
    rows = []
    for channels in channels_by_example:
        probabilities = select_worst_channel(channels).probabilities
        assert probabilities is not None  # examples contain only channels with speech
        rows.append([probabilities[label] for label in LABELS])
    return torch.tensor(rows)


def _flag_agreement(prediction: Tensor, annotations: AnnotationTensors) -> Tensor:
    """Returns whether each annotation selected its example's predicted label, [annotation]."""
    predicted_indices = prediction.argmax(dim=1)[annotations.clip_indices]
    return annotations.label_weights.gather(1, predicted_indices[:, None])[:, 0] > 0
