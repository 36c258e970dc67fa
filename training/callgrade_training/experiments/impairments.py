"""Runs the cells of Table 1, Table 2 and Figure 3 of Reddy, Cutler and Gehrke."""

import multiprocessing
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import torch
from sklearn.metrics import accuracy_score, confusion_matrix
from torch import nn

from callgrade.domain.labels import LABELS
from callgrade.utils.cpu_count import get_cpu_count
from callgrade_training.experiments import front_end_cache
from callgrade_training.experiments.paper_data import WINDOWS_PER_TEST_CLIP, PaperData
from callgrade_training.experiments.raters import simulate_annotations
from callgrade_training.experiments.results import Cell, ResultCache
from callgrade_training.networks.architectures import ClipClassifier
from callgrade_training.noisy_labels.nlnn import NoisyLabelTask, Options, nlnn
from callgrade_training.noisy_labels.noise_model import AnnotationTensors
from callgrade_training.noisy_labels.synthetic_noise import build_redraw_matrix, sample_labels
from callgrade_training.optimization.trainer import Trainer, TrainerConfig
from callgrade_training.synthesis.corpus import Corpus

ARCHITECTURES = ("mlp", "cnn2d", "cnn1d")


@dataclass(frozen=True)
class Condition:
    name: str
    clip_counts: tuple[int, int, int]
    """In the order of ARCHITECTURES. The MLP gets as many as the paper has examples, and a CNN at
    most a fifth."""
    published_percents: tuple[int, int, int] | None
    """The paper's accuracies, in the same order."""
    redraw_fraction: float = 0.0
    simulated_raters: int = 0
    """The number of simulated annotations for each clip. With 0, labels are redrawn instead."""
    has_disjoint_splits: bool = False
    """Whether each speaker, noise and room is in only one split."""


CONDITIONS = (
    Condition("Clean", (10_000, 20_000, 20_000), (91, 99, 98)),
    Condition("20% redrawn", (12_000, 30_000, 30_000), (72, 96, 91), redraw_fraction=0.2),
    Condition("50% redrawn", (13_000, 80_000, 40_000), (49, 93, 89), redraw_fraction=0.5),
    Condition("80% redrawn", (14_000, 100_000, 80_000), (35, 89, 77), redraw_fraction=0.8),
    Condition("2 noisy per clean", (13_000, 50_000, 50_000), (56, 92, 87), redraw_fraction=2 / 3),
    Condition("8 noisy per clean", (15_000, 100_000, 100_000), (43, 83, 74), redraw_fraction=8 / 9),
    Condition("One simulated vote", (12_000, 20_000, 20_000), (68, 91, 89), simulated_raters=1),
    Condition("Ten simulated votes", (12_000, 20_000, 20_000), None, simulated_raters=10),
    Condition("Clean, separated", (10_000, 20_000, 20_000), None, has_disjoint_splits=True),
)
FIGURE_REDRAW_FRACTIONS = (0.0, 0.5, 2 / 3, 0.8, 8 / 9)
FIGURE_EPOCHS_BY_CLIP_COUNT = {100: 20, 300: 20, 1_000: 20, 3_000: 20, 10_000: 8}
HELD_OUT_CLIP_COUNT = 2_000


@dataclass(frozen=True)
class ExperimentConfig:
    """The configuration of one cell."""

    architecture: str
    condition: Condition
    clip_count: int
    epochs: int
    with_nlnn: bool = True

    @property
    def name(self) -> str:
        """The cell's name in the result cache."""
        size = f"{self.clip_count} clips, {self.epochs} epochs"
        return f"{self.architecture}, {self.condition.name}, {size}"

    @property
    def trainer_config(self) -> TrainerConfig:
        patience = max(self.epochs // 3, 2)
        if self.architecture == "mlp":  # dropout makes its gradients noisy, and its steps are cheap
            return TrainerConfig(self.epochs, 256, 1e-2, patience=patience)
        # The noisier conditions have more clips, and their gradients need more averaging.
        batch_size = min(max(self.clip_count // 300, 16), 128)
        learning_rate = min(80 / self.clip_count, 4e-3)
        return TrainerConfig(self.epochs, batch_size, learning_rate, patience=patience)


def _scale_clip_count(clip_count: int, scale: float) -> int:
    return max(round(clip_count * scale), 2 * len(LABELS))


def plan_cells(
    architectures: Sequence[str], scale: float, windows_per_cell: int, min_epochs: int
) -> list[ExperimentConfig]:
    """Returns the cells of Table 1, and for the 2D-CNN those of Figure 3.

    Args:
        architectures: Members of ARCHITECTURES.
        scale: Multiplies every clip count.
        windows_per_cell: Clips × epochs for a cell of Table 1, before scaling.
        min_epochs: The lower bound of the epochs in such a cell.
    """
    configs = []
    for architecture, condition in product(architectures, CONDITIONS):
        clip_count = condition.clip_counts[ARCHITECTURES.index(architecture)]
        epochs = max(round(windows_per_cell / clip_count), min_epochs)
        scaled_count = _scale_clip_count(clip_count, scale)
        configs.append(ExperimentConfig(architecture, condition, scaled_count, epochs))
    if "cnn2d" in architectures:
        for fraction in FIGURE_REDRAW_FRACTIONS:
            condition = Condition(f"{fraction:.0%} for the figure", (0, 0, 0), None, fraction)
            for clip_count, epochs in FIGURE_EPOCHS_BY_CLIP_COUNT.items():
                scaled_count = _scale_clip_count(clip_count, scale)
                configs.append(
                    ExperimentConfig("cnn2d", condition, scaled_count, epochs, with_nlnn=False)
                )
    return configs


def run_cells(
    configs: Sequence[ExperimentConfig],
    corpus: Corpus,
    output_directory: Path,
    scale: float,
    device: str,
    job_count: int,
) -> dict[ExperimentConfig, Cell]:
    """Synthesizes the clips, and trains every cell that is not yet cached.

    Args:
        configs: The result of `plan_cells`.
        corpus: The source recordings of all splits.
        output_directory: Holds the clips and the result cache.
        scale: As given to `plan_cells`.
        device: cpu or cuda.
        job_count: The number of cells to train at once.
    """
    cache = ResultCache(output_directory / "impairments")
    cache.check_settings({"scale": scale})
    datasets = {
        is_disjoint: _prepare_data(configs, corpus, output_directory, scale, is_disjoint, device)
        for is_disjoint in (False, True)
    }
    get_cell = partial(_get_cell, cache, datasets, device)
    if job_count == 1:
        return {config: get_cell(config) for config in configs}
    # Cells are few and long, so they need a worker count and a chunk size of their own.
    thread_count = max(get_cpu_count() // job_count, 1)
    context = multiprocessing.get_context("spawn")
    with context.Pool(job_count, torch.set_num_threads, (thread_count,)) as pool:
        return dict(zip(configs, pool.imap(get_cell, configs), strict=True))


def _prepare_data(
    configs: Sequence[ExperimentConfig],
    corpus: Corpus,
    output_directory: Path,
    scale: float,
    has_disjoint_splits: bool,
    device: str,
) -> PaperData:
    # There are enough clips for any architecture, so that separate runs use the same ones.
    max_clip_count = max(
        max(condition.clip_counts)
        for condition in CONDITIONS
        if condition.has_disjoint_splits == has_disjoint_splits
    )
    data = PaperData.synthesize(
        corpus,
        output_directory / "clips" / ("separated.pcm" if has_disjoint_splits else "random.pcm"),
        training_count=_scale_clip_count(max_clip_count, scale),
        held_out_count=max(round(HELD_OUT_CLIP_COUNT * min(scale, 1)), len(LABELS)),
        has_disjoint_splits=has_disjoint_splits,
    )
    for architecture in dict.fromkeys(config.architecture for config in configs):
        clip_count = max(
            config.clip_count for config in configs if config.architecture == architecture
        )
        rows = torch.cat([data.training_rows[:clip_count], data.validation_rows, data.test_rows])
        front_end_cache.write_cache(architecture, data.store, rows, device)
    return data


def _get_cell(
    cache: ResultCache, datasets: dict[bool, PaperData], device: str, config: ExperimentConfig
) -> Cell:
    data = datasets[config.condition.has_disjoint_splits]
    return cache.get_or_compute(config.name, partial(_train_cell, config, data, device))


def _train_cell(config: ExperimentConfig, data: PaperData, device: str) -> Cell:
    torch.manual_seed(0)
    dataset = front_end_cache.open_dataset(config.architecture, data.store)
    # The MLP's steps are too small to gain from a GPU.
    trainer = Trainer(dataset, "cpu" if config.architecture == "mlp" else device, verbose=False)
    network = ClipClassifier(front_end_cache.build_trainable_network(config.architecture))
    task = NoisyLabelTask(
        trainer,
        lambda: network,
        _build_annotations(config.condition, data),
        data.training_rows[: config.clip_count],
        data.validation_rows[: max(config.clip_count // 5, 200)],
        config.trainer_config,
    )
    baseline = task.train_baseline()
    cell = {"plain": _score_network(trainer, baseline, data)}
    if config.with_nlnn:
        learning_rate = min(task.trainer_config.learning_rate, 1e-3)
        task = replace(
            task, trainer_config=replace(task.trainer_config, learning_rate=learning_rate)
        )
        options = Options(rounds=2, round_epochs=max(config.epochs // 5, 1), balanced=True)
        result = nlnn(task, options, baseline)
        cell["nlnn"] = _score_network(trainer, result.network, data)
        cell["nlnn"]["theta"] = result.noise_model.shared_matrix.tolist()
    return cell


def _build_annotations(condition: Condition, data: PaperData) -> AnnotationTensors:
    """Samples the noisy labels once. As in the paper, the validation labels are clean."""
    if condition.simulated_raters:
        annotations = simulate_annotations(
            data.true_labels, data.mildness, condition.simulated_raters
        )
    else:
        matrix = build_redraw_matrix(len(LABELS), condition.redraw_fraction)
        given_labels = sample_labels(matrix[data.true_labels], seed=0)
        annotations = AnnotationTensors.from_labels(given_labels, len(LABELS))
    trusted_labels = torch.zeros(len(data.store), len(LABELS))
    trusted_labels[data.validation_rows, data.true_labels[data.validation_rows]] = 1
    return replace(annotations, trusted_labels=trusted_labels)


def _score_network(trainer: Trainer, network: nn.Module, data: PaperData) -> Cell:
    logits = trainer.predict(network, data.test_rows)
    true_labels = data.true_labels[data.test_rows].numpy()
    window_labels = logits.argmax(dim=1).numpy()
    clip_logits = logits.view(-1, WINDOWS_PER_TEST_CLIP, len(LABELS)).mean(dim=1)
    clip_labels = clip_logits.argmax(dim=1).numpy()
    confusion = confusion_matrix(true_labels, window_labels, labels=range(len(LABELS)))
    return {
        "window": accuracy_score(true_labels, window_labels),
        "clip": accuracy_score(true_labels[::WINDOWS_PER_TEST_CLIP], clip_labels),
        "confusion": confusion.tolist(),
    }
