"""The front ends against librosa, or against known signals where it has no such feature."""

import librosa
import numpy as np
import pytest
import torch

from callgrade_training.networks import waveform_features
from callgrade_training.networks.mlp import FEATURE_NAMES, STFT_FEATURE_NAMES, EngineeredFeatures
from callgrade_training.networks.spectrum import DECIMATED_BINS, LogMel, Spectrum, split_into_hops
from tests.helpers.signals import RATE, make_silence, make_speech, make_tone, make_white_noise

SPEECH = make_speech(3) + make_white_noise(3, -60)
HANN_WINDOW = np.sin(np.pi * (np.arange(320) + 0.5) / 320) ** 2


def split_hops(samples):
    return split_into_hops(torch.from_numpy(samples)[None])


def compute_librosa_magnitudes(n_fft=320):
    """Returns the STFT magnitudes. Only the first STFT frame differs from ours, by its padding."""
    return np.abs(
        librosa.stft(SPEECH, n_fft=n_fft, hop_length=160, win_length=320, window=HANN_WINDOW)
    )


def compute_log_mel(band_count, n_fft, bins):
    real, imaginary = Spectrum(n_fft, bins)(split_hops(SPEECH))
    return LogMel(band_count, n_fft, bins)(real**2 + imaginary**2)[0]


def compute_stft_features(samples):
    features = EngineeredFeatures(15).compute_stft_features(split_hops(samples))[0].numpy()
    return dict(zip(STFT_FEATURE_NAMES, features, strict=True))


def compute_window_features(samples):
    features = EngineeredFeatures(15)(torch.from_numpy(samples)[None])[0, :, 0, 7].numpy()
    return dict(zip(FEATURE_NAMES, features, strict=True))


@pytest.mark.parametrize(("band_count", "n_fft"), [(64, 320), (128, 512)])
def test_log_mel_speech_matches_librosa(band_count, n_fft):
    actual = compute_log_mel(band_count, n_fft, torch.arange(n_fft // 2 + 1))
    mel = librosa.feature.melspectrogram(
        S=compute_librosa_magnitudes(n_fft) ** 2, sr=RATE, n_mels=band_count, norm=None
    )
    np.testing.assert_allclose(actual[:, 1:], np.log(mel.clip(1e-9))[:, 1:-1], atol=0.01)


def test_log_mel_decimated_bins_preserve_low_bands_and_total_power():
    decimated, complete = (
        compute_log_mel(64, 320, bins) for bins in (DECIMATED_BINS, torch.arange(161))
    )
    np.testing.assert_allclose(decimated[:32], complete[:32], atol=1e-4)
    np.testing.assert_allclose(decimated.logsumexp(dim=1), complete.logsumexp(dim=1), atol=0.7)
    assert np.corrcoef(decimated[32:].flatten(), complete[32:].flatten())[0, 1] > 0.97


def test_stft_features_speech_match_librosa():
    actual, spectrum, feature = (
        compute_stft_features(SPEECH),
        compute_librosa_magnitudes(),
        librosa.feature,
    )
    hop = {"frame_length": 160, "hop_length": 160, "center": False}
    expected = {
        "centroid": feature.spectral_centroid(S=spectrum, sr=RATE) / 8000,
        "roll_off": feature.spectral_rolloff(S=spectrum, sr=RATE) / 8000,
        "flatness": np.log(feature.spectral_flatness(S=spectrum, amin=1e-9)),
        "energy": 2 * np.log(feature.rms(y=SPEECH, **hop)),
        "zero_crossings": feature.zero_crossing_rate(SPEECH, **hop) * 160 / 159,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name][1:], values[0, 1:300], atol=2e-3, err_msg=name)


def test_stft_features_flux_follows_pitch_and_dynamics_follows_level():
    steady = make_tone(1, 1000)
    features = compute_stft_features(np.concatenate([steady, make_tone(1, 3000)]))
    assert features["flux"][5:95].max() < 1e-3 < 0.3 < features["flux"][100]
    cycle = np.tile(make_white_noise(0.01, -20), 100)
    decaying = compute_stft_features(cycle * np.exp(np.arange(RATE, dtype="f") / 160 * -0.02))
    assert decaying["dynamics"][5:] == pytest.approx(0.04, abs=1e-3)
    assert decaying["flux"][5:].max() < 1e-3


def test_energy_entropy_is_maximal_for_a_tone_and_zero_for_clicks():
    clicks = make_silence(1)
    clicks[::160] = 0.5
    assert compute_stft_features(make_tone(1, 800))["energy_entropy"] == pytest.approx(
        np.log(8), abs=1e-3
    )
    assert compute_stft_features(clicks)["energy_entropy"] == pytest.approx(0, abs=1e-3)


def test_engineered_features_full_window_match_the_stft_statistics():
    actual, frames = compute_window_features(SPEECH), compute_stft_features(SPEECH)
    assert len(actual) == 18
    for name, values in frames.items():
        assert actual[f"{name}_mean"] == pytest.approx(values.mean(), rel=1e-3)
        assert actual[f"{name}_variance"] == pytest.approx(values.var(), rel=1e-2)
    loud_then_soft = np.concatenate([make_tone(1.5, 800), make_tone(1.5, 800) / 100])
    assert compute_window_features(loud_then_soft)["snr"] == pytest.approx(
        np.log(10_001 / 2), abs=0.01
    )
    assert compute_window_features(make_white_noise(3, -20).clip(-0.1, 0.1))[
        "clipping"
    ] == pytest.approx(0.33, abs=0.02)
    assert actual["clipping"] < 0.005


def test_phase_features_deleted_packet_lowers_steadiness():
    spliced = np.delete(make_tone(1.02, 525), range(8000, 8320))  # half a cycle is lost
    real, imaginary = Spectrum()(split_hops(spliced))
    steadiness = waveform_features.compute_phase_features(real, imaginary, real**2 + imaginary**2)[
        1
    ][0, 8]
    assert steadiness[5:49].min() > 0.99
    assert steadiness[49:54].min() < 0
