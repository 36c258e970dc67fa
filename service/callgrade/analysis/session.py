"""The analysis session: the only path from audio to a verdict."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from callgrade.analysis.call_processor import CallProcessor
from callgrade.analysis.config import DEFAULT_ANALYSIS_CONFIG, AnalysisConfig
from callgrade.analysis.detectors.base import DetectorFactory
from callgrade.analysis.impairments import build_channel_result
from callgrade.analysis.network.call_analyzer import NetworkAnalyzer
from callgrade.analysis.network.no_media import detect_no_media
from callgrade.audio.types import AudioChunk
from callgrade.domain.finding_rules import infer_impairment_findings
from callgrade.domain.findings import Finding
from callgrade.domain.verdict import Channel, Verdict
from callgrade.errors import CallgradeError
from callgrade.inference.chunked_inference import FrameModel
from callgrade.inference.vad import VoiceActivityDetector
from callgrade.model_bundle import ModelCard
from callgrade.sources.audio_source import AudioSource

if TYPE_CHECKING:
    from callgrade.capture.rtp_streams import RtpStream


class AnalysisSession:
    """Turns timestamped chunks into one verdict. It is not thread-safe.

    A recording or a live stream is one call. A capture may contain many, which are processed
    one after another, so only the current call's audio is in memory.

    Args:
        vad: Selects the frames for `model`.
        model: The classifier, [frame, sample] to [frame, impairment].
        card: The card of `model`.
        config: The chunk size and the post-processing settings.
        detector_factories: Each is called once for each call.
    """

    def __init__(
        self,
        vad: VoiceActivityDetector,
        model: FrameModel,
        card: ModelCard,
        config: AnalysisConfig = DEFAULT_ANALYSIS_CONFIG,
        detector_factories: tuple[DetectorFactory, ...] = (),
    ) -> None:
        self._vad = vad
        self._model = model
        self._card = card
        self._config = config
        self._detector_factories = detector_factories
        self._call: CallProcessor | None = None
        self._network = NetworkAnalyzer({})
        self._completed_channels: list[Channel] = []
        self._completed_findings: list[Finding] = []
        self._completed_duration_s = 0.0
        self._notes: list[str] = []
        self._is_finalized = False

    def process_source(
        self, source: AudioSource, on_progress: Callable[[], None] | None = None
    ) -> None:
        """Processes every call of an open source, and calls `on_progress` after each chunk."""
        self._notes += source.notes
        self._completed_findings += detect_no_media(source.dialogs)
        for call in source.calls:
            self.start_call(call.channel_indices, call.streams)
            for chunk in call.chunks:
                self.process_chunk(chunk)
                if on_progress:
                    on_progress()

    def start_call(
        self, channel_indices: Sequence[int], streams: Mapping[int, RtpStream] | None = None
    ) -> None:
        """Ends the current call, if any, and starts the next.

        Args:
            channel_indices: The call's channels, which no other call of the session has.
            streams: By channel index, if the input is a capture.
        """
        self.check_not_finalized()
        self._end_call()
        self._network = NetworkAnalyzer(streams or {})
        self._call = CallProcessor(
            channel_indices,
            streams or {},
            self._vad,
            self._model,
            self._config.chunk_frames,
            [create_detector() for create_detector in self._detector_factories],
        )

    def process_chunk(self, chunk: AudioChunk) -> None:
        """Adds a chunk to the current call. Chunks must arrive in order of `start_s`."""
        self.check_not_finalized()
        if self._call is None:
            raise ValueError("start_call must be called before process_chunk")
        self._call.process_chunk(chunk)
        self._network.process_chunk(chunk)

    def get_verdict(self, min_duration_s: float = 0.0) -> Verdict:
        """Returns the verdict as if the audio ended here. It has no side effects.

        Args:
            min_duration_s: The duration to report if the caller still buffers some audio.
        """
        self.check_not_finalized()
        channels, findings = self._completed_channels, self._completed_findings
        duration_s = max(self._completed_duration_s, min_duration_s)
        if self._call:
            call_channels, call_findings = self._build_results(self._call)
            channels, findings = channels + call_channels, findings + call_findings
            duration_s = max(duration_s, self._call.duration_s)
        channels = sorted(channels, key=lambda channel: channel.channel)
        return Verdict.from_channels(channels, duration_s, self._card.id, self._notes, findings)

    def finalize(self) -> Verdict:
        """Ends the session, releases its audio, and returns the final verdict."""
        self._end_call()
        verdict = self.get_verdict()
        self._is_finalized = True
        return verdict

    def check_not_finalized(self) -> None:
        """Raises `CallgradeError` after `finalize`."""
        if self._is_finalized:
            raise CallgradeError("the session has been finalized; create a new session")

    def _end_call(self) -> None:
        if self._call:
            self._call.finalize()
            channels, findings = self._build_results(self._call)
            self._completed_channels += channels
            self._completed_findings += findings
            self._completed_duration_s = max(self._completed_duration_s, self._call.duration_s)
            self._call = None

    def _build_results(self, call: CallProcessor) -> tuple[list[Channel], list[Finding]]:
        frame_outputs = call.compute_frame_outputs()
        findings = self._network.add_findings(call.get_findings(), frame_outputs)
        channels = [
            build_channel_result(
                index,
                outputs,
                call.streams.get(index),
                [finding for finding in findings if finding.channel == index],
                self._card.clean_odds,
                self._config,
            )
            for index, outputs in frame_outputs.items()
        ]
        findings += infer_impairment_findings(channels, findings)
        channels = [self._network.assign_origin(channel) for channel in channels]
        return channels, self._network.merge_findings(findings)
