"""Measures the findings that come from packets, on real conversations with network faults.

Each call is packetized once, and classified without a fault and with each fault on one leg.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import soxr
from benchmarks.findings.dataset import SAMPLE_RATE, Leg
from benchmarks.findings.signal_path import find_active_samples, measure_level_dbfs
from numpy.random import Generator
from scipy import ndimage
from tests.helpers import captures
from tests.helpers.captures import CALLEE, CALLER, Packet

from callgrade import Classifier, Verdict
from callgrade.analysis.network.dropout import MIN_DROPOUT_S
from callgrade.audio.types import Flags, Samples
from callgrade.domain.findings import Finding

CODECS = ("PCMU", "PCMA", "G722", "GSM", "opus")
SUPPRESSIONS = {None: 0.55, "updates": 0.15, "comfort noise": 0.15, "unannounced": 0.15}
COMFORT_NOISE_INTERVALS = {"updates": 20, "comfort noise": 10**6, "unannounced": None}
PACKET_SAMPLES, PACKET_S = 160, 0.02
MAX_CALL_S = 45
MAX_EDGE_ERROR_S = 1.0
SSRC = 7


@dataclass(frozen=True)
class Call:
    """The packets of an unimpaired call. Faults are added to `packets`."""

    packets: list[Packet]
    other_packets: list[Packet]
    is_speech: Flags
    """For each packet time of the first leg."""
    suppression: str | None
    is_encrypted: bool
    duration_s: float

    def build_capture(self, packets: Sequence[Packet]) -> bytes:
        media = f"RTP/{'SAVP' if self.is_encrypted else 'AVP'} 0\r\na=rtpmap:111 opus/48000/2"
        end_s = max([self.duration_s, *(packet.time for packet in packets)])
        signalling = [*captures.make_offer_and_answer(0, media), captures.make_bye(end_s + 0.05)]
        return captures.build_capture([*signalling, *packets])

    def select_speech(self, packets: Sequence[Packet]) -> list[Packet]:
        return [packet for packet in packets if self.is_speech[_get_packet_index(packet)]]


class Fault(NamedTuple):
    """Both legs' packets with the fault, and when it starts and ends."""

    packets: list[Packet]
    start_s: float
    end_s: float
    has_stream: bool = True


def _get_packet_ticks(packet: Packet) -> int:
    return 960 if packet.type == 111 else 160


def _get_packet_index(packet: Packet) -> int:
    return 0 if packet.type == 13 else packet.timestamp // _get_packet_ticks(packet)


def _packetize_leg(
    samples: Samples, codec: str, suppression: str | None, rng: Generator, **fields: object
) -> list[Packet]:
    """Adds what an unimpaired leg may have: jitter, stray losses and a drifting clock."""
    packets = captures.packetize(soxr.resample(samples, SAMPLE_RATE, 16_000), codec, **fields)
    if suppression:
        power = np.square(samples).reshape(-1, PACKET_SAMPLES).mean(axis=1)
        threshold_dbfs = max(measure_level_dbfs(samples) - rng.uniform(20, 35), -60)
        hangover = int(rng.integers(2, 15))
        is_active = ndimage.maximum_filter1d(
            power > 10 ** (threshold_dbfs / 10), hangover + 1, origin=hangover // 2
        )
        is_active[:5] = True
        interval = COMFORT_NOISE_INTERVALS[suppression]
        packets = captures.suppress_silence(packets, is_active, interval)
    speed, jitter_s = 1 + rng.uniform(-5e-4, 5e-4), rng.uniform(0, 0.012)
    loss_fraction = rng.choice([0, rng.uniform(0, 0.007)])
    return [
        replace(packet, time=packet.time * speed + rng.exponential(jitter_s))
        for packet in packets
        if rng.random() >= loss_fraction
    ]


def build_call(leg: Leg, rng: Generator) -> Call:
    """Returns the start of `leg`'s call, with a random codec, encryption and suppression."""
    samples = leg.read_call()[:, : MAX_CALL_S * SAMPLE_RATE]
    samples = samples[:, : samples.shape[1] // PACKET_SAMPLES * PACKET_SAMPLES]
    codec, is_encrypted = str(rng.choice(CODECS)), rng.random() < 0.25
    suppression = list(SUPPRESSIONS)[rng.choice(len(SUPPRESSIONS), p=list(SUPPRESSIONS.values()))]
    legs = [
        _packetize_leg(samples[0], codec, suppression, rng, ssrc=SSRC),
        _packetize_leg(samples[1], codec, suppression, rng, ssrc=SSRC + 1, ends=(CALLEE, CALLER)),
    ]
    if is_encrypted:
        legs = [captures.encrypt_packets(packets) for packets in legs]
    is_speech = np.pad(find_active_samples(samples[0])[::PACKET_SAMPLES], (0, 10))
    is_speech[0] = False  # comfort noise has this index
    duration_s = samples.shape[1] / SAMPLE_RATE
    return Call(legs[0], legs[1], is_speech, suppression, is_encrypted, duration_s)


def _draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _draw_window(call: Call, rng: Generator, min_s: float, max_s: float) -> list[Packet]:
    """Returns the packets of a random time around some speech, but not the first or last."""
    speech = call.select_speech(call.packets) or call.packets
    duration_s = _draw_log_uniform(rng, min_s, max_s)
    start_s = speech[rng.integers(len(speech))].time - rng.uniform(0, duration_s)
    return [packet for packet in call.packets[5:-5] if 0 <= packet.time - start_s < duration_s]


def _remove_packets(call: Call, lost: list[Packet]) -> Fault:
    sequences = {packet.sequence for packet in lost}
    received = [packet for packet in call.packets if packet.sequence not in sequences]
    audio = [packet for packet in lost if packet.type != 13]
    return Fault(received + call.other_packets, audio[0].time, audio[-1].time + PACKET_S)


def _add_loss(call: Call, rng: Generator, mean_burst_packets: float) -> Fault | None:
    """A Gilbert model. It is noticeable from 3% of the window and 0.2 s of speech."""
    window, fraction = _draw_window(call, rng, 2, MAX_CALL_S), _draw_log_uniform(rng, 0.03, 0.3)
    stay_probability = max(1 - 1 / mean_burst_packets, fraction)
    enter_probability = fraction * (1 - stay_probability) / (1 - fraction)
    lost, is_lost = [], False
    for packet in window:
        if is_lost := rng.random() < (stay_probability if is_lost else enter_probability):
            lost.append(packet)
    if len(lost) < 0.03 * len(window) or len(call.select_speech(lost)) * PACKET_S < 0.2:
        return None
    return _remove_packets(call, lost)


def add_random_loss(call: Call, rng: Generator) -> Fault | None:
    return _add_loss(call, rng, 1)


def add_burst_loss(call: Call, rng: Generator) -> Fault | None:
    return _add_loss(call, rng, rng.uniform(2, 5))


def add_jitter(call: Call, rng: Generator) -> Fault | None:
    """Delays packets by up to 0.2 to 0.5 s. It is noticeable from 0.2 s of speech 0.15 s late."""
    window, fraction = _draw_window(call, rng, 2, MAX_CALL_S), _draw_log_uniform(rng, 0.1, 0.7)
    max_delay_s = rng.uniform(0.2, 0.5)
    delays_s = {
        packet.sequence: rng.uniform(0, max_delay_s) for packet in window if rng.random() < fraction
    }
    late = [
        packet for packet in window if delays_s.get(packet.sequence, 0) > 0.15 and packet.type != 13
    ]
    if len(late) < 0.03 * len(window) or len(call.select_speech(late)) * PACKET_S < 0.2:
        return None
    delayed = [
        replace(packet, time=packet.time + delays_s.get(packet.sequence, 0))
        for packet in call.packets
    ]
    return Fault(delayed + call.other_packets, late[0].time, late[-1].time + PACKET_S)


def add_outage(call: Call, rng: Generator) -> Fault | None:
    """Removes 0.3 to 20 s. It is noticeable from 0.3 s of speech."""
    lost = _draw_window(call, rng, 0.3, 20)
    return _remove_packets(call, lost) if len(call.select_speech(lost)) * PACKET_S >= 0.3 else None


def add_stalls(call: Call, rng: Generator) -> Fault | None:
    """Pauses for 0.06 to 0.26 s, once or twice a second. It is noticeable from five in words."""
    if call.is_encrypted:
        return None
    window = _draw_window(call, rng, 5, MAX_CALL_S)[:: rng.integers(20, 50)]
    in_words = [
        packet
        for packet in call.select_speech(window)
        if call.is_speech[_get_packet_index(packet) - 1]
    ]
    if len(in_words) < 5:
        return None
    indices = {packet.sequence: index for index, packet in enumerate(call.packets)}
    stall_count = int(rng.integers(3, 14))
    stall_counts = {indices[packet.sequence]: stall_count for packet in window}
    stalled = captures.insert_stalls(call.packets, stall_counts)
    first, last = (stalled[indices[packet.sequence]] for packet in (in_words[0], in_words[-1]))
    # The stalls lengthen this leg, so the other one starts again to last as long.
    repeated = captures.shift_packets(
        call.other_packets,
        time=call.duration_s,
        sequence=call.other_packets[-1].sequence + 1,
        timestamp=round(call.duration_s / PACKET_S) * _get_packet_ticks(call.packets[0]),
    )
    other_packets = [item for item in call.other_packets + repeated if item.time < stalled[-1].time]
    return Fault(stalled + other_packets, first.time - stall_count * PACKET_S, last.time)


def block_from_start(call: Call, rng: Generator) -> Fault | None:
    return Fault(call.other_packets, 0, call.other_packets[-1].time, has_stream=False)


def block_from_mid_call(call: Call, rng: Generator) -> Fault | None:
    """It is noticeable from 1 s of lost speech, if the other leg continues for 5 s."""
    end_s = call.other_packets[-1].time
    start_s = rng.uniform(2, call.duration_s)
    lost = [packet for packet in call.packets if packet.time >= start_s]
    if len(call.select_speech(lost)) * PACKET_S < 1 or end_s - start_s < 5:
        return None
    return _remove_packets(call, lost)._replace(start_s=start_s, end_s=end_s)


def block_both_directions(call: Call, rng: Generator) -> Fault | None:
    return Fault([], 0, call.duration_s, has_stream=False)


FAULTS: dict[str, tuple[str, Callable[[Call, Generator], Fault | None]]] = {
    "Random loss": ("packet_loss", add_random_loss),
    "Burst loss": ("packet_loss", add_burst_loss),
    "Jitter": ("packet_loss", add_jitter),
    "Outage": ("dropout", add_outage),
    "Sender stalls": ("speech_distortion", add_stalls),
    "Blocked from the start": ("one_way_audio", block_from_start),
    "Blocked from mid-call": ("one_way_audio", block_from_mid_call),
    "Both directions blocked": ("no_media", block_both_directions),
}
"""The expected finding type and the generator, which returns None for an unnoticeable draw."""


def _score_verdict(verdict: Verdict, finding_type: str, fault: Fault) -> tuple[bool, bool]:
    """Returns whether the finding is on the right leg, and whether its edges are right too."""
    channels = [item.channel for item in verdict.channels if item.rtp and item.rtp.ssrc == SSRC]
    channel = channels[0] if fault.has_stream else None
    for finding in verdict.findings:
        if (finding.type, finding.channel) == (finding_type, channel):
            origin_s = min((item.time for item in fault.packets), default=0)
            errors_s = (
                origin_s + finding.intervals[0].start_s - fault.start_s,
                origin_s + finding.intervals[-1].end_s - fault.end_s,
            )
            return True, max(map(abs, errors_s)) <= MAX_EDGE_ERROR_S
    return False, False


def _is_network_finding(finding: Finding, verdict: Verdict) -> bool:
    """The audio detectors also report dropouts and one-way audio, without these measurements."""
    if finding.type == "packet_loss" or finding.measurements.keys() & {"absent_s", "stall_count"}:
        return True
    if finding.type != "dropout" or finding.channel is None:
        return False
    rtp = verdict.channels[finding.channel].rtp
    return bool(rtp and rtp.longest_gap_s and rtp.longest_gap_s >= MIN_DROPOUT_S)


def _generate_calls(legs: Sequence[Leg], call_count: int, seed: int) -> Iterator[tuple[Call, int]]:
    paired_legs = [leg for leg in legs if leg.other_path]
    order = np.random.default_rng(seed).permutation(len(paired_legs))
    for index in range(call_count):
        leg = paired_legs[order[index % len(order)]]
        yield build_call(leg, np.random.default_rng([seed, index])), index


def report_network_findings(
    classifier: Classifier, legs: Sequence[Leg], call_count: int, seed: int
) -> None:
    """Prints a Markdown table of recall by fault, and the false alarms on unimpaired captures."""
    scores: dict[tuple[str, bool], list[tuple[bool, bool]]] = defaultdict(list)
    alarm_counts: Counter[str] = Counter()
    for call, index in _generate_calls(legs, call_count, seed):
        verdict = classifier.classify(call.build_capture(call.packets + call.other_packets))
        alarm_counts.update(
            {
                "packets" if _is_network_finding(finding, verdict) else f"audio: {finding.type}"
                for finding in verdict.findings
            }
        )
        for fault_index, (name, (finding_type, add_fault)) in enumerate(FAULTS.items()):
            rng = np.random.default_rng([seed, index, fault_index + 1])
            if fault := next(filter(None, (add_fault(call, rng) for _ in range(10))), None):
                verdict = classifier.classify(call.build_capture(fault.packets))
                score = _score_verdict(verdict, finding_type, fault)
                scores[name, call.suppression is not None].append(score)

    print("| Fault | Finding | Silence suppression | Trials | Recall | With edges within 1 s |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, (finding_type, _) in FAULTS.items():
        for is_suppressed in (False, True):
            if trials := scores[name, is_suppressed]:
                recall, located = np.mean(trials, axis=0)
                cells = name, f"`{finding_type}`", "yes" if is_suppressed else "no", len(trials)
                print("|", " | ".join(map(str, cells)), f"| {recall:.3f} | {located:.3f} |")
    print(f"\nOf {call_count} captures without an added fault, these have a finding from")
    print(f"- packets: {alarm_counts.pop('packets', 0)}")
    for source, count in alarm_counts.most_common():
        print(f"- {source}: {count}")
