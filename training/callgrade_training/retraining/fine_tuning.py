"""Fine-tunes a network's head on an operator's feedback, by NLNN over whole calls."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from callgrade.domain.labels import LABELS, Label
from callgrade_training.data.datasets import InMemoryDataset
from callgrade_training.export.calibration import adjust_logits
from callgrade_training.export.rehearsal import Rehearsal
from callgrade_training.networks.layers import Network
from callgrade_training.noisy_labels.expectation_maximization import run_em
from callgrade_training.noisy_labels.noise_model import (
    AnnotationTensors,
    compute_label_log_likelihood,
    compute_posterior,
    normalize_rows,
)
from callgrade_training.optimization.trainer import Trainer, TrainerConfig
from callgrade_training.retraining.call_model import CallModel, EncodedChannel
from callgrade_training.retraining.config import NOISE_SOURCES, FineTuningConfig, RetrainingConfig
from callgrade_training.retraining.distillation import (
    compute_distillation_loss,
    compute_false_positive_bias,
)
from callgrade_training.retraining.examples import FeedbackExample, build_feedback_tensors
from callgrade_training.retraining.feedback_model import FeedbackModel, build_prior_noise_model


@dataclass(frozen=True)
class FineTuningResult:
    network: Network
    parent_feedback_model: FeedbackModel
    """Fitted to the parent's predictions. The gate uses it, so θ cannot favour the challenger."""
    feedback_model: FeedbackModel
    """Fitted to the challenger's predictions."""
    posterior: Tensor
    """[example, label]"""


def fine_tune_head(
    parent: Network,
    examples: Sequence[FeedbackExample[EncodedChannel]],
    rehearsal: Rehearsal,
    config: RetrainingConfig,
) -> FineTuningResult:
    """Trains the head of a copy of `parent`.

    Args:
        parent: The serving network, which is not modified.
        examples: One or more, encoded by `parent`.
        rehearsal: The features and logits that the head must preserve.
        config: The settings of fine-tuning, distillation and the feedback model.
    """
    network = copy.deepcopy(parent)
    steps = _FineTuningSteps(network.head, examples, rehearsal, config)
    iteration_count = len(config.fine_tuning.uniform_mixing_schedule)
    result = run_em(steps.initial_state, steps.run_e_step, steps.run_m_step, iteration_count)
    adjust_logits(
        network, compute_false_positive_bias(network.head, rehearsal, config.distillation)
    )
    return FineTuningResult(
        network, steps.initial_state.feedback_model, result.state.feedback_model, result.posterior
    )


@dataclass(frozen=True)
class _FineTuningState:
    prediction: Tensor
    """[example, label]"""
    feedback_model: FeedbackModel


class _FineTuningSteps:
    """The E-step and the M-step. The M-step trains `head` in place."""

    def __init__(
        self,
        head: nn.Module,
        examples: Sequence[FeedbackExample[EncodedChannel]],
        rehearsal: Rehearsal,
        config: RetrainingConfig,
    ) -> None:
        self._rehearsal = rehearsal
        self._config = config
        self._model = CallModel(head, lambda row: examples[row].channels)
        self._rows = torch.arange(len(examples))
        self._trainer = Trainer(InMemoryDataset(self._rows), verbose=False, mixed_precision=False)
        self._annotations = build_feedback_tensors(examples)
        self._is_fixed = _build_fixed_class_mask(self._annotations, config.fine_tuning)
        self.initial_state = self._compute_state()

    def run_e_step(self, state: _FineTuningState, iteration: int) -> Tensor:
        feedback_model = state.feedback_model
        mixing_weight = self._config.fine_tuning.uniform_mixing_schedule[iteration]
        prediction = feedback_model.apply_class_prior(state.prediction)
        prediction = prediction.lerp(torch.tensor(1 / len(LABELS)), mixing_weight)
        # A θ fitted to confident wrong predictions would attribute their errors to the raters.
        noise_model = feedback_model.noise_model
        if mixing_weight > 0:
            noise_model = build_prior_noise_model(self._config.feedback_model)

        # Fixed classes keep the parent's probability, and the others divide the remainder.
        label_log_likelihood = compute_label_log_likelihood(self._annotations, noise_model)
        label_log_likelihood = label_log_likelihood.masked_fill(self._is_fixed, -torch.inf)
        free_posterior = compute_posterior(prediction, label_log_likelihood)
        fixed = feedback_model.apply_class_prior(self.initial_state.prediction) * self._is_fixed
        return fixed + free_posterior * (1 - fixed.sum(dim=1, keepdim=True))

    def run_m_step(
        self, state: _FineTuningState, posterior: Tensor, iteration: int
    ) -> _FineTuningState:
        log_prior = state.feedback_model.class_prior.log()

        def compute_loss(logits: Tensor, targets: Tensor) -> Tensor:
            feedback_loss = nn.functional.cross_entropy(logits + log_prior, targets)
            return feedback_loss + compute_distillation_loss(
                self._model.head, self._rehearsal, self._config.distillation
            )

        self._trainer.fit(
            f"round {iteration}",
            self._model,
            self._rows,
            posterior,
            _build_trainer_config(len(self._rows), self._config.fine_tuning),
            loss_function=compute_loss,
        )
        return self._compute_state()

    def _compute_state(self) -> _FineTuningState:
        prediction = self._trainer.predict(self._model, self._rows).softmax(dim=1)
        feedback_model = FeedbackModel.fit(
            prediction, self._annotations, self._config.feedback_model
        )
        return _FineTuningState(prediction, feedback_model)


def _build_trainer_config(example_count: int, config: FineTuningConfig) -> TrainerConfig:
    batch_size = max(example_count // config.target_batches_per_epoch, config.min_batch_size)
    return replace(config.trainer, batch_size=min(batch_size, config.trainer.batch_size))


def _build_fixed_class_mask(annotations: AnnotationTensors, config: FineTuningConfig) -> Tensor:
    """Returns [example, label], true where feedback must not change the parent's probability.

    Low volume is always fixed, because it is measured. Reverberation is fixed unless the example
    has feedback from a source that offers that label.
    """
    reverberation_index = LABELS.index(Label.REVERBERATION)
    label_counts = torch.zeros(len(NOISE_SOURCES), len(LABELS))
    label_counts.index_add_(0, annotations.rater_indices, annotations.label_weights)
    reverberation_fractions = normalize_rows(label_counts)[:, reverberation_index]
    offers_reverberation = reverberation_fractions > config.min_reverberation_fraction
    offers_reverberation[NOISE_SOURCES.index("expert")] = True

    is_fixed = torch.zeros_like(annotations.trusted_labels, dtype=torch.bool)
    is_fixed[:, [LABELS.index(Label.LOW_VOLUME), reverberation_index]] = True
    informed_rows = annotations.clip_indices[offers_reverberation[annotations.rater_indices]]
    is_fixed[informed_rows, reverberation_index] = False
    return is_fixed
