"""Models an operator's feedback: each source's label noise, and the class prior."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from callgrade.domain.labels import LABELS
from callgrade_training.noisy_labels.expectation_maximization import run_em
from callgrade_training.noisy_labels.noise_model import (
    AnnotationTensors,
    LabelNoiseModel,
    compute_label_log_likelihood,
    compute_posterior,
    estimate_noise_model,
    normalize_rows,
)
from callgrade_training.noisy_labels.synthetic_noise import build_uniform_matrix
from callgrade_training.retraining.config import NOISE_SOURCES, FeedbackModelConfig


def build_prior_noise_model(config: FeedbackModelConfig) -> LabelNoiseModel:
    """Returns the θ that is assumed for each of NOISE_SOURCES before any feedback is seen."""
    error_rates = [config.prior_error_rates[source] for source in NOISE_SOURCES]
    matrices = torch.stack([build_uniform_matrix(len(LABELS), rate) for rate in error_rates])
    return LabelNoiseModel(matrices[0], matrices)


@dataclass(frozen=True)
class FeedbackModel:
    noise_model: LabelNoiseModel
    class_prior: Tensor
    """The relative frequency of each label among calls with feedback, [label].

    Networks are calibrated for equally common classes. Calls with feedback are mostly clean, yet
    worse than other calls. The prior accounts for both, and is never written into a model."""

    @classmethod
    def fit(
        cls, prediction: Tensor, annotations: AnnotationTensors, config: FeedbackModelConfig
    ) -> Self:
        """Fits θ and the class prior by EM, for a fixed `prediction` of [example, label]."""
        prior_noise_model = build_prior_noise_model(config)

        def run_e_step(model: Self, _iteration: int) -> Tensor:
            label_log_likelihood = compute_label_log_likelihood(annotations, model.noise_model)
            return compute_posterior(model.apply_class_prior(prediction), label_log_likelihood)

        def run_m_step(_model: Self, posterior: Tensor, _iteration: int) -> Self:
            noise_model = estimate_noise_model(
                posterior, annotations, config.prior_pseudo_count, prior_noise_model.rater_matrices
            )
            class_prior = normalize_rows(posterior.mean(dim=0) + config.class_prior_smoothing)
            return cls(noise_model, class_prior)

        initial_model = cls(prior_noise_model, torch.ones(len(LABELS)))
        return run_em(initial_model, run_e_step, run_m_step, config.iteration_count).state

    def apply_class_prior(self, prediction: Tensor) -> Tensor:
        """Returns the probabilities, [example, label], reweighted by the class prior."""
        return normalize_rows(prediction * self.class_prior)
