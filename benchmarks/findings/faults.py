"""Adds one fault to channel 0 of a real call, with a randomly drawn method and severity.

Each function states the range in which a listener is assumed to notice the fault, and also draws
milder severities. The ranges come from the definitions of the faults, not from listening tests.
"""

import io
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import soundfile
import soxr
from benchmarks.findings.dataset import SAMPLE_RATE
from benchmarks.findings.signal_path import (
    apply_filter,
    apply_room,
    convert_db_to_gain,
    find_active_samples,
    measure_level_dbfs,
    scale_to_rms,
)
from numpy.random import Generator
from scipy import ndimage, signal

from callgrade.audio.types import Flags, Samples

MIN_AFFECTED_SPEECH_S = 3.0


class UnsuitableCallError(Exception):
    """The call has too little speech for the fault to be added."""


@dataclass(frozen=True)
class FaultyCall:
    """A call with a fault on channel 0.

    Attributes:
        samples: [channel, sample], before the final codec.
        is_affected: For each sample, whether the fault is present. Its first and last true values
            are the expected edges.
        is_noticeable: Whether the severity is in the stated range.
        variant: The method by which the fault was made.
        parameters: The drawn severity.
    """

    samples: Samples
    is_affected: Flags
    is_noticeable: bool
    variant: str
    parameters: dict[str, float] = field(default_factory=dict)


def _draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _draw_span(is_active: Flags, rng: Generator) -> Flags:
    """Returns the whole call or, half of the time, 10 to 30 s of it with enough speech."""
    is_whole_call = rng.random() < 0.5
    for _ in range(50):
        start = rng.integers(len(is_active))
        in_span = np.full(len(is_active), is_whole_call)
        in_span[start : start + int(rng.uniform(10, 30) * SAMPLE_RATE)] = True
        if (in_span & is_active).sum() >= MIN_AFFECTED_SPEECH_S * SAMPLE_RATE:
            return in_span
    raise UnsuitableCallError


def _replace_leg(call: Samples, leg: Samples, in_span: Flags | None = None) -> Samples:
    """Returns `call` with `leg` as channel 0, cross-faded over 10 ms at the edges of `in_span`."""
    weight = 1 if in_span is None else ndimage.uniform_filter1d(in_span.astype(float), 80)
    return np.stack([weight * leg + (1 - weight) * call[0], call[1]])


def _make_echo(
    source: Samples, delay_s: float, level_db: float, variant: str, rng: Generator
) -> Samples:
    """Returns a delayed copy of `source` whose power is `level_db` relative to it."""
    echo = source
    if variant == "line":
        echo = apply_filter(source, int(rng.integers(1, 4)), (300, 3400), "bandpass")
    elif variant == "room":
        ceiling = source.std() * rng.uniform(4, 20)
        loudspeaker = apply_filter(ceiling * np.tanh(source / ceiling), 2, 350, "highpass")
        echo = apply_room(loudspeaker, rng.uniform(0.15, 0.6), rng.uniform(-3, 10), rng)
    elif variant == "drift":
        ratio = 1 + rng.choice([-1, 1]) * rng.uniform(20e-6, 150e-6)
        echo = np.pad(soxr.resample(source, SAMPLE_RATE, SAMPLE_RATE * ratio), (0, SAMPLE_RATE))
    echo = np.pad(echo, (round(delay_s * SAMPLE_RATE), 0))[: len(source)]
    return echo * (convert_db_to_gain(level_db) * source.std() / echo.std())


def add_echo(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: 30 dB below the source or louder. The delay is 50 to 900 ms."""
    variant = rng.choice(["plain", "line", "room", "drift", "double_talk"])
    delay_s, level_db = _draw_log_uniform(rng, 0.05, 0.9), rng.uniform(-38, -5)
    is_active = find_active_samples(call[1])
    near = call[0]
    if variant == "double_talk":  # shift the near leg to where it overlaps the far one most
        overlap = signal.correlate(is_active[::80] * 1.0, find_active_samples(near)[::80] * 1.0)
        near = np.roll(near, 80 * (overlap.argmax() - len(overlap) // 2))
    in_span = _draw_span(is_active, rng)
    echo = _make_echo(call[1], delay_s, level_db, variant, rng)
    delay = round(delay_s * SAMPLE_RATE)
    is_affected = np.pad(is_active, (delay, 0))[:-delay] & in_span
    parameters = {"delay_ms": 1000 * delay_s, "level_db": level_db}
    samples = _replace_leg(call, near + echo * in_span)
    return FaultyCall(samples, is_affected, level_db >= -30, variant, parameters)


def add_mono_echo(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: 20 dB below the talker or louder. The delay is 80 to 700 ms."""
    variant = rng.choice(["plain", "line", "room", "drift"])
    delay_s, level_db = _draw_log_uniform(rng, 0.08, 0.7), rng.uniform(-26, -5)
    is_active = find_active_samples(call[0])
    in_span = _draw_span(is_active, rng)
    mix = call.sum(axis=0) + _make_echo(call[0], delay_s, level_db, variant, rng) * in_span
    parameters = {"delay_ms": 1000 * delay_s, "level_db": level_db}
    return FaultyCall(mix[None] * 0.7, is_active & in_span, level_db >= -20, variant, parameters)


def _make_dead_signal(sample_count: int, variant: str, rng: Generator) -> Samples:
    if variant == "faint_noise":
        return scale_to_rms(rng.standard_normal(sample_count), rng.uniform(-90, -72))
    return np.zeros(sample_count)


def _add_line_noise(leg: Samples, rng: Generator) -> Samples:
    """Gives half of the legs a continuous noise floor; many in the data set are gated."""
    floor = scale_to_rms(rng.standard_normal(len(leg)), rng.uniform(-68, -56))
    return leg + floor if rng.random() < 0.5 else leg


def add_dropout(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: 0.3 to 6 s that start inside a word and remove 0.2 s of speech or more."""
    variant = rng.choice(["zeros", "faint_noise", "fade"])
    duration_s = _draw_log_uniform(rng, 0.32, 6)
    length = int(duration_s * SAMPLE_RATE)
    is_active = find_active_samples(call[0])
    starts = np.flatnonzero(is_active[: -length - SAMPLE_RATE])
    if not len(starts):
        raise UnsuitableCallError
    start = rng.choice(starts)
    gain = np.ones(len(is_active))
    fade_length = int(rng.uniform(0.005, 0.06) * SAMPLE_RATE) if variant == "fade" else 0
    gain[start : start + fade_length] = np.linspace(1, 0, fade_length)
    gain[start + fade_length : start + fade_length + length] = 0
    is_affected = gain == 0
    dead = _make_dead_signal(len(gain), variant, rng)
    leg = _add_line_noise(call[0], rng) * gain + dead * is_affected
    is_noticeable = (is_active & is_affected).sum() >= 0.2 * SAMPLE_RATE
    parameters = {"duration_s": duration_s}
    return FaultyCall(_replace_leg(call, leg), is_affected, is_noticeable, variant, parameters)


def add_one_way_audio(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: the other leg speaks for 3 s or more, and 15 s or more of the call remain."""
    variant = rng.choice(["dead", "mid_call", "echo_only"])
    sample_count = call.shape[1]
    leg = _make_dead_signal(sample_count, rng.choice(["zeros", "faint_noise"]), rng)
    start = int(rng.uniform(0.2, 0.7) * sample_count) if variant == "mid_call" else 0
    leg[:start] = _add_line_noise(call[0], rng)[:start]
    if variant == "echo_only":
        path = rng.choice(["plain", "line", "room", "drift"])
        echo = _make_echo(call[1], rng.uniform(0.05, 0.6), rng.uniform(-30, -6), path, rng)
        leg = _add_line_noise(leg + echo, rng)
    is_affected = np.arange(sample_count) >= start
    other_speech_s = (find_active_samples(call[1]) & is_affected).sum() / SAMPLE_RATE
    duration_s = (sample_count - start) / SAMPLE_RATE
    is_noticeable = other_speech_s >= MIN_AFFECTED_SPEECH_S and duration_s >= 15
    parameters = {"duration_s": duration_s, "other_speech_s": other_speech_s}
    return FaultyCall(_replace_leg(call, leg), is_affected, is_noticeable, variant, parameters)


def add_clipping(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: 5% or more of the samples of speech exceed the ceiling."""
    variant = rng.choice(["hard", "asymmetric", "soft", "oversampled", "ac_coupled"])
    fraction = _draw_log_uniform(rng, 0.02, 0.6)
    is_active = find_active_samples(call[0])
    in_span = _draw_span(is_active, rng)
    driven = call[0] / np.quantile(np.abs(call[0][is_active & in_span]), 1 - fraction)
    if variant == "soft":
        leg = driven / (1 + np.abs(driven) ** 4) ** 0.25
    elif variant == "oversampled":
        clipped = soxr.resample(driven, SAMPLE_RATE, 48_000).clip(-1, 1)
        leg = soxr.resample(clipped, 48_000, SAMPLE_RATE)[: len(driven)]
    else:
        leg = driven.clip(-1, rng.uniform(0.6, 1.5) if variant == "asymmetric" else 1)
    if variant == "ac_coupled":
        leg = apply_filter(leg, 1, rng.uniform(20, 100), "highpass")
    samples = _replace_leg(call, leg * convert_db_to_gain(rng.uniform(-22, -3)), in_span)
    is_over = ndimage.uniform_filter1d((np.abs(driven) > 1) * 1.0, SAMPLE_RATE // 10) > 0.02
    is_affected = in_span & is_active & is_over
    return FaultyCall(samples, is_affected, fraction >= 0.05, variant, {"fraction": fraction})


def add_hum(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: 28 dB below the speech or louder, and at least -52 dBFS."""
    variant = rng.choice(["harmonics", "odd", "rectified", "buzz", "telephone_band"])
    frequency_hz = rng.choice([50, 60]) + rng.uniform(-0.15, 0.15)
    level_db = rng.uniform(-36, -3)
    harmonics = {
        "odd": np.arange(1, rng.integers(4, 20), 2),
        "rectified": np.arange(2, rng.integers(5, 20), 2),
        "harmonics": np.arange(1, rng.integers(3, 12)),
    }.get(variant, np.arange(1, 40))
    slope = rng.uniform(0, 0.7) if variant == "buzz" else rng.uniform(0.5, 2)
    coefficients = np.zeros(2049, complex)
    coefficients[harmonics] = harmonics**-slope * np.exp(
        rng.normal(0, 0.3, len(harmonics)) + 2j * np.pi * rng.random(len(harmonics))
    )
    phase = np.arange(call.shape[1]) * (4096 * frequency_hz / SAMPLE_RATE)
    hum = np.interp(phase % 4096, np.arange(4096), np.fft.irfft(coefficients))
    if variant == "telephone_band":
        hum = apply_filter(hum, 4, (300, 3400), "bandpass")
    in_span = _draw_span(find_active_samples(call[0]), rng)
    level_dbfs = measure_level_dbfs(call[0]) + level_db
    samples = _replace_leg(call, call[0] + scale_to_rms(hum, level_dbfs), in_span)
    parameters = {"frequency_hz": frequency_hz, "level_db": level_db, "level_dbfs": level_dbfs}
    return FaultyCall(samples, in_span, level_db >= -28 and level_dbfs >= -52, variant, parameters)


def add_clicks(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: one or more each second, with peaks no more than 6 dB below the speech level."""
    variant = rng.choice(["impulse", "pulse", "burst", "ringing", "periodic"])
    rate_per_s, peak_db = _draw_log_uniform(rng, 0.6, 30), rng.uniform(-12, 18)
    in_span = _draw_span(find_active_samples(call[0]), rng)
    positions = np.flatnonzero(rng.random(len(in_span)) < rate_per_s / SAMPLE_RATE)
    if variant == "periodic":
        positions = np.arange(0, len(in_span), round(SAMPLE_RATE / rate_per_s))
    positions = positions[in_span[positions] & (positions < len(in_span) - 40)]
    clicks = np.zeros(len(in_span))
    width, decay = rng.integers(2, 9), np.exp(-np.arange(40) / rng.uniform(2, 10))
    ringing = decay * np.cos(np.arange(40) * rng.uniform(0.6, 2.5))
    for position in positions:
        shapes = {"pulse": np.ones(width), "burst": decay * rng.standard_normal(40)}
        shape = ringing if variant == "ringing" else shapes.get(variant, np.ones(1))
        gain = 1 if variant == "periodic" else rng.choice([-1, 1]) * rng.uniform(0.5, 1.5)
        clicks[position : position + len(shape)] += gain * shape / np.abs(shape).max()
    leg = call[0] + clicks * convert_db_to_gain(measure_level_dbfs(call[0]) + peak_db)
    is_noticeable = len(positions) >= in_span.sum() / SAMPLE_RATE and peak_db >= -6
    parameters = {"rate_per_s": rate_per_s, "peak_db": peak_db}
    return FaultyCall(_replace_leg(call, leg), clicks != 0, is_noticeable, variant, parameters)


def _filter_leg(
    call: Samples, kind: str, cutoff_hz: float, is_noticeable: bool, rng: Generator
) -> FaultyCall:
    order = int(rng.choice([3, 4, 6, 8]))
    leg = apply_filter(call[0], order, cutoff_hz, kind)
    if rng.random() < 0.5:  # automatic gain control restores the level
        leg *= min(call[0].std() / leg.std(), 0.9 / np.abs(leg).max())
    is_active = find_active_samples(call[0])
    in_span = _draw_span(is_active, rng)
    samples = _replace_leg(call, _add_line_noise(leg, rng), in_span)
    parameters = {"cutoff_hz": cutoff_hz}
    return FaultyCall(samples, is_active & in_span, is_noticeable, f"order_{order}", parameters)


def add_low_pass(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: a cutoff of 1,200 Hz or lower, at 18 to 48 dB per octave."""
    cutoff_hz = _draw_log_uniform(rng, 450, 1800)
    return _filter_leg(call, "lowpass", cutoff_hz, cutoff_hz <= 1200, rng)


def add_high_pass(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: a cutoff of 1,000 Hz or higher, at 18 to 48 dB per octave."""
    cutoff_hz = _draw_log_uniform(rng, 700, 2200)
    return _filter_leg(call, "highpass", cutoff_hz, cutoff_hz >= 1000, rng)


def _decode_bytes(data: bytes, subtype: str) -> Samples:
    file = io.BytesIO(data)
    with soundfile.SoundFile(file, "r", SAMPLE_RATE, 1, subtype, format="RAW") as decoder:
        return decoder.read(decoder.frames)


def add_static(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: -28 dBFS or louder, for 2 s up to the whole call."""
    variant = rng.choice(["white", "colored", "wrong_key", "byte_swap", "wrong_law", "unsigned"])
    sample_count = call.shape[1]
    level_dbfs = rng.uniform(-32, -8)
    live_leg = call[0] + scale_to_rms(rng.standard_normal(sample_count), -62)
    if variant == "wrong_key":
        noise = _decode_bytes(rng.bytes(sample_count), rng.choice(["ULAW", "ALAW"]))
    elif variant == "byte_swap":
        noise = (live_leg.clip(-1, 0.999) * 32768).astype(np.int16).byteswap() / 32768
    elif variant in ("wrong_law", "unsigned"):
        file = io.BytesIO()
        soundfile.write(file, live_leg.clip(-1, 1), SAMPLE_RATE, "ULAW", format="RAW")
        noise = _decode_bytes(file.getvalue(), "ALAW" if variant == "wrong_law" else "PCM_U8")
    else:
        noise = rng.standard_normal(sample_count)
        if variant == "colored":
            noise = signal.lfilter([1], [1, -rng.uniform(0.3, 0.9)], noise)
            noise = apply_filter(noise, 2, (200, 3400), "bandpass")
    in_span = np.full(sample_count, rng.random() < 0.4)
    length = min(int(_draw_log_uniform(rng, 2, 30) * SAMPLE_RATE), sample_count - 1)
    start = rng.integers(sample_count - length)
    in_span[start : start + length] = True
    samples = _replace_leg(call, scale_to_rms(noise, level_dbfs), in_span)
    return FaultyCall(samples, in_span, level_dbfs >= -28, variant, {"level_dbfs": level_dbfs})


def add_background_noise(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: an SNR of 15 dB or lower."""
    variant, snr_db = rng.choice(["steady", "modulated", "babble"]), rng.uniform(3, 20)
    noise = signal.lfilter([1], [1, -rng.uniform(0, 0.95)], rng.standard_normal(call.shape[1]))
    if variant == "modulated":
        noise *= 1 + 0.6 * np.sin(np.arange(len(noise)) * rng.uniform(1, 20) / SAMPLE_RATE)
    elif variant == "babble":
        speech = call[1][find_active_samples(call[1], 25)][::-1]
        voices = [soxr.resample(speech, 1, rng.uniform(0.8, 1.25)) for _ in range(6)]
        noise = sum(np.resize(np.roll(voice, rng.integers(8_000)), len(noise)) for voice in voices)
    is_active = find_active_samples(call[0])
    in_span = _draw_span(is_active, rng)
    leg = call[0] + scale_to_rms(noise, measure_level_dbfs(call[0]) - snr_db)
    samples = _replace_leg(call, leg, in_span)
    return FaultyCall(samples, is_active & in_span, snr_db <= 15, variant, {"snr_db": snr_db})


def add_reverberation(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: an RT60 of 0.5 s or more, with a direct path no stronger than the tail."""
    rt60_s = rng.uniform(0.35, 1.3)
    is_active = find_active_samples(call[0])
    in_span = _draw_span(is_active, rng)
    samples = _replace_leg(call, apply_room(call[0], rt60_s, rng.uniform(-10, 0), rng), in_span)
    return FaultyCall(samples, is_active & in_span, rt60_s >= 0.5, "room", {"rt60_s": rt60_s})


def add_speech_distortion(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: 10% or more of 20 ms packets muted or replaced by the previous one."""
    variant, fraction = rng.choice(["muted", "repeated"]), rng.uniform(0.05, 0.3)
    is_lost = np.repeat(rng.random(call.shape[1] // 160 + 1) < fraction, 160)[: call.shape[1]]
    leg = np.where(is_lost, np.roll(call[0], 160) if variant == "repeated" else 0, call[0])
    is_active = find_active_samples(call[0])
    in_span = _draw_span(is_active, rng)
    samples, parameters = _replace_leg(call, leg, in_span), {"fraction": fraction}
    return FaultyCall(samples, is_active & in_span, fraction >= 0.1, variant, parameters)


def add_low_volume(call: Samples, rng: Generator) -> FaultyCall:
    """Noticeable: an active speech level of -40 dBFS or lower."""
    level_dbfs = rng.uniform(-55, -36)
    is_active = find_active_samples(call[0])
    in_span = _draw_span(is_active, rng)
    leg = call[0] * convert_db_to_gain(level_dbfs - measure_level_dbfs(call[0][in_span]))
    samples, parameters = _replace_leg(call, leg, in_span), {"level_dbfs": level_dbfs}
    variant = "whole_call" if in_span.all() else "mid_call"
    return FaultyCall(samples, is_active & in_span, level_dbfs <= -40, variant, parameters)


FAULTS: dict[str, tuple[str, Callable[[Samples, Generator], FaultyCall]]] = {
    "echo": ("echo", add_echo),
    "mono_echo": ("echo", add_mono_echo),
    "dropout": ("dropout", add_dropout),
    "one_way_audio": ("one_way_audio", add_one_way_audio),
    "clipping": ("clipping", add_clipping),
    "hum": ("hum", add_hum),
    "clicks": ("clicks", add_clicks),
    "low_pass": ("muffled", add_low_pass),
    "high_pass": ("muffled", add_high_pass),
    "static": ("static", add_static),
    "background_noise": ("background_noise", add_background_noise),
    "reverberation": ("reverberation", add_reverberation),
    "speech_distortion": ("speech_distortion", add_speech_distortion),
    "low_volume": ("low_volume", add_low_volume),
}
"""For each fault's name, the expected finding type and the function that adds it."""
