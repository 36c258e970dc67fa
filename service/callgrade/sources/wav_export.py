"""Converts a channel of any recording to a WAV that a browser can play."""

import wave
from collections.abc import Callable
from typing import BinaryIO

from callgrade.audio.audio_file import AudioFile
from callgrade.audio.pcm import convert_to_pcm16
from callgrade.audio.types import SAMPLE_RATE
from callgrade.sources.audio_source import decode_channel


def export_wav(
    audio: AudioFile, channel_index: int, output: BinaryIO, on_progress: Callable[[], None]
) -> None:
    """Writes one channel as 16 kHz, 16-bit WAV at its true level.

    Args:
        audio: The recording or capture.
        channel_index: The channel, or the stream of a capture.
        output: An empty, seekable file.
        on_progress: Called after each block is written. Its exceptions propagate.

    Raises:
        NotFoundError: The recording has no such channel.
    """
    with wave.open(output, "wb") as writer:
        writer.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for samples in decode_channel(audio.file, audio.sample_rate, audio.format, channel_index):
            writer.writeframes(convert_to_pcm16(samples).tobytes())
            on_progress()
