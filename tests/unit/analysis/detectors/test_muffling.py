"""Muffled and tinny speech."""

import pytest

from tests.helpers.conversations import (
    apply_band_pass,
    assert_edges,
    find_loudest_time_s,
    get_finding,
    make_conversation,
    slice_seconds,
)
from tests.helpers.signals import RATE, encode_wav, make_speech, make_white_noise


@pytest.mark.parametrize("voice", ["ljspeech", "john", "cori"])
def test_muffled_low_pass_reports_upper_band_edge(classifier, voice):
    muffled = apply_band_pass(make_speech(8, voice), 0, 900)
    finding = get_finding(classifier.classify(encode_wav(muffled, 8_000, "ULAW")), "muffled", 0)
    assert 800 <= finding.measurements["high_hz"] <= 1500


@pytest.mark.parametrize("voice", ["ljspeech", "john", "cori"])
def test_muffled_high_pass_reports_lower_band_edge(classifier, voice):
    tinny = apply_band_pass(make_speech(8, voice, dbfs=-14), 1400, 8000)
    finding = get_finding(classifier.classify(encode_wav(tinny, 8_000, "ULAW")), "muffled", 0)
    assert 600 <= finding.measurements["low_hz"] <= 1500


def test_muffled_in_part_of_call_is_located(classifier):
    call = make_conversation()
    span = slice_seconds(8, 28)
    call[0, span] = apply_band_pass(call[0], 0, 800)[span]
    assert_edges(get_finding(classifier.classify(call, RATE), "muffled", 0), 10, 24.5)


def test_muffled_part_with_its_own_line_noise_is_found(classifier):
    call = make_conversation(has_noise_floor=False)
    span = slice_seconds(8, 17)
    call[0, span] = apply_band_pass(call[0], 0, 800)[span] + make_white_noise(9, -55)
    assert_edges(get_finding(classifier.classify(call, RATE), "muffled", 0), 10, 14.5)


def test_muffled_interval_includes_final_short_sound(classifier):
    leg = make_conversation()[0]
    vowel_s = find_loudest_time_s(leg, 0, 4)
    leg[slice_seconds(38, 38.15)] = leg[slice_seconds(vowel_s - 0.075, vowel_s + 0.075)]
    verdict = classifier.classify(apply_band_pass(leg, 0, 800), RATE)
    assert_edges(get_finding(verdict, "muffled", 0), 0, 38.15)
