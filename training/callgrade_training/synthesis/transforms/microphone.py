"""Simulates the sender's device. These effects are not impairments, so every label gets them."""

import numpy as np
from scipy import ndimage

from callgrade.audio.speech_level import LEVEL_HOP_SAMPLES, measure_blocks
from callgrade.audio.types import SAMPLE_RATE, Flags, Samples
from callgrade_training.synthesis import dsp
from callgrade_training.synthesis.dsp import SAMPLES_PER_MS
from callgrade_training.synthesis.generators.noise import synthesize_colored_noise
from callgrade_training.synthesis.parameter_sampler import ParameterSampler

LEVEL_HOPS_PER_S = SAMPLE_RATE // LEVEL_HOP_SAMPLES


def sample_band(sampler: ParameterSampler) -> dsp.Band:
    """Returns the pass band of the microphone and the transmission path."""
    if sampler.sample_bernoulli("telephone_band", 0.25):
        return sampler.sample_choice("band", [dsp.TELEPHONE_BAND, (200.0, 3600.0), (400.0, 3200.0)])
    low_hz = sampler.sample_unrecorded([20.0, 20.0, 50.0, 80.0, 120.0, 200.0])
    high_hz = sampler.sample_unrecorded([5500.0, 7000.0, 7600.0, 7950.0, 7950.0])
    return sampler.record_parameter("band", (low_hz, high_hz))


def apply_microphone_response(samples: Samples, sampler: ParameterSampler) -> Samples:
    """Applies a random polarity and, usually, a random frequency response."""
    if sampler.sample_bernoulli("equalised", 0.7):
        tilt_db = sampler.sample_uniform("tilt_db", -2, 3.5)
        samples = dsp.apply_random_equalizer(samples, sampler, 3, tilt_db)
    return samples if sampler.rng.random() < 0.5 else -samples


def apply_automatic_gain(samples: Samples, sampler: ParameterSampler) -> Samples:
    """Compresses the dynamic range, with a random time constant and ratio."""
    power = measure_blocks(dsp.normalize_speech_level(samples, 0))[:, 0]
    window_s = sampler.sample_choice("agc_s", [0.06, 0.1, 0.2, 0.5, 1.5])
    window_hops = round(window_s * LEVEL_HOPS_PER_S)
    peak_power = ndimage.maximum_filter1d(power, window_hops // 2)
    envelope = ndimage.uniform_filter1d(peak_power, window_hops)
    hop_gains = np.clip(np.maximum(envelope, 1e-6) ** -sampler.rng.uniform(0.15, 0.45), 0.25, 2.5)
    hop_centers = (np.arange(len(hop_gains)) + 0.5) * LEVEL_HOP_SAMPLES
    gains = np.interp(np.arange(len(samples)), hop_centers, hop_gains)
    return samples * np.asarray(gains, np.float32)


def suppress_silence(samples: Samples, is_active: Flags, sampler: ParameterSampler) -> Samples:
    """Replaces pauses with comfort noise or zeros. `is_active` flags each sample of speech."""
    hangover_ms = int(sampler.sample_uniform("hangover_s", 0.06, 0.3) * 1000)
    hangover_samples = hangover_ms * SAMPLES_PER_MS
    origin = hangover_samples // 2 - 20 * SAMPLES_PER_MS  # the gate opens 20 ms before speech
    is_sent = ndimage.maximum_filter1d(is_active, hangover_samples, origin=origin)
    gate = dsp.smooth_gate(is_sent, sampler.sample_unrecorded([0, 2, 10]) * SAMPLES_PER_MS)
    comfort_noise = np.zeros_like(samples)
    if sampler.sample_bernoulli("comfort_noise", 0.6):
        comfort_noise = synthesize_colored_noise(sampler, len(samples))
        gain = dsp.convert_db_to_gain(-sampler.rng.uniform(30, 50))
        comfort_noise *= dsp.compute_rms(samples) / dsp.compute_rms(comfort_noise) * gain
    return samples * gate + comfort_noise * (1 - gate)
