"""The noise layer of Bekker and Goldberger, extended to many annotations and many raters.

θ is a confusion matrix, indexed [true class, given label]. Equation numbers are the paper's.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

MIN_PROBABILITY = 1e-4
"""Keeps a zero count or a confident network from giving a class zero posterior probability."""
IDENTITY_PSEUDO_COUNT = 0.01
"""Makes the row of θ for a class without examples close to the identity."""
INITIAL_MATRIX_PSEUDO_COUNT = 5
"""The weight of the estimated initial θ against annotations of clips with trusted labels."""
SINKHORN_ITERATIONS = 30


@dataclass(frozen=True)
class AnnotationTensors:
    """All annotations of a dataset's clips."""

    clip_indices: Tensor
    """[annotation]"""
    rater_indices: Tensor
    """[annotation], numbered from 0."""
    label_weights: Tensor
    """[annotation, given label]. Rows sum to 1, so selecting more labels adds no weight."""
    trusted_labels: Tensor
    """[clip, true class]. A row sums to 1 if the clip's label is known, and is zero otherwise."""

    @classmethod
    def from_labels(cls, labels: Tensor, class_count: int) -> Self:
        """Builds the paper's case from a class index for each clip: one label, one rater."""
        label_weights = torch.nn.functional.one_hot(labels, class_count).float()
        clip_indices = torch.arange(len(labels))
        rater_indices = torch.zeros_like(clip_indices)
        return cls(clip_indices, rater_indices, label_weights, torch.zeros_like(label_weights))

    @property
    def rater_count(self) -> int:
        return int(self.rater_indices.max()) + 1 if len(self.rater_indices) else 1

    def sum_by_clip(self, values: Tensor) -> Tensor:
        """Sums [annotation, class] to [clip, class]."""
        return torch.zeros_like(self.trusted_labels).index_add_(0, self.clip_indices, values)

    def count_labels(self) -> Tensor:
        """Returns the total weight of each given label, [clip, given label]."""
        return self.sum_by_clip(self.label_weights)

    def apply_trusted_labels(self, probabilities: Tensor) -> Tensor:
        """Returns `probabilities`, [clip, class], with trusted labels in place of their rows."""
        is_trusted = self.trusted_labels.any(dim=1, keepdim=True)
        return torch.where(is_trusted, self.trusted_labels, probabilities)

    def compute_label_fractions(self) -> Tensor:
        """Returns the baseline's targets: each label's fraction of a clip's annotations."""
        return self.apply_trusted_labels(normalize_rows(self.count_labels() + 1e-9))


@dataclass(frozen=True)
class LabelNoiseModel:
    shared_matrix: Tensor
    """θ over all raters, [true class, given label]."""
    rater_matrices: Tensor
    """[rater, true class, given label]"""

    @classmethod
    def from_shared_matrix(cls, matrix: Tensor, rater_count: int) -> Self:
        """Gives every rater the same θ, [true class, given label]."""
        return cls(matrix, matrix.expand(rater_count, -1, -1))


def normalize_rows(counts: Tensor) -> Tensor:
    """Divides by the sum over the last axis."""
    return counts / counts.sum(dim=-1, keepdim=True)


def mask_rows(posterior: Tensor, included_rows: Tensor) -> Tensor:
    """Returns a copy that is zero outside `included_rows`, so that an M-step ignores the rest."""
    return torch.zeros_like(posterior).index_copy_(0, included_rows, posterior[included_rows])


def build_label_weights(
    selections: Sequence[Container[object]], labels: Sequence[object]
) -> Tensor:
    """Returns [selection, label], in which a row sums to 1, or is zero for an empty selection."""
    is_selected = torch.tensor(
        [[label in selection for label in labels] for selection in selections]
    )
    return normalize_rows(is_selected.view(-1, len(labels)).float()).nan_to_num()


def compute_label_log_likelihood(
    annotations: AnnotationTensors, noise_model: LabelNoiseModel
) -> Tensor:
    """Returns log P(the clip's annotations | true class), [clip, true class].

    It is −∞ for a class that a trusted label excludes.
    """
    log_matrices = noise_model.rater_matrices.clamp(min=MIN_PROBABILITY).log()
    by_annotation = torch.einsum(
        "atg,ag->at", log_matrices[annotations.rater_indices], annotations.label_weights
    )
    trusted_labels = annotations.trusted_labels
    is_excluded = trusted_labels.any(dim=1, keepdim=True) & (trusted_labels == 0)
    return annotations.sum_by_clip(by_annotation).masked_fill(is_excluded, -torch.inf)


def compute_posterior(prediction: Tensor, label_log_likelihood: Tensor) -> Tensor:
    """Returns each clip's posterior, [clip, true class]: the E-step, eq. (2).

    Args:
        prediction: The network's probabilities, [clip, true class].
        label_log_likelihood: The result of `compute_label_log_likelihood`.
    """
    return _compute_joint_log_probability(prediction, label_log_likelihood).softmax(dim=1)


def compute_marginal_log_likelihood(prediction: Tensor, label_log_likelihood: Tensor) -> Tensor:
    """Returns the paper's L(w, θ) for each clip, [clip], from the arguments of the E-step."""
    return _compute_joint_log_probability(prediction, label_log_likelihood).logsumexp(dim=1)


def _compute_joint_log_probability(prediction: Tensor, label_log_likelihood: Tensor) -> Tensor:
    return prediction.clamp(min=MIN_PROBABILITY).log() + label_log_likelihood


def balance_posterior(posterior: Tensor, rows: Tensor) -> Tensor:
    """Rescales [clip, true class] so that the classes are equally common in `rows` (Sinkhorn)."""
    for _ in range(SINKHORN_ITERATIONS):
        posterior = normalize_rows(posterior / posterior[rows].mean(dim=0))
    return posterior


def estimate_noise_model(
    posterior: Tensor,
    annotations: AnnotationTensors,
    pseudo_count: float,
    prior_matrices: Tensor | None = None,
) -> LabelNoiseModel:
    """Returns the expected confusion between true classes and given labels: the M-step, eq. (3).

    Args:
        posterior: [clip, true class]. A row of zeros excludes its clip.
        annotations: The given labels.
        pseudo_count: The weight of the prior in each row of a rater's θ, in annotations.
        prior_matrices: [rater, true class, given label]. By default, the shared θ is the prior.
    """
    class_count = annotations.label_weights.shape[1]
    rater_count = annotations.rater_count if prior_matrices is None else len(prior_matrices)
    joint = posterior[annotations.clip_indices, :, None] * annotations.label_weights[:, None, :]
    counts = torch.zeros(rater_count, class_count, class_count)
    counts.index_add_(0, annotations.rater_indices, joint)
    shared_matrix = normalize_rows(
        counts.sum(dim=0) + IDENTITY_PSEUDO_COUNT * torch.eye(class_count) + MIN_PROBABILITY
    )
    prior = shared_matrix if prior_matrices is None else prior_matrices
    return LabelNoiseModel(shared_matrix, normalize_rows(counts + pseudo_count * prior))


def estimate_initial_matrix(
    prediction: Tensor, annotations: AnnotationTensors, training_rows: Tensor, unseen_rows: Tensor
) -> Tensor:
    """Returns an initial θ: the confusion between hard predictions and given labels.

    That confusion attributes the network's errors to the raters. The more confident half of the
    predictions for `unseen_rows` has few errors, so its agreement with the labels sets how far θ
    moves toward the identity. Annotations of clips with trusted labels outweigh both estimates.

    Args:
        prediction: The baseline's probabilities, [clip, class].
        annotations: The given labels.
        training_rows: The rows over which the confusion is counted.
        unseen_rows: Rows whose prediction comes from a network that was not trained on them.
    """
    identity = torch.eye(prediction.shape[1])
    one_hot = identity[prediction.argmax(dim=1)]
    matrix = estimate_noise_model(mask_rows(one_hot, training_rows), annotations, 1).shared_matrix

    top_two = prediction[unseen_rows].topk(2, dim=1).values
    margins = top_two[:, 0] - top_two[:, 1]
    confident_rows = unseen_rows[margins.argsort(descending=True)[: len(unseen_rows) // 2]]
    label_counts = annotations.count_labels()
    confusion = mask_rows(one_hot, confident_rows).T @ label_counts
    if total := float(confusion.sum()):
        agreement = confusion.trace() / total
        standard_error = (agreement * (1 - agreement) / total).sqrt()
        expected_agreement = confusion.sum(dim=1) @ matrix.diagonal() / total
        excess = agreement - 2 * standard_error - expected_agreement
        matrix = matrix.lerp(identity, (excess / (1 - expected_agreement)).clamp(0, 1))
    trusted_confusion = mask_rows(annotations.trusted_labels, training_rows).T @ label_counts
    return normalize_rows(trusted_confusion + INITIAL_MATRIX_PSEUDO_COUNT * matrix)


def invert_label_noise(prediction: Tensor, matrix: Tensor) -> Tensor:
    """Solves `prediction` = p · θ for p, [clip, true class].

    A baseline network predicts given labels, so this converts its output to true classes.
    """
    solution = prediction @ torch.linalg.pinv(matrix, rtol=0.02)
    return normalize_rows(solution.clamp(min=0.02 / len(matrix)))
