import pytest
import torch

from callgrade.model_bundle import ModelBundle
from callgrade_training.export.calibration import adjust_logits
from callgrade_training.export.rehearsal import Rehearsal, compute_frame_logits
from callgrade_training.networks.architectures import load_network
from callgrade_training.retraining.config import DistillationConfig
from callgrade_training.retraining.distillation import (
    compute_distillation_loss,
    compute_false_positive_bias,
)

CONFIG = DistillationConfig()
BUNDLE = ModelBundle.find("cnn2d")
REHEARSAL = Rehearsal.load(BUNDLE.path)
IS_CLEAN = REHEARSAL.logits.amax(dim=1) < 0


def load_shifted_head(logit_shifts):
    network = load_network(BUNDLE)
    adjust_logits(network, torch.tensor(logit_shifts))
    return network.head


def test_compute_false_positive_bias_lowers_only_a_raised_logit_to_the_allowed_rate():
    head = load_shifted_head([3.0, 0.0, -3.0, 0.0])
    bias = compute_false_positive_bias(head, REHEARSAL, CONFIG)
    assert -3 < bias[0] < -1
    assert bias[1:].tolist() == [0, 0, 0]
    logits = compute_frame_logits(head, REHEARSAL.features[IS_CLEAN]) + bias
    increases = logits.sigmoid().mean(dim=0) - REHEARSAL.logits[IS_CLEAN].sigmoid().mean(dim=0)
    assert increases[0].item() == pytest.approx(0.003, abs=1e-4)


def test_compute_false_positive_bias_no_clean_clips_is_zero():
    impaired_only = Rehearsal(REHEARSAL.features[~IS_CLEAN], REHEARSAL.logits[~IS_CLEAN])
    bias = compute_false_positive_bias(load_shifted_head([3.0] * 4), impaired_only, CONFIG)
    assert bias.tolist() == [0, 0, 0, 0]


def test_compute_distillation_loss_is_lowest_for_the_original_head():
    losses = {}
    for shift in (-0.5, 0.0, 0.5):
        head = load_shifted_head([shift] * 4)
        torch.manual_seed(0)
        losses[shift] = compute_distillation_loss(head, REHEARSAL, CONFIG).item()
    assert losses[0.0] < min(losses[-0.5], losses[0.5])
