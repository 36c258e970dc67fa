"""The detectors' results do not depend on how or when the audio arrives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callgrade.analysis.detectors.bank import DetectorBank
from callgrade.analysis.detectors.base import FrameBatch
from callgrade.analysis.detectors.evidence import find_evidence_runs
from tests.helpers.conversations import (
    assert_edges,
    find_loudest_time_s,
    list_findings,
    make_conversation,
    make_echo,
    slice_seconds,
)
from tests.helpers.signals import (
    RATE,
    make_silence,
    make_speech,
    make_tone,
    make_white_noise,
)


@pytest.fixture(scope="module")
def faulty_call():
    call = make_conversation(10)
    call[1] += make_echo(call[0], 220, -14)
    call[1, 30 * RATE :: RATE // 3] += 0.4
    start_s = find_loudest_time_s(call[0], 21, 22)
    call[0, slice_seconds(start_s, start_s + 1)] = 0
    return call


@pytest.mark.parametrize("chunk_samples", [1_111, 16_000, 400_000])
def test_live_session_in_any_chunks_gives_findings_of_classify(
    classifier, faulty_call, chunk_samples
):
    expected = classifier.classify(faulty_call, RATE)
    assert {("echo", 1), ("clicks", 1), ("dropout", 0)} <= set(list_findings(expected))
    session = classifier.create_session(RATE, 2)
    for index, start in enumerate(range(0, faulty_call.shape[1], chunk_samples)):
        session.process_chunk(faulty_call[:, start : start + chunk_samples])
        if index % (100_000 // chunk_samples + 1) == 0:
            session.get_verdict()
    for verdict in (session.get_verdict(), session.finalize()):
        assert list_findings(verdict) == list_findings(expected)
        for finding, expected_finding in zip(verdict.findings, expected.findings, strict=True):
            assert finding.intervals == expected_finding.intervals
            assert finding.measurements == expected_finding.measurements


def test_bank_with_skipped_time_reports_intervals_on_clock_of_batches():
    bank = DetectorBank()
    frames = np.concatenate([make_white_noise(6, -70), make_white_noise(4, -15)]).reshape(50, -1)
    flags = np.zeros(25, bool)
    for first_frame, samples in ((10**9, frames[:25]), (2 * 10**9, frames[25:])):
        bank.process_frames(FrameBatch(0, np.arange(25) + first_frame, samples, flags, flags, None))
    (finding,) = bank.get_findings()
    assert_edges(finding, 4e8 + 1, 4e8 + 5, 0.01)


@given(st.lists(st.integers(-5, 5)), st.integers(1, 12))
def test_find_evidence_runs_on_any_scores_returns_ordered_runs_with_enough_evidence(
    scores, min_evidence
):
    runs = find_evidence_runs(scores, min_evidence)
    edges = [edge for run in runs for edge in run]
    assert edges == sorted(edges)
    assert all(sum(scores[start:stop]) >= min_evidence for start, stop in runs)
    sums = [sum(scores[start:stop]) for stop in range(len(scores) + 1) for start in range(stop)]
    assert bool(runs) == (max(sums, default=0) >= min_evidence)


@settings(max_examples=40, deadline=None)
@given(st.integers(0, 2**32 - 1), st.integers(1, 3), st.lists(st.integers(1, 100), max_size=4))
@pytest.mark.filterwarnings("error")
def test_bank_on_arbitrary_frames_returns_finite_findings_inside_call(seed, channel_count, sizes):
    rng, bank, frame_count = np.random.default_rng(seed), DetectorBank(), 0
    sounds = [
        make_silence(20),
        make_silence(20) + 1,
        make_speech(20),
        make_white_noise(20, -8),
        make_tone(20, 100),
    ]
    for size in sizes:
        for channel in range(channel_count):
            sound = sounds[rng.integers(len(sounds))] * rng.choice([1e-5, 1, 8]).astype(np.float32)
            samples = np.roll(sound, rng.integers(4_000)).reshape(100, -1)[:size]
            is_speech, is_unsent = rng.random((2, size)) < [[rng.choice([0, 0.5, 1])], [0]]
            indices = np.arange(size) + frame_count
            bank.process_frames(FrameBatch(channel, indices, samples, is_speech, is_unsent, None))
        frame_count += size
    for finding in bank.get_findings():
        assert 0.6 <= finding.confidence <= 1
        assert np.isfinite(list(finding.measurements.values())).all()
        assert finding.intervals
        assert all(
            0 <= part.start_s < part.end_s <= frame_count / 5 + 0.02 for part in finding.intervals
        )
