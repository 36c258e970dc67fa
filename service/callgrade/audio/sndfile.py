"""Reads FLAC, headerless audio and non-16-bit WAV with libsndfile, at ten times FFmpeg's speed."""

from collections.abc import Iterator
from typing import BinaryIO

import soundfile

from callgrade.audio import block_reader
from callgrade.audio.formats import RawAudioFormat
from callgrade.audio.types import Block
from callgrade.errors import AudioError


def read_blocks(
    file: BinaryIO, raw_format: RawAudioFormat | None = None
) -> Iterator[tuple[int, Block]]:
    """Yields the sample rate and each [channel, sample] block.

    Args:
        file: Seekable, at offset 0.
        raw_format: The encoding and sample rate, for headerless audio.

    Raises:
        AudioError: The file is corrupt or truncated.
        LimitError: The sample rate, the channel count or the duration is past its limit.
    """
    raw_options = {}
    if raw_format:
        raw_options = {
            "format": "RAW",
            "subtype": raw_format.encoding,
            "samplerate": raw_format.sample_rate,
            "channels": 1,
            "endian": "FILE" if raw_format.encoding == "GSM610" else "LITTLE",
        }
    try:
        with soundfile.SoundFile(file, "r", **raw_options) as reader:
            # libsndfile's own conversion to float is several times slower than NumPy's.
            dtype = "int16" if reader.subtype in ("PCM_16", "ULAW", "ALAW") else "float32"
            yield from block_reader.read_blocks(
                lambda sample_count: reader.read(sample_count, dtype, always_2d=True).T,
                reader.samplerate,
                reader.channels,
                reader.frames,
            )
    except soundfile.LibsndfileError as error:
        raise AudioError(f"the file is corrupt or truncated: {error.error_string}") from error
