"""Layers that the networks share. Feature maps are [batch, channel, frequency, time].

Convolutions over time alone are 2D too, with a height of 1: ONNX Runtime's fast kernels need that.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from callgrade.domain.labels import IMPAIRMENT_LABELS

FRONT_END_BATCH_SIZE = 2
"""Windows in one front-end call on a CPU: few enough that their spectra stay in its cache."""


def build_conv_block(
    input_channels: int,
    output_channels: int,
    kernel: tuple[int, int],
    stride: tuple[int, int] = (1, 1),
    dilation: int = 1,
) -> nn.Sequential:
    """Returns convolution, batch norm and ReLU, padded so that each axis shrinks by its stride.

    `kernel` and `stride` are (frequency, time); `dilation` applies to time.
    """
    spans = kernel[0], dilation * (kernel[1] - 1) + 1
    padding = (spans[0] - stride[0] + 1) // 2, (spans[1] - stride[1] + 1) // 2
    return nn.Sequential(
        nn.Conv2d(
            input_channels, output_channels, kernel, stride, padding, (1, dilation), bias=False
        ),
        nn.BatchNorm2d(output_channels),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Module):
    """Adds a dilated convolution over time to its input."""

    def __init__(self, channel_count: int, dilation: int) -> None:
        super().__init__()
        self.branch = build_conv_block(channel_count, channel_count, (1, 3), dilation=dilation)

    def forward(self, features: Tensor) -> Tensor:
        output: Tensor = features + self.branch(features)
        return output


def compute_moving_mean(features: Tensor, window_length: int) -> Tensor:
    """Returns the mean over a centred window on the last axis. Windows are shorter at the ends."""
    return nn.functional.avg_pool2d(
        features, (1, window_length), 1, (0, window_length // 2), count_include_pad=False
    )


def compute_moving_max(features: Tensor, window_length: int) -> Tensor:
    """Returns the maximum over a centred window on the last axis."""
    return nn.functional.max_pool2d(features, (1, window_length), 1, (0, window_length // 2))


class WindowPool(nn.Module):
    """Computes the mean and the maximum over the window around each frame.

    Maps [batch, channel, 1, frame × inputs_per_frame] to [batch, 2 × channel, 1, frame]. Windows
    overlap but share every layer below this one, so no input is computed twice.
    """

    def __init__(self, inputs_per_frame: int, window_frames: int) -> None:
        super().__init__()
        self.frame_kernel = (1, inputs_per_frame)
        self.window_frames = window_frames

    def forward(self, features: Tensor) -> Tensor:
        frame_means = nn.functional.avg_pool2d(features, self.frame_kernel)
        window_means = compute_moving_mean(frame_means, self.window_frames)
        frame_maxima = nn.functional.max_pool2d(features, self.frame_kernel)
        window_maxima = compute_moving_max(frame_maxima, self.window_frames)
        return torch.cat([window_means, window_maxima], dim=1)


class Head(nn.Sequential):
    """Dense layers that map [batch, feature, 1, frame] to [batch, frame, logit]."""

    def __init__(
        self,
        input_width: int,
        hidden_widths: Sequence[int],
        dropout: float,
        output_width: int = len(IMPAIRMENT_LABELS),
    ) -> None:
        layers: list[nn.Module] = []
        for width in hidden_widths:
            layers += [nn.Linear(input_width, width), nn.ReLU(), nn.Dropout(dropout)]
            input_width = width
        super().__init__(*layers, nn.Linear(input_width, output_width))

    def forward(self, input: Tensor) -> Tensor:
        logits: Tensor = super().forward(input.squeeze(2).transpose(1, 2))  # type: ignore[no-untyped-call]
        return logits


def disable_autocast(device: torch.device) -> torch.autocast:
    """Returns a float32 context for front ends: 16-bit floats lose a faint noise floor."""
    return torch.autocast(device.type, enabled=False)


def run_front_end(front_end: Callable[[Tensor], list[Tensor]], waveform: Tensor) -> list[Tensor]:
    """Returns `front_end(waveform)` for [batch, sample], in float32; in small batches on a CPU."""
    with disable_autocast(waveform.device):
        if waveform.is_cuda or torch.compiler.is_exporting():
            return front_end(waveform)
        batch_outputs = [front_end(batch) for batch in waveform.split(FRONT_END_BATCH_SIZE)]
        return [torch.cat(parts) for parts in zip(*batch_outputs, strict=True)]


def fold_frequency_axis(feature_map: Tensor) -> Tensor:
    """Reshapes a feature map to [batch, channel × frequency, 1, time]."""
    return feature_map.flatten(1, 2)[:, :, None]


class Network(nn.Module):
    """Maps [batch, sample] to [batch, frame, logit], in two parts so features can be cached."""

    head: nn.Module
    context_frames: int
    """How many frames on either side of a frame can change its logits."""

    def extract_features(self, waveform: Tensor) -> Tensor:
        """Maps [batch, sample] to the head's input, [batch, feature, 1, frame]."""
        raise NotImplementedError

    def forward(self, waveform: Tensor) -> Tensor:
        logits: Tensor = self.head(self.extract_features(waveform))
        return logits


class CenterFrameEmbedding(nn.Module):
    """Gives the features of the centre frame, whose window is complete: [batch, feature, 1, 1]."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, waveform: Tensor) -> Tensor:
        features = self.network.extract_features(waveform)
        return features[..., [features.shape[-1] // 2]]
