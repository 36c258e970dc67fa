"""The raw-waveform 1D-CNN."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from callgrade.audio.types import SAMPLE_RATE
from callgrade_training.networks.layers import (
    Head,
    Network,
    Residual,
    WindowPool,
    build_conv_block,
    disable_autocast,
)
from callgrade_training.networks.spectrum import (
    build_fourier_basis,
    compute_log_power,
    split_into_hops,
)

FILTER_COUNT = 48
FILTER_SAMPLES = 144
STRIDE_SAMPLES = 16


class Cnn1d(Network):
    """Learns a filter bank, and convolves the log envelopes of its outputs.

    Args:
        window_steps: Frames in the pooling window; must be odd.
        width: Channels of the residual layers.
        hidden: Widths of the head's hidden layers.
    """

    def __init__(
        self, window_steps: int = 11, width: int = 96, hidden: Sequence[int] = (128, 128)
    ) -> None:
        super().__init__()
        # A short kernel over hops equals a long strided kernel over samples, and runs faster.
        kernel_hops = FILTER_SAMPLES // STRIDE_SAMPLES
        self.filters = nn.Conv2d(
            STRIDE_SAMPLES,
            FILTER_COUNT,
            (1, kernel_hops),
            padding=(0, kernel_hops // 2),
            bias=False,
        )
        # The filters start as band-pass filters: a random start needs far more training data.
        frequencies_hz = 700 * (torch.logspace(0.05, 1.07, FILTER_COUNT) - 1)
        taps, _ = build_fourier_basis(FILTER_SAMPLES, frequencies_hz, SAMPLE_RATE)
        self.filters.weight.data = split_into_hops(taps, STRIDE_SAMPLES)[:, :, None].contiguous()
        self.layers = nn.Sequential(
            nn.BatchNorm2d(FILTER_COUNT),
            build_conv_block(FILTER_COUNT, 64, (1, 5)),
            nn.MaxPool2d((1, 2)),
            build_conv_block(64, 64, (1, 3)),
            nn.MaxPool2d((1, 2)),
            build_conv_block(64, width, (1, 3)),
            nn.MaxPool2d((1, 2)),
            Residual(width, 1),
            Residual(width, 3),
            WindowPool(5, window_steps),
        )
        self.head = Head(2 * width, hidden, dropout=0.1)
        self.context_frames = window_steps // 2 + 2

    def extract_features(self, waveform: Tensor) -> Tensor:
        with disable_autocast(waveform.device):
            filtered = self.filters(split_into_hops(waveform, STRIDE_SAMPLES)[:, :, None])
            envelopes = compute_log_power(nn.functional.avg_pool2d(filtered * filtered, (1, 5)))
        features: Tensor = self.layers(envelopes)
        return features
