"""Finds the audio streams of a capture, and computes their statistics."""

import math
from dataclasses import dataclass
from itertools import count
from typing import IO, BinaryIO, NamedTuple

import numpy as np

from callgrade.audio import limits
from callgrade.audio.types import Flags
from callgrade.capture import codecs
from callgrade.capture.codecs import Codec
from callgrade.capture.dialogs import Dialog
from callgrade.capture.flow_activity import (
    DialogMedia,
    FlowActivity,
    ReverseFlows,
    find_reverse_flows,
    match_dialogs,
    measure_suppression,
)
from callgrade.capture.jitter_buffer import (
    Counts,
    PlayoutSchedule,
    Seconds,
    build_playout_schedule,
    compute_packet_timing,
    reorder_packets,
)
from callgrade.capture.packet_gaps import AudioTiming, PacketGaps, find_packet_gaps
from callgrade.capture.rtcp import FarEndReport, RtcpParser
from callgrade.capture.rtp_flows import Packets, RtpDemultiplexer, RtpFlow
from callgrade.capture.sip import SdpMediaDescription
from callgrade.capture.stream_decoder import RtpStreamDecoder
from callgrade.capture.stream_quality import add_quality_figures
from callgrade.capture.transport import Endpoint, format_endpoint
from callgrade.domain.rtp import Rtp, Unreadable
from callgrade.errors import AudioError

MIN_PACKETS_WITHOUT_SDP = 5
MAX_TYPICAL_SEQUENCE_INCREMENT = 4
DTMF_EVENT_BYTES = 4
MAX_SAME_CALL_GAP_S = 1.0
MAX_TRUNCATED_FRACTION = 0.01
MIN_DECODABLE_FRACTION = 0.5
RANDOMNESS_TEST_PACKETS = 200
TRUNCATED_CAPTURE_NOTE = "The capture is cut off or damaged; this is what came before that."
UNREADABLE_STREAM_NOTES: dict[Unreadable, str] = {
    "encrypted": "A stream is encrypted (SRTP); capture where it is in the clear.",
    "truncated": "A stream's packets are truncated; capture whole ones, as with tcpdump -s 0.",
    "unknown_codec": "A stream's codec is unknown or not supported; if the capture lacks its SDP, "
    "pass format (opus, pcmu, pcma, g722, g729 or gsm).",
}


@dataclass(frozen=True)
class RtpStream:
    """An RTP flow that carries audio."""

    statistics: Rtp
    unreadable_reason: Unreadable | None
    schedule: PlayoutSchedule
    decoder: RtpStreamDecoder
    dtmf_times_s: Seconds
    """When each DTMF event interrupted the audio, from the start of the stream."""
    gaps: PacketGaps
    far_end: FarEndReport
    activity: FlowActivity
    reverse_flows: ReverseFlows | None
    dialog: Dialog | None


class _OrderedFlow(NamedTuple):
    flow: RtpFlow
    descriptions: list[SdpMediaDescription]
    call_id: str | None
    packets: Packets
    """In sequence order, without duplicates."""
    lost_counts: Counts
    codecs: dict[int, Codec]
    """By payload type."""

    def select_packets(self, codec: Codec) -> Flags:
        """Returns whether each packet has `codec`."""
        payload_types = [key for key, value in self.codecs.items() if value is codec]
        return np.isin(self.packets["payload_type"], payload_types)


class _FlowContext(NamedTuple):
    origin_s: float
    call_number: int
    activity: FlowActivity
    reverse_flows: ReverseFlows | None
    dialog: Dialog | None


def find_streams(
    file: BinaryIO, container: str, format: str | None, spool: IO[bytes]
) -> tuple[list[RtpStream], list[str], list[DialogMedia]]:
    """Returns the audio streams by first packet, notes for the user, and the answered calls.

    Args:
        file: The capture.
        container: pcap or pcapng.
        format: The codec of payload types that are neither static nor described by an SDP.
        spool: An empty file for the payloads. It must stay open while the streams are decoded.

    Raises:
        AudioError: The capture has neither RTP audio nor an answered call, or `format` is unknown.
        LimitError: The capture is past a limit.
    """
    fallback_codec = codecs.get_codec_for_format(format)
    demultiplexer = RtpDemultiplexer(spool)
    demultiplexer.read_capture(file, container)
    audio_flows = _find_audio_flows(demultiplexer)
    dialog_tracker = demultiplexer.sip_parser.dialog_tracker
    first_arrivals_s = [float(flow.packets["arrival_s"][0]) for flow, _ in audio_flows]
    origin_s = min(first_arrivals_s, default=dialog_tracker.get_first_answer_s() or 0.0)
    dialogs = dialog_tracker.build_dialogs(origin_s, demultiplexer.end_s)

    flows = [_order_flow(flow, descriptions, fallback_codec) for flow, descriptions in audio_flows]
    activities = _measure_activities(flows, origin_s)
    call_ids = [flow.call_id for flow in flows]
    dialog_media = match_dialogs(dialogs.values(), activities, call_ids, demultiplexer.has_rtcp)
    if not flows and not dialog_media:
        suffix = ", and is truncated" if demultiplexer.is_truncated else ""
        raise AudioError(f"the capture contains no RTP audio{suffix}")

    streams = []
    call_numbers: dict[int, int] = {}
    for flow, activity, reverse_flows in zip(
        flows, activities, find_reverse_flows(activities), strict=True
    ):
        if activity.channel_index is not None:
            # A call with only DTMF events has no stream, and takes no number.
            call_number = call_numbers.setdefault(activity.call_number, len(call_numbers))
            context = _FlowContext(
                origin_s, call_number, activity, reverse_flows, dialogs.get(flow.call_id or "")
            )
            streams.append(_build_stream(flow, context, demultiplexer.rtcp_parser))
    limits.check_stream_durations([stream.statistics.duration_s for stream in streams])

    notes = [TRUNCATED_CAPTURE_NOTE] if demultiplexer.is_truncated else []
    reasons = dict.fromkeys(stream.unreadable_reason for stream in streams)
    notes += [UNREADABLE_STREAM_NOTES[reason] for reason in reasons if reason]
    return streams, notes, dialog_media


def _find_audio_flows(
    demultiplexer: RtpDemultiplexer,
) -> list[tuple[RtpFlow, list[SdpMediaDescription]]]:
    """Returns each flow with its descriptions. The receiver's is last, and takes precedence."""
    audio_flows = []
    for flow in demultiplexer.iterate_flows():
        start_s = flow.packets["arrival_s"][0]
        descriptions = [
            description
            for endpoint in (flow.source, flow.destination)
            if (description := demultiplexer.sip_parser.find_description(endpoint, start_s))
        ]
        if _is_audio_flow(flow, descriptions):
            audio_flows.append((flow, descriptions))
            limits.check_stream_count(len(audio_flows))
    return audio_flows


def _is_audio_flow(flow: RtpFlow, descriptions: list[SdpMediaDescription]) -> bool:
    """Other protocols can resemble an RTP header, but lack consecutive sequence numbers."""
    if descriptions and not descriptions[-1].is_audio:
        return False
    payload_type = flow.packets["payload_type"][0]
    if len(flow.packets) < MIN_PACKETS_WITHOUT_SDP:
        return any(
            payload_type in description.payload_types or payload_type in codecs.STATIC_PAYLOAD_TYPES
            for description in descriptions
        )
    increments = np.diff(np.unique(flow.packets["sequence"]))
    typical_count = int(np.count_nonzero(increments <= MAX_TYPICAL_SEQUENCE_INCREMENT))
    return typical_count > len(increments) / 2 and payload_type not in codecs.VIDEO_PAYLOAD_TYPES


class _CallNumbering:
    """Numbers calls from 0, by SIP call id.

    Concurrent streams between the same two endpoints also belong to one call. This covers
    captures without SIP, and a PBX that gives each side its own call id.
    """

    def __init__(self) -> None:
        self._numbers_by_call_id: dict[str | None, int] = {}
        self._latest_by_endpoints: dict[frozenset[Endpoint], tuple[int, float]] = {}
        self._unused_numbers = count()

    def assign_number(self, flow: RtpFlow, call_id: str | None) -> int:
        endpoints = frozenset([flow.source, flow.destination])
        arrivals_s = flow.packets["arrival_s"]
        number, previous_end_s = self._latest_by_endpoints.get(endpoints, (0, -math.inf))
        if call_id and call_id in self._numbers_by_call_id:
            number = self._numbers_by_call_id[call_id]
        elif arrivals_s[0] > previous_end_s + MAX_SAME_CALL_GAP_S:
            number = next(self._unused_numbers)
        self._numbers_by_call_id[call_id] = number
        self._latest_by_endpoints[endpoints] = (number, arrivals_s[-1])
        return number


def _order_flow(
    flow: RtpFlow, descriptions: list[SdpMediaDescription], fallback_codec: Codec | None
) -> _OrderedFlow:
    packets, lost_counts = reorder_packets(flow.packets)
    call_ids = (description.call_id for description in reversed(descriptions))
    return _OrderedFlow(
        flow,
        descriptions,
        next(filter(None, call_ids), None),
        packets,
        lost_counts,
        _resolve_codecs(packets, descriptions, fallback_codec),
    )


def _measure_activities(flows: list[_OrderedFlow], origin_s: float) -> list[FlowActivity]:
    call_numbering, channel_indices = _CallNumbering(), count()
    activities = []
    for ordered in flows:
        flow, packets = ordered.flow, ordered.packets
        has_audio = any(codec.is_audio for codec in ordered.codecs.values())
        is_event = ordered.select_packets(codecs.TELEPHONE_EVENT)
        is_comfort_noise = ordered.select_packets(codecs.COMFORT_NOISE)
        activities.append(
            FlowActivity(
                flow.source,
                flow.destination,
                call_numbering.assign_number(flow, ordered.call_id),
                channel_index=next(channel_indices) if has_audio else None,
                start_s=float(packets["arrival_s"].min()) - origin_s,
                end_s=float(packets["arrival_s"].max()) - origin_s,
                suppression=measure_suppression(
                    packets, ordered.lost_counts, is_comfort_noise, is_event
                ),
            )
        )
    return activities


def _build_stream(
    ordered: _OrderedFlow, context: _FlowContext, rtcp_parser: RtcpParser
) -> RtpStream:
    flow, descriptions, call_id, packets, lost_counts, all_codecs = ordered
    audio_codecs = {key: codec for key, codec in all_codecs.items() if codec.is_audio}
    is_audio = np.isin(packets["payload_type"], list(audio_codecs))
    audio_packets = packets[is_audio]
    clock_rates = np.array([all_codecs.get(key, codecs.UNKNOWN).clock_rate for key in range(128)])
    timing = compute_packet_timing(audio_packets, clock_rates[audio_packets["payload_type"]])
    schedule = build_playout_schedule(
        audio_packets, timing, lost_counts.cumsum()[is_audio], audio_codecs
    )

    has_clock_rate = all(codec.name != codecs.UNKNOWN.name for codec in audio_codecs.values())
    if has_clock_rate:
        duration_s = timing.start_times_s[-1] + schedule.packet_duration_s
        times_s, is_late = timing.start_times_s, timing.is_late
    else:
        duration_s = np.ptp(audio_packets["arrival_s"])
        times_s = np.sort(audio_packets["arrival_s"]) - audio_packets["arrival_s"].min()
        is_late = np.zeros(len(audio_packets), bool)
    suppression = context.activity.suppression
    sends_updates = suppression is not None and suppression.sends_updates
    audio_timing = AudioTiming(is_audio, times_s, is_late)
    gaps = find_packet_gaps(packets, lost_counts, audio_timing, sends_updates)
    arrivals_s = np.sort(packets["arrival_s"])
    far_end = rtcp_parser.build_report(flow.ssrc, flow.source, flow.destination, arrivals_s)
    statistics = Rtp(
        ssrc=flow.ssrc,
        source=format_endpoint(flow.source),
        destination=format_endpoint(flow.destination),
        call=context.call_number,
        call_id=call_id,
        codec="+".join(dict.fromkeys(codec.name for codec in audio_codecs.values())),
        start_s=round(audio_packets["arrival_s"].min() - context.origin_s, 3),
        duration_s=round(duration_s, 3),
        packets=len(flow.packets),
        lost=lost_counts.sum(),
        longest_burst=lost_counts.max(),
        duplicates=len(flow.packets) - len(packets),
        late=timing.is_late.sum() if has_clock_rate else None,
        jitter_ms=round(1000 * timing.jitter_s.mean(), 3) if has_clock_rate else None,
        max_jitter_ms=round(1000 * timing.jitter_s.max(), 3) if has_clock_rate else None,
    )

    is_dtmf = ordered.select_packets(codecs.TELEPHONE_EVENT) & (packets["payload_bytes"] > 0)
    preceding_audio_indices = (is_audio.cumsum()[is_dtmf] - 1).clip(min=0)
    return RtpStream(
        add_quality_figures(statistics, gaps, far_end),
        _find_unreadable_reason(flow, audio_packets, descriptions, audio_codecs),
        schedule,
        RtpStreamDecoder(flow, schedule, audio_codecs),
        dtmf_times_s=np.unique(timing.start_times_s[preceding_audio_indices]),
        gaps=gaps,
        far_end=far_end,
        activity=context.activity,
        reverse_flows=context.reverse_flows,
        dialog=context.dialog,
    )


def _resolve_codecs(
    packets: Packets, descriptions: list[SdpMediaDescription], fallback_codec: Codec | None
) -> dict[int, Codec]:
    """Returns the codec of each payload type, in order of first occurrence."""
    rtpmaps: dict[int, tuple[str, int]] = {}
    for description in descriptions:
        rtpmaps |= description.payload_types
    payload_types, payload_sizes = packets["payload_type"], packets["payload_bytes"]
    codecs_by_type = {}
    for payload_type in dict.fromkeys(payload_types.tolist()):
        if payload_type in rtpmaps:
            codec = codecs.get_codec_for_rtpmap(*rtpmaps[payload_type])
        elif payload_type in codecs.STATIC_PAYLOAD_TYPES:
            codec = codecs.STATIC_PAYLOAD_TYPES[payload_type]
        elif payload_sizes[payload_types == payload_type].max() in (0, DTMF_EVENT_BYTES):
            codec = codecs.TELEPHONE_EVENT  # or a keep-alive
        else:
            codec = fallback_codec or codecs.UNKNOWN
        codecs_by_type[payload_type] = codec
    return codecs_by_type


def _find_unreadable_reason(
    flow: RtpFlow,
    audio_packets: Packets,
    descriptions: list[SdpMediaDescription],
    audio_codecs: dict[int, Codec],
) -> Unreadable | None:
    if audio_packets["is_truncated"].mean() > MAX_TRUNCATED_FRACTION:
        return "truncated"
    if descriptions and descriptions[-1].is_encrypted:
        return "encrypted"
    decodable_types = [key for key, codec in audio_codecs.items() if codec.decoder_name]
    is_decodable = np.isin(audio_packets["payload_type"], decodable_types)
    if is_decodable.mean() < MIN_DECODABLE_FRACTION:
        return "unknown_codec"
    # ZRTP starts unencrypted, so the last packets are tested.
    payloads = flow.read_payloads(audio_packets[is_decodable][-RANDOMNESS_TEST_PACKETS:])
    # Opus is as uniform as ciphertext, except in the first byte of each packet.
    first_bytes = b"".join(payload[:1] for payload in payloads)
    return "encrypted" if _is_uniform(b"".join(payloads)) and _is_uniform(first_bytes) else None


def _is_uniform(data: bytes) -> bool:
    """Returns whether a chi-squared test accepts the byte values as uniformly distributed."""
    counts = np.bincount(np.frombuffer(data, np.uint8), minlength=256)
    return len(data) >= 10 and bool(counts.var() < 1.6 * counts.mean())
