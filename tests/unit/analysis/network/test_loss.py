"""Packet loss, dropouts and stalls, through `Classifier`."""

from dataclasses import replace

import numpy as np
import pytest

from callgrade import Verdict
from tests.helpers.captures import (
    Packet,
    build_capture,
    encrypt_packets,
    insert_stalls,
    packetize,
    shift_packets,
    suppress_silence,
)
from tests.helpers.network_findings import find_finding, get_edges, list_finding_types
from tests.helpers.signals import make_silence, make_speech, make_white_noise

PACKETS = packetize(make_speech(20))


def make_encrypted_packets(duration_s):
    indices = range(50 * duration_s)
    return encrypt_packets(Packet(index / 50, index, 160 * index, bytes(20)) for index in indices)


def remove_packets(packets, start_s, end_s, fraction=1.0, seed=0):
    rng = np.random.default_rng(seed)
    return [
        packet
        for packet in packets
        if not (start_s <= packet.time < end_s and rng.random() < fraction)
    ]


@pytest.mark.parametrize(
    ("packets", "snap", "status"),
    [
        (PACKETS, None, "ok"),
        (encrypt_packets(PACKETS), None, "encrypted"),
        (PACKETS, 96, "truncated"),
        (
            [replace(item, type=111, timestamp=6 * item.timestamp) for item in PACKETS],
            None,
            "unknown_codec",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_classify_loss_is_located_with_or_without_audio(classifier, packets, snap, status):
    assert classifier.classify(build_capture(packets, snap=snap)).findings == []
    received = remove_packets(packets, 5, 12, 0.15)
    verdict = classifier.classify(build_capture(received, snap=snap))
    finding, rtp = find_finding(verdict, "packet_loss"), verdict.channels[0].rtp
    assert (verdict.status, rtp.distortion_origin) == (status, "network")
    assert get_edges(finding) == pytest.approx((5, 12), abs=0.5)
    assert finding.measurements["loss_percent"] == (len(packets) - len(received)) / 10
    assert 3.5 < finding.measurements["e_model_mos"] == rtp.e_model_mos < 4


def test_classify_loss_makes_label_probabilities_and_impairments_agree(classifier):
    verdict = classifier.classify(build_capture(remove_packets(PACKETS, 1, 19, 0.04)))
    [channel] = verdict.channels
    assert max(channel.probabilities, key=channel.probabilities.get) == verdict.label
    assert verdict.label == "speech_distortion"
    assert sum(channel.probabilities.values()) == pytest.approx(1)
    assert channel.impairments["speech_distortion"] > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_classify_burst_in_long_call_is_found_and_stray_loss_is_not(classifier, seed):
    packets = remove_packets(make_encrypted_packets(600), 1, 599, 0.008, seed)
    assert classifier.classify(build_capture(packets)).findings == []
    verdict = classifier.classify(build_capture(remove_packets(packets, 400, 402, 0.25, seed)))
    assert list_finding_types(verdict) == ["packet_loss"]
    assert get_edges(verdict.findings[0]) == pytest.approx((400, 402), abs=1.5)


def test_classify_single_lost_packet_in_short_stream_is_no_finding(classifier):
    packets = make_encrypted_packets(1)
    assert classifier.classify(build_capture(packets[:20] + packets[21:40])).findings == []


@pytest.mark.parametrize(
    ("lost_count", "expected"), [(5, []), (14, ["packet_loss"]), (15, ["dropout"])]
)
def test_classify_one_gap_in_long_call_has_one_name(classifier, lost_count, expected):
    packets = make_encrypted_packets(60)
    verdict = classifier.classify(build_capture(packets[:500] + packets[500 + lost_count :]))
    assert list_finding_types(verdict) == expected
    assert verdict.channels[0].rtp.longest_gap_s == lost_count / 50


def test_classify_dead_signal_and_outage_are_one_dropout_finding(classifier):
    samples = make_speech(20) + make_white_noise(20, -60)
    start = 320 * (200 + int(np.square(samples[64_000:80_000]).reshape(-1, 320).sum(1).argmax()))
    samples[start : start + 16_000] = 0
    verdict = classifier.classify(build_capture(remove_packets(packetize(samples), 12, 14)))
    finding = find_finding(verdict, "dropout")
    assert finding.measurements == {"count": 2, "longest_s": 2}
    assert get_edges(finding) == pytest.approx((start / 16_000, 14), abs=0.1)


@pytest.mark.parametrize("lost_count", [3_100, 40_000])
def test_classify_outage_that_both_clocks_confirm_is_loss(classifier, lost_count):
    offsets = {"sequence": lost_count, "timestamp": 160 * lost_count, "time": lost_count / 50}

    def classify_jump(**changes):
        later = shift_packets(PACKETS[200:400], **offsets | changes)
        return classifier.classify(build_capture(PACKETS[:200] + later))

    verdict = classify_jump()
    assert verdict.channels[0].rtp.lost == lost_count
    assert find_finding(verdict, "dropout").measurements["longest_s"] == lost_count / 50
    for changes in ({"time": 0}, {"timestamp": 0}, {"sequence": lost_count + 9_000}):
        verdict = classify_jump(**changes)
        assert verdict.channels[0].rtp.lost == 0
        assert "packet_loss" not in list_finding_types(verdict)


def test_classify_sequence_jump_without_elapsed_time_is_no_finding(classifier):
    packets = PACKETS[:500] + shift_packets(PACKETS[500:], sequence=800)
    verdict = classifier.classify(build_capture(packets))
    assert (verdict.findings, verdict.channels[0].rtp.loss_percent) == ([], 0)


def test_classify_late_packets_are_packet_loss(classifier):
    packets = [
        replace(packet, time=packet.time + 0.25 * (400 <= index < 600 and index % 5 == 0))
        for index, packet in enumerate(PACKETS)
    ]
    finding = find_finding(classifier.classify(build_capture(packets)), "packet_loss")
    assert (finding.measurements["loss_percent"], finding.measurements["late_percent"]) == (0, 4)
    assert get_edges(finding) == pytest.approx((8, 12), abs=0.2)


@pytest.mark.parametrize("speed", [0.98, 1.02])
def test_classify_fast_or_slow_sender_clock_is_not_lateness(classifier, speed):
    sent = suppress_silence(make_encrypted_packets(120), np.arange(6_000) % 700 < 150)
    packets = [replace(packet, time=packet.time / speed) for packet in sent]
    verdict = classifier.classify(build_capture(packets))
    assert (verdict.channels[0].rtp.late, verdict.findings) == (0, [])


def test_classify_outage_beside_pause_is_located_in_talkspurt(classifier):
    is_active = np.arange(1_500) % 500 < 200  # pauses from 4 to 10 s and from 14 to 20 s
    packets = suppress_silence(make_encrypted_packets(30), is_active, 1_000)
    for start_s, end_s, expected in [(3, 5, (3, 4)), (9, 11, (10, 11))]:
        verdict = classifier.classify(build_capture(remove_packets(packets, start_s, end_s)))
        assert get_edges(find_finding(verdict, "dropout")) == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(("stall_count", "expected"), [(5, "speech_distortion"), (25, "dropout")])
def test_classify_stalls_inside_words_are_distortion_from_upstream(
    classifier, stall_count, expected
):
    packets = insert_stalls(PACKETS, dict.fromkeys(range(300, 700, 20), stall_count))
    verdict = classifier.classify(build_capture(packets))
    rtp = verdict.channels[0].rtp
    assert (verdict.label, rtp.lost, rtp.distortion_origin) == ("speech_distortion", 0, "upstream")
    assert find_finding(verdict, expected).measurements["stall_count"] >= 8
    assert "packet_loss" not in list_finding_types(verdict)


@pytest.mark.parametrize("comfort_noise_interval", [None, 10])
@pytest.mark.parametrize("voice", ["ljspeech", "john", "cori"])
def test_classify_silence_suppression_is_no_finding(classifier, voice, comfort_noise_interval):
    speech = np.concatenate(
        [make_speech(8, voice), make_silence(2), make_speech(8, voice, start=8)]
    )
    power = np.square(speech).reshape(-1, 320).mean(axis=1)
    is_active = np.convolve(power > 10**-4.8, np.ones(4))[: len(power)] > 0
    packets = suppress_silence(packetize(speech), is_active, comfort_noise_interval)
    assert classifier.classify(build_capture(packets)).findings == []


def test_verdict_without_network_figures_loads(classifier):
    stored = classifier.classify(build_capture(PACKETS[:100])).model_dump()
    for name in ("loss_percent", "longest_gap_s", "e_model_mos", "far_end_loss_percent"):
        del stored["channels"][0]["rtp"][name]
    assert Verdict.model_validate(stored).channels[0].rtp.e_model_mos is None
