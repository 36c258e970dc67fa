"""One-way audio and no media, through `Classifier`."""

from dataclasses import replace

import numpy as np
import pytest

from callgrade import AudioError, Verdict
from tests.helpers.captures import (
    CALLEE,
    CALLER,
    build_capture,
    encrypt_packets,
    make_bye,
    make_offer_and_answer,
    make_rtcp_report,
    make_sip_message,
    packetize,
    renumber_packets,
    shift_packets,
    suppress_silence,
)
from tests.helpers.network_findings import get_edges, list_finding_types
from tests.helpers.signals import make_silence, make_speech

FORWARD = packetize(make_speech(20))
REVERSE = packetize(make_speech(20, "john"), ssrc=8, ends=(CALLEE, CALLER))
SILENT_REVERSE = packetize(make_silence(20), ssrc=8, ends=(CALLEE, CALLER))
SIGNALLING = [*make_offer_and_answer(), make_bye(20)]
INVITE = SIGNALLING[0]
SENDONLY, RECVONLY, INACTIVE = (
    f"RTP/AVP 0\r\na={direction}" for direction in ("sendonly", "recvonly", "inactive")
)
RELAY_PORTS = ("192.0.2.9", 7000), ("192.0.2.9", 7002)


@pytest.fixture
def classify(classifier):
    return lambda *item_lists: classifier.classify(
        build_capture([item for items in item_lists for item in items])
    )


def reroute_packets(packets, source, destination):
    return [replace(packet, ends=(source, destination)) for packet in packets]


@pytest.mark.parametrize("transform", [list, encrypt_packets])
@pytest.mark.parametrize(("count", "channel", "call_id"), [(0, None, "c"), (300, 1, None)])
def test_classify_blocked_direction_is_one_way_audio(classify, transform, count, channel, call_id):
    verdict = classify(SIGNALLING, transform(FORWARD), transform(REVERSE[:count]))
    [finding] = verdict.findings
    assert (finding.type, finding.channel, finding.call_id) == ("one_way_audio", channel, call_id)
    assert get_edges(finding) == pytest.approx((count / 50, 20), abs=0.1)
    assert verdict.one_way_audio
    assert finding.confidence > 0.9


def test_classify_relay_that_shows_one_stream_twice_has_one_finding(classify):
    near, far = RELAY_PORTS
    signalling = make_offer_and_answer(ends=(CALLER, near)) + make_offer_and_answer(
        ends=(far, CALLEE)
    )
    forward = reroute_packets(FORWARD, CALLER, near) + reroute_packets(FORWARD, far, CALLEE)
    reverse = reroute_packets(REVERSE, CALLEE, far) + reroute_packets(REVERSE, near, CALLER)
    assert classify(signalling, forward, reverse).findings == []
    assert list_finding_types(classify(signalling, forward)) == ["one_way_audio"]


def test_classify_direction_that_starts_late_is_ambiguous(classify):
    later = [
        shift_packets(packets, time=20, sequence=1000, timestamp=160_000)
        for packets in (FORWARD, REVERSE)
    ]
    [finding] = classify(make_offer_and_answer(), FORWARD, *later).findings
    assert (finding.type, finding.channel, finding.confidence) == ("one_way_audio", 1, 0.6)
    assert get_edges(finding) == (0, 20)


def test_classify_stop_without_sip_is_ambiguous(classify):
    [finding] = classify(FORWARD, REVERSE[:300]).findings
    assert (finding.type, finding.channel, finding.confidence) == ("one_way_audio", 1, 0.6)


@pytest.mark.parametrize(("interval", "count"), [(20, 620), (1_000, 550)])
def test_classify_suppressing_sender_that_cannot_be_in_pause_is_one_way(classify, interval, count):
    packets = suppress_silence(REVERSE[:count], np.arange(count) % 250 < 100, interval)
    assert "one_way_audio" in list_finding_types(
        classify(SIGNALLING, encrypt_packets(FORWARD), encrypt_packets(packets))
    )


@pytest.mark.parametrize(("talkspurt_packets", "is_reported"), [(100, True), (25, False)])
def test_classify_talker_that_never_resumes_is_ambiguous_but_brief_listener_is_not(
    classify, talkspurt_packets, is_reported
):
    forward = packetize(make_speech(40))
    reverse = suppress_silence(REVERSE[:700], np.arange(700) % 250 < talkspurt_packets)
    verdict = classify(make_offer_and_answer(), [make_bye(40)], forward, encrypt_packets(reverse))
    one_way = [finding for finding in verdict.findings if finding.type == "one_way_audio"]
    assert [(finding.channel, finding.confidence) for finding in one_way] == [
        (1, 0.6)
    ] * is_reported


LISTENER = np.isin(np.arange(1000) // 50, [0, 3])
HOLD_BY_ADDRESS = make_offer_and_answer(6, ends=(("0.0.0.0", CALLER[1]), CALLEE))
RESUMED = renumber_packets(REVERSE[:300] + REVERSE[800:])
HARMLESS_CALLS = {
    "two-way": [SIGNALLING, FORWARD, REVERSE],
    "hang-up": [SIGNALLING, FORWARD, REVERSE[:920]],
    "packets after BYE": [make_offer_and_answer(), [make_bye(6)], FORWARD, REVERSE[:300]],
    "one direction without SIP": [FORWARD],
    "sendonly": [make_offer_and_answer(0, SENDONLY, RECVONLY), FORWARD],
    "recvonly answer": [make_offer_and_answer(0, answer=RECVONLY), FORWARD],
    "sendonly with silence back": [make_offer_and_answer(0, SENDONLY), FORWARD, SILENT_REVERSE],
    "hold": [SIGNALLING, make_offer_and_answer(6, SENDONLY, RECVONLY), FORWARD, REVERSE[:300]],
    "hold by address": [SIGNALLING, HOLD_BY_ADDRESS, FORWARD, REVERSE[:300]],
    "hold with silence back": [
        SIGNALLING,
        make_offer_and_answer(6, SENDONLY, RECVONLY),
        FORWARD,
        packetize(np.pad(make_speech(6, "john"), (0, 224_000)), ssrc=8, ends=(CALLEE, CALLER)),
    ],
    "hold and resume": [
        SIGNALLING,
        make_offer_and_answer(6, INACTIVE),
        make_offer_and_answer(16),
        FORWARD,
        RESUMED,
    ],
    "early media": [[INVITE, make_sip_message(-0.05, 183, endpoint=CALLEE)], REVERSE],
    "early media with silence back": [
        [INVITE, make_sip_message(-0.05, 183, endpoint=CALLEE)],
        FORWARD,
        SILENT_REVERSE,
    ],
    "listener": [SIGNALLING, FORWARD, encrypt_packets(suppress_silence(REVERSE, LISTENER))],
    "listener with comfort noise": [
        SIGNALLING,
        FORWARD,
        encrypt_packets(suppress_silence(REVERSE, np.arange(1000) < 100, 10_000)),
    ],
    "listener with one word": [SIGNALLING, FORWARD, encrypt_packets(REVERSE[200:240])],
    "only comfort noise": [SIGNALLING, FORWARD, suppress_silence(REVERSE, [False] * 1000, 400)],
    "asymmetric ports": [
        SIGNALLING,
        reroute_packets(FORWARD, (CALLER[0], 41), CALLEE),
        reroute_packets(REVERSE, (CALLEE[0], 51), CALLER),
    ],
    "new SSRC": [SIGNALLING, FORWARD, REVERSE[:300], shift_packets(REVERSE[300:], ssrc=1)],
    "redirected media": [SIGNALLING, make_offer_and_answer(5), FORWARD[:260], REVERSE[:260]],
}


@pytest.mark.parametrize("name", HARMLESS_CALLS)
def test_classify_harmless_absence_is_not_missing_media(classify, name):
    verdict = classify(*HARMLESS_CALLS[name])
    assert not {"one_way_audio", "no_media"} & set(list_finding_types(verdict))


def test_classify_announcement_that_ends_while_caller_waits_is_not_absent(classify):
    verdict = classify(SIGNALLING, FORWARD[:300], SILENT_REVERSE)
    assert [finding for finding in verdict.findings if finding.channel != 1] == []


def test_classify_silent_direction_with_sendrecv_is_one_way_audio(classify):
    [finding] = classify(SIGNALLING, FORWARD, SILENT_REVERSE).findings
    assert (finding.type, finding.channel) == ("one_way_audio", 1)


def test_classify_direction_that_stays_absent_after_hold_is_one_way_audio(classify):
    hold = make_offer_and_answer(6, SENDONLY, RECVONLY) + make_offer_and_answer(12)
    [finding] = classify(SIGNALLING, hold, FORWARD, REVERSE[:295]).findings
    assert (finding.type, finding.intervals[-1].start_s) == ("one_way_audio", 11.99)


@pytest.mark.parametrize(
    ("rtcp", "confidence"), [([], 0.6), ([make_rtcp_report(5, (CALLER, CALLEE), 7, ntp_s=1)], 0.95)]
)
def test_classify_answered_call_without_rtp_is_no_media(classify, rtcp, confidence):
    verdict = classify(SIGNALLING, rtcp)
    [finding] = verdict.findings
    assert (verdict.channels, verdict.label, verdict.one_way_audio) == ([], None, False)
    assert (finding.type, finding.call_id, finding.confidence) == ("no_media", "c", confidence)
    assert get_edges(finding) == pytest.approx((0, 20), abs=0.1)
    assert Verdict.model_validate_json(verdict.model_dump_json()) == verdict


def test_classify_media_that_stops_long_before_bye_is_no_media(classify):
    [finding] = classify(SIGNALLING, FORWARD[:250], REVERSE[:250]).findings
    assert finding.type == "no_media"
    assert get_edges(finding) == pytest.approx((5, 20), abs=0.1)


@pytest.mark.parametrize(
    "messages",
    [
        [INVITE, make_sip_message(0, 180), make_sip_message(20, 180)],
        [INVITE, make_sip_message(0, 183, endpoint=CALLEE), make_sip_message(20, 486)],
        [
            INVITE,
            make_sip_message(5, "CANCEL", "1 CANCEL"),
            make_sip_message(5, 200, "1 CANCEL"),
            make_sip_message(20, 487),
        ],
        [*make_offer_and_answer(0, INACTIVE), make_bye(20)],
        [*make_offer_and_answer(ends=(CALLER, (CALLEE[0], 0))), make_bye(20)],
        [*make_offer_and_answer(), make_bye(0.5), make_bye(20)],
        [make_sip_message(time, 200, "1 OPTIONS", CALLEE) for time in (0, 20)],
    ],
    ids=["ringing", "rejected", "cancelled", "inactive", "declined", "brief", "options"],
)
def test_classify_call_that_expects_no_media_raises(classify, messages):
    with pytest.raises(AudioError, match="no RTP audio"):
        classify(messages)


def test_classify_many_calls_attributes_each_finding_to_its_call(classify):
    item_lists = []
    for index, legs in enumerate([[FORWARD, REVERSE], [], [FORWARD], [FORWARD, REVERSE[:200]], []]):
        call_id, start_s = f"call-{index}", 30 * index  # every call uses the same ports
        item_lists.append(make_offer_and_answer(start_s, call_id=call_id))
        item_lists.append([make_bye(start_s + 20, call_id)])
        item_lists += [shift_packets(leg, time=start_s, ssrc=10 * index) for leg in legs]
    verdict = classify(*item_lists)
    assert sorted(
        (finding.call_id or verdict.channels[finding.channel].rtp.call_id, finding.type)
        for finding in verdict.findings
    ) == [
        ("call-1", "no_media"),
        ("call-2", "one_way_audio"),
        ("call-3", "one_way_audio"),
        ("call-4", "no_media"),
    ]


def test_classify_stream_shared_by_two_dialogs_is_media_of_both(classify):
    second_dialog = [*make_offer_and_answer(call_id="other"), make_bye(20, "other")]
    assert classify(SIGNALLING, second_dialog, FORWARD, REVERSE).findings == []
