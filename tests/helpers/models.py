"""Model bundles for the tests."""

import hashlib
import shutil

import onnx

from callgrade.model_bundle import BUNDLED_MODELS_DIRECTORY, ModelBundle


def copy_model_with_new_id(directory):
    """Copies the default model into `directory`, with an id derived from the directory's name."""
    shutil.copytree(BUNDLED_MODELS_DIRECTORY / "cnn2d", directory)
    card, graph = ModelBundle.open(directory).card, onnx.load(directory / "model.onnx")
    graph.doc_string = directory.name
    onnx.save(graph, directory / "model.onnx")
    card.sha256 = hashlib.sha256((directory / "model.onnx").read_bytes()).hexdigest()
    card.save(directory)
    return ModelBundle.open(directory)
