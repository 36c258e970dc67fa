"""The expectation-maximization (EM) loop that NLNN training and retraining share."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class EmResult[State]:
    state: State
    """The parameters after the last M-step that was accepted."""
    posterior: Tensor
    """The result of the last E-step, [example, true class]."""
    log_likelihoods: list[float]
    """One for each iteration; empty if the states were not scored."""


def run_em[State](
    state: State,
    run_e_step: Callable[[State, int], Tensor],
    run_m_step: Callable[[State, Tensor, int], State],
    max_iterations: int,
    score_state: Callable[[State], float] | None = None,
    tolerance: float = 0.0,
) -> EmResult[State]:
    """Alternates E-steps and M-steps.

    Args:
        state: The initial parameters.
        run_e_step: Maps a state and the iteration's index to the posterior, [example, true class].
        run_m_step: Maps a state, its posterior and the iteration's index to the next state.
        max_iterations: At least 1.
        score_state: Returns a state's log likelihood. If it is given, an M-step that lowers the
            log likelihood is discarded, so `run_m_step` must not modify its input.
        tolerance: With `score_state`, EM stops when the log likelihood gains less than this.

    Raises:
        ValueError: `max_iterations` is less than 1.
    """
    if max_iterations < 1:
        raise ValueError(f"max_iterations is {max_iterations}; expected at least 1")
    log_likelihoods: list[float] = []
    for iteration in range(max_iterations):
        posterior = run_e_step(state, iteration)
        next_state = run_m_step(state, posterior, iteration)
        gain = math.inf
        if score_state:
            log_likelihoods.append(score_state(next_state))
            if iteration > 0:
                gain = log_likelihoods[-1] - log_likelihoods[-2]
        if gain >= 0:
            state = next_state
        if gain < tolerance:
            break
    return EmResult(state, posterior, log_likelihoods)
