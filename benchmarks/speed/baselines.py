"""The baselines: alternative tools, each on one thread, from WAV bytes to a prediction."""

import io
from pathlib import Path

import librosa
import numpy as np
import onnxruntime
import soundfile
import torch
from speechmos import dnsmos
from torch import nn


class Dnsmos:
    def __init__(self) -> None:
        dnsmos.run(np.zeros(16_000, np.float32), 16_000)  # loads its models
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # its default threads would contend for the one core
        for name in ("onnx_sess", "p808_onnx_sess"):
            path = Path(getattr(dnsmos.dnsmos, name)._model_path)
            setattr(dnsmos.dnsmos, name, onnxruntime.InferenceSession(path, options))

    def __call__(self, wav: bytes) -> object:
        return dnsmos.run(*soundfile.read(io.BytesIO(wav), dtype="float32"))


class LibrosaBaseline:
    """librosa's log-mel and the paper's 2D-CNN in eager torch, on consecutive 3 s windows.

    The paper's text gives no convolution sizes; these are three small, common ones.
    """

    def __init__(self) -> None:
        layers: list[nn.Module] = []
        for inputs, outputs in ((1, 16), (16, 32), (32, 64)):
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
        self.network = nn.Sequential(
            *layers,
            *(nn.AdaptiveMaxPool2d((4, 4)), nn.Flatten(), nn.Dropout(0.1)),
            *(nn.Linear(1024, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 5)),
        )

    def compute_logits(self, windows: np.ndarray) -> torch.Tensor:
        sizes = {"n_fft": 512, "win_length": 320, "hop_length": 160, "n_mels": 128}
        power = librosa.feature.melspectrogram(y=windows, sr=16_000, **sizes)
        return self.network(torch.from_numpy(librosa.power_to_db(power))[:, None])

    @torch.no_grad()
    def __call__(self, wav: bytes) -> torch.Tensor:
        samples, _ = soundfile.read(io.BytesIO(wav), dtype="float32")
        windows = samples[: len(samples) // 48_000 * 48_000].reshape(-1, 48_000)
        return torch.cat(
            [self.compute_logits(windows[start : start + 8]) for start in range(0, len(windows), 8)]
        )
