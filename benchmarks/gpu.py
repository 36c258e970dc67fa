"""Times serving and training on the GPU, and on one core of the same machine."""

import time
from statistics import median

import numpy as np
import torch

from callgrade import Classifier
from callgrade.audio.formats import find_recordings
from callgrade.audio.pcm import convert_to_pcm16
from callgrade.audio.types import SAMPLE_RATE
from callgrade.domain.labels import LABELS
from callgrade.model_bundle import BUNDLED_MODELS_DIRECTORY
from callgrade.sources.audio_source import load_channel
from callgrade_training.data.datasets import WINDOW_SAMPLES, InMemoryDataset
from callgrade_training.experiments.results import format_markdown_table
from callgrade_training.networks.architectures import ClipClassifier, build_network
from callgrade_training.optimization.trainer import Trainer, TrainerConfig

DEVICES = ("cpu", "cuda")
SPEECH = np.concatenate(
    [load_channel(path) for path in find_recordings(BUNDLED_MODELS_DIRECTORY / "speech")]
)


def measure_latency_ms(device: str, duration_s: int) -> float:
    """Returns the median latency for `duration_s`, from recordings of varying length."""
    classifier, latencies_s = Classifier(device=device), []
    for length_factor in np.linspace(0.8, 1.2, 41 if duration_s < 60 else 5):
        samples = np.resize(SPEECH, int(length_factor * duration_s * SAMPLE_RATE))
        start_s = time.perf_counter()
        classifier.classify(samples, SAMPLE_RATE)
        latencies_s.append((time.perf_counter() - start_s) / length_factor)
    return median(latencies_s) * 1000


def measure_training_throughput(device: str) -> float:
    """Returns the windows per second of one epoch, after a warm-up epoch."""
    window_count = 12_800 if device == "cuda" else 1_024
    windows = torch.from_numpy(np.resize(convert_to_pcm16(SPEECH), (window_count, WINDOW_SAMPLES)))
    trainer = Trainer(InMemoryDataset(windows), device, verbose=False)
    network = ClipClassifier(build_network("cnn2d", {}))
    rows = torch.arange(window_count)
    targets = torch.eye(len(LABELS))[rows % len(LABELS)]
    config = TrainerConfig(epochs=1, batch_size=256)
    trainer.fit("plain", network, rows, targets, config)
    start_s = time.perf_counter()
    trainer.fit("plain", network, rows, targets, config)
    return window_count / (time.perf_counter() - start_s)


def main() -> None:
    torch.set_num_threads(1)
    rows = []
    for duration_s in (10, 600):
        latencies = [f"{measure_latency_ms(device, duration_s):.1f}" for device in DEVICES]
        rows.append([f"{duration_s} s of speech, ms", *latencies])
    throughputs = [f"{measure_training_throughput(device):,.0f}" for device in DEVICES]
    rows.append(["Training, windows a second", *throughputs])
    print(format_markdown_table(["", "One core", torch.cuda.get_device_name()], rows))


if __name__ == "__main__":
    main()
