"""What an ordinary call holds gets no measured finding."""

import numpy as np
import pytest

from callgrade.domain.labels import IMPAIRMENT_LABELS
from tests.helpers.conversations import (
    apply_band_pass,
    list_findings,
    make_conversation,
    make_melody,
    slice_seconds,
)
from tests.helpers.signals import (
    RATE,
    encode_wav,
    make_silence,
    make_speech,
    make_tone,
    make_white_noise,
)


def list_measured_findings(verdict):
    return [item for item in list_findings(verdict) if item[0] not in IMPAIRMENT_LABELS]


def apply_gate(samples, threshold_dbfs, hangover_packets):
    """Replaces 20 ms packets by digital silence, as a noise gate or silence suppression does."""
    packets = samples.reshape(-1, RATE // 50)
    is_loud = packets.std(axis=1) > 10 ** (threshold_dbfs / 20)
    is_open = np.convolve(is_loud, np.ones(hangover_packets + 1))[: len(is_loud)] > 0
    return (packets * is_open[:, None]).ravel()


@pytest.mark.parametrize("voice", ["ljspeech", "john", "cori"])
@pytest.mark.parametrize("subtype", ["PCM_16", "ULAW", "ALAW", "GSM610"])
def test_synthetic_voice_on_telephone_line_has_no_findings(classifier, voice, subtype):
    speech = apply_band_pass(make_speech(25, voice), 300, 3400)
    assert classifier.classify(encode_wav(speech, 8_000, subtype)).findings == []


@pytest.mark.parametrize(
    ("threshold_dbfs", "hangover_packets"), [(-55, 0), (-45, 0), (-45, 3), (-40, 10)]
)
def test_noise_gate_has_no_measured_findings(classifier, threshold_dbfs, hangover_packets):
    call = np.stack(
        [apply_gate(leg, threshold_dbfs, hangover_packets) for leg in make_conversation()]
    )
    assert list_measured_findings(classifier.classify(call, RATE)) == []


@pytest.mark.parametrize("has_noise_floor", [True, False])
@pytest.mark.parametrize(
    ("frequencies_hz", "on_s", "off_s"),
    [
        ((697, 1209), 0.1, 0.1),
        ((941, 1477), 0.06, 0.4),
        ((1400,), 0.2, 1.5),
        ((440, 480), 2, 1),
        ((400, 450), 0.4, 0.4),
        ((425,), 1, 1),
    ],
    ids=["dtmf", "short_dtmf", "beep", "ringback", "uk_ringback", "european_ringback"],
)
def test_tones_beside_speech_have_no_measured_findings(
    classifier, frequencies_hz, on_s, off_s, has_noise_floor
):
    cycle = np.concatenate([make_tone(on_s, *frequencies_hz, amplitude=0.2), make_silence(off_s)])
    call = make_conversation(has_noise_floor=has_noise_floor)
    for start_s in (4.5, 14.5, 24.5):
        call[0, slice_seconds(start_s, start_s + 5.5)] += np.concatenate(
            [np.tile(cycle, int(5.4 / (on_s + off_s))), make_silence(6)]
        )[: int(5.5 * RATE)]
    assert list_measured_findings(classifier.classify(call, RATE)) == []


@pytest.mark.parametrize("seed", range(4))
def test_hold_music_that_stops_abruptly_has_no_measured_findings(classifier, seed):
    call = make_conversation()
    hold = np.stack([make_melody(20, -24, seed), make_white_noise(20, -66)])
    pause = np.zeros((2, RATE), np.float32)
    assert (
        list_measured_findings(classifier.classify(np.hstack([call, hold, pause, call]), RATE))
        == []
    )


@pytest.mark.parametrize("seed", range(4))
def test_announcements_over_music_have_no_measured_findings(classifier, seed):
    announcements = make_conversation()[0] + make_melody(40, -36, seed)
    assert list_measured_findings(classifier.classify(announcements, RATE)) == []
