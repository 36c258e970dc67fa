import pytest
import torch

from callgrade_training.noisy_labels.expectation_maximization import run_em


def run_counting_em(max_iterations, log_likelihoods=None):
    """Runs EM on a state that counts the M-steps, with a posterior that equals its state."""
    return run_em(
        0,
        lambda state, iteration: torch.tensor(state),
        lambda state, posterior, iteration: state + 1,
        max_iterations,
        (lambda state: log_likelihoods[state - 1]) if log_likelihoods else None,
        tolerance=0.1,
    )


def test_run_em_without_a_score_runs_every_iteration():
    result = run_counting_em(5)
    assert (result.state, result.posterior, result.log_likelihoods) == (5, 4, [])


@pytest.mark.parametrize(("last_score", "expected_state"), [(-1.95, 3), (-2.5, 2)])
def test_run_em_gain_below_tolerance_stops_with_the_best_state(last_score, expected_state):
    result = run_counting_em(9, [-3, -2, last_score, 0])
    assert (result.state, result.log_likelihoods) == (expected_state, [-3, -2, last_score])
