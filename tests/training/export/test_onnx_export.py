import pytest
import torch

from callgrade import ModelError
from callgrade.inference.onnx_model import OnnxModel
from callgrade.model_bundle import ModelBundle
from callgrade_training.export.onnx_export import check_agreement
from callgrade_training.networks.architectures import load_network
from tests.helpers.signals import make_speech


@pytest.mark.parametrize("name", ["cnn2d", "cnn1d", "mlp"])
def test_check_agreement_accepts_bundled_weights_and_rejects_modified_ones(name):
    bundle, waveforms = ModelBundle.find(name), torch.from_numpy(make_speech(6)).view(2, -1)
    network = load_network(bundle)
    check_agreement(network, OnnxModel(bundle), waveforms)
    [*network.parameters()][-1].data += 0.5
    with pytest.raises(ModelError, match="disagrees"):
        check_agreement(network, OnnxModel(bundle), waveforms)
