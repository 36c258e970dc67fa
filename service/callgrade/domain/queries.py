"""Filters on stored calls, and their results."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints

from callgrade.domain.findings import FindingType
from callgrade.domain.labels import Label
from callgrade.domain.timestamps import Day, Timestamp
from callgrade.domain.validation import Name, StrictModel
from callgrade.domain.verdict import Unclassified

MAX_GROUP_COUNT = 20
ANY_FINDING, NO_FINDING = "any", "none"

LabelOrStatus = Label | Unclassified
TagFilter = Annotated[str, StringConstraints(max_length=511, pattern=r"^\P{Cc}+=\P{Cc}+$")]
CountsByDay = dict[date, dict[LabelOrStatus, int]]
FindingCountsByDay = dict[date, dict[str, int]]


class CallFilter(StrictModel):
    finding: FindingType | Literal["any", "none"] | None = None
    label: LabelOrStatus | None = None
    tag: list[TagFilter] = Field([], max_length=8, description="As name=value. All must match.")
    since: Timestamp | None = None
    until: Timestamp | None = None
    limit: int = Field(50, ge=1, le=1000)
    cursor: str | None = None


class CallSummary(BaseModel):
    call_id: str
    started_at: datetime
    findings: list[str] = Field(description="Their types, most serious first.")
    label: LabelOrStatus
    confidence: float | None
    duration_s: float
    tags: dict[str, str]


class CallPage(BaseModel):
    calls: list[CallSummary]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class StatsFilter(StrictModel):
    since: Day = date.min
    until: Day = Field(date.max, description="The last day that is included.")
    tag: TagFilter | None = Field(None, description="As name=value. It filters `days`.")
    by: Name | None = Field(None, description="The name of the tag for `groups`.")


class Stats(BaseModel):
    finding_days: FindingCountsByDay = Field(
        description="The calls with each type of finding, and under `any` those with at least one."
    )
    finding_groups: dict[str, FindingCountsByDay] = Field(description="For the values in `groups`.")
    days: CountsByDay = Field(description="Every call, counted once under its label.")
    groups: dict[str, CountsByDay] = Field(
        description=f"For the {MAX_GROUP_COUNT} most common values."
    )
    tag_names: list[str]
