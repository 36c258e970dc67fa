import numpy as np
import pytest

from callgrade.inference.vad import SpeechActivity, StreamingVad, VadConfig, VoiceActivityDetector
from tests.helpers.signals import make_silence, make_speech


@pytest.mark.parametrize(
    ("frame_count", "speech_frame_count", "max_score", "expected"),
    [
        (5, 3, 5.0, True),
        (5, 2, 50.0, False),
        (5, 3, 4.9, False),
        (60, 3, 9.9, False),  # 12 s is two doublings of 3 s
        (60, 3, 10.1, True),
    ],
)
def test_has_speech_requires_frames_and_score_that_grows_with_duration(
    frame_count, speech_frame_count, max_score, expected
):
    activity = SpeechActivity(frame_count, speech_frame_count, max_score)
    assert activity.has_speech(VadConfig()) == expected


@pytest.mark.parametrize("pad_frames", [1, 3])
def test_streaming_vad_selects_speech_and_its_padding(pad_frames):
    samples = np.concatenate([make_silence(2), make_speech(3), make_silence(2)])
    detector = VoiceActivityDetector(config=VadConfig(speech_pad_frames=pad_frames))
    vad = StreamingVad(detector, chunk_frames=100)
    assert vad.process_samples(samples) is None
    speech = vad.compute_remainder()
    first, *_, last = np.flatnonzero(speech.is_speech)
    assert (first, last) == pytest.approx((10, 24), abs=1)
    assert speech.frame_indices.tolist() == list(range(first - pad_frames, last + pad_frames + 1))
    np.testing.assert_array_equal(speech.samples, samples.reshape(35, -1)[speech.frame_indices])
