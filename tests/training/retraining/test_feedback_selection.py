from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from callgrade.domain.feedback import StoredFeedback
from callgrade_training.retraining.config import SelectionConfig
from callgrade_training.retraining.feedback_selection import (
    apply_rater_limits,
    is_held_out,
    select_feedback,
)

CONFIG = SelectionConfig()
NOW = datetime(2027, 3, 28, 12, tzinfo=UTC)


def make_feedback(count, **fields):
    defaults = {"labels": ["Noisy"], "received_at": NOW}
    return [
        StoredFeedback(**{"call_id": f"c{index}"} | defaults | fields) for index in range(count)
    ]


def test_apply_rater_limits_flood_limits_every_rater_but_experts():
    feedback = [
        *make_feedback(5000, rater="dominant"),
        *make_feedback(5000),
        *make_feedback(9, rater="unlabelled", labels=["owa"]),
        *(item for index in range(300) for item in make_feedback(1, rater=f"user{index}")),
        *make_feedback(99, rater="expert", source="expert"),
    ]
    counts = Counter(item.rater for item in apply_rater_limits(feedback, CONFIG))
    assert (counts["dominant"], counts["expert"], counts["unlabelled"]) == (50, 99, 0)
    assert counts.total() == 2000


@pytest.mark.parametrize(("other_rater_count", "expected_limit"), [(3, 50), (4, 80)])
def test_apply_rater_limits_five_active_raters_raises_the_limit(other_rater_count, expected_limit):
    feedback = make_feedback(200, rater="dominant")
    for index in range(other_rater_count):
        feedback += make_feedback(40, rater=f"user{index}")
    counts = Counter(item.rater for item in apply_rater_limits(feedback, CONFIG))
    assert counts["dominant"] == expected_limit


def test_apply_rater_limits_anonymous_feedback_counts_once_for_a_call():
    assert len(apply_rater_limits(make_feedback(50, call_id="same"), CONFIG)) == 1


def test_is_held_out_selects_a_fifth_of_the_calls():
    held_out_count = sum(is_held_out(f"c{index}", CONFIG) for index in range(5000))
    assert held_out_count == pytest.approx(1000, abs=100)


def test_select_feedback_separates_calls_and_holds_out_only_unbiased_feedback():
    old = make_feedback(50, rater="old", received_at=NOW - timedelta(days=2))
    new = make_feedback(50, rater="new", saw_verdict=True)
    selection = select_feedback(new + old, NOW - timedelta(days=1), CONFIG)
    held_out_ids = {item.call_id for item in selection.held_out}
    training_ids = {item.call_id for item in selection.training}
    assert len(held_out_ids) + len(training_ids) == len(held_out_ids | training_ids) == 50
    assert {item.rater for item in selection.held_out} == {"old"}
    assert (selection.total_count, selection.usable_count, selection.new_count) == (100, 100, 50)
