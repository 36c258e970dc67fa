"""Builds and loads the classifier networks by architecture name."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from callgrade.audio.types import FRAME_SAMPLES
from callgrade.errors import ModelError
from callgrade.inference.pooling import append_no_impairment_logit
from callgrade.model_bundle import WEIGHTS_FILE, ModelBundle
from callgrade_training.networks.cnn1d import Cnn1d
from callgrade_training.networks.cnn2d import Cnn2d
from callgrade_training.networks.layers import Network
from callgrade_training.networks.mlp import Mlp

ARCHITECTURES: dict[str, Callable[..., Network]] = {"cnn2d": Cnn2d, "cnn1d": Cnn1d, "mlp": Mlp}
PAPER_CNN2D_SETTINGS = {
    "bands": 128,
    "n_fft": 512,
    "window_steps": 15,
    "hidden": [128, 128],
    "waveform_cues": False,
}
_PROBE_FRAMES = 4


def build_network(architecture: str, settings: Mapping[str, Any]) -> Network:
    """Returns a randomly initialized network in evaluation mode.

    Args:
        architecture: A key of `ARCHITECTURES`.
        settings: The arguments of the network's constructor.

    Raises:
        ModelError: The settings are invalid, or the network does not run.
    """
    try:
        network = ARCHITECTURES[architecture](**settings).eval()
        with torch.no_grad():
            frame_count = network(torch.zeros(1, _PROBE_FRAMES * FRAME_SAMPLES)).shape[1]
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"cannot build {architecture} with {dict(settings)}: {error}") from error
    if frame_count != _PROBE_FRAMES:
        raise ModelError(f"window_steps is {settings.get('window_steps')}; expected an odd number")
    return network


def load_network(bundle: ModelBundle) -> Network:
    """Returns the bundle's trainable network. Raises ModelError if its weights cannot be loaded."""
    network = build_network(bundle.card.architecture, bundle.card.settings)
    weights_path = bundle.path / WEIGHTS_FILE
    try:
        network.load_state_dict(load_file(weights_path))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise ModelError(f"{weights_path} is missing or does not match the model card") from error
    return network


class ClipClassifier(nn.Module):
    """Averages a network's [batch, frame, impairment] logits into [batch, label] logits."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Tensor) -> Tensor:
        impairment_logits: Tensor = self.network(inputs).mean(dim=1)
        return append_no_impairment_logit(impairment_logits, torch)
