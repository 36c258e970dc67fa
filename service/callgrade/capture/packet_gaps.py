"""Locates the gaps between a stream's audio packets, without reading a payload."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from callgrade.audio.types import Flags
from callgrade.capture.jitter_buffer import Counts, Seconds, estimate_packet_duration
from callgrade.capture.rtp_flows import Packets

MAX_UNCONFIRMED_LOSS_S = 1.0
"""A sequence jump that exceeds the elapsed time by more is a restart, and loses no audio."""
MIN_PAUSE_S = 0.015
MAX_NON_AUDIO_LOSS_COUNT = 4
"""So few packets that are lost within a pause or a DTMF event carried no speech."""


@dataclass(frozen=True)
class PacketGaps:
    """The loss gaps and the pauses of a stream. Times count from its start.

    A loss gap is a run of lost or late packets. Its arrays are [gap], in time order.
    """

    start_times_s: Seconds
    end_times_s: Seconds
    missing_counts: Counts
    positions: Counts
    """How many packets were due before the gap."""
    expected_count: int
    lost_count: int
    late_count: int
    packet_duration_s: float
    pauses_s: Seconds
    """[pause, 2]: the start and the end of each time in which the sender sent nothing, without
    announcing it by comfort noise or a DTMF event."""

    @property
    def durations_s(self) -> Seconds:
        """The audio that each gap lacks. With silence suppression, the gap may last longer."""
        return self.missing_counts.astype(np.float64) * self.packet_duration_s

    @property
    def missing_fraction(self) -> float:
        """The lost and late fraction of the packets."""
        return (self.lost_count + self.late_count) / self.expected_count


class AudioTiming(NamedTuple):
    is_audio: Flags
    """[packet]: false for comfort noise and DTMF events."""
    times_s: Seconds
    """[audio packet], not decreasing, from the start of the stream."""
    is_late: Flags
    """[audio packet]"""


def find_packet_gaps(
    packets: Packets, lost_counts: Counts, timing: AudioTiming, sends_updates: bool
) -> PacketGaps:
    """Returns the gaps of a stream.

    Args:
        packets: All of the stream, in sequence order.
        lost_counts: [packet], directly before it.
        timing: Of the audio packets.
        sends_updates: Whether the sender keeps sending single packets during a pause.
    """
    is_audio = timing.is_audio
    times_s = _add_non_audio_times(packets, timing)
    is_late = np.zeros(len(packets), bool)
    is_late[is_audio] = timing.is_late
    intervals_s = np.diff(times_s)
    is_consecutive = (lost_counts[1:] == 0) & is_audio[:-1] & is_audio[1:]
    packet_duration_s = estimate_packet_duration(intervals_s[is_consecutive])
    is_pause = is_consecutive & (intervals_s > packet_duration_s + MIN_PAUSE_S)
    elapsed_s = np.maximum(
        intervals_s, np.diff(packets["arrival_s"])
    )  # playout shortens a long gap
    is_confirmed = lost_counts[1:] * packet_duration_s <= elapsed_s + MAX_UNCONFIRMED_LOSS_S
    cumulative_losses = np.concatenate([[0], (lost_counts[1:] * is_confirmed).cumsum()])

    played = np.flatnonzero(~is_late)
    before, after = played[:-1], played[1:]
    missing_counts = np.diff((cumulative_losses + is_late.cumsum())[played])
    starts_in_pause, ends_in_pause = ~is_audio[before], packets["is_marked"][after]
    has_no_audio = starts_in_pause & (ends_in_pause | ~is_audio[after])
    is_gap = missing_counts > np.where(has_no_audio, MAX_NON_AUDIO_LOSS_COUNT, 0)
    before, after, missing_counts = before[is_gap], after[is_gap], missing_counts[is_gap]
    end_times_s = times_s[after]
    start_times_s = np.minimum(times_s[before] + packet_duration_s, end_times_s)

    # A gap may contain a pause as well. If it only starts in the pause, the missing packets are at
    # its end; if it only ends in the pause, they are at its start.
    durations_s = np.minimum(missing_counts * packet_duration_s, end_times_s - start_times_s)
    is_anchored = (starts_in_pause != ends_in_pause)[is_gap] & (not sends_updates)
    return PacketGaps(
        np.where(is_anchored & starts_in_pause[is_gap], end_times_s - durations_s, start_times_s),
        np.where(is_anchored & ends_in_pause[is_gap], start_times_s + durations_s, end_times_s),
        missing_counts,
        positions=before + 1 + cumulative_losses[before],
        expected_count=len(packets) + int(cumulative_losses[-1]),
        lost_count=int(cumulative_losses[-1]),
        late_count=int(is_late.sum()),
        packet_duration_s=packet_duration_s,
        pauses_s=np.stack([times_s[:-1][is_pause] + packet_duration_s, times_s[1:][is_pause]], 1),
    )


def _add_non_audio_times(packets: Packets, timing: AudioTiming) -> Seconds:
    """Returns the time of every packet.

    A DTMF event's timestamp does not advance, so packets without audio are timed by arrival.
    """
    audio_counts = timing.is_audio.cumsum()
    previous = (audio_counts - 1).clip(min=0)
    elapsed_s = packets["arrival_s"] - packets["arrival_s"][timing.is_audio][previous]
    next_times_s = np.append(timing.times_s, np.inf)[audio_counts]
    times_s = np.minimum(timing.times_s[previous] + elapsed_s.clip(min=0), next_times_s)
    return np.maximum.accumulate(times_s)
