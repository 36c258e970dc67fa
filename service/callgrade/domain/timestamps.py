"""Points in time as users write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BeforeValidator

from callgrade.utils.clock import get_utc_now

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")
_UNIX_TIME = re.compile(r"(?P<seconds>[1-9]\d{9}(\.\d*)?)|(?P<milliseconds>[1-9]\d{12}(\.\d*)?)")
_MAX_CLOCK_LEAD = timedelta(days=366)


def _parse_timestamp(value: object) -> object:
    """Handles numbers before pydantic, which reads every number as Unix time."""
    if not isinstance(value, str | int | float):
        return value
    text = str(value).strip()
    if _NUMBER.fullmatch(text):
        return _parse_unix_time(text)
    with suppress(ValueError):  # it reads ISO 8601's basic format, which pydantic does not
        return datetime.fromisoformat(text)
    return text


def _parse_unix_time(text: str) -> datetime:
    if match := _UNIX_TIME.fullmatch(text):
        timestamp = datetime.fromtimestamp(float(text) / (1 if match["seconds"] else 1000), UTC)
        if timestamp < get_utc_now() + _MAX_CLOCK_LEAD:  # 2027010510 is a date and an hour
            return timestamp
    raise ValueError(
        f"{text} looks like a compact date or a spreadsheet's serial number, which has no "
        "timezone; expected ISO 8601, such as 2027-01-05T10:00:00Z, or Unix time"
    )


def _convert_to_utc(timestamp: datetime) -> datetime:
    if not 1970 <= timestamp.year < 3000:
        raise ValueError(f"the year {timestamp.year} is out of range; expected 1970 to 2999")
    return timestamp.astimezone(UTC)


Timestamp = Annotated[
    AwareDatetime, BeforeValidator(_parse_timestamp), AfterValidator(_convert_to_utc)
]
"""ISO 8601 with a time zone, or Unix time in seconds or milliseconds from September 2001 on."""


def _parse_day(value: object) -> object:
    is_number = isinstance(value, str) and _NUMBER.fullmatch(value)
    return date.fromisoformat(str(value)) if is_number else value


Day = Annotated[date, BeforeValidator(_parse_day)]
"""2027-01-05 or 20270105. pydantic would read the second as Unix time."""
