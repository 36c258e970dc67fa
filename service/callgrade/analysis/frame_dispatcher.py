"""Aligns the channels of a call on its clock, and passes their frames to the finding detectors."""

import copy
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from callgrade.analysis.channel_processor import ChannelProcessor
from callgrade.analysis.detectors.base import FindingDetector, FrameBatch
from callgrade.audio.types import FRAME_SAMPLES, AudioChunk, Flags, Samples

MAX_BATCH_FRAMES = 100
MAX_DELAY_FRAMES = 300
"""The voice activity before a pause in a capture is final only when more audio has been sent.
After this delay its provisional value is used, so that the other channels' buffers are bounded."""


class _BufferedChunk(NamedTuple):
    chunk: AudioChunk
    position: int
    """Of its first sample, in the channel's `ChannelProcessor`."""


class FrameDispatcher:
    """Buffers chunks until every channel's voice activity is known, and then emits rounds.

    Args:
        detectors: They receive every batch.
        processors: By channel index. Each must process a chunk before this object does.
        stream_intervals: For a capture, the start and stop sample of each stream on the call's
            clock. Empty for a recording.
    """

    def __init__(
        self,
        detectors: Sequence[FindingDetector],
        processors: Mapping[int, ChannelProcessor],
        stream_intervals: Mapping[int, tuple[int, int]],
    ) -> None:
        self._detectors = detectors
        self._processors = processors
        self._stream_intervals = dict(stream_intervals)
        self._buffers: dict[int, deque[_BufferedChunk]] = {index: deque() for index in processors}
        self._next_frame = self._skip_idle_frames(0)
        self._stop_sample = max((stop for _, stop in stream_intervals.values()), default=0)

    def process_chunk(self, chunk: AudioChunk) -> None:
        """Adds a chunk. The chunks of all channels must arrive in order of `start_s`."""
        index = chunk.channel_index
        position = self._processors[index].sample_count - len(chunk.samples)
        self._buffers[index].append(_BufferedChunk(chunk, position))
        self._stop_sample = max(self._stop_sample, chunk.stop_sample)
        if index in self._stream_intervals:  # audio can outlast the timestamps of its packets
            start, stop = self._stream_intervals[index]
            self._stream_intervals[index] = (start, max(stop, chunk.stop_sample))

        current_frame = chunk.start_sample // FRAME_SAMPLES
        final_sample = min(
            self._find_final_sample(key, chunk.start_sample) for key in self._buffers
        )
        self._dispatch_frames(final_sample // FRAME_SAMPLES, include_provisional=False)
        if current_frame - self._next_frame > MAX_DELAY_FRAMES:
            self._dispatch_frames(current_frame, include_provisional=True)

    def finalize(self) -> None:
        """Emits the remaining whole frames. The processors must have been finalized."""
        self._dispatch_frames(self._stop_sample // FRAME_SAMPLES, include_provisional=False)

    def build_provisional_batches(self) -> list[FrameBatch]:
        """Returns the rounds that `finalize` would emit now. It has no side effects."""
        stop_frame = self._stop_sample // FRAME_SAMPLES
        if self._next_frame >= stop_frame:
            return []
        dispatcher = copy.copy(self)
        dispatcher._buffers = {index: buffer.copy() for index, buffer in self._buffers.items()}
        return list(dispatcher._take_batches(stop_frame, include_provisional=True))

    def _find_final_sample(self, channel_index: int, current_sample: int) -> int:
        """Returns the time before which a channel's audio and voice activity are both known."""
        final_position = self._processors[channel_index].final_frame_count * FRAME_SAMPLES
        for chunk, position in self._buffers[channel_index]:
            if position + len(chunk.samples) > final_position:
                return chunk.start_sample + max(final_position - position, 0)
        return current_sample

    def _skip_idle_frames(self, frame_index: int) -> int:
        """Returns the first frame from `frame_index` on that overlaps a stream."""
        candidates = (
            max(start // FRAME_SAMPLES, frame_index)
            for start, stop in self._stream_intervals.values()
            if stop > frame_index * FRAME_SAMPLES
        )
        return min(candidates, default=frame_index)

    def _dispatch_frames(self, stop_frame: int, include_provisional: bool) -> None:
        for batch in self._take_batches(stop_frame, include_provisional):
            for detector in self._detectors:
                detector.process_frames(batch)

    def _take_batches(self, stop_frame: int, include_provisional: bool) -> Iterator[FrameBatch]:
        if self._next_frame >= stop_frame:
            return
        speech_flags = {}
        for index, buffer in self._buffers.items():
            first_frame = buffer[0].position // FRAME_SAMPLES if buffer else 0
            flags = np.zeros(0, bool)
            if buffer:
                flags = self._processors[index].get_speech_flags(first_frame, include_provisional)
            speech_flags[index] = (first_frame, flags)

        while (start_frame := self._skip_idle_frames(self._next_frame)) < stop_frame:
            self._next_frame = min(start_frame + MAX_BATCH_FRAMES, stop_frame)
            for index, buffer in self._buffers.items():
                yield self._build_batch(index, start_frame, self._next_frame, *speech_flags[index])
                while buffer and buffer[0].chunk.stop_sample <= self._next_frame * FRAME_SAMPLES:
                    buffer.popleft()

    def _read_samples(self, channel_index: int, start: int, stop: int) -> Samples:
        """Returns samples `start` to `stop` of the call's clock; a view if one chunk has all."""
        parts = []
        for chunk, _ in self._buffers[channel_index]:
            if chunk.start_sample >= stop:
                break
            if chunk.start_sample > start:
                parts.append(np.zeros(chunk.start_sample - start, np.float32))
                start = chunk.start_sample
            parts.append(chunk.samples[start - chunk.start_sample : stop - chunk.start_sample])
            start += len(parts[-1])
        if start < stop:
            parts.append(np.zeros(stop - start, np.float32))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _build_batch(
        self,
        channel_index: int,
        start_frame: int,
        stop_frame: int,
        first_flag_frame: int,
        speech_flags: Flags,
    ) -> FrameBatch:
        """`speech_flags` are by position, and start at the frame `first_flag_frame`."""
        shape = (stop_frame - start_frame, FRAME_SAMPLES)
        batch_start, batch_stop = start_frame * FRAME_SAMPLES, stop_frame * FRAME_SAMPLES
        samples = self._read_samples(channel_index, batch_start, batch_stop).reshape(shape)
        is_concealed = np.zeros(shape, bool) if self._stream_intervals else None
        is_speech = np.zeros(shape[0], bool)
        sent_counts = np.zeros(shape[0], np.intp)

        for chunk, position in self._buffers[channel_index]:
            chunk_start = chunk.start_sample
            if chunk_start >= batch_stop:
                break
            start, stop = max(chunk_start, batch_start), min(chunk.stop_sample, batch_stop)
            if start >= stop:
                continue
            source = slice(start - chunk_start, stop - chunk_start)
            target = slice(start - batch_start, stop - batch_start)
            if is_concealed is not None and chunk.is_concealed is not None:
                is_concealed.reshape(-1)[target] = chunk.is_concealed[source]

            # Each frame takes the voice activity at the centre of its overlap with the chunk.
            rows = slice(target.start // FRAME_SAMPLES, -(-target.stop // FRAME_SAMPLES))
            edges = np.arange(rows.start, rows.stop + 1) * FRAME_SAMPLES
            edges[0], edges[-1] = target.start, target.stop
            sent_counts[rows] += edges[1:] - edges[:-1]
            offset = position + batch_start - chunk_start - first_flag_frame * FRAME_SAMPLES
            flag_indices = ((edges[:-1] + edges[1:]) // 2 + offset) // FRAME_SAMPLES
            flags = speech_flags[flag_indices[flag_indices < len(speech_flags)]]
            is_speech[rows][: len(flags)] |= flags

        frame_indices = np.arange(start_frame, stop_frame)
        is_unsent = sent_counts < FRAME_SAMPLES
        for array in (frame_indices, samples, is_speech, is_unsent, is_concealed):
            if array is not None:
                array.flags.writeable = False
        return FrameBatch(channel_index, frame_indices, samples, is_speech, is_unsent, is_concealed)
