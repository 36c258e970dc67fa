"""The paper's 18 engineered features and its three dense layers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from callgrade.audio.types import FRAME_SAMPLES
from callgrade_training.networks.layers import (
    Head,
    Network,
    compute_moving_max,
    compute_moving_mean,
    run_front_end,
)
from callgrade_training.networks.spectrum import (
    HOP_SAMPLES,
    MIN_POWER,
    Spectrum,
    compute_log_power,
    shift_right,
    split_into_hops,
)

STFT_FEATURE_NAMES = (
    "centroid",
    "flux",
    "flatness",
    "dynamics",
    "roll_off",
    "zero_crossings",
    "energy",
    "energy_entropy",
)
FEATURE_NAMES = (
    *(f"{name}_mean" for name in STFT_FEATURE_NAMES),
    *(f"{name}_variance" for name in STFT_FEATURE_NAMES),
    "snr",
    "clipping",
)
ROLL_OFF_FRACTION = 0.85
FRAME_KERNEL = (1, FRAME_SAMPLES // HOP_SAMPLES)
"""The pooling kernel that reduces STFT frames to frames."""


class EngineeredFeatures(nn.Module):
    """Frequencies are fractions of 8 kHz; flatness, energy and SNR are natural logarithms."""

    def __init__(self, window_frames: int) -> None:
        super().__init__()
        self.spectrum = Spectrum()
        self.window_frames = window_frames

    def compute_stft_features(self, hops: Tensor) -> Tensor:
        """Maps [batch, sample in hop, hop] to [batch, STFT_FEATURE_NAMES, stft_frame]."""
        real, imaginary = self.spectrum(hops)
        power = (real * real + imaginary * imaginary).clamp(min=MIN_POWER)
        log_spectrum, magnitude = power.log(), power.sqrt()
        bin_fractions = magnitude / magnitude.sum(dim=1, keepdim=True)
        frequencies = torch.linspace(0, 1, HOP_SAMPLES + 1, device=hops.device)[:, None]
        block_energies = (hops * hops).unflatten(1, (8, -1)).sum(dim=2).clamp(min=MIN_POWER)
        energy_fractions = block_energies / block_energies.sum(dim=1, keepdim=True)
        features = [
            (bin_fractions * frequencies).sum(dim=1),
            (bin_fractions - shift_right(bin_fractions)).square().sum(dim=1).sqrt(),
            log_spectrum.mean(dim=1) - power.mean(dim=1).log(),
            (log_spectrum - shift_right(log_spectrum)).square().mean(dim=1).sqrt(),
            (bin_fractions.cumsum(dim=1) < ROLL_OFF_FRACTION).float().sum(dim=1) / HOP_SAMPLES,
            ((hops[:, 1:] < 0) ^ (hops[:, :-1] < 0)).float().mean(dim=1),
            (block_energies.sum(dim=1) / HOP_SAMPLES).log(),
            -(energy_fractions * energy_fractions.log()).sum(dim=1),
        ]
        return torch.stack(features, dim=1)

    def forward(self, waveform: Tensor) -> Tensor:
        """Maps [batch, sample] to [batch, FEATURE_NAMES, 1, frame], over each frame's window."""
        hops = split_into_hops(waveform)
        stft_features = self.compute_stft_features(hops)[:, :, None]
        mean = self._compute_window_mean(stft_features)
        variance = self._compute_window_mean(stft_features * stft_features) - mean * mean

        # The noise power is the window's minimum, computed as the maximum of the negated power.
        power = (hops * hops).mean(dim=1)[:, None, None]
        negated_minima = nn.functional.max_pool2d(-compute_moving_mean(power, 5), FRAME_KERNEL)
        log_mean_power = compute_log_power(self._compute_window_mean(power))
        noise_power = -compute_moving_max(negated_minima, self.window_frames)
        snr = log_mean_power - compute_log_power(noise_power)

        magnitudes = waveform.abs().reshape(waveform.shape[0], -1, FRAME_SAMPLES)
        is_near_peak = magnitudes > 0.98 * magnitudes.amax(dim=2, keepdim=True)
        peak_fractions = is_near_peak.float().mean(dim=2)[:, None, None]
        clipping = compute_moving_mean(peak_fractions, self.window_frames)
        return torch.cat([mean, variance, snr, clipping], dim=1)

    def _compute_window_mean(self, stft_features: Tensor) -> Tensor:
        frame_means = nn.functional.avg_pool2d(stft_features, FRAME_KERNEL)
        return compute_moving_mean(frame_means, self.window_frames)


class Mlp(Network):
    """Classifies the engineered features.

    Args:
        window_steps: Frames in the feature window; must be odd.
        hidden: Widths of the hidden layers.
    """

    def __init__(self, window_steps: int = 15, hidden: Sequence[int] = (256, 256)) -> None:
        super().__init__()
        self.front_end = EngineeredFeatures(window_steps)
        self.head = nn.Sequential(
            # The variance of some features is far below the default epsilon.
            nn.BatchNorm2d(len(FEATURE_NAMES), eps=1e-9),
            Head(len(FEATURE_NAMES), hidden, dropout=0.5),
        )
        self.context_frames = window_steps // 2 + 1

    def extract_features(self, waveform: Tensor) -> Tensor:
        [features] = run_front_end(lambda batch: [self.front_end(batch)], waveform)
        return features
