"""Static."""

import numpy as np
import pytest

from callgrade.sources.audio_source import load_channel
from tests.helpers.conversations import (
    assert_edges,
    get_finding,
    list_findings,
    make_conversation,
    slice_seconds,
)
from tests.helpers.signals import (
    RATE,
    encode_wav,
    make_speech,
    make_white_noise,
)


def test_static_burst_is_located_and_not_blamed_on_a_class(classifier):
    call = make_conversation()
    call[1, slice_seconds(16, 23)] = make_white_noise(7, -15)
    verdict = classifier.classify(call, RATE)
    assert list_findings(verdict) == [("static", 1)]
    assert_edges(verdict.findings[0], 16, 23)


def test_static_from_random_payload_is_not_one_way_audio(classifier):
    payload = np.random.default_rng(0).bytes(40 * 8_000)
    call = np.stack([make_conversation()[0], load_channel(payload, format="ulaw")])
    verdict = classifier.classify(call, RATE)
    assert list_findings(verdict) == [("static", 1)]
    assert verdict.findings[0].measurements["level_dbfs"] == pytest.approx(-10, abs=2.5)


def test_static_from_ulaw_decoded_as_alaw_is_found(classifier):
    payload = encode_wav(make_conversation()[0], 8_000, "ULAW", "RAW")
    get_finding(classifier.classify(payload, format="alaw"), "static", 0)


@pytest.mark.parametrize("noise_dbfs", [-24, -30, -40])
def test_static_beneath_audible_speech_is_background_noise(classifier, noise_dbfs):
    leg = make_conversation()[0] + make_white_noise(40, noise_dbfs)
    assert list_findings(classifier.classify(leg, RATE)) == [("background_noise", 0)]


def test_static_of_quiet_white_noise_is_found(classifier):
    call = make_conversation()
    call[1, slice_seconds(20, 25)] = make_white_noise(5, -29)
    assert_edges(get_finding(classifier.classify(call, RATE), "static", 1), 20, 25)


def test_static_with_speech_as_loud_as_noise_is_background_noise(classifier):
    speech = make_speech(8)
    noise = make_white_noise(8, 20 * np.log10(speech.std()) + 1)
    verdict = classifier.classify(speech + noise, RATE)
    assert list_findings(verdict) == [("background_noise", 0)]
