"""Mains hum."""

import pytest

from tests.helpers.conversations import (
    assert_edges,
    get_finding,
    list_findings,
    make_conversation,
    slice_seconds,
)
from tests.helpers.signals import RATE, make_speech, make_tone


def make_hum(seconds, frequency_hz, level_dbfs, harmonics=(1, 2, 3, 5, 7)):
    hum = sum(make_tone(seconds, frequency_hz * number) / number for number in harmonics)
    return hum * (10 ** (level_dbfs / 20) / hum.std())


@pytest.mark.parametrize(
    ("frequency_hz", "harmonics"),
    [(50, (1, 2, 3, 5, 7)), (60.1, (2, 4, 6)), (49.9, (7, 9, 11, 13)), (60, (1,))],
)
def test_hum_reports_frequency_and_level_and_is_not_background_noise(
    classifier, frequency_hz, harmonics
):
    call = make_conversation()
    call[0] += make_hum(40, frequency_hz, -40, harmonics)
    verdict = classifier.classify(call, RATE)
    assert list_findings(verdict) == [("hum", 0)]
    expected = {"frequency_hz": round(frequency_hz), "level_dbfs": -40}
    assert verdict.findings[0].measurements == pytest.approx(expected, abs=1.5)


def test_hum_in_part_of_call_is_located(classifier):
    call = make_conversation()
    call[1, slice_seconds(12, 31)] += make_hum(19, 50, -42)
    assert_edges(get_finding(classifier.classify(call, RATE), "hum", 1), 12, 31)


@pytest.mark.parametrize("voice", ["ljspeech", "john", "cori"])
def test_hum_under_continuous_speech_is_found(classifier, voice):
    get_finding(classifier.classify(make_speech(10, voice) + make_hum(10, 60, -40), RATE), "hum", 0)


def test_hum_far_below_speech_is_not_reported(classifier):
    call = make_conversation()
    call[0] += make_hum(40, 50, -62)
    assert classifier.classify(call, RATE).findings == []
