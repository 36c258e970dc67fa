import librosa
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from callgrade_training.synthesis.dsp import detect_activity
from tests.helpers.signals import make_speech


@given(st.floats(0.5, 4), st.floats(0, 20), st.sampled_from([25, 30, 40]))
def test_detect_activity_speech_equals_librosa_split(duration_s, start_s, range_db):
    speech = make_speech(duration_s, start=start_s)
    expected = np.zeros(len(speech), bool)
    for start, stop in librosa.effects.split(
        speech, top_db=range_db, frame_length=320, hop_length=160
    ):
        expected[start:stop] = True
    np.testing.assert_array_equal(detect_activity(speech, range_db), expected)
