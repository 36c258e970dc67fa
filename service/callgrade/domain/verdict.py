"""The verdict schema, which the library, the command line and HTTP share."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from callgrade.domain.finding_rules import infer_impairment_findings, infer_one_way_findings
from callgrade.domain.findings import Finding, FindingType, renumber_finding, sort_findings
from callgrade.domain.labels import IMPAIRMENT_LABELS, Label
from callgrade.domain.rtp import Rtp, Unreadable

Unclassified = Literal["no_speech"] | Unreadable
PROBABILITY_DECIMALS = 4

_EXAMPLE_PREDICTION: dict[str, Any] = {
    "status": "ok",
    "label": "background_noise",
    "confidence": 0.93,
    "probabilities": dict(zip(Label, [0.93, 0.02, 0.03, 0.0, 0.02], strict=True)),
}
_EXAMPLE_CHANNEL: dict[str, Any] = {
    "channel": 0,
    "impairments": dict(zip(IMPAIRMENT_LABELS, [0.98, 0.5, 0.6, 0.0], strict=True)),
    "speech_s": 28.2,
    "speech_level_dbfs": -24.6,
    "snr_db": 9.5,
    "segments": [{"start_s": 3.0, "end_s": 33.0, "label": "background_noise", "confidence": 0.93}],
}
_EXAMPLE_VERDICT: dict[str, Any] = _EXAMPLE_PREDICTION | {
    "duration_s": 62.4,
    "model": "cnn2d-3f9a1c",
    "one_way_audio": False,
    "channels": [_EXAMPLE_PREDICTION | _EXAMPLE_CHANNEL],
    "findings": [
        {
            "type": "background_noise",
            "channel": 0,
            "confidence": 0.98,
            "intervals": [{"start_s": 3.0, "end_s": 33.0}],
            "measurements": {"snr_db": 9.5},
        }
    ],
}


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True)


class Segment(FrozenModel):
    """An interval of speech with one label."""

    start_s: float
    end_s: float
    label: Label
    confidence: float


class Prediction(FrozenModel):
    """The class of a channel or a recording."""

    status: Literal["ok"] | Unclassified = Field(description="`label` is null unless this is `ok`.")
    label: Label | None = None
    confidence: float | None = Field(None, description="The probability of `label`.")
    probabilities: dict[Label, float] | None = Field(None, description="They sum to 1.")


class Channel(Prediction):
    """The result for one audio channel or RTP stream."""

    channel: int
    impairments: dict[Label, float] | None = Field(
        None, description="The marginal probability of each impairment. Use these for alerts."
    )
    speech_s: float = 0.0
    speech_level_dbfs: float | None = Field(None, description="Active speech level, ITU-T P.56.")
    snr_db: float | None = Field(None, description="An estimate, at most 60.")
    segments: list[Segment] = []
    rtp: Rtp | None = Field(None, description="For a stream of a packet capture.")


def _infer_findings(channels: Sequence[Channel], duration_s: float) -> list[Finding]:
    findings = infer_impairment_findings(channels) + infer_one_way_findings(channels, duration_s)
    return sort_findings(findings)


class Verdict(Prediction):
    """The result for a recording. Its prediction is that of the worst channel with speech."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE_VERDICT]})

    duration_s: float
    model: str = Field(description="The id of the model.")
    one_way_audio: bool = Field(description="Whether `findings` has `one_way_audio`.")
    notes: list[str] = Field([], description="What could not be read from a capture, and why.")
    channels: list[Channel]
    # Release 0.1.0 stored no findings, so its verdicts get those that their channels imply.
    findings: list[Finding] = Field(
        default_factory=lambda fields: _infer_findings(fields["channels"], fields["duration_s"]),
        description="What is wrong, most serious first. Only an empty list means no fault.",
    )

    @classmethod
    def from_channels(
        cls,
        channels: list[Channel],
        duration_s: float,
        model: str,
        notes: Sequence[str] = (),
        findings: Sequence[Finding] | None = None,
    ) -> Verdict:
        """Returns the verdict on `channels`.

        Args:
            channels: The result for each channel.
            duration_s: The length of the longest channel.
            model: The id of the model.
            notes: What could not be read.
            findings: All findings, in any order. If None, those that `channels` imply.
        """
        if findings is None:
            findings = _infer_findings(channels, duration_s)
        worst = select_worst_channel(channels)
        return cls(
            status=worst.status,
            label=worst.label,
            confidence=worst.confidence,
            probabilities=worst.probabilities,
            duration_s=round(duration_s, 3),
            model=model,
            one_way_audio=any(finding.type == FindingType.ONE_WAY_AUDIO for finding in findings),
            notes=list(notes),
            channels=channels,
            findings=sort_findings(findings),
        )

    @classmethod
    def from_files(cls, verdicts: Sequence[Verdict], are_compared: bool = False) -> Verdict:
        """Returns the verdict on a call whose legs came in one or more files.

        Channels and findings are renumbered in the order of `verdicts`. Unless the files'
        audio was compared, which `are_compared` says, a leg without speech beside the only one
        with speech gives an ambiguous `one_way_audio` finding.
        """
        if len(verdicts) == 1:
            return verdicts[0]
        channels: list[Channel] = []
        findings: list[Finding] = []
        for verdict in verdicts:
            offset = len(channels)
            findings += [
                renumber_finding(finding, offset)
                for finding in verdict.findings
                if not _is_direction_in_other_file(finding, verdict, verdicts)
            ]
            channels += [
                channel.model_copy(update={"channel": offset + channel.channel})
                for channel in verdict.channels
            ]
        duration_s = max(verdict.duration_s for verdict in verdicts)
        explained_channels = {
            finding.channel
            for finding in findings
            if finding.type in (FindingType.ONE_WAY_AUDIO, FindingType.STATIC, FindingType.MUFFLED)
        }
        findings += [
            finding
            for finding in infer_one_way_findings(channels, duration_s)
            if not are_compared and finding.channel not in explained_channels
        ]
        notes = dict.fromkeys(note for verdict in verdicts for note in verdict.notes)
        return cls.from_channels(channels, duration_s, verdicts[-1].model, list(notes), findings)


def _is_direction_in_other_file(
    finding: Finding, own: Verdict, verdicts: Sequence[Verdict]
) -> bool:
    """Whether `finding` is about a stream that one capture lacks and another one has."""
    if (finding.type, finding.channel) != (FindingType.ONE_WAY_AUDIO, None):
        return False
    destinations = {channel.rtp.destination for channel in own.channels if channel.rtp}
    sources = {channel.rtp.source for channel in own.channels if channel.rtp}
    return any(
        channel.rtp
        and channel.rtp.source not in sources
        and channel.rtp.destination not in destinations
        for verdict in verdicts
        for channel in verdict.channels
    )


def find_worst_channel_index(no_impairment_scores: Sequence[float]) -> int:
    """Returns the index of the channel that represents a call: the first with the lowest score.

    Args:
        no_impairment_scores: For each channel with speech, the probability of `no_impairment`
            or an increasing function of it, such as its logarithm.
    """
    return no_impairment_scores.index(min(no_impairment_scores))


def select_worst_channel(channels: list[Channel]) -> Prediction:
    """Returns the worst channel with speech, or else the first unreadable one, or the first."""
    classified = [channel for channel in channels if channel.probabilities]
    scores = [
        channel.probabilities[Label.NO_IMPAIRMENT] for channel in channels if channel.probabilities
    ]
    if classified:
        return classified[find_worst_channel_index(scores)]
    unreadable = [channel for channel in channels if channel.status != "no_speech"]
    candidates = unreadable or channels
    return candidates[0] if candidates else Prediction(status="no_speech")
