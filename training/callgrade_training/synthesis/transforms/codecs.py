"""Encodes and decodes audio with the codecs of telephone networks and call recorders.

Every `transcode_` function takes 16 kHz samples and returns the same number of them.
"""

import io
from collections.abc import Callable
from typing import cast

import av
import numpy as np
import soundfile
import soxr

from callgrade.audio.concealment import build_lost_opus_packet
from callgrade.audio.ffmpeg import convert_frame_to_samples
from callgrade.audio.pcm import convert_to_pcm16
from callgrade.audio.types import SAMPLE_RATE, Flags, Samples
from callgrade.sources.audio_source import load_channel
from callgrade_training.synthesis import dsp
from callgrade_training.synthesis.parameter_sampler import ParameterSampler

NARROWBAND_SAMPLE_RATE = 8_000
MP3_DELAY_SAMPLES = 1105
CODEC_WEIGHTS = {"narrowband": 2, "g711": 3, "gsm": 2, "g722": 0.5, "opus": 2.5, "mp3": 3}
NO_CODEC = "wideband"
"""The name of the codec condition in which the recorder applies no codec."""


def transcode_narrowband(samples: Samples) -> Samples:
    """Passes the audio through 16-bit PCM at 8 kHz."""
    return _transcode_raw(samples, "PCM_16", "sln")


def transcode_g711(samples: Samples, law: str = "ulaw") -> Samples:
    """Passes the audio through G.711; `law` is ulaw or alaw."""
    return _transcode_raw(samples, law.upper(), law)


def transcode_gsm(samples: Samples) -> Samples:
    """Passes the audio through GSM 06.10."""
    return _transcode_raw(samples, "GSM610", "gsm")


def transcode_g722(samples: Samples) -> Samples:
    """Passes the audio through G.722 at 64 kbit/s."""
    packets = _encode_packets(samples, "g722", SAMPLE_RATE, 64)
    return _pad_or_trim(load_channel(b"".join(packets), format="g722"), len(samples))


def transcode_mp3(samples: Samples, kbps: int, sample_rate: int = SAMPLE_RATE) -> Samples:
    """Passes the audio through MP3 at `kbps` kbit/s, encoded at `sample_rate` Hz."""
    packets = _encode_packets(samples, "libmp3lame", sample_rate, kbps, {"compression_level": "7"})
    return _decode_packets(packets, "mp3float", len(samples), MP3_DELAY_SAMPLES)


def transcode_opus(
    samples: Samples,
    kbps: int,
    sample_rate: int = SAMPLE_RATE,
    is_lost: Flags | None = None,
    application: str = "voip",
) -> Samples:
    """Passes the audio through Opus.

    Args:
        samples: The input.
        kbps: The bit rate, in kbit/s.
        sample_rate: The rate at which to encode, in Hz.
        is_lost: For each 20 ms packet, whether libopus must conceal it.
        application: The encoder's mode, voip or audio.
    """
    options = {"application": application, "compression_level": "3"}
    packets = _encode_packets(samples, "libopus", sample_rate, kbps, options)
    if is_lost is not None:
        for index in np.flatnonzero(is_lost[: len(packets)]):
            packets[index] = build_lost_opus_packet(packets[index])
    return _decode_packets(packets, "libopus", len(samples))


def apply_random_codec(samples: Samples, sampler: ParameterSampler, parameter_name: str) -> Samples:
    """Passes the audio through one of CODEC_WEIGHTS, and records it as `parameter_name`."""
    match sampler.sample_choice(parameter_name, CODEC_WEIGHTS):
        case "narrowband":
            return transcode_narrowband(samples)
        case "g711":
            return transcode_g711(samples, sampler.sample_unrecorded(["ulaw", "alaw"]))
        case "gsm":
            return transcode_gsm(samples)
        case "g722":
            return transcode_g722(samples)
        case "opus":
            kbps = sampler.sample_choice(f"{parameter_name}_kbps", [8, 10, 12, 12, 16, 24, 32])
            sample_rate = sampler.sample_unrecorded([8000, 16000, 16000])
            application = sampler.sample_unrecorded(["voip", "audio"])
            return transcode_opus(samples, kbps, sample_rate, application=application)
        case _:
            kbps = sampler.sample_choice(f"{parameter_name}_kbps", [16, 16, 16, 24, 32, 64])
            return transcode_mp3(samples, kbps, sampler.sample_unrecorded([8000, 16000, 16000]))


TEST_CODEC_CONDITIONS: dict[str, Callable[[Samples], Samples]] = {
    "G.711, 300–3400 Hz": lambda samples: transcode_g711(
        dsp.apply_band_pass(samples, dsp.TELEPHONE_BAND)
    ),
    "GSM": transcode_gsm,
    "Opus 12 kbit/s": lambda samples: transcode_opus(samples, 12),
    "MP3 16 kbit/s": lambda samples: transcode_mp3(samples, 16),
}
"""Fixed low-quality codec conditions, which should not change a verdict's label."""


def _transcode_raw(samples: Samples, soundfile_subtype: str, format: str) -> Samples:
    file = io.BytesIO()
    pcm = convert_to_pcm16(soxr.resample(samples, SAMPLE_RATE, NARROWBAND_SAMPLE_RATE))
    soundfile.write(file, pcm, NARROWBAND_SAMPLE_RATE, soundfile_subtype, format="RAW")
    return _pad_or_trim(load_channel(file.getvalue(), format=format), len(samples))


def _encode_packets(
    samples: Samples, codec: str, sample_rate: int, kbps: int, options: dict[str, str] | None = None
) -> list[bytes]:
    sample_format = "s16p" if codec == "libmp3lame" else "s16"
    encoder = cast(av.AudioCodecContext, av.CodecContext.create(codec, "w"))
    encoder.sample_rate = sample_rate
    encoder.layout = "mono"
    encoder.bit_rate = kbps * 1000
    encoder.format = sample_format
    encoder.options = {**(options or {})}
    if sample_rate != SAMPLE_RATE:
        samples = soxr.resample(samples, SAMPLE_RATE, sample_rate)
    av_frame = av.AudioFrame.from_ndarray(convert_to_pcm16(samples)[None], sample_format, "mono")
    av_frame.sample_rate = sample_rate
    av_frame.pts = 0
    return [bytes(packet) for packet in [*encoder.encode(av_frame), *encoder.encode(None)]]


def _decode_packets(
    packets: list[bytes], codec: str, sample_count: int, delay_samples: int = 0
) -> Samples:
    decoder = cast(av.AudioCodecContext, av.CodecContext.create(codec, "r"))
    decoder.layout = "mono"
    av_frames = [av_frame for packet in packets for av_frame in decoder.decode(av.Packet(packet))]
    samples = np.concatenate([convert_frame_to_samples(av_frame)[0] for av_frame in av_frames])
    resampled = soxr.resample(samples[delay_samples:], av_frames[0].sample_rate, SAMPLE_RATE)
    return _pad_or_trim(resampled, sample_count)


def _pad_or_trim(samples: Samples, sample_count: int) -> Samples:
    return np.pad(samples[:sample_count], (0, max(sample_count - len(samples), 0)))
