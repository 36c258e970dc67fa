"""Simulated raters, in place of the paper's crowd, whose annotations are not public."""

import torch
from scipy.optimize import brentq
from torch import Tensor

from callgrade.domain.labels import LABELS
from callgrade_training.noisy_labels.noise_model import AnnotationTensors, normalize_rows
from callgrade_training.noisy_labels.synthetic_noise import sample_labels

RATER_COUNT = 10
MEAN_ACCURACY = 0.66
ERROR_DISTRIBUTIONS = normalize_rows(
    torch.tensor(
        [
            [0.0, 1.0, 1.5, 0.5, 7.0],
            [2.0, 0.0, 4.0, 1.0, 3.0],
            [3.0, 3.0, 0.0, 1.0, 3.0],
            [1.0, 0.5, 1.0, 0.0, 7.5],
            [3.0, 2.0, 2.0, 3.0, 0.0],
        ]
    )
)
"""P(given label | true class, error). Missed noise or low volume is mostly labelled clean."""
RATER_SKILL_LOGITS = torch.linspace(-0.7, 0.7, RATER_COUNT)
MILDNESS_PENALTY_LOGIT = 1.5
"""How far the logit of a correct label falls from the strongest impairment to the mildest."""


def simulate_annotations(
    true_labels: Tensor, mildness: Tensor, raters_per_clip: int
) -> AnnotationTensors:
    """Returns annotations whose expected accuracy is MEAN_ACCURACY.

    Args:
        true_labels: Indices into LABELS, [clip].
        mildness: From 0 to 1, [clip].
        raters_per_clip: How many different raters annotate each clip; at most RATER_COUNT.
    """
    clip_count = len(true_labels)
    generator = torch.Generator().manual_seed(0)
    shuffled_raters = torch.rand(clip_count, RATER_COUNT, generator=generator).argsort()
    rater_indices = shuffled_raters[:, :raters_per_clip].flatten()
    clip_indices = torch.arange(clip_count).repeat_interleave(raters_per_clip)

    logits = RATER_SKILL_LOGITS[rater_indices] - MILDNESS_PENALTY_LOGIT * mildness[clip_indices]
    offset = brentq(lambda shift: float((logits + shift).sigmoid().mean()) - MEAN_ACCURACY, -10, 10)
    accuracies = (logits + offset).sigmoid()[:, None]
    one_hot, classes = torch.eye(len(LABELS)), true_labels[clip_indices]
    distributions = accuracies * one_hot[classes] + (1 - accuracies) * ERROR_DISTRIBUTIONS[classes]
    label_weights = one_hot[sample_labels(distributions, seed=1)]
    trusted_labels = torch.zeros(clip_count, len(LABELS))
    return AnnotationTensors(clip_indices, rater_indices, label_weights, trusted_labels)
