"""The short-time Fourier transform (STFT) and log-mel spectrograms."""

import math

import torch
from torch import Tensor, nn
from torchaudio.functional import melscale_fbanks

from callgrade.audio.types import SAMPLE_RATE

HOP_SAMPLES = 160
STFT_FRAME_SAMPLES = 2 * HOP_SAMPLES
MIN_POWER = 1e-9
"""A tenth of the power of 16-bit quantization noise in one bin."""
ALL_BINS = torch.arange(HOP_SAMPLES + 1)
DECIMATED_BINS = torch.cat(
    [torch.arange(36), torch.arange(36, 88, 2), torch.arange(88, HOP_SAMPLES, 4)]
)
"""Half of the bins: every second one from 1.8 kHz, and every fourth from 4.4 kHz. Mel bands are
wide there and neighbouring bins overlap, so the others add little information."""


def split_into_hops(waveform: Tensor, hop_samples: int = HOP_SAMPLES) -> Tensor:
    """Maps [batch, sample] to [batch, sample in hop, hop]. Layers are faster with time last."""
    return waveform.reshape(waveform.shape[0], -1, hop_samples).transpose(1, 2)


def shift_right(series: Tensor) -> Tensor:
    """Returns each element's predecessor on the last axis. The first element is repeated."""
    return torch.cat([series[..., :1], series[..., :-1]], dim=-1)


def compute_log_power(power: Tensor) -> Tensor:
    """Returns the natural logarithm of `power`, which is first raised to at least MIN_POWER."""
    # The exporter would optimize away the addition of so small a constant, so this clamps.
    return power.clamp(min=MIN_POWER).log()


def build_hann_window(sample_count: int) -> Tensor:
    """Returns a Hann window that is offset by half a sample, so that it is symmetric."""
    positions = torch.arange(sample_count, dtype=torch.float64) + 0.5
    return torch.sin(math.pi * positions / sample_count) ** 2


def build_fourier_basis(sample_count: int, bins: Tensor, n_fft: int) -> tuple[Tensor, Tensor]:
    """Returns windowed cosines and sines, each [bin, sample], with zero phase at the centre.

    Args:
        sample_count: The length of the window.
        bins: Frequencies, in cycles per `n_fft` samples.
        n_fft: The FFT length, in samples.
    """
    time = torch.arange(sample_count, dtype=torch.float64) - (sample_count - 1) / 2
    phase = 2 * math.pi * torch.outer(bins.double(), time) / n_fft
    window = build_hann_window(sample_count)
    return (window * phase.cos()).float(), (-window * phase.sin()).float()


class Spectrum(nn.Module):
    """An STFT with 20 ms frames every 10 ms. STFT frame t covers hops t − 1 and t.

    Torch is fastest with an FFT and ONNX Runtime with matrix products. The two differ by a constant
    phase offset in each bin, which affects neither power nor phase differences.
    """

    bins: Tensor
    window: Tensor
    cosines: Tensor
    sines: Tensor

    def __init__(self, n_fft: int = STFT_FRAME_SAMPLES, bins: Tensor = ALL_BINS) -> None:
        super().__init__()
        self.n_fft = n_fft
        cosines, sines = build_fourier_basis(STFT_FRAME_SAMPLES, bins, n_fft)
        window = build_hann_window(STFT_FRAME_SAMPLES).float()
        self.register_buffer("bins", bins.clone(), persistent=False)
        self.register_buffer("window", window, persistent=False)
        self.register_buffer("cosines", cosines[:, HOP_SAMPLES:].clone(), persistent=False)
        self.register_buffer("sines", sines[:, HOP_SAMPLES:].clone(), persistent=False)

    def forward(self, hops: Tensor) -> tuple[Tensor, Tensor]:
        """Maps [batch, sample in hop, hop] to (real, imaginary), each [batch, bin, stft_frame]."""
        if torch.compiler.is_exporting():
            # Folding each STFT frame about its centre halves the multiplications.
            first_half = shift_right(hops.index_select(1, torch.arange(HOP_SAMPLES - 1, -1, -1)))
            return self.cosines @ (hops + first_half), self.sines @ (hops - first_half)
        samples = torch.cat([hops[..., 0], hops.mT.flatten(1)], dim=1)
        stft_frames = samples.unfold(1, STFT_FRAME_SAMPLES, HOP_SAMPLES)
        spectra = torch.fft.rfft(stft_frames * self.window, self.n_fft)
        selected = spectra.gather(2, self.bins.expand(*spectra.shape[:2], -1))
        return selected.real.contiguous().mT, selected.imag.contiguous().mT


class LogMel(nn.Module):
    """A mel filter bank over the given STFT bins, followed by a natural logarithm."""

    filters: Tensor

    def __init__(
        self, band_count: int, n_fft: int = STFT_FRAME_SAMPLES, bins: Tensor = ALL_BINS
    ) -> None:
        super().__init__()
        nyquist_hz = SAMPLE_RATE / 2
        filters = melscale_fbanks(
            n_fft // 2 + 1, 0, nyquist_hz, band_count, SAMPLE_RATE, mel_scale="slaney"
        )
        # Each band's weights are rescaled to the sum that they have over all bins.
        rescaled = filters[bins] * filters.sum(dim=0) / filters[bins].sum(dim=0).clamp(min=1e-9)
        self.register_buffer("filters", rescaled.T.contiguous(), persistent=False)

    def forward(self, power: Tensor) -> Tensor:
        """Maps [batch, bin, stft_frame] to [batch, band, stft_frame]."""
        return compute_log_power(self.filters @ power)
