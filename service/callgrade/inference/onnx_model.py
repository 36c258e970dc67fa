"""Runs a model's graph in ONNX Runtime."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as onnxruntime is imported

import onnxruntime

from callgrade.audio.types import Samples
from callgrade.errors import ModelError
from callgrade.model_bundle import ModelBundle

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
# TF32 rounding would mask a low noise floor, and a kernel search would repeat for each length.
CUDA_OPTIONS = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}


class OnnxModel:
    """A `FrameModel` that runs a bundle's graph. It is thread-safe.

    Args:
        bundle: The model.
        device: cpu or cuda.
        threads: Threads for each call; 1 if None.

    Raises:
        ModelError: The device is unknown or unavailable, or the graph cannot be loaded.
    """

    def __init__(
        self, bundle: ModelBundle, device: str = "cpu", threads: int | None = None
    ) -> None:
        if device not in PROVIDERS:
            raise ModelError(f"unknown device {device!r}: expected cpu or cuda")
        if PROVIDERS[device] not in onnxruntime.get_available_providers():
            raise ModelError("device cuda requires onnxruntime-gpu instead of onnxruntime")
        if device == "cuda":
            onnxruntime.preload_dlls()  # finds CUDA and cuDNN where pip installs them
        provider = PROVIDERS[device], CUDA_OPTIONS if device == "cuda" else {}
        options = onnxruntime.SessionOptions()
        # The graphs are so small that more threads cost more than they save.
        options.intra_op_num_threads = threads or 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(
                bundle.graph, options, [provider], enable_fallback=False
            )
        except Exception as error:  # onnxruntime's errors share no base class
            cause = " ".join(str(error).split())
            raise ModelError(f"cannot load {bundle.path} on {device}: {cause}") from error
        # If the GPU is unusable, ONNX Runtime silently falls back to the CPU.
        if PROVIDERS[device] not in self._session.get_providers():
            raise ModelError("ONNX Runtime cannot use the GPU; check the driver, CUDA and cuDNN")
        self.context_frames = bundle.card.context_steps

    def __call__(self, frames: Samples) -> Samples:
        """Maps [frame, sample] to [frame, logit]."""
        logits: Samples = self._session.run(None, {"waveform": frames.reshape(1, -1)})[0][0]
        return logits
