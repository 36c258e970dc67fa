"""The network of the voice activity detector (VAD)."""

import torch
from torch import Tensor, nn

from callgrade.audio.types import FRAME_SAMPLES
from callgrade_training.networks.layers import (
    Head,
    Network,
    Residual,
    build_conv_block,
    compute_moving_mean,
    disable_autocast,
    fold_frequency_axis,
)
from callgrade_training.networks.spectrum import build_fourier_basis, compute_log_power

STFT_FRAME_SAMPLES = 400
"""The VAD's STFT frames last 25 ms and do not overlap."""
BINS = torch.arange(4, 68)
"""160 to 2700 Hz, which every codec carries, so that the output does not depend on bandwidth."""


class VadNetwork(Network):
    """Gives one speech logit for each frame."""

    basis: Tensor

    def __init__(self) -> None:
        super().__init__()
        basis = torch.cat(build_fourier_basis(STFT_FRAME_SAMPLES, BINS, STFT_FRAME_SAMPLES))
        self.register_buffer("basis", basis, persistent=False)
        self.spectral_layers = nn.Sequential(
            build_conv_block(2, 16, (6, 4), (2, 2)),
            build_conv_block(16, 16, (3, 3), (2, 1)),
            build_conv_block(16, 16, (3, 3), (2, 2)),
        )
        self.time_layers = nn.Sequential(
            build_conv_block(16 * len(BINS) // 8, 64, (1, 1)),
            *(Residual(64, dilation) for dilation in (1, 2, 4, 8)),
            nn.AvgPool2d((1, 2)),
        )
        self.head = Head(64, (), dropout=0, output_width=1)
        self.context_frames = 11

    def extract_features(self, waveform: Tensor) -> Tensor:
        with disable_autocast(waveform.device):
            stft_frames = waveform.reshape(waveform.shape[0], -1, STFT_FRAME_SAMPLES)
            real, imaginary = (stft_frames @ self.basis.T).chunk(2, dim=2)
            power = real * real + imaginary * imaginary
            spectrum = compute_log_power(power).transpose(1, 2)[:, None]
            # Subtracting each bin's 1 s mean removes level, frequency response and steady noise.
            by_frame = spectrum.unflatten(3, (-1, FRAME_SAMPLES // STFT_FRAME_SAMPLES))
            local_mean = compute_moving_mean(by_frame.mean(dim=4), 5)[..., None]
            deviation = (by_frame - local_mean).flatten(3)
            feature_map = torch.cat([spectrum / 5 + 1, deviation / 2], dim=1)
        features: Tensor = self.time_layers(fold_frequency_axis(self.spectral_layers(feature_map)))
        return features
