"""The report of a retraining run."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel


class RetrainingRun(BaseModel):
    """The report of one retraining run. `finished_at` is null if it is running or has failed."""

    started_at: datetime
    finished_at: datetime | None = None
    promoted: bool = False
    reason: str
    parent: str
    challenger: str | None = None
    data: dict[str, int] = {}
    noise_matrices: dict[str, list[list[float]]] = {}
    raters: list[dict[str, Any]] = []
    scores: dict[str, Any] = {}
