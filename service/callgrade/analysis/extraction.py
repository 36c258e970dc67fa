"""Gives training the intermediate results of the serving pipeline.

The parameters `source`, `sample_rate` and `format`, and the exceptions, are those of `open_source`.
Each result is a list by channel index, with None for a channel without speech.
"""

import numpy as np

from callgrade.analysis.call_processor import CallProcessor
from callgrade.analysis.channel_processor import FrameOutputs
from callgrade.audio.types import Samples
from callgrade.inference.chunked_inference import OFFLINE_CHUNK_FRAMES, FrameModel
from callgrade.inference.vad import StreamingVad, VoiceActivityDetector
from callgrade.sources.audio_source import AudioInput, open_source


def extract_speech(
    source: AudioInput,
    vad: VoiceActivityDetector,
    sample_rate: int | None = None,
    format: str | None = None,
) -> list[Samples | None]:
    """Returns the audio of each channel that a classifier receives, as [frame, sample]."""
    speech_by_channel: dict[int, Samples | None] = {}
    with open_source(source, sample_rate, format) as audio:
        for call in audio.calls:
            vads = {
                index: StreamingVad(vad, OFFLINE_CHUNK_FRAMES) for index in call.channel_indices
            }
            parts: dict[int, list[Samples]] = {index: [] for index in call.channel_indices}
            for chunk in call.chunks:
                if speech := vads[chunk.channel_index].process_samples(chunk.samples):
                    parts[chunk.channel_index].append(speech.samples)
            for index in call.channel_indices:
                remainder = vads[index].compute_remainder()
                speech_by_channel[index] = None
                if remainder.activity.has_speech(vad.config):
                    speech_by_channel[index] = np.concatenate([*parts[index], remainder.samples])
    return [speech_by_channel[index] for index in sorted(speech_by_channel)]


def compute_frame_outputs(
    source: AudioInput,
    vad: VoiceActivityDetector,
    model: FrameModel,
    sample_rate: int | None = None,
    format: str | None = None,
) -> list[FrameOutputs | None]:
    """Returns the outputs of any frame model on the speech of each channel."""
    outputs_by_channel: dict[int, FrameOutputs | None] = {}
    with open_source(source, sample_rate, format) as audio:
        for call in audio.calls:
            processor = CallProcessor(
                call.channel_indices, call.streams, vad, model, OFFLINE_CHUNK_FRAMES
            )
            for chunk in call.chunks:
                processor.process_chunk(chunk)
            outputs_by_channel |= processor.compute_frame_outputs()
    return [outputs_by_channel[index] for index in sorted(outputs_by_channel)]
