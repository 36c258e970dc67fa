import numpy as np

from callgrade.audio.pcm import convert_to_float32, convert_to_pcm16


def test_convert_to_pcm16_inverts_convert_to_float32_for_every_value():
    values = np.arange(-(2**15), 2**15).astype(np.int16)
    samples = convert_to_float32(values)
    assert (samples[0], samples.dtype) == (-1, np.float32)
    np.testing.assert_array_equal(convert_to_pcm16(samples), values)


def test_convert_to_pcm16_rounds_and_clips():
    samples = np.array([-2, 0.6 / 2**15, 1, 2], np.float32)
    assert convert_to_pcm16(samples).tolist() == [-(2**15), 1, 2**15 - 1, 2**15 - 1]
