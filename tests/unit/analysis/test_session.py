"""`AnalysisSession`: its chunk size, and the frames that it gives to finding detectors."""

import tracemalloc

import numpy as np
import pytest

from callgrade.analysis.config import AnalysisConfig
from callgrade.analysis.live_session import LiveSession
from callgrade.analysis.session import AnalysisSession
from callgrade.audio.types import FRAME_SAMPLES, AudioChunk
from callgrade.inference.onnx_model import OnnxModel
from callgrade.model_bundle import BUNDLED_MODEL_NAMES, ModelBundle
from callgrade.sources.audio_source import load_channel, open_source
from tests.helpers.captures import (
    CALLEE,
    CALLER,
    build_capture,
    make_invite,
    packetize,
    renumber_packets,
    shift_packets,
)
from tests.helpers.signals import RATE, make_silence, make_speech, make_white_noise, mute_packets


class RecordingDetector:
    def __init__(self):
        self.batches = []

    def process_frames(self, batch):
        self.batches.append(batch)

    def get_findings(self, provisional_batches=()):
        return []

    def join_field(self, channel_index, name):
        batches = [batch for batch in self.batches if batch.channel_index == channel_index]
        return np.concatenate([getattr(batch, name) for batch in batches])

    def assert_aligned_rounds(self, channel_indices):
        actual_indices = [batch.channel_index for batch in self.batches]
        assert actual_indices == channel_indices * (len(self.batches) // len(channel_indices))
        for index, batch in enumerate(self.batches):
            first_of_round = self.batches[index - index % len(channel_indices)]
            np.testing.assert_array_equal(batch.frame_indices, first_of_round.frame_indices)


@pytest.fixture
def detectors():
    """The detectors that `create_session` has created, one for each call."""
    return []


@pytest.fixture
def create_session(vad, detectors):
    def create_detector():
        detectors.append(RecordingDetector())
        return detectors[-1]

    def create(model="cnn2d", chunk_frames=180, factory=create_detector):
        bundle, config = ModelBundle.find(model), AnalysisConfig(chunk_frames=chunk_frames)
        return AnalysisSession(vad, OnnxModel(bundle), bundle.card, config, (factory,))

    return create


def analyze_source(session, source, sample_rate=None):
    with open_source(source, sample_rate) as audio:
        session.process_source(audio)
    return session.finalize()


def analyze_live(session, channels):
    live_session = LiveSession(session, RATE, len(channels))
    for start in range(0, channels.shape[1], 4_000):
        live_session.process_chunk(channels[:, start : start + 4_000])
    return live_session.finalize()


@pytest.mark.parametrize("model", BUNDLED_MODEL_NAMES)
def test_session_any_chunk_frames_gives_verdict_of_one_pass(create_session, model):
    parts = [make_speech(8), make_silence(5), mute_packets(make_speech(9, "john"))]
    call = np.concatenate(parts)[None]
    expected = analyze_live(create_session(model, chunk_frames=10**6), call)
    for chunk_frames in (1, 5, 25, 30):
        assert analyze_live(create_session(model, chunk_frames), call) == expected


def test_process_chunk_overlapping_chunk_raises(create_session):
    session = create_session()
    session.start_call([0])
    session.process_chunk(AudioChunk(0, 0, make_silence(1)))
    with pytest.raises(ValueError, match="overlaps"):
        session.process_chunk(AudioChunk(0, 0.5, make_silence(1)))


def test_detector_on_recording_receives_every_frame_in_aligned_rounds(
    classifier, create_session, detectors
):
    call = np.stack([make_white_noise(90.1, -70, seed) for seed in (0, 1)])
    call[0, : 20 * RATE] += make_speech(20)
    call[1, 60 * RATE : 80 * RATE] += make_speech(20, "john")
    expected_verdict = classifier.classify(call, RATE)
    assert analyze_source(create_session(), call, RATE) == expected_verdict
    assert analyze_live(create_session(chunk_frames=10), call) == expected_verdict

    assert len(detectors) == 2
    for detector in detectors:
        detector.assert_aligned_rounds([0, 1])
        for index, (start, stop) in enumerate([(0, 100), (300, 400)]):
            assert detector.join_field(index, "frame_indices").tolist() == list(range(450))
            frames = detector.join_field(index, "samples")
            np.testing.assert_array_equal(frames.ravel(), call[index, : 450 * FRAME_SAMPLES])
            is_speech = detector.join_field(index, "is_speech")
            assert is_speech.sum() == round(expected_verdict.channels[index].speech_s * 5)
            assert is_speech.sum() == is_speech[start : stop + 1].sum()
            np.testing.assert_array_equal(is_speech, detectors[0].join_field(index, "is_speech"))
            assert not detector.join_field(index, "is_unsent").any()
        assert all(batch.is_concealed is None for batch in detector.batches)


def test_detector_on_live_audio_receives_frames_within_six_seconds(create_session, detectors):
    session = LiveSession(create_session(chunk_frames=10), RATE, 1)
    for second, chunk in enumerate(make_speech(20).reshape(20, RATE), 1):
        session.process_chunk(chunk)
        frame_count = sum(len(batch.frame_indices) for batch in detectors[0].batches)
        assert frame_count >= 5 * (second - 6)


def test_detector_batch_arrays_are_read_only(create_session, detectors):
    analyze_source(create_session(), build_capture(packetize(make_speech(2))))
    [batch] = detectors[0].batches
    names = ["frame_indices", "samples", "is_speech", "is_unsent", "is_concealed"]
    assert not any(getattr(batch, name).flags.writeable for name in names)


@pytest.mark.parametrize("codec", ["PCMU", "G722", "opus"])
def test_detector_on_capture_receives_pauses_and_concealment_on_shared_clock(
    classifier, create_session, detectors, codec
):
    packets = packetize(make_speech(30), codec)[:1500]
    sent = renumber_packets(packets[:500] + packets[750:])  # a pause from 10 s to 15 s
    received = sent[:900] + sent[903:]  # a loss from 23 s to 23.06 s
    reply = shift_packets(packetize(make_speech(8, "john"), ends=(CALLEE, CALLER)), time=4.1)
    invite = make_invite("c", CALLEE, "RTP/AVP 111\r\na=rtpmap:111 opus/48000/2")
    capture = build_capture([invite, *received, *reply])
    assert analyze_source(create_session(), capture) == classifier.classify(capture)

    [detector] = detectors
    detector.assert_aligned_rounds([0, 1])
    assert detector.join_field(0, "frame_indices").tolist() == list(range(150))
    # The last 5 ms before a pause are crossfaded into the audio after it.
    assert np.flatnonzero(detector.join_field(0, "is_unsent")).tolist() == list(range(49, 75))
    concealed_indices = np.flatnonzero(detector.join_field(0, "is_concealed"))
    assert concealed_indices.tolist() == list(range(23 * RATE, 23 * RATE + 960))
    samples, is_speech = (detector.join_field(0, name) for name in ("samples", "is_speech"))
    assert not samples[50:75].any()
    assert not is_speech[50:75].any()
    assert is_speech[75:].mean() > 0.8
    np.testing.assert_allclose(samples[76:].ravel(), load_channel(capture)[76 * 3200 :], atol=1e-4)

    reply_samples = detector.join_field(1, "samples").ravel()
    np.testing.assert_array_equal(reply_samples[65_600:193_600], load_channel(capture, channel=1))
    assert np.flatnonzero(~detector.join_field(1, "is_unsent")).tolist() == list(range(21, 60))


def test_detector_on_capture_is_created_for_each_call(create_session, detectors):
    packets, other = packetize(make_speech(2)), ("192.0.2.3", 6000)
    items = [make_invite("first", CALLEE), make_invite("second", other), *packets]
    items += shift_packets(packetize(make_speech(2), ends=(CALLER, other)), time=1)
    items += shift_packets(packets, time=7200, ssrc=1)
    verdict = analyze_source(create_session(), build_capture(items))
    assert [channel.rtp.call for channel in verdict.channels] == [0, 1, 0]
    first, second = detectors
    first.assert_aligned_rounds([0, 2])
    frame_indices = first.join_field(2, "frame_indices")
    assert frame_indices[~first.join_field(2, "is_unsent")].tolist() == list(range(36_000, 36_010))
    assert len(frame_indices) <= 120  # not the two hours between the streams
    assert second.join_field(1, "frame_indices").tolist() == list(range(5, 15))


def test_detector_on_encrypted_stream_receives_no_frames(create_session, detectors):
    items = [make_invite("c", CALLEE, "RTP/SAVP 0"), *packetize(make_speech(2))]
    assert analyze_source(create_session(), build_capture(items)).status == "encrypted"
    assert detectors[0].batches == []


def test_session_with_stalled_stream_does_not_buffer_other_stream(create_session):
    class SpeechCounter:
        frame_count = 0

        def process_frames(self, batch):
            if batch.channel_index == 1:
                self.frame_count += batch.is_speech.sum()

        def get_findings(self, provisional_batches=()):
            return []

    peak_bytes = []
    reply = shift_packets(packetize(make_speech(3), ends=(CALLEE, CALLER)), time=0.2)
    for minutes in (3, 9):
        capture = build_capture([*packetize(make_speech(60 * minutes)), *reply])
        counter = SpeechCounter()
        session = create_session(factory=lambda counter=counter: counter)
        with open_source(capture) as audio:
            tracemalloc.start()
            session.process_source(audio)
            peak_bytes.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        assert counter.frame_count == round(session.finalize().channels[1].speech_s * 5) > 10
    assert peak_bytes[1] < 1.3 * peak_bytes[0]
