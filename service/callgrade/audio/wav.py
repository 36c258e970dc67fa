"""Parses WAV headers, which the libraries neither validate nor read quickly."""

import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from callgrade.audio import block_reader
from callgrade.audio.types import Block
from callgrade.errors import AudioError

PCM_TAG, FLOAT_TAG, ALAW_TAG, ULAW_TAG, EXTENSIBLE_TAG = 1, 3, 6, 7, 0xFFFE
UNCOMPRESSED_TAGS = {PCM_TAG, FLOAT_TAG, ALAW_TAG, ULAW_TAG}
MIN_PLACEHOLDER_BYTES = 0x7FFF_0000
"""Streaming writers put a value of at least this in place of the data size."""
MAX_RIFF_CHUNKS = 1000
_FORMAT_CHUNK = struct.Struct("<HHI6xH8xH")


class WavHeader(NamedTuple):
    format_tag: int
    channel_count: int
    sample_rate: int
    bits_per_sample: int
    data_offset: int
    data_bytes: int

    @property
    def is_pcm16(self) -> bool:
        return self.format_tag == PCM_TAG and self.bits_per_sample == 16 and self.channel_count > 0


def read_header(file: BinaryIO, file_bytes: int) -> WavHeader | None:
    """Returns the header of a RIFF WAVE file, or None if it is compressed or states no length.

    Raises:
        AudioError: The header states more audio than a file of `file_bytes` contains.
    """
    file.seek(12)
    format_chunk = b""
    for _ in range(MAX_RIFF_CHUNKS):
        chunk_header = file.read(8)
        if len(chunk_header) < 8:
            return None
        chunk_id, chunk_bytes = struct.unpack("<4sI", chunk_header)
        offset = file.tell()
        if chunk_id == b"data":
            return _parse_header(format_chunk, offset, chunk_bytes, file_bytes - offset)
        if chunk_id == b"fmt ":
            format_chunk = file.read(_FORMAT_CHUNK.size)
        file.seek(offset + chunk_bytes + chunk_bytes % 2)
    return None


def _parse_header(
    format_chunk: bytes, data_offset: int, stated_bytes: int, available_bytes: int
) -> WavHeader | None:
    if not 0 < stated_bytes < MIN_PLACEHOLDER_BYTES:
        return None
    # One byte may be missing: some writers count the padding and omit it.
    if stated_bytes > available_bytes + 1:
        raise AudioError(
            f"the file is truncated: its header states {stated_bytes:,} bytes of audio "
            f"and it contains {available_bytes:,}"
        )
    format_tag, channel_count, sample_rate, bits_per_sample, subformat_tag = _FORMAT_CHUNK.unpack(
        format_chunk.ljust(_FORMAT_CHUNK.size, b"\0")
    )
    if format_tag == EXTENSIBLE_TAG:
        format_tag = subformat_tag
    if format_tag not in UNCOMPRESSED_TAGS:
        return None
    data_bytes = min(stated_bytes, available_bytes)
    return WavHeader(
        format_tag, channel_count, sample_rate, bits_per_sample, data_offset, data_bytes
    )


def read_pcm16_blocks(file: BinaryIO, header: WavHeader) -> Iterator[tuple[int, Block]]:
    """Returns the sample rate and each [channel, sample] block of a 16-bit PCM file.

    This most common format needs no decoder, and opening one would slow down a short clip.
    """
    stride_bytes = 2 * header.channel_count

    def read_samples(sample_count: int) -> Block:
        data = file.read(sample_count * stride_bytes)
        return np.ndarray((len(data) // stride_bytes, header.channel_count), "<i2", data).T

    file.seek(header.data_offset)
    return block_reader.read_blocks(
        read_samples, header.sample_rate, header.channel_count, header.data_bytes // stride_bytes
    )
