"""Reads compressed recordings with FFmpeg, which is not allowed to open files or URLs."""

from collections.abc import Iterator
from typing import BinaryIO

import av
import numpy as np
from av.audio.stream import AudioStream

from callgrade.audio import limits
from callgrade.audio.formats import RAW_FORMAT_HINT
from callgrade.audio.types import Samples
from callgrade.errors import AudioError

# Playlist formats (concat, HLS, DASH) refer to other files and URLs, so they are not listed.
CONTAINER_OPTIONS = {
    "format_whitelist": "wav,w64,flac,aiff,au,caf,amr,mp3,aac,mov,ogg,matroska,g722",
    "protocol_whitelist": "none",
}
MIN_BLOCK_SAMPLES = 2**16
DURATION_TOLERANCE_S = 0.5


class _UnnamedFile:
    """Hides a file's name, from which FFmpeg would infer a format and resolve references."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.tell, self._seek = file.read, file.tell, file.seek

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._seek(offset, whence)
        except OSError, ValueError, OverflowError:
            return -1  # a corrupt index points outside the file; FFmpeg reports it


def read_blocks(file: BinaryIO, format: str | None = None) -> Iterator[tuple[int, Samples]]:
    """Yields the sample rate and each [channel, sample] block of the first audio track.

    Args:
        file: Seekable, at offset 0.
        format: FFmpeg's name of the demuxer, for headerless audio.

    Raises:
        AudioError: The format is unknown, or the file is corrupt or truncated.
        LimitError: The sample rate or the channel count is past its limit.
    """
    header = file.read(4096)
    file.seek(0)
    try:
        container = av.open(_UnnamedFile(file), "r", format, container_options=CONTAINER_OPTIONS)
    except av.FFmpegError as error:
        raise AudioError(f"not audio in a known format, or truncated; {RAW_FORMAT_HINT}") from error
    with container:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise AudioError("the file has no audio track in a known codec")
        stream = container.streams.audio[0]
        duration_s = 0.0
        try:
            for sample_rate, block in _join_frames(container.decode(stream)):
                duration_s += block.shape[1] / sample_rate
                yield sample_rate, block
        except av.FFmpegError as error:
            raise AudioError(f"the file is corrupt or truncated: {error.strerror}") from error
        expected_duration_s = _get_header_duration(stream, container.format.name, header)
        if duration_s < expected_duration_s - DURATION_TOLERANCE_S:
            raise AudioError(
                f"the file is truncated: its header states {expected_duration_s:.1f} s "
                f"and it contains {duration_s:.1f} s"
            )


def _join_frames(codec_frames: Iterator[av.AudioFrame]) -> Iterator[tuple[int, Samples]]:
    """Joins codec frames into long blocks, to amortize Python's overhead for each block."""
    fifo, fifo_layout = av.AudioFifo(), None
    for codec_frame in codec_frames:
        sample_rate, channel_count = codec_frame.sample_rate, codec_frame.layout.nb_channels
        layout = (channel_count, sample_rate, codec_frame.format.name)
        if layout != fifo_layout:
            if fifo_layout and fifo_layout[0] != channel_count:
                raise AudioError(
                    f"the channel count changes from {fifo_layout[0]} to {channel_count} "
                    "within the recording"
                )
            limits.check_layout(sample_rate, channel_count)
            yield from _drain_fifo(fifo)
            fifo, fifo_layout = av.AudioFifo(), layout
        codec_frame.pts = None
        fifo.write(codec_frame)
        if fifo.samples >= MIN_BLOCK_SAMPLES:
            yield from _drain_fifo(fifo)
    yield from _drain_fifo(fifo)


def _drain_fifo(fifo: av.AudioFifo) -> Iterator[tuple[int, Samples]]:
    if codec_frame := fifo.read():
        yield codec_frame.sample_rate, convert_frame_to_samples(codec_frame)


def convert_frame_to_samples(codec_frame: av.AudioFrame) -> Samples:
    """Returns a decoded frame as [channel, sample]."""
    values = codec_frame.to_ndarray()
    if not codec_frame.format.is_planar:
        values = values.reshape(-1, codec_frame.layout.nb_channels).T
    if values.dtype.kind == "f":
        return values.astype(np.float32, copy=False)
    full_scale = 2 ** (8 * values.itemsize - 1)
    samples: Samples = values.astype(np.float32) / full_scale
    if values.dtype.kind == "u":
        samples -= 1
    return samples


def _get_header_duration(stream: AudioStream, container_name: str, header: bytes) -> float:
    """Returns the duration in seconds that the header states, or 0 if it is not reliable."""
    if header.startswith(b"RF64") and (sample_rate := stream.codec_context.sample_rate):
        # FFmpeg's own duration is reduced to fit the file.
        return int.from_bytes(header[36:44], "little") / sample_rate
    has_mp3_frame_count = container_name == "mp3" and (b"Xing" in header or b"Info" in header)
    is_reliable = has_mp3_frame_count or container_name.startswith(("mov", "aiff"))
    if is_reliable and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return 0.0
