"""NLNN on Gaussian clusters, for which the true classes and the true θ are known."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from callgrade_training.data.datasets import InMemoryDataset
from callgrade_training.noisy_labels.nlnn import NoisyLabelTask, Options, nlnn
from callgrade_training.noisy_labels.noise_model import (
    AnnotationTensors,
    LabelNoiseModel,
    compute_label_log_likelihood,
    compute_posterior,
    estimate_noise_model,
)
from callgrade_training.noisy_labels.synthetic_noise import (
    build_permutation_matrix,
    build_redraw_matrix,
    build_uniform_matrix,
    sample_labels,
)
from callgrade_training.optimization.trainer import Trainer, TrainerConfig

ASYMMETRIC_MATRIX = torch.tensor(
    [[0.55, 0.35, 0.05, 0.05], [0.0, 0.7, 0.1, 0.2], [0.2, 0.2, 0.6, 0.0], [0.05, 0.0, 0.05, 0.9]]
)
IDENTITY = torch.eye(4)
TEST_COUNT = 2000


class Clusters:
    def __init__(self, count, feature_count=8, distance=4.0, width=32, epochs=15, validate=True):
        torch.manual_seed(0)
        rows = torch.arange(count + TEST_COUNT)
        self.true_labels = rows % 4
        centers = distance * torch.eye(4, feature_count)
        points = torch.randn(len(rows), feature_count) + centers[self.true_labels]
        self.trainer = Trainer(InMemoryDataset(points), verbose=False)
        validation_count = count // 10 if validate else 0
        *self.split_rows, self.test_rows = rows.tensor_split([count - validation_count, count])
        self.config = TrainerConfig(epochs, batch_size=128, learning_rate=1e-2)
        self.create_network = lambda: nn.Sequential(
            nn.Linear(feature_count, width), nn.ReLU(), nn.Linear(width, 4)
        )

    def create_task(self, *matrices):
        """Returns a task with one rater for each θ, who labels every point."""
        labels = torch.cat(
            [sample_labels(matrix[self.true_labels], seed) for seed, matrix in enumerate(matrices)]
        )
        indices, count = torch.arange(len(labels)), len(self.true_labels)
        annotations = AnnotationTensors(
            indices % count, indices // count, IDENTITY[labels], torch.zeros(count, 4)
        )
        return NoisyLabelTask(
            self.trainer, self.create_network, annotations, *self.split_rows, self.config
        )

    def compute_accuracy(self, network):
        predicted_labels = self.trainer.predict(network, self.test_rows).argmax(dim=1)
        return (predicted_labels == self.true_labels[self.test_rows]).float().mean().item()


def compute_single_rater_likelihood(annotations, matrix):
    return compute_label_log_likelihood(annotations, LabelNoiseModel.from_shared_matrix(matrix, 1))


def test_e_step_and_m_step_match_the_papers_equations():
    matrix = torch.tensor([[0.8, 0.2], [0.4, 0.6]])
    annotations = AnnotationTensors.from_labels(torch.tensor([0, 1]), 2)
    prediction = torch.tensor([[0.5, 0.5], [0.9, 0.1]])
    posterior = compute_posterior(prediction, compute_single_rater_likelihood(annotations, matrix))
    torch.testing.assert_close(posterior, torch.tensor([[2 / 3, 1 / 3], [3 / 4, 1 / 4]]))
    estimate = estimate_noise_model(posterior, annotations, 10).shared_matrix
    expected = torch.tensor([[8 / 17, 9 / 17], [4 / 7, 3 / 7]])
    torch.testing.assert_close(estimate, expected, atol=0.01, rtol=0)


@given(st.integers(0, 10**6), st.integers(2, 12), st.integers(1, 30))
def test_e_step_and_m_step_one_hot_inputs_give_positive_distributions(
    seed, class_count, clip_count
):
    torch.manual_seed(seed)
    identity = torch.eye(class_count)
    annotations = AnnotationTensors.from_labels(
        torch.randint(class_count, (clip_count,)), class_count
    )
    prediction = identity[torch.randint(class_count, (clip_count,))]
    posterior = compute_posterior(
        prediction, compute_single_rater_likelihood(annotations, identity)
    )
    noise_model = estimate_noise_model(posterior, annotations, 10)
    for rows in (posterior, noise_model.shared_matrix, noise_model.rater_matrices[0]):
        assert rows.min() > 0
        torch.testing.assert_close(rows.sum(dim=1), torch.ones(len(rows)))


def test_compute_label_log_likelihood_two_selected_labels_weigh_half_each():
    label_weights = torch.tensor([[1.0, 0, 0, 0], [0.5, 0.5, 0, 0]])
    annotations = AnnotationTensors.from_labels(torch.tensor([0, 0]), 4)
    annotations = replace(annotations, label_weights=label_weights)
    single, double = compute_single_rater_likelihood(annotations, build_uniform_matrix(4, 0.3))
    assert double[0] == double[1]
    assert double[0] - double[2] == pytest.approx((single[0] - single[2]) / 2)


@pytest.mark.parametrize(
    "options",
    [Options(), Options(restart=True), Options(folds=3)],
    ids=["default", "restart", "folds"],
)
def test_nlnn_asymmetric_noise_recovers_the_matrix(options):
    clusters = Clusters(8000)
    result = nlnn(clusters.create_task(ASYMMETRIC_MATRIX), options)
    assert (result.noise_model.shared_matrix - ASYMMETRIC_MATRIX).abs().max() < 0.05
    assert clusters.compute_accuracy(result.network) > 0.98


def test_nlnn_log_likelihood_converges_stops_before_the_last_round():
    task = Clusters(2000).create_task(ASYMMETRIC_MATRIX)
    log_likelihoods = nlnn(task, Options(rounds=50)).log_likelihoods
    assert len(log_likelihoods) < 50
    assert log_likelihoods[-1] - log_likelihoods[-2] < Options.tolerance


def test_nlnn_clean_labels_and_overlapping_classes_matches_the_baseline():
    clusters = Clusters(6000, distance=2.5)
    task = clusters.create_task(IDENTITY)
    baseline, result = task.train_baseline(), nlnn(task, Options())
    assert clusters.compute_accuracy(result.network) >= clusters.compute_accuracy(baseline) - 0.005
    assert result.noise_model.shared_matrix.diagonal().min() > 0.95


@pytest.mark.parametrize("prior_knowledge", ["known_noise", "trusted_labels"])
def test_nlnn_mostly_swapped_labels_needs_prior_knowledge(prior_knowledge):
    matrix, clusters = build_permutation_matrix(torch.tensor([1, 0, 2, 3]), 0.7), Clusters(4000)
    task, options = clusters.create_task(matrix), Options()
    assert clusters.compute_accuracy(nlnn(task, options).network) < 0.6
    if prior_knowledge == "known_noise":
        options = Options(known_noise=matrix)
    else:
        task.annotations.trusted_labels[:200] = IDENTITY[clusters.true_labels[:200]]
    result = nlnn(task, options)
    assert clusters.compute_accuracy(result.network) > 0.97
    assert (result.noise_model.shared_matrix - matrix).abs().max() < 0.06


def test_nlnn_balanced_recovers_a_class_that_raters_mostly_miss():
    matrix = IDENTITY.clone()
    matrix[0] = torch.tensor([0.3, 0, 0, 0.7])
    clusters = Clusters(4000)
    task = clusters.create_task(matrix)
    unbalanced, balanced = nlnn(task, Options()), nlnn(task, Options(balanced=True))
    assert clusters.compute_accuracy(unbalanced.network) < 0.85
    assert clusters.compute_accuracy(balanced.network) > 0.97
    assert (balanced.noise_model.shared_matrix - matrix).abs().max() < 0.06


def test_nlnn_several_raters_fits_each_and_gives_a_new_rater_the_shared_matrix():
    matrices = [build_uniform_matrix(4, 0.1), ASYMMETRIC_MATRIX, build_redraw_matrix(4, 1.0)]
    task = Clusters(2000, distance=2.5).create_task(*matrices)
    task.annotations.rater_indices[0] = 3
    noise_model = nlnn(task, Options()).noise_model
    assert (noise_model.rater_matrices[:3] - torch.stack(matrices)).abs().max() < 0.08
    assert (noise_model.rater_matrices[3] - noise_model.shared_matrix).abs().max() < 0.1


def test_nlnn_memorizing_network_folds_prevent_an_identity_matrix():
    clusters = Clusters(800, feature_count=30, width=256, epochs=100, validate=False)
    task = clusters.create_task(build_uniform_matrix(4, 0.4))
    single, folded = nlnn(task, Options()), nlnn(task, Options(folds=4))
    assert single.noise_model.shared_matrix.diagonal().mean() > 0.95
    assert folded.noise_model.shared_matrix.diagonal().mean() == pytest.approx(0.6, abs=0.07)
    assert (
        clusters.compute_accuracy(folded.network) > clusters.compute_accuracy(single.network) + 0.15
    )
