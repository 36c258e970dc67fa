"""Groups a capture's RTP packets into flows. Payloads are spooled to a file to bound memory."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from callgrade.audio import limits
from callgrade.capture.pcap_reader import TruncatedCaptureError, read_link_frames
from callgrade.capture.rtcp import RtcpParser
from callgrade.capture.sip import SipParser
from callgrade.capture.transport import LINK_PARSERS, Endpoint, extract_payload
from callgrade.errors import AudioError

Packets = NDArray[Any]
"""A structured array with the columns of `_PACKET_FIELDS`."""
_PACKET_FIELDS = {
    "arrival_s": "d",
    "spool_offset": "q",
    "flow_index": "I",
    "timestamp": "I",
    "sequence": "H",
    "payload_bytes": "H",
    "payload_type": "B",
    "is_truncated": "?",
    "is_marked": "?",
}
_PACKET_RECORD = struct.Struct("=" + "".join(_PACKET_FIELDS.values()))
_MAX_PAYLOAD_BYTES = 0xFFFF
_RTP_HEADER = struct.Struct("!BBHII")
_RTP_VERSION = 2
_PADDING_FLAG, _EXTENSION_FLAG, _CSRC_COUNT_MASK = 0x20, 0x10, 0x0F
_MARKER_FLAG = 0x80
_RTCP_TYPES = range(64, 96)


@dataclass(frozen=True)
class RtpFlow:
    """The packets with one source, destination and SSRC."""

    source: Endpoint
    destination: Endpoint
    ssrc: int
    packets: Packets
    """In order of arrival."""
    spool: IO[bytes]

    def read_payloads(self, packets: Packets) -> list[bytes]:
        """Returns the payload of each of `packets`."""
        payloads = []
        for offset, size in packets[["spool_offset", "payload_bytes"]].tolist():
            self.spool.seek(offset)
            payloads.append(self.spool.read(size))
        return payloads


class RtpDemultiplexer:
    """Separates a capture into RTP flows, RTCP and SIP. RTP payloads are written to `spool`."""

    def __init__(self, spool: IO[bytes]) -> None:
        self.sip_parser = SipParser()
        self.rtcp_parser = RtcpParser()
        self.has_rtcp = False
        self.end_s = -math.inf
        """The arrival time of the last frame."""
        self.is_truncated = False
        self._spool = spool
        self._spooled_bytes = 0
        self._records = bytearray()
        self._flow_indices: dict[tuple[Endpoint, Endpoint, int], int] = {}

    def read_capture(self, file: BinaryIO, container: str) -> None:
        """Reads a file whose `container` is pcap or pcapng, up to its last complete record.

        Raises:
            AudioError: No link type in the file is supported.
            LimitError: There are too many packets or flows.
        """
        link_types = set()
        try:
            for arrival_s, link_type, link_frame in read_link_frames(file, container):
                link_types.add(link_type)
                self.end_s = arrival_s
                if payload := extract_payload(link_type, link_frame):
                    source, destination, data, is_udp, is_truncated = payload
                    if is_udp and len(data) >= _RTP_HEADER.size and data[0] >> 6 == _RTP_VERSION:
                        self._add_packet(arrival_s, source, destination, data, is_truncated)
                    else:
                        self.sip_parser.process_payload(arrival_s, payload)
        except TruncatedCaptureError:
            self.is_truncated = True
        if link_types and link_types.isdisjoint(LINK_PARSERS):
            raise AudioError(f"the capture's link type, {min(link_types)}, is not Ethernet or IP")

    def iterate_flows(self) -> Iterator[RtpFlow]:
        """Yields the flows in the order of their first packets."""
        packets = np.frombuffer(self._records, list(_PACKET_FIELDS.items()))
        order = packets["flow_index"].argsort(kind="stable")
        boundaries = [0, *np.bincount(packets["flow_index"]).cumsum().tolist()]
        for key, (start, stop) in zip(self._flow_indices, pairwise(boundaries), strict=True):
            yield RtpFlow(*key, packets[order[start:stop]], self._spool)

    def _add_packet(
        self,
        arrival_s: float,
        source: Endpoint,
        destination: Endpoint,
        data: bytes,
        is_truncated: bool,
    ) -> None:
        flags, marker_and_type, sequence, timestamp, ssrc = _RTP_HEADER.unpack_from(data)
        payload_type = marker_and_type & 0x7F
        if payload_type in _RTCP_TYPES:
            self.has_rtcp = True
            self.rtcp_parser.process_datagram(arrival_s, source, destination, data)
            limits.check_packet_counts(self.rtcp_parser.record_count, len(self._flow_indices))
            return
        start = _RTP_HEADER.size + 4 * (flags & _CSRC_COUNT_MASK)
        if flags & _EXTENSION_FLAG:
            start += 4 + 4 * int.from_bytes(data[start + 2 : start + 4])
        padding_bytes = data[-1] if flags & _PADDING_FLAG else 0
        payload = data[start : max(len(data) - padding_bytes, 0)][:_MAX_PAYLOAD_BYTES]
        flow_indices = self._flow_indices
        flow_index = flow_indices.setdefault((source, destination, ssrc), len(flow_indices))
        self._records += _PACKET_RECORD.pack(
            arrival_s,
            self._spooled_bytes,
            flow_index,
            timestamp,
            sequence,
            len(payload),
            payload_type,
            is_truncated,
            marker_and_type & _MARKER_FLAG,
        )
        self._spooled_bytes += self._spool.write(payload)
        limits.check_packet_counts(len(self._records) // _PACKET_RECORD.size, len(flow_indices))
