"""Recipes: functions that synthesize one clip with a given label."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from callgrade.audio.types import Flags, Samples
from callgrade.domain.labels import IMPAIRMENT_LABELS, Label
from callgrade_training.synthesis import dsp
from callgrade_training.synthesis.corpus import Corpus
from callgrade_training.synthesis.dsp import SAMPLES_PER_MS
from callgrade_training.synthesis.generators import room_responses
from callgrade_training.synthesis.generators.noise import (
    mix_at_snr,
    sample_noise,
    sample_recorded_noise,
    synthesize_colored_noise,
)
from callgrade_training.synthesis.generators.speech import (
    sample_dialogue,
    sample_monologue,
    sample_speed_perturbed_monologue,
)
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.transforms import codecs, microphone, packet_loss
from callgrade_training.synthesis.transforms.choppiness import apply_choppiness
from callgrade_training.synthesis.transforms.clipping import apply_clipping

NOISE_WEIGHTS = {
    "recorded": 10,
    "coloured": 2.5,
    "babble": 2,
    "talker": 3.5,
    "music": 1,
    "hum": 0.5,
}
DISTORTION_WEIGHTS = {"loss": 4.5, "chop": 3.5, "clipping": 2}
FILTER_ORDERS = (2, 4, 6)


@dataclass(frozen=True)
class SyntheticClip:
    samples: Samples
    labels: list[Label]
    is_active: Flags
    """For each sample, whether the talker speaks; before any packet was deleted or inserted."""


Recipe = Callable[[Corpus, ParameterSampler, Label, int], SyntheticClip]


def synthesize_call_clip(
    corpus: Corpus, sampler: ParameterSampler, label: Label, sample_count: int
) -> SyntheticClip:
    """Simulates a call's path: room, noise, microphone, codec, network, gateway and recorder.

    Args:
        corpus: The source recordings.
        sampler: Samples and records the clip's parameters.
        label: The first label. An impaired clip may get a second impairment.
        sample_count: The length before choppiness deletes or inserts packets.
    """
    labels = [label]
    if label in IMPAIRMENT_LABELS and sampler.sample_bernoulli("two_faults", 0.2):
        other_impairments = [other for other in IMPAIRMENT_LABELS if other != label]
        labels.append(sampler.sample_choice("second_fault", other_impairments))
    distortion = None
    if Label.SPEECH_DISTORTION in labels:
        distortion = sampler.sample_choice("distortion", DISTORTION_WEIGHTS)
    band = microphone.sample_band(sampler)

    speaker = corpus.speech.sample_group(sampler, "speaker")
    if sampler.sample_bernoulli("dialogue", 0.15):
        speech = sample_dialogue(corpus.speech, sampler, speaker, sample_count)
    else:
        speech = sample_speed_perturbed_monologue(corpus.speech, sampler, speaker, sample_count)
    is_active = dsp.detect_activity(speech)

    samples = _add_room_and_noise(speech, corpus, sampler, labels, band)
    samples = microphone.apply_microphone_response(samples, sampler)
    if distortion == "clipping":
        samples = apply_clipping(samples, sampler)
    if sampler.sample_bernoulli("band_limited", 0.7) or sampler.parameters["telephone_band"]:
        samples = dsp.apply_band_pass(samples, band, sampler.sample_unrecorded(FILTER_ORDERS))
    if sampler.sample_bernoulli("agc", 0.12):
        samples = microphone.apply_automatic_gain(samples, sampler)
    if Label.REVERBERATION not in labels and sampler.sample_bernoulli("silence_suppressed", 0.12):
        samples = microphone.suppress_silence(samples, dsp.detect_activity(speech, 40), sampler)

    level_range_dbfs = (-56, -36.5) if Label.LOW_VOLUME in labels else (-33.5, -14)
    level_dbfs = sampler.sample_uniform("level_dbfs", *level_range_dbfs)
    sender_level_dbfs = level_dbfs if sampler.rng.random() < 0.5 else -26
    samples = _normalize_without_clipping(samples, sender_level_dbfs)
    if sampler.sample_bernoulli("coded_by_sender", 0.2):
        samples = codecs.apply_random_codec(samples, sampler, "sender")

    if distortion in ("loss", "chop"):
        # A random offset keeps packet boundaries from aligning with STFT frames.
        offset = sampler.rng.integers(40 * SAMPLES_PER_MS)
        sent, is_loud = samples[offset:], dsp.detect_activity(speech, 25)[offset:]
        if distortion == "loss":
            received = packet_loss.apply_packet_loss(sent, is_loud, corpus.loss_traces, sampler)
        else:
            received = apply_choppiness(sent, is_loud, sampler)
        samples = np.concatenate([samples[:offset], received])

    # One discontinuity, as from a transfer or an edit, is not an impairment.
    if sampler.sample_bernoulli("one_splice", 0.12):
        shift = int(sampler.rng.integers(len(samples)))
        samples, is_active = np.roll(samples, shift), np.roll(is_active, shift)
    if sampler.sample_bernoulli("gateway_band", 0.12):
        order = sampler.sample_unrecorded(FILTER_ORDERS)
        samples = dsp.apply_band_pass(samples, dsp.TELEPHONE_BAND, order)
    if sampler.sample_bernoulli("coded_by_recorder", 0.55):
        samples = codecs.apply_random_codec(samples, sampler, "recorder")
    return SyntheticClip(_normalize_without_clipping(samples, level_dbfs), labels, is_active)


def _add_room_and_noise(
    speech: Samples, corpus: Corpus, sampler: ParameterSampler, labels: list[Label], band: dsp.Band
) -> Samples:
    if Label.REVERBERATION in labels:
        speech = dsp.convolve(speech, room_responses.sample_reverberant_rir(corpus.rirs, sampler))
    elif sampler.sample_bernoulli("dry_room", 0.35):
        # Noise or distortion masks reverberation that would be borderline alone.
        is_masked = Label.BACKGROUND_NOISE in labels or Label.SPEECH_DISTORTION in labels
        rir = room_responses.sample_dry_rir(corpus.rirs, sampler, 20 if is_masked else 23)
        speech = dsp.convolve(speech, rir)

    if Label.BACKGROUND_NOISE in labels:
        kind = sampler.sample_choice("noise_kind", NOISE_WEIGHTS)
        snr_range_db = (3, 18) if kind == "talker" else (-2, 24)
        snr_db = sampler.sample_uniform("snr_db", *snr_range_db)
        audible_band = (max(band[0], 200), min(band[1], 4000))
        noise = sample_noise(corpus, sampler, len(speech), kind)
        return mix_at_snr(speech, noise, snr_db, audible_band)
    if sampler.sample_bernoulli("noise_floor", 0.55):
        kind = sampler.sample_unrecorded(["recorded", "coloured"])
        noise = sample_noise(corpus, sampler, len(speech), kind)
        min_snr_db = 24 if Label.REVERBERATION in labels else 33
        snr_db = sampler.sample_uniform("floor_snr_db", min_snr_db, 55)
        # The SNR applies to the loudest 250 ms, so that a transient in the noise is inaudible too.
        blocks = np.array_split(noise, len(noise) // (250 * SAMPLES_PER_MS))
        crest_db = 20 * np.log10(max(map(dsp.compute_rms, blocks)) / dsp.compute_rms(noise))
        return mix_at_snr(speech, noise, snr_db + crest_db, (100, 7000))
    return speech


def _normalize_without_clipping(samples: Samples, level_dbfs: float) -> Samples:
    """Scales to the active speech level `level_dbfs`, or lower if the peak would exceed 0.98."""
    normalized = dsp.normalize_speech_level(samples, level_dbfs)
    return normalized / max(float(np.abs(normalized).max()) / 0.98, 1)


def synthesize_paper_clip(
    corpus: Corpus, sampler: ParameterSampler, label: Label, sample_count: int
) -> SyntheticClip:
    """Follows section 2 of Reddy, Cutler and Gehrke: one impairment, and whole-clip RMS levels.

    The arguments are those of `synthesize_call_clip`.
    """
    speaker = corpus.speech.sample_group(sampler, "speaker")
    samples = sample_monologue(corpus.speech, sampler, speaker, sample_count)
    is_active = dsp.detect_activity(samples)
    level_dbfs = -25.0
    match label:
        case Label.BACKGROUND_NOISE:
            if corpus.noise.groups:
                noise = sample_recorded_noise(corpus.noise, sampler, sample_count)
            else:
                noise = synthesize_colored_noise(sampler, sample_count)
            snr = dsp.convert_db_to_gain(sampler.sample_choice("snr_db", range(0, 31, 5)))
            samples = samples + noise * (dsp.compute_rms(samples) / dsp.compute_rms(noise) / snr)
        case Label.REVERBERATION:
            rt60_s = sampler.sample_choice("rt60_s", [0.3, 0.6, 0.9, 1.2])
            rir = room_responses.sample_rir_with_rt60(corpus.rirs, sampler, rt60_s)
            samples = dsp.convolve(samples, rir)
        case Label.SPEECH_DISTORTION:
            # The paper's traces, which cost 1 to 2 MOS, are private. These rates cost Opus as much.
            packet_samples = 20 * SAMPLES_PER_MS
            is_lost = packet_loss.sample_audible_loss(
                sampler, corpus.loss_traces, is_active[::packet_samples], packet_samples, (0.1, 0.3)
            )
            samples = _normalize_without_clipping(samples, level_dbfs)
            samples = codecs.transcode_opus(samples, 32, is_lost=is_lost)
        case Label.LOW_VOLUME:
            level_dbfs = sampler.sample_uniform("level_dbfs", -50, -35)
    gain = dsp.convert_db_to_gain(level_dbfs) / dsp.compute_rms(samples)
    return SyntheticClip(np.clip(samples * gain, -1, 1), [label], is_active)


RECIPES: dict[str, Recipe] = {"calls": synthesize_call_clip, "paper": synthesize_paper_clip}
