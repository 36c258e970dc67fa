"""RTP's payload types (RFC 3551) and their decoders."""

from dataclasses import dataclass
from typing import cast

import av
import numpy as np

from callgrade.audio.ffmpeg import convert_frame_to_samples
from callgrade.audio.formats import CONTAINER_FORMATS, RAW_AUDIO_FORMATS
from callgrade.audio.types import Samples
from callgrade.errors import AudioError


@dataclass(frozen=True)
class Codec:
    name: str
    clock_rate: int = 8_000
    """RTP timestamp units in a second."""
    decoder_name: str | None = None
    """FFmpeg's name of the decoder; None if the codec is not supported."""
    sample_rate: int = 8_000
    frame_bytes: int = 1
    """The size of a codec frame, the smallest unit that can be decoded."""
    is_audio: bool = True
    """False for DTMF events and comfort noise."""


PCMU = Codec("PCMU", decoder_name="pcm_mulaw")
PCMA = Codec("PCMA", decoder_name="pcm_alaw")
G722 = Codec("G722", decoder_name="g722", sample_rate=16_000)  # its RTP clock rate is 8 kHz
GSM = Codec("GSM", decoder_name="gsm", frame_bytes=33)
G729 = Codec("G729", decoder_name="g729", frame_bytes=10)
OPUS = Codec("opus", clock_rate=48_000, decoder_name="libopus", sample_rate=48_000)
TELEPHONE_EVENT = Codec("telephone-event", is_audio=False)
COMFORT_NOISE = Codec("CN", is_audio=False)
UNKNOWN = Codec("unknown")
STATIC_PAYLOAD_TYPES = {
    0: PCMU,
    3: GSM,
    4: Codec("G723"),
    8: PCMA,
    9: G722,
    13: COMFORT_NOISE,
    15: Codec("G728"),
    18: G729,
    19: COMFORT_NOISE,
}
VIDEO_PAYLOAD_TYPES = range(24, 35)
_CODECS_BY_NAME = {
    codec.name.lower(): codec for codec in (*STATIC_PAYLOAD_TYPES.values(), OPUS, TELEPHONE_EVENT)
} | {"ulaw": PCMU, "alaw": PCMA, "g729a": G729}


def get_codec_for_rtpmap(name: str, clock_rate: int) -> Codec:
    """Returns the codec of an SDP `rtpmap` attribute; one without a decoder if it is unknown."""
    codec = _CODECS_BY_NAME.get(name.lower())
    if codec and (codec.clock_rate == clock_rate or codec is G722 or not codec.is_audio):
        return codec
    return Codec(name, clock_rate)


def get_codec_for_format(format: str | None) -> Codec | None:
    """Returns the codec that the user's `format` names, or None if it names a file format.

    Raises:
        AudioError: `format` is neither a codec nor a file format.
    """
    name = (format or "").lower()
    if name and name not in {*_CODECS_BY_NAME, *CONTAINER_FORMATS, *RAW_AUDIO_FORMATS}:
        raise AudioError(f"unknown format {format!r}; expected opus, pcmu, pcma, g722, g729 or gsm")
    return _CODECS_BY_NAME.get(name)


class PayloadDecoder:
    """A stateful decoder for one codec of one stream."""

    def __init__(self, codec: Codec) -> None:
        context = av.CodecContext.create(str(codec.decoder_name), "r")
        self._context = cast(av.AudioCodecContext, context)
        self._context.layout, self._context.sample_rate = "mono", codec.sample_rate
        self._codec = codec

    def decode_payloads(self, payloads: list[bytes]) -> Samples:
        """Returns [sample] at the codec's sample rate. A corrupt payload yields no samples."""
        if self._codec is not OPUS:  # codec frames of a fixed size can be decoded in one call
            size = self._codec.frame_bytes
            payloads = [b"".join(payload[: len(payload) // size * size] for payload in payloads)]
        fifo = av.AudioFifo()
        for payload in filter(None, payloads):
            try:
                for codec_frame in self._context.decode(av.Packet(payload)):
                    codec_frame.pts = None
                    fifo.write(codec_frame)
            except av.FFmpegError:
                continue
        decoded = fifo.read()
        return convert_frame_to_samples(decoded)[0] if decoded else np.zeros(0, np.float32)
