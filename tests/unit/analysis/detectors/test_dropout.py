"""Dropouts, and the silences that are not dropouts."""

import numpy as np
import pytest

from tests.helpers.conversations import (
    assert_edges,
    find_loudest_time_s,
    get_finding,
    list_findings,
    make_conversation,
    make_melody,
    slice_seconds,
)
from tests.helpers.signals import (
    RATE,
    encode_wav,
    make_speech,
    make_tone,
)


@pytest.mark.parametrize("has_noise_floor", [True, False])
@pytest.mark.parametrize("duration_s", [0.35, 2])
def test_dropout_inside_word_is_located_and_sets_label(classifier, has_noise_floor, duration_s):
    call = make_conversation(has_noise_floor=has_noise_floor)
    start_s = find_loudest_time_s(call[0], 11, 12)
    call[0, slice_seconds(start_s, start_s + duration_s)] = 0
    verdict = classifier.classify(call, RATE)
    finding = get_finding(verdict, "dropout", 0)
    assert_edges(finding, start_s, start_s + duration_s, 0.1)
    assert finding.measurements == pytest.approx({"count": 1, "longest_s": duration_s}, abs=0.1)
    assert verdict.label == verdict.channels[0].label == "speech_distortion"
    assert verdict.channels[1].label == "no_impairment"


@pytest.mark.parametrize("offset_s", [-0.03, -0.01, 0, 0.01])
def test_dropout_at_window_boundary_is_found(classifier, offset_s):
    speech = make_speech(30)
    speech = np.roll(speech, round((20 + offset_s - find_loudest_time_s(speech, 19, 20)) * RATE))
    speech[slice_seconds(20 + offset_s, 21)] = 0
    assert_edges(get_finding(classifier.classify(speech, RATE), "dropout", 0), 20, 21, 0.1)


def test_dropout_repeated_to_alaw_silence_is_counted(classifier):
    speech = make_speech(20, "john")
    for second in (3, 9, 15):
        start_s = find_loudest_time_s(speech, second, second + 1)
        speech[slice_seconds(start_s, start_s + 0.6)] = 0
    verdict = classifier.classify(encode_wav(speech, 8_000, "ALAW"))
    assert get_finding(verdict, "dropout", 0).measurements["count"] == 3


def test_dropout_in_pause_or_at_end_is_not_reported(classifier):
    call = make_conversation()
    call[0, slice_seconds(6, 9)] = 0
    call[1, slice_seconds(find_loudest_time_s(call[1], 37, 38), 40)] = 0
    assert classifier.classify(call, RATE).findings == []


@pytest.mark.parametrize("fade_s", [0.03, 0.06])
def test_dropout_with_a_fade_is_found_by_the_missing_noise_floor(classifier, fade_s):
    call = make_conversation()
    start_s = find_loudest_time_s(call[0], 11, 12)
    time_s = np.arange(call.shape[1]) / RATE
    call[0] *= np.interp(time_s, start_s + np.array([0, fade_s, 1.5, 1.5001]), [1, 0, 0, 1])
    finding = get_finding(classifier.classify(encode_wav(call, 8_000, "ULAW")), "dropout", 0)
    assert_edges(finding, start_s, start_s + 1.5, 0.1)


def test_dropout_that_never_ends_is_ambiguous_and_keeps_label(classifier):
    speech = make_speech(30)
    start_s = find_loudest_time_s(speech, 11, 12)
    speech[slice_seconds(start_s, 30)] = 0
    verdict = classifier.classify(speech, RATE)
    finding = get_finding(verdict, "dropout", 0)
    assert_edges(finding, start_s, 30, 0.1)
    assert finding.confidence < 0.7
    assert verdict.label == "no_impairment"


def test_dropout_that_is_brief_in_long_call_is_reported_and_keeps_label(classifier):
    call = make_conversation(60)
    start_s = find_loudest_time_s(call[0], 11, 12)
    call[0, slice_seconds(start_s, start_s + 0.35)] = 0
    verdict = classifier.classify(call, RATE)
    assert ("dropout", 0) in list_findings(verdict)
    assert verdict.label == "no_impairment"


def test_dropout_on_gated_leg_with_long_hold_music_is_not_reported(classifier):
    speech = make_conversation(has_noise_floor=False)[0]
    verdict = classifier.classify(np.concatenate([speech, make_melody(180, -30), speech]), RATE)
    assert ("dropout", 0) not in list_findings(verdict)


def test_dropout_in_pauses_of_speech_between_louder_tones_is_not_reported(classifier):
    tone = make_tone(6, 697, 1209)
    verdict = classifier.classify(np.concatenate([tone, make_speech(8), tone]), RATE)
    assert ("dropout", 0) not in list_findings(verdict)
