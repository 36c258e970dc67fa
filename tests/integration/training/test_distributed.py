"""NLNN under torchrun. Run as a module, this file is the training script."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from callgrade import Classifier
from callgrade_training.data.datasets import InMemoryDataset
from callgrade_training.noisy_labels.nlnn import NoisyLabelTask, Options, nlnn
from callgrade_training.noisy_labels.noise_model import AnnotationTensors
from callgrade_training.noisy_labels.synthetic_noise import sample_labels
from callgrade_training.optimization import distributed
from callgrade_training.optimization.trainer import Trainer, TrainerConfig
from tests.helpers.paths import EXAMPLES, ROOT, SPEECH
from tests.helpers.processes import get_free_port, run_cli

NOISE_MATRIX = torch.tensor([[0.6, 0.3, 0.1], [0.05, 0.8, 0.15], [0.25, 0.05, 0.7]])


def create_network():
    return nn.Sequential(nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 3))


def train_on_clusters():
    torch.manual_seed(0)
    rows = torch.arange(6001)  # an odd count, so that the shards differ in size
    true_labels = rows % 3
    inputs = 3.5 * torch.eye(3)[true_labels] + torch.randn(len(rows), 3)
    annotations = AnnotationTensors.from_labels(sample_labels(NOISE_MATRIX[true_labels], seed=0), 3)
    trainer = Trainer(InMemoryDataset(inputs), verbose=False)
    config = TrainerConfig(epochs=4, batch_size=128, learning_rate=0.02)
    task = NoisyLabelTask(trainer, create_network, annotations, rows[:5001], rows[5001:], config)
    result = nlnn(task, Options(rounds=3, round_epochs=2))
    is_correct = trainer.predict(result.network, rows).argmax(dim=1) == true_labels
    matrix = result.noise_model.shared_matrix
    return {"accuracy": is_correct.float().mean().item(), "matrix": matrix.tolist()}


def run_torchrun(*arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    command += ["--master-addr", "127.0.0.1", "--master-port", get_free_port(), "-m", *arguments]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(list(map(str, command)), cwd=ROOT, env=environment, check=True, timeout=400)


def test_nlnn_two_processes_match_one_in_accuracy_and_noise_matrix(tmp_path):
    run_torchrun(__name__, tmp_path)
    first, second = (json.loads((tmp_path / rank).read_text()) for rank in "01")
    single_process = train_on_clusters()
    assert first == second
    assert first["accuracy"] == pytest.approx(single_process["accuracy"], abs=0.005)
    np.testing.assert_allclose(first["matrix"], single_process["matrix"], atol=0.01)
    np.testing.assert_allclose(first["matrix"], NOISE_MATRIX, atol=0.05)


def test_train_under_torchrun_writes_one_model(tmp_path):
    run_cli("synthesize", "--speech", SPEECH, "--out", tmp_path, "--clips", 50, "--seconds", 3)
    options = "--init", "cnn2d", "--epochs", 1, "--rounds", 1, "--folds", 1
    run_torchrun(
        "callgrade", "train", tmp_path / "labels.csv", "--out", tmp_path / "model", *options
    )
    classifier = Classifier(tmp_path / "model")
    assert classifier.card.noise_matrix
    assert classifier.classify(EXAMPLES / "noisy.wav").label == "background_noise"


if __name__ == "__main__":
    with distributed.join_process_group("cpu"):
        Path(sys.argv[1], os.environ["RANK"]).write_text(json.dumps(train_on_clusters()))
