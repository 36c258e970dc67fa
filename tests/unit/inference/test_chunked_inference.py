from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from callgrade.audio.intervals import compute_moving_sum
from callgrade.audio.types import FRAME_SAMPLES
from callgrade.inference.chunked_inference import ChunkedInference


@dataclass
class MovingSumModel:
    context_frames: int

    def __call__(self, frames):
        return compute_moving_sum(frames[:, 0], self.context_frames)


@given(
    sizes=st.lists(st.integers(0, 40 * FRAME_SAMPLES), max_size=12),
    context_frames=st.integers(0, 30),
    chunk_frames=st.integers(1, 70),
)
def test_chunked_inference_any_chunk_size_gives_output_of_one_pass_at_every_point(
    sizes, context_frames, chunk_frames
):
    model = MovingSumModel(context_frames)
    frame_values = np.random.default_rng(0).integers(100, size=500).astype(np.float32)
    samples = frame_values.repeat(FRAME_SAMPLES)
    inference, final_results, stop = ChunkedInference(model, chunk_frames), [], 0
    for size in sizes:
        stop += size
        final_results.append(inference.process_samples(samples[stop - size : stop]))
        results = list(filter(None, [*final_results, inference.compute_remainder()]))
        values = frame_values[: stop // FRAME_SAMPLES]
        expected = model(values[:, None]).tolist() if len(values) else []
        assert [output for result in results for output in result.outputs] == expected
        assert [frame[0] for result in results for frame in result.frames] == values.tolist()
        final_count = sum(len(result.outputs) for result in final_results if result)
        assert len(values) - final_count < chunk_frames + context_frames


def test_chunked_inference_zero_chunk_frames_raises():
    with pytest.raises(ValueError, match="chunk_frames is 0"):
        ChunkedInference(MovingSumModel(1), 0)
