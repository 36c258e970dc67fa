"""Runs the network detectors on one call, and joins their findings with those from its audio."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from callgrade.analysis.channel_processor import FrameOutputs
from callgrade.analysis.network.dropout import detect_dropouts
from callgrade.analysis.network.intervals import build_intervals, clip_spans, sum_durations
from callgrade.analysis.network.loss import detect_packet_loss
from callgrade.analysis.network.one_way_audio import (
    detect_absent_direction,
    restrict_to_two_way_time,
)
from callgrade.analysis.network.stalls import StallDetector
from callgrade.audio.types import AudioChunk
from callgrade.domain.findings import Finding, FindingType, merge_intervals
from callgrade.domain.labels import Label
from callgrade.domain.verdict import Channel

if TYPE_CHECKING:
    from callgrade.capture.rtp_streams import RtpStream

MODEL_CONTEXT_S = 1.4
"""How far the classifier spreads a loss gap."""


class NetworkAnalyzer:
    """Holds the network evidence on one call. Without streams it changes nothing.

    Args:
        streams: By channel index.
    """

    def __init__(self, streams: Mapping[int, RtpStream]) -> None:
        self._streams = streams
        self._stall_detectors = {
            index: StallDetector(index, stream)
            for index, stream in streams.items()
            if len(stream.gaps.pauses_s)
        }
        self._loss_findings = [
            finding
            for index, stream in streams.items()
            for detect in (detect_dropouts, detect_packet_loss)
            if (finding := detect(index, stream))
        ]

    def process_chunk(self, chunk: AudioChunk) -> None:
        """Adds a chunk of one of the streams."""
        if detector := self._stall_detectors.get(chunk.channel_index):
            detector.process_chunk(chunk)

    def add_findings(
        self, audio_findings: list[Finding], speech: Mapping[int, FrameOutputs | None]
    ) -> list[Finding]:
        """Returns the findings from the packets, and those from the audio that the SDP allows.

        Args:
            audio_findings: From the signal detectors.
            speech: By channel index; None for a channel without speech.
        """
        findings: list[Finding | None] = [*self._loss_findings]
        for finding in audio_findings:
            stream = None if finding.channel is None else self._streams.get(finding.channel)
            if stream and finding.type == FindingType.ONE_WAY_AUDIO:
                findings.append(restrict_to_two_way_time(finding, stream))
            else:
                findings.append(finding)
        for index, detector in self._stall_detectors.items():
            findings += detector.get_findings(speech[index])
        for index, stream in self._streams.items():
            is_silent = speech[index] is None and not stream.unreadable_reason
            findings += detect_absent_direction(stream, is_silent)
        return self.merge_findings(filter(None, findings))

    def merge_findings(self, findings: Iterable[Finding]) -> list[Finding]:
        """Returns one finding for each type and channel, or call. Earlier measurements prevail."""
        if not self._streams:
            return list(findings)
        merged: dict[tuple[str, int | None, str | None], Finding] = {}
        for finding in findings:
            key = finding.type, finding.channel, finding.call_id
            merged[key] = _merge_pair(merged[key], finding) if key in merged else finding
        return list(merged.values())

    def assign_origin(self, channel: Channel) -> Channel:
        """Returns `channel` with the origin `network`, if missing packets explain its distortion.

        They do unless the classifier finds most of the distortion at other times.
        """
        findings = [
            finding for finding in self._loss_findings if finding.channel == channel.channel
        ]
        if not findings or channel.rtp is None:
            return channel
        lossy_spans_s = _widen_intervals(findings, -channel.rtp.start_s)
        distorted_spans_s = [
            (segment.start_s, segment.end_s)
            for segment in channel.segments
            if segment.label == Label.SPEECH_DISTORTION
        ]
        explained_s = sum(
            sum_durations(clip_spans(lossy_spans_s, *span_s)) for span_s in distorted_spans_s
        )
        if explained_s < sum_durations(distorted_spans_s) / 2:
            return channel
        rtp = channel.rtp.model_copy(update={"distortion_origin": "network"})
        return channel.model_copy(update={"rtp": rtp})


def _widen_intervals(findings: Sequence[Finding], offset_s: float) -> list[tuple[float, float]]:
    spans_s = (
        (interval.start_s - MODEL_CONTEXT_S, interval.end_s + MODEL_CONTEXT_S)
        for finding in findings
        for interval in finding.intervals
    )
    return [(interval.start_s, interval.end_s) for interval in build_intervals(spans_s, offset_s)]


def _merge_pair(first: Finding, second: Finding) -> Finding:
    intervals = merge_intervals(first.intervals + second.intervals)
    measurements = second.measurements | first.measurements
    if first.type == FindingType.DROPOUT:
        longest_s = max(finding.measurements.get("longest_s", 0) for finding in (first, second))
        measurements |= {"count": float(len(intervals)), "longest_s": longest_s}
    confidence = max(first.confidence, second.confidence)
    return first.model_copy(
        update={"confidence": confidence, "intervals": intervals, "measurements": measurements}
    )
