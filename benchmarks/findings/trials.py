"""Draws seeded trials: a real call, one fault and a codec."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from benchmarks.findings.dataset import SAMPLE_RATE, Leg
from benchmarks.findings.faults import FAULTS, FaultyCall, UnsuitableCallError
from benchmarks.findings.signal_path import CODECS, apply_codec


@dataclass(frozen=True)
class Trial:
    """A call to classify, and the finding that it should get."""

    leg: Leg
    fault: FaultyCall
    codec: str
    channel: int
    start_s: float
    end_s: float


def generate_trials(legs: Sequence[Leg], fault_name: str, seed: int) -> Iterator[Trial]:
    """Yields trials without end. The faulty leg passes through a codec, onto a random channel."""
    paired_legs = [leg for leg in legs if leg.other_path]
    _, add_fault = FAULTS[fault_name]
    for index in count():
        rng = np.random.default_rng([seed, zlib.crc32(fault_name.encode()), index])
        leg = paired_legs[rng.integers(len(paired_legs))]
        try:
            fault = add_fault(leg.read_call(), rng)
        except UnsuitableCallError:
            continue
        affected_s = np.flatnonzero(fault.is_affected) / SAMPLE_RATE
        if not len(affected_s):
            continue
        codec, channel = str(rng.choice(CODECS)), int(rng.integers(len(fault.samples)))
        samples = fault.samples.astype(np.float32)
        samples[0] = apply_codec(samples[0], codec)
        fault = replace(fault, samples=np.roll(samples, channel, axis=0))
        yield Trial(leg, fault, codec, channel, affected_s[0], affected_s[-1])
