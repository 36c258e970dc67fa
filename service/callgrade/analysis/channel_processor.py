"""Streams the speech of one channel through a frame model."""

from typing import NamedTuple

import numpy as np

from callgrade.audio.speech_level import StreamingLevelMeter
from callgrade.audio.types import FRAME_SAMPLES, AudioChunk, Flags, Indices, Samples
from callgrade.inference.chunked_inference import ChunkedInference, FrameModel
from callgrade.inference.vad import SpeechFrames, StreamingVad, VoiceActivityDetector


class FrameOutputs(NamedTuple):
    """The values for each frame of a channel's speech and its padding. It contains no audio."""

    outputs: Samples
    """[frame, output], from the model."""
    frame_indices: Indices
    """[frame], from the start of the channel, counting the time in which nothing was sent."""
    level_blocks: Samples
    """[block, 2], as in `audio.speech_level`."""
    speech_frame_count: int
    """Without the padding."""


class ChannelProcessor:
    """Runs voice activity detection, the model and the level meter on one channel.

    The chunks are concatenated without the gaps between them, because the model would classify
    the edges of a gap as choppiness. A position is a sample index in that concatenation.

    Args:
        vad: Selects the frames for `model`.
        model: Any frame model.
        chunk_frames: The minimum number of new frames for each run of a model.
        start_sample: The start of the channel on the call's clock.
    """

    def __init__(
        self,
        vad: VoiceActivityDetector,
        model: FrameModel,
        chunk_frames: int,
        start_sample: int = 0,
    ) -> None:
        self.sample_count = 0
        self._start_sample = start_sample
        self._vad_config = vad.config
        self._vad = StreamingVad(vad, chunk_frames)
        self._inference = ChunkedInference(model, chunk_frames)
        self._level_meter = StreamingLevelMeter()
        self._outputs: list[Samples] = []
        self._frame_indices: list[Indices] = []
        self._is_speech = bytearray()
        self._gaps = [(0, 0)]
        """The position of each gap, and the total samples of all gaps up to and including it."""
        self._remainder: SpeechFrames | None = None
        """Set when the channel has ended."""

    @property
    def final_frame_count(self) -> int:
        """The number of frames, by position, whose voice activity can no longer change."""
        return len(self._is_speech)

    def process_chunk(self, chunk: AudioChunk) -> None:
        """Appends a chunk, which must not start before the end of the previous one."""
        gap_samples = chunk.start_sample - self._start_sample - self.sample_count
        previous_gap_samples = self._gaps[-1][1]
        if gap_samples < previous_gap_samples:
            raise ValueError(f"the chunk at {chunk.start_s} s overlaps the previous chunk")
        if gap_samples > previous_gap_samples:
            self._gaps.append((self.sample_count, gap_samples))
        self.sample_count += len(chunk.samples)

        speech = self._vad.process_samples(chunk.samples)
        if speech is None:
            return
        self._is_speech += speech.is_speech.tobytes()
        if len(speech.frame_indices):
            self._frame_indices.append(speech.frame_indices)
            self._level_meter.process_frames(speech.samples)
            if result := self._inference.process_samples(speech.samples):
                # A view would keep the outputs of the context frames in memory.
                self._outputs.append(result.outputs.copy())

    def finalize(self) -> None:
        """Ends the channel, which makes the voice activity of all its frames final."""
        self._remainder = self._vad.compute_remainder()
        self._is_speech += self._remainder.is_speech.tobytes()

    def get_speech_flags(self, start_frame: int, include_provisional: bool) -> Flags:
        """Returns whether each frame is speech, from the position `start_frame` on."""
        flags = self._is_speech[start_frame:]
        if include_provisional and self._remainder is None:
            provisional_start = max(start_frame - self.final_frame_count, 0)
            flags += self._vad.compute_remainder().is_speech[provisional_start:].tobytes()
        return np.frombuffer(flags, bool)

    def compute_frame_outputs(self) -> FrameOutputs | None:
        """Returns the outputs as if the channel ended here, or None if it has no speech.

        It has no side effects, so more chunks may follow.
        """
        speech = self._remainder or self._vad.compute_remainder()
        if not speech.activity.has_speech(self._vad_config):
            return None
        outputs = self._outputs
        if result := self._inference.compute_remainder(speech.samples):
            outputs = [*outputs, result.outputs]
        frame_indices = np.concatenate([*self._frame_indices, speech.frame_indices])
        return FrameOutputs(
            np.concatenate(outputs),
            self._restore_gaps(frame_indices),
            self._level_meter.get_level_blocks(speech.samples, frame_indices),
            speech.activity.speech_frame_count,
        )

    def _restore_gaps(self, frame_indices: Indices) -> Indices:
        """Maps frames by position to the frames of the channel that contain their centres."""
        if len(self._gaps) == 1:
            return frame_indices
        gap_positions, gap_totals = np.transpose(self._gaps)
        centres = frame_indices * FRAME_SAMPLES + FRAME_SAMPLES // 2
        gap_samples = gap_totals[gap_positions.searchsorted(centres, "right") - 1]
        restored: Indices = (centres + gap_samples) // FRAME_SAMPLES
        return restored
