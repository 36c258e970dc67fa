"""Source recordings, grouped so that no speaker, noise or room is in two splits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from callgrade.annotations.table_reader import read_table, read_text
from callgrade.audio.formats import find_recordings
from callgrade.audio.pcm import convert_to_pcm16
from callgrade.audio.types import Flags, Pcm16, Samples
from callgrade.errors import AudioError, CallgradeError, TableError
from callgrade.sources.audio_source import load_channel
from callgrade.utils.console import console
from callgrade_training.data.parallel import map_with_progress
from callgrade_training.data.sample_store import SampleStore
from callgrade_training.data.splits import Split, select_split_groups
from callgrade_training.synthesis.parameter_sampler import ParameterSampler


@dataclass(frozen=True)
class RecordingCollection:
    """The source recordings of one kind: speech, noise, RIRs or music."""

    store: SampleStore
    groups: dict[str, list[int]]
    """Maps the name of a speaker, noise or room to its clip indices in `store`."""

    @classmethod
    def scan(
        cls, directories: Sequence[Path], cache_path: Path, *, group_by_subdirectory: bool = False
    ) -> Self:
        """Decodes every recording under `directories` into a sample store at `cache_path`.

        A recording's group comes from a `manifest.csv` in or beside its directory. Otherwise it is
        the top subdirectory if `group_by_subdirectory` is set, or else the file's relative path.

        Raises:
            CallgradeError: `directories` is not empty but contains no readable audio.
        """
        files = [
            file
            for directory in directories
            for file in _list_grouped_files(directory, group_by_subdirectory)
        ]
        paths = [path for path, _ in files]
        clips = map_with_progress(_read_normalized_pcm, paths, f"Reading {cache_path.stem}")
        store = SampleStore.build(cache_path, clips)
        groups = defaultdict(list)
        for clip_index in np.flatnonzero(store.sample_counts).tolist():
            _, group = files[clip_index]
            groups[group].append(clip_index)
        if directories and not groups:
            raise CallgradeError(f"no readable audio in {', '.join(map(str, directories))}")
        return cls(store, dict(groups))

    def select_split(self, split: Split) -> Self:
        """Returns a collection with only the groups of `split`."""
        names = select_split_groups(self.groups, split)
        return replace(self, groups={name: self.groups[name] for name in names})

    def sample_group(self, sampler: ParameterSampler, parameter_name: str) -> str:
        """Returns a random group's name, and records it as `parameter_name`."""
        return sampler.sample_choice(parameter_name, self._group_weights)

    @cached_property
    def _group_weights(self) -> dict[str, float]:
        """The square root of each group's length, so that long groups do not dominate."""
        sample_counts = self.store.sample_counts
        return {
            name: float(sample_counts[clip_indices].sum()) ** 0.5
            for name, clip_indices in self.groups.items()
        }

    def sample_recording(self, sampler: ParameterSampler, group: str) -> Samples:
        """Returns a random recording of `group`, complete."""
        return self.store.read_samples(sampler.sample_unrecorded(self.groups[group]))

    def sample_excerpt(self, sampler: ParameterSampler, group: str, max_samples: int) -> Samples:
        """Returns up to `max_samples` from a random position in a random recording of `group`."""
        clip_index = sampler.sample_unrecorded(self.groups[group])
        sample_count = self.store.offsets[clip_index + 1] - self.store.offsets[clip_index]
        start = int(sampler.rng.integers(max(sample_count - max_samples, 0) + 1))
        return self.store.read_samples(clip_index, start, max_samples)


@dataclass(frozen=True)
class Corpus:
    speech: RecordingCollection
    noise: RecordingCollection
    rirs: RecordingCollection
    music: RecordingCollection
    loss_traces: dict[str, Flags]
    """Maps a file name to a loss flag for each 20 ms packet."""

    @classmethod
    def scan(
        cls,
        cache_directory: Path,
        speech_directories: Sequence[Path],
        noise_directories: Sequence[Path] | None = None,
        rir_directories: Sequence[Path] | None = None,
        music_directories: Sequence[Path] | None = None,
        loss_trace_directories: Sequence[Path] | None = None,
    ) -> Self:
        """Decodes the source directories into `cache_directory`, which must outlive the corpus.

        Raises:
            CallgradeError: A kind of source has no readable audio, or a loss trace is malformed.
        """
        return cls(
            speech=RecordingCollection.scan(
                speech_directories, cache_directory / "speech.pcm", group_by_subdirectory=True
            ),
            noise=RecordingCollection.scan(noise_directories or (), cache_directory / "noise.pcm"),
            rirs=RecordingCollection.scan(rir_directories or (), cache_directory / "rooms.pcm"),
            music=RecordingCollection.scan(music_directories or (), cache_directory / "music.pcm"),
            loss_traces={
                path.name: _read_loss_trace(path)
                for directory in loss_trace_directories or ()
                for path in sorted(directory.rglob("*.txt"))
            },
        )

    def select_split(self, split: Split) -> Self:
        """Returns a corpus with only the groups and loss traces of `split`."""
        trace_names = select_split_groups(self.loss_traces, split)
        return replace(
            self,
            speech=self.speech.select_split(split),
            noise=self.noise.select_split(split),
            rirs=self.rirs.select_split(split),
            music=self.music.select_split(split),
            loss_traces={name: self.loss_traces[name] for name in trace_names},
        )


def _list_grouped_files(directory: Path, group_by_subdirectory: bool) -> list[tuple[Path, str]]:
    directory = directory.resolve()
    manifest_groups = {}
    for manifest in (directory.parent / "manifest.csv", directory / "manifest.csv"):
        if manifest.exists():
            for row in read_table(manifest, lambda header: "path" in header, "a path column"):
                manifest_groups[manifest.parent / (row.get_first("path") or "")] = row.get_first(
                    "group"
                )

    files = []
    for path in find_recordings(directory):
        relative_path = path.relative_to(directory)
        default = relative_path.parts[0] if group_by_subdirectory else relative_path.as_posix()
        files.append((path, manifest_groups.get(path) or default))
    return files


def _read_normalized_pcm(path: Path) -> Pcm16:
    """Returns the first channel, peak-normalized, without leading or trailing digital silence."""
    try:
        samples = np.trim_zeros(load_channel(path))
    except AudioError as error:
        console.print(f"Skipped {path}: {error}")
        return np.zeros(0, np.int16)
    return convert_to_pcm16(samples / np.abs(samples).max(initial=1e-9))


def _read_loss_trace(path: Path) -> Flags:
    flags = read_text(path).split()
    if not flags or set(flags) - {"0", "1"}:
        raise TableError(f"{path}: a loss trace must contain one 0 or 1 for each 20 ms packet")
    return np.array([flag == "1" for flag in flags])
