import json
import shutil

import pytest

from callgrade import Classifier, ModelError
from callgrade.model_bundle import BUNDLED_MODEL_NAMES, BUNDLED_MODELS_DIRECTORY


@pytest.fixture
def model_directory(tmp_path):
    return shutil.copytree(BUNDLED_MODELS_DIRECTORY / "cnn2d", tmp_path / "model")


@pytest.mark.parametrize("name", BUNDLED_MODEL_NAMES)
def test_bundled_model_is_under_5_mb_and_has_complete_card(name):
    card = Classifier(name).card
    assert sum(path.stat().st_size for path in (BUNDLED_MODELS_DIRECTORY / name).iterdir()) < 5e6
    assert card.limits
    assert card.training_data["credits"]
    assert card.metrics["test"]["clips"] >= 2000


def test_classifier_corrupt_graph_raises(model_directory):
    graph = bytearray((model_directory / "model.onnx").read_bytes())
    graph[len(graph) // 2] ^= 1
    (model_directory / "model.onnx").write_bytes(graph)
    with pytest.raises(ModelError, match="corrupt"):
        Classifier(model_directory)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 2}, "upgrade callgrade"), ({"labels": 5}, "not a model card: labels")],
)
def test_classifier_invalid_card_raises_with_cause(model_directory, change, message):
    card = model_directory / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        Classifier(model_directory)


def test_classifier_unknown_model_or_device_lists_valid_values():
    with pytest.raises(ModelError, match="cnn2d, cnn1d, mlp"):
        Classifier("cnn3d")
    with pytest.raises(ModelError, match="cpu or cuda"):
        Classifier(device="tpu")
