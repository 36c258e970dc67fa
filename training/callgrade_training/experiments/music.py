"""Compares NLNN with majority vote and Dawid-Skene on Mechanical Turk labels of music genres."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas
import torch
from crowdkit.aggregation import DawidSkene
from torch import Tensor, nn

from callgrade_training.data.datasets import InMemoryDataset
from callgrade_training.experiments.results import (
    Cell,
    ResultCache,
    compute_accuracy,
    format_markdown_table,
    format_percent,
)
from callgrade_training.noisy_labels.nlnn import NoisyLabelTask, Options, nlnn
from callgrade_training.noisy_labels.noise_model import (
    MIN_PROBABILITY,
    AnnotationTensors,
    balance_posterior,
)
from callgrade_training.noisy_labels.synthetic_noise import sample_labels
from callgrade_training.optimization.trainer import Trainer, TrainerConfig

TRAINER_CONFIG = TrainerConfig(epochs=40, batch_size=64, learning_rate=3e-3)
NLNN_OPTIONS = Options(folds=5, rounds=6, round_epochs=8, shrinkage=3)


def run_experiment(data_directory: Path, output_directory: Path, seed_count: int) -> None:
    """Writes music.md.

    Args:
        data_directory: Contains music_genre_gold.csv, music_genre_test.csv and mturk_answers.csv.
        output_directory: Also holds the result cache.
        seed_count: The number of runs to average.
    """
    training_songs = pandas.read_csv(data_directory / "music_genre_gold.csv")
    training_songs = training_songs.sample(frac=1, random_state=0)
    test_songs = pandas.read_csv(data_directory / "music_genre_test.csv")
    songs = pandas.concat([training_songs, test_songs], ignore_index=True)
    genres = pandas.Index(sorted(training_songs["class"].unique()))
    true_labels = torch.tensor(genres.get_indexer(songs["class"]))
    training_rows, test_rows = torch.arange(len(songs)).tensor_split([len(training_songs)])
    features = torch.tensor(songs.filter(like="feature").to_numpy(), dtype=torch.float32)
    features = (features - features[training_rows].mean(dim=0)) / features[training_rows].std(dim=0)

    export = pandas.read_csv(data_directory / "mturk_answers.csv")
    crowd_labels = pandas.DataFrame(
        {
            "task": pandas.Index(training_songs["id"]).get_indexer(export["Input.song"]),
            "worker": export["WorkerID"].factorize()[0],
            "label": genres.get_indexer(export["Answer.pred_label"]),
        }
    )
    clip_indices, rater_indices, given_labels = torch.tensor(crowd_labels.to_numpy()).T
    annotations = AnnotationTensors(
        clip_indices,
        rater_indices,
        label_weights=torch.eye(len(genres))[given_labels],
        trusted_labels=torch.zeros(len(songs), len(genres)),
    )
    aggregated = DawidSkene(n_iter=100).fit_predict_proba(crowd_labels)
    aggregated = aggregated.reindex(
        index=range(len(songs)), columns=range(len(genres)), fill_value=0
    )
    dawid_skene = torch.tensor(aggregated.to_numpy()).float()

    task = NoisyLabelTask(
        Trainer(InMemoryDataset(features), verbose=False),
        partial(_build_network, features.shape[1], len(genres)),
        annotations,
        training_rows,
        validation_rows=training_rows[:0],
        trainer_config=TRAINER_CONFIG,
    )
    cache = ResultCache(output_directory / "music")
    train_cell = partial(_train_cell, task, dawid_skene, true_labels, test_rows)
    cells = [
        cache.get_or_compute(f"seed-{seed}", partial(train_cell, seed))
        for seed in range(seed_count)
    ]
    (output_directory / "music.md").write_text(_format_results(cells), "utf-8")


def _format_results(cells: list[Cell]) -> str:
    rows = []
    for method in cells[0]:
        label_accuracies, test_accuracies = np.transpose([cell[method] for cell in cells])
        mean, deviation = test_accuracies.mean(), test_accuracies.std()
        test_accuracy = f"{format_percent(mean)} ± {format_percent(deviation)}"
        rows.append([method, format_percent(label_accuracies.mean()), test_accuracy])
    header = ["Trained on", "Training labels right", f"Test accuracy, {len(cells)} seeds"]
    return format_markdown_table(header, rows)


def _build_network(feature_count: int, class_count: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(feature_count, 128), nn.ReLU(), nn.Dropout(0.5), nn.Linear(128, class_count)
    )


def _train_cell(
    task: NoisyLabelTask, dawid_skene: Tensor, true_labels: Tensor, test_rows: Tensor, seed: int
) -> Cell:
    """Trains the same network for the same number of epochs on the targets of each method."""
    task = replace(task, trainer_config=replace(TRAINER_CONFIG, seed=seed))
    one_hot = torch.eye(dawid_skene.shape[1])
    fractions = task.annotations.compute_label_fractions()
    is_majority = fractions > fractions.amax(dim=1, keepdim=True) - 1e-6
    torch.manual_seed(seed)
    targets_by_method = {
        "Majority vote": one_hot[sample_labels(is_majority.float(), seed)],
        "Dawid-Skene": dawid_skene,
        "Dawid-Skene, balanced": balance_posterior(
            dawid_skene.clamp(min=MIN_PROBABILITY), task.training_rows
        ),
        "NLNN": nlnn(task, NLNN_OPTIONS).posterior,
        "NLNN, balanced": nlnn(task, replace(NLNN_OPTIONS, balanced=True)).posterior,
        "True genres": one_hot[true_labels],
    }
    cell = {}
    for method, targets in targets_by_method.items():
        torch.manual_seed(seed)
        network = task.fit(method, task.create_network(), task.training_rows, targets)
        is_correct = (targets.argmax(dim=1) == true_labels)[task.training_rows]
        test_accuracy = compute_accuracy(task.trainer, network, test_rows, true_labels)
        cell[method] = [is_correct.double().mean().item(), test_accuracy]
    return cell
