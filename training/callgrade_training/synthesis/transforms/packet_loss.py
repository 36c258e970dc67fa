"""Simulates packet loss and its concealment."""

import numpy as np
from scipy import fft, ndimage

from callgrade.audio.concealment import repeat_pitch
from callgrade.audio.intervals import find_true_intervals
from callgrade.audio.types import SAMPLE_RATE, Flags, Samples
from callgrade_training.synthesis import dsp
from callgrade_training.synthesis.dsp import SAMPLES_PER_MS
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.transforms.codecs import transcode_opus

CONCEALMENT_WEIGHTS = {
    "zeros": 2,
    "repeat": 1,
    "fade": 1,
    "noise": 1,
    "pitch": 2,
    "opus": 3,
    "prediction": 2.5,
}
DEFAULT_LOSS_RATE_RANGE = (0.05, 0.3)
LOSS_RATE_RANGES = {"pitch": (0.1, 0.35), "opus": (0.1, 0.35), "prediction": (0.18, 0.4)}
"""These methods conceal a low loss rate inaudibly, so they get higher rates."""
LOSS_INTERVAL_S = 3
"""Loss is sampled for intervals of at least this length, so that it is audible throughout."""
MAX_ATTEMPTS = 100
MAX_TRACE_ATTEMPTS = 10


def sample_gilbert_loss(
    sampler: ParameterSampler, packet_count: int, loss_rate: float, mean_burst_packets: float
) -> Flags:
    """Returns a loss flag for each packet, from Gilbert's two-state Markov model."""
    lost_lengths = sampler.rng.geometric(1 / mean_burst_packets, packet_count)
    burst_start_probability = min(loss_rate / (1 - loss_rate) / mean_burst_packets, 1)
    received_lengths = sampler.rng.geometric(burst_start_probability, packet_count)
    run_lengths = np.column_stack([received_lengths, lost_lengths]).ravel()
    run_count = np.searchsorted(np.cumsum(run_lengths), packet_count) + 1
    is_lost_run = np.arange(run_count) % 2 == 1
    return np.repeat(is_lost_run, run_lengths[:run_count])[:packet_count]


def sample_audible_loss(
    sampler: ParameterSampler,
    loss_traces: dict[str, Flags],
    is_active: Flags,
    packet_samples: int,
    loss_rate_range: tuple[float, float],
) -> Flags:
    """Returns a loss flag for each packet.

    Each interval is sampled again until its speech loses from 0.8 times the loss rate to 55%.

    Args:
        sampler: Samples and records the rate, the burst length and the trace.
        loss_traces: Recorded loss flags by name, which are sometimes used instead of the model.
        is_active: For each packet, whether it contains speech.
        packet_samples: The length of a packet.
        loss_rate_range: The minimum and maximum fraction of lost packets.
    """
    loss_rate = sampler.sample_uniform("loss_rate", *loss_rate_range)
    mean_burst_packets = sampler.sample_choice("mean_burst", [1, 1.5, 2, 3, 5])
    trace = None
    if loss_traces and sampler.rng.random() < 0.15:
        trace = loss_traces[sampler.sample_choice("trace", list(loss_traces))]

    interval_count = max(len(is_active) * packet_samples // SAMPLE_RATE // LOSS_INTERVAL_S, 1)
    interval_losses = []
    for is_speech in np.array_split(is_active, interval_count):
        speech_count = is_speech.sum()
        for attempt in range(MAX_ATTEMPTS):
            if trace is not None and attempt < MAX_TRACE_ATTEMPTS:
                shifted_trace = np.roll(trace, sampler.rng.integers(len(trace)))
                is_lost = np.resize(shifted_trace, len(is_speech))
            else:
                is_lost = sample_gilbert_loss(
                    sampler, len(is_speech), loss_rate, mean_burst_packets
                )
            if 0.8 * loss_rate * speech_count <= (is_lost & is_speech).sum() <= 0.55 * speech_count:
                break
        interval_losses.append(is_lost)
    return np.concatenate(interval_losses)


def apply_packet_loss(
    samples: Samples, is_active: Flags, loss_traces: dict[str, Flags], sampler: ParameterSampler
) -> Samples:
    """Drops an audible fraction of the packets, and conceals them by a random method.

    Args:
        samples: The input.
        is_active: For each sample, whether it is speech.
        loss_traces: Recorded loss flags by name; may be empty.
        sampler: Samples and records the parameters.
    """
    method = sampler.sample_choice("concealment", CONCEALMENT_WEIGHTS)
    if method == "opus":
        packet_ms = 20
    else:
        packet_ms = sampler.sample_choice("packet_ms", [10, 20, 20, 20, 30, 40])
    packet_samples = packet_ms * SAMPLES_PER_MS
    loss_rate_range = LOSS_RATE_RANGES.get(method, DEFAULT_LOSS_RATE_RANGE)
    is_packet_lost = sample_audible_loss(
        sampler, loss_traces, is_active[::packet_samples], packet_samples, loss_rate_range
    )
    if method == "opus":
        kbps = sampler.sample_choice("opus_kbps", [12, 16, 24, 32])
        return transcode_opus(samples, kbps, is_lost=is_packet_lost)
    is_lost = np.repeat(is_packet_lost, packet_samples)[: len(samples)]
    return _conceal_loss(samples, is_lost, packet_samples, method, sampler)


def _conceal_loss(
    samples: Samples, is_lost: Flags, packet_samples: int, method: str, sampler: ParameterSampler
) -> Samples:
    match method:
        case "pitch":
            return repeat_pitch(samples, is_lost)
        case "prediction":
            replacement = _simulate_neural_concealment(samples, is_lost, sampler)
        case "zeros":
            replacement = np.zeros_like(samples)
        case _:
            replacement = _extend_previous_packet(samples, is_lost, packet_samples, method, sampler)
    ramp_ms = sampler.sample_choice("ramp_ms", [0, 0, 0, 2, 5])
    received_gain = dsp.smooth_gate(~is_lost, ramp_ms * SAMPLES_PER_MS)
    return samples * received_gain + replacement * (1 - received_gain)


def _simulate_neural_concealment(
    samples: Samples, is_lost: Flags, sampler: ParameterSampler
) -> Samples:
    """Mixes the true signal with pitch repetition, then low-pass filters and attenuates it."""
    true_fraction = sampler.sample_uniform("predicted_share", 0.1, 0.9)
    estimate = true_fraction * samples + (1 - true_fraction) * repeat_pitch(samples, is_lost)
    sigma_samples = sampler.sample_uniform("dullness", 0.6, 3)
    filtered: Samples = ndimage.gaussian_filter1d(estimate, sigma_samples)
    return filtered * dsp.convert_db_to_gain(sampler.sample_uniform("predicted_db", -8, -1))


def _extend_previous_packet(
    samples: Samples, is_lost: Flags, packet_samples: int, method: str, sampler: ParameterSampler
) -> Samples:
    """Fills each loss gap from the packet before it; `method` is repeat, fade or noise."""
    replacement = np.zeros_like(samples)
    for start, stop in find_true_intervals(is_lost):
        source = samples[max(start - packet_samples, 0) : start]
        if method == "noise" and len(source):  # the same magnitude spectrum, with random phases
            n_fft = stop - start + len(source)
            magnitudes = np.abs(fft.rfft(source * np.hanning(len(source)), n_fft))
            noise = fft.irfft(magnitudes * np.exp(2j * np.pi * sampler.rng.random(len(magnitudes))))
            source = noise * dsp.compute_rms(source) / dsp.compute_rms(noise)
        replacement[start:stop] = np.resize(source, stop - start)
        if method != "repeat":
            replacement[start:stop] *= 0.5 ** (np.arange(stop - start) / packet_samples)
    return replacement
