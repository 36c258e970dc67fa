"""The classifier on audio that only the training package can synthesize."""

import pytest

from callgrade_training.synthesis.generators import music
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.transforms import codecs
from tests.helpers.signals import RATE, make_speech, mute_packets
from tests.helpers.verdicts import assert_ignored_as_non_speech


@pytest.mark.parametrize("condition", codecs.TEST_CODEC_CONDITIONS)
def test_classify_codec_condition_neither_adds_nor_hides_impairment(classifier, condition):
    transmit, speech = codecs.TEST_CODEC_CONDITIONS[condition], make_speech(8, "john")
    assert classifier.classify(transmit(speech), RATE).label == "no_impairment"
    assert classifier.classify(transmit(mute_packets(speech)), RATE).label == "speech_distortion"


def test_classify_music_is_ignored(classifier):
    assert_ignored_as_non_speech(
        classifier, music.synthesize_music(ParameterSampler(3), 20 * RATE) / 20
    )
