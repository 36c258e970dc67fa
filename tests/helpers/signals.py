"""Generates and encodes test audio, from the bundled synthetic speech."""

import io
from functools import cache

import av
import numpy as np
import soundfile
import soxr

from callgrade.audio.pcm import convert_to_pcm16
from callgrade.audio.speech_level import measure_speech_level
from callgrade.sources.audio_source import load_channel
from tests.helpers.paths import SPEECH

RATE = 16_000


def normalize_speech_level(samples, dbfs):
    return samples * 10 ** ((dbfs - measure_speech_level(samples)) / 20)


def fade_ends(samples):
    """Fades the first and last 15 ms, so that the cuts are not audible."""
    ramp = np.linspace(0, 1, min(240, len(samples) // 2), dtype=np.float32)
    faded = samples.copy()
    faded[: len(ramp)] *= ramp
    faded[len(faded) - len(ramp) :] *= ramp[::-1]
    return faded


@cache
def _load_utterances(voice):
    return np.concatenate([load_channel(path) for path in sorted((SPEECH / voice).iterdir())])


def make_speech(seconds, voice="ljspeech", dbfs=-24, start=0):
    samples = np.resize(np.roll(_load_utterances(voice), -int(start * RATE)), int(seconds * RATE))
    return normalize_speech_level(fade_ends(samples), dbfs)


def make_silence(seconds):
    return np.zeros(int(seconds * RATE), np.float32)


def make_white_noise(seconds, dbfs, seed=0):
    noise = np.random.default_rng(seed).standard_normal(int(seconds * RATE), np.float32)
    return noise * 10 ** (dbfs / 20)


def make_tone(seconds, *frequencies_hz, amplitude=0.1):
    time = np.arange(int(seconds * RATE)) / RATE
    return (amplitude * np.sin(2 * np.pi * np.outer(frequencies_hz, time)).sum(axis=0)).astype(
        np.float32
    )


def mute_packets(samples, every=8):
    """Replaces one 20 ms packet in `every` with zeros."""
    return samples * (np.arange(len(samples)) // 320 % every != every - 1)


def resample_audio(samples, rate):
    return soxr.resample(samples.T, RATE, rate).T


def encode_wav(samples, rate=RATE, subtype="PCM_16", format="WAV"):
    file = io.BytesIO()
    soundfile.write(file, resample_audio(samples, rate).T, rate, subtype, format=format)
    return file.getvalue()


def encode_with_ffmpeg(samples, container, codec, rate, **options):
    """Returns the file that FFmpeg writes for 16 kHz mono audio."""
    file = io.BytesIO()
    with av.open(file, "w", container, container_options=options) as output:
        stream = output.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(resample_audio(samples, rate)[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def encode_packets(samples, codec, bit_rate):
    """Returns the packets that an FFmpeg encoder makes from 16 kHz mono audio."""
    encoder = av.CodecContext.create(codec, "w")
    encoder.sample_rate, encoder.layout, encoder.format = RATE, "mono", "s16"
    encoder.bit_rate = bit_rate
    pcm = convert_to_pcm16(samples)
    frame = av.AudioFrame.from_ndarray(pcm[None], "s16", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    return [bytes(packet) for packet in [*encoder.encode(frame), *encoder.encode(None)]]
