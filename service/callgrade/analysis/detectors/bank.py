"""Runs the signal detectors over a call, window by window."""

import bisect
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from callgrade.analysis.detectors.base import FrameBatch
from callgrade.analysis.detectors.clicks import ClickDetector
from callgrade.analysis.detectors.clipping import ClippingDetector
from callgrade.analysis.detectors.dropout import DropoutDetector
from callgrade.analysis.detectors.echo import EchoDetector
from callgrade.analysis.detectors.features import (
    WINDOW_FRAMES,
    AudioWindow,
    ChannelEnvelope,
    WindowBuffer,
)
from callgrade.analysis.detectors.hum import HumDetector
from callgrade.analysis.detectors.muffling import MufflingDetector
from callgrade.analysis.detectors.one_way_audio import OneWayAudioDetector
from callgrade.analysis.detectors.signal_detector import CallContext, SignalDetector
from callgrade.analysis.detectors.static import StaticDetector
from callgrade.audio.types import FRAME_DURATION_S, Flags, Samples
from callgrade.domain.findings import Finding, build_interval

SIGNAL_DETECTORS: tuple[SignalDetector[Any], ...] = (
    StaticDetector(),
    HumDetector(),
    ClickDetector(),
    EchoDetector(),
    OneWayAudioDetector(),
    DropoutDetector(),
    ClippingDetector(),
    MufflingDetector(),
)
"""In the order in which they run: a detector may read the findings of those before it."""


class _WindowSummary(NamedTuple):
    """What is retained of a window. `records` has one list for each detector."""

    channel_index: int
    hop_power: Samples
    is_speech: Flags
    is_unsent: Flags
    records: list[list[tuple[int, Any]]]


class DetectorBank:
    """A `FindingDetector` that feeds `SignalDetector`s from shared features.

    It holds one window of each channel's audio, 0.8 MB. Beyond that it retains about 1 kB for
    each second of a channel: the power envelope and the detectors' records.

    The detectors count frames from the first one, without the time that a capture skips.
    """

    def __init__(self, detectors: Sequence[SignalDetector[Any]] = SIGNAL_DETECTORS) -> None:
        self._detectors = detectors
        self._frame_counts: dict[int, int] = {}
        self._buffers: dict[int, WindowBuffer] = {}
        """For each channel, its latest window, which is not yet measured."""
        self._measured_windows: list[AudioWindow] = []
        """The windows of the current round that other channels have yet to be compared with."""
        self._summaries: list[_WindowSummary] = []
        self._clock_offsets: dict[int, int] = {0: 0}
        """From each frame count on, the number of frames that were skipped before it."""
        self._is_capture = False

    def process_frames(self, batch: FrameBatch) -> None:
        """Buffers a batch of up to `WINDOW_FRAMES` frames, and measures any window before it."""
        index = batch.channel_index
        self._is_capture |= batch.is_concealed is not None
        frame_count = self._frame_counts.setdefault(index, 0)
        clock_offset = int(batch.frame_indices[0]) - frame_count
        if clock_offset > next(reversed(self._clock_offsets.values())):
            self._clock_offsets[frame_count] = clock_offset

        free_count = WINDOW_FRAMES - frame_count % WINDOW_FRAMES
        for rows in (slice(free_count), slice(free_count, None)):
            if not len(samples := batch.samples[rows]):
                continue
            start = self._frame_counts[index] % WINDOW_FRAMES
            if start == 0:
                # A window is measured when the next one starts; by then every channel is known.
                if previous := self._buffers.get(index):
                    self._measure_buffer(index)
                self._buffers[index] = WindowBuffer(previous)
            self._buffers[index].write_frames(
                start, samples, batch.is_speech[rows], batch.is_unsent[rows]
            )
            self._frame_counts[index] += len(samples)

    def get_findings(self, provisional_batches: Sequence[FrameBatch] = ()) -> list[Finding]:
        """Returns the findings as if the call ended after `provisional_batches`."""
        # The copy shares the buffers, but writes only rows that this object has yet to fill.
        bank = DetectorBank(self._detectors)
        bank._frame_counts, bank._buffers = self._frame_counts.copy(), self._buffers.copy()
        bank._measured_windows, bank._summaries = self._measured_windows, self._summaries.copy()
        bank._clock_offsets, bank._is_capture = self._clock_offsets.copy(), self._is_capture
        for batch in provisional_batches:
            bank.process_frames(batch)
        for channel_index in sorted(bank._buffers):
            bank._measure_buffer(channel_index)
        return [bank._restore_clock(finding) for finding in bank._build_findings()]

    def _measure_buffer(self, index: int) -> None:
        buffer, channel_count = self._buffers[index], len(self._frame_counts)
        first_frame = (self._frame_counts[index] - 1) // WINDOW_FRAMES * WINDOW_FRAMES
        frame_count = self._frame_counts[index] - first_frame
        window = AudioWindow(index, first_frame, channel_count == 1, buffer, frame_count)
        others = self._measured_windows
        records = [detector.measure_window(window, others) for detector in self._detectors]
        self._measured_windows = [*others, window] if len(others) + 1 < channel_count else []
        self._summaries.append(
            _WindowSummary(
                index,
                window.hop_power[:frame_count],
                buffer.is_speech[:frame_count],
                buffer.is_unsent[:frame_count],
                records,
            )
        )

    def _build_findings(self) -> list[Finding]:
        parts = defaultdict(list)
        records = defaultdict(list)
        for summary in self._summaries:
            parts[summary.channel_index].append(
                (summary.hop_power, summary.is_speech, summary.is_unsent)
            )
            for detector_index, pairs in enumerate(summary.records):
                for channel_index, record in pairs:
                    records[detector_index, channel_index].append(record)
        channels = {
            index: ChannelEnvelope(index, *map(np.concatenate, zip(*arrays, strict=True)))
            for index, arrays in parts.items()
        }

        findings: list[Finding] = []
        call = CallContext(channels, findings, self._is_capture)
        for detector_index, detector in enumerate(self._detectors):
            results = [
                detector.build_finding(channel, records[detector_index, index], call)
                for index, channel in channels.items()
            ]
            findings += filter(None, results)
        return findings

    def _restore_clock(self, finding: Finding) -> Finding:
        """Returns `finding` with its intervals on the clock of the batches."""
        starts_s = [frame * FRAME_DURATION_S for frame in self._clock_offsets]
        offsets_s = [frames * FRAME_DURATION_S for frames in self._clock_offsets.values()]
        intervals = [
            build_interval(
                interval.start_s + offsets_s[bisect.bisect_right(starts_s, interval.start_s) - 1],
                interval.end_s + offsets_s[bisect.bisect_left(starts_s, interval.end_s) - 1],
            )
            for interval in finding.intervals
        ]
        return finding.model_copy(update={"intervals": intervals})
