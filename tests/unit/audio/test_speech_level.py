import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

from callgrade.audio.speech_level import StreamingLevelMeter, measure_blocks, measure_speech_level
from tests.helpers.signals import RATE, make_silence, make_speech, make_tone, make_white_noise


def compute_reference_level(samples):
    """Returns the level by a literal, sample-by-sample implementation of P.56 method B."""
    decay = np.exp(-1 / (RATE * 0.03))
    envelope = np.abs(samples.astype(float))
    for _ in range(2):
        envelope = signal.lfilter([1 - decay], [1, -decay], envelope)
    held_envelope = ndimage.maximum_filter1d(envelope, 3201, origin=1600, mode="constant")
    thresholds = 2.0 ** np.arange(-15, 0, 0.25)
    counts = np.array([np.sum(held_envelope >= threshold) for threshold in thresholds]).clip(min=1)
    levels = 10 * np.log10(np.sum(samples.astype(float) ** 2) / counts)
    margins = levels - 20 * np.log10(thresholds)
    index = np.argmax(margins <= 15.9)
    return np.interp(15.9, margins[[index, index - 1]], levels[[index, index - 1]])


@given(st.floats(-60, -12), st.floats(0, 10), st.sampled_from(["ljspeech", "john", "cori"]))
def test_measure_speech_level_matches_p56_reference(dbfs, pause_s, voice):
    speech = np.concatenate(
        [make_speech(3, voice, dbfs), make_silence(pause_s), make_speech(2, voice, dbfs, start=7)]
    )
    assert measure_speech_level(speech) == pytest.approx(compute_reference_level(speech), abs=0.15)


def test_measure_speech_level_full_scale_sine_is_minus_3_db():
    assert measure_speech_level(make_tone(10, 1000, amplitude=1)) == pytest.approx(-3.01, abs=0.1)


def test_classify_dc_offset_does_not_raise_level(classifier):
    assert classifier.classify(make_speech(5, dbfs=-45) + 0.05, RATE).label == "low_volume"


@pytest.mark.parametrize("dbfs", [-55, -40, -36.1, -33.9, -25])
def test_classify_low_volume_follows_level(classifier, dbfs):
    channel = classifier.classify(make_speech(8, dbfs=dbfs), RATE).channels[0]
    assert channel.speech_level_dbfs == pytest.approx(dbfs, abs=0.5)
    assert (
        (channel.impairments["low_volume"] > 0.5) == (dbfs < -35) == (channel.label == "low_volume")
    )


@pytest.mark.parametrize("snr_db", [0, 10, 20, 30])
def test_classify_stationary_noise_gives_its_snr(classifier, snr_db):
    channel = classifier.classify(
        make_speech(15) + make_white_noise(15, -24 - snr_db), RATE
    ).channels[0]
    assert channel.snr_db == pytest.approx(snr_db, abs=2)


def test_streaming_level_meter_removes_dc_offset_of_each_window():
    frames = make_speech(80, dbfs=-45).reshape(400, -1)
    shifted = frames + np.repeat([0.05, -0.02], 200).astype(np.float32)[:, None]
    meter = StreamingLevelMeter()
    for part in np.split(shifted[:390], [1, 7, 250]):
        meter.process_frames(part)
    power = meter.get_level_blocks(shifted[390:], np.arange(400))[:, 0]
    expected = np.concatenate([measure_blocks(window)[:, 0] for window in np.split(frames, 2)])
    np.testing.assert_allclose(power, expected, rtol=1e-3, atol=1e-8)
