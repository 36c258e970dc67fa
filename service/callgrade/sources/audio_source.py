"""Opens any input as a stream of timestamped chunks, so that memory does not grow with length."""

import io
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from callgrade.audio import formats, limits
from callgrade.audio.pcm import check_amplitude, convert_to_float32
from callgrade.audio.resampling import StreamingResampler
from callgrade.audio.types import SAMPLE_RATE, AudioChunk, Block, Samples
from callgrade.errors import AudioError, NotFoundError
from callgrade.sources.array_reader import read_array_blocks
from callgrade.sources.file_decoder import FileInput, open_seekable_file, read_file_blocks
from callgrade.sources.stream_chunks import decode_streams, group_streams_by_call

if TYPE_CHECKING:
    from callgrade.capture.flow_activity import DialogMedia
    from callgrade.capture.rtp_streams import RtpStream

AudioInput = FileInput | NDArray[Any]
MAX_IN_MEMORY_SPOOL_BYTES = 2**24
_EMPTY_RECORDING_MESSAGE = "the recording is empty: it contains no samples"


class CallAudio(NamedTuple):
    """Channels that are analyzed together: all of a recording's, or one call's in a capture."""

    channel_indices: Sequence[int]
    chunks: Iterator[AudioChunk]
    """In order of `start_s`. They are decoded on demand, while the source is open."""
    streams: Mapping[int, RtpStream]
    """By channel index. Empty unless the input is a capture."""


class AudioSource(NamedTuple):
    calls: list[CallAudio]
    notes: list[str]
    """For the user: what could not be read, and why."""
    dialogs: Sequence[DialogMedia] = ()
    """The answered SIP calls of a capture, including those without a stream."""


@contextmanager
def open_source(
    source: AudioInput, sample_rate: int | None = None, format: str | None = None
) -> Iterator[AudioSource]:
    """Opens a recording or a capture.

    Args:
        source: A path, bytes, a binary file, or an int16 or float array.
        sample_rate: In Hz. Required for an array; overrides the default of a headerless format.
        format: The headerless format, or the codec of a capture without SDP.

    Raises:
        AudioError: The input cannot be read. Iterating over the chunks may also raise this.
        LimitError: The input is past a limit. Iterating over the chunks may also raise this.
    """
    if isinstance(source, np.ndarray):
        yield _open_recording(read_array_blocks(source, sample_rate))
        return
    try:
        with ExitStack() as stack:
            file = open_seekable_file(source, stack)
            file_bytes = file.seek(0, io.SEEK_END)
            if not file_bytes:
                raise AudioError("the file is empty")
            limits.check_bytes(file_bytes)
            container = formats.detect_container(file)
            if container in ("pcap", "pcapng"):
                yield _open_capture(file, container, format, stack)
                return
            name = getattr(source, "name", source)
            if not format and isinstance(name, str):
                format = formats.get_format_from_name(name)
            raw_format = formats.get_raw_format(format, sample_rate)
            if container:  # a header takes precedence over `format`
                raw_format = None
            yield _open_recording(read_file_blocks(file, file_bytes, raw_format))
    except OSError as error:
        raise AudioError(f"cannot read the file: {error.strerror or error}") from error


def decode_channel(
    source: AudioInput, sample_rate: int | None = None, format: str | None = None, channel: int = 0
) -> Iterator[Samples]:
    """Yields the channel with the index `channel` as blocks of 16 kHz samples, pauses included.

    The other parameters and exceptions are those of `open_source`.

    Raises:
        NotFoundError: There is no such channel.
    """
    with open_source(source, sample_rate, format) as audio:
        call = next((call for call in audio.calls if channel in call.channel_indices), None)
        if call is None:
            raise NotFoundError(f"the recording has no channel {channel}")
        chunks = call.chunks
        if call.streams:
            chunks = decode_streams({channel: call.streams[channel]}, fill_pauses=True)
        yield from (chunk.samples for chunk in chunks if chunk.channel_index == channel)


def load_channel(
    source: AudioInput, sample_rate: int | None = None, format: str | None = None, channel: int = 0
) -> Samples:
    """Returns one whole channel as [sample] at 16 kHz. See `decode_channel`."""
    blocks = decode_channel(source, sample_rate, format, channel)
    return np.concatenate([np.zeros(0, np.float32), *blocks])


def _open_capture(
    file: BinaryIO, container: str, format: str | None, stack: ExitStack
) -> AudioSource:
    from callgrade.capture.rtp_streams import find_streams  # slow to import

    spool = stack.enter_context(tempfile.SpooledTemporaryFile(MAX_IN_MEMORY_SPOOL_BYTES))  # noqa: SIM115
    streams, notes, dialogs = find_streams(file, container, format, spool)
    calls = [
        CallAudio(list(group), decode_streams(group), group)
        for group in group_streams_by_call(streams)
    ]
    return AudioSource(calls, notes, dialogs)


def _open_recording(blocks: Iterator[tuple[int, Block]]) -> AudioSource:
    first_block = next(blocks, None)
    if first_block is None:
        raise AudioError(_EMPTY_RECORDING_MESSAGE)
    channel_count = len(first_block[1])
    resampled_blocks = _resample_blocks(chain([first_block], blocks), channel_count)
    call = CallAudio(range(channel_count), _split_channels(resampled_blocks), streams={})
    return AudioSource([call], notes=[])


def _resample_blocks(blocks: Iterator[tuple[int, Block]], channel_count: int) -> Iterator[Samples]:
    resampler = StreamingResampler(channel_count)
    for sample_rate, block in blocks:
        check_amplitude(block)
        yield resampler.process_block(convert_to_float32(block), sample_rate)
    yield resampler.flush()


def _split_channels(blocks: Iterator[Samples]) -> Iterator[AudioChunk]:
    sample_count = 0
    for block in blocks:
        if not block.size:
            continue
        start_s = sample_count / SAMPLE_RATE
        sample_count += block.shape[1]
        limits.check_duration(sample_count / SAMPLE_RATE)
        for channel_index, samples in enumerate(block):
            yield AudioChunk(channel_index, start_s, samples)
    if not sample_count:
        raise AudioError(_EMPTY_RECORDING_MESSAGE)
