"""The pooling rules give the same values with torch as with NumPy, and are differentiable."""

import numpy as np
import pytest
import torch

from callgrade.inference import pooling


def compute_class_logits(frame_logits, low_volume_logit, xp):
    pooled = pooling.combine_logits(pooling.pool_logits(frame_logits, xp), low_volume_logit, xp)
    return pooling.append_no_impairment_logit(pooled, xp)


def test_pooling_rules_with_torch_match_numpy_and_have_gradients():
    logits = np.random.default_rng(0).normal(0, 3, (80, 4))
    tensor = torch.tensor(logits, requires_grad=True)
    actual = compute_class_logits(tensor, torch.tensor(2.0), torch)
    assert actual.tolist() == pytest.approx(compute_class_logits(logits, np.array(2.0), np))
    actual.sum().backward()
    assert tensor.grad.sum(dim=0).tolist() == pytest.approx([1, 1, 1, 0])
