"""Processes the channels of one call together."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from callgrade.analysis.channel_processor import ChannelProcessor, FrameOutputs
from callgrade.analysis.detectors.base import FindingDetector
from callgrade.analysis.frame_dispatcher import FrameDispatcher
from callgrade.audio.types import SAMPLE_RATE, AudioChunk
from callgrade.domain.findings import Finding
from callgrade.inference.chunked_inference import FrameModel
from callgrade.inference.vad import VoiceActivityDetector
from callgrade.sources.stream_chunks import get_start_sample

if TYPE_CHECKING:
    from callgrade.capture.rtp_streams import RtpStream


class CallProcessor:
    """Routes each chunk of a call to its channel's processor and to the finding detectors.

    Args:
        channel_indices: The channels of the call.
        streams: By channel index. Empty unless the input is a capture.
        vad: Selects the frames for `model`.
        model: Any frame model.
        chunk_frames: The minimum number of new frames for each run of a model.
        detectors: For this call only.
    """

    def __init__(
        self,
        channel_indices: Sequence[int],
        streams: Mapping[int, RtpStream],
        vad: VoiceActivityDetector,
        model: FrameModel,
        chunk_frames: int,
        detectors: Sequence[FindingDetector] = (),
    ) -> None:
        self.streams = streams
        self.detectors = detectors
        self._channel_indices = channel_indices
        self._processors: dict[int, ChannelProcessor] = {}
        stream_intervals = {}
        for index in channel_indices:
            start_sample = 0
            if stream := streams.get(index):
                if stream.unreadable_reason:
                    continue
                start_sample = get_start_sample(stream)
                sample_count = round(stream.statistics.duration_s * SAMPLE_RATE)
                stream_intervals[index] = (start_sample, start_sample + sample_count)
            self._processors[index] = ChannelProcessor(vad, model, chunk_frames, start_sample)
        self._dispatcher = None
        if detectors:
            self._dispatcher = FrameDispatcher(detectors, self._processors, stream_intervals)

    @property
    def duration_s(self) -> float:
        """The duration of the longest stream, or of the audio so far."""
        if self.streams:
            return max(stream.statistics.duration_s for stream in self.streams.values())
        return max(processor.sample_count for processor in self._processors.values()) / SAMPLE_RATE

    def process_chunk(self, chunk: AudioChunk) -> None:
        """Adds a chunk. The chunks of all channels must arrive in order of `start_s`."""
        self._processors[chunk.channel_index].process_chunk(chunk)
        if self._dispatcher:
            self._dispatcher.process_chunk(chunk)

    def finalize(self) -> None:
        """Ends the call, and passes its last frames to the detectors."""
        if self._dispatcher:
            for processor in self._processors.values():
                processor.finalize()
            self._dispatcher.finalize()

    def get_findings(self) -> list[Finding]:
        """Returns the detectors' findings as if the call ended here. No side effects."""
        batches = self._dispatcher.build_provisional_batches() if self._dispatcher else []
        return [
            finding for detector in self.detectors for finding in detector.get_findings(batches)
        ]

    def compute_frame_outputs(self) -> dict[int, FrameOutputs | None]:
        """Returns each channel's outputs so far, or None without speech. No side effects."""
        outputs: dict[int, FrameOutputs | None] = dict.fromkeys(self._channel_indices)
        for index, processor in self._processors.items():
            outputs[index] = processor.compute_frame_outputs()
        return outputs
