"""Synthetic label noise. Each matrix is P(given label | true class), [true class, given label]."""

import torch
from torch import Tensor


def build_uniform_matrix(class_count: int, error_rate: float) -> Tensor:
    """Returns the NLNN paper's θ, in which errors go evenly to the other classes."""
    identity = torch.eye(class_count)
    return (1 - error_rate) * identity + error_rate / (class_count - 1) * (1 - identity)


def build_redraw_matrix(class_count: int, redraw_fraction: float) -> Tensor:
    """Returns the impairments paper's θ, which redraws labels from all the classes."""
    return (1 - redraw_fraction) * torch.eye(class_count) + redraw_fraction / class_count


def build_permutation_matrix(permutation: Tensor, error_rate: float) -> Tensor:
    """Returns a θ in which all errors of class i go to class `permutation[i]`."""
    identity = torch.eye(len(permutation))
    return (1 - error_rate) * identity + error_rate * identity[permutation]


def sample_labels(distributions: Tensor, seed: int) -> Tensor:
    """Returns a label index for each row of [clip, given label], such as `matrix[true_labels]`."""
    generator = torch.Generator().manual_seed(seed)
    return torch.multinomial(distributions, 1, generator=generator)[:, 0]
