import numpy as np
import soxr
from hypothesis import given
from hypothesis import strategies as st

from callgrade.audio.resampling import StreamingResampler

NOISE = np.random.default_rng(0).standard_normal((2, 24_000), np.float32)


def resample_blocks(blocks_with_rates):
    resampler = StreamingResampler(channel_count=2)
    outputs = [resampler.process_block(block, rate) for block, rate in blocks_with_rates]
    return np.concatenate([*outputs, resampler.flush()], axis=1)


@given(st.sampled_from([8_000, 44_100, 48_000]), st.lists(st.integers(0, 24_000), max_size=8))
def test_resampler_any_division_gives_output_of_one_pass(sample_rate, boundaries):
    blocks = np.split(NOISE, sorted(boundaries), axis=1)
    actual = resample_blocks((block, sample_rate) for block in blocks)
    np.testing.assert_array_equal(actual, soxr.resample(NOISE.T, sample_rate, 16_000).T)


def test_resampler_changing_sample_rate_keeps_all_audio_in_order():
    actual = resample_blocks([(NOISE, 8_000), (NOISE, 16_000), (NOISE, 48_000)])
    assert actual.shape == (2, 48_000 + 24_000 + 8_000)
    np.testing.assert_array_equal(actual[:, 48_000:72_000], NOISE)
