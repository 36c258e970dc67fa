"""Times synthesis and training."""

from functools import partial
from pathlib import Path

import torch
from benchmarks.speed.baselines import LibrosaBaseline
from benchmarks.speed.measure import (
    CORES,
    USAGE_COLUMNS,
    make_continuous_speech,
    measure_cli,
    measure_median_ms,
    pin_to_cores,
    print_table,
)
from tests.helpers.paths import SPEECH

from callgrade.domain.labels import LABELS
from callgrade_training.data.datasets import WINDOW_SAMPLES, InMemoryDataset
from callgrade_training.networks.architectures import ClipClassifier, build_network
from callgrade_training.optimization.trainer import Trainer, TrainerConfig

WINDOW_COUNT = 256
BATCH_SIZE = 64


def run_benchmark(temporary_directory: Path) -> None:
    with pin_to_cores(CORES[:1]):
        _benchmark_training_loops()
    rows = []
    for clip_count in (500, 5_000):
        directory = temporary_directory / str(clip_count)
        options = ["--speech", SPEECH, "--clips", clip_count, "--seconds", 4]
        usage = measure_cli("synthesize", "--out", directory, *options)
        rows.append([f"Synthesising {clip_count:,} clips of 4 s", *usage])
        for method in ("plain", "nlnn"):
            options = f"--method {method} --epochs 1 --rounds 1 --folds 1 --batch-size 64".split()
            usage = measure_cli(
                "train", directory / "labels.csv", "--out", directory / method, *options
            )
            rows.append([f"Training on them, {method}", *usage])
    print_table("Offline jobs", ["", *USAGE_COLUMNS], rows)


def _benchmark_training_loops() -> None:
    windows = make_continuous_speech(3 * WINDOW_COUNT).reshape(-1, WINDOW_SAMPLES)
    rows = torch.arange(WINDOW_COUNT)
    labels = rows % len(LABELS)
    baseline = LibrosaBaseline()
    optimizer = torch.optim.Adam(baseline.network.parameters())

    def run_baseline_epoch() -> None:
        for batch in rows.split(BATCH_SIZE):
            optimizer.zero_grad()
            logits = baseline.compute_logits(windows[batch])
            torch.nn.functional.cross_entropy(logits, labels[batch]).backward()
            optimizer.step()

    trainer = Trainer(InMemoryDataset(torch.from_numpy(windows)), verbose=False)
    network = ClipClassifier(build_network("cnn2d", {}))
    targets = torch.eye(len(LABELS))[labels]
    config = TrainerConfig(epochs=1, batch_size=BATCH_SIZE)
    loops = {
        "cnn2d": partial(trainer.fit, "plain", network, rows, targets, config),
        "Plain script, fp32": run_baseline_epoch,
    }
    table = [
        [name, f"{1000 * WINDOW_COUNT / measure_median_ms(run_epoch, 3):.0f}"]
        for name, run_epoch in loops.items()
    ]
    print_table("The training loop, on one core", ["", "Windows a second"], table)
