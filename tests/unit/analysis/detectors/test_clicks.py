"""Clicks."""

import numpy as np
import pytest

from tests.helpers.conversations import (
    assert_edges,
    get_finding,
    make_conversation,
)
from tests.helpers.signals import (
    RATE,
    encode_wav,
    make_speech,
)


@pytest.mark.parametrize("first_sample", [0, 1])
def test_clicks_periodic_report_their_rate_and_edges(classifier, first_sample):
    call = make_conversation()
    call[1, 20 * RATE + first_sample : 35 * RATE : RATE // 4] += 0.4
    finding = get_finding(classifier.classify(call, RATE), "clicks", 1)
    assert_edges(finding, 20, 35)
    assert finding.measurements["rate_per_s"] == pytest.approx(4, abs=1)


@pytest.mark.parametrize("rate_per_s", [2, 25])
def test_clicks_random_under_continuous_speech_are_found(classifier, rate_per_s):
    speech, rng = make_speech(12), np.random.default_rng(0)
    speech[rng.integers(len(speech), size=12 * rate_per_s)] += 0.5
    get_finding(classifier.classify(encode_wav(speech, 8_000, "ULAW")), "clicks", 0)


def test_clicks_rare_or_faint_are_not_reported(classifier):
    call = make_conversation()
    call[0, :: 7 * RATE] += 0.4
    call[1, :: RATE // 4] += 0.005
    assert classifier.classify(call, RATE).findings == []


def test_clicks_in_one_second_at_hang_up_are_not_reported(classifier):
    call = make_conversation()
    call[0, 39 * RATE :: RATE // 6] += 0.4
    assert classifier.classify(call, RATE).findings == []
