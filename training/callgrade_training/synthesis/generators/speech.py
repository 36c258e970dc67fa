"""Assembles clean speech from the corpus: one talker, or two in alternation."""

import numpy as np
import soxr

from callgrade.audio.types import SAMPLE_RATE, Samples
from callgrade_training.synthesis import dsp
from callgrade_training.synthesis.corpus import RecordingCollection
from callgrade_training.synthesis.dsp import SAMPLES_PER_MS
from callgrade_training.synthesis.parameter_sampler import ParameterSampler


def sample_monologue(
    recordings: RecordingCollection, sampler: ParameterSampler, speaker: str, sample_count: int
) -> Samples:
    """Returns utterances of `speaker` at an active level of 0 dBFS, with pauses of up to 0.3 s."""
    parts: list[Samples] = []
    while sum(map(len, parts)) < sample_count:
        utterance = recordings.sample_excerpt(sampler, speaker, sample_count)
        utterance = dsp.fade_ends(np.pad(utterance, (0, 10 * SAMPLES_PER_MS)))
        pause = np.zeros(sampler.rng.integers(300 * SAMPLES_PER_MS), np.float32)
        parts += [dsp.normalize_speech_level(utterance, 0), pause]
    return dsp.fade_ends(np.concatenate(parts)[:sample_count])


def sample_speed_perturbed_monologue(
    recordings: RecordingCollection, sampler: ParameterSampler, speaker: str, sample_count: int
) -> Samples:
    """Returns a monologue at a random speed, which shifts its pitch and formants."""
    speed = sampler.sample_unrecorded([0.85, 0.9, 0.95, 1, 1, 1, 1.05, 1.1, 1.15, 1.25])
    source_count = int(sample_count * speed) + SAMPLES_PER_MS
    speech = sample_monologue(recordings, sampler, speaker, source_count)
    if speed != 1:
        speech = soxr.resample(speech, SAMPLE_RATE * speed, SAMPLE_RATE)
    return speech[:sample_count]


def sample_dialogue(
    recordings: RecordingCollection, sampler: ParameterSampler, speaker: str, sample_count: int
) -> Samples:
    """Returns turns by `speaker` and another speaker, equalized separately, with brief overlaps."""
    speakers = [speaker, recordings.sample_group(sampler, "second_speaker")]
    gains = [1.0, dsp.convert_db_to_gain(sampler.sample_uniform("second_speaker_db", -6, 6))]
    dialogue = np.zeros(sample_count, np.float32)
    start, speaker_index = 0, 0
    while start < sample_count - 300 * SAMPLES_PER_MS:
        turn_samples = min(int(sampler.rng.uniform(1.2, 4) * SAMPLE_RATE), sample_count - start)
        turn = sample_monologue(recordings, sampler, speakers[speaker_index], turn_samples)
        turn = dsp.apply_random_equalizer(turn, sampler, 2)
        turn = dsp.fade_ends(dsp.normalize_speech_level(turn, 0), 80 * SAMPLES_PER_MS)
        dialogue[start : start + turn_samples] += gains[speaker_index] * turn
        gap_samples = int(sampler.rng.uniform(-0.5, 0.4) * SAMPLE_RATE)
        start += max(turn_samples + gap_samples, 600 * SAMPLES_PER_MS)
        speaker_index = 1 - speaker_index
    return dialogue
