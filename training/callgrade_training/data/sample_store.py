"""Stores many clips in one file of 16-bit PCM, with random access."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from callgrade.audio.pcm import convert_to_float32
from callgrade.audio.types import Pcm16, Samples

BYTES_PER_SAMPLE = 2


@dataclass(frozen=True)
class SampleStore:
    path: Path
    offsets: NDArray[np.int64]
    """The index of each clip's first sample, then the total sample count: [clip + 1]."""

    @classmethod
    def build(cls, path: Path, clips: Iterable[Pcm16]) -> Self:
        """Writes `clips` to `path`, and their offsets to a .npy file beside it."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            sample_counts = [file.write(clip.tobytes()) // BYTES_PER_SAMPLE for clip in clips]
        # The offsets are written last and atomically, so they mark the store as complete.
        partial_path = path.with_suffix(".partial.npy")
        np.save(partial_path, np.cumsum([0, *sample_counts]))
        partial_path.replace(path.with_suffix(".npy"))
        return cls.open(path)

    @classmethod
    def open(cls, path: Path) -> Self:
        """Opens the store that `build` wrote to `path`."""
        return cls(path, np.load(path.with_suffix(".npy")))

    @staticmethod
    def is_complete(path: Path) -> bool:
        """Returns whether `build` finished writing a store to `path`."""
        return path.with_suffix(".npy").exists()

    @property
    def sample_counts(self) -> NDArray[np.int64]:
        """The length of each clip, [clip]."""
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def read_pcm(self, clip_index: int, start: int = 0, max_samples: int | None = None) -> Pcm16:
        """Returns up to `max_samples` of a clip from the sample index `start`; by default all."""
        first_sample = self.offsets[clip_index] + start
        sample_count = self.offsets[clip_index + 1] - first_sample
        if max_samples is not None:
            sample_count = min(sample_count, max_samples)
        byte_offset = BYTES_PER_SAMPLE * first_sample
        return np.fromfile(self.path, np.int16, sample_count, offset=byte_offset)

    def read_samples(
        self, clip_index: int, start: int = 0, max_samples: int | None = None
    ) -> Samples:
        """Returns the result of `read_pcm` as floats with full scale at 1."""
        return convert_to_float32(self.read_pcm(clip_index, start, max_samples))
