"""Synthesizes clips by the paper's recipe, and cuts them into its classifiers' windows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from callgrade.audio.pcm import convert_to_pcm16
from callgrade.audio.types import SAMPLE_RATE, Pcm16
from callgrade.domain.labels import LABELS, Label
from callgrade_training.data.datasets import WINDOW_SAMPLES
from callgrade_training.data.parallel import map_with_progress
from callgrade_training.data.sample_store import SampleStore
from callgrade_training.data.splits import Split
from callgrade_training.synthesis.corpus import Corpus
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.recipes import synthesize_paper_clip

TEST_CLIP_SAMPLES = 10 * SAMPLE_RATE
WINDOWS_PER_TEST_CLIP = TEST_CLIP_SAMPLES // WINDOW_SAMPLES
TRAINING_CLIP_SAMPLES = WINDOW_SAMPLES + SAMPLE_RATE // 2


@dataclass(frozen=True)
class PaperData:
    """Each row is a window: one for each training and validation clip, several for a test clip."""

    store: SampleStore
    true_labels: Tensor
    """Indices into LABELS, [row]."""
    mildness: Tensor
    """[row], from 0 for the strongest noise or low volume to 1 for the mildest; else 0."""
    training_rows: Tensor
    validation_rows: Tensor
    test_rows: Tensor

    @classmethod
    def synthesize(
        cls,
        corpus: Corpus,
        path: Path,
        training_count: int,
        held_out_count: int,
        has_disjoint_splits: bool,
    ) -> Self:
        """Writes the windows to a sample store, or opens the store if it is complete.

        Args:
            corpus: The source recordings of all splits.
            path: The sample store.
            training_count: The number of training clips.
            held_out_count: The number of validation clips, and of test clips.
            has_disjoint_splits: Whether each speaker, noise and room is in only one split.
        """
        clip_counts = {
            Split.TRAIN: training_count,
            Split.VALIDATION: held_out_count,
            Split.TEST: held_out_count,
        }
        labels_path = path.with_suffix(".labels.npy")

        def iter_windows() -> Iterator[Pcm16]:
            label_rows = []
            for split, count in clip_counts.items():
                split_corpus = corpus.select_split(split) if has_disjoint_splits else corpus
                synthesize = partial(_synthesize_windows, split_corpus, split)
                clips = map_with_progress(synthesize, range(count), f"Making {split} clips")
                for windows, label_index, mildness in clips:
                    for window in windows:
                        label_rows.append((label_index, mildness))
                        yield window
            np.save(labels_path, np.array(label_rows, np.float32))

        if SampleStore.is_complete(path):
            store = SampleStore.open(path)
        else:
            store = SampleStore.build(path, iter_windows())
        true_labels, mildness = torch.from_numpy(np.load(labels_path)).T
        boundaries = [training_count, training_count + held_out_count]
        split_rows = torch.arange(len(store)).tensor_split(boundaries)
        return cls(store, true_labels.long(), mildness, *split_rows)


def _synthesize_windows(corpus: Corpus, split: Split, index: int) -> tuple[Pcm16, int, float]:
    """Returns one clip's windows, [window, sample], its label index and its mildness."""
    sampler = ParameterSampler(list(Split).index(split), index)
    label_index = index % len(LABELS)
    sample_count = TEST_CLIP_SAMPLES if split == Split.TEST else TRAINING_CLIP_SAMPLES
    pcm = convert_to_pcm16(
        synthesize_paper_clip(corpus, sampler, LABELS[label_index], sample_count).samples
    )
    match LABELS[label_index]:
        case Label.BACKGROUND_NOISE:
            mildness = sampler.parameters["snr_db"] / 30
        case Label.LOW_VOLUME:
            mildness = (sampler.parameters["level_dbfs"] + 50) / 15
        case _:
            mildness = 0
    # The remainder is dropped from the start, where reverberation has not yet built up.
    windows = pcm[sample_count % WINDOW_SAMPLES :].reshape(-1, WINDOW_SAMPLES)
    return windows, label_index, mildness
