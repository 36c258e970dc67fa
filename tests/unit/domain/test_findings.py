"""Findings in verdicts: their order, the learned classes, stored verdicts and joined files."""

import numpy as np
import pytest

from callgrade import Verdict
from callgrade.domain.findings import (
    FINDING_CATALOG,
    Finding,
    FindingType,
    TimeInterval,
    get_finding_definition,
    sort_findings,
)
from tests.helpers.conversations import (
    assert_edges,
    list_findings,
    make_conversation,
    make_echo,
    slice_seconds,
)
from tests.helpers.paths import EXAMPLES
from tests.helpers.signals import (
    RATE,
    encode_wav,
    make_silence,
    make_speech,
    make_white_noise,
)


def make_finding(finding_type, confidence=0.9, end_s=1):
    intervals = [TimeInterval(start_s=0, end_s=end_s)]
    return Finding(type=finding_type, channel=0, confidence=confidence, intervals=intervals)


def load_without_findings(verdict):
    return Verdict.model_validate_json(verdict.model_dump_json(exclude={"findings"}))


def test_catalog_for_every_type_has_title_and_advice():
    assert list(FINDING_CATALOG) == list(FindingType)
    assert all(definition.title and definition.advice for definition in FINDING_CATALOG.values())
    assert get_finding_definition("robot_voice").title == "Robot voice"


def test_sort_findings_orders_by_ambiguity_type_and_duration():
    expected = [
        make_finding("dropout", end_s=3),
        make_finding("dropout"),
        make_finding("hum"),
        make_finding("robot_voice"),
        make_finding("one_way_audio", confidence=0.6),
    ]
    assert sort_findings(expected[::-1]) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("clean.wav", []),
        ("noisy.wav", [("background_noise", 0)]),
        ("reverberant.wav", [("reverberation", 0)]),
        ("quiet.wav", [("low_volume", 0)]),
        ("call.wav", [("speech_distortion", 1)]),
    ],
)
def test_verdict_stored_without_findings_gets_learned_findings(classifier, name, expected):
    verdict = classifier.classify(EXAMPLES / name)
    assert list_findings(verdict) == expected
    assert load_without_findings(verdict).findings == verdict.findings


def test_verdict_stored_with_silent_leg_gets_one_way_finding(classifier):
    verdict = classifier.classify(np.stack([make_speech(6), make_silence(6)]), RATE)
    assert list_findings(load_without_findings(verdict)) == [("one_way_audio", 1)]


@pytest.mark.parametrize("findings", [[], [make_finding("robot_voice")]])
def test_verdict_stored_with_findings_keeps_them(classifier, findings):
    verdict = classifier.classify(EXAMPLES / "noisy.wav").model_copy(update={"findings": findings})
    assert Verdict.model_validate_json(verdict.model_dump_json()).findings == findings


def test_segment_too_short_for_label_is_a_finding(classifier):
    speech = make_speech(90)
    speech[slice_seconds(40, 55)] *= 10 ** (-26 / 20)
    verdict = classifier.classify(speech, RATE)
    assert (verdict.label, list_findings(verdict)) == ("no_impairment", [("low_volume", 0)])
    assert_edges(verdict.findings[0], 40, 55)


def test_quiet_aside_of_three_seconds_is_neither_segment_nor_finding(classifier):
    speech = make_speech(30)
    speech[slice_seconds(10, 13)] *= 10 ** (-22 / 20)
    verdict = classifier.classify(speech, RATE)
    assert verdict.findings == []
    assert {segment.label for segment in verdict.channels[0].segments} == {"no_impairment"}


@pytest.mark.parametrize("subtype", ["PCM_16", "ALAW"])
def test_snr_with_digital_silence_beside_speech_is_unchanged(classifier, subtype):
    speech = make_speech(8) + make_white_noise(8, -51)
    padded = np.concatenate([make_silence(2), speech, make_silence(2)])
    expected, actual = (
        classifier.classify(encode_wav(samples, 8_000, subtype)).channels[0].snr_db
        for samples in (speech, padded)
    )
    assert actual == pytest.approx(expected, abs=1)


def test_from_files_renumbers_channels_and_findings(classifier):
    call = make_conversation()
    call[1] += make_echo(call[0], 200, -12)
    files = [classifier.classify(EXAMPLES / "noisy.wav"), classifier.classify(call, RATE)]
    verdict = Verdict.from_files(files)
    assert [channel.channel for channel in verdict.channels] == [0, 1, 2]
    assert list_findings(verdict) == [("echo", 2), ("background_noise", 0)]
    assert verdict.findings[0].measurements["source_channel"] == 1
    assert not verdict.one_way_audio


def test_from_files_with_leg_without_speech_reports_one_way_audio(classifier):
    files = [classifier.classify(samples, RATE) for samples in (make_speech(6), make_silence(6))]
    verdict = Verdict.from_files(files)
    assert list_findings(verdict) == [("one_way_audio", 1)]
    assert verdict.one_way_audio
