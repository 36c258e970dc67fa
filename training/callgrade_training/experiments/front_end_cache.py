"""Caches front-end outputs, which depend on no weights, for all the cells of an experiment."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from callgrade.audio.pcm import PCM16_FULL_SCALE
from callgrade.utils.console import track
from callgrade_training.data.datasets import (
    BatchDataset,
    InMemoryDataset,
    RandomCropDataset,
    WaveformWindowDataset,
)
from callgrade_training.data.sample_store import SampleStore
from callgrade_training.networks.architectures import build_network
from callgrade_training.networks.cnn2d import Cnn2d
from callgrade_training.networks.layers import CenterFrameEmbedding

CROP_FRACTION = 9 / 15
"""The fraction of a window's frames that a CNN gets in one training pass."""


class _LogMelNetwork(nn.Module):
    """The 2D-CNN without its front end."""

    def __init__(self) -> None:
        super().__init__()
        self.network = Cnn2d(waveform_cues=False)

    def forward(self, log_mel: Tensor) -> Tensor:
        logits: Tensor = self.network.head(self.network.encode_feature_maps([log_mel.float()]))
        return logits


def build_trainable_network(architecture: str) -> nn.Module:
    """Returns a new network that takes the batches of `open_dataset`."""
    if architecture == "cnn2d":
        return _LogMelNetwork()
    network = build_network(architecture, {})
    return network.head if architecture == "mlp" else network


def open_dataset(architecture: str, store: SampleStore) -> BatchDataset:
    """Returns the architecture's inputs. Only the rows given to `write_cache` are valid."""
    if architecture == "cnn1d":  # its front end is learned
        return RandomCropDataset(WaveformWindowDataset(store), CROP_FRACTION)
    inputs = np.load(_get_cache_path(architecture, store), mmap_mode="c")
    dataset = InMemoryDataset(torch.from_numpy(inputs))
    return dataset if architecture == "mlp" else RandomCropDataset(dataset, CROP_FRACTION)


def _get_cache_path(architecture: str, store: SampleStore) -> Path:
    return store.path.with_suffix(f".{architecture}.npy")


@torch.no_grad()
def write_cache(architecture: str, store: SampleStore, rows: Tensor, device: str) -> None:
    """Runs the front end on `rows` of `store`, unless the cache file beside it already exists."""
    path = _get_cache_path(architecture, store)
    if architecture == "cnn1d" or path.exists():
        return
    mlp_front_end = CenterFrameEmbedding(build_network("mlp", {})).to(device)
    cnn2d = Cnn2d(waveform_cues=False).to(device)

    def compute_inputs(batch_rows: Tensor) -> Tensor:
        windows = (
            WaveformWindowDataset(store).load_batch(batch_rows, None).to(device) / PCM16_FULL_SCALE
        )
        if architecture == "mlp":
            features: Tensor = mlp_front_end(windows)
            return features.cpu()
        [log_mel] = cnn2d.compute_feature_maps(windows)
        return log_mel.half().cpu()

    batches = rows.split(128 if device == "cuda" else 8)
    first_batch = compute_inputs(batches[0]).numpy()
    partial_path = path.with_suffix(".partial")
    shape = (len(store), *first_batch.shape[1:])
    inputs = np.lib.format.open_memmap(partial_path, "w+", first_batch.dtype, shape)
    for batch_rows in track(batches, f"Inputs of {architecture}", len(batches)):
        inputs[batch_rows.numpy()] = compute_inputs(batch_rows).numpy()
    inputs.flush()
    partial_path.replace(path)
