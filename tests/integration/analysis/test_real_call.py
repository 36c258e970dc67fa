"""A real call between two baresip clients, as captured and with packets removed."""

import io
import os
import re
import subprocess
import sys

import dpkt
import numpy as np
import pytest

from tests.helpers.baresip_call import RTP_PORTS
from tests.helpers.paths import ROOT
from tests.helpers.processes import require_executable
from tests.helpers.signals import encode_wav, make_speech, make_white_noise

CALL_S = 14
TSHARK_STREAM = re.compile(r"0x([0-9A-F]{8}) +g711\w +(\d+) +(-?\d+) \(")


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    for program in ("baresip", "dumpcap", "tshark", "ip", "unshare"):
        require_executable(program)
    directory = tmp_path_factory.mktemp("call")
    for seed, (name, voice) in enumerate([("caller", "ljspeech"), ("callee", "john")]):
        samples = make_speech(CALL_S, voice) + make_white_noise(CALL_S, -70, seed)
        (directory / f"{name}.wav").write_bytes(encode_wav(samples, 8_000))
    # On a busy machine, clients of normal priority would really send late packets.
    command = ["nice", "-n", "-15", "unshare", "--net"]
    if os.geteuid():
        command.append("--map-root-user")
    command += [sys.executable, "-m", "tests.helpers.baresip_call", directory]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=90)
    logs = [path.read_text(errors="replace") for path in directory.glob("*.log")]
    assert result.returncode == 0, "\n".join([result.stderr, *logs])
    return (directory / "call.pcap").read_bytes()


def remove_callee_packets(capture, should_remove):
    """Removes the callee's RTP packets for which `should_remove(seconds since its first)` holds."""
    file, start_s = io.BytesIO(), None
    writer = dpkt.pcap.Writer(file)
    for arrival_s, link_frame in dpkt.pcap.Reader(io.BytesIO(capture)):
        port = dpkt.ethernet.Ethernet(link_frame).data.data.sport
        if port in RTP_PORTS["callee"] and port % 2 == 0:
            start_s = start_s or arrival_s
            if should_remove(arrival_s - start_s):
                continue
        writer.writepkt(link_frame, arrival_s)
    return file.getvalue()


def classify_and_compare_with_tshark(classifier, capture):
    verdict = classifier.classify(capture)
    command = ["tshark", "-n", "-r", "-", "-q", "-z", "rtp,streams"]
    table = subprocess.run(command, input=capture, capture_output=True, check=True).stdout.decode()
    expected = {
        int(ssrc, 16): (int(packet_count), int(lost_count))
        for ssrc, packet_count, lost_count in TSHARK_STREAM.findall(table)
    }
    streams = [channel.rtp for channel in verdict.channels]
    assert expected, table
    assert {rtp.ssrc: (rtp.packets, rtp.lost) for rtp in streams} == expected
    return verdict


def find_callee_channel(verdict):
    [channel] = [
        channel
        for channel in verdict.channels
        if int(channel.rtp.source.rpartition(":")[2]) in RTP_PORTS["callee"]
    ]
    return channel


def test_classify_clean_call_has_no_findings(classifier, capture):
    verdict = classify_and_compare_with_tshark(classifier, capture)
    assert (verdict.label, verdict.findings, len(verdict.channels)) == ("no_impairment", [], 2)
    for channel in verdict.channels:
        assert channel.rtp.packets == pytest.approx(50 * CALL_S, rel=0.1)
        assert channel.rtp.far_end_loss_percent == 0
        assert 0 <= channel.rtp.round_trip_ms < 100
        assert channel.rtp.e_model_mos > 4.3


def test_classify_call_with_loss_reports_it_on_that_leg(classifier, capture):
    rng = np.random.default_rng(0)
    lossy = remove_callee_packets(capture, lambda time_s: 4 < time_s < 9 and rng.random() < 0.2)
    verdict = classify_and_compare_with_tshark(classifier, lossy)
    channel, finding = find_callee_channel(verdict), verdict.findings[0]
    assert (verdict.label, channel.rtp.distortion_origin) == ("speech_distortion", "network")
    assert finding.type == "packet_loss"
    assert {finding.channel for finding in verdict.findings} == {channel.channel}
    edges_s = finding.intervals[0].start_s, finding.intervals[-1].end_s
    assert edges_s == pytest.approx((4, 9), abs=1)


@pytest.mark.parametrize("start_s", [0, 5])
def test_classify_call_with_blocked_direction_reports_one_way_audio(classifier, capture, start_s):
    blocked = remove_callee_packets(capture, lambda time_s: time_s >= start_s)
    verdict = classify_and_compare_with_tshark(classifier, blocked)
    [finding] = verdict.findings
    assert (finding.type, verdict.one_way_audio) == ("one_way_audio", True)
    assert finding.channel == (find_callee_channel(verdict).channel if start_s else None)
    [interval] = finding.intervals
    assert (interval.start_s, interval.end_s) == pytest.approx((start_s, CALL_S), abs=1)
