"""Signal-processing functions that the generators and transforms share."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

from callgrade.audio.speech_level import LEVEL_HOP_SAMPLES, measure_speech_level
from callgrade.audio.types import SAMPLE_RATE, Flags, Samples
from callgrade_training.synthesis.parameter_sampler import ParameterSampler

SAMPLES_PER_MS = SAMPLE_RATE // 1000
Band = tuple[float, float]
"""The lower and upper edge of a pass band, in Hz."""
TELEPHONE_BAND = (300.0, 3400.0)


def convert_db_to_gain(gain_db: float) -> float:
    """Returns the amplitude factor for `gain_db`."""
    return float(10 ** (gain_db / 20))


def compute_rms(samples: Samples) -> float:
    """Returns the root mean square, plus 1e-9 so that it is safe to divide by."""
    return float(np.sqrt(np.mean(samples**2))) + 1e-9


def normalize_speech_level(samples: Samples, level_dbfs: float) -> Samples:
    """Scales `samples` to the active speech level `level_dbfs` (ITU-T P.56)."""
    return samples * convert_db_to_gain(level_dbfs - measure_speech_level(samples))


def detect_activity(speech: Samples, range_db: float = 30) -> Flags:
    """Flags each sample of clean speech whose level is within `range_db` of the maximum.

    Levels are measured every 10 ms, over the 20 ms around the start of each hop.
    """
    squares = np.square(np.pad(speech, LEVEL_HOP_SAMPLES), dtype=np.float32)
    powers = sliding_window_view(squares, 2 * LEVEL_HOP_SAMPLES)[::LEVEL_HOP_SAMPLES].mean(axis=1)
    levels_db = 10 * np.log10(np.maximum(powers, 1e-10))
    is_active = levels_db - levels_db.max() > -range_db
    return np.repeat(is_active, LEVEL_HOP_SAMPLES)[: len(speech)]


def smooth_gate(is_open: Flags, ramp_samples: int) -> Samples:
    """Converts a flag for each sample to a gain from 0 to 1, with linear ramps."""
    gains: Samples = ndimage.uniform_filter1d(is_open.astype(np.float32), max(ramp_samples, 1))
    return gains


def fade_ends(samples: Samples, ramp_samples: int = 15 * SAMPLES_PER_MS) -> Samples:
    """Fades both ends linearly, so that a cut does not sound like an impairment."""
    ramp = np.linspace(0, 1, min(ramp_samples, len(samples) // 2), dtype=np.float32)
    faded = samples.copy()
    faded[: len(ramp)] *= ramp
    faded[len(faded) - len(ramp) :] *= ramp[::-1]
    return faded


def convolve(samples: Samples, impulse_response: Samples) -> Samples:
    """Returns the convolution, truncated to the length of `samples`."""
    filtered: Samples = signal.oaconvolve(samples, impulse_response)[: len(samples)]
    return filtered.astype(np.float32)


def apply_band_pass(samples: Samples, band: Band, order: int = 4) -> Samples:
    """Applies a causal Butterworth band-pass filter."""
    filtered: Samples = signal.sosfilt(_build_band_pass(band, order), samples).astype(np.float32)
    return filtered


@lru_cache(maxsize=256)
def _build_band_pass(band: Band, order: int) -> NDArray[np.float64]:
    sections: NDArray[np.float64]
    sections = signal.butter(order, band, "bandpass", fs=SAMPLE_RATE, output="sos")
    return sections


def apply_random_equalizer(
    samples: Samples, sampler: ParameterSampler, deviation_db: float, tilt_db: float = 0
) -> Samples:
    """Applies a smooth random frequency response with minimum phase, as a microphone has.

    Args:
        samples: The input.
        sampler: The source of randomness.
        deviation_db: The standard deviation of the gain at nine frequencies from 60 Hz to 8 kHz.
        tilt_db: The slope that is added, in dB per octave.
    """
    knots_hz = np.geomspace(60, 8000, 9)
    knot_gains_db = sampler.rng.normal(0, deviation_db, len(knots_hz))
    knot_gains_db += tilt_db * np.log2(knots_hz / 1000)
    frequencies_hz = np.maximum(fft.rfftfreq(512, 1 / SAMPLE_RATE), 1)
    gains_db = np.interp(np.log(frequencies_hz), np.log(knots_hz), knot_gains_db)
    cepstrum = fft.irfft(gains_db * np.log(10) / 20)
    cepstrum[1:256] *= 2  # folding the cepstrum gives the minimum-phase filter
    cepstrum[257:] = 0
    return convolve(samples, fft.irfft(np.exp(fft.rfft(cepstrum)))[:256].astype(np.float32))
