from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from callgrade.domain.timestamps import Timestamp

parse_timestamp = TypeAdapter(Timestamp).validate_python
TIMES = st.datetimes(datetime(2002, 1, 1), datetime(2027, 1, 1)).map(
    lambda time: time.replace(microsecond=0, tzinfo=UTC)
)


@given(TIMES, st.integers(-48, 56))
def test_timestamp_with_a_zone_or_in_unix_time_is_exact(time, quarter_hours):
    local_time = time.astimezone(timezone(timedelta(minutes=15 * quarter_hours)))
    seconds = int(time.timestamp())
    for value in (
        *(local_time.isoformat(), f"{local_time:%Y%m%dT%H%M%S%z}", f"{time:%Y-%m-%d %H:%M:%S}Z"),
        *(seconds, str(seconds), f"{seconds}.0", f"{seconds}000"),
    ):
        assert parse_timestamp(value) == time


@given(TIMES)
def test_compact_date_or_serial_number_is_refused(time):
    serial_number = (time.date() - date(1899, 12, 30)).days
    for value in (
        *(f"{time:%Y%m%d}", f"{time:%Y%m%d%H%M}", f"{time:%Y%m%d%H%M%S}", f"{time:%Y%m%d}.0"),
        *(serial_number, f"{serial_number}.4167", f"{serial_number},4167", "2.02701E+13"),
    ):
        with pytest.raises(ValidationError, match="no timezone"):
            parse_timestamp(value)


@pytest.mark.parametrize("text", ["2027-01-05", "2027-01-05 10:00", "2027010510", "01/05/2027"])
def test_timestamp_without_a_zone_is_refused(text):
    with pytest.raises(ValidationError):
        parse_timestamp(text)
