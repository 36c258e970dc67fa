"""Selects the feedback that a run trains on, and the feedback that its gate tests on."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from callgrade.domain.feedback import StoredFeedback
from callgrade_training.retraining.config import SelectionConfig


@dataclass(frozen=True)
class FeedbackSelection:
    training: list[StoredFeedback]
    held_out: list[StoredFeedback]
    """Excludes feedback from raters who saw the verdict, which would favour the parent."""
    total_count: int
    usable_count: int
    new_count: int
    """The usable items that were received after the last run that trained a challenger."""


def select_feedback(
    newest_first: Iterable[StoredFeedback],
    last_trained_at: datetime | None,
    config: SelectionConfig,
) -> FeedbackSelection:
    """Applies the rater limits, and divides the feedback into training and held-out items.

    Args:
        newest_first: All feedback on calls with stored audio.
        last_trained_at: The start of the last run that trained a challenger, if there was one.
        config: The limits.
    """
    feedback = list(newest_first)
    usable = apply_rater_limits(feedback, config)
    training, held_out = [], []
    for item in usable:
        if not is_held_out(item.call_id, config):
            training.append(item)
        elif not item.saw_verdict:
            held_out.append(item)
    return FeedbackSelection(
        training=training,
        held_out=held_out[: config.max_held_out_feedback],
        total_count=len(feedback),
        usable_count=len(usable),
        new_count=sum(not last_trained_at or item.received_at > last_trained_at for item in usable),
    )


def is_held_out(call_id: str, config: SelectionConfig) -> bool:
    """Returns whether a call is held out. It depends only on the id, so every run agrees."""
    return hashlib.sha256(call_id.encode()).digest()[0] < 256 * config.held_out_fraction


def apply_rater_limits(
    newest_first: Iterable[StoredFeedback], config: SelectionConfig
) -> list[StoredFeedback]:
    """Returns the newest feedback that has a label, up to the limits in `config`.

    Anonymous feedback counts once for each call and source. Expert feedback has no limit.
    """
    feedback = [item for item in newest_first if item.classes]
    rater_counts = Counter((item.source, item.rater) for item in feedback if item.rater)
    limits = {"expert": len(feedback)}
    for source, base_limit in config.base_limits_per_rater.items():
        counts = [count for (other, _), count in rater_counts.items() if other == source]
        limits[source] = max(base_limit, _compute_relative_limit(counts, config))
    named_count = sum(min(count, limits[source]) for (source, _), count in rater_counts.items())
    anonymous_limit = max(named_count, config.anonymous_fill_count - named_count)

    selected = []
    selected_counts = Counter[tuple[str, str | None]]()
    anonymous_calls: set[tuple[str, str]] = set()
    for item in feedback:
        if item.rater or item.source == "expert":
            if selected_counts[item.source, item.rater] < limits[item.source]:
                selected_counts[item.source, item.rater] += 1
                selected.append(item)
        elif (
            len(anonymous_calls) < anonymous_limit
            and (item.source, item.call_id) not in anonymous_calls
        ):
            anonymous_calls.add((item.source, item.call_id))
            selected.append(item)
    return selected


def _compute_relative_limit(rater_counts: list[int], config: SelectionConfig) -> int:
    if len(rater_counts) < config.reference_rater_rank:
        return 0
    reference_count = sorted(rater_counts, reverse=True)[config.reference_rater_rank - 1]
    return config.reference_rater_multiple * reference_count
