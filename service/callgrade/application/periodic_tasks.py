"""The work that a running server does in the background."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from callgrade.application import metrics
from callgrade.application.model_manager import ModelManager
from callgrade.errors import CallgradeError
from callgrade.settings import Settings
from callgrade.store import Store

POLL_PERIOD_S = 1.0
RETENTION_PERIOD_S = 600.0
RETRY_PERIOD_S = 5.0
logger = logging.getLogger("callgrade")


@dataclass
class _Task:
    function: Callable[[], None]
    period_s: float
    last_error: str | None = None


class PeriodicTasks:
    """Runs each task in a thread of its own. While any fails, `callgrade_store_trouble` is 1."""

    def __init__(self, store: Store, model_manager: ModelManager, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._reload_task = _Task(model_manager.reload_promoted_model, POLL_PERIOD_S)
        self._tasks = [
            self._reload_task,
            _Task(self._check_database, POLL_PERIOD_S),
            _Task(self._apply_retention, RETENTION_PERIOD_S),
        ]

    def reload_model(self) -> None:
        """Loads the promoted model now. A failure is logged, not raised."""
        self._run_task(self._reload_task)

    @contextmanager
    def run_in_background(self) -> Iterator[None]:
        stop_event = threading.Event()
        for task in self._tasks:
            threading.Thread(target=self._repeat_task, args=(task, stop_event), daemon=True).start()
        try:
            yield
        finally:
            stop_event.set()

    def _check_database(self) -> None:
        self._store.database.truncate_wal(only_if_pending=True)
        for run in self._store.registry.list_runs(1, only_finished=True):
            metrics.LAST_RUN_TIMESTAMP.set(run.finished_at.timestamp() if run.finished_at else 0)
            metrics.LAST_RUN_PROMOTED.set(run.promoted)
        self._store.queue.delete_expired_tickets()  # a write, so it fails on a read-only database

    def _apply_retention(self) -> None:
        settings = self._settings
        self._store.retention.delete_expired(settings.keep_audio_days, settings.keep_calls_days)

    def _repeat_task(self, task: _Task, stop_event: threading.Event) -> None:
        while not stop_event.is_set():
            self._run_task(task)
            stop_event.wait(
                min(task.period_s, RETRY_PERIOD_S) if task.last_error else task.period_s
            )

    def _run_task(self, task: _Task) -> None:
        try:
            task.function()
        except Exception as error:
            message = str(error) or type(error).__name__
            if all(message != other.last_error for other in self._tasks):
                is_expected = isinstance(error, CallgradeError | OSError)
                logger.error(message, exc_info=not is_expected)
            task.last_error = message
        else:
            task.last_error = None
        metrics.STORE_ERROR.set(any(other.last_error for other in self._tasks))
