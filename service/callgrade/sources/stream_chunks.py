"""Converts the RTP streams of a capture into chunks on the capture's clock."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched
from typing import TYPE_CHECKING

import numpy as np

from callgrade.audio import limits
from callgrade.audio.resampling import StreamingResampler
from callgrade.audio.types import SAMPLE_RATE, AudioChunk, Flags, Samples

if TYPE_CHECKING:
    from callgrade.capture.rtp_streams import RtpStream
    from callgrade.capture.stream_decoder import PlayoutInterval

MAX_START_S = 2**32
"""A corrupt arrival time is clamped to this, so that `start_s` still resolves single samples."""


def group_streams_by_call(streams: list[RtpStream]) -> list[dict[int, RtpStream]]:
    """Returns the streams of each call, by channel index.

    The streams of a group are decoded together. To bound memory, a call with more than
    `limits.MAX_CHANNELS` streams becomes several groups, in the order in which they start.
    """
    indices_by_call = defaultdict(list)
    for index, stream in enumerate(streams):
        indices_by_call[stream.statistics.call].append(index)
    return [
        {index: streams[index] for index in group}
        for indices in indices_by_call.values()
        for group in batched(indices, limits.MAX_CHANNELS, strict=False)
    ]


def get_start_sample(stream: RtpStream) -> int:
    """Returns the start of a stream on the capture's clock, in samples at 16 kHz."""
    return round(min(max(stream.statistics.start_s, 0), MAX_START_S) * SAMPLE_RATE)


def decode_streams(
    streams: Mapping[int, RtpStream], fill_pauses: bool = False
) -> Iterator[AudioChunk]:
    """Yields the chunks of the readable streams, in order of `start_s`.

    Args:
        streams: By channel index.
        fill_pauses: If true, a pause is zeros. If false, it is a gap between chunks.
    """
    chunk_iterators = [
        _decode_stream(channel_index, stream, fill_pauses)
        for channel_index, stream in streams.items()
        if not stream.unreadable_reason
    ]
    yield from heapq.merge(*chunk_iterators, key=lambda chunk: chunk.start_s)


def _decode_stream(
    channel_index: int, stream: RtpStream, fill_pauses: bool
) -> Iterator[AudioChunk]:
    resampler = StreamingResampler(channel_count=1)
    splitter = _PauseSplitter(channel_index, get_start_sample(stream))
    for block in stream.decoder.decode_blocks(fill_pauses):
        splitter.add_intervals(block.intervals)
        resampled = resampler.process_block(block.samples[None], block.sample_rate)
        yield from splitter.split_samples(resampled[0])
    yield from splitter.split_samples(resampler.flush()[0])


class _PauseSplitter:
    """Splits resampled decoder output at its pauses. Positions are samples of that output."""

    def __init__(self, channel_index: int, start_sample: int) -> None:
        self._channel_index = channel_index
        self._start_sample = start_sample
        self._position = 0
        self._described_s = 0.0
        self._removed_s = 0.0
        self._pauses: deque[tuple[int, float]] = deque()
        """The position and the duration in seconds of each pause that has not been reached."""
        self._concealed_intervals: list[tuple[int, int]] = []

    def add_intervals(self, intervals: Iterable[PlayoutInterval]) -> None:
        for interval in intervals:
            start = round(self._described_s * SAMPLE_RATE)
            self._described_s += interval.duration_s
            if interval.pause_before_s:
                self._pauses.append((start, interval.pause_before_s))
            if interval.is_concealed:
                self._concealed_intervals.append((start, round(self._described_s * SAMPLE_RATE)))

    def split_samples(self, samples: Samples) -> Iterator[AudioChunk]:
        block_start, block_stop = self._position, self._position + len(samples)
        is_concealed = self._build_concealment_mask(block_start, block_stop)
        while self._position < block_stop:
            while self._pauses and self._pauses[0][0] <= self._position:
                self._removed_s += self._pauses.popleft()[1]
            stop = min(self._pauses[0][0], block_stop) if self._pauses else block_stop
            part = slice(self._position - block_start, stop - block_start)
            start_sample = (
                self._start_sample + self._position + round(self._removed_s * SAMPLE_RATE)
            )
            self._position = stop
            yield AudioChunk(
                self._channel_index, start_sample / SAMPLE_RATE, samples[part], is_concealed[part]
            )

    def _build_concealment_mask(self, block_start: int, block_stop: int) -> Flags:
        is_concealed = np.zeros(block_stop - block_start, bool)
        for start, stop in self._concealed_intervals:
            is_concealed[max(start - block_start, 0) : stop - block_start] = True
        self._concealed_intervals = [
            (start, stop) for start, stop in self._concealed_intervals if stop > block_stop
        ]
        return is_concealed
