"""Builds two-leg calls from the bundled synthetic speech, and inspects their findings."""

import numpy as np
import pytest
import soxr

from tests.helpers.signals import RATE, make_silence, make_speech, make_white_noise

TURN_S = 5
NOISE_FLOOR_DBFS = -66


def make_turn(seconds, voice, start=0):
    """Returns speech that fades out over 0.25 s, so that its end is not a cut."""
    speech = make_speech(seconds, voice, start=start)
    speech[-RATE // 4 :] *= np.geomspace(1, 1e-3, RATE // 4, dtype=np.float32)
    return speech


def make_conversation(turn_count=8, has_noise_floor=True):
    """Returns [2, sample]. The legs alternate turns of 5 s, each ending in a pause of 0.5 s."""
    legs = np.zeros((2, turn_count * TURN_S * RATE), np.float32)
    for turn in range(turn_count):
        speech = make_turn(TURN_S - 0.5, ("ljspeech", "john")[turn % 2], start=2.5 * turn)
        legs[turn % 2, turn * TURN_S * RATE :][: len(speech)] = speech
    if has_noise_floor:
        legs += [make_white_noise(turn_count * TURN_S, NOISE_FLOOR_DBFS, seed) for seed in (1, 2)]
    return legs


def make_echo(samples, delay_ms, level_db):
    delayed = np.concatenate([make_silence(delay_ms / 1000), samples])[: len(samples)]
    return delayed * np.float32(10 ** (level_db / 20))


def apply_band_pass(samples, low_hz, high_hz, order=6):
    """Applies the magnitude response of a Butterworth filter."""
    frequencies = np.fft.rfftfreq(len(samples), 1 / RATE) + 1e-3
    power_loss = (1 + (low_hz / frequencies) ** (2 * order)) * (
        1 + (frequencies / high_hz) ** (2 * order)
    )
    return np.fft.irfft(np.fft.rfft(samples) / np.sqrt(power_loss), len(samples)).astype(np.float32)


def change_speed(samples, factor):
    return np.resize(soxr.resample(samples, RATE * factor, RATE), len(samples))


def slice_seconds(start_s, end_s):
    return slice(round(start_s * RATE), round(end_s * RATE))


def find_loudest_time_s(samples, start_s, end_s):
    """Returns the centre of the loudest 50 ms between two times, which is inside a vowel."""
    power = np.convolve(samples[slice_seconds(start_s, end_s)] ** 2, np.ones(RATE // 20), "same")
    return start_s + int(power.argmax()) / RATE


def list_findings(verdict):
    return [(finding.type, finding.channel) for finding in verdict.findings]


def get_finding(verdict, finding_type, channel):
    matches = [
        item for item in verdict.findings if (item.type, item.channel) == (finding_type, channel)
    ]
    assert len(matches) == 1, list_findings(verdict)
    return matches[0]


def assert_edges(finding, start_s, end_s, tolerance_s=1):
    edges_s = (finding.intervals[0].start_s, finding.intervals[-1].end_s)
    assert edges_s == pytest.approx((start_s, end_s), abs=tolerance_s)


def make_melody(seconds, level_dbfs, seed=0):
    """Returns two voices of decaying notes from one scale, which stand for hold music."""
    rng = np.random.default_rng(seed)
    melody = np.zeros(seconds * RATE)
    beat_samples = int(rng.uniform(0.2, 0.45) * RATE)
    for base_hz, note_samples in ((131, 2 * beat_samples), (392, beat_samples)):
        time_s = np.arange(note_samples) / RATE
        envelope = np.exp(-3 * time_s) * np.minimum(time_s, time_s[::-1]).clip(max=0.01)
        for start in range(0, len(melody), note_samples):
            frequency_hz = base_hz * 2 ** (rng.choice([0, 2, 4, 7, 9]) / 12)
            note = sum(np.sin(2 * np.pi * frequency_hz * k * time_s) / k**1.5 for k in range(1, 6))
            melody[start : start + note_samples] += (note * envelope)[: len(melody) - start]
    return (melody * 10 ** (level_dbfs / 20) / melody.std()).astype(np.float32)
