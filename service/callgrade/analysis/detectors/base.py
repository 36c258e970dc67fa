"""The interface between the analysis session and the finding detectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from callgrade.audio.types import Flags, Indices, Samples
from callgrade.domain.findings import Finding


@dataclass(frozen=True)
class FrameBatch:
    """Consecutive frames of one channel, pauses included. All arrays are read-only."""

    channel_index: int
    frame_indices: Indices
    """[frame], on the call's clock. In a capture, frame 0 starts with the first stream."""
    samples: Samples
    """[frame, sample] at 16 kHz. Time in which nothing was sent is zeros."""
    is_speech: Flags
    """[frame]"""
    is_unsent: Flags
    """[frame]: whether nothing was sent during any part of it. Always false in a recording."""
    is_concealed: Flags | None
    """[frame, sample]: whether it replaces a lost or late packet. None in a recording."""


class FindingDetector(Protocol):
    """Holds the state of one call, and receives the frames of all its readable channels.

    Batches arrive in rounds, in order of time. A round has one batch for each channel, in
    order of channel index and with the same `frame_indices`. Rounds are consecutive, except that
    time outside every stream of a captured call is skipped. Their lengths depend on how the
    input was divided, so a detector's result must not depend on them.
    """

    def process_frames(self, batch: FrameBatch) -> None: ...

    def get_findings(self, provisional_batches: Sequence[FrameBatch] = ()) -> list[Finding]:
        """Returns the findings as if the call ended after `provisional_batches`.

        It has no side effects: those frames arrive again once their voice activity is final.
        """
        ...


DetectorFactory = Callable[[], FindingDetector]
"""Creates a detector for one call."""
