"""Writes a model bundle, after checking that its ONNX graph agrees with torch."""

import copy
import hashlib
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor

from callgrade.audio.types import FRAME_SAMPLES
from callgrade.errors import ModelError
from callgrade.inference.onnx_model import OnnxModel
from callgrade.model_bundle import GRAPH_FILE, WEIGHTS_FILE, ModelBundle, ModelCard
from callgrade_training.networks.layers import Network

LOGIT_TOLERANCE = 0.02
"""Both the absolute and the relative tolerance."""


def export_model(
    network: Network, card: ModelCard, test_waveforms: Tensor, output_directory: Path
) -> ModelCard:
    """Writes the graph, the weights and the card.

    Args:
        network: The trained network, which is not modified.
        card: The model's description.
        test_waveforms: Inputs on which the graph must agree with torch, [clip, sample].
        output_directory: Created if necessary.

    Returns:
        The saved card, which has the graph's checksum and context length.

    Raises:
        ModelError: The graph disagrees with torch. Nothing is written.
    """
    network = copy.deepcopy(network).cpu().eval()
    graph = _export_graph(network)
    checksum = hashlib.sha256(graph).hexdigest()
    card = card.model_copy(update={"sha256": checksum, "context_steps": network.context_frames})
    check_agreement(network, OnnxModel(ModelBundle(output_directory, card, graph)), test_waveforms)

    output_directory.mkdir(parents=True, exist_ok=True)
    weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    (output_directory / WEIGHTS_FILE).write_bytes(save(weights))
    (output_directory / GRAPH_FILE).write_bytes(graph)
    card.save(output_directory)
    return card


@torch.no_grad()
def check_agreement(network: Network, onnx_model: OnnxModel, test_waveforms: Tensor) -> None:
    """Raises ModelError unless both give the same logits for `test_waveforms`, [clip, sample].

    Dynamic lengths and power floors are what usually exports wrongly, so this compares a short, a
    long and a silent input.
    """
    for waveform in (
        test_waveforms[0, : 3 * FRAME_SAMPLES],
        test_waveforms.flatten(),
        torch.zeros(5 * FRAME_SAMPLES),
    ):
        expected = network(waveform[None])[0].numpy()
        actual = onnx_model(waveform.numpy())
        if not np.allclose(actual, expected, rtol=LOGIT_TOLERANCE, atol=LOGIT_TOLERANCE):
            raise ModelError(
                f"the ONNX export disagrees with torch by {np.abs(actual - expected).max():.3g} "
                f"in a logit; the tolerance is {LOGIT_TOLERANCE}"
            )


def _export_graph(network: Network) -> bytes:
    # The dimension names are stored in the graph, so they are part of its checksum.
    shape = {0: torch.export.Dim("batch"), 1: FRAME_SAMPLES * torch.export.Dim("steps", min=2)}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists missing optional packages
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (torch.zeros(2, 20 * FRAME_SAMPLES),),
            input_names=["waveform"],
            output_names=["logits"],
            dynamic_shapes=(shape,),
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, which contain local paths
    program.model.graph.metadata_props.clear()
    graph: bytes = program.model_proto.SerializeToString()
    return graph
