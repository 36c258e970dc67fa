"""Datasets that give the trainer a batch of inputs for a tensor of row indices."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from callgrade.audio.types import FRAME_SAMPLES
from callgrade_training.data.sample_store import SampleStore

WINDOW_SAMPLES = 15 * FRAME_SAMPLES
"""Length of one training window: 3 s."""


class BatchDataset(Protocol):
    def load_batch(self, rows: Tensor, seed: int | None) -> Tensor:
        """Returns the inputs for `rows`, [row, ...].

        Args:
            rows: Row indices, [row].
            seed: Seeds the random augmentation used in training. None disables it.
        """
        ...


@dataclass(frozen=True)
class InMemoryDataset:
    """Serves the rows of one tensor, [row, ...], without augmentation."""

    inputs: Tensor

    def load_batch(self, rows: Tensor, seed: int | None) -> Tensor:
        return self.inputs[rows]


@dataclass(frozen=True)
class RandomCropDataset:
    """Crops training batches to a random `fraction` of their last (time) axis."""

    dataset: BatchDataset
    fraction: float

    def load_batch(self, rows: Tensor, seed: int | None) -> Tensor:
        inputs = self.dataset.load_batch(rows, seed)
        if seed is None:
            return inputs
        length = round(inputs.shape[-1] * self.fraction)
        start = int(np.random.default_rng(seed).integers(inputs.shape[-1] - length + 1))
        return inputs[..., start : start + length].contiguous()


@dataclass(frozen=True)
class WaveformWindowDataset:
    """Reads one window of each clip from disk, as 16-bit PCM of shape [row, WINDOW_SAMPLES].

    The window starts at a random sample in training and is centred otherwise. A clip shorter than
    the window is looped.
    """

    store: SampleStore

    def load_batch(self, rows: Tensor, seed: int | None) -> Tensor:
        clip_indices = rows.numpy()
        sample_counts = self.store.offsets[clip_indices + 1] - self.store.offsets[clip_indices]
        max_starts = (sample_counts - WINDOW_SAMPLES).clip(min=0)
        if seed is None:
            starts = max_starts // 2
        else:
            starts = np.random.default_rng(seed).integers(max_starts + 1)
        windows = np.empty((len(clip_indices), WINDOW_SAMPLES), np.int16)
        for window, clip_index, start in zip(windows, clip_indices, starts, strict=True):
            pcm = self.store.read_pcm(clip_index, start, WINDOW_SAMPLES)
            window[:] = pcm if len(pcm) == WINDOW_SAMPLES else np.resize(pcm, WINDOW_SAMPLES)
        return torch.from_numpy(windows)
