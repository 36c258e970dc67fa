"""Clipping at and below full scale."""

import numpy as np
import pytest

from tests.helpers.conversations import (
    assert_edges,
    find_loudest_time_s,
    get_finding,
    make_conversation,
    slice_seconds,
)
from tests.helpers.signals import (
    RATE,
    encode_wav,
    make_speech,
    make_white_noise,
)


@pytest.mark.parametrize("subtype", ["PCM_16", "ULAW", "GSM610"])
@pytest.mark.parametrize("ceiling_dbfs", [-1, -20])
def test_clipping_attenuated_and_coded_reports_its_ceiling(classifier, subtype, ceiling_dbfs):
    clipped = make_speech(10, "john", dbfs=3).clip(-1, 1) * 10 ** (ceiling_dbfs / 20)
    finding = get_finding(classifier.classify(encode_wav(clipped, 8_000, subtype)), "clipping", 0)
    assert finding.measurements["ceiling_dbfs"] == pytest.approx(ceiling_dbfs, abs=2.5)


def test_clipping_in_one_turn_reports_its_edges_and_fraction(classifier):
    call = make_conversation()
    turn = call[1, slice_seconds(15, 19.5)]
    expected_fraction = np.mean(np.abs(turn) > 0.06)
    turn[:] = (turn / 0.06).clip(-1, 1) * 0.2
    finding = get_finding(classifier.classify(call, RATE), "clipping", 1)
    assert_edges(finding, 15, 19.5)
    assert finding.measurements["clipped_fraction"] == pytest.approx(expected_fraction, abs=0.1)


def test_clipping_of_rare_peaks_is_not_reported(classifier):
    speech = make_speech(10)
    ceiling = np.quantile(np.abs(speech), 0.999)
    assert classifier.classify(speech.clip(-ceiling, ceiling), RATE).findings == []


def test_clipping_interval_includes_final_short_sound(classifier):
    leg = make_conversation()[0]
    vowel_s = find_loudest_time_s(leg, 0, 4)
    leg[slice_seconds(38, 38.15)] = leg[slice_seconds(vowel_s - 0.075, vowel_s + 0.075)]
    verdict = classifier.classify(leg.clip(-0.06, 0.06), RATE)
    assert_edges(get_finding(verdict, "clipping", 0), 0, 38.15)


def test_clipping_with_static_elsewhere_on_channel_reports_both(classifier):
    leg = make_conversation()[0].clip(-0.06, 0.06)
    leg[slice_seconds(16, 19)] = make_white_noise(3, -15)
    verdict = classifier.classify(leg, RATE)
    assert_edges(get_finding(verdict, "static", 0), 16, 19)
    assert_edges(get_finding(verdict, "clipping", 0), 0, 34.5)
