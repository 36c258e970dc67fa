"""Generates hold music and signalling tones: loud, structured audio that is not speech."""

import numpy as np
import soxr

from callgrade.audio.types import SAMPLE_RATE, Samples
from callgrade_training.synthesis import dsp
from callgrade_training.synthesis.corpus import RecordingCollection
from callgrade_training.synthesis.dsp import SAMPLES_PER_MS
from callgrade_training.synthesis.parameter_sampler import ParameterSampler

PROGRESS_TONES_HZ = [
    (440, 480),
    (400, 450),
    (425,),
    (350, 440),
    (480, 620),
    (400,),
    (450,),
    (1100,),
]
DTMF_ROWS_HZ = (697, 770, 852, 941)
DTMF_COLUMNS_HZ = (1209, 1336, 1477, 1633)
MAJOR_SCALE_SEMITONES = np.array([0, 2, 4, 5, 7, 9, 11])
WAVETABLE_SAMPLES = 1024


def sample_music(
    recordings: RecordingCollection, sampler: ParameterSampler, sample_count: int
) -> Samples:
    """Returns an excerpt of `recordings` at a random speed, or synthesized music."""
    if not recordings.groups or sampler.rng.random() < 0.25:
        return synthesize_music(sampler, sample_count)
    speed = sampler.rng.uniform(0.75, 1.35)
    source_count = int(sample_count * speed) + SAMPLES_PER_MS
    group = recordings.sample_group(sampler, "music")
    excerpt = np.resize(recordings.sample_excerpt(sampler, group, source_count), source_count)
    resampled: Samples = soxr.resample(excerpt, SAMPLE_RATE * speed, SAMPLE_RATE, "LQ")
    return resampled[:sample_count]


def synthesize_music(sampler: ParameterSampler, sample_count: int) -> Samples:
    """Returns one to four wavetable instruments that play random notes in one key and tempo."""
    rng = sampler.rng
    beat_samples = int(rng.uniform(0.12, 0.5) * SAMPLE_RATE)
    key_semitones = rng.uniform(0, 12)
    music = np.zeros(sample_count, np.float32)
    for _ in range(rng.integers(1, 5)):
        note_samples = beat_samples * sampler.sample_unrecorded([1, 1, 2, 4])
        times_s = np.arange(note_samples, dtype=np.float32) / SAMPLE_RATE
        octave = rng.integers(1, 5)
        decay_per_s = rng.uniform(0, 10)
        vibrato_s = sampler.sample_unrecorded([0, 0, 0.0003]) * np.sin(2 * np.pi * 5.5 * times_s)
        harmonics = rng.random(10) / np.arange(1, 11) ** rng.uniform(0.5, 3)
        wavetable = np.fft.irfft(np.r_[0, harmonics], WAVETABLE_SAMPLES)
        is_drum = rng.random() < 0.15
        if is_drum:
            decay_per_s += 20
        envelope = dsp.fade_ends(np.exp(-decay_per_s * times_s), 5 * SAMPLES_PER_MS)
        for start in range(0, sample_count, note_samples):
            pitch_hz = 55 * 2 ** (octave + (key_semitones + rng.choice(MAJOR_SCALE_SEMITONES)) / 12)
            if is_drum:
                note = sampler.sample_white_noise(note_samples)
            else:
                indices = ((times_s + vibrato_s) * pitch_hz * WAVETABLE_SAMPLES).astype(int)
                note = wavetable[indices % WAVETABLE_SAMPLES] / wavetable.std()
            music[start : start + note_samples] += (note * envelope)[: sample_count - start]
    return music


def synthesize_tones(sampler: ParameterSampler, sample_count: int) -> Samples:
    """Returns call-progress tones, DTMF events or beeps, in a regular on-off cadence."""
    kind = sampler.sample_choice("tone", ["progress", "dtmf", "beep"])
    max_duration_s = 2.0 if kind == "progress" else sampler.sample_unrecorded([0.12, 0.5])
    on_samples = int(sampler.rng.uniform(0.04, max_duration_s) * SAMPLE_RATE)
    off_samples = int(sampler.rng.uniform(0.04, max_duration_s) * SAMPLE_RATE)
    progress_hz = sampler.sample_unrecorded(PROGRESS_TONES_HZ)
    ramp_samples = sampler.sample_unrecorded([0, 2, 8]) * SAMPLES_PER_MS
    tones = np.zeros(sample_count, np.float32)
    for start in range(0, sample_count, on_samples + off_samples):
        dtmf_hz = (
            sampler.sample_unrecorded(DTMF_ROWS_HZ),
            sampler.sample_unrecorded(DTMF_COLUMNS_HZ),
        )
        beep_hz = (sampler.rng.uniform(250, 2500),)
        frequencies_hz = {"progress": progress_hz, "dtmf": dtmf_hz, "beep": beep_hz}[kind]
        indices = np.arange(min(on_samples, sample_count - start))
        phases = np.outer(frequencies_hz, indices * 2 * np.pi / SAMPLE_RATE)
        tones[start : start + on_samples] = dsp.fade_ends(np.sin(phases).sum(axis=0), ramp_samples)
    return tones
