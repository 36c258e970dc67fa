"""Run by `make gpu`, on a machine with a GPU. They are skipped elsewhere."""

import json

import numpy as np
import onnxruntime
import pytest
import torch

from callgrade import Classifier
from tests.helpers.paths import EXAMPLE_LABELS, EXAMPLES, SPEECH
from tests.helpers.processes import run_cli, run_server
from tests.helpers.signals import RATE, make_speech, mute_packets

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
requires_gpu_runtime = pytest.mark.skipif(
    "CUDAExecutionProvider" not in onnxruntime.get_available_providers(),
    reason="needs onnxruntime-gpu",
)


@requires_gpu_runtime
@pytest.mark.parametrize("model", ["cnn2d", "cnn1d", "mlp"])
def test_classify_on_gpu_matches_the_cpu(model):
    call = np.concatenate([make_speech(70), mute_packets(make_speech(20)), make_speech(33)])
    on_cpu, on_gpu = Classifier(model), Classifier(model, "cuda")
    for source in [call, *(EXAMPLES / name for name in EXAMPLE_LABELS)]:
        sample_rate = RATE if source is call else None
        expected, actual = (
            on_cpu.classify(source, sample_rate),
            on_gpu.classify(source, sample_rate),
        )
        assert actual.probabilities == pytest.approx(expected.probabilities, abs=0.01)


@requires_gpu_runtime
def test_serve_on_gpu_classifies():
    with run_server(CALLGRADE_DEVICE="cuda") as client:
        verdict = client.post("/classify", content=(EXAMPLES / "noisy.wav").read_bytes()).json()
    assert verdict["label"] == "background_noise"


@requires_gpu_runtime
def test_serve_unavailable_gpu_exits_with_an_error(monkeypatch):
    monkeypatch.setenv("CALLGRADE_DEVICE", "cuda")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = run_cli("serve", "--port", 0, check=False)
    assert result.returncode == 1
    assert "cuda" in result.stderr.splitlines()[-1].lower()


def test_train_on_gpu_learns_and_exports(tmp_path):
    run_cli("synthesize", "--speech", SPEECH, "--out", tmp_path, "--clips", 600, "--seconds", 3)
    options = ["--device", "cuda", "--epochs", 8, "--folds", 1, "--rounds", 1]
    run_cli("train", tmp_path / "labels.csv", "--out", tmp_path / "model", *options)
    card = json.loads((tmp_path / "model" / "card.json").read_text())
    assert card["metrics"]["test"]["balanced_accuracy"] > 0.55
