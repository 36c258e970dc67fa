"""Reads the Harper Valley legs that a CSV file lists. No other file is opened."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from callgrade.audio.types import Samples

SAMPLE_RATE = 8_000


@dataclass(frozen=True)
class Leg:
    """One direction of a call. `other_path` is None if the other direction may not be used."""

    path: Path
    other_path: Path | None
    is_screened: bool

    def read_samples(self) -> Samples:
        """Returns the leg alone, [sample]."""
        return _read_file(self.path)

    def read_call(self) -> Samples:
        """Returns [2, sample]: this leg, then the other, with the shorter one zero-padded."""
        assert self.other_path, f"{self.path} has no other leg"
        legs = [_read_file(self.path), _read_file(self.other_path)]
        sample_count = max(map(len, legs))
        return np.stack([np.pad(leg, (0, sample_count - len(leg))) for leg in legs])


def list_clean_legs(dataset_directory: Path, legs_csv: Path, split: str) -> list[Leg]:
    """Returns the `usable_as_clean` legs of `split`. The train split never uses a test leg."""
    with legs_csv.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if split == "test" or row["split"] == split]
    paths = {(row["call"], row["role"]): dataset_directory / row["path"] for row in rows}
    return [
        Leg(
            path=paths[row["call"], row["role"]],
            other_path=paths.get((row["call"], "agent" if row["role"] == "caller" else "caller")),
            is_screened=row["screened"] == "true",
        )
        for row in rows
        if row["split"] == split and row["usable_as_clean"] == "true"
    ]


def _read_file(path: Path) -> Samples:
    samples, sample_rate = soundfile.read(path, dtype="float32")
    if sample_rate != SAMPLE_RATE:
        raise ValueError(f"{path} has a sample rate of {sample_rate}; expected {SAMPLE_RATE}")
    return samples
