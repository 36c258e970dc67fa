"""An encoded recording, with what is needed to decode it."""

from dataclasses import dataclass
from typing import BinaryIO


@dataclass(frozen=True)
class AudioFile:
    file: BinaryIO
    """Seekable."""
    format: str | None = None
    """The encoding of headerless audio, or the codec of a capture without SDP."""
    sample_rate: int | None = None
    """In Hz, for headerless audio at an unusual rate."""
