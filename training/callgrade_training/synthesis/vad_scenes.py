"""Synthesizes the VAD's training scenes: speech of every label, and audio that is not speech."""

import numpy as np
from scipy import ndimage

from callgrade.audio.types import FRAME_SAMPLES, Flags, Samples
from callgrade.domain.labels import LABELS, Label
from callgrade_training.synthesis import dsp
from callgrade_training.synthesis.corpus import Corpus
from callgrade_training.synthesis.generators.music import synthesize_tones
from callgrade_training.synthesis.generators.noise import sample_noise, synthesize_colored_noise
from callgrade_training.synthesis.generators.room_responses import sample_reverberant_rir
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.recipes import synthesize_call_clip
from callgrade_training.synthesis.transforms import codecs, microphone

NON_SPEECH_WEIGHTS = {
    "music": 5,
    "recorded": 4,
    "tones": 2,
    "coloured": 1,
    "hum": 0.4,
    "silence": 0.6,
}
MIN_PART_FRAMES = 5


def synthesize_scene(
    corpus: Corpus, sampler: ParameterSampler, frame_count: int
) -> tuple[Samples, Flags]:
    """Concatenates one or two parts, each of which is speech or not.

    Returns:
        The audio, [frame_count × FRAME_SAMPLES], and whether each frame is speech, [frame_count].
    """
    boundary = int(sampler.rng.integers(MIN_PART_FRAMES, frame_count - MIN_PART_FRAMES + 1))
    is_single_part = sampler.rng.random() < 0.4
    part_lengths = [frame_count] if is_single_part else [boundary, frame_count - boundary]
    part_samples, part_flags = [], []
    for part_frames in part_lengths:
        if sampler.rng.random() < 0.5:
            samples, is_speech = _synthesize_speech(corpus, sampler, part_frames)
        else:
            samples = synthesize_non_speech(corpus, sampler, part_frames * FRAME_SAMPLES)
            is_speech = np.zeros(part_frames, bool)
        part_samples.append(samples)
        part_flags.append(is_speech)
    return np.concatenate(part_samples), np.concatenate(part_flags)


def _synthesize_speech(
    corpus: Corpus, sampler: ParameterSampler, frame_count: int
) -> tuple[Samples, Flags]:
    label = sampler.sample_unrecorded([*LABELS, Label.BACKGROUND_NOISE])
    overrides: dict[str, object] = {"chop": "repeat"}  # this kind preserves the timing
    if sampler.rng.random() < 0.4:
        overrides["snr_db"] = sampler.rng.uniform(-4, 4)
    clip_sampler = ParameterSampler(int(sampler.rng.integers(2**32)), overrides=overrides)
    clip = synthesize_call_clip(corpus, clip_sampler, label, frame_count * FRAME_SAMPLES)
    if clip_sampler.parameters.get("noise_kind") == "talker":
        return clip.samples, np.ones(frame_count, bool)
    is_speech = clip.is_active.reshape(frame_count, FRAME_SAMPLES).mean(axis=1) > 0.15
    return clip.samples, is_speech | ndimage.binary_closing(is_speech, np.ones(2))


def synthesize_non_speech(corpus: Corpus, sampler: ParameterSampler, sample_count: int) -> Samples:
    """Returns music, tones, noise or silence, after a random microphone and codec."""
    rng = sampler.rng
    kind = sampler.sample_choice("sound", NON_SPEECH_WEIGHTS)
    if kind == "silence":
        noise = sampler.sample_white_noise(sample_count)
        noise_gain = sampler.sample_unrecorded([0, 1e-5, 1e-4])
        dc_offset = sampler.sample_unrecorded([0, 0, 2e-4])
        return noise * noise_gain + dc_offset
    if kind == "tones":
        samples = synthesize_tones(sampler, sample_count)
    else:
        samples = sample_noise(corpus, sampler, sample_count, kind)
    if rng.random() < 0.15:
        samples = dsp.convolve(samples, sample_reverberant_rir(corpus.rirs, sampler))
    if rng.random() < 0.3:
        noise = synthesize_colored_noise(sampler, sample_count)
        samples = samples + noise * dsp.compute_rms(samples) * rng.uniform(0, 0.1)
    samples = microphone.apply_microphone_response(samples, sampler)
    samples = dsp.apply_band_pass(samples, microphone.sample_band(sampler))
    target_rms = dsp.convert_db_to_gain(rng.uniform(-60, -10))
    samples = np.clip(samples / dsp.compute_rms(samples) * target_rms, -1, 1)
    if rng.random() < 0.5:
        samples = codecs.apply_random_codec(samples, sampler, "recorder")
    return samples
