"""Feedback on a call, from a survey, a rater or an expert."""

import hashlib
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, computed_field, field_validator, model_validator

from callgrade.domain.findings import FindingType
from callgrade.domain.labels import Label
from callgrade.domain.survey_tokens import (
    NameList,
    is_known_token,
    map_tokens_to_finding_types,
    map_tokens_to_labels,
)
from callgrade.domain.validation import Comment, Name, StrictModel

FeedbackSource = Literal["survey", "crowd", "expert"]
MIN_UNIMPAIRED_RATING = 4


class Feedback(StrictModel):
    """One person's answer about a call."""

    # Stored deduplication keys depend on these fields and on their order.
    call_id: Name
    labels: NameList = Field(
        [], max_length=32, description="Class names or survey tokens.", examples=[["AudioNoise"]]
    )
    rater: Name | None = Field(None, description="A later answer replaces this rater's earlier.")
    leg: Name | None = Field(None, description="The leg that was rated. All legs, if omitted.")
    rating: int | None = Field(None, ge=1, le=5)
    comment: Comment | None = None
    source: FeedbackSource = "survey"
    saw_verdict: bool = Field(False, description="The rater knew the model's verdict.")

    @field_validator("comment")
    @classmethod
    def _convert_empty_to_none(cls, comment: str | None) -> str | None:
        return comment or None

    @model_validator(mode="after")
    def _require_content(self) -> Self:
        if not (self.labels or self.rating or self.comment):
            raise ValueError("give labels, a rating or a comment")
        return self

    @property
    def classes(self) -> tuple[Label, ...]:
        """The labels that retraining uses. A high rating without tokens means no impairment."""
        if not self.labels and (self.rating or 0) >= MIN_UNIMPAIRED_RATING:
            return (Label.NO_IMPAIRMENT,)
        return map_tokens_to_labels(self.labels)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def finding_types(self) -> list[FindingType]:
        """The types of finding that the tokens name."""
        return map_tokens_to_finding_types(self.labels)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def unknown_labels(self) -> list[str]:
        """The tokens that are stored but not understood. Survey vocabularies are open."""
        return [token for token in self.labels if not is_known_token(token)]

    def compute_content_hash(self) -> str:
        return _hash_text(self.model_dump_json(include=set(Feedback.model_fields)))

    def compute_deduplication_key(self) -> str:
        """Returns the key under which feedback on one call replaces earlier feedback.

        A named rater has one survey answer for a call, and one crowd or expert answer for each
        leg. Anonymous raters cannot be distinguished, so only an identical retry shares a key.
        """
        if not self.rater:
            return self.compute_content_hash()
        leg = None if self.source == "survey" else self.leg
        return _hash_text(repr((self.source, self.rater, leg)))


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class StoredFeedback(Feedback):
    received_at: datetime


class FeedbackReceipt(BaseModel):
    call_id: str
    classes: list[Label] = Field(description="The labels that retraining uses. May be empty.")
    unknown_labels: list[str] = Field(description="Tokens that were stored but not understood.")
