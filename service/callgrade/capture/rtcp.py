"""Parses RTCP sender and receiver reports (RFC 3550, 6.4) for the far end's loss and delay."""

import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from callgrade.capture.transport import Endpoint

MAX_REPORT_DELAY_S = 10.0
"""The last report on a stream may follow its last packet by this long."""
MAX_ROUND_TRIP_S = 10.0
MAX_UNSEEN_PACKETS = 3_000
"""A report that covers this many more packets than the capture has follows a sequence restart."""
MIN_UNACKNOWLEDGED_PACKETS = 100
"""More than can be in flight."""

_SENDER_REPORT, _RECEIVER_REPORT = 200, 201
_HEADER = struct.Struct("!BBH")
_REPORT_BLOCK = struct.Struct("!IB3sI4xII")
_BLOCK_OFFSETS = {_SENDER_REPORT: 28, _RECEIVER_REPORT: 8}
_DELAY_UNITS_PER_S = 65_536


class _ReportBlock(NamedTuple):
    arrival_s: float
    reporter_ssrc: int
    loss_fraction: float
    cumulative_lost: int
    highest_sequence: int
    round_trip_s: float | None
    """Between the capture point and the reporter."""


class ReportPeriod(NamedTuple):
    """The time between two reports, from the start of the stream, and the counts for it."""

    start_s: float
    end_s: float
    expected_count: int
    lost_count: int


@dataclass(frozen=True)
class FarEndReport:
    """What the receiver of a stream reported."""

    periods: list[ReportPeriod]
    round_trip_s: float | None

    @property
    def loss_fraction(self) -> float | None:
        """None if no report covers a packet."""
        expected_count = sum(period.expected_count for period in self.periods)
        lost_count = sum(period.lost_count for period in self.periods)
        return lost_count / expected_count if expected_count else None


class RtcpParser:
    """Collects the report blocks of a capture."""

    def __init__(self) -> None:
        self.record_count = 0
        self._sender_report_times_s: dict[tuple[int, int], float] = {}
        """By SSRC and the middle 32 bits of the NTP timestamp."""
        self._blocks_by_reporter: dict[tuple[int, Endpoint], list[_ReportBlock]] = defaultdict(list)
        self._blocks_by_sender: dict[tuple[int, Endpoint], list[_ReportBlock]] = defaultdict(list)

    def process_datagram(
        self, arrival_s: float, source: Endpoint, destination: Endpoint, data: bytes
    ) -> None:
        """Parses a compound packet. It ignores SRTCP, and a packet whose lengths are corrupt."""
        for packet in _split_compound_packet(data):
            offset = _BLOCK_OFFSETS.get(packet[1])
            if offset is None:
                continue
            stop = offset + (packet[0] & 0x1F) * _REPORT_BLOCK.size
            if stop > len(packet):
                continue
            reporter_ssrc = int.from_bytes(packet[4:8])
            if packet[1] == _SENDER_REPORT:
                key = reporter_ssrc, int.from_bytes(packet[10:14])
                self._sender_report_times_s.setdefault(key, arrival_s)
                self.record_count += 1
            for fields in _REPORT_BLOCK.iter_unpack(packet[offset:stop]):
                ssrc, fraction, lost, highest_sequence, last_report, delay = fields
                block = _ReportBlock(
                    arrival_s,
                    reporter_ssrc,
                    fraction / 256,
                    int.from_bytes(lost, signed=True),
                    highest_sequence,
                    self._measure_round_trip(arrival_s, ssrc, last_report, delay),
                )
                self._blocks_by_reporter[ssrc, source].append(block)
                self._blocks_by_sender[ssrc, destination].append(block)
                self.record_count += 1

    def build_report(
        self, ssrc: int, source: Endpoint, destination: Endpoint, arrivals_s: NDArray[np.float64]
    ) -> FarEndReport:
        """Returns the reports on the stream whose packets arrived at the sorted `arrivals_s`."""
        span_s = float(arrivals_s[0]), float(arrivals_s[-1]) + MAX_REPORT_DELAY_S
        blocks = self._find_blocks(ssrc, source, destination, span_s)
        round_trip_s = _get_median_round_trip(blocks)
        if round_trip_s is not None:
            # The reports on the other direction time the rest of the path.
            reverse = self._find_blocks(blocks[0].reporter_ssrc, destination, source, span_s)
            round_trip_s += _get_median_round_trip(reverse) or 0
        return FarEndReport(list(_build_periods(blocks, arrivals_s)), round_trip_s)

    def _measure_round_trip(
        self, arrival_s: float, ssrc: int, last_report: int, delay: int
    ) -> float | None:
        sent_s = self._sender_report_times_s.get((ssrc, last_report))
        if not last_report or sent_s is None:
            return None
        round_trip_s = arrival_s - sent_s - delay / _DELAY_UNITS_PER_S
        # The reporter's timer resolution can make a short round trip slightly negative.
        return max(round_trip_s, 0) if -0.02 < round_trip_s < MAX_ROUND_TRIP_S else None

    def _find_blocks(
        self, ssrc: int, source: Endpoint, destination: Endpoint, span_s: tuple[float, float]
    ) -> list[_ReportBlock]:
        """RTCP uses the RTP port or the next one, at the end where NAT has not changed it."""
        for index, (host, port) in (
            (self._blocks_by_reporter, destination),
            (self._blocks_by_sender, source),
        ):
            for rtcp_port in (port, port + 1):
                blocks = index.get((ssrc, (host, rtcp_port)), [])
                start, stop = (
                    bisect_left(blocks, time_s, key=lambda block: block.arrival_s)
                    for time_s in span_s
                )
                if start < stop:
                    return blocks[start:stop]
        return []


def _split_compound_packet(data: bytes) -> list[bytes]:
    """Returns no packets unless their lengths add up (RFC 3550, A.2); SRTCP's trailer does not."""
    packets, offset = [], 0
    while offset + _HEADER.size <= len(data):
        flags, _, word_count = _HEADER.unpack_from(data, offset)
        if flags >> 6 != 2:
            return []
        stop = offset + 4 * (word_count + 1)
        packets.append(data[offset:stop])
        offset = stop
    return packets if offset == len(data) else []


def _get_median_round_trip(blocks: list[_ReportBlock]) -> float | None:
    round_trips_s = [block.round_trip_s for block in blocks if block.round_trip_s is not None]
    return median(round_trips_s) if round_trips_s else None


def _build_periods(
    blocks: list[_ReportBlock], arrivals_s: NDArray[np.float64]
) -> Iterator[ReportPeriod]:
    if not blocks:
        return
    times_s = [block.arrival_s - float(arrivals_s[0]) for block in blocks]
    sent_counts = arrivals_s.searchsorted([block.arrival_s for block in blocks]).tolist()
    # The first cumulative count may include loss from before the capture.
    first_lost_count = round(blocks[0].loss_fraction * sent_counts[0])
    yield ReportPeriod(0, times_s[0], sent_counts[0], first_lost_count)
    last_advance = None
    for index, (previous, block) in enumerate(pairwise(blocks), 1):
        expected_count = block.highest_sequence - previous.highest_sequence
        if expected_count:
            last_advance = index
        if 0 < expected_count <= sent_counts[index] - sent_counts[index - 1] + MAX_UNSEEN_PACKETS:
            lost_count = block.cumulative_lost - previous.cumulative_lost
            if lost_count <= expected_count:
                yield ReportPeriod(
                    times_s[index - 1], times_s[index], expected_count, max(lost_count, 0)
                )
    # A receiver counts a loss only when a later packet arrives, so a final outage shows as a
    # highest sequence number that has stopped advancing.
    if last_advance is not None:
        lost_count = sent_counts[-1] - sent_counts[last_advance]
        if lost_count >= MIN_UNACKNOWLEDGED_PACKETS:
            yield ReportPeriod(times_s[last_advance], times_s[-1], lost_count, lost_count)
