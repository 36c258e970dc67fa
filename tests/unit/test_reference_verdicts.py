"""The bundled models give the verdicts in tests/reference."""

import numpy as np
import pytest
import soundfile

from callgrade import Classifier
from tests.helpers.paths import EXAMPLES
from tests.helpers.reference import (
    REFERENCE_DIRECTORY,
    RELEASE_DIRECTORY,
    assert_contains,
    read_json,
)
from tests.helpers.signals import RATE

EXPECTED_VERDICTS = read_json(REFERENCE_DIRECTORY / "verdicts.json")
# Processors round a matrix product differently, which moves a probability's last digits.
TOLERANCE = 1e-3


def join_examples(names):
    """Concatenates example clips. The name `silence` stands for 25 s of zeros."""
    silence = np.zeros(25 * RATE, np.int16)
    return np.concatenate(
        [
            silence if name == "silence" else soundfile.read(EXAMPLES / f"{name}.wav", dtype="h")[0]
            for name in names
        ]
    )


def make_long_call():
    first = ["clean"] * 12 + ["silence"] + ["choppy"] * 4 + ["clean"] * 9 + ["quiet"] * 3
    second = ["silence"] + ["clean"] * 6 + ["noisy"] * 3 + ["silence"] * 2 + ["reverberant"]
    channels = [join_examples(first * 3), join_examples(second * 5)]
    sample_count = min(map(len, channels))
    return np.stack([channel[:sample_count] for channel in channels])


@pytest.mark.parametrize("case", EXPECTED_VERDICTS)
def test_classify_gives_the_reference_verdict(case):
    model, name = case.split("/")
    if name == "long_call":
        verdict = Classifier(model).classify(make_long_call(), RATE)
    else:
        directory = REFERENCE_DIRECTORY if name == "capture.pcap" else EXAMPLES
        verdict = Classifier(model).classify(directory / name)
    assert_contains(verdict.model_dump(mode="json"), EXPECTED_VERDICTS[case], TOLERANCE)


def test_a_format_1_model_gives_the_verdicts_of_the_release():
    classifier = Classifier(RELEASE_DIRECTORY / "model")
    for name, expected in read_json(RELEASE_DIRECTORY / "model_verdicts.json").items():
        verdict = classifier.classify(EXAMPLES / name)
        if name == "call.wav":
            # The release took the digital silence between the turns for the noise floor.
            for channel, snr_db in zip(expected["channels"], (37.0, 42.0), strict=True):
                channel["snr_db"] = snr_db
        assert_contains(verdict.model_dump(mode="json"), expected, TOLERANCE)
