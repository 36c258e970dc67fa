"""One-way audio in a recording: a channel without sound of its own while another one talks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from callgrade.analysis.detectors.echo import delay_frame_power
from callgrade.analysis.detectors.evidence import compute_quantile
from callgrade.analysis.detectors.features import (
    SECOND_FRAMES,
    AudioWindow,
    ChannelEnvelope,
    convert_db_to_power,
)
from callgrade.analysis.detectors.signal_detector import CallContext
from callgrade.audio.intervals import find_true_intervals
from callgrade.audio.types import FRAME_DURATION_S, Flags, Indices, Samples
from callgrade.domain.findings import AMBIGUOUS_CONFIDENCE, Finding, FindingType, build_interval

CLEAR_CONFIDENCE = 0.95
_MIN_NOTE_PROMINENCE = convert_db_to_power(12)


class _Run(NamedTuple):
    start: int
    stop: int
    confidence: float


@dataclass(frozen=True)
class OneWayAudioConfig:
    """Thresholds of `OneWayAudioDetector`."""

    max_dead_dbfs: float = -69.0
    """A signal below this is dead. G.711 A-law cannot code a signal below -72 dBFS."""
    min_sound_dbfs: float = -48.0
    min_sound_db: float = 10.0
    """How far a channel's own sound stands above its noise floor and any echo."""
    min_other_speech_s: float = 2.5
    min_sound_hops: int = 8
    """Of a frame's 20. Shorter sounds are clicks."""
    min_dead_s: float = 10.0
    min_silent_s: float = 25.0
    """For a channel that keeps a noise floor or an echo, but makes no more sound of its own."""
    max_hang_up_s: float = 2.0
    """A click this near the end does not interrupt a dead signal."""
    max_steady_range_db: float = 3.0
    """Noise and tones vary less than this, and music more."""
    max_gated_fraction: float = 0.25
    """A channel that is as dead in more of its other pauses is gated."""
    min_gated_speech_s: float = 1.6
    """A gated channel with less speech is a listener's."""
    min_talker_sound_s: float = 3.0
    """With less sound before a final silence, a channel is a listener's."""
    min_unanswered_turns: int = 3
    min_turn_gap_s: float = 2.0
    min_music_fraction: float = 0.25
    """If the talker's channel has music for this part of the time, it is an announcement."""


@dataclass(frozen=True)
class OneWayAudioDetector:
    """Reports a channel that is silent, stops, or holds only echo. See docs/findings.md."""

    config: OneWayAudioConfig = OneWayAudioConfig()

    def measure_window(
        self, window: AudioWindow, other_windows: Sequence[AudioWindow]
    ) -> list[tuple[int, Indices]]:
        """Returns, for a channel without speech, the frames in which another one has music."""
        pairs = [pair for other in other_windows for pair in ((window, other), (other, window))]
        return [
            (silent.channel_index, _find_music_frames(source))
            for silent, source in pairs
            if not silent.is_speech.any()
        ]

    def build_finding(
        self, channel: ChannelEnvelope, records: Sequence[Indices], call: CallContext
    ) -> Finding | None:
        talkers = [
            other for other in call.channels.values() if other is not channel and other.speech_s
        ]
        if len(talkers) != 1:
            return None
        (talker,) = talkers
        echo = call.get_finding(FindingType.ECHO, channel)
        if echo and echo.measurements.get("source_channel") != talker.channel_index:
            echo = None
        is_dead = channel.frame_power < convert_db_to_power(self.config.max_dead_dbfs)
        first_speech_frame = int(talker.is_speech.argmax())
        has_sound = self._find_own_sound(channel, talker, echo)
        if self._has_own_sound(channel, has_sound[first_speech_frame:], echo, call):
            runs = [
                self._classify_dead_run(channel, talker, start, stop)
                for start, stop in find_true_intervals(is_dead)
                if (stop - start) * FRAME_DURATION_S >= self.config.min_dead_s
            ]
            if not any(run.confidence for run in runs):
                runs = [self._classify_final_silence(channel, talker, has_sound, echo)]
        else:
            # Before that duration, the other leg may still be saying its greeting.
            is_clear = (
                len(is_dead) * FRAME_DURATION_S >= self.config.min_dead_s
                and talker.speech_s >= self.config.min_other_speech_s
                and (echo or is_dead[first_speech_frame:].mean() > 0.9)
            )
            runs = [_Run(0, len(is_dead), CLEAR_CONFIDENCE if is_clear else AMBIGUOUS_CONFIDENCE)]

        music_frames = np.zeros(0, np.intp)
        if records and not call.get_finding(FindingType.HUM, talker):
            music_frames = np.concatenate(records)
        runs = [
            run
            for run in runs
            if run.confidence and not self._has_other_cause(channel, run, music_frames)
        ]
        if not runs:
            return None
        speech_frames = sum(int(talker.is_speech[run.start : run.stop].sum()) for run in runs)
        return Finding(
            type=FindingType.ONE_WAY_AUDIO,
            channel=channel.channel_index,
            confidence=max(run.confidence for run in runs),
            intervals=[
                build_interval(run.start * FRAME_DURATION_S, run.stop * FRAME_DURATION_S)
                for run in runs
            ],
            measurements={"other_speech_s": round(speech_frames * FRAME_DURATION_S, 1)},
        )

    def _has_other_cause(self, channel: ChannelEnvelope, run: _Run, music_frames: Indices) -> bool:
        """Whether the talker plays music, or packets are absent, which audio cannot judge."""
        music_count = np.count_nonzero((music_frames >= run.start) & (music_frames < run.stop))
        music_fraction = music_count * SECOND_FRAMES / (run.stop - run.start)
        unsent_fraction = channel.is_unsent[run.start : run.stop].mean()
        return bool(music_fraction >= self.config.min_music_fraction or unsent_fraction > 0.5)

    def _has_own_sound(
        self, channel: ChannelEnvelope, has_sound: Flags, echo: Finding | None, call: CallContext
    ) -> bool:
        """Whether the channel has a word, a tone, music or static of its own."""
        if echo:
            return int(has_sound.sum()) > 1
        if channel.is_speech.any() or has_sound.any():
            return True
        low, high = (compute_quantile(channel.frame_power, fraction) for fraction in (0.2, 0.9))
        is_loud = low > convert_db_to_power(self.config.min_sound_dbfs + self.config.min_sound_db)
        is_music = high > low * convert_db_to_power(self.config.max_steady_range_db)
        return is_loud and (is_music or call.get_finding(FindingType.STATIC, channel) is not None)

    def _find_own_sound(
        self, channel: ChannelEnvelope, talker: ChannelEnvelope, echo: Finding | None
    ) -> Flags:
        """Flags the frames that exceed the noise floor and any echo, except a recorder's beeps."""
        config = self.config
        margin = convert_db_to_power(config.min_sound_db)
        noise_power = compute_quantile(channel.frame_power, 0.2)
        threshold = np.full(len(channel.is_speech), noise_power * margin)
        if echo:
            source_power = delay_frame_power(talker, echo.measurements["delay_ms"])
            # A room prolongs the echo, so the two previous frames contribute.
            prolonged_power = np.convolve(source_power, [0.1, 1, 0.5, 0.1])[1:-2]
            threshold += (
                prolonged_power * convert_db_to_power(echo.measurements["level_db"]) * margin
            )
        min_power = convert_db_to_power(config.min_sound_dbfs)
        is_loud = channel.hop_power > np.maximum(threshold, min_power)[:, None]
        has_sound: Flags = is_loud.sum(axis=1) >= config.min_sound_hops
        if echo:
            has_sound |= channel.is_speech & (channel.frame_power > 3 * threshold)
        elif not channel.is_speech.any():
            has_sound[has_sound] = ~self._is_shared_tone(
                channel.hop_power[has_sound], talker.hop_power[has_sound]
            )
        return has_sound

    def _is_shared_tone(self, power: Samples, talker_power: Samples) -> Flags:
        """Flags the rows of [frame, hop] whose sound is steady, and on the talker's channel too."""
        steady_ratio = convert_db_to_power(-self.config.max_steady_range_db)
        peak_power = power.max(axis=1, keepdims=True)
        is_at_peak = power > peak_power * steady_ratio
        # Two hops may hold the tone's edges.
        is_steady = is_at_peak.sum(axis=1) >= (power > peak_power / 1000).sum(axis=1) - 2
        is_shared = (~is_at_peak | (talker_power > power * steady_ratio)).all(axis=1)
        return np.asarray(is_steady & is_shared)

    def _classify_final_silence(
        self,
        channel: ChannelEnvelope,
        talker: ChannelEnvelope,
        has_sound: Flags,
        echo: Finding | None,
    ) -> _Run:
        """Returns the frames after the last sound, with confidence 0 if that is normal."""
        config, stop = self.config, len(has_sound)
        is_active = has_sound if echo else has_sound | channel.is_speech
        start = int(is_active.nonzero()[0].max(initial=-1)) + 1
        is_abnormal = (
            (stop - start) * FRAME_DURATION_S >= config.min_silent_s
            and has_sound.sum() * FRAME_DURATION_S >= config.min_talker_sound_s
            and self._count_turns(talker, start, stop) >= config.min_unanswered_turns
        )
        return _Run(start, stop, AMBIGUOUS_CONFIDENCE if is_abnormal else 0)

    def _count_turns(self, talker: ChannelEnvelope, start: int, stop: int) -> int:
        times_s = talker.is_speech[start:stop].nonzero()[0] * FRAME_DURATION_S
        return int(np.count_nonzero(np.diff(times_s, prepend=-np.inf) > self.config.min_turn_gap_s))

    def _classify_dead_run(
        self, channel: ChannelEnvelope, talker: ChannelEnvelope, start: int, stop: int
    ) -> _Run:
        """Returns the dead run from frame `start` to `stop`, with confidence 0 if it is normal."""
        config, power = self.config, channel.frame_power
        # A very low noise floor also counts as dead, so look for the start of the final level.
        min_frames = round(config.min_dead_s / FRAME_DURATION_S)
        dead_power = 3 * max(compute_quantile(power[stop - min_frames : stop], 0.9), 1e-10)
        live_frames = (power[start : stop - min_frames] > dead_power).nonzero()[0]
        start += int(live_frames.max(initial=-1)) + 1

        if (
            np.count_nonzero(talker.is_speech[start:stop]) * FRAME_DURATION_S
            < config.min_other_speech_s
        ):
            return _Run(start, stop, 0)
        is_other_pause = ~channel.is_speech
        is_other_pause[start:stop] = False
        pause_power = power[is_other_pause]
        is_gated = (pause_power < dead_power).sum() >= config.max_gated_fraction * len(pause_power)
        is_final = (len(power) - stop) * FRAME_DURATION_S <= config.max_hang_up_s
        is_final &= not channel.is_speech[stop:].any()
        if is_final and not is_gated:
            return _Run(start, stop, CLEAR_CONFIDENCE)
        is_abnormal = not is_gated or (is_final and channel.speech_s >= config.min_gated_speech_s)
        is_unanswered = self._count_turns(talker, start, stop) >= config.min_unanswered_turns
        return _Run(start, stop, AMBIGUOUS_CONFIDENCE if is_abnormal and is_unanswered else 0)


def _find_music_frames(window: AudioWindow) -> Indices:
    """Returns the quietest frame of each second in which it is mostly sustained notes."""
    rows, spectra = window.quiet_frames
    if not len(rows):
        return rows
    bands = spectra[:, 20:400].reshape(len(rows), -1, 20)  # 100 Hz each, from 100 Hz up
    band_floors = np.partition(bands, 10, axis=2)[..., 10:11]
    line_power = (bands * (bands > _MIN_NOTE_PROMINENCE * band_floors)).sum(axis=(1, 2))
    is_music = line_power > bands.sum(axis=(1, 2)) / 2
    # A vowel has lines too, but it is rarely the quietest frame of a second and this steady.
    is_steady = window.floor_power[rows] > window.frame_power[rows] / 4
    return rows[is_music & (is_steady | ~window.is_speech[rows])] + window.first_frame
