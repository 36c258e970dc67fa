"""Finds where a channel's steady noise floor vanishes directly after speech.

It needs no sharp cut, so it also finds the dropouts that a fade or a codec has smoothed.
"""

from dataclasses import dataclass

import numpy as np

from callgrade.analysis.detectors.evidence import compute_quantile
from callgrade.analysis.detectors.features import FRAME_HOPS, ChannelEnvelope, convert_db_to_power
from callgrade.audio.intervals import compute_moving_sum, find_true_intervals
from callgrade.audio.types import Flags

_SMOOTHING_RADIUS_HOPS = 2
_SPEECH_CONTEXT_FRAMES = 4
_PAUSE_RADIUS_FRAMES = 10
_NEIGHBOR_HOPS = 200


@dataclass(frozen=True)
class FloorGapConfig:
    min_floor_dbfs: float = -85.0
    """A lower median power in the pauses means that the channel is gated."""
    min_depth_db: float = 5.0
    """How far a gap is below that median."""
    min_gap_hops: int = 26
    min_pause_frames: int = 10
    max_dead_pause_fraction: float = 0.03
    """If more of the other pauses are as quiet as the gap, it is a gate."""
    max_dead_neighbor_fraction: float = 0.05
    """If more of the 2 s on each side of a gap is as quiet, there was no floor to lose."""
    edge_hops: int = 10
    min_edge_db: float = -22.0
    """The level, relative to the channel's speech, that the `edge_hops` before a gap must reach."""


def find_pauses_near_speech(channel: ChannelEnvelope) -> Flags:
    """Flags the frames without speech within 2 s of it. Minutes of hold music are not pauses."""
    is_near_speech = compute_moving_sum(channel.is_speech, _PAUSE_RADIUS_FRAMES) > 0
    return is_near_speech & ~channel.is_speech


def find_floor_gaps(channel: ChannelEnvelope, config: FloorGapConfig) -> list[tuple[int, int]]:
    """Returns the first hop and the stop hop of each gap after which the signal returns."""
    is_pause = find_pauses_near_speech(channel) & ~channel.is_unsent
    pause_power = channel.frame_power[is_pause]
    if len(pause_power) < config.min_pause_frames:
        return []
    floor_power = compute_quantile(pause_power, 0.5)
    if floor_power < convert_db_to_power(config.min_floor_dbfs):
        return []
    max_dead_power = floor_power * convert_db_to_power(-config.min_depth_db)
    power = channel.hop_power.ravel()
    is_dead_hop = power < max_dead_power
    if np.count_nonzero(is_dead_hop) < config.min_gap_hops // 2:
        return []

    # The majority of each five hops decides, because a codec rings in bursts after a cut.
    is_dead_hop = compute_moving_sum(is_dead_hop, _SMOOTHING_RADIUS_HOPS) > _SMOOTHING_RADIUS_HOPS
    is_dead_pause = is_pause & (channel.frame_power < max_dead_power)
    dead_pause_count = np.count_nonzero(is_dead_pause)
    min_edge_power = channel.speech_power * convert_db_to_power(config.min_edge_db)
    gaps = []
    for start, stop in find_true_intervals(is_dead_hop):
        if stop - start < config.min_gap_hops or start < config.edge_hops:
            continue
        frames = slice(start // FRAME_HOPS, stop // FRAME_HOPS + 1)
        neighbors = np.concatenate(
            [is_dead_hop[:start][-_NEIGHBOR_HOPS:], is_dead_hop[stop : stop + _NEIGHBOR_HOPS]]
        )
        other_pause_count = len(pause_power) - np.count_nonzero(is_pause[frames])
        other_dead_count = dead_pause_count - np.count_nonzero(is_dead_pause[frames])
        if (
            frames.stop < len(is_pause)
            and other_pause_count >= config.min_pause_frames
            and other_dead_count <= config.max_dead_pause_fraction * other_pause_count
            and neighbors.mean() <= config.max_dead_neighbor_fraction
            and power[start - config.edge_hops : start].max() > min_edge_power
            and _is_in_speech(channel, frames)
            and not channel.is_unsent[frames].any()
        ):
            gaps.append((start, stop))
    return gaps


def _is_in_speech(channel: ChannelEnvelope, gap_frames: slice) -> bool:
    before = slice(max(gap_frames.start - _SPEECH_CONTEXT_FRAMES, 0), gap_frames.start + 1)
    if channel.is_speech[before].any():
        return True
    # The VAD rejects a lone syllable. Unlike music, it started from a pause before the gap.
    power = channel.frame_power[before][:-1]
    is_first_syllable = len(power) > 0 and power.min() < channel.speech_power / 100
    return bool(
        is_first_syllable and channel.is_speech[gap_frames.start : gap_frames.stop + 1].any()
    )
