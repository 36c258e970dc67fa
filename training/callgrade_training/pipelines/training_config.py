"""The settings of `callgrade train`, and their defaults.

The command line imports this module to show the defaults, so it must not import torch.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from callgrade.model_bundle import ModelBundle

MIN_LARGE_DATASET_CLIPS = 3_000
"""A network memorizes a smaller dataset before it has learned the classes."""
SMALL_DATASET_BATCH_SIZE = 16
LARGE_DATASET_BATCH_SIZE = 64
SMALL_DATASET_FOLDS = 3
LEARNING_RATE = 3e-3
FINE_TUNING_LEARNING_RATE = 5e-4

TrainingMethod = Literal["nlnn", "plain"]


@dataclass(frozen=True)
class TrainingConfig:
    """A field that is None gets the default of its `get_` method."""

    architecture: str = "cnn2d"
    settings: dict[str, Any] = field(default_factory=dict)
    """The arguments of the network's constructor."""
    parent: ModelBundle | None = None
    """Provides the initial weights. `architecture` and `settings` must be its own."""
    method: TrainingMethod = "nlnn"
    epochs: int = 20
    batch_size: int | None = None
    learning_rate: float | None = None
    rounds: int = 4
    restart: bool = False
    balanced: bool = False
    folds: int | None = None
    device: Literal["cpu", "cuda"] = "cpu"
    seed: int = 0
    # The repr identifies the checkpoints, and they do not depend on this field.
    clean_odds: float = field(default=1, repr=False)

    def get_batch_size(self, clip_count: int) -> int:
        """Returns the batch size for a labels file with `clip_count` clips."""
        is_small = clip_count < MIN_LARGE_DATASET_CLIPS
        return self.batch_size or (
            SMALL_DATASET_BATCH_SIZE if is_small else LARGE_DATASET_BATCH_SIZE
        )

    def get_fold_count(self, clip_count: int) -> int:
        """Returns the number of NLNN folds for a labels file with `clip_count` clips."""
        is_small = clip_count < MIN_LARGE_DATASET_CLIPS
        return self.folds or (SMALL_DATASET_FOLDS if is_small else 1)

    def get_learning_rate(self) -> float:
        """Returns the peak learning rate, which by default is lower with a parent."""
        return self.learning_rate or (FINE_TUNING_LEARNING_RATE if self.parent else LEARNING_RATE)
