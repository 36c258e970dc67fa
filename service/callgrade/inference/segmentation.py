"""Divides a channel's speech into labelled segments."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np

from callgrade.audio.intervals import compute_moving_sum, find_true_intervals
from callgrade.audio.speech_level import convert_power_to_db
from callgrade.audio.types import FRAME_DURATION_S, Indices, Samples
from callgrade.domain.labels import LABELS, Label
from callgrade.domain.verdict import PROBABILITY_DECIMALS, Segment
from callgrade.inference.pooling import compute_class_probabilities

_NO_IMPAIRMENT_INDEX = LABELS.index(Label.NO_IMPAIRMENT)


@dataclass(frozen=True)
class SegmentationConfig:
    """Rules that turn an interval of positive logits into a segment."""

    min_logit_sum: float = 100.0
    """5 s of choppiness reaches this sum, and an isolated glitch does not."""
    min_relative_logit_sum: float = 0.25
    """If the channel's pooled logit is positive, this fraction of the highest sum also suffices."""
    max_gap_frames: int = 10
    """A longer pause ends a segment."""
    max_boundary_trim_frames: int = 6
    """How far the model's context extends an impairment into the adjacent speech."""
    min_pause_alignment_frames: int = 19
    """The boundaries of a segment of at least this length move inward to a nearby pause."""
    level_radius_frames: int = 4
    max_level_deviation_db: float = 9.0
    """How far the phrases of one talker deviate from that talker's speech level."""


DEFAULT_SEGMENTATION_CONFIG = SegmentationConfig()


def estimate_local_levels(
    frame_power: Samples,
    level_dbfs: float,
    config: SegmentationConfig = DEFAULT_SEGMENTATION_CONFIG,
) -> Samples:
    """Returns the speech level in dBFS around each frame.

    It is the channel's level, except where it deviates by more than one talker's level does.

    Args:
        frame_power: [frame], the mean power.
        level_dbfs: The channel's active speech level.
        config: The radius and the permitted deviation.
    """
    radius = config.level_radius_frames
    if len(frame_power) <= radius:
        return np.full_like(frame_power, level_dbfs)
    smoothed_db = convert_power_to_db(compute_moving_sum(frame_power, 1) / np.float32(3))
    reflected_db = np.concatenate(
        [smoothed_db[radius:0:-1], smoothed_db, smoothed_db[-2 : -radius - 2 : -1]]
    )
    # The rank above the median ignores pauses, and follows a change of talker within one frame.
    window_indices = np.arange(len(frame_power))[:, None] + np.arange(2 * radius + 1)
    local_db = np.sort(reflected_db[window_indices])[:, radius + 1]
    is_other_talker = abs(local_db - level_dbfs) > config.max_level_deviation_db
    return np.where(is_other_talker, local_db, np.float32(level_dbfs))


def build_segments(
    logits: Samples,
    pooled_logits: Samples,
    frame_indices: Indices,
    config: SegmentationConfig = DEFAULT_SEGMENTATION_CONFIG,
) -> list[Segment]:
    """Returns the segments of a channel, in order of time. They cover all of its frames.

    Args:
        logits: [frame, impairment], for the speech frames only.
        pooled_logits: [impairment], of the whole channel.
        frame_indices: [frame], the index of each frame in the channel.
        config: The thresholds.
    """
    gaps = frame_indices[1:] - frame_indices[:-1]
    pause_ends = (gaps > config.max_gap_frames).nonzero()[0] + 1
    label_indices = _label_frames(logits, pooled_logits, pause_ends, config)
    label_changes = (label_indices[1:] != label_indices[:-1]).nonzero()[0] + 1
    boundaries = sorted({0, *label_changes.tolist(), *pause_ends.tolist(), len(logits)})

    probabilities = compute_class_probabilities(logits)
    segments = []
    for start, stop in pairwise(boundaries):
        label_index = label_indices[start]
        confidence = fmean(probabilities[start:stop, label_index].tolist())
        segments.append(
            Segment(
                start_s=round(frame_indices.item(start) * FRAME_DURATION_S, 1),
                end_s=round((frame_indices.item(stop - 1) + 1) * FRAME_DURATION_S, 1),
                label=LABELS[label_index],
                confidence=round(confidence, PROBABILITY_DECIMALS),
            )
        )
    return segments


def _label_frames(
    logits: Samples, pooled_logits: Samples, pause_ends: Indices, config: SegmentationConfig
) -> Indices:
    """Returns each frame's label index. Where intervals overlap, the higher mean logit wins."""
    label_indices = np.full(len(logits), _NO_IMPAIRMENT_INDEX)
    best_means = np.zeros(len(logits), np.float32)
    for impairment_index in (logits.max(axis=0) > 0).nonzero()[0]:
        impairment_logits = logits[:, impairment_index]
        logit_sums = {
            (start, stop): impairment_logits[start:stop].sum()
            for start, stop in find_true_intervals(impairment_logits > 0)
        }
        min_sum = config.min_logit_sum
        if pooled_logits[impairment_index] > 0:
            max_sum = float(max(logit_sums.values()))
            min_sum = min(min_sum, config.min_relative_logit_sum * max_sum)
        for (start, stop), logit_sum in logit_sums.items():
            if logit_sum >= min_sum:
                interval = _trim_boundaries(impairment_logits, start, stop, pause_ends, config)
                mean_logit = impairment_logits[interval].mean()
                is_best = mean_logit > best_means[interval]
                label_indices[interval][is_best] = impairment_index
                best_means[interval][is_best] = mean_logit
    return label_indices


def _trim_boundaries(
    logits: Samples, start: int, stop: int, pause_ends: Indices, config: SegmentationConfig
) -> slice:
    """Moves an interval's boundaries inward to half of its mean logit, and then to a pause."""
    max_trim = config.max_boundary_trim_frames
    strong_indices = start + np.flatnonzero(logits[start:stop] >= logits[start:stop].mean() / 2)
    if start > 0:
        start = min(strong_indices[0], start + max_trim)
    if stop < len(logits):
        stop = max(strong_indices[-1] + 1, stop - max_trim)
    if stop - start >= config.min_pause_alignment_frames:
        inner_pauses = pause_ends[slice(*np.searchsorted(pause_ends, [start, stop]))]
        if start > 0:
            start = int(inner_pauses[inner_pauses <= start + max_trim].max(initial=start))
        if stop < len(logits):
            stop = int(inner_pauses[inner_pauses >= stop - max_trim].min(initial=stop))
    return slice(start, stop)
