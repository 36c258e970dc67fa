"""Starts a retraining run whenever one is due."""

import subprocess
import sys
import time
from datetime import datetime, timedelta

from cronsim import CronSim, CronSimError

from callgrade.domain.retraining_runs import RetrainingRun
from callgrade.errors import SettingsError, StoreError
from callgrade.settings import Settings
from callgrade.store import Store
from callgrade.utils.clock import get_utc_now
from callgrade.utils.console import console

POLL_INTERVAL_S = 20
RETRY_DELAY = timedelta(hours=1)


def is_due(settings: Settings, last_run: RetrainingRun | None, now: datetime) -> bool:
    """Returns whether no run has finished since the latest scheduled time before `now`.

    A run that started since then but did not finish is retried after RETRY_DELAY.

    Raises:
        SettingsError: The cron expression is invalid.
    """
    try:
        local_now = now.astimezone(settings.retrain_timezone)
        scheduled_at = next(CronSim(settings.retrain_cron, local_now, reverse=True))
    except (CronSimError, StopIteration) as error:
        raise SettingsError(
            f"CALLGRADE_RETRAIN_CRON is not a cron expression: {settings.retrain_cron!r}: {error}"
        ) from error
    if last_run is None or last_run.started_at < scheduled_at:
        return True
    return last_run.finished_at is None and now - last_run.started_at > RETRY_DELAY


def run_scheduler(settings: Settings) -> None:
    """Polls the store, and runs `callgrade retrain` when it is due. Does not return."""
    store = Store(settings)
    while True:
        try:
            runs = store.registry.list_runs(1)
            if is_due(settings, runs[0] if runs else None, get_utc_now()):
                # A subprocess releases all of its memory when it exits.
                subprocess.run([sys.executable, "-m", "callgrade", "retrain"], check=False)
        except StoreError as error:
            console.print(f"callgrade: {error}")
        time.sleep(POLL_INTERVAL_S)
