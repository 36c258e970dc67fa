import numpy as np

from callgrade.analysis.config import DEFAULT_ANALYSIS_CONFIG
from callgrade.analysis.extraction import compute_frame_outputs, extract_speech
from callgrade.analysis.impairments import build_channel_result
from callgrade.inference.onnx_model import OnnxModel
from callgrade.model_bundle import ModelBundle
from tests.helpers.signals import RATE, make_silence, make_speech

SPEECH = np.concatenate([make_speech(45), make_silence(10), make_speech(25, "john", -45)])
CALL = np.stack([make_silence(80), SPEECH])


class PeakModel:
    context_frames = 0

    def __call__(self, frames):
        return frames.max(axis=1, keepdims=True)


def test_extract_speech_returns_frames_that_model_receives(vad):
    silence, speech = extract_speech(CALL, vad, RATE)
    no_outputs, outputs = compute_frame_outputs(CALL, vad, PeakModel(), RATE)
    assert silence is no_outputs is None
    assert not set(outputs.frame_indices) & set(range(228, 272))
    np.testing.assert_array_equal(speech, SPEECH.reshape(400, -1)[outputs.frame_indices])
    np.testing.assert_array_equal(outputs.outputs[:, 0], speech.max(axis=1))


def test_build_channel_result_read_only_outputs_gives_channel_of_classify(classifier, vad):
    bundle = ModelBundle.find(None)
    _, outputs = compute_frame_outputs(CALL, vad, OnnxModel(bundle), RATE)
    for array in (outputs.outputs, outputs.frame_indices, outputs.level_blocks):
        array.flags.writeable = False
    channel = build_channel_result(
        1, outputs, None, [], bundle.card.clean_odds, DEFAULT_ANALYSIS_CONFIG
    )
    assert channel == classifier.classify(CALL, RATE).channels[1]
