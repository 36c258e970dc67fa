"""Removes the classifier's evidence for a class where a measured fault explains it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from callgrade.analysis.channel_processor import FrameOutputs
from callgrade.audio.speech_level import (
    BLOCKS_PER_FRAME,
    convert_power_to_db,
    estimate_snr,
    measure_active_speech_level,
)
from callgrade.audio.types import FRAME_DURATION_S, Flags, Samples
from callgrade.domain.findings import MIN_UNAMBIGUOUS_CONFIDENCE, Finding, FindingType
from callgrade.domain.labels import IMPAIRMENT_LABELS, Label

_NOISE_INDEX = IMPAIRMENT_LABELS.index(Label.BACKGROUND_NOISE)
_REVERBERATION_INDEX = IMPAIRMENT_LABELS.index(Label.REVERBERATION)
_DISTORTION_INDEX = IMPAIRMENT_LABELS.index(Label.SPEECH_DISTORTION)


@dataclass(frozen=True)
class AttributionConfig:
    max_explained_logit: float = -4.0
    context_s: float = 1.4
    """How far the model's context spreads a fault beyond its intervals."""
    min_echo_snr_db: float = 20.0
    """Echo does not fill the pauses, so with a lower SNR there is real noise as well."""
    max_hum_margin_db: float = 4.0
    """Noise further above the hum's level is real noise."""
    max_echo_margin_db: float = 10.0
    """A frame further above the echo's level has the channel's own speech."""
    max_separable_echo_db: float = -4.0
    """A louder echo cannot be told from the channel's own speech by its level."""
    echo_context_s: float = 10.0
    """Echo is only located in utterances that are long enough, and continues between them."""
    min_speech_frames: int = 5
    min_dropout_fraction: float = 0.005
    """Dropouts that total less of a channel's speech are findings, but do not set its label."""
    min_distortion_margin: float = 3.0
    """How far a dropout raises the distortion logit above those of the other labels."""


def remove_explained_evidence(
    frame_outputs: FrameOutputs,
    findings: Sequence[Finding],
    start_s: float,
    config: AttributionConfig,
) -> FrameOutputs | None:
    """Returns `frame_outputs` without the frames and logits that `findings` explain.

    Static and the other leg's echo are not this channel's speech, so their frames are removed.
    Hum is not background noise, and echo is neither that nor reverberation.

    Args:
        frame_outputs: The classifier's logits for one channel. They are not modified.
        findings: The measured findings on that channel.
        start_s: The start of the channel on the findings' clock.
        config: The thresholds.

    Returns:
        None if the channel has no speech of its own.
    """
    by_type = {finding.type: finding for finding in findings}
    echo, hum, static, one_way = map(
        by_type.get,
        (FindingType.ECHO, FindingType.HUM, FindingType.STATIC, FindingType.ONE_WAY_AUDIO),
    )
    if not (echo or hum or static):
        return frame_outputs
    times_s = start_s + (frame_outputs.frame_indices + 0.5) * FRAME_DURATION_S
    blocks = frame_outputs.level_blocks.reshape(len(times_s), BLOCKS_PER_FRAME, 2)

    is_own = np.ones(len(times_s), bool)
    if static:
        is_own &= ~_find_covered_frames(static, times_s, FRAME_DURATION_S)
    if echo and "source_channel" in echo.measurements:
        max_echo_dbfs = echo.measurements["level_dbfs"] + config.max_echo_margin_db
        is_quiet = convert_power_to_db(blocks[..., 0].mean(axis=1)) < max_echo_dbfs
        if echo.measurements["level_db"] < config.max_separable_echo_db:
            is_own &= ~(is_quiet & _find_covered_frames(echo, times_s, 3 * FRAME_DURATION_S))
        if one_way:
            is_own &= ~_find_covered_frames(one_way, times_s, 0)
    own_count = int(is_own.sum())
    if own_count < min(config.min_speech_frames, len(is_own)):
        return None

    logits, level_blocks = frame_outputs.outputs[is_own], blocks[is_own].reshape(-1, 2)
    level_dbfs = measure_active_speech_level(level_blocks)
    is_explained = np.zeros(logits.shape, bool)
    if echo:
        has_echo = _find_covered_frames(echo, times_s[is_own], config.echo_context_s)
        is_explained[has_echo, _REVERBERATION_INDEX] = True
        if has_echo.any():
            echo_blocks = blocks[is_own][has_echo].reshape(-1, 2)
            is_noisy = estimate_snr(echo_blocks, level_dbfs) < config.min_echo_snr_db
            is_explained[has_echo, _NOISE_INDEX] = not is_noisy
    if hum:
        noise_dbfs = level_dbfs - estimate_snr(level_blocks, level_dbfs)
        if noise_dbfs < hum.measurements["level_dbfs"] + config.max_hum_margin_db:
            has_hum = _find_covered_frames(hum, times_s[is_own], config.context_s)
            is_explained[has_hum, _NOISE_INDEX] = True
    if static:
        is_explained[_find_covered_frames(static, times_s[is_own], config.context_s)] = True
    return frame_outputs._replace(
        outputs=np.where(is_explained, np.minimum(logits, config.max_explained_logit), logits),
        frame_indices=frame_outputs.frame_indices[is_own],
        level_blocks=level_blocks,
        speech_frame_count=round(frame_outputs.speech_frame_count * own_count / len(is_own)),
    )


def add_measured_distortion(
    pooled_logits: Samples, findings: Sequence[Finding], speech_s: float, config: AttributionConfig
) -> Samples:
    """Returns `pooled_logits`, with distortion highest if the channel lost audio."""
    if not any(_is_distorting(finding, speech_s, config) for finding in findings):
        return pooled_logits
    raised_logits = pooled_logits.copy()
    other_logit = np.delete(pooled_logits, _DISTORTION_INDEX).max(initial=0)
    raised_logits[_DISTORTION_INDEX] = max(
        pooled_logits[_DISTORTION_INDEX], other_logit + config.min_distortion_margin
    )
    return raised_logits


def _is_distorting(finding: Finding, speech_s: float, config: AttributionConfig) -> bool:
    if finding.type != FindingType.DROPOUT:
        return finding.type in (FindingType.PACKET_LOSS, FindingType.SPEECH_DISTORTION)
    return (
        finding.confidence >= MIN_UNAMBIGUOUS_CONFIDENCE
        and finding.duration_s >= config.min_dropout_fraction * speech_s
    )


def _find_covered_frames(finding: Finding, times_s: NDArray[np.floating], margin_s: float) -> Flags:
    is_covered = np.zeros(len(times_s), bool)
    for interval in finding.intervals:
        edges_s = [interval.start_s - margin_s, interval.end_s + margin_s]
        is_covered[slice(*times_s.searchsorted(edges_s))] = True
    return is_covered
