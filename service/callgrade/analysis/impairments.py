"""Builds the result of a channel from its frame outputs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from callgrade.analysis.attribution import add_measured_distortion, remove_explained_evidence
from callgrade.analysis.channel_processor import FrameOutputs
from callgrade.analysis.config import AnalysisConfig
from callgrade.analysis.packet_loss import infer_distortion_origin, mask_dtmf_frames
from callgrade.audio.intervals import find_true_intervals
from callgrade.audio.speech_level import BLOCKS_PER_FRAME, estimate_snr, measure_active_speech_level
from callgrade.audio.types import FRAME_DURATION_S, Samples
from callgrade.domain.findings import Finding
from callgrade.domain.labels import IMPAIRMENT_LABELS, LABELS, LOW_VOLUME_DBFS, Label
from callgrade.domain.verdict import PROBABILITY_DECIMALS, Channel
from callgrade.inference import pooling, segmentation

if TYPE_CHECKING:
    from callgrade.capture.rtp_streams import RtpStream


def build_channel_result(
    channel_index: int,
    frame_outputs: FrameOutputs | None,
    stream: RtpStream | None,
    findings: Sequence[Finding],
    clean_odds: float,
    config: AnalysisConfig,
) -> Channel:
    """Returns the result of one channel. No argument is modified.

    Args:
        channel_index: The channel's index in the verdict.
        frame_outputs: The classifier's logits, or None if the channel has no speech.
        stream: The channel's RTP stream, if the input is a capture.
        findings: The measured findings on this channel.
        clean_odds: From the model's card.
        config: The post-processing settings.
    """
    rtp = stream.statistics if stream else None
    if frame_outputs:
        start_s = rtp.start_s if rtp else 0
        frame_outputs = remove_explained_evidence(
            frame_outputs, findings, start_s, config.attribution
        )
    if frame_outputs is None:
        unreadable_reason = stream.unreadable_reason if stream else None
        return Channel(channel=channel_index, status=unreadable_reason or "no_speech", rtp=rtp)

    model_logits, frame_indices = frame_outputs.outputs, frame_outputs.frame_indices
    if stream:
        model_logits = mask_dtmf_frames(model_logits, frame_indices, stream, config.packet_loss)
    level_blocks = frame_outputs.level_blocks
    level_dbfs = measure_active_speech_level(level_blocks)
    frame_power = level_blocks[:, 0].reshape(-1, BLOCKS_PER_FRAME).mean(axis=1)
    frame_levels = segmentation.estimate_local_levels(frame_power, level_dbfs, config.segmentation)

    low_volume_logits = pooling.compute_low_volume_logit(frame_levels, config.pooling)
    if level_dbfs > LOW_VOLUME_DBFS and not _has_sustained_low_volume(low_volume_logits, config):
        channel_logit = pooling.compute_low_volume_logit(level_dbfs, config.pooling)
        low_volume_logits = np.where(low_volume_logits > 0, channel_logit, low_volume_logits)
    frame_logits = pooling.combine_logits(model_logits, low_volume_logits)
    pooled_logits = pooling.combine_logits(
        pooling.pool_logits(model_logits, config=config.pooling),
        pooling.compute_low_volume_logit(level_dbfs, config.pooling),
    )
    segments = segmentation.build_segments(
        frame_logits, pooled_logits, frame_indices, config.segmentation
    )
    speech_s = frame_outputs.speech_frame_count * FRAME_DURATION_S
    pooled_logits = add_measured_distortion(pooled_logits, findings, speech_s, config.attribution)
    label, probabilities = _predict_class(pooled_logits)
    marginals = pooling.compute_impairment_probabilities(pooled_logits, clean_odds)
    impairments = dict(
        zip(IMPAIRMENT_LABELS, marginals.round(PROBABILITY_DECIMALS).tolist(), strict=True)
    )
    if stream:
        origin = infer_distortion_origin(
            segments, impairments[Label.SPEECH_DISTORTION], stream, config.packet_loss
        )
        rtp = stream.statistics.model_copy(update={"distortion_origin": origin})
    return Channel(
        channel=channel_index,
        status="ok",
        label=label,
        confidence=probabilities[label],
        probabilities=probabilities,
        impairments=impairments,
        speech_s=round(speech_s, 1),
        speech_level_dbfs=round(level_dbfs, 1),
        snr_db=round(estimate_snr(level_blocks, level_dbfs), 1),
        segments=segments,
        rtp=rtp,
    )


def _has_sustained_low_volume(low_volume_logits: Samples, config: AnalysisConfig) -> bool:
    """Whether the runs of quiet frames, without the short ones, are long enough together."""
    lengths = [stop - start for start, stop in find_true_intervals(low_volume_logits > 0)]
    frame_count = sum(length for length in lengths if length >= config.min_low_volume_run_frames)
    return frame_count >= config.min_low_volume_frames


def _predict_class(pooled_logits: Samples) -> tuple[Label, dict[Label, float]]:
    """Returns the most probable label, and rounded probabilities that still sum to 1."""
    values = pooling.compute_class_probabilities(pooled_logits).round(PROBABILITY_DECIMALS).tolist()
    best_index = values.index(max(values))
    values[best_index] = round(values[best_index] + 1 - sum(values), PROBABILITY_DECIMALS)
    return LABELS[best_index], dict(zip(LABELS, values, strict=True))
