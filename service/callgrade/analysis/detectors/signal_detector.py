"""The protocol of the detectors that measure one type of fault in audio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from callgrade.analysis.detectors.features import AudioWindow, ChannelEnvelope
from callgrade.domain.findings import Finding


@dataclass(frozen=True)
class CallContext:
    """What a detector may know of the whole call.

    Attributes:
        channels: The envelope of each channel, by channel index. All have the same length.
        findings: The findings of the detectors that ran earlier.
        is_capture: Whether the channels are RTP streams.
    """

    channels: Mapping[int, ChannelEnvelope]
    findings: Sequence[Finding]
    is_capture: bool

    def get_finding(self, finding_type: str, channel: ChannelEnvelope) -> Finding | None:
        """Returns an earlier detector's finding on `channel`, if there is one."""
        key = (finding_type, channel.channel_index)
        return next((item for item in self.findings if (item.type, item.channel) == key), None)


class SignalDetector[Record](Protocol):
    """Finds one type of fault in two pure steps. `DetectorBank` holds all state."""

    def measure_window(
        self, window: AudioWindow, other_windows: Sequence[AudioWindow]
    ) -> list[tuple[int, Record]]:
        """Reduces a window to a few records, each paired with the index of its channel.

        `other_windows` cover the same time on other channels. Each pair of channels is passed
        once, in either order.
        """
        ...

    def build_finding(
        self, channel: ChannelEnvelope, records: Sequence[Record], call: CallContext
    ) -> Finding | None:
        """Returns the finding that a channel's records support. They are in window order."""
        ...
