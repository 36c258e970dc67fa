"""Whole calls through `Classifier.classify`: channels, segments, and audio without speech."""

import tracemalloc

import numpy as np
import pytest

from callgrade import Classifier
from callgrade.audio.types import FRAME_SAMPLES
from callgrade.model_bundle import BUNDLED_MODEL_NAMES
from tests.helpers.paths import EXAMPLE_LABELS, EXAMPLES
from tests.helpers.signals import (
    RATE,
    encode_wav,
    make_silence,
    make_speech,
    make_tone,
    make_white_noise,
    mute_packets,
)
from tests.helpers.verdicts import assert_ignored_as_non_speech

NON_SPEECH = {
    "silence": make_silence(10),
    "ringback": np.tile(np.concatenate([make_tone(2, 440, 480), make_silence(4)]), 3),
    "dtmf": np.tile(
        np.concatenate([make_tone(0.1, 697, 1209), make_silence(0.1), make_tone(0.1, 852, 1477)]),
        20,
    ),
    "noise": make_white_noise(10, -20),
}
MISCLASSIFIED_EXAMPLES = {("mlp", "call.wav"): "mlp's 18 features do not detect this distortion"}
MISSES_NOISE_UNDER_CHOPPINESS = pytest.mark.xfail(
    strict=True, reason="cnn2d misses background noise when every 8th packet is muted"
)


def list_impaired_segments(verdict):
    return [segment for segment in verdict.channels[0].segments if segment.label != "no_impairment"]


@pytest.mark.parametrize("name", EXAMPLE_LABELS)
@pytest.mark.parametrize("model", BUNDLED_MODEL_NAMES)
def test_classify_example_returns_its_label(request, model, name):
    verdict = Classifier(model).classify(EXAMPLES / name)
    assert verdict.model.startswith(f"{model}-")
    assert sum(verdict.probabilities.values()) == pytest.approx(1, abs=1e-9)
    assert verdict.confidence == max(verdict.probabilities.values())
    if reason := MISCLASSIFIED_EXAMPLES.get((model, name)):
        request.applymarker(pytest.mark.xfail(strict=True, reason=reason))
    assert verdict.label == EXAMPLE_LABELS[name]


def test_classify_two_channels_returns_prediction_of_worst(classifier):
    verdict = classifier.classify(EXAMPLES / "call.wav")
    assert [channel.label for channel in verdict.channels] == ["no_impairment", "speech_distortion"]
    assert verdict.probabilities == verdict.channels[1].probabilities
    assert not verdict.one_way_audio


def test_classify_one_silent_channel_reports_one_way_audio(classifier):
    verdict = classifier.classify(np.stack([make_white_noise(6, -65), make_speech(6)]), RATE)
    assert [channel.status for channel in verdict.channels] == ["no_speech", "ok"]
    assert verdict.one_way_audio
    assert verdict.label == "no_impairment"


@pytest.mark.parametrize("mute_period", [16, pytest.param(8, marks=MISSES_NOISE_UNDER_CHOPPINESS)])
def test_classify_noise_and_choppiness_reports_both(classifier, mute_period):
    samples = mute_packets(make_speech(8) + make_white_noise(8, -36), every=mute_period)
    impairments = classifier.classify(samples, RATE).channels[0].impairments
    detected = {label for label, probability in impairments.items() if probability > 0.5}
    assert detected == {"background_noise", "speech_distortion"}


@pytest.mark.parametrize("name", NON_SPEECH)
def test_classify_non_speech_is_ignored(classifier, name):
    assert_ignored_as_non_speech(classifier, NON_SPEECH[name])


@pytest.mark.parametrize(
    "sample_count", [1, 100, FRAME_SAMPLES - 1, FRAME_SAMPLES, 2 * FRAME_SAMPLES + 7]
)
def test_classify_under_three_frames_returns_no_speech(classifier, sample_count):
    assert classifier.classify(make_speech(2)[:sample_count], RATE).status == "no_speech"


@pytest.mark.parametrize("duration_s", [1, 2])
def test_classify_short_clip_returns_label(classifier, duration_s):
    assert classifier.classify(make_speech(duration_s, "john"), RATE).status == "ok"


def test_classify_choppy_interval_in_long_call_sets_label_and_segment(classifier):
    samples = make_speech(600)
    clean_verdict = classifier.classify(samples, RATE)
    assert (clean_verdict.label, list_impaired_segments(clean_verdict)) == ("no_impairment", [])

    interval = slice(311 * RATE, 331 * RATE)
    samples[interval] = mute_packets(samples[interval], every=12)
    verdict = classifier.classify(samples, RATE)
    [segment] = list_impaired_segments(verdict)
    assert verdict.label == segment.label == "speech_distortion"
    assert (segment.start_s, segment.end_s) == pytest.approx((311, 331), abs=1.5)


@pytest.mark.parametrize(
    ("label", "turn"),
    [
        ("low_volume", make_speech(6, "john", -46)),
        ("background_noise", make_speech(6, "john") + make_white_noise(6, -34)),
    ],
    ids=["quiet", "noisy"],
)
def test_classify_mono_mix_segments_turns_of_impaired_talker(classifier, label, turn):
    verdict = classifier.classify(np.concatenate([make_speech(6), turn] * 3), RATE)
    segments = list_impaired_segments(verdict)
    assert [segment.label for segment in segments] == [label] * 3
    boundaries = [time_s for segment in segments for time_s in (segment.start_s, segment.end_s)]
    assert boundaries == pytest.approx([6, 12, 18, 24, 30, 36], abs=1.2)


def test_classify_long_call_does_not_need_more_memory(classifier, tmp_path):
    peak_bytes = []
    for minutes in (2, 12):
        path = tmp_path / f"{minutes}.wav"
        path.write_bytes(encode_wav(make_speech(60 * minutes), 8_000, "ULAW"))
        tracemalloc.start()
        classifier.classify(path)
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[1] < 1.5 * peak_bytes[0]
