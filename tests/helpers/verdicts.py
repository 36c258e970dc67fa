"""Assertions on verdicts that unit and integration tests share."""

import numpy as np
import pytest

from tests.helpers.signals import RATE, make_speech


def assert_ignored_as_non_speech(classifier, samples):
    """Asserts that `samples` get no label alone, and change nothing around speech."""
    verdict = classifier.classify(samples, RATE)
    assert (verdict.status, verdict.label, verdict.confidence) == ("no_speech", None, None)
    assert verdict.probabilities is None

    verdict = classifier.classify(np.concatenate([samples, make_speech(8), samples]), RATE)
    channel, start_s = verdict.channels[0], len(samples) / RATE
    assert verdict.label == "no_impairment"
    assert channel.speech_s == pytest.approx(8, abs=1.2)
    assert channel.speech_level_dbfs == pytest.approx(-24, abs=1)
    interval_s = (channel.segments[0].start_s, channel.segments[-1].end_s)
    assert interval_s == pytest.approx((start_s, start_s + 8), abs=1)
