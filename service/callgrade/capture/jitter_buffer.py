"""Simulates a receiver's jitter buffer: when each packet is played, and which are missing."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from callgrade.audio.intervals import find_true_intervals
from callgrade.audio.types import Flags
from callgrade.capture.codecs import Codec
from callgrade.capture.rtp_flows import Packets

Seconds = NDArray[np.float64]
Counts = NDArray[np.int64]
JITTER_BUFFER_S = 0.1
ADAPTATION_PACKETS = 250
MAX_STRETCH_FRACTION = 0.25
"""A receiver follows a rising delay by slowing its playout, or lengthening a pause, this much."""
MAX_PAUSE_S = 300.0
MAX_TIMESTAMP_LEAD_S = 1.0
"""A timestamp increment that exceeds the arrival interval by more is a discontinuity."""
MAX_DROPOUT_PACKETS = 3_000
"""A larger jump in sequence numbers is a restart (RFC 3550, A.1), unless both clocks confirm it."""
CLOCK_RATES = (8_000, 16_000, 24_000, 32_000, 44_100, 48_000)
MAX_CLOCK_ERROR = 0.05
MIN_SUPPRESSED_OUTAGE_FRACTION = 0.3
"""With silence suppression, an outage loses at least this part of the usual packet rate."""
DEFAULT_PACKET_DURATION_S = 0.02
MIN_PACKET_DURATION_S = 0.002
MAX_PACKET_DURATION_S = 0.2


@dataclass(frozen=True)
class PacketTiming:
    """The timing of a stream's audio packets, in sequence order."""

    start_times_s: Seconds
    """The playout time, from the start of the stream."""
    is_late: Flags
    jitter_s: Seconds
    """RFC 3550's running estimate, in order of arrival."""


@dataclass(frozen=True)
class PlayoutSchedule:
    """The packets that a receiver decodes, in sequence order."""

    packets: Packets
    start_times_s: Seconds
    """The playout time, from the start of the stream."""
    missing_counts: Counts
    """How many packets were lost, late or truncated directly before each packet."""
    packet_duration_s: float

    def compute_loss_fraction(self, start_s: float, end_s: float) -> float:
        """Returns the missing fraction of the packets that were due between two stream times."""
        start, stop = self.start_times_s.searchsorted([start_s, end_s])
        missing_count = self.missing_counts[start:stop].sum()
        return float(missing_count / max(missing_count + stop - start, 1))


def reorder_packets(packets: Packets) -> tuple[Packets, Counts]:
    """Returns the packets in sequence order without duplicates, and the count lost before each."""
    increments = np.diff(packets["sequence"], prepend=packets["sequence"][:1]).view(np.int16)
    is_restart = abs(increments.astype(int)) > MAX_DROPOUT_PACKETS
    steps = np.where(is_restart, 1, increments.astype(int))
    if is_restart.any():
        is_outage = _confirm_outages(packets, increments, is_restart)
        steps[is_outage] = increments.view(np.uint16)[is_outage]
    extended_sequence = steps.cumsum()
    unique_sequence, first_indices = np.unique(extended_sequence, return_index=True)
    return packets[first_indices], np.diff(unique_sequence, prepend=unique_sequence[0] - 1) - 1


def compute_packet_timing(packets: Packets, clock_rates: Counts) -> PacketTiming:
    """Returns the timing of audio packets in sequence order, given each one's clock rate in Hz."""
    arrival_intervals_s = np.diff(packets["arrival_s"])
    elapsed_s = arrival_intervals_s.clip(min=0)
    media_intervals_s = np.diff(packets["timestamp"]).view(np.int32) / clock_rates[1:]
    # A timestamp that the arrival times contradict starts a new time base, and is not a pause.
    is_discontinuity = (
        (media_intervals_s < 0)
        | (media_intervals_s > elapsed_s + MAX_TIMESTAMP_LEAD_S)
        | (np.diff(clock_rates) != 0)
    )
    media_intervals_s = np.where(is_discontinuity, elapsed_s, media_intervals_s)
    delays_s = np.concatenate([[0], (arrival_intervals_s - media_intervals_s).cumsum()])

    delay_changes_s = abs(np.diff(delays_s[packets["arrival_s"].argsort(kind="stable")]))
    jitter_s = accumulate(
        delay_changes_s.tolist(),
        lambda estimate, change: estimate + (change - estimate) / 16,
        initial=0.0,
    )
    start_times_s = np.concatenate([[0], media_intervals_s.clip(max=MAX_PAUSE_S).cumsum()])
    baseline_s = np.maximum(
        _estimate_baseline_delay(delays_s), _follow_gradual_delay(delays_s, start_times_s)
    )
    return PacketTiming(
        start_times_s,
        is_late=_find_late_packets(delays_s - baseline_s - JITTER_BUFFER_S, start_times_s),
        jitter_s=np.fromiter(jitter_s, float),
    )


def build_playout_schedule(
    packets: Packets, timing: PacketTiming, cumulative_losses: Counts, codecs: dict[int, Codec]
) -> PlayoutSchedule:
    """Selects the packets that are on time and decodable.

    Args:
        packets: A stream's audio packets, in sequence order.
        timing: Of `packets`.
        cumulative_losses: For each of `packets`, how many of the stream's were lost before it.
        codecs: By payload type.
    """
    is_decodable = np.zeros(len(packets), bool)
    for payload_type, codec in codecs.items():
        if codec.decoder_name:
            # A payload of less than one codec frame is G.729's comfort noise.
            has_codec_frame = packets["payload_bytes"] >= codec.frame_bytes
            is_decodable |= (packets["payload_type"] == payload_type) & has_codec_frame
    is_discarded = timing.is_late | packets["is_truncated"]
    is_played = is_decodable & ~is_discarded
    cumulative_missing = (cumulative_losses + is_discarded.cumsum())[is_played]

    intervals_s = np.diff(timing.start_times_s)[np.diff(cumulative_losses) == 0]
    return PlayoutSchedule(
        packets[is_played],
        timing.start_times_s[is_played],
        np.diff(cumulative_missing, prepend=cumulative_missing[:1]),
        estimate_packet_duration(intervals_s),
    )


def estimate_packet_duration(intervals_s: Seconds) -> float:
    """Returns the audio in a packet, in seconds, from the intervals between consecutive ones."""
    median_s = float(np.median(intervals_s)) if len(intervals_s) else 0
    if median_s < MIN_PACKET_DURATION_S:
        return DEFAULT_PACKET_DURATION_S
    return min(median_s, MAX_PACKET_DURATION_S)


def _confirm_outages(packets: Packets, increments: NDArray[np.int16], is_jump: Flags) -> Flags:
    """Returns the sequence jumps that match both the timestamps and the arrival times."""
    ticks = np.diff(packets["timestamp"], prepend=packets["timestamp"][:1]).astype(float)
    elapsed_s = np.diff(packets["arrival_s"], prepend=packets["arrival_s"][:1])
    regular_ticks = ticks[(increments == 1) & (ticks > 0) & (ticks < 2**31)]
    if not len(regular_ticks):
        return np.zeros(len(packets), bool)
    packet_ticks = np.median(regular_ticks)
    min_fraction = 1 - MAX_CLOCK_ERROR
    if regular_ticks.mean() > (1 + MAX_CLOCK_ERROR) * packet_ticks:
        min_fraction = MIN_SUPPRESSED_OUTAGE_FRACTION
    jump_ticks = increments.view(np.uint16) * float(packet_ticks)
    matches_arrival = np.zeros(len(packets), bool)
    for clock_rate in CLOCK_RATES:
        matches_arrival |= abs(elapsed_s * clock_rate - ticks) < MAX_CLOCK_ERROR * ticks
    is_outage: Flags = (
        is_jump
        & matches_arrival
        & (jump_ticks >= min_fraction * ticks)
        & (jump_ticks <= (1 + MAX_CLOCK_ERROR) * ticks)
    )
    return is_outage


def _find_late_packets(overdue_s: Seconds, times_s: Seconds) -> Flags:
    """Returns the packets that an empty buffer misses, given how long each one is overdue.

    After an underrun a receiver resumes with a deeper buffer, so a run of overdue packets costs
    no more audio than the longest wait in it.
    """
    is_late = overdue_s > 0
    for start, stop in find_true_intervals(is_late):
        resume_s = times_s[start] + overdue_s[start:stop].max()
        is_late[start:stop] = times_s[start:stop] <= resume_s
    return is_late


def _follow_gradual_delay(delays_s: Seconds, times_s: Seconds) -> Seconds:
    """Returns the highest curve under `delays_s` that rises by at most `MAX_STRETCH_FRACTION`.

    It follows a sender's fast or slow clock, and a queue that fills gradually.
    """
    allowance_s = MAX_STRETCH_FRACTION * times_s
    return np.minimum.accumulate(delays_s - allowance_s) + allowance_s


def _estimate_baseline_delay(delays_s: Seconds) -> Seconds:
    """Returns the greater of the minimum delays in the windows before and after each packet.

    The baseline follows a lasting route change, as receivers do, but not a spike.
    """
    radius = min(ADAPTATION_PACKETS, len(delays_s) - 1)
    padded = np.pad(delays_s, radius, "reflect")
    window_minima = sliding_window_view(padded, len(padded) - radius).min(axis=0)
    baseline_s: Seconds = np.maximum(window_minima[: len(delays_s)], window_minima[radius:])
    return baseline_s
