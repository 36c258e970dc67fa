"""Measures, synthesizes and adjusts room impulse responses (RIRs)."""

import numpy as np
from scipy import fft

from callgrade.audio.types import SAMPLE_RATE, Samples
from callgrade_training.synthesis import dsp
from callgrade_training.synthesis.corpus import RecordingCollection
from callgrade_training.synthesis.dsp import SAMPLES_PER_MS
from callgrade_training.synthesis.parameter_sampler import ParameterSampler

DIRECT_SAMPLES = 3 * SAMPLES_PER_MS
EARLY_SAMPLES = 50 * SAMPLES_PER_MS
MIN_REVERBERANT_RT60_S = 0.3


def measure_c50(rir: Samples) -> float:
    """Returns the energy of the first 50 ms relative to the rest, in dB."""
    energy = rir.astype(np.float64) ** 2
    ratio = energy[:EARLY_SAMPLES].sum() / (energy[EARLY_SAMPLES:].sum() + 1e-12)
    return float(10 * np.log10(ratio))


def measure_rt60(rir: Samples) -> float:
    """Returns the decay time in seconds, from −5 to −25 dB of Schroeder's curve after 10 ms."""
    tail_energy = rir[10 * SAMPLES_PER_MS + 1 :].astype(np.float64) ** 2
    if not len(tail_energy):
        return 0.0
    decay_curve = np.cumsum(tail_energy[::-1])[::-1]
    start = np.count_nonzero(decay_curve > decay_curve[0] * 10**-0.5)
    stop = np.count_nonzero(decay_curve > decay_curve[0] * 10**-2.5)
    return 3 * (stop - start) / SAMPLE_RATE


def sample_recorded_rir(rirs: RecordingCollection, sampler: ParameterSampler) -> Samples:
    """Returns up to 2 s of a measured RIR, from 1 ms before its direct sound."""
    rir = rirs.sample_recording(sampler, rirs.sample_group(sampler, "room"))
    onset = int(np.argmax(np.abs(rir) > 0.3))
    start = max(onset - SAMPLES_PER_MS, 0)
    return rir[start : start + 2 * SAMPLE_RATE]


def synthesize_rir(sampler: ParameterSampler, rt60_s: float) -> Samples:
    """Returns a direct sound, then reflections of rising density whose treble decays fastest."""
    rng = sampler.rng
    sampler.record_parameter("room", "generated")
    sample_count = int(min(rt60_s, 1.5) * SAMPLE_RATE) + EARLY_SAMPLES
    times_s = np.arange(sample_count) / SAMPLE_RATE
    density = np.minimum(0.01 + (times_s / rng.uniform(0.02, 0.12)) ** 2, 1)
    reflections = sampler.sample_white_noise(sample_count) * (rng.random(sample_count) < density)
    spectrum = fft.rfft(reflections / np.sqrt(density))
    treble_fraction = np.minimum(np.linspace(0, 2, len(spectrum)), 1)
    treble = fft.irfft(spectrum * treble_fraction, sample_count)
    bass = fft.irfft(spectrum * (1 - treble_fraction), sample_count)
    decay = 10 ** (-3 * times_s / rt60_s)
    rir = bass * decay + treble * decay ** rng.uniform(1, 2.2)
    rir[: rng.integers(DIRECT_SAMPLES, 12 * SAMPLES_PER_MS)] = 0
    rir /= np.linalg.norm(rir)
    rir[0] = dsp.convert_db_to_gain(rng.uniform(-14, 4))
    return np.asarray(rir, np.float32)


def adjust_c50(rir: Samples, c50_db: float) -> Samples:
    """Returns a unit-energy RIR with the given C50, as if the talker's distance had changed."""
    rir = np.pad(rir, (0, max(2 * EARLY_SAMPLES - len(rir), 0)))
    direct_energy, early_energy, late_energy = (
        float(np.sum(part**2)) + 1e-12 for part in np.split(rir, [DIRECT_SAMPLES, EARLY_SAMPLES])
    )
    target_energy = late_energy * 10 ** (c50_db / 10)  # of the first 50 ms
    adjusted = rir.copy()
    if target_energy > early_energy + direct_energy / 30:
        adjusted[:DIRECT_SAMPLES] *= np.sqrt((target_energy - early_energy) / direct_energy)
    else:  # the early reflections alone reach the target, so they are attenuated too
        adjusted[:EARLY_SAMPLES] *= np.sqrt(target_energy / (early_energy + direct_energy))
    return adjusted / float(np.linalg.norm(adjusted))


def sample_reverberant_rir(rirs: RecordingCollection, sampler: ParameterSampler) -> Samples:
    """Returns an audibly reverberant RIR: RT60 of 0.3 s or more, and C50 below 13 dB."""
    use_recording = bool(rirs.groups) and sampler.rng.random() < 0.7
    rir = sample_recorded_rir(rirs, sampler) if use_recording else None
    if rir is None or measure_rt60(rir) < MIN_REVERBERANT_RT60_S:
        rir = synthesize_rir(sampler, MIN_REVERBERANT_RT60_S * 5 ** sampler.rng.random())
    sampler.record_parameter("rt60_s", round(measure_rt60(rir), 2))
    c50_db = measure_c50(rir)
    if not -3 < c50_db < 12.5:
        c50_db = sampler.rng.uniform(1, 12.5)
    return adjust_c50(rir, sampler.record_parameter("c50_db", round(float(c50_db), 1)))


def sample_dry_rir(
    rirs: RecordingCollection, sampler: ParameterSampler, min_c50_db: float
) -> Samples:
    """Returns an RIR with a C50 of at least `min_c50_db`, which only colours the speech."""
    rir = sample_recorded_rir(rirs, sampler) if rirs.groups else synthesize_rir(sampler, 0.3)
    c50_db = max(measure_c50(rir), sampler.rng.uniform(min_c50_db, 38))
    return adjust_c50(rir, sampler.record_parameter("c50_db", round(min(float(c50_db), 60), 1)))


def sample_rir_with_rt60(
    rirs: RecordingCollection, sampler: ParameterSampler, rt60_s: float
) -> Samples:
    """Returns a measured RIR within 0.15 s of `rt60_s`, or after five attempts a synthetic one."""
    if rirs.groups:
        for _ in range(5):
            rir = sample_recorded_rir(rirs, sampler)
            measured_s = measure_rt60(rir)
            if abs(measured_s - rt60_s) < 0.15 and measured_s >= MIN_REVERBERANT_RT60_S:
                return rir
    return synthesize_rir(sampler, rt60_s)
