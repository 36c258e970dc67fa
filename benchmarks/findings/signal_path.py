"""Codecs, filters, rooms and level measurements for 8 kHz audio."""

import io

import av
import numpy as np
import soundfile
import soxr
from benchmarks.findings.dataset import SAMPLE_RATE
from numpy.random import Generator
from scipy import ndimage, signal

from callgrade.audio.speech_level import measure_speech_level
from callgrade.audio.types import Flags, Samples

CODECS = ("pcm", "ulaw", "alaw", "gsm", "opus", "mp3")
_SOUNDFILE_SUBTYPES = {"pcm": "PCM_16", "ulaw": "ULAW", "alaw": "ALAW", "gsm": "GSM610"}
_FFMPEG_FORMATS = {"opus": ("ogg", "libopus", 16_000), "mp3": ("mp3", "libmp3lame", 24_000)}
_MP3_DECODER_DELAY = 529


def convert_db_to_gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def measure_level_dbfs(samples: Samples) -> float:
    """Returns the active speech level."""
    return measure_speech_level(soxr.resample(samples, SAMPLE_RATE, 16_000).astype(np.float32))


def scale_to_rms(samples: Samples, level_dbfs: float) -> Samples:
    return samples * (convert_db_to_gain(level_dbfs) / (samples.std() + 1e-12))


def find_active_samples(samples: Samples, range_db: float = 15) -> Flags:
    """Flags 80 ms or more of signal within `range_db` of the active speech level."""
    power = ndimage.uniform_filter1d(samples.astype(np.float64) ** 2, SAMPLE_RATE // 50)
    is_loud = power > 10 ** ((measure_level_dbfs(samples) - range_db) / 10)
    width = round(0.08 * SAMPLE_RATE) + 1
    return ndimage.maximum_filter1d(ndimage.minimum_filter1d(is_loud, width), width)


def apply_filter(samples: Samples, order: int, cutoff_hz: object, kind: str) -> Samples:
    """Applies a Butterworth filter; `kind` is SciPy's `btype`."""
    sections = signal.butter(order, cutoff_hz, kind, fs=SAMPLE_RATE, output="sos")
    return signal.sosfilt(sections, samples)


def apply_room(samples: Samples, rt60_s: float, direct_db: float, rng: Generator) -> Samples:
    """Convolves with a direct path and a noise tail; `direct_db` is their energy ratio."""
    time_s = np.arange(int(rt60_s * SAMPLE_RATE)) / SAMPLE_RATE
    response = rng.standard_normal(len(time_s)) * 10 ** (-3 * time_s / rt60_s)
    response[: rng.integers(8, 60)] = 0
    response /= np.linalg.norm(response)
    response[0] = convert_db_to_gain(direct_db)
    return signal.oaconvolve(samples, response / np.linalg.norm(response))[: len(samples)]


def apply_codec(samples: Samples, codec: str) -> Samples:
    """Encodes and decodes with one of `CODECS`, keeping the length and the alignment."""
    pcm = np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)
    file = io.BytesIO()
    if codec in _SOUNDFILE_SUBTYPES:
        soundfile.write(file, pcm, SAMPLE_RATE, _SOUNDFILE_SUBTYPES[codec], format="WAV")
    else:
        container, encoder, bit_rate = _FFMPEG_FORMATS[codec]
        with av.open(file, "w", container) as output:
            stream = output.add_stream(
                encoder, SAMPLE_RATE, {"compression_level": "5"}, layout="mono", bit_rate=bit_rate
            )
            frame = av.AudioFrame.from_ndarray(pcm[None], "s16", "mono")
            frame.sample_rate, frame.pts = SAMPLE_RATE, 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
    file.seek(0)
    with soundfile.SoundFile(file) as decoder:
        decoded = decoder.read(decoder.frames, dtype="float32")
    decoded = decoded[_MP3_DECODER_DELAY if codec == "mp3" else 0 :][: len(samples)]
    return np.pad(decoded, (0, len(samples) - len(decoded)))
