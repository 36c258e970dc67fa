"""Findings: what is wrong with a call, on which channel and when."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

from callgrade.domain.labels import ADVICE, Label


class FindingType(StrEnum):
    """The types that this version reports, most serious first."""

    NO_MEDIA = "no_media"
    ONE_WAY_AUDIO = "one_way_audio"
    STATIC = "static"
    DROPOUT = "dropout"
    PACKET_LOSS = "packet_loss"
    ECHO = "echo"
    CLIPPING = "clipping"
    SPEECH_DISTORTION = "speech_distortion"
    LOW_VOLUME = "low_volume"
    MUFFLED = "muffled"
    HUM = "hum"
    CLICKS = "clicks"
    BACKGROUND_NOISE = "background_noise"
    REVERBERATION = "reverberation"


class TimeInterval(BaseModel):
    """A time range, in seconds from the start of the recording or of a capture's first stream."""

    model_config = ConfigDict(frozen=True)

    start_s: float
    end_s: float


class Finding(BaseModel):
    """One fault on one channel. Findings are independent of one another and of the label."""

    model_config = ConfigDict(frozen=True)

    # A str, not a FindingType: a verdict that a later version stored must still load.
    type: str = Field(description="The kind of fault. Later versions may add types.")
    channel: int | None = Field(
        description="The channel whose audio holds the fault; null for the call as a whole."
    )
    call_id: str | None = Field(
        None,
        description="The SIP Call-ID. Only a finding in a capture without a `channel` has it.",
        exclude_if=lambda call_id: call_id is None,
    )
    confidence: float = Field(description="From 0 to 1. Below 0.7, the evidence is ambiguous.")
    intervals: list[TimeInterval] = Field([], description="When the fault occurs, in time order.")
    measurements: dict[str, float] = Field(
        {}, description="Figures that describe the fault, such as `delay_ms`."
    )

    @property
    def duration_s(self) -> float:
        """The total length of the intervals."""
        return sum(interval.end_s - interval.start_s for interval in self.intervals)


@dataclass(frozen=True)
class FindingDefinition:
    """How a finding type is presented to users.

    Attributes:
        type: The value of `Finding.type`.
        title: A short name for headlines and tables.
        advice: What to check first.
        related_label: The class that the fault belongs to, or None if it fits none of the five.
    """

    type: str
    title: str
    advice: str
    related_label: Label | None


_DEFINITIONS = (
    FindingDefinition(
        FindingType.NO_MEDIA,
        "No media",
        "The call was answered but no RTP flowed; check the SDP addresses, NAT and firewalls.",
        None,
    ),
    FindingDefinition(
        FindingType.ONE_WAY_AUDIO,
        "One-way audio",
        "One direction has no speech of its own; check mute, the microphone, NAT and firewalls.",
        None,
    ),
    FindingDefinition(
        FindingType.STATIC,
        "Static",
        "Loud noise replaces speech; check that both ends agree on the codec and the SRTP key.",
        Label.SPEECH_DISTORTION,
    ),
    FindingDefinition(
        FindingType.DROPOUT,
        "Dropout",
        "Speech is cut off; check for Wi-Fi or mobile handovers, outages and a loose headset.",
        Label.SPEECH_DISTORTION,
    ),
    FindingDefinition(
        FindingType.PACKET_LOSS, "Packet loss", ADVICE["network"], Label.SPEECH_DISTORTION
    ),
    FindingDefinition(
        FindingType.ECHO,
        "Echo",
        "This leg returns a delayed copy of speech; check its speaker volume and echo canceller.",
        None,
    ),
    FindingDefinition(
        FindingType.CLIPPING,
        "Clipping",
        "The input is overdriven; lower the microphone gain or the gateway's input gain.",
        Label.SPEECH_DISTORTION,
    ),
    FindingDefinition(
        FindingType.SPEECH_DISTORTION,
        "Speech distortion",
        ADVICE[Label.SPEECH_DISTORTION],
        Label.SPEECH_DISTORTION,
    ),
    FindingDefinition(
        FindingType.LOW_VOLUME, "Low volume", ADVICE[Label.LOW_VOLUME], Label.LOW_VOLUME
    ),
    FindingDefinition(
        FindingType.MUFFLED,
        "Muffled or tinny",
        "Speech lacks bandwidth; check for a covered, misplaced or faulty microphone.",
        None,
    ),
    FindingDefinition(
        FindingType.HUM,
        "Mains hum",
        "Check for a ground loop, a failing power supply, or a cable beside mains wiring.",
        Label.BACKGROUND_NOISE,
    ),
    FindingDefinition(
        FindingType.CLICKS,
        "Clicks",
        "Check the headset's cable and plug; regular ticks point to a clock or resampler fault.",
        None,
    ),
    FindingDefinition(
        FindingType.BACKGROUND_NOISE,
        "Background noise",
        ADVICE[Label.BACKGROUND_NOISE],
        Label.BACKGROUND_NOISE,
    ),
    FindingDefinition(
        FindingType.REVERBERATION,
        "Reverberation",
        ADVICE[Label.REVERBERATION],
        Label.REVERBERATION,
    ),
)

FINDING_CATALOG: dict[str, FindingDefinition] = {
    definition.type: definition for definition in _DEFINITIONS
}
"""The definition of each `FindingType`, most serious first."""

MIN_UNAMBIGUOUS_CONFIDENCE = 0.7
AMBIGUOUS_CONFIDENCE = 0.6
"""For a finding whose evidence also has a harmless explanation."""

_TYPE_RANKS: dict[str, int] = {finding_type: rank for rank, finding_type in enumerate(FindingType)}


def get_finding_definition(finding_type: str) -> FindingDefinition:
    """Returns the catalog's definition, or one without advice for an unknown `finding_type`."""
    title = finding_type.replace("_", " ").capitalize()
    return FINDING_CATALOG.get(finding_type, FindingDefinition(finding_type, title, "", None))


def sort_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Returns `findings` with the most serious first.

    Ambiguous findings follow all others. Within each group the order is that of `FindingType`,
    with unknown types last; then the longer duration; then the lower channel index.
    """
    return sorted(
        findings,
        key=lambda finding: (
            finding.confidence < MIN_UNAMBIGUOUS_CONFIDENCE,
            _TYPE_RANKS.get(finding.type, len(_TYPE_RANKS)),
            -finding.duration_s,
            -1 if finding.channel is None else finding.channel,
        ),
    )


def renumber_finding(finding: Finding, channel_offset: int) -> Finding:
    """Returns `finding` with `channel_offset` added to each channel index that it holds."""
    measurements = dict(finding.measurements)
    if "source_channel" in measurements:
        measurements["source_channel"] += channel_offset
    channel = None if finding.channel is None else finding.channel + channel_offset
    return finding.model_copy(update={"channel": channel, "measurements": measurements})


def build_interval(start_s: float, end_s: float) -> TimeInterval:
    """Returns an interval rounded to 10 ms."""
    return TimeInterval(start_s=round(start_s, 2), end_s=round(end_s, 2))


def merge_intervals(intervals: Iterable[TimeInterval], max_gap_s: float = 0) -> list[TimeInterval]:
    """Returns the union of `intervals` in time order, joined across gaps of up to `max_gap_s`."""
    merged: list[TimeInterval] = []
    for interval in sorted(intervals, key=lambda interval: interval.start_s):
        if merged and interval.start_s - merged[-1].end_s <= max_gap_s:
            end_s = max(merged[-1].end_s, interval.end_s)
            merged[-1] = TimeInterval(start_s=merged[-1].start_s, end_s=end_s)
        else:
            merged.append(interval)
    return merged


def list_finding_types(findings: Iterable[Finding]) -> list[str]:
    """Returns each type once, in the order of `findings`."""
    return list(dict.fromkeys(finding.type for finding in findings))
