"""The library's entry point."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from callgrade.analysis.config import DEFAULT_ANALYSIS_CONFIG, AnalysisConfig
from callgrade.analysis.detectors.bank import DetectorBank
from callgrade.analysis.detectors.base import DetectorFactory
from callgrade.analysis.live_session import LiveSession
from callgrade.analysis.session import AnalysisSession
from callgrade.domain.verdict import Verdict
from callgrade.inference.chunked_inference import LIVE_CHUNK_FRAMES
from callgrade.inference.onnx_model import OnnxModel
from callgrade.inference.vad import VoiceActivityDetector
from callgrade.model_bundle import BUNDLED_MODEL_NAMES, ModelBundle
from callgrade.sources.audio_source import AudioInput, open_source

DETECTOR_FACTORIES: tuple[DetectorFactory, ...] = (DetectorBank,)
"""The finding detectors of every session."""
LIVE_ANALYSIS_CONFIG = AnalysisConfig(chunk_frames=LIVE_CHUNK_FRAMES)
_MODEL_ID = re.compile(r"\w+-[0-9a-f]{6}")


def find_model(model: str | os.PathLike[str] | None) -> ModelBundle:
    """Returns a bundle by a bundled model's name, a directory, or the model id of a verdict.

    Raises:
        CallgradeError: There is no such model, or it cannot be read.
    """
    if not isinstance(model, str) or not _MODEL_ID.fullmatch(model) or Path(model).is_dir():
        return ModelBundle.find(model)
    for name in BUNDLED_MODEL_NAMES:
        if model.startswith(name) and (bundle := ModelBundle.find(name)).card.id == model:
            return bundle

    from callgrade.store import Store  # slow to import, and only this needs it

    return Store().registry.fetch(model)


class Classifier:
    """Classifies the impairments of call audio. It is thread-safe, so create one and share it.

    Args:
        model: A bundled model's name (cnn2d, cnn1d, mlp), a registered model's id, or a directory.
        device: cpu or cuda.
        threads: How many threads the analysis of one call may use; 1 if None.

    Raises:
        CallgradeError: The model cannot be found or loaded on `device`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        device: str = "cpu",
        threads: int | None = None,
    ) -> None:
        bundle = find_model(model)
        self.card = bundle.card
        self._model = OnnxModel(bundle, device, threads)
        self._vad = VoiceActivityDetector(threads)

    def classify(
        self,
        source: AudioInput,
        sample_rate: int | None = None,
        format: str | None = None,
        *,
        on_progress: Callable[[], None] | None = None,
    ) -> Verdict:
        """Returns the verdict on a whole recording or packet capture.

        Args:
            source: A path, bytes, a binary file, or an int16 or float NumPy array. The shorter
                axis of an array is its channels.
            sample_rate: In Hz. Required for an array; overrides the default of a headerless format.
            format: For headerless audio whose file name does not end in it: ulaw, alaw, sln,
                sln16, gsm or g722. For a capture without SDP: the codec.
            on_progress: Called after each chunk of audio. An exception from it ends the analysis.

        Raises:
            AudioError: The input cannot be read.
            LimitError: The input is past a limit.
        """
        session = self._create_analysis_session(DEFAULT_ANALYSIS_CONFIG)
        with open_source(source, sample_rate, format) as audio:
            session.process_source(audio, on_progress)
        return session.finalize()

    def create_session(self, sample_rate: int, channel_count: int = 1) -> LiveSession:
        """Returns a session that analyzes one call while its audio arrives.

        Args:
            sample_rate: Of the chunks, in Hz.
            channel_count: The number of channels in each chunk.

        Raises:
            AudioError: An argument is not a positive integer.
            LimitError: An argument is past its limit.
        """
        session = self._create_analysis_session(LIVE_ANALYSIS_CONFIG)
        return LiveSession(session, sample_rate, channel_count)

    def _create_analysis_session(self, config: AnalysisConfig) -> AnalysisSession:
        return AnalysisSession(self._vad, self._model, self.card, config, DETECTOR_FACTORIES)
