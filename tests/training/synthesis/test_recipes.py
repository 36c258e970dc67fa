import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from callgrade import Label
from callgrade.audio.speech_level import measure_speech_level
from callgrade_training.synthesis.corpus import Corpus
from callgrade_training.synthesis.dsp import compute_rms
from callgrade_training.synthesis.generators import room_responses
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.recipes import synthesize_call_clip, synthesize_paper_clip
from tests.helpers.paths import SPEECH
from tests.helpers.signals import RATE

SEEDS = st.integers(0, 10**6)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return Corpus.scan(tmp_path_factory.mktemp("cache"), [SPEECH])


@given(SEEDS, st.sampled_from(Label))
def test_synthesize_call_clip_level_and_c50_match_the_labels(corpus, seed, label):
    sampler = ParameterSampler(seed)
    clip = synthesize_call_clip(corpus, sampler, label, 3 * RATE)
    assert np.abs(clip.samples).max() < 1
    assert (measure_speech_level(clip.samples) < -35) == (Label.LOW_VOLUME in clip.labels)
    assert (sampler.parameters.get("c50_db", 60) < 13) == (Label.REVERBERATION in clip.labels)


@given(SEEDS, st.sampled_from(Label))
def test_synthesize_paper_clip_uses_the_papers_values(corpus, seed, label):
    sampler = ParameterSampler(seed)
    clip = synthesize_paper_clip(corpus, sampler, label, 3 * RATE)
    level_dbfs = 20 * np.log10(compute_rms(clip.samples))
    if label == Label.LOW_VOLUME:
        assert -50 <= level_dbfs <= -35
    else:
        assert level_dbfs == pytest.approx(-25, abs=0.1)
    if label == Label.BACKGROUND_NOISE:
        assert sampler.parameters["snr_db"] in range(0, 31, 5)
    if label == Label.REVERBERATION:
        assert sampler.parameters["rt60_s"] in (0.3, 0.6, 0.9, 1.2)


@given(SEEDS, st.floats(0.3, 1.2), st.floats(-3, 35))
def test_synthesize_rir_has_the_requested_rt60_and_c50(seed, rt60_s, c50_db):
    rir = room_responses.synthesize_rir(ParameterSampler(seed), rt60_s)
    assert room_responses.measure_rt60(rir) == pytest.approx(rt60_s, rel=0.3)
    adjusted = room_responses.adjust_c50(rir, c50_db)
    assert room_responses.measure_c50(adjusted) == pytest.approx(c50_db, abs=0.1)
