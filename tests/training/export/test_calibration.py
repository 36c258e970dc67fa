import pytest
import torch

from callgrade.inference.pooling import append_no_impairment_logit
from callgrade_training.export.calibration import calibrate
from callgrade_training.networks.architectures import build_network


def test_calibrate_logits_three_times_too_large_scales_by_a_third():
    torch.manual_seed(0)
    true_logits = 2 * torch.randn(5000, 4)
    probabilities = append_no_impairment_logit(true_logits, torch).softmax(dim=1)
    labels = torch.multinomial(probabilities, 1)[:, 0]
    network = build_network("cnn2d", {})
    initial_weights = network.head[-1].weight.clone()
    calibrate(network, 3 * true_logits, torch.eye(5)[labels].log())
    assert (network.head[-1].weight / initial_weights).mean().item() == pytest.approx(
        1 / 3, abs=0.03
    )


def test_calibrate_clean_odds_divides_the_odds_of_each_impairment():
    network = build_network("cnn2d", {})
    initial_bias = network.head[-1].bias.clone()
    calibrate(network, torch.zeros(50, 4), torch.eye(5).repeat(10, 1).log(), clean_odds=4)
    odds_ratios = (network.head[-1].bias - initial_bias).exp()
    assert odds_ratios.tolist() == pytest.approx([0.25] * 4, abs=0.01)
