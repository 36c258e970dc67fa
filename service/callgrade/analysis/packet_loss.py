"""Interprets the distortion in an RTP stream with the help of its packets."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from callgrade.audio.types import FRAME_DURATION_S, Indices, Samples
from callgrade.domain.labels import IMPAIRMENT_LABELS, Label
from callgrade.domain.verdict import Segment

if TYPE_CHECKING:
    from callgrade.capture.rtp_streams import RtpStream

DISTORTION_INDEX = IMPAIRMENT_LABELS.index(Label.SPEECH_DISTORTION)


@dataclass(frozen=True)
class PacketLossConfig:
    min_audible_loss_fraction: float = 0.02
    """Less loss is inaudible, so it cannot be the cause of audible distortion."""
    dtmf_mask_radius_frames: int = 7
    max_dtmf_distortion_logit: float = -4.0
    min_distortion_probability: float = 0.5
    """Above this, distortion has an origin even if other impairments label every segment."""


def mask_dtmf_frames(
    logits: Samples, frame_indices: Indices, stream: RtpStream, config: PacketLossConfig
) -> Samples:
    """Returns a copy of `logits` with low distortion logits around DTMF events.

    A DTMF event interrupts the speech, which is not distortion unless packets are also missing.

    Args:
        logits: [frame, impairment].
        frame_indices: [frame], from the start of the stream.
        stream: The source of the frames.
        config: The radius and the thresholds.
    """
    masked_logits = logits.copy()
    radius = config.dtmf_mask_radius_frames
    radius_s = radius * FRAME_DURATION_S
    for time_s in stream.dtmf_times_s:
        loss_fraction = stream.schedule.compute_loss_fraction(time_s - radius_s, time_s + radius_s)
        if loss_fraction < config.min_audible_loss_fraction:
            index = frame_indices.searchsorted(time_s / FRAME_DURATION_S)
            window = masked_logits[max(index - radius, 0) : index + radius, DISTORTION_INDEX]
            np.minimum(window, config.max_dtmf_distortion_logit, out=window)
    return masked_logits


def infer_distortion_origin(
    segments: list[Segment],
    distortion_probability: float,
    stream: RtpStream,
    config: PacketLossConfig,
) -> Literal["network", "upstream"] | None:
    """Returns `network` if at least half of the distorted time has audible packet loss.

    Otherwise it returns `upstream`, or None if the stream has no distortion.
    """
    distorted = [segment for segment in segments if segment.label == Label.SPEECH_DISTORTION]
    if not distorted and distortion_probability > config.min_distortion_probability:
        distorted = segments
    if not distorted:
        return None
    lossy_s = lossless_s = 0.0
    for segment in distorted:
        loss_fraction = stream.schedule.compute_loss_fraction(segment.start_s, segment.end_s)
        if loss_fraction >= config.min_audible_loss_fraction:
            lossy_s += segment.end_s - segment.start_s
        else:
            lossless_s += segment.end_s - segment.start_s
    return "network" if lossy_s >= lossless_s else "upstream"
