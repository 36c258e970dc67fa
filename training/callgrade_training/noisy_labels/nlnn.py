"""NLNN: EM over a network and its label noise (Table 1 of Bekker and Goldberger).

θ is the confusion matrix, P(given label | true class).
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from callgrade_training.noisy_labels.expectation_maximization import run_em
from callgrade_training.noisy_labels.noise_model import (
    AnnotationTensors,
    LabelNoiseModel,
    balance_posterior,
    compute_label_log_likelihood,
    compute_marginal_log_likelihood,
    compute_posterior,
    estimate_initial_matrix,
    estimate_noise_model,
    invert_label_noise,
    mask_rows,
    normalize_rows,
)
from callgrade_training.optimization.losses import LossFunction
from callgrade_training.optimization.trainer import Trainer, TrainerConfig

BASELINE_STAGE = "plain"
"""Stage names seed the trainer and name its checkpoints, so a new name changes the results."""
SHARPENING_EXPONENT = 2.0
"""Predictions are raised to this power before θ is estimated; the paper uses 1. An unconfident
network with reliable raters has the same likelihood as a confident one with unreliable raters,
and without sharpening EM drifts toward the first."""


@dataclass(frozen=True)
class Options:
    rounds: int = 6
    """The maximum number of EM iterations."""
    round_epochs: int = 3
    """Epochs in each M-step, unless `restart` is set."""
    tolerance: float = 1e-4
    """EM stops when the mean log likelihood of a clip gains less than this."""
    restart: bool = False
    """Whether each M-step trains a new network, as in the paper, or continues the last one."""
    folds: int = 1
    """With two or more, each clip's prediction comes from a network that was not trained on it. A
    network that has memorized its labels agrees with all of them, and θ becomes the identity."""
    shrinkage: float = 10.0
    """The pseudo-count, for each class, that pulls a rater's θ toward the shared θ."""
    balanced: bool = False
    """Whether the true classes are known to be equally common."""
    known_noise: Tensor | None = None
    """A fixed θ, [true class, given label]. By default θ is learned."""


@dataclass(frozen=True)
class NlnnResult:
    network: nn.Module
    noise_model: LabelNoiseModel
    posterior: Tensor
    """[clip, true class]"""
    log_likelihoods: list[float]
    """The mean after each iteration, over the validation rows or else the training rows."""


@dataclass(frozen=True)
class NoisyLabelTask:
    """A dataset with noisy annotations, and the kind of network to train on it."""

    trainer: Trainer
    create_network: Callable[[], nn.Module]
    """Returns a new network that maps a batch to [batch, class] logits."""
    annotations: AnnotationTensors
    training_rows: Tensor
    validation_rows: Tensor
    """Used only to decide when to stop. May be empty."""
    trainer_config: TrainerConfig
    loss_function: LossFunction = nn.functional.cross_entropy

    def train_baseline(self) -> nn.Module:
        """Returns a network that was trained on the given labels as if they were true."""
        targets = self.annotations.compute_label_fractions()
        return self.fit(BASELINE_STAGE, self.create_network(), self.training_rows, targets)

    def fit(
        self,
        stage: str,
        network: nn.Module,
        rows: Tensor,
        targets: Tensor,
        label_log_likelihood: Tensor | None = None,
        epochs: int | None = None,
    ) -> nn.Module:
        """Trains `network` in place, and returns it.

        Args:
            stage: The trainer's stage name.
            network: The network to train.
            rows: The rows to train on.
            targets: Probabilities, [clip, class].
            label_log_likelihood: [clip, true class]. If it is given, the validation loss is the
                negative marginal log likelihood; otherwise it is the training loss.
            epochs: Overrides the number in `trainer_config`.
        """

        def compute_validation_loss(candidate: nn.Module) -> float:
            logits = self.trainer.predict(candidate, self.validation_rows)
            if label_log_likelihood is None:
                return float(self.loss_function(logits, targets[self.validation_rows]))
            log_likelihoods = compute_marginal_log_likelihood(
                logits.softmax(dim=1), label_log_likelihood[self.validation_rows]
            )
            return -float(log_likelihoods.mean())

        config = replace(self.trainer_config, epochs=epochs or self.trainer_config.epochs)
        validate = compute_validation_loss if len(self.validation_rows) else None
        self.trainer.fit(stage, network, rows, targets, config, validate, self.loss_function)
        return network


def nlnn(task: NoisyLabelTask, options: Options, baseline: nn.Module | None = None) -> NlnnResult:
    """Learns a network and θ together.

    Args:
        task: The data and the kind of network.
        options: The settings of EM.
        baseline: The result of `task.train_baseline()`, if it is already available.
    """
    steps = _NlnnSteps(task, options)
    result = run_em(
        steps.create_initial_state(baseline),
        steps.run_e_step,
        steps.run_m_step,
        options.rounds,
        steps.score_state,
        options.tolerance,
    )
    state = result.state
    posterior = task.annotations.apply_trusted_labels(steps.run_e_step(state))
    network = state.networks[0]
    if options.folds > 1:
        network = task.fit(
            "final",
            task.create_network(),
            task.training_rows,
            _build_targets(posterior, task.annotations),
            compute_label_log_likelihood(task.annotations, state.noise_model),
        )
    return NlnnResult(network, state.noise_model, posterior, result.log_likelihoods)


def _build_targets(posterior: Tensor, annotations: AnnotationTensors) -> Tensor:
    """Returns the posterior, averaged over the labels that most annotations selected together.

    The noise model allows one true class for each clip, and would suppress a second impairment.
    """
    is_selected = annotations.label_weights > 0
    is_co_selected = is_selected & (is_selected.sum(dim=1, keepdim=True) > 1)
    annotation_counts = annotations.sum_by_clip(torch.ones_like(annotations.label_weights))
    is_joint = 2 * annotations.sum_by_clip(is_co_selected.float()) > annotation_counts
    joint_mean = (posterior * is_joint).sum(dim=1, keepdim=True) / is_joint.sum(dim=1, keepdim=True)
    return annotations.apply_trusted_labels(torch.where(is_joint, joint_mean, posterior))


@dataclass(frozen=True)
class _NlnnState:
    networks: list[nn.Module]
    """One for each fold."""
    prediction: Tensor
    """[clip, true class]"""
    noise_model: LabelNoiseModel


class _NlnnSteps:
    """The initialization, E-step, M-step and objective of NLNN."""

    def __init__(self, task: NoisyLabelTask, options: Options) -> None:
        self._task = task
        self._options = options
        self._annotations = task.annotations
        self._fold_models = _FoldModels(task, options)

    def create_initial_state(self, baseline: nn.Module | None) -> _NlnnState:
        task = self._task
        networks = self._fold_models.train_baselines(baseline)
        prediction = self._fold_models.predict(networks)
        matrix = self._options.known_noise
        if matrix is None:
            unseen_rows = task.training_rows if self._options.folds > 1 else task.validation_rows
            matrix = estimate_initial_matrix(
                prediction, self._annotations, task.training_rows, unseen_rows
            )
        noise_model = LabelNoiseModel.from_shared_matrix(matrix, self._annotations.rater_count)
        return _NlnnState(networks, invert_label_noise(prediction, matrix), noise_model)

    def run_e_step(self, state: _NlnnState, _iteration: int = 0) -> Tensor:
        label_log_likelihood = compute_label_log_likelihood(self._annotations, state.noise_model)
        posterior = compute_posterior(state.prediction, label_log_likelihood)
        if self._options.balanced:
            return balance_posterior(posterior, self._task.training_rows)
        return posterior

    def run_m_step(self, state: _NlnnState, posterior: Tensor, iteration: int) -> _NlnnState:
        noise_model = self._update_noise_model(state)
        networks = self._fold_models.retrain(
            f"round {iteration + 1}",
            state.networks,
            _build_targets(posterior, self._annotations),
            compute_label_log_likelihood(self._annotations, noise_model),
        )
        return _NlnnState(networks, self._fold_models.predict(networks), noise_model)

    def score_state(self, state: _NlnnState) -> float:
        task = self._task
        rows = task.validation_rows if len(task.validation_rows) else task.training_rows
        label_log_likelihood = compute_label_log_likelihood(self._annotations, state.noise_model)
        log_likelihoods = compute_marginal_log_likelihood(state.prediction, label_log_likelihood)
        return float(log_likelihoods[rows].mean())

    def _update_noise_model(self, state: _NlnnState) -> LabelNoiseModel:
        if self._options.known_noise is not None:
            return state.noise_model
        sharpened = normalize_rows(state.prediction**SHARPENING_EXPONENT)
        posterior = self.run_e_step(replace(state, prediction=sharpened))
        posterior = self._annotations.apply_trusted_labels(posterior)
        training_posterior = mask_rows(posterior, self._task.training_rows)
        return estimate_noise_model(training_posterior, self._annotations, self._options.shrinkage)


class _FoldModels:
    """Trains and runs the networks whose predictions feed the E-step: one for each fold."""

    def __init__(self, task: NoisyLabelTask, options: Options) -> None:
        self._task = task
        self._options = options
        # Folds are contiguous, so that a caller can put related clips in the same fold.
        self._prediction_rows = task.training_rows.tensor_split(options.folds)
        self._training_rows = [task.training_rows]
        if options.folds > 1:
            self._training_rows = [
                task.training_rows[~torch.isin(task.training_rows, rows)]
                for rows in self._prediction_rows
            ]

    def train_baselines(self, baseline: nn.Module | None) -> list[nn.Module]:
        if baseline is not None:
            return [baseline] * self._options.folds
        # Only cross-entropy makes a network predict the distribution of the given labels.
        task = replace(self._task, loss_function=nn.functional.cross_entropy)
        targets = task.annotations.compute_label_fractions()
        return [
            task.fit(self._format_stage(BASELINE_STAGE, fold), task.create_network(), rows, targets)
            for fold, rows in enumerate(self._training_rows)
        ]

    def retrain(
        self, stage: str, networks: list[nn.Module], targets: Tensor, label_log_likelihood: Tensor
    ) -> list[nn.Module]:
        """Returns new networks that were trained on the soft targets: eq. (4)."""
        retrained = []
        for fold, rows in enumerate(self._training_rows):
            if self._options.restart:
                network, epochs = self._task.create_network(), None
            else:
                network, epochs = copy.deepcopy(networks[fold]), self._options.round_epochs
            fold_stage = self._format_stage(stage, fold)
            self._task.fit(fold_stage, network, rows, targets, label_log_likelihood, epochs)
            retrained.append(network)
        return retrained

    def predict(self, networks: list[nn.Module]) -> Tensor:
        """Returns probabilities, [clip, true class]; uniform outside training and validation."""
        logits = torch.zeros_like(self._task.annotations.trusted_labels)
        for fold, network in enumerate(networks):
            validation_rows = self._task.validation_rows[fold :: self._options.folds]
            rows = torch.cat([self._prediction_rows[fold], validation_rows])
            logits[rows] = self._task.trainer.predict(network, rows)
        return logits.softmax(dim=1)

    def _format_stage(self, stage: str, fold: int) -> str:
        return f"{stage}, fold {fold + 1}" if self._options.folds > 1 else stage
