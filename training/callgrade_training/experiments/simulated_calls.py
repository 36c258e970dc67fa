"""Simulates an operator's calls and its users' survey responses."""

import io
from dataclasses import dataclass

import soundfile

from callgrade import Label
from callgrade.audio.pcm import convert_to_pcm16
from callgrade.audio.speech_level import measure_speech_level
from callgrade.audio.types import SAMPLE_RATE, Samples
from callgrade.domain.labels import LABELS
from callgrade_training.synthesis import dsp
from callgrade_training.synthesis.corpus import Corpus
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.recipes import synthesize_call_clip
from callgrade_training.synthesis.transforms.codecs import NO_CODEC

CALL_SAMPLES = 6 * SAMPLE_RATE
LABEL_FRACTIONS = {
    Label.BACKGROUND_NOISE: 0.1,
    Label.REVERBERATION: 0.05,
    Label.SPEECH_DISTORTION: 0.1,
    Label.LOW_VOLUME: 0.05,
    Label.NO_IMPAIRMENT: 0.7,
}
"""Among the calls that get a survey response."""
SURVEY_TOKENS = {
    Label.BACKGROUND_NOISE: "AudioNoise",
    Label.SPEECH_DISTORTION: "DistortedSpeech",
    Label.LOW_VOLUME: "LowVolume",
    Label.NO_IMPAIRMENT: "no_quality_issue",
}
HONEST_ERROR_RATE = 1 / 3


@dataclass(frozen=True)
class SimulatedCall:
    wav: bytes
    true_label: Label
    codec: str
    """The recorder's codec condition."""


def simulate_call(corpus: Corpus, seed: int, novel_fraction: float, index: int) -> SimulatedCall:
    """Returns call number `index` of the traffic that `seed` determines.

    With probability `novel_fraction`, it is muffled, which counts as speech distortion.
    """
    sampler = ParameterSampler(seed, index, overrides={"two_faults": False})
    if sampler.sample_bernoulli("novel", novel_fraction):
        clip = synthesize_call_clip(corpus, sampler, Label.NO_IMPAIRMENT, CALL_SAMPLES)
        return _build_call(_apply_muffling(clip.samples, sampler), Label.SPEECH_DISTORTION, sampler)
    label = sampler.sample_choice("class", LABEL_FRACTIONS)
    clip = synthesize_call_clip(corpus, sampler, label, CALL_SAMPLES)
    return _build_call(clip.samples, label, sampler)


def synthesize_test_call(corpus: Corpus, index: int) -> SimulatedCall:
    """Returns call number `index` of the frozen test, which cycles through the labels."""
    sampler = ParameterSampler(0, index, overrides={"two_faults": False})
    label = LABELS[index % len(LABELS)]
    clip = synthesize_call_clip(corpus, sampler, label, CALL_SAMPLES)
    return _build_call(clip.samples, label, sampler)


def sample_honest_label(call: SimulatedCall, sampler: ParameterSampler) -> Label:
    """Returns an honest user's label. The survey lacks reverberation, so it becomes distortion."""
    intended = call.true_label if call.true_label in SURVEY_TOKENS else Label.SPEECH_DISTORTION
    if sampler.rng.random() < HONEST_ERROR_RATE:
        return sampler.sample_unrecorded([label for label in SURVEY_TOKENS if label != intended])
    return intended


def _apply_muffling(samples: Samples, sampler: ParameterSampler) -> Samples:
    """Simulates a blocked microphone, an impairment that no recipe makes."""
    cutoff_hz = sampler.sample_choice("cutoff_hz", range(600, 1001, 50))
    filtered = dsp.apply_band_pass(samples, (100, cutoff_hz), 6)
    return dsp.normalize_speech_level(filtered, min(measure_speech_level(samples), -22))


def _build_call(samples: Samples, label: Label, sampler: ParameterSampler) -> SimulatedCall:
    file = io.BytesIO()
    soundfile.write(file, convert_to_pcm16(samples), SAMPLE_RATE, format="WAV")
    return SimulatedCall(file.getvalue(), label, sampler.parameters.get("recorder", NO_CODEC))
