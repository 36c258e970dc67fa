"""Converts the logits of a channel's frames into the channel's probabilities.

Functions with an `xp` parameter take NumPy arrays, or tensors if `xp` is torch, so that training
differentiates through the rules that serving applies.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from callgrade.audio.types import Samples
from callgrade.domain.labels import IMPAIRMENT_LABELS, LOW_VOLUME_DBFS, Label

LOW_VOLUME_INDEX = IMPAIRMENT_LABELS.index(Label.LOW_VOLUME)
_IS_LEARNED = np.arange(len(IMPAIRMENT_LABELS)) != LOW_VOLUME_INDEX


@dataclass(frozen=True)
class PoolingConfig:
    """The pooling window, and the conversion of a speech level into a logit."""

    min_window_frames: int = 25
    max_window_frames: int = 60
    window_growth_divisor: int = 20
    """The window grows by one frame for this many frames of speech."""
    low_volume_logits_per_db: float = 2.0
    max_low_volume_logit: float = 10.0


DEFAULT_POOLING_CONFIG = PoolingConfig()


def compute_window_frames(frame_count: int, config: PoolingConfig = DEFAULT_POOLING_CONFIG) -> int:
    """Returns the length of the pooling window for a channel with `frame_count` speech frames."""
    grown_frames = config.min_window_frames + frame_count // config.window_growth_divisor
    return min(frame_count, grown_frames, config.max_window_frames)


def pool_logits[Array: Any](
    logits: Array, xp: ModuleType = np, config: PoolingConfig = DEFAULT_POOLING_CONFIG
) -> Array:
    """Maps [frame, impairment] to [impairment]: the log-mean-exp of the sliding window means.

    One window with a high logit dominates the result. The result is still a mean of odds, so the
    false alarm rate does not grow with the duration.
    """
    window_frames = compute_window_frames(len(logits), config)
    cumulative = xp.concat([0 * logits[:1], logits.cumsum(0)])
    window_means = (cumulative[window_frames:] - cumulative[:-window_frames]) / window_frames
    max_means = xp.amax(window_means, 0)
    pooled: Array = max_means + xp.log(xp.exp(window_means - max_means).sum(0) / len(window_means))
    return pooled


def compute_low_volume_logit(
    level_dbfs: Samples | float, config: PoolingConfig = DEFAULT_POOLING_CONFIG
) -> Samples:
    """Returns the `low_volume` logit of each speech level. It is 0 at `LOW_VOLUME_DBFS`."""
    deficit_db = LOW_VOLUME_DBFS - np.asarray(level_dbfs, np.float32)
    return np.minimum(config.low_volume_logits_per_db * deficit_db, config.max_low_volume_logit)


def combine_logits[Array: Any](
    model_logits: Array, low_volume_logit: Array, xp: ModuleType = np
) -> Array:
    """Returns a new [..., impairment] array of the learned logits and the measured one.

    Args:
        model_logits: [..., impairment]. The model's own `low_volume` output is ignored.
        low_volume_logit: [...], from `compute_low_volume_logit`.
        xp: numpy or torch.
    """
    columns = [
        model_logits[..., :LOW_VOLUME_INDEX],
        low_volume_logit[..., None],
        model_logits[..., LOW_VOLUME_INDEX + 1 :],
    ]
    combined: Array = xp.concat(columns, -1)
    return combined


def append_no_impairment_logit[Array: Any](logits: Array, xp: ModuleType = np) -> Array:
    """Maps [..., impairment] to [..., label] by appending 0, the logit of `no_impairment`."""
    padded: Array = xp.concat([logits, xp.zeros_like(logits[..., :1])], -1)
    return padded


def compute_class_probabilities(logits: Samples) -> NDArray[np.float64]:
    """Maps logits [..., impairment] to probabilities [..., label] that sum to 1."""
    class_logits = append_no_impairment_logit(logits.astype(np.float64))
    odds = np.exp(class_logits - class_logits.max(axis=-1, keepdims=True))
    probabilities: NDArray[np.float64] = odds / odds.sum(axis=-1, keepdims=True)
    return probabilities


def compute_impairment_probabilities(logits: Samples, clean_odds: float) -> NDArray[np.float64]:
    """Maps logits [impairment] to the marginal probability of each impairment.

    The model's logits include a prior of `clean_odds` in favour of a clean call. That prior does
    not apply to a call with another impairment, so it is weighted by the probability of none.
    """
    unshifted_logits = logits + np.where(_IS_LEARNED, np.log(clean_odds), 0)
    log_normalizers = np.logaddexp(0, unshifted_logits)
    no_other_probability = np.exp(log_normalizers - log_normalizers.sum())
    prior_shifts = np.where(_IS_LEARNED, np.log1p((clean_odds - 1) * no_other_probability), 0)
    # This form of the sigmoid cannot overflow.
    return np.asarray((1 + np.tanh((unshifted_logits - prior_shifts) / 2)) / 2)
