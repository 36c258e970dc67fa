import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from callgrade.sources.live_decoder import LiveDecoder


def decode_arrays(arrays, channel_count):
    decoder = LiveDecoder(16_000, channel_count)
    chunks = [chunk for array in arrays for chunk in decoder.decode_array(array)] + decoder.flush()
    return [
        np.concatenate([chunk.samples for chunk in chunks if chunk.channel_index == index]).tolist()
        for index in range(channel_count)
    ]


@pytest.mark.parametrize("is_transposed", [False, True])
@given(channel_count=st.integers(1, 4), sizes=st.lists(st.integers(0, 5), max_size=10))
def test_decode_array_tiny_chunks_keep_their_channels(is_transposed, channel_count, sizes):
    sizes = [channel_count + 1, *sizes]
    channels = np.random.default_rng(0).random((channel_count, sum(sizes)), np.float32)
    arrays = np.split(channels, np.cumsum(sizes), axis=1)
    if is_transposed:
        arrays = [array.T for array in arrays]
    assert decode_arrays(arrays, channel_count) == channels.tolist()


def test_decode_array_first_square_chunk_has_channels_first():
    assert decode_arrays([np.array([[0, 0.25], [0.5, 1]])], 2) == [[0, 0.25], [0.5, 1]]
