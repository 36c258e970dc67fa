"""Keeps a fine-tuned head close to the original one on the rehearsal set."""

import torch
from torch import Tensor, nn

from callgrade_training.export.rehearsal import Rehearsal, compute_frame_logits
from callgrade_training.retraining.config import DistillationConfig


def compute_distillation_loss(
    head: nn.Module, rehearsal: Rehearsal, config: DistillationConfig
) -> Tensor:
    """Returns the binary cross-entropy of `head` against the stored logits of a random batch."""
    rows = torch.randint(len(rehearsal.features), (config.batch_size,))
    teacher_logits = rehearsal.logits[rows]
    student_logits = compute_frame_logits(head, rehearsal.features[rows])
    is_clean = _flag_clean_clips(teacher_logits)[:, None]
    weights = torch.where(is_clean, config.clean_weight, config.impaired_weight)
    return config.temperature**2 * nn.functional.binary_cross_entropy_with_logits(
        student_logits / config.temperature,
        (teacher_logits / config.temperature).sigmoid(),
        weights,
    )


@torch.no_grad()
def compute_false_positive_bias(
    head: nn.Module, rehearsal: Rehearsal, config: DistillationConfig
) -> Tensor:
    """Returns a bias for the logits of `head`, [impairment], which is zero or negative.

    With it, each impairment's mean probability on the clean rehearsal clips exceeds its original
    value by about `config.max_false_positive_increase` at most.
    """
    is_clean = _flag_clean_clips(rehearsal.logits)
    original_rates = rehearsal.logits[is_clean].sigmoid().mean(dim=0)
    max_rates = original_rates + config.max_false_positive_increase
    logits = compute_frame_logits(head, rehearsal.features[is_clean])
    bias = torch.zeros_like(max_rates)
    for _ in range(config.bias_iteration_count):
        rates = (logits + bias).sigmoid().mean(dim=0)
        bias = (bias + (max_rates / rates).log()).clamp(max=0)
    return bias.nan_to_num()  # the rates are NaN if no clip is clean


def _flag_clean_clips(logits: Tensor) -> Tensor:
    return logits.amax(dim=1) < 0
