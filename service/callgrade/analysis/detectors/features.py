"""Features that several detectors share, computed once for each window or channel.

Time units, from short to long: a hop is 10 ms, a frame 0.2 s, a block 2 s and a window 20 s.
All are aligned to the first frame of the call, so results do not depend on how the audio arrived.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from callgrade.audio.types import FRAME_DURATION_S, FRAME_SAMPLES, Flags, Indices, Samples

HOP_DURATION_S = 0.01
FRAME_HOPS = 20
BLOCK_FRAMES = 10
WINDOW_FRAMES = 100
SECOND_FRAMES = 5
MIN_POWER = 1e-12
"""The power that stands for digital silence, -120 dBFS."""

HOP_SAMPLES = 80
"""At 8 kHz, the rate at which most features are computed."""
LEAD_IN_HOPS = 10
AMPLITUDE_STRIDE = 10

FINE_BIN_HZ = 5
ACTIVE_FRAME_BIN_HZ = 50
ACTIVE_FRAME_GAIN = 90
"""The sum of a spectrum of `AudioWindow.active_frames`, relative to its frame's power."""
_MIN_ACTIVE_POWER = 1e-6
_MAX_SUSTAINED_DIP = 10 ** (-13 / 10)
_FRAME_TAPER = np.hanning(801)[:-1].astype(np.float32) * np.float32((8 / 3 * 2 / 800) ** 0.5)
_HOP_WEIGHTS = np.full(FRAME_HOPS, 1 / FRAME_HOPS, np.float32)
_SUSTAINED_HOPS = 7
_STFT_SAMPLES = 160
_STFT_TAPER = np.hanning(_STFT_SAMPLES + 1)[:-1].astype(np.float32)
_TONE_POWER_RATIO = 10 ** (2 / 10)
_TONE_RESIDUAL = 10 ** (-26 / 10)


def convert_db_to_power(decibels: float) -> float:
    """Returns the power ratio that `decibels` stands for."""
    return float(10 ** (decibels / 10))


def compute_power_spectra(rows: Samples) -> Samples:
    """Returns the power spectrum of each row, [..., bin]."""
    # With norm="ortho" NumPy transforms float32 in single precision, up to five times faster.
    spectra: Samples = np.abs(np.fft.rfft(rows, norm="ortho"))
    return np.square(spectra, out=spectra)


def compute_fine_spectra(frames_8khz: Samples) -> Samples:
    """Returns [frame, bin], from 0 to 2 kHz in bins of 5 Hz. A row sums to its frame's power."""
    spectra = compute_power_spectra((frames_8khz[:, ::2] + frames_8khz[:, 1::2]) * _FRAME_TAPER)
    return spectra / np.float32(4) + np.float32(MIN_POWER / 1000)


def compute_hop_power(samples_8khz: Samples) -> Samples:
    """Returns the variance of each hop, so a constant signal counts as silence."""
    hops = samples_8khz.reshape(-1, HOP_SAMPLES)
    mean = np.einsum("hs->h", hops) / HOP_SAMPLES
    power: Samples = np.maximum(np.vecdot(hops, hops) / HOP_SAMPLES - mean * mean, MIN_POWER)
    return power


def compute_moving_min(values: Samples, radius: int) -> Samples:
    """Returns, for each index of `values`, the minimum at most `radius` indices away."""
    minima = np.full(len(values) + 2 * radius, np.inf, np.float32)
    minima[radius : radius + len(values)] = values
    width = 1  # of the span that each element covers
    while step := min(width, 2 * radius + 1 - width):
        minima = np.minimum(minima[step:], minima[:-step])
        width += step
    return minima


def compute_flatness_db(spectra: Samples) -> Samples:
    """Returns each row's geometric over its arithmetic mean: near 0 for noise, low for lines."""
    mean_log = np.einsum("fb->f", np.log10(spectra)) / spectra.shape[1]
    flatness: Samples = 10 * (mean_log - np.log10(np.einsum("fb->f", spectra) / spectra.shape[1]))
    return flatness


def is_tone_before(samples_8khz: Samples, stop: int) -> bool:
    """Whether the 40 ms before index `stop` are one or two steady sinusoids, as a beep is."""
    stop = min(max(stop, 2 * _STFT_SAMPLES), len(samples_8khz))
    halves = samples_8khz[stop - 2 * _STFT_SAMPLES : stop].reshape(2, -1)
    half_power = np.vecdot(halves, halves).tolist()
    if max(half_power) > _TONE_POWER_RATIO * min(half_power):
        return False
    spectrum = compute_power_spectra(halves * _STFT_TAPER).sum(axis=0)
    total_power = spectrum.sum()
    for _ in range(2):
        peak_bin = int(spectrum[6:].argmax()) + 6  # signalling tones are above 300 Hz
        spectrum[peak_bin - 2 : peak_bin + 3] = 0
    return bool(spectrum.sum() < total_power * _TONE_RESIDUAL)


class FrameSpectra(NamedTuple):
    """The power spectra, [frame, bin], of the frames at `rows` of a window."""

    rows: Indices
    spectra: Samples


class WindowBuffer:
    """Collects one window of one channel, reduced to the rates that the detectors use."""

    def __init__(self, previous: WindowBuffer | None) -> None:
        lead_in = LEAD_IN_HOPS * HOP_SAMPLES
        self.extended_8khz = np.empty(
            lead_in + WINDOW_FRAMES * FRAME_HOPS * HOP_SAMPLES, np.float32
        )
        self.extended_8khz[:lead_in] = previous.extended_8khz[-lead_in:] if previous else 0
        self.samples_8khz = self.extended_8khz[lead_in:].reshape(WINDOW_FRAMES, -1)
        self.amplitudes = np.empty((WINDOW_FRAMES, FRAME_SAMPLES // AMPLITUDE_STRIDE), np.float32)
        self.is_speech = np.zeros(WINDOW_FRAMES, bool)
        self.is_unsent = np.zeros(WINDOW_FRAMES, bool)

    def write_frames(
        self, start: int, samples: Samples, is_speech: Flags, is_unsent: Flags
    ) -> None:
        """Stores [frame, sample] at 16 kHz, and the frames' flags, from row `start` on."""
        rows = slice(start, start + len(samples))
        np.add(samples[:, ::2], samples[:, 1::2], out=self.samples_8khz[rows])
        self.samples_8khz[rows] *= 0.5
        self.amplitudes[rows] = samples[:, ::AMPLITUDE_STRIDE]
        self.is_speech[rows], self.is_unsent[rows] = is_speech, is_unsent


class AudioWindow:
    """The first `frame_count` frames of a `WindowBuffer`, whose later rows it may overwrite.

    Attributes:
        channel_index: The channel.
        first_frame: The index of the first frame, counted from the call's first.
        is_mono: Whether the call has no other channel.
        frame_count: The frames received. The arrays are zero-padded to whole blocks.
        amplitudes: [frame, sample]: every tenth sample at 16 kHz, with no filter, which would
            round the flat tops of clipped peaks.
        is_speech: [frame].
        extended_8khz: [sample]: the last `LEAD_IN_HOPS` hops of the previous window, then this one.
        samples_8khz: [frame, sample], each the mean of two samples at 16 kHz.
        extended_hop_power: [hop], of `extended_8khz`.
        hop_power: [frame, hop].
        frame_power: [frame].
        floor_power: [frame]: the power of the quietest hop.
        block_speech_frames: [block]: the number of speech frames.
    """

    def __init__(
        self,
        channel_index: int,
        first_frame: int,
        is_mono: bool,
        buffer: WindowBuffer,
        frame_count: int,
    ) -> None:
        self.channel_index = channel_index
        self.first_frame = first_frame
        self.is_mono = is_mono
        self.frame_count = frame_count
        padded_count = frame_count + -frame_count % BLOCK_FRAMES
        self.is_speech: Flags = buffer.is_speech[:padded_count]
        self.samples_8khz: Samples = buffer.samples_8khz[:padded_count]
        self.amplitudes: Samples = buffer.amplitudes[:padded_count]
        for array in (self.is_speech, self.samples_8khz, self.amplitudes):
            array[frame_count:] = 0
        hop_count = LEAD_IN_HOPS + padded_count * FRAME_HOPS
        self.extended_8khz: Samples = buffer.extended_8khz[: hop_count * HOP_SAMPLES]
        self.extended_hop_power = compute_hop_power(self.extended_8khz)
        self.hop_power: Samples = self.extended_hop_power[LEAD_IN_HOPS:].reshape(-1, FRAME_HOPS)
        self.frame_power: Samples = self.hop_power @ _HOP_WEIGHTS
        self.floor_power: Samples = self.hop_power.min(axis=1)
        self.block_speech_frames: list[int] = (
            self.is_speech.reshape(-1, BLOCK_FRAMES).sum(axis=1).tolist()
        )

    @cached_property
    def quiet_frames(self) -> FrameSpectra:
        """The quietest frame of each second, if it may hold sustained hum or music.

        The spectra are those of `compute_fine_spectra`.
        """
        rows = self.frame_power.reshape(-1, SECOND_FRAMES).argmin(axis=1)
        rows += np.arange(0, len(self.frame_power), SECOND_FRAMES)
        power = self.frame_power[rows]
        second_floor_power = self.floor_power.reshape(-1, SECOND_FRAMES).min(axis=1)
        rows = rows[(power > _MIN_ACTIVE_POWER) & (second_floor_power > power * _MAX_SUSTAINED_DIP)]
        if not len(rows):
            return FrameSpectra(rows, np.zeros((0, 0), np.float32))
        return FrameSpectra(rows, compute_fine_spectra(self.samples_8khz[rows]))

    @cached_property
    def active_frames(self) -> FrameSpectra:
        """The frames with speech or above -60 dBFS.

        The spectra span 0 to 4 kHz in bins of 50 Hz. Each is the sum of three 20 ms excerpts.
        """
        rows = (self.is_speech | (self.frame_power > _MIN_ACTIVE_POWER)).nonzero()[0]
        excerpts = self.samples_8khz.reshape(len(self.is_speech), -1, _STFT_SAMPLES)[rows, 1::3]
        excerpts *= _STFT_TAPER
        return FrameSpectra(rows, np.einsum("fsb->fb", compute_power_spectra(excerpts)) + MIN_POWER)


@dataclass(frozen=True)
class ChannelEnvelope:
    """A whole channel's power and voice activity, from the start of the call.

    Attributes:
        channel_index: The channel.
        hop_power: [frame, hop].
        is_speech: [frame].
        is_unsent: [frame]: whether packets were missing, in a capture.
    """

    channel_index: int
    hop_power: Samples
    is_speech: Flags
    is_unsent: Flags

    @cached_property
    def frame_power(self) -> Samples:
        """[frame]."""
        power: Samples = self.hop_power @ _HOP_WEIGHTS
        return power

    @cached_property
    def floor_power(self) -> Samples:
        """[frame]: the power of the quietest hop."""
        power: Samples = self.hop_power.min(axis=1)
        return power

    @cached_property
    def sustained_hop_power(self) -> Samples:
        """[frame, hop]: the lowest power in the surrounding 70 ms, which excludes clicks."""
        power = compute_moving_min(self.hop_power.ravel(), _SUSTAINED_HOPS // 2)
        return power.reshape(-1, FRAME_HOPS)

    @cached_property
    def sustained_power(self) -> Samples:
        """[frame]: the maximum of `sustained_hop_power`."""
        power: Samples = self.sustained_hop_power.max(axis=1)
        return power

    @cached_property
    def speech_s(self) -> float:
        """The duration of speech."""
        return int(np.count_nonzero(self.is_speech)) * FRAME_DURATION_S

    @cached_property
    def speech_power(self) -> float:
        """The mean power of speech frames; -26 dBFS, the nominal level, if there are none."""
        power = self.frame_power[self.is_speech]
        return float(power.sum()) / len(power) if len(power) else convert_db_to_power(-26)
