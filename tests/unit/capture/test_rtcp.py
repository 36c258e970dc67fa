from dataclasses import replace

import numpy as np
import pytest

from callgrade import CallgradeError
from tests.helpers.captures import (
    CALLEE,
    CALLER,
    Datagram,
    Packet,
    build_capture,
    encrypt_packets,
    make_bye,
    make_offer_and_answer,
    make_rtcp_report,
)
from tests.helpers.network_findings import find_finding, get_edges

PACKETS = encrypt_packets(
    Packet(index / 50, index, 160 * index, bytes(20)) for index in range(1500)
)


def make_reports(lost_counts, port_offset=1, max_sequence=1500, initial_lost_count=0):
    """Returns reports every 5 s. The callee is 60 ms away from the capture, and the caller 20."""
    caller, callee = ((host, port + port_offset) for host, port in (CALLER, CALLEE))
    reports, total_count = [], initial_lost_count
    for index, lost_count in enumerate(lost_counts, 1):
        time_s, total_count = 5 * index, total_count + lost_count
        sequence = min(250 * index, max_sequence)
        block = (7, lost_count / 250, total_count, sequence, time_s - 1, 1 - 0.06)
        reverse_block = (8, 0, 0, 0, time_s - 5, 4 - 0.02)
        reports.append(make_rtcp_report(time_s - 1, (caller, callee), 7, reverse_block, time_s - 1))
        reports.append(make_rtcp_report(time_s, (callee, caller), 8, block, time_s))
    return reports


@pytest.mark.parametrize("port_offset", [0, 1])
def test_classify_loss_that_only_far_end_reports_is_finding(classifier, port_offset):
    reports = make_reports([0, 0, 75, 75, 0, 0], port_offset)
    verdict = classifier.classify(build_capture(PACKETS + reports))
    rtp = verdict.channels[0].rtp
    assert (rtp.lost, rtp.far_end_loss_percent, rtp.distortion_origin) == (0, 10, "network")
    assert rtp.round_trip_ms == pytest.approx(80, abs=0.2)
    assert rtp.e_model_mos < 3.5
    assert get_edges(find_finding(verdict, "packet_loss")) == (10, 20)


def test_classify_stray_or_earlier_far_end_loss_is_no_finding(classifier):
    reports = make_reports([0, 2, 0, 6, 1, -1], initial_lost_count=900)
    verdict = classifier.classify(build_capture(PACKETS + reports))
    assert (verdict.findings, verdict.channels[0].rtp.far_end_loss_percent) == ([], 0.6)


def test_classify_far_end_that_stops_receiving_is_finding(classifier):
    verdict = classifier.classify(build_capture(PACKETS + make_reports([0] * 6, max_sequence=500)))
    assert get_edges(find_finding(verdict, "packet_loss")) == (10, 30)


def test_classify_srtcp_and_reports_of_other_ports_are_ignored(classifier):
    lossy_reports = make_reports([100] * 6)
    # With the null cipher only the trailer tells SRTCP from RTCP, so this is the hardest case.
    srtcp = [replace(item, data=item.data + b"\x80\0\0\1" + bytes(10)) for item in lossy_reports]
    for reports in (srtcp, make_reports([100] * 6, port_offset=2)):
        verdict = classifier.classify(build_capture(PACKETS + reports))
        rtp = verdict.channels[0].rtp
        assert (verdict.findings, rtp.far_end_loss_percent, rtp.round_trip_ms) == ([], None, None)


def corrupt_datagram(item, rng):
    data = np.frombuffer(bytes(item), np.uint8).copy()
    indices = rng.integers(len(data), size=rng.choice([0, 1, 3, 10]))
    data[indices] = rng.choice([*b"0 \n:", *rng.bytes(4)], len(indices))
    stop = rng.integers(len(data)) if rng.random() < 0.1 else len(data)
    time_s = rng.uniform(-40, 40) if rng.random() < 0.1 else item.time
    return Datagram(time_s, data[:stop].tobytes(), item.ends)


def test_classify_corrupt_rtcp_and_sip_give_verdict_with_valid_figures(classifier):
    rng, outcomes = np.random.default_rng(0), set()
    control = make_reports([0, 50, 0, 9]) + make_offer_and_answer(0, "RTP/SAVP 0") + [make_bye(30)]
    control += make_offer_and_answer(9, "RTP/SAVP 0\r\na=sendonly")
    for attempt in range(600):
        packets = PACKETS[:1000:4] if attempt % 3 else []
        items = packets + [corrupt_datagram(item, rng) for item in control]
        try:
            verdict = classifier.classify(build_capture(items))
        except CallgradeError:
            outcomes.add("refused")
            continue
        for finding in verdict.findings:
            outcomes.add(finding.type)
            assert all(0 <= item.start_s <= item.end_s for item in finding.intervals)
        for channel in verdict.channels:
            assert 1 <= channel.rtp.e_model_mos <= 4.41
            assert 0 <= (channel.rtp.far_end_loss_percent or 0) <= 100
    assert {"refused", "no_media", "one_way_audio", "packet_loss"} <= outcomes
