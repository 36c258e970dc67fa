"""The rehearsal set: features and logits of training clips, which retraining must preserve."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from callgrade.errors import ModelError
from callgrade.model_bundle import REHEARSAL_FILE
from callgrade_training.networks.layers import Network

MAX_REHEARSAL_CLIPS = 4_000


def compute_frame_logits(head: nn.Module, features: Tensor) -> Tensor:
    """Runs a network's head on [frame, feature], and returns float32 [frame, impairment]."""
    logits: Tensor = head(features.float().T[None, :, None])[0]
    return logits.float()


@dataclass(frozen=True)
class Rehearsal:
    """Each challenger inherits its parent's unchanged, so that small drifts cannot accumulate."""

    features: Tensor
    """bfloat16, [clip, feature]"""
    logits: Tensor
    """[clip, impairment]"""

    @classmethod
    @torch.no_grad()
    def from_features(cls, network: Network, features: Tensor) -> Self:
        """Pairs `features`, [clip, feature], with the logits that `network` gives for them."""
        stored_features = features.bfloat16()
        return cls(
            stored_features, compute_frame_logits(network.cpu().eval().head, stored_features)
        )

    @classmethod
    def load(cls, model_directory: Path) -> Self:
        """Reads a bundle's rehearsal set. Raises ModelError if it has none."""
        path = model_directory / REHEARSAL_FILE
        if not path.exists():
            raise ModelError(
                f"{model_directory.name} has no {REHEARSAL_FILE}, which retraining requires"
            )
        tensors = load_file(path)
        return cls(tensors["features"], tensors["logits"])

    def save(self, model_directory: Path) -> None:
        """Writes the rehearsal set into a bundle."""
        tensors = {"features": self.features, "logits": self.logits}
        (model_directory / REHEARSAL_FILE).write_bytes(save(tensors))
