"""A stored call, and the recordings that it consists of."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from callgrade.domain.feedback import StoredFeedback
from callgrade.domain.survey_tokens import NameList
from callgrade.domain.timestamps import Timestamp
from callgrade.domain.validation import Name, StrictModel, parse_user_json
from callgrade.domain.verdict import Channel, Verdict

MAX_LEG_COUNT = 32
MAX_TAG_COUNT = 32
SHORTHAND_TAG_NAMES = ("carrier", "device", "region")
"""Tags that a form or a table may give as fields of their own."""
UNKNOWN_CHECKSUM = ""
"""The checksum of a recording that was imported without its audio and without a checksum."""


def _parse_tags(value: object) -> object:
    """Converts a JSON object, `name=value`, or a list of those, to a dictionary."""
    if not isinstance(value, str | list):
        return value
    tags: dict[str, Any] = {}
    for text in [value] if isinstance(value, str) else value:
        if text.startswith("{"):
            tags |= parse_user_json(text)
        elif "=" in text:
            name, _, tag_value = text.partition("=")
            tags[name] = tag_value
        else:
            raise ValueError("expected a tag as name=value, or several as a JSON object")
    return tags


Tags = Annotated[dict[Name, Name], BeforeValidator(_parse_tags)]


class NewCall(StrictModel):
    """The fields that are sent with a recording."""

    call_id: Name
    legs: NameList = Field(
        [], description="A name for each channel, such as agent. Numbers, if omitted."
    )
    started_at: Timestamp | None = Field(None, description="With a time zone. Now, if omitted.")
    keep_audio: bool = Field(True, description="False stores only the verdict.")
    tags: Tags = Field({}, max_length=MAX_TAG_COUNT)


class ExportedCall(NewCall):
    """A call from an export. It has the tags of all its recordings, so their count is unlimited."""

    tags: Tags = Field({})


class Recording(BaseModel):
    """One uploaded file: one or more legs of a call."""

    model_config = ConfigDict(frozen=True)

    legs: list[str]
    sha256: str
    object: str | None
    """The key of the audio in the object store, or None if the audio is not stored."""
    format: str | None
    sample_rate: int | None
    received_at: datetime
    verdict: Verdict
    is_compared: bool = False
    """Whether `verdict` comes from an analysis together with the call's other file."""

    def is_duplicate_of(self, other: Recording) -> bool:
        """Whether this adds nothing to `other`. Without a checksum, the same legs suffice."""
        return self.legs == other.legs and self.sha256 in (other.sha256, UNKNOWN_CHECKSUM)


class NamedChannel(Channel):
    leg: str
    has_audio: bool
    model: str


class Call(Verdict):
    """The verdict on all legs of a call, over all its recordings."""

    model_config = ConfigDict(json_schema_extra=None)

    call_id: str
    started_at: datetime
    tags: dict[str, str]
    channels: list[NamedChannel]  # type: ignore[assignment]

    @classmethod
    def from_recordings(
        cls,
        call_id: str,
        started_at: datetime,
        tags: dict[str, str],
        recordings: Sequence[Recording],
    ) -> Self:
        """Joins one or more recordings, numbering their channels in the order given."""
        are_compared = all(recording.is_compared for recording in recordings)
        verdict = Verdict.from_files([recording.verdict for recording in recordings], are_compared)
        legs = [(leg, recording) for recording in recordings for leg in recording.legs]
        channels = [
            NamedChannel(
                **dict(channel),
                leg=leg,
                has_audio=recording.object is not None,
                model=recording.verdict.model,
            )
            for channel, (leg, recording) in zip(verdict.channels, legs, strict=True)
        ]
        fields = dict(verdict, channels=channels)
        return cls(**fields, call_id=call_id, started_at=started_at, tags=tags)


class CallWithFeedback(Call):
    feedback: list[StoredFeedback]
