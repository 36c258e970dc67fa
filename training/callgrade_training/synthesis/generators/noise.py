"""Generates background noise, and mixes it with speech."""

import numpy as np
import soxr

from callgrade.audio.speech_level import measure_speech_level
from callgrade.audio.types import SAMPLE_RATE, Samples
from callgrade_training.synthesis import dsp
from callgrade_training.synthesis.corpus import Corpus, RecordingCollection
from callgrade_training.synthesis.generators.music import sample_music
from callgrade_training.synthesis.generators.room_responses import adjust_c50, synthesize_rir
from callgrade_training.synthesis.generators.speech import sample_monologue
from callgrade_training.synthesis.parameter_sampler import ParameterSampler


def sample_recorded_noise(
    recordings: RecordingCollection,
    sampler: ParameterSampler,
    sample_count: int,
    parameter_name: str = "noise",
) -> Samples:
    """Returns an excerpt of a random group, which is recorded as `parameter_name`.

    Of three excerpts, the one whose quietest third is loudest is used. A short one is looped.
    """
    group = recordings.sample_group(sampler, parameter_name)
    excerpts = [
        np.resize(recordings.sample_excerpt(sampler, group, sample_count), sample_count)
        for _ in range(3)
    ]
    return max(excerpts, key=lambda excerpt: min(map(dsp.compute_rms, np.array_split(excerpt, 3))))


def sample_augmented_noise(
    recordings: RecordingCollection, sampler: ParameterSampler, sample_count: int
) -> Samples:
    """Returns recorded noise at a random speed and equalization, sometimes mixed with another."""
    speed = sampler.sample_unrecorded([0.7, 0.85, 1, 1, 1.2, 1.4])
    noise = sample_recorded_noise(
        recordings, sampler, int(sample_count * speed) + dsp.SAMPLES_PER_MS
    )
    noise = soxr.resample(noise, SAMPLE_RATE * speed, SAMPLE_RATE, "LQ")[:sample_count]
    if sampler.rng.random() < 0.25:
        second = sample_recorded_noise(recordings, sampler, sample_count, "second_noise")
        second = second / dsp.compute_rms(second) * sampler.rng.uniform(0.2, 1)
        noise = noise / dsp.compute_rms(noise) + second
    return dsp.apply_random_equalizer(noise, sampler, 3, sampler.rng.normal(0, 1))


def synthesize_colored_noise(sampler: ParameterSampler, sample_count: int) -> Samples:
    """Returns filtered Gaussian noise, like fans or traffic, sometimes with a varying level."""
    noise = sampler.sample_white_noise(sample_count)
    noise = dsp.apply_random_equalizer(noise, sampler, 3, sampler.rng.uniform(-7, 1))
    if sampler.rng.random() < 0.4:
        knot_count = 2 + int(sample_count / SAMPLE_RATE * sampler.rng.uniform(0.3, 5))
        knot_gains_db = sampler.rng.normal(0, 3, knot_count)
        positions = np.linspace(0, knot_count - 1, sample_count)
        noise *= 10 ** (np.interp(positions, range(knot_count), knot_gains_db) / 20)
    return noise


def synthesize_hum(sampler: ParameterSampler, sample_count: int) -> Samples:
    """Returns the harmonics of one constant frequency, like mains hum or a motor."""
    frequency_hz = sampler.sample_unrecorded([50, 60, 100, 120, sampler.rng.uniform(70, 400)])
    period = sampler.sample_white_noise(round(SAMPLE_RATE / frequency_hz))
    hum = np.resize(period, sample_count)
    return dsp.apply_random_equalizer(hum, sampler, 5, sampler.rng.uniform(-8, -1))


def sample_babble(
    corpus: Corpus, sampler: ParameterSampler, sample_count: int, talker_count: int
) -> Samples:
    """Returns continuous speech by talkers other than the clip's own, usually reverberant."""
    all_speakers = list(corpus.speech.groups)
    other_speakers = [name for name in all_speakers if name != sampler.parameters.get("speaker")]
    speakers = [
        sampler.sample_unrecorded(other_speakers or all_speakers) for _ in range(talker_count)
    ]
    monologues = [sample_monologue(corpus.speech, sampler, name, sample_count) for name in speakers]
    babble = np.sum(monologues, axis=0)
    if sampler.rng.random() < 0.6:
        # A separate sampler, so that this room is not recorded as the talker's.
        room_sampler = ParameterSampler(int(sampler.rng.integers(2**32)))
        rir = synthesize_rir(room_sampler, sampler.rng.uniform(0.2, 0.8))
        return dsp.convolve(babble, adjust_c50(rir, sampler.rng.uniform(3, 20)))
    return np.asarray(babble, np.float32)


def sample_noise(
    corpus: Corpus, sampler: ParameterSampler, sample_count: int, kind: str
) -> Samples:
    """Returns noise at an arbitrary level.

    `kind` is recorded, talker, babble, music, hum or coloured. If the corpus has no noise
    recordings, coloured noise replaces recorded noise.
    """
    match kind:
        case "recorded" if corpus.noise.groups:
            return sample_augmented_noise(corpus.noise, sampler, sample_count)
        case "talker":
            return sample_babble(corpus, sampler, sample_count, 1)
        case "babble":
            talker_count = sampler.sample_choice("voices", range(3, 9))
            return sample_babble(corpus, sampler, sample_count, talker_count)
        case "music":
            return sample_music(corpus.music, sampler, sample_count)
        case "hum":
            return synthesize_hum(sampler, sample_count)
        case _:
            return synthesize_colored_noise(sampler, sample_count)


def mix_at_snr(speech: Samples, noise: Samples, snr_db: float, band: dsp.Band) -> Samples:
    """Adds `noise`, scaled so that the active speech level is `snr_db` above it within `band`."""
    speech_rms = dsp.convert_db_to_gain(measure_speech_level(dsp.apply_band_pass(speech, band, 2)))
    noise_rms = dsp.compute_rms(dsp.apply_band_pass(noise, band, 2))
    return speech + noise * (speech_rms / noise_rms / dsp.convert_db_to_gain(snr_db))
