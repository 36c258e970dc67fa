"""Simulates choppiness: single packets that are repeated, inserted, deleted or muted."""

import numpy as np

from callgrade.audio.types import SAMPLE_RATE, Flags, Samples
from callgrade_training.synthesis.dsp import SAMPLES_PER_MS
from callgrade_training.synthesis.parameter_sampler import ParameterSampler

EVENT_KINDS = ("repeat", "insert", "delete", "mute")
KIND_WEIGHTS = {"repeat": 2, "insert": 1, "delete": 3, "mute": 1, "mixed": 1}


def apply_choppiness(samples: Samples, is_active: Flags, sampler: ParameterSampler) -> Samples:
    """Alters 2.5 to 7 packets in each second of speech. The length of the result may differ.

    Args:
        samples: The input.
        is_active: For each sample, whether it is speech.
        sampler: Samples and records the kind, the packet length and the event rate.
    """
    kind = sampler.sample_choice("chop", KIND_WEIGHTS)
    packet_ms = sampler.sample_choice("packet_ms", [10, 20, 20, 20, 30, 32, 40])
    packet_samples = packet_ms * SAMPLES_PER_MS
    spacing_packets = SAMPLE_RATE / packet_samples / sampler.sample_uniform("events_per_s", 2.5, 7)

    # One event falls at a random position in each interval of `spacing_packets` speech packets.
    speech_indices = np.flatnonzero(is_active[packet_samples:-packet_samples:packet_samples]) + 1
    interval_starts = np.arange(0, max(len(speech_indices) - spacing_packets, 0), spacing_packets)
    positions = interval_starts + sampler.rng.uniform(0, spacing_packets, len(interval_starts))

    packets = np.split(samples, range(packet_samples, len(samples), packet_samples))
    for index in speech_indices[positions.astype(int)]:
        previous_packet = samples[(index - 1) * packet_samples : index * packet_samples]
        event_kind = sampler.sample_unrecorded(EVENT_KINDS) if kind == "mixed" else kind
        match event_kind:
            case "repeat":
                packets[index] = previous_packet
            case "insert":
                packets[index] = np.concatenate([previous_packet, packets[index]])
            case "delete":
                packets[index] = np.empty(0, samples.dtype)
            case "mute":
                packets[index] = np.zeros_like(packets[index])
    return np.concatenate(packets)
