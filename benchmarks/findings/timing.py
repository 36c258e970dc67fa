"""Times verdicts with and without the detectors: process CPU time, interleaved, minima."""

import io
import time
from collections.abc import Sequence
from unittest.mock import patch

import numpy as np
import soundfile
import soxr
from benchmarks.findings.dataset import SAMPLE_RATE, Leg
from benchmarks.findings.signal_path import find_active_samples
from benchmarks.findings.tables import print_table

import callgrade.classifier
from callgrade.audio.types import Samples

CALL_COUNT = 12
REPEAT_COUNT = 7


def _encode_wav(samples: Samples, sample_rate: int) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, samples.T, sample_rate, "PCM_16", format="WAV")
    return file.getvalue()


def _make_clip(leg: Leg) -> bytes:
    """Returns 10 s of the leg's speech, without its long pauses, at 16 kHz."""
    samples = leg.read_samples()
    frames = samples[: len(samples) // 1600 * 1600].reshape(-1, 1600)
    has_speech = find_active_samples(frames.ravel()).reshape(frames.shape).any(axis=1)
    speech = np.resize(frames[has_speech], 10 * SAMPLE_RATE)
    return _encode_wav(soxr.resample(speech, SAMPLE_RATE, 16_000), 16_000)


def _measure_added_time(name: str, files: Sequence[bytes]) -> list[object]:
    classifier = callgrade.classifier.Classifier()
    times_s = np.zeros((REPEAT_COUNT, 2, len(files)))
    for repeat, setting, index in np.ndindex(times_s.shape):
        factories = callgrade.classifier.DETECTOR_FACTORIES if setting else ()
        with patch.object(callgrade.classifier, "DETECTOR_FACTORIES", factories):
            start_s = time.process_time()
            classifier.classify(files[index])
            times_s[repeat, setting, index] = time.process_time() - start_s
    without_ms, with_ms = 1000 * times_s.min(axis=0).mean(axis=1)
    return [name, f"{without_ms:.1f}", f"{with_ms:.1f}", f"{with_ms / without_ms - 1:.0%}"]


def report_timing(legs: Sequence[Leg]) -> None:
    """Prints the time from WAV bytes to a verdict."""
    paired_legs = [leg for leg in legs if leg.other_path][:CALL_COUNT]
    inputs = {
        "Two-leg call, 8 kHz": [_encode_wav(leg.read_call(), SAMPLE_RATE) for leg in paired_legs],
        "10 s of speech, 16 kHz": [_make_clip(leg) for leg in paired_legs],
    }
    rows = (_measure_added_time(name, files) for name, files in inputs.items())
    print_table("Time", ["Input", "Without detectors (ms)", "With (ms)", "Added"], rows)
