"""Decodes an RTP stream as a receiver would.

Lost and late packets leave a loss gap, which is concealed. A gap without a missing packet is a
pause: nothing was sent, as during silence suppression or a DTMF event.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from callgrade.audio.concealment import build_lost_opus_packet, repeat_pitch
from callgrade.audio.types import Samples
from callgrade.capture.codecs import OPUS, Codec, PayloadDecoder
from callgrade.capture.jitter_buffer import PlayoutSchedule
from callgrade.capture.rtp_flows import RtpFlow

MAX_BURST_PACKETS = 500
DECODE_BLOCK_S = 20
CONCEALMENT_HISTORY_S = 0.05
PAUSE_CROSSFADE_S = 0.005
MAX_CONCEALMENT_S = 1.0
"""After this time every receiver has faded to silence."""


class PlayoutInterval(NamedTuple):
    """Describes consecutive samples of the decoder's output."""

    duration_s: float
    is_concealed: bool
    pause_before_s: float
    """The time that was removed directly before this interval."""


class DecodedBlock(NamedTuple):
    sample_rate: int
    samples: Samples
    """[sample]"""
    intervals: list[PlayoutInterval]
    """They continue those of the previous block, and may extend into the next block's samples."""


class _Fragment(NamedTuple):
    sample_rate: int
    samples: Samples
    is_concealed: bool = False
    needs_pitch_repetition: bool = False
    pause_before_s: float = 0.0


@dataclass(frozen=True)
class RtpStreamDecoder:
    flow: RtpFlow
    schedule: PlayoutSchedule
    codecs: dict[int, Codec]
    """By payload type."""

    def decode_blocks(self, fill_pauses: bool) -> Iterator[DecodedBlock]:
        """Yields the stream's audio in blocks of about `DECODE_BLOCK_S`.

        Args:
            fill_pauses: If true, pauses become zeros, for playback. If false, they are removed
                with a crossfade, because a model would classify their edges as choppiness.
        """
        fragments: list[_Fragment] = []
        intervals: list[PlayoutInterval] = []
        sample_rate = sample_count = 0
        for fragment in self._decode_fragments(fill_pauses):
            is_same_rate = fragment.sample_rate == sample_rate
            if sample_count and (not is_same_rate or sample_count > DECODE_BLOCK_S * sample_rate):
                samples = _conceal_loss_gaps(fragments, sample_rate)
                # The end is retained as the history for concealing the next loss gap.
                sample_count = round(CONCEALMENT_HISTORY_S * sample_rate) if is_same_rate else 0
                stop = len(samples) - sample_count
                yield DecodedBlock(sample_rate, samples[:stop], intervals)
                fragments, intervals = [_Fragment(sample_rate, samples[stop:])], []
            sample_rate = fragment.sample_rate
            sample_count += len(fragment.samples)
            fragments.append(fragment)
            duration_s = len(fragment.samples) / sample_rate
            intervals.append(
                PlayoutInterval(duration_s, fragment.is_concealed, fragment.pause_before_s)
            )
        if sample_count:
            yield DecodedBlock(sample_rate, _conceal_loss_gaps(fragments, sample_rate), intervals)

    def _decode_fragments(self, fill_pauses: bool) -> Iterator[_Fragment]:
        """Yields each burst of packets, followed by its loss gap and its pause."""
        packets = self.schedule.packets
        decoders: dict[Codec, PayloadDecoder] = {}
        clock_s = pause_before_s = 0.0
        fade_out = np.zeros(0, np.float32)
        for start, stop in self._find_bursts():
            codec = self.codecs[packets["payload_type"][start]]
            sample_rate = codec.sample_rate
            if codec not in decoders:
                decoders[codec] = PayloadDecoder(codec)
            payloads = self.flow.read_payloads(packets[start:stop])
            samples = decoders[codec].decode_payloads(payloads)
            loss_samples, pause_samples = self._measure_gap(
                stop, clock_s, len(samples), sample_rate
            )
            clock_s += (len(samples) + loss_samples + pause_samples) / sample_rate

            if overlap := min(len(fade_out), len(samples)):
                weights = np.linspace(1, 0, overlap)
                samples[:overlap] += weights * (fade_out[:overlap] - samples[:overlap])
            fade_out = fade_out[:0]
            fade_samples = round(PAUSE_CROSSFADE_S * sample_rate)
            if not fill_pauses and not loss_samples and pause_samples > fade_samples:
                samples, fade_out = samples[:-fade_samples], samples[-fade_samples:]
            yield _Fragment(sample_rate, samples, pause_before_s=pause_before_s)

            if loss_samples and codec is OPUS:
                concealment = _conceal_opus_loss(decoders[codec], payloads[-1], loss_samples)
                yield _Fragment(sample_rate, concealment, is_concealed=True)
            elif loss_samples:
                zeros = np.zeros(loss_samples, np.float32)
                yield _Fragment(sample_rate, zeros, is_concealed=True, needs_pitch_repetition=True)

            if fill_pauses:
                yield from _generate_silence(pause_samples, sample_rate)
            else:
                pause_before_s = (pause_samples + len(fade_out)) / sample_rate

    def _find_bursts(self) -> Iterator[tuple[int, int]]:
        """Returns the start and stop index of each sequence of packets without a gap."""
        schedule = self.schedule
        if not len(schedule.packets):
            return iter(())
        is_boundary = (
            (np.diff(schedule.packets["payload_type"]) != 0)
            | (schedule.missing_counts[1:] > 0)
            | (np.diff(schedule.start_times_s) > 1.01 * schedule.packet_duration_s)
        )
        is_boundary[MAX_BURST_PACKETS::MAX_BURST_PACKETS] = True
        return pairwise([0, *(np.flatnonzero(is_boundary) + 1).tolist(), len(schedule.packets)])

    def _measure_gap(
        self, next_index: int, burst_start_s: float, burst_samples: int, sample_rate: int
    ) -> tuple[int, int]:
        """Returns the samples of loss, and of pause, between a burst and the next packet."""
        schedule = self.schedule
        if next_index == len(schedule.packets):
            return 0, 0
        available_s = schedule.start_times_s[next_index] - burst_start_s
        gap_samples = max(round(available_s * sample_rate) - burst_samples, 0)
        missing_s = schedule.missing_counts[next_index] * schedule.packet_duration_s
        loss_samples = min(gap_samples, round(min(missing_s, MAX_CONCEALMENT_S) * sample_rate))
        return loss_samples, gap_samples - loss_samples


def _generate_silence(sample_count: int, sample_rate: int) -> Iterator[_Fragment]:
    block_samples = DECODE_BLOCK_S * sample_rate
    for start in range(0, sample_count, block_samples):
        yield _Fragment(sample_rate, np.zeros(min(block_samples, sample_count - start), np.float32))


def _conceal_opus_loss(
    decoder: PayloadDecoder, previous_payload: bytes, sample_count: int
) -> Samples:
    samples, filled_count = np.zeros(sample_count, np.float32), 0
    lost_packet = build_lost_opus_packet(previous_payload)
    while filled_count < sample_count:
        concealment = decoder.decode_payloads([lost_packet])[: sample_count - filled_count]
        if not len(concealment):
            break
        samples[filled_count : filled_count + len(concealment)] = concealment
        filled_count += len(concealment)
    return samples


def _conceal_loss_gaps(fragments: list[_Fragment], sample_rate: int) -> Samples:
    """Concatenates the fragments, and fills those that need it by pitch repetition."""
    samples = np.concatenate([fragment.samples for fragment in fragments])
    is_lost = [fragment.needs_pitch_repetition for fragment in fragments]
    if not any(is_lost):
        return samples
    sample_counts = [len(fragment.samples) for fragment in fragments]
    return repeat_pitch(samples, np.repeat(is_lost, sample_counts), sample_rate)
