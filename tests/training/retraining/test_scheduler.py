from datetime import UTC, datetime, timedelta

import pytest

from callgrade.domain.retraining_runs import RetrainingRun
from callgrade.errors import SettingsError
from callgrade.settings import Settings
from callgrade_training.retraining.scheduler import is_due

# Daylight saving time skips 02:30 on this day, so the run is due at 03:00, eleven hours before.
NOW = datetime(2027, 3, 28, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("hours_ago", "is_finished", "expected"),
    [
        (1, True, False),
        (10.9, True, False),
        (11.1, True, True),
        (200, True, True),
        (0.5, False, False),
        (2, False, True),
    ],
)
def test_is_due_follows_local_time_and_retries_an_unfinished_run(hours_ago, is_finished, expected):
    settings = Settings(retrain_cron="30 2 * * *", retrain_timezone="Europe/Berlin")
    started_at = NOW - timedelta(hours=hours_ago)
    finished_at = started_at if is_finished else None
    run = RetrainingRun(started_at=started_at, finished_at=finished_at, parent="m", reason="")
    assert is_due(settings, run, NOW) == expected


def test_is_due_invalid_cron_raises_a_settings_error():
    with pytest.raises(SettingsError, match="cron"):
        is_due(Settings(retrain_cron="nightly"), None, NOW)
