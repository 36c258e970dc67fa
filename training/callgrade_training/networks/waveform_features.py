"""Features that log-mel discards: phase discontinuities, and the wave shape within a hop."""

import torch
from torch import Tensor

from callgrade_training.networks.spectrum import HOP_SAMPLES, MIN_POWER, shift_right

PHASE_BINS = slice(2, 34)
"""100 to 1650 Hz, where harmonics are strong and codecs preserve their phase."""
BLOCKS_PER_HOP = 10
FEATURE_COUNT = 4 * (PHASE_BINS.stop - PHASE_BINS.start) + BLOCKS_PER_HOP + 2


def compute_phase_features(real: Tensor, imaginary: Tensor, power: Tensor) -> list[Tensor]:
    """Returns log power, phase steadiness, drift and recurrence, each [batch, bin, stft_frame].

    A steady harmonic's phase advances by the same angle in every STFT frame, and a deleted or
    concealed packet changes that angle. A repeated packet restores the phase of 20 ms before.

    Args:
        real: The real part of the STFT, [batch, bin, stft_frame].
        imaginary: Its imaginary part.
        power: Its squared magnitude.
    """
    power = power[:, PHASE_BINS].clamp(min=MIN_POWER)
    magnitude = power.sqrt()
    cos, sin = real[:, PHASE_BINS] / magnitude, imaginary[:, PHASE_BINS] / magnitude
    previous_cos, previous_sin = shift_right(cos), shift_right(sin)
    advance_cos = cos * previous_cos + sin * previous_sin
    advance_sin = sin * previous_cos - cos * previous_sin

    previous_cos, previous_sin = shift_right(advance_cos), shift_right(advance_sin)
    cos_product, sin_product = advance_cos * previous_cos, advance_sin * previous_sin
    steadiness = cos_product + sin_product  # cos(advance − previous advance)
    drift = advance_sin * previous_cos - advance_cos * previous_sin  # sin of the same
    recurrence = cos_product - sin_product  # cos(advance + previous advance)
    return [power.log(), steadiness, drift, recurrence]


def compute_shape_features(hops: Tensor) -> list[Tensor]:
    """Maps [batch, sample in hop, hop] to two tensors of [batch, feature, hop].

    The relative power of each millisecond shows the sharp edges of a loss gap. The hop's maximum
    and minimum, relative to its RMS, show clipping.
    """
    # A matrix product averages the blocks in the samples' memory order, with no large copy.
    block_membership = torch.eye(BLOCKS_PER_HOP, device=hops.device).repeat_interleave(
        HOP_SAMPLES // BLOCKS_PER_HOP, 0
    )
    averaging_matrix = block_membership * BLOCKS_PER_HOP / HOP_SAMPLES
    samples = hops.mT
    block_powers = (samples * samples @ averaging_matrix).mT.clamp(min=1e-10)
    hop_power = block_powers.mean(dim=1, keepdim=True)
    extremes = torch.stack([hops.amax(dim=1), hops.amin(dim=1)], dim=1)
    return [(block_powers / hop_power).log().clamp(min=-9), extremes / hop_power.sqrt()]
