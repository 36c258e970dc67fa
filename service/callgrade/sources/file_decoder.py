"""Opens a file source, and selects the decoder for its format."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from callgrade.audio import limits, wav
from callgrade.audio.formats import RawAudioFormat
from callgrade.audio.types import Block
from callgrade.errors import AudioError

FileInput = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO
COPY_BUFFER_BYTES = 2**20


def open_seekable_file(source: FileInput, stack: ExitStack) -> BinaryIO:
    """Returns the source as a seekable file that starts at offset 0. `stack` closes what it opens.

    Raises:
        AudioError: `source` has an unsupported type.
        LimitError: A source that must be copied is larger than the limit.
    """
    if isinstance(source, str | os.PathLike):
        source = stack.enter_context(Path(source).open("rb"))  # noqa: SIM115
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
        raise AudioError(
            f"source is a {type(source).__name__}; "
            "it must be a path, bytes, a binary file or a NumPy array"
        )
    if source.seekable() and source.tell() == 0:
        return source
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while data := source.read(COPY_BUFFER_BYTES):
        copy.write(data)
        limits.check_bytes(copy.tell())
    return copy


def read_file_blocks(
    file: BinaryIO, file_bytes: int, raw_format: RawAudioFormat | None
) -> Iterator[tuple[int, Block]]:
    """Returns the sample rate and each [channel, sample] block, from the fastest decoder.

    Args:
        file: Seekable, at offset 0.
        file_bytes: The size of `file`.
        raw_format: The encoding and sample rate, for headerless audio.
    """
    signature = file.read(12)
    is_wav = signature[:4] == b"RIFF" and signature[8:] == b"WAVE"
    wav_header = wav.read_header(file, file_bytes) if is_wav else None
    if wav_header and wav_header.is_pcm16:
        return wav.read_pcm16_blocks(file, wav_header)
    has_sample_count = wav_header or (signature[:4] == b"fLaC" and _read_flac_sample_count(file))
    file.seek(0)
    if raw_format:
        limits.check_layout(raw_format.sample_rate, 1)
    # Both decoders are slow to import, so each is imported on demand.
    if has_sample_count or (raw_format and raw_format.encoding != "g722"):
        from callgrade.audio import sndfile

        return sndfile.read_blocks(file, raw_format)

    from callgrade.audio import ffmpeg

    return ffmpeg.read_blocks(file, raw_format.encoding if raw_format else None)


def _read_flac_sample_count(file: BinaryIO) -> int:
    """Returns 0 for a FLAC that was written to a pipe, which libsndfile cannot read."""
    file.seek(21)
    return int.from_bytes(file.read(5)) % 2**36
