"""`callgrade retrain` and `callgrade schedule`."""

import os

from callgrade.cli import options

NICENESS = 15
"""Gives priority to a server on the same CPUs."""


def retrain(as_json: options.Json = False) -> None:
    """Fine-tune on the stored feedback, and promote the result if it passes the gate."""
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    from callgrade.store import Store
    from callgrade_training.retraining import pipeline
    from callgrade_training.retraining.config import RetrainingConfig

    run = pipeline.retrain(Store(), RetrainingConfig())
    outcome = f"Promoted {run.challenger}" if run.promoted else f"Kept {run.parent}"
    print(run.model_dump_json() if as_json else f"{outcome}: {run.reason}.")


def schedule() -> None:
    """Run `retrain` at the times in CALLGRADE_RETRAIN_CRON, and at once if one was missed."""
    from callgrade.settings import Settings
    from callgrade_training.retraining.scheduler import run_scheduler

    run_scheduler(Settings.load())
