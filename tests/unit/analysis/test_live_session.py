"""`Classifier.create_session`."""

import tracemalloc
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callgrade import AudioError, CallgradeError, LimitError
from callgrade.audio import limits
from callgrade.audio.pcm import convert_to_pcm16
from tests.helpers.signals import (
    RATE,
    make_silence,
    make_speech,
    make_white_noise,
    mute_packets,
    resample_audio,
)


@cache
def make_call(sample_rate, channel_count):
    """Returns 50 s as [channel, sample], with pauses, three impairments and a DC offset."""
    first = [make_speech(20), make_silence(6), mute_packets(make_speech(24, "john"))]
    second = [make_speech(9, "cori", -35), make_silence(21), make_speech(20, "cori", -35)]
    channels = np.stack([np.concatenate(first), np.concatenate(second) + 0.002])
    channels += make_white_noise(50, -58)
    return resample_audio(channels[:channel_count], sample_rate)


@settings(max_examples=8)
@pytest.mark.parametrize("channel_count", [1, 2])
@pytest.mark.parametrize("sample_rate", [8_000, 16_000])
@given(data=st.data())
def test_session_any_division_with_any_polling_gives_verdict_of_classify(
    classifier, sample_rate, channel_count, data
):
    call = make_call(sample_rate, channel_count)
    if data.draw(st.booleans(), label="as int16"):
        call = convert_to_pcm16(call)
    is_transposed = data.draw(st.booleans(), label="as [sample, channel]")
    sizes = st.integers(0, 3) | st.integers(0, sample_rate) | st.integers(0, 20 * sample_rate)
    chunk_sizes = data.draw(st.lists(sizes, max_size=12), label="first chunk sizes")
    chunk_sizes += [data.draw(st.integers(160, 30 * sample_rate), label="later chunk size")] * 5_000
    boundaries = np.cumsum(chunk_sizes)
    chunks = np.split(call, boundaries[boundaries < call.shape[1]], axis=1)
    polled_indices = data.draw(st.sets(st.integers(0, len(chunks) - 1), max_size=4), label="polled")

    session = classifier.create_session(sample_rate, channel_count)
    for index, chunk in enumerate(chunks):
        session.process_chunk(chunk.T if is_transposed else chunk)
        if index in polled_indices:
            assert session.get_verdict() == session.get_verdict()
    assert session.finalize() == classifier.classify(call, sample_rate)


def test_session_leading_square_and_empty_chunks_take_the_layout_of_later_ones(classifier):
    call = np.stack([make_speech(3), np.full(3 * RATE, 0.5, np.float32)]).T
    session = classifier.create_session(RATE, 2)
    for chunk in (call[:0].T, call[:2], call[2:4], call[4:9], call[:0].T, call[9:11], call[11:]):
        session.process_chunk(chunk)
    assert session.finalize() == classifier.classify(call, RATE)


def test_get_verdict_at_16_khz_equals_classify_of_audio_so_far(classifier):
    call, session = make_call(RATE, 2), classifier.create_session(RATE, 2)
    chunk_samples = 3 * RATE + 123
    for stop in range(chunk_samples, call.shape[1], chunk_samples):
        session.process_chunk(call[:, stop - chunk_samples : stop])
        assert session.get_verdict() == classifier.classify(call[:, :stop], RATE)


def test_get_verdict_after_three_seconds_at_8_khz_has_label_and_duration(classifier):
    session = classifier.create_session(8_000)
    session.process_chunk(resample_audio(mute_packets(make_speech(3)), 8_000))
    verdict = session.get_verdict()
    assert (verdict.label, verdict.duration_s) == ("speech_distortion", 3)
    assert verdict.channels[0].segments[-1].end_s >= 2.8


def test_session_without_audio_returns_no_speech(classifier):
    session = classifier.create_session(8_000, 2)
    session.process_chunk(np.zeros(0))
    for verdict in (session.get_verdict(), session.finalize()):
        assert (verdict.status, verdict.duration_s, len(verdict.channels)) == ("no_speech", 0, 2)


def test_process_chunk_reused_array_does_not_change_verdict(classifier):
    speech, session = make_speech(8), classifier.create_session(RATE)
    buffer = np.empty(3_200, np.float32)
    for chunk in speech.reshape(-1, len(buffer)):
        buffer[:] = chunk
        session.process_chunk(buffer)
    buffer[:] = 1
    assert session.finalize() == classifier.classify(speech, RATE)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros(320), r"shape \(320,\), but channel_count is 2"),
        (np.zeros((1, 320)), "channel_count is 2"),
        (np.zeros((320, 3)), "channel_count is 2"),
        (np.zeros((2, 2, 320)), "one or two axes"),
        (np.zeros((2, 320), np.int32), "int16 or float"),
        (np.pad(np.full((2, 1), np.nan), [(0, 0), (20 * RATE, 0)]), "NaN"),
        (np.full((2, 320), 9000.0), "scale them"),
        (bytes(320), "NumPy array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_process_chunk_invalid_array_raises_and_leaves_session_unchanged(
    classifier, samples, message
):
    call, session = make_call(RATE, 2)[:, : 4 * RATE], classifier.create_session(RATE, 2)
    session.process_chunk(call[:, :RATE])
    with pytest.raises(AudioError, match=message):
        session.process_chunk(samples)
    session.process_chunk(call[:, RATE:])
    assert session.finalize() == classifier.classify(call, RATE)


def test_process_chunk_past_duration_limit_raises_and_session_can_be_finalized(
    classifier, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_DURATION_S", 3)
    session = classifier.create_session(RATE)
    session.process_chunk(make_speech(2))
    with pytest.raises(LimitError, match="longer"):
        session.process_chunk(make_speech(2))
    assert session.finalize().duration_s == 2


@pytest.mark.parametrize(
    ("sample_rate", "channel_count", "error_type", "message"),
    [
        (1_000, 1, LimitError, "1000 Hz"),
        (RATE, 9, LimitError, "9 channels"),
        (RATE, 0, AudioError, "channel_count is 0"),
        (None, 1, AudioError, "sample_rate is None"),
    ],
)
def test_create_session_invalid_argument_raises(
    classifier, sample_rate, channel_count, error_type, message
):
    with pytest.raises(error_type, match=message):
        classifier.create_session(sample_rate, channel_count)


def test_session_after_finalize_raises(classifier):
    session = classifier.create_session(RATE)
    session.finalize()
    for method in (
        session.get_verdict,
        session.finalize,
        lambda: session.process_chunk(np.ones(1)),
    ):
        with pytest.raises(CallgradeError, match="finalized"):
            method()


@pytest.mark.parametrize(
    "limit_bytes",
    [
        4.6e6,
        pytest.param(
            3e6,
            marks=pytest.mark.xfail(strict=True, reason="the detectors hold 20 s of each channel"),
        ),
    ],
)
def test_session_with_two_channels_retains_little_memory(classifier, limit_bytes):
    call = convert_to_pcm16(resample_audio(np.stack([make_speech(120)] * 2), 8_000))
    max_retained_bytes = 0
    tracemalloc.start()
    session = classifier.create_session(8_000, 2)
    for start in range(0, call.shape[1], 800):
        session.process_chunk(call[:, start : start + 800])
        max_retained_bytes = max(max_retained_bytes, tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max_retained_bytes < limit_bytes
