"""Simulates an overdriven input."""

import numpy as np

from callgrade.audio.speech_level import measure_speech_level
from callgrade.audio.types import Samples
from callgrade_training.synthesis.dsp import convert_db_to_gain
from callgrade_training.synthesis.parameter_sampler import ParameterSampler


def apply_clipping(samples: Samples, sampler: ParameterSampler) -> Samples:
    """Clips hard or softly, at a ceiling from −12 to +6 dB relative to the active speech level."""
    ceiling_dbfs = measure_speech_level(samples) + sampler.sample_uniform("ceiling_db", -12, 6)
    ceiling = np.float32(convert_db_to_gain(ceiling_dbfs))
    if sampler.sample_bernoulli("soft_clipping", 0.15):
        return ceiling / 2 * np.tanh(samples / ceiling * 2)
    return np.clip(samples, -ceiling, ceiling)
