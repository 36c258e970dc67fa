"""Echo between two legs, and in a mono mix."""

import io

import numpy as np
import pytest
import soundfile
import soxr

from tests.helpers.conversations import (
    assert_edges,
    change_speed,
    get_finding,
    list_findings,
    make_conversation,
    make_echo,
    slice_seconds,
)
from tests.helpers.signals import (
    RATE,
    encode_wav,
    make_speech,
    make_white_noise,
)


@pytest.mark.parametrize(("delay_ms", "level_db"), [(45, -10), (250, -28), (830, -18), (1150, -12)])
def test_echo_between_legs_reports_leg_delay_and_level(classifier, delay_ms, level_db):
    call = make_conversation()
    call[1] += make_echo(call[0], delay_ms, level_db)
    verdict = classifier.classify(call, RATE)
    assert list_findings(verdict) == [("echo", 1)]
    measurements = verdict.findings[0].measurements
    assert measurements["delay_ms"] == pytest.approx(delay_ms, abs=2)
    assert measurements["level_db"] == pytest.approx(level_db, abs=2)
    assert measurements["source_channel"] == 0
    assert verdict.channels[1].speech_level_dbfs == pytest.approx(-24, abs=2)


def test_echo_in_part_of_call_is_located(classifier):
    call = make_conversation()
    span = slice_seconds(8, 28)
    call[1, span] += make_echo(call[0], 200, -15)[span]
    assert_edges(get_finding(classifier.classify(call, RATE), "echo", 1), 10.2, 24.7)


def test_echo_with_drift_double_talk_and_gsm_keeps_its_delay(classifier):
    far = make_speech(20)
    near = make_speech(20, "john") + make_echo(change_speed(far, 1.0001), 300, -12)
    coded = soundfile.read(io.BytesIO(encode_wav(near, 8_000, "GSM610")), 20 * 8_000)[0]
    call = np.stack([far, soxr.resample(coded, 8_000, RATE)])
    finding = get_finding(classifier.classify(call, RATE), "echo", 1)
    assert finding.measurements["delay_ms"] == pytest.approx(300, abs=3)


@pytest.mark.parametrize(("delay_ms", "level_db"), [(200, -45), (0, -10), (5, -10)])
def test_echo_inaudible_or_without_delay_is_not_reported(classifier, delay_ms, level_db):
    call = make_conversation()
    call[1] += make_echo(call[0], delay_ms, level_db)
    assert ("echo", 1) not in list_findings(classifier.classify(call, RATE))


@pytest.mark.parametrize("delay_ms", [90, 250, 600])
def test_echo_in_mono_mix_is_not_background_noise(classifier, delay_ms):
    mix = make_conversation(4).sum(axis=0)
    verdict = classifier.classify(mix + make_echo(mix, delay_ms, -10), RATE)
    assert list_findings(verdict) == [("echo", 0)]
    assert verdict.findings[0].measurements["delay_ms"] == pytest.approx(delay_ms, abs=2)
    assert verdict.findings[0].measurements["level_db"] == pytest.approx(-10, abs=3)


def test_echo_beside_real_noise_reports_both(classifier):
    speech = make_speech(15)
    mix = speech + make_echo(speech, 250, -8) + make_white_noise(15, -34)
    assert list_findings(classifier.classify(mix, RATE)) == [("echo", 0), ("background_noise", 0)]


def test_echo_in_mono_mix_excludes_other_talker_in_same_block(classifier):
    echoed = make_speech(8)
    samples = np.concatenate([make_speech(5.15, "john"), echoed + make_echo(echoed, 400, -8)])
    finding = get_finding(classifier.classify(samples, RATE), "echo", 0)
    assert_edges(finding, 5.15, 13.15)
