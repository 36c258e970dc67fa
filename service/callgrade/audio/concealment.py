"""Packet loss concealment: the audio that a receiver substitutes for lost packets."""

import numpy as np

from callgrade.audio.intervals import find_true_intervals
from callgrade.audio.types import SAMPLE_RATE, Flags, Samples

_MIN_PITCH_PERIOD_MS = 5
_MAX_PITCH_PERIOD_MS = 15
_CORRELATION_WINDOW_MS = 20
_CROSSFADE_MS = 4
_FADE_START_MS = 10
_FADE_END_MS = 60


def repeat_pitch(samples: Samples, is_lost: Flags, sample_rate: int = SAMPLE_RATE) -> Samples:
    """Returns a copy of `samples` with the lost ones concealed, after ITU-T G.711 appendix I.

    The last pitch period is repeated, fades from 10 ms to silence at 60 ms, and is crossfaded
    into the first packet that arrives.

    Args:
        samples: [sample].
        is_lost: [sample].
        sample_rate: In Hz, a multiple of 1,000.
    """
    output = np.where(is_lost, np.float32(0), samples)
    samples_per_ms = sample_rate // 1000
    history_samples = (_CORRELATION_WINDOW_MS + _MAX_PITCH_PERIOD_MS) * samples_per_ms
    fade_bounds = [_FADE_START_MS * samples_per_ms, _FADE_END_MS * samples_per_ms]
    for start, stop in find_true_intervals(is_lost):
        if start < history_samples:
            continue
        period = _estimate_pitch_period(output[start - history_samples : start], samples_per_ms)
        cycle = output[start - period : start].copy()
        # Crossfade the cycle's end into the samples before its start, so that it loops smoothly.
        ramp = np.linspace(0, 1, period // 4, dtype=np.float32)
        before_cycle = output[start - period - len(ramp) : start - period]
        cycle[-len(ramp) :] += ramp * (before_cycle - cycle[-len(ramp) :])
        output[start - len(ramp) : start] = cycle[-len(ramp) :]

        crossfade_samples = min(_CROSSFADE_MS * samples_per_ms, len(output) - stop)
        substitute = np.resize(cycle, stop - start + crossfade_samples)
        substitute *= np.interp(np.arange(len(substitute)), fade_bounds, [1, 0])
        output[start:stop] = substitute[: stop - start]
        resumed = output[stop : stop + crossfade_samples]
        weights = np.linspace(1, 0, crossfade_samples, dtype=np.float32)
        resumed += weights * (substitute[stop - start :] - resumed)
    return output


def _estimate_pitch_period(history: Samples, samples_per_ms: int) -> int:
    """Returns the lag in samples with the highest normalized autocorrelation."""
    earlier = history[: -_MIN_PITCH_PERIOD_MS * samples_per_ms]
    latest = history[-_CORRELATION_WINDOW_MS * samples_per_ms :]
    correlation = np.correlate(earlier, latest)
    energy = np.correlate(earlier**2, np.ones_like(latest))
    best_index = int(np.argmax(correlation / np.sqrt(energy + 1e-12)))
    return _MAX_PITCH_PERIOD_MS * samples_per_ms - best_index


def build_lost_opus_packet(previous_packet: bytes) -> bytes:
    """Returns a packet with one empty frame, which makes Opus conceal (RFC 6716, 3.2.1)."""
    return bytes([previous_packet[0] & 0xFC])
