"""Every tunable value of a retraining run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from callgrade_training.optimization.trainer import TrainerConfig

AFTER_VERDICT_SOURCE = "after the verdict"
"""Feedback from a rater who saw the verdict is biased toward it, so it has a θ of its own. This
string is a key in stored run reports and cards."""
NOISE_SOURCES = ("survey", "crowd", "expert", AFTER_VERDICT_SOURCE)
"""The noise model treats each of these as one rater."""


@dataclass(frozen=True)
class SelectionConfig:
    min_new_feedback: int = 100
    """A run with fewer usable items since the last challenger does nothing."""
    base_limits_per_rater: Mapping[str, int] = field(
        default_factory=lambda: {"survey": 50, "crowd": 500}
    )
    """By source. Experts have no limit."""
    reference_rater_rank: int = 5
    reference_rater_multiple: int = 2
    """A source's limit rises to this multiple of the count of its rater at the reference rank."""
    anonymous_fill_count: int = 2_000
    """Anonymous feedback may fill the selection to this size, or match the named feedback."""
    held_out_fraction: float = 0.2
    """Raising it would hold out calls that the serving model was trained on."""
    max_held_out_feedback: int = 4_000
    max_feature_bytes: int = 1_600_000_000


@dataclass(frozen=True)
class FeedbackModelConfig:
    prior_error_rates: Mapping[str, float] = field(
        default_factory=lambda: {
            "survey": 0.35,
            "crowd": 0.35,
            "expert": 0.03,
            AFTER_VERDICT_SOURCE: 0.35,
        }
    )
    """For each of NOISE_SOURCES, the error rate of its prior θ."""
    prior_pseudo_count: float = 20.0
    """The weight of the prior θ in each row of a source's θ, in feedback items."""
    class_prior_smoothing: float = 0.05
    """Added to each class's estimated fraction before normalization."""
    iteration_count: int = 10


@dataclass(frozen=True)
class FineTuningConfig:
    uniform_mixing_schedule: tuple[float, ...] = (0.5, 0.5, 0.3, 0.3, 0.1, 0.03, 0.0)
    """Weight of the uniform distribution mixed into the prediction in each EM iteration. Without
    it, feedback could not change a confident wrong prediction."""
    trainer: TrainerConfig = field(
        default_factory=lambda: TrainerConfig(
            epochs=2, batch_size=32, learning_rate=6e-3, weight_decay=0
        )
    )
    """The settings of each M-step. The batch size is a maximum."""
    min_batch_size: int = 4
    target_batches_per_epoch: int = 40
    min_reverberation_fraction: float = 0.01
    """A source that selects reverberation no more often than this is assumed not to offer it."""


@dataclass(frozen=True)
class DistillationConfig:
    batch_size: int = 512
    temperature: float = 2.0
    clean_weight: float = 15.0
    """Higher than `impaired_weight`, because a new false positive is the costlier error."""
    impaired_weight: float = 5.0
    max_false_positive_increase: float = 0.003
    """How far an impairment's mean probability on clean rehearsal clips may rise."""
    bias_iteration_count: int = 10


@dataclass(frozen=True)
class RegressionSetConfig:
    seed: int = 5
    clip_duration_s: int = 4
    clips_per_codec_condition: int = 100
    """Each learned impairment gets twice as many."""


@dataclass(frozen=True)
class GateConfig:
    min_held_out_calls: int = 20
    min_z_score: float = 2.33
    """Of the mean gain in log likelihood per held-out call: a one-sided test at 1%."""
    # The margins are allowed drops in the mean probability of the true label on the regression set.
    clean_margin: float = 0.01
    codec_condition_margin: float = 0.03
    impairment_margin: float = 0.02


@dataclass(frozen=True)
class RetrainingConfig:
    selection: SelectionConfig = field(default_factory=SelectionConfig)
    feedback_model: FeedbackModelConfig = field(default_factory=FeedbackModelConfig)
    fine_tuning: FineTuningConfig = field(default_factory=FineTuningConfig)
    distillation: DistillationConfig = field(default_factory=DistillationConfig)
    regression_set: RegressionSetConfig = field(default_factory=RegressionSetConfig)
    gate: GateConfig = field(default_factory=GateConfig)
    max_reported_raters: int = 50
