"""Figures 1 and 2 of Bekker and Goldberger: MNIST with uniform and permutation noise."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from callgrade_training.data.datasets import InMemoryDataset
from callgrade_training.evaluation import plots
from callgrade_training.experiments.results import (
    Cell,
    ResultCache,
    compute_accuracy,
    format_markdown_table,
    format_percent,
)
from callgrade_training.noisy_labels.nlnn import NoisyLabelTask, Options, nlnn
from callgrade_training.noisy_labels.noise_model import AnnotationTensors
from callgrade_training.noisy_labels.synthetic_noise import (
    build_permutation_matrix,
    build_uniform_matrix,
    sample_labels,
)
from callgrade_training.optimization.trainer import Trainer, TrainerConfig

CLASS_COUNT = 10
PERMUTATION = torch.tensor([7, 9, 0, 4, 2, 1, 3, 5, 6, 8])
NOISE_KINDS = {
    "uniform": (partial(build_uniform_matrix, CLASS_COUNT), (0.0, 0.1, 0.3, 0.5, 0.7)),
    "permutation": (partial(build_permutation_matrix, PERMUTATION), (0.2, 0.3, 0.4, 0.45)),
}
"""For each kind, a function from an error rate to θ, and the error rates to run."""
METHODS = ("naive", "naive, stopped early", "NLNN", "NLNN, true θ")


def run_experiment(data_path: Path, output_directory: Path, epochs: int, device: str) -> None:
    """Writes mnist.md and mnist.png.

    Args:
        data_path: An .npz file with x_train, y_train, x_test and y_test.
        output_directory: Also holds the result cache.
        epochs: The maximum for the baseline.
        device: cpu or cuda.
    """
    arrays = np.load(data_path)
    images = torch.from_numpy(np.concatenate([arrays["x_train"], arrays["x_test"]]))
    true_labels = torch.from_numpy(np.concatenate([arrays["y_train"], arrays["y_test"]])).long()
    trainer = Trainer(InMemoryDataset(images.flatten(1) / 255), device, verbose=False)
    test_start = len(arrays["y_train"])
    validation_start = test_start - test_start // 12
    split_rows = torch.arange(len(true_labels)).tensor_split([validation_start, test_start])

    cache = ResultCache(output_directory / "mnist")
    cache.check_settings({"epochs": epochs, "images": len(true_labels)})
    rows, panels = [], {}
    for kind, (build_matrix, error_rates) in NOISE_KINDS.items():
        cells = []
        for rate in error_rates:
            train = partial(
                _train_cell, trainer, true_labels, split_rows, build_matrix(rate), epochs
            )
            cell = cache.get_or_compute(f"{kind}-{rate}", train)
            cells.append(cell)
            rows.append(
                [kind, f"{rate:.0%}", *(format_percent(cell[method]) for method in METHODS)]
            )
        panels[f"{kind} noise"] = {
            method: (error_rates, [cell[method] for cell in cells]) for method in METHODS
        }
    table = format_markdown_table(["Noise", "Wrong", *METHODS], rows)
    (output_directory / "mnist.md").write_text(table, "utf-8")
    plot_path = output_directory / "mnist.png"
    plots.plot_curves(panels, plot_path, x_label="share of wrong labels", y_label="test accuracy")


def _build_network() -> nn.Module:
    return nn.Sequential(
        nn.Linear(784, 500), nn.ReLU(), nn.Linear(500, 300), nn.ReLU(), nn.Linear(300, CLASS_COUNT)
    )


def _train_cell(
    trainer: Trainer,
    true_labels: Tensor,
    split_rows: tuple[Tensor, ...],
    matrix: Tensor,
    epochs: int,
) -> Cell:
    """Trains each of METHODS. None gets a clean label: early stopping uses noisy ones too."""
    torch.manual_seed(0)
    training_rows, validation_rows, test_rows = split_rows
    given_labels = sample_labels(matrix[true_labels], seed=0)
    annotations = AnnotationTensors.from_labels(given_labels, CLASS_COUNT)
    config = TrainerConfig(epochs, batch_size=256, learning_rate=1e-3)
    task = NoisyLabelTask(
        trainer, _build_network, annotations, training_rows, validation_rows, config
    )
    baseline = task.train_baseline()
    result = nlnn(task, Options(), baseline)
    networks = [
        replace(task, validation_rows=validation_rows[:0]).train_baseline(),
        baseline,
        result.network,
        nlnn(task, Options(known_noise=matrix), baseline).network,
    ]
    accuracies = [
        compute_accuracy(trainer, network, test_rows, true_labels) for network in networks
    ]
    matrix_error = float((result.noise_model.shared_matrix - matrix).abs().max())
    return dict(zip(METHODS, accuracies, strict=True)) | {"largest error in θ": matrix_error}
