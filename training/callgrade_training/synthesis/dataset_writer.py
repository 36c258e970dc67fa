"""Writes a directory of labelled clips."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

import soundfile

from callgrade.audio.pcm import convert_to_pcm16
from callgrade.audio.types import SAMPLE_RATE
from callgrade.domain.labels import LABELS
from callgrade.errors import CallgradeError
from callgrade_training.data.parallel import map_with_progress
from callgrade_training.data.splits import Split
from callgrade_training.synthesis.corpus import Corpus
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.recipes import Recipe

LABELS_FILE = "labels.csv"
MAX_HELD_OUT_CLIPS = 5_000


@dataclass(frozen=True)
class _ClipWriter:
    corpus: Corpus
    split: Split
    recipe: Recipe
    output_directory: Path
    duration_s: float
    seed: int

    def __call__(self, index: int) -> dict[str, str]:
        """Writes one clip, and returns its row of the labels file."""
        sampler = ParameterSampler(self.seed, list(Split).index(self.split), index)
        label = LABELS[index % len(LABELS)]
        clip = self.recipe(self.corpus, sampler, label, int(self.duration_s * SAMPLE_RATE))
        relative_path = f"{self.split}/{index:06}.wav"
        soundfile.write(
            self.output_directory / relative_path, convert_to_pcm16(clip.samples), SAMPLE_RATE
        )
        return {
            "path": relative_path,
            "label": "|".join(clip.labels),
            "group": sampler.parameters["speaker"],
            "split": self.split,
            "parameters": json.dumps(sampler.parameters),
        }


def write_dataset(
    corpus: Corpus,
    recipe: Recipe,
    output_directory: Path,
    clip_count: int,
    duration_s: float,
    seed: int,
    only_split: Split | None = None,
) -> Path:
    """Writes clips that cycle through the five labels, and returns the path of the labels file.

    Args:
        corpus: The source recordings of all splits.
        recipe: Synthesizes one clip.
        output_directory: Receives the labels file and a subdirectory for each split.
        clip_count: The number of clips over all splits.
        duration_s: The length of each clip.
        seed: Determines every clip.
        only_split: Puts all clips in this split. By default, validation and test get a tenth each.

    Raises:
        CallgradeError: `only_split` has no speakers.
    """
    corpora = {split: corpus.select_split(split) for split in Split}
    if only_split:
        if not corpora[only_split].speech.groups:
            raise CallgradeError(
                f"a {only_split} split needs speech from three or more speakers; "
                f"found {len(corpus.speech.groups)}"
            )
        clip_counts = {only_split: clip_count}
    else:
        has_held_out_speakers = bool(corpora[Split.TEST].speech.groups)
        held_out_count = min(clip_count // 10, MAX_HELD_OUT_CLIPS) if has_held_out_speakers else 0
        clip_counts = {
            Split.TRAIN: clip_count - 2 * held_out_count,
            Split.VALIDATION: held_out_count,
            Split.TEST: held_out_count,
        }

    rows: list[dict[str, str]] = []
    for split, count in clip_counts.items():
        (output_directory / split).mkdir(parents=True, exist_ok=True)
        write_clip = _ClipWriter(corpora[split], split, recipe, output_directory, duration_s, seed)
        rows += map_with_progress(write_clip, range(count), f"Synthesising {split} clips")
    labels_path = output_directory / LABELS_FILE
    with labels_path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return labels_path
