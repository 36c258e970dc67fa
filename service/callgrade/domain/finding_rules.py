"""Derives findings from the other fields of a verdict's channels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from callgrade.domain.findings import (
    AMBIGUOUS_CONFIDENCE,
    Finding,
    FindingType,
    TimeInterval,
    get_finding_definition,
    merge_intervals,
)
from callgrade.domain.labels import IMPAIRMENT_LABELS, Label

if TYPE_CHECKING:
    from callgrade.domain.verdict import Channel, Segment

MIN_IMPAIRMENT_PROBABILITY = 0.5
MAX_SEGMENT_GAP_S = 1.0
MAX_NOISY_SNR_DB = 33.0
"""A higher `snr_db` comes from quiet pauses, and does not describe the noise."""


def infer_impairment_findings(
    channels: Sequence[Channel], measured_findings: Sequence[Finding] = ()
) -> list[Finding]:
    """Returns a finding for each of the four classes that a channel or one of its segments has.

    Args:
        channels: The results of the classifier.
        measured_findings: They locate a class that labels no segment, as a dropout does.
    """
    findings = []
    for channel in channels:
        for label in IMPAIRMENT_LABELS:
            probability = (channel.impairments or {}).get(label, 0)
            segments = [segment for segment in channel.segments if segment.label == label]
            if not (segments or probability > MIN_IMPAIRMENT_PROBABILITY or channel.label == label):
                continue
            related_intervals = [
                interval
                for finding in measured_findings
                if finding.channel == channel.channel
                and get_finding_definition(finding.type).related_label == label
                for interval in finding.intervals
            ]
            intervals = (
                _convert_segments(channel, segments)
                or related_intervals
                or _convert_segments(channel, channel.segments)
            )
            findings.append(
                Finding(
                    type=label,
                    channel=channel.channel,
                    confidence=max([probability, *(segment.confidence for segment in segments)]),
                    intervals=merge_intervals(intervals, MAX_SEGMENT_GAP_S),
                    measurements=(
                        _get_measurements(channel, label)
                        if probability > MIN_IMPAIRMENT_PROBABILITY
                        else {}
                    ),
                )
            )
    return findings


def infer_one_way_findings(channels: Sequence[Channel], duration_s: float) -> list[Finding]:
    """Returns a finding for each call in which only one direction has speech.

    It is ambiguous, because a status cannot tell a dead channel from a listener or hold music.
    Its channel is the first without speech, or None if the other direction has no stream.
    """
    channels_by_call = defaultdict(list)
    for channel in channels:
        channels_by_call[channel.rtp.call if channel.rtp else None].append(channel)
    findings = []
    for call_channels in channels_by_call.values():
        silent = [channel.channel for channel in call_channels if channel.status == "no_speech"]
        others = [channel for channel in call_channels if channel.status != "no_speech"]
        if [channel.status for channel in others] != ["ok"]:
            continue
        rtp = others[0].rtp
        # SIP sets up two directions, so a single stream with a call id lacks the other direction.
        if silent or (rtp and rtp.call_id):
            start_s = rtp.start_s if rtp else 0
            end_s = round(start_s + (rtp.duration_s if rtp else duration_s), 3)
            findings.append(
                Finding(
                    type=FindingType.ONE_WAY_AUDIO,
                    channel=silent[0] if silent else None,
                    confidence=AMBIGUOUS_CONFIDENCE,
                    intervals=[TimeInterval(start_s=start_s, end_s=end_s)],
                )
            )
    return findings


def _convert_segments(channel: Channel, segments: Sequence[Segment]) -> list[TimeInterval]:
    """Returns the segments on the verdict's clock; those of a stream count from its start."""
    offset_s = channel.rtp.start_s if channel.rtp else 0
    return [
        TimeInterval(
            start_s=round(segment.start_s + offset_s, 3), end_s=round(segment.end_s + offset_s, 3)
        )
        for segment in segments
    ]


def _get_measurements(channel: Channel, label: Label) -> dict[str, float]:
    """Returns the channel's figure for `label`. It describes a short segment poorly."""
    if (
        label == Label.BACKGROUND_NOISE
        and channel.snr_db is not None
        and channel.snr_db < MAX_NOISY_SNR_DB
    ):
        return {"snr_db": channel.snr_db}
    if label == Label.LOW_VOLUME and channel.speech_level_dbfs is not None:
        return {"level_dbfs": channel.speech_level_dbfs}
    return {}
