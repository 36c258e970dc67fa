"""Seeded random sampling that records the sampled parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from callgrade.audio.types import Samples


class ParameterSampler:
    """Samples named parameters and records them in `parameters`.

    Args:
        seed: One or more integers that seed `rng`.
        overrides: Values that replace the sampled ones, by name. The random draw is still made, so
            an override does not shift later draws.
    """

    def __init__(self, *seed: int, overrides: Mapping[str, Any] | None = None) -> None:
        self.rng = np.random.default_rng(seed)
        self.parameters: dict[str, Any] = {}
        self._overrides = overrides or {}

    def record_parameter[Value](self, name: str, value: Value) -> Value:
        """Records and returns `value`, or the override for `name` if there is one."""
        recorded: Value = self._overrides.get(name, value)
        self.parameters[name] = recorded
        return recorded

    def sample_uniform(self, name: str, low: float, high: float) -> float:
        """Records and returns a number from `low` to `high`, rounded to three decimals."""
        return self.record_parameter(name, round(float(self.rng.uniform(low, high)), 3))

    def sample_bernoulli(self, name: str, probability: float) -> bool:
        """Records and returns a flag that is true with the given probability."""
        return self.record_parameter(name, bool(self.rng.random() < probability))

    def sample_choice[Value](
        self, name: str, options: Sequence[Value] | Mapping[Value, float]
    ) -> Value:
        """Records and returns one of `options`. A mapping gives each option a relative weight."""
        weights = options.values() if isinstance(options, Mapping) else [1.0] * len(options)
        bounds = np.cumsum(list(weights))
        index: int = np.searchsorted(bounds, self.rng.random() * bounds[-1], side="right").item()
        return self.record_parameter(name, list(options)[index])

    def sample_unrecorded[Value](self, options: Sequence[Value]) -> Value:
        """Returns one of `options`, with equal probabilities, and does not record it."""
        return options[int(self.rng.integers(len(options)))]

    def sample_white_noise(self, sample_count: int) -> Samples:
        """Returns Gaussian noise with unit variance."""
        return self.rng.standard_normal(sample_count, np.float32)
