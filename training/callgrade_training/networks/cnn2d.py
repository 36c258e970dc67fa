"""The log-mel 2D-CNN."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from callgrade_training.networks import waveform_features
from callgrade_training.networks.layers import (
    Head,
    Network,
    Residual,
    WindowPool,
    build_conv_block,
    fold_frequency_axis,
    run_front_end,
)
from callgrade_training.networks.spectrum import (
    DECIMATED_BINS,
    STFT_FRAME_SAMPLES,
    LogMel,
    Spectrum,
    split_into_hops,
)

POOLED_CHANNELS = 128


class Cnn2d(Network):
    """Convolves a log-mel spectrogram and, optionally, phase and wave-shape features.

    Args:
        bands: Number of mel bands.
        n_fft: FFT length, in samples.
        window_steps: Frames in the pooling window; must be odd.
        width: Channels of the residual layers.
        hidden: Widths of the head's hidden layers.
        waveform_cues: Whether to add the features of `waveform_features`.
    """

    def __init__(
        self,
        bands: int = 64,
        n_fft: int = STFT_FRAME_SAMPLES,
        window_steps: int = 11,
        width: int = 96,
        hidden: Sequence[int] = (96,),
        waveform_cues: bool = True,
    ) -> None:
        super().__init__()
        # DECIMATED_BINS suits only the default FFT length, and mel bands that are wide enough.
        can_decimate = n_fft == STFT_FRAME_SAMPLES and bands <= 64
        bins = DECIMATED_BINS if can_decimate else torch.arange(n_fft // 2 + 1)
        self.spectrum = Spectrum(n_fft, bins)
        self.log_mel = LogMel(bands, n_fft, bins)
        self.mel_layers = nn.Sequential(
            build_conv_block(1, 16, (4, 4), (2, 2)),
            build_conv_block(16, 32, (3, 3), (2, 2)),
            build_conv_block(32, 32, (3, 3), (2, 1)),
        )
        channel_count = 32 * bands // 8
        self.has_waveform_features = waveform_cues
        if waveform_cues:
            self.cue_layers = nn.Sequential(
                nn.BatchNorm2d(waveform_features.FEATURE_COUNT, affine=False),
                build_conv_block(waveform_features.FEATURE_COUNT, 48, (1, 3)),
                build_conv_block(48, 64, (1, 4), (1, 2)),
                nn.MaxPool2d((1, 2)),
            )
            channel_count += 64
        self.time_layers = nn.Sequential(
            build_conv_block(channel_count, width, (1, 1)),
            Residual(width, 1),
            Residual(width, 3),
            build_conv_block(width, POOLED_CHANNELS, (1, 1)),
            WindowPool(5, window_steps),
        )
        self.head = Head(2 * POOLED_CHANNELS, hidden, dropout=0.1)
        self.context_frames = window_steps // 2 + 2

    def extract_features(self, waveform: Tensor) -> Tensor:
        return self.encode_feature_maps(run_front_end(self.compute_feature_maps, waveform))

    def compute_feature_maps(self, waveform: Tensor) -> list[Tensor]:
        """Runs the front end, which has no trainable weights, on [batch, sample].

        Returns:
            The log-mel map, [batch, 1, band, stft_frame], then the waveform features,
            [batch, feature, 1, stft_frame], if they are enabled.
        """
        hops = split_into_hops(waveform)
        real, imaginary = self.spectrum(hops)
        power = real * real + imaginary * imaginary
        feature_maps = [self.log_mel(power)[:, None] / 5 + 1.4]
        if self.has_waveform_features:
            features = [
                *waveform_features.compute_phase_features(real, imaginary, power),
                *waveform_features.compute_shape_features(hops),
            ]
            feature_maps.append(torch.cat(features, dim=1)[:, :, None])
        return feature_maps

    def encode_feature_maps(self, feature_maps: Sequence[Tensor]) -> Tensor:
        """Maps the result of `compute_feature_maps` to [batch, feature, 1, frame]."""
        branches = [self.mel_layers]
        if self.has_waveform_features:
            branches.append(self.cue_layers)
        branch_outputs = [
            fold_frequency_axis(branch(feature_map))
            for branch, feature_map in zip(branches, feature_maps, strict=True)
        ]
        features: Tensor = self.time_layers(torch.cat(branch_outputs, dim=1))
        return features
