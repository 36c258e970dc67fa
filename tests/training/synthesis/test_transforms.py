import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from callgrade.audio.concealment import repeat_pitch
from callgrade.audio.speech_level import measure_speech_level
from callgrade_training.synthesis.dsp import compute_rms
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.transforms.choppiness import apply_choppiness
from callgrade_training.synthesis.transforms.clipping import apply_clipping
from callgrade_training.synthesis.transforms.codecs import transcode_opus
from callgrade_training.synthesis.transforms.packet_loss import sample_gilbert_loss
from tests.helpers.signals import RATE, make_speech, make_tone

PACKET_SAMPLES = 320
PACKET_NUMBERS = np.arange(1, 501)


@given(st.floats(0.05, 0.35), st.floats(1, 5))
def test_sample_gilbert_loss_has_the_requested_rate_and_burst_length(loss_rate, burst_packets):
    is_lost = sample_gilbert_loss(ParameterSampler(0), 100_000, loss_rate, burst_packets)
    burst_count = np.sum(is_lost[1:] > is_lost[:-1])
    assert is_lost.mean() == pytest.approx(loss_rate, rel=0.1)
    assert is_lost.sum() / burst_count == pytest.approx(burst_packets, rel=0.1)


def test_transcode_opus_lost_packet_is_concealed_not_muted():
    vowel, is_lost = make_tone(1, 200, 400, 600), np.arange(50) == 25
    intact, concealed = transcode_opus(vowel, 24), transcode_opus(vowel, 24, is_lost=is_lost)
    np.testing.assert_allclose(concealed[:7900], intact[:7900], atol=1e-6)
    assert compute_rms(concealed[8000:8320] - intact[8000:8320]) > 1e-3
    assert compute_rms(concealed[8000:8320]) > 0.5 * compute_rms(vowel)


def test_repeat_pitch_long_gap_continues_the_wave_then_fades_out():
    vowel, indices = make_tone(1, 125, 250), np.arange(RATE)
    concealed = repeat_pitch(vowel, (indices >= 8000) & (indices < 9600))
    np.testing.assert_allclose(concealed[:8160], vowel[:8160], atol=1e-4)
    assert not concealed[8960:9600].any()


def apply_choppiness_to_numbered_packets(kind):
    """Applies 4 events a second to 10 s in which each sample holds the number of its packet."""
    samples = np.repeat(PACKET_NUMBERS, PACKET_SAMPLES).astype(np.float32)
    sampler = ParameterSampler(0, overrides={"chop": kind, "packet_ms": 20, "events_per_s": 4})
    packets = apply_choppiness(samples, np.ones(len(samples), bool), sampler).reshape(-1, 320)
    assert (packets == packets[:, :1]).all()
    return packets[:, 0].astype(int)


@pytest.mark.parametrize(
    ("kind", "replacements"), [("mute", np.zeros(500)), ("repeat", PACKET_NUMBERS - 1)]
)
def test_apply_choppiness_mute_or_repeat_replaces_packets_at_the_rate(kind, replacements):
    numbers = apply_choppiness_to_numbered_packets(kind)
    is_changed = numbers != PACKET_NUMBERS
    assert is_changed.sum() == pytest.approx(40, abs=1)
    np.testing.assert_array_equal(numbers[is_changed], replacements[is_changed])


def test_apply_choppiness_delete_removes_packets_at_the_rate():
    numbers = apply_choppiness_to_numbered_packets("delete")
    assert len(numbers) == pytest.approx(460, abs=1)
    assert (np.diff(numbers) >= 1).all()


def test_apply_choppiness_insert_duplicates_packets_at_the_rate():
    numbers = apply_choppiness_to_numbered_packets("insert")
    assert len(numbers) == pytest.approx(540, abs=1)
    assert set(np.diff(numbers)) == {0, 1}


def test_apply_clipping_hard_limits_at_the_ceiling_relative_to_the_speech_level():
    speech = make_speech(3)
    sampler = ParameterSampler(0, overrides={"ceiling_db": -6, "soft_clipping": False})
    ceiling = 10 ** ((measure_speech_level(speech) - 6) / 20)
    np.testing.assert_allclose(
        apply_clipping(speech, sampler), speech.clip(-ceiling, ceiling), 1e-6
    )
