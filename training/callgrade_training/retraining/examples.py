"""Pairs feedback with the audio that it refers to: one leg of a call, or all of its legs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import torch

from callgrade.domain.calls import Recording
from callgrade.domain.feedback import StoredFeedback
from callgrade.domain.labels import LABELS
from callgrade.errors import AudioError, LimitError, NotFoundError
from callgrade.store import Store
from callgrade.utils.console import track
from callgrade.utils.executors import map_in_threads
from callgrade_training.noisy_labels.noise_model import AnnotationTensors, build_label_weights
from callgrade_training.retraining.config import AFTER_VERDICT_SOURCE, NOISE_SOURCES


@dataclass(frozen=True)
class FeedbackExample[ChannelData]:
    channels: list[ChannelData]
    """One item for each channel with speech that the feedback refers to."""
    feedback: list[StoredFeedback]

    @property
    def call_id(self) -> str:
        return self.feedback[0].call_id


def iter_examples[ChannelData](
    store: Store,
    feedback: Sequence[StoredFeedback],
    process_recording: Callable[[BinaryIO, Recording], Sequence[ChannelData | None]],
) -> Iterator[FeedbackExample[ChannelData]]:
    """Yields an example for each call, or named leg, that has feedback and speech.

    Calls whose audio is deleted or unreadable are skipped.

    Args:
        store: Contains the calls.
        feedback: Determines the order of the calls.
        process_recording: Returns an item for each channel of a file, or None for a channel
            without speech. It runs in several threads.
    """
    feedback_by_call: dict[str, dict[str | None, list[StoredFeedback]]] = defaultdict(dict)
    for item in feedback:
        feedback_by_call[item.call_id].setdefault(item.leg, []).append(item)

    def build_call_examples(call_id: str) -> list[FeedbackExample[ChannelData]]:
        channels_by_leg: dict[str, ChannelData] = {}
        try:
            for recording in store.calls.list_recordings(call_id):
                if not recording.object:
                    continue
                with store.calls.open_audio(recording) as file:
                    channels = process_recording(file, recording)
                for leg, channel in zip(recording.legs, channels, strict=True):
                    if channel is not None:
                        channels_by_leg[leg] = channel
        except NotFoundError, AudioError, LimitError:
            return []

        examples = []
        for named_leg, items in feedback_by_call[call_id].items():
            if named_leg in channels_by_leg:
                examples.append(FeedbackExample([channels_by_leg[named_leg]], items))
            elif named_leg is None and channels_by_leg:
                examples.append(FeedbackExample(list(channels_by_leg.values()), items))
        return examples

    results = map_in_threads(build_call_examples, feedback_by_call)
    for examples in track(results, "Processing calls", len(feedback_by_call)):
        yield from examples


def get_noise_source(feedback: StoredFeedback) -> str:
    """Returns the one of NOISE_SOURCES whose θ applies to `feedback`."""
    return AFTER_VERDICT_SOURCE if feedback.saw_verdict else feedback.source


def build_feedback_tensors[ChannelData](
    examples: Sequence[FeedbackExample[ChannelData]],
) -> AnnotationTensors:
    """Returns the feedback as annotations of `examples`; rater indices refer to NOISE_SOURCES."""
    rows = [row for row, example in enumerate(examples) for _ in example.feedback]
    items = [item for example in examples for item in example.feedback]
    source_indices = [NOISE_SOURCES.index(get_noise_source(item)) for item in items]
    return AnnotationTensors(
        clip_indices=torch.tensor(rows, dtype=torch.long),
        rater_indices=torch.tensor(source_indices, dtype=torch.long),
        label_weights=build_label_weights([item.classes for item in items], LABELS),
        trusted_labels=torch.zeros(len(examples), len(LABELS)),
    )
