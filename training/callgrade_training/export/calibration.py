"""Calibrates a network's probabilities on held-out clips."""

import math

import torch
from torch import Tensor, nn

from callgrade.domain.labels import IMPAIRMENT_LABELS
from callgrade.inference.pooling import append_no_impairment_logit
from callgrade_training.networks.layers import Network
from callgrade_training.noisy_labels.noise_model import compute_marginal_log_likelihood

PRIOR_WEIGHT_CLIPS = 20
"""The weight of the penalty for changing the logits, as a number of clips."""


def calibrate(
    network: Network, logits: Tensor, label_log_likelihood: Tensor, clean_odds: float = 1
) -> None:
    """Fits one scale and a bias for each impairment, and folds them into the last layer.

    Args:
        network: Modified in place.
        logits: Its pooled logits for clips that it was not trained on, [clip, impairment].
        label_log_likelihood: log P(the clip's labels | true class), [clip, true class].
        clean_odds: How many times more common clean calls are in use than among these clips.
    """
    log_scale = torch.zeros(1, requires_grad=True)
    bias = torch.zeros(len(IMPAIRMENT_LABELS), requires_grad=True)
    optimizer = torch.optim.LBFGS([log_scale, bias], max_iter=50, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        prediction = append_no_impairment_logit(logits * log_scale.exp() + bias, torch).softmax(
            dim=1
        )
        penalty = PRIOR_WEIGHT_CLIPS * (log_scale.square().sum() + bias.square().mean())
        log_likelihood = compute_marginal_log_likelihood(prediction, label_log_likelihood).sum()
        loss = (penalty - log_likelihood) / len(logits)
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    adjust_logits(network, bias.detach() - math.log(clean_odds), log_scale.exp().item())


@torch.no_grad()
def adjust_logits(network: Network, bias: Tensor, scale: float = 1) -> None:
    """Changes the last layer in place to give `scale` × logits + `bias`, which is [impairment]."""
    output_layer = [layer for layer in network.head.modules() if isinstance(layer, nn.Linear)][-1]
    output_layer.weight *= scale
    output_layer.bias.mul_(scale).add_(bias.to(output_layer.bias.device))
