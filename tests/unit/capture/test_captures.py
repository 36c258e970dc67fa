from dataclasses import replace

import dpkt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from callgrade import AudioError, CallgradeError, LimitError
from callgrade.sources.audio_source import load_channel
from tests.helpers.captures import (
    CALLEE,
    CALLER,
    Message,
    Packet,
    build_capture,
    build_link_frame,
    drop_packet_bursts,
    make_invite,
    packetize,
    renumber_packets,
    shift_packets,
)
from tests.helpers.signals import RATE, make_silence, make_speech, mute_packets

SPEECH = make_speech(12)
PACKETS = packetize(SPEECH)
SHORT_PACKETS = PACKETS[:100]
OPUS_SDP = make_invite("opus", CALLEE, "RTP/AVP 111\r\na=rtpmap:111 OPUS/48000/2")


def detect_active_packets(samples):
    """Returns whether the 20 ms around each packet's start are within 30 dB of the maximum."""
    power = np.convolve(samples**2, np.ones(320), "same")[::160]
    return (power > power.max() / 1000)[::2]


def classify_single_stream(classifier, items, **options):
    [channel] = classifier.classify(build_capture(items), **options).channels
    return channel


@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer])
@pytest.mark.parametrize(
    "framing", [{"vlan": True}, {"ipv6": True}, {"link": 113}, {"link": 276}, {"link": 101}]
)
def test_load_channel_any_container_and_link_type_gives_same_samples(writer, framing):
    np.testing.assert_array_equal(
        load_channel(build_capture(SHORT_PACKETS, writer, **framing)),
        load_channel(build_capture(SHORT_PACKETS)),
    )


@pytest.mark.parametrize("codec", ["PCMU", "PCMA", "G722", "GSM", "opus"])
def test_classify_packet_loss_is_distortion_from_network(classifier, codec):
    packets = packetize(SPEECH, codec)
    lossless = classify_single_stream(classifier, [OPUS_SDP, *packets])
    assert (lossless.label, lossless.rtp.codec, lossless.rtp.lost) == ("no_impairment", codec, 0)
    assert lossless.rtp.distortion_origin is None

    received = drop_packet_bursts(packets, 0.1, seed=0)
    lossy = classify_single_stream(classifier, [OPUS_SDP, *received])
    assert (lossy.label, lossy.rtp.distortion_origin) == ("speech_distortion", "network")
    assert (lossy.rtp.packets, lossy.rtp.lost) == (len(received), len(packets) - len(received))
    assert len(load_channel(build_capture([OPUS_SDP, *received]))) == pytest.approx(
        len(SPEECH), abs=400
    )


def test_load_channel_g729_skips_comfort_noise_frames():
    packets = [
        Packet(index / 50, index, 160 * index, bytes(20 if index != 50 else 2), 18)
        for index in range(100)
    ]
    assert len(load_channel(build_capture(packets))) == 2 * RATE


def test_classify_distortion_in_intact_packets_is_from_upstream(classifier):
    channel = classify_single_stream(classifier, packetize(mute_packets(SPEECH)))
    assert (channel.label, channel.rtp.distortion_origin) == ("speech_distortion", "upstream")


@given(st.integers(0, 2**16), st.integers(-9000, 2**32), st.randoms())
def test_load_channel_reordering_duplicates_and_wraparound_change_nothing(
    sequence, timestamp, random
):
    sent = shift_packets(SHORT_PACKETS, sequence=2**16 - sequence % 200, timestamp=timestamp)
    arrived = [
        replace(packet, time=packet.time + random.uniform(0, 0.07)) for packet in sent + sent[40:50]
    ]
    np.testing.assert_array_equal(
        load_channel(build_capture(arrived)), load_channel(build_capture(SHORT_PACKETS))
    )


@given(st.sets(st.integers(1, 98), max_size=60))
def test_classify_any_loss_is_counted_and_keeps_duration(classifier, lost):
    received = [packet for packet in SHORT_PACKETS if packet.sequence not in lost]
    verdict = classifier.classify(build_capture(shift_packets(received, sequence=65_500)))
    longest_burst = np.diff([packet.sequence for packet in received]).max() - 1
    rtp = verdict.channels[0].rtp
    assert (rtp.lost, rtp.longest_burst, verdict.duration_s) == (len(lost), longest_burst, 2)


def test_classify_jitter_follows_rfc_3550(classifier):
    rtp = classify_single_stream(
        classifier,
        [replace(packet, time=packet.time + packet.sequence % 2 / 125) for packet in SHORT_PACKETS],
    ).rtp
    estimates = 8 * (1 - (15 / 16) ** np.arange(100))
    assert (rtp.jitter_ms, rtp.max_jitter_ms) == pytest.approx((estimates.mean(), 7.987), abs=0.01)


def test_classify_delay_spike_is_late_and_lasting_delay_is_not(classifier):
    delayed = [
        *SHORT_PACKETS[:50],
        *shift_packets(SHORT_PACKETS[50:53], time=0.3),
        *SHORT_PACKETS[53:],
    ]
    rtp = classify_single_stream(classifier, delayed).rtp
    assert (rtp.late, rtp.lost) == (3, 0)
    np.testing.assert_array_equal(
        load_channel(build_capture(delayed)),
        load_channel(build_capture(SHORT_PACKETS[:50] + SHORT_PACKETS[53:])),
    )
    assert (
        classify_single_stream(
            classifier, PACKETS[:300] + shift_packets(PACKETS[300:], time=0.5)
        ).rtp.late
        == 0
    )


def test_classify_codec_change_keeps_one_stream(classifier):
    later = shift_packets(
        packetize(make_speech(6, start=6), "opus"), time=6, sequence=300, timestamp=48_000
    )
    verdict = classifier.classify(build_capture([OPUS_SDP, *PACKETS[:300], *later]))
    assert (verdict.label, verdict.channels[0].rtp.codec) == ("no_impairment", "PCMU+opus")
    assert verdict.duration_s == pytest.approx(12, abs=0.05)


@pytest.mark.parametrize("voice", ["ljspeech", "john", "cori"])
@pytest.mark.parametrize("dtmf_indices", [range(0), range(70, 77)])
def test_classify_silence_suppression_and_dtmf_are_not_loss(classifier, voice, dtmf_indices):
    speech = np.concatenate(
        [make_speech(6, voice), make_silence(3), make_speech(6, voice, start=6)]
    )
    is_active, sent = detect_active_packets(speech), []
    for packet in packetize(speech, "PCMU"):
        index = packet.sequence
        if index % 100 in dtmf_indices:
            start = (index - index % 100 + 70) * 160
            sent.append(replace(packet, type=101, payload=bytes(4), timestamp=start))
        elif is_active[index]:
            sent.append(packet)
        elif is_active[index - 1]:
            sent.append(replace(packet, type=13, payload=b"\x46"))
    channel = classify_single_stream(classifier, renumber_packets(sent))
    assert (channel.label, channel.rtp.lost, channel.rtp.late, channel.rtp.codec) == (
        "no_impairment",
        0,
        0,
        "PCMU",
    )
    assert not any(segment.start_s < 7.5 < segment.end_s for segment in channel.segments)
    boundaries = [
        time_s for segment in channel.segments for time_s in (segment.start_s, segment.end_s)
    ]
    assert boundaries == pytest.approx([0, 6, 9, 15], abs=0.7)


def test_classify_several_calls_groups_streams_by_call(classifier):
    other = ("192.0.2.3", 6000)
    items = [
        make_invite("first", CALLEE),
        *SHORT_PACKETS,
        *packetize(SPEECH[:40_000], ends=(CALLEE, CALLER)),
    ]
    items += [
        make_invite("second", other),
        *shift_packets(packetize(SPEECH, ends=(CALLER, other)), time=1),
    ]
    items += [make_invite("third", CALLEE, time=50), *shift_packets(SHORT_PACKETS, time=51, ssrc=1)]
    streams = [channel.rtp for channel in classifier.classify(build_capture(items)).channels]
    assert [(rtp.call, rtp.call_id, rtp.start_s) for rtp in streams] == [
        (0, "first", 0),
        (0, "first", 0),
        (1, "second", 1),
        (2, "third", 51),
    ]
    assert (streams[1].source, streams[1].destination) == ("192.0.2.2:5000", "192.0.2.1:4000")


def test_classify_unreadable_stream_has_status_and_no_label(classifier):
    rng, opus = np.random.default_rng(0), packetize(SPEECH, "opus")
    encrypted_packets = [
        replace(packet, payload=rng.bytes(len(packet.payload) + 10)) for packet in PACKETS
    ]
    amr = make_invite("c", CALLEE, "RTP/AVP 111\r\na=rtpmap:111 AMR-WB/16000")
    for data, format, status in [
        (build_capture(encrypted_packets), None, "encrypted"),
        (
            build_capture([replace(packet, type=111) for packet in encrypted_packets]),
            "opus",
            "encrypted",
        ),
        (
            build_capture([make_invite("c", CALLEE, "RTP/SAVP 0"), *encrypted_packets[:5]]),
            None,
            "encrypted",
        ),
        (build_capture(opus), None, "unknown_codec"),
        (build_capture([amr, *opus]), None, "unknown_codec"),
        (build_capture(PACKETS, snap=96), None, "truncated"),
    ]:
        verdict = classifier.classify(data, format=format)
        assert (verdict.status, verdict.label, len(verdict.notes)) == (status, None, 1)
        assert verdict.channels[0].rtp.lost == 0
    assert classifier.classify(build_capture(opus), format="opus").label == "no_impairment"


@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer])
def test_classify_truncated_capture_returns_complete_packets_and_note(classifier, writer):
    capture = build_capture(SHORT_PACKETS, writer)
    assert classifier.classify(capture).notes == []
    for missing_bytes in (1, 100, 214, 220):
        verdict = classifier.classify(capture[:-missing_bytes])
        assert (verdict.channels[0].rtp.packets, "cut off" in verdict.notes[0]) == (99, True)


def test_classify_timestamp_jump_does_not_add_hours_of_silence(classifier):
    def measure_duration(**offsets):
        return classifier.classify(
            build_capture(SHORT_PACKETS[:50] + shift_packets(SHORT_PACKETS[50:], **offsets))
        ).duration_s

    assert (
        measure_duration(timestamp=2**31 - 9000)
        == measure_duration(timestamp=-99_999, sequence=30_000)
        == 2
    )
    assert measure_duration(timestamp=8000 * 40, time=40) == 42
    assert measure_duration(timestamp=8000 * 36_000, time=36_000) == pytest.approx(302, abs=0.1)
    sparse_packets = [
        replace(packet, time=packet.time * 1e5, timestamp=packet.timestamp * 10**5)
        for packet in SHORT_PACKETS
    ]
    with pytest.raises(LimitError, match="6 hours"):
        classifier.classify(build_capture(sparse_packets))


def test_classify_capture_without_audio_returns_no_speech_or_raises(classifier):
    dtmf_events = [Packet(index / 50, index, 0, bytes(4), 101) for index in range(10)]
    assert classifier.classify(build_capture(dtmf_events)).status == "no_speech"
    other_traffic = [Message(index, "\x7f" * 30) for index in range(9)] + [
        replace(SHORT_PACKETS[0], ssrc=index) for index in range(9)
    ]
    with pytest.raises(AudioError, match="no RTP audio"):
        classifier.classify(build_capture(other_traffic))


def test_load_channel_pcapng_with_two_link_types_gives_same_samples():
    def build_section(items, link):
        return build_capture(items, dpkt.pcapng.Writer, link)

    assert build_link_frame(SHORT_PACKETS[0], 113) != build_link_frame(SHORT_PACKETS[0])
    joined = build_section(SHORT_PACKETS[:50], 1) + build_section(SHORT_PACKETS[50:], 113)
    np.testing.assert_array_equal(load_channel(joined), load_channel(build_capture(SHORT_PACKETS)))


def test_classify_corrupt_capture_returns_verdict_or_callgrade_error(classifier):
    rng, outcomes = np.random.default_rng(0), set()
    items = [OPUS_SDP, *SHORT_PACKETS[:20], *packetize(SPEECH[:8000], "opus", ssrc=2)]
    originals = [build_capture(items), build_capture(items, dpkt.pcapng.Writer, 113, ipv6=True)]
    for attempt in range(600):
        data = np.frombuffer(originals[attempt % 2], np.uint8).copy()
        indices = rng.integers(4, rng.choice([200, len(data)]), rng.choice([1, 10, 100]))
        data[indices] = rng.integers(256, size=len(indices))
        try:
            outcomes.add(classifier.classify(data.tobytes()).status)
        except CallgradeError:
            outcomes.add("refused")
    assert {"no_speech", "refused"} <= outcomes
