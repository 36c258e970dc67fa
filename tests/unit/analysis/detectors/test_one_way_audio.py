"""One-way audio in a recording."""

import numpy as np
import pytest

from tests.helpers.conversations import (
    NOISE_FLOOR_DBFS,
    assert_edges,
    get_finding,
    list_findings,
    make_conversation,
    make_echo,
    make_melody,
    make_turn,
    slice_seconds,
)
from tests.helpers.signals import (
    RATE,
    make_silence,
    make_tone,
    make_white_noise,
)


@pytest.mark.parametrize(("floor_dbfs", "is_ambiguous"), [(-200, False), (-80, False), (-58, True)])
def test_one_way_audio_on_silent_leg_is_ambiguous_only_with_live_floor(
    classifier, floor_dbfs, is_ambiguous
):
    call = make_conversation()
    call[1] = make_white_noise(40, floor_dbfs)
    verdict = classifier.classify(call, RATE)
    assert list_findings(verdict) == [("one_way_audio", 1)]
    assert verdict.one_way_audio
    assert (verdict.findings[0].confidence < 0.7) == is_ambiguous
    assert_edges(verdict.findings[0], 0, 40)


@pytest.mark.parametrize(("has_noise_floor", "is_ambiguous"), [(True, False), (False, True)])
def test_one_way_audio_from_mid_call_is_located(classifier, has_noise_floor, is_ambiguous):
    call = make_conversation(10, has_noise_floor)
    call[1, slice_seconds(19.8, 50)] = 0
    finding = get_finding(classifier.classify(call, RATE), "one_way_audio", 1)
    assert_edges(finding, 19.8, 50)
    assert (finding.confidence < 0.7) == is_ambiguous


def test_one_way_audio_after_ringback_is_reported(classifier):
    ringback = np.concatenate([make_tone(2, 440, 480), make_silence(4)])
    talker = np.concatenate([make_silence(6), make_conversation(4)[0]])
    call = np.stack([talker, np.concatenate([ringback, make_silence(20)])])
    assert list_findings(classifier.classify(call, RATE)) == [("one_way_audio", 1)]


def test_one_way_audio_on_echo_only_leg_is_not_low_volume(classifier):
    call = make_conversation()
    call[1] = make_echo(call[0], 180, -20)
    verdict = classifier.classify(call, RATE)
    assert list_findings(verdict) == [("one_way_audio", 1), ("echo", 1)]
    assert (verdict.label, verdict.channels[1].status) == ("no_impairment", "no_speech")


@pytest.mark.parametrize("floor_dbfs", [-200, -62])
def test_one_way_audio_with_brief_listener_is_not_reported(classifier, floor_dbfs):
    call = make_conversation(12)
    call[1] = make_white_noise(60, floor_dbfs)
    for start_s in (6, 17):
        call[1, slice_seconds(start_s, start_s + 0.45)] += make_turn(0.45, "john", start=1)
    verdict = classifier.classify(call, RATE)
    assert verdict.findings == []
    assert not verdict.one_way_audio


def test_one_way_audio_with_hold_music_is_not_reported(classifier):
    call = make_conversation()
    call[1] = make_melody(40, -28)
    assert classifier.classify(call, RATE).findings == []


@pytest.mark.parametrize("floor_dbfs", [-200, -62])
def test_one_way_audio_during_announcements_over_music_is_not_reported(classifier, floor_dbfs):
    call = np.stack(
        [make_conversation()[0] + make_melody(40, -38), make_white_noise(40, floor_dbfs)]
    )
    assert not classifier.classify(call, RATE).one_way_audio


def test_one_way_audio_with_unused_channels_is_not_reported(classifier):
    call = make_conversation()
    assert classifier.classify(np.concatenate([call, np.zeros_like(call)]), RATE).findings == []


def test_one_way_audio_with_recorder_beeps_on_both_legs_is_reported(classifier):
    call = make_conversation()
    call[1] = 0
    for start_s in (7, 22, 37):
        call[:, slice_seconds(start_s, start_s + 0.4)] += make_tone(0.4, 1400)
    assert get_finding(classifier.classify(call, RATE), "one_way_audio", 1).confidence > 0.7


def test_one_way_audio_on_leg_with_only_steady_noise_is_reported(classifier):
    call = make_conversation()
    call[1] = make_white_noise(40, -38)
    assert classifier.classify(call, RATE).one_way_audio


def test_one_way_audio_from_mid_call_with_live_floor_is_ambiguous(classifier):
    call = make_conversation(12)
    call[1, slice_seconds(20, 60)] = make_white_noise(40, NOISE_FLOOR_DBFS)
    finding = get_finding(classifier.classify(call, RATE), "one_way_audio", 1)
    assert finding.confidence < 0.7
    assert_edges(finding, 19.5, 60)


def test_one_way_audio_from_mid_call_with_hang_up_click_is_not_ambiguous(classifier):
    call = make_conversation(10)
    call[1, slice_seconds(19.8, 50)] = 0
    call[1, slice_seconds(49.5, 49.52)] = make_white_noise(0.02, -20)
    assert get_finding(classifier.classify(call, RATE), "one_way_audio", 1).confidence > 0.7


def test_one_way_audio_during_short_greeting_is_ambiguous(classifier):
    call = make_conversation(1, has_noise_floor=False)
    assert get_finding(classifier.classify(call, RATE), "one_way_audio", 1).confidence < 0.7
