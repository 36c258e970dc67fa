"""Follows each SIP dialog for the times in which media is expected."""

from dataclasses import dataclass, field
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

TimeSpan = tuple[float, float]
"""A start and an end in seconds."""
MIN_MEDIA_S = 2.0
_OFFER_ANSWER_METHODS = ("INVITE", "ACK", "PRACK", "UPDATE")


class MediaMode(IntEnum):
    """The number of directions in which an SDP allows audio."""

    INACTIVE = 0
    ONE_WAY = 1
    TWO_WAY = 2


class SipMessage(NamedTuple):
    arrival_s: float
    call_id: str
    method: str
    """For a response, that of its request."""
    status_code: int | None
    """None for a request."""
    media_mode: MediaMode | None
    """None without an SDP."""
    audio_endpoints: list[tuple[str | None, int]]


@dataclass(frozen=True)
class Dialog:
    """The signalling of one Call-ID. Times are on the capture's clock."""

    call_id: str
    is_answered: bool
    has_bye: bool
    media_spans: list[TimeSpan]
    """When at least one direction should carry audio. Early media is not included."""
    two_way_spans: list[TimeSpan]
    """When both should. If the capture has no response at all, they follow the offer alone."""
    last_sdp_s: float
    audio_endpoints: set[tuple[str | None, int]]
    """The host and the port of each audio description."""

    @property
    def expects_packets(self) -> bool:
        """Whether the call was answered, and allowed audio for long enough that RTP must flow."""
        media_s = sum(end_s - start_s for start_s, end_s in self.media_spans)
        return self.is_answered and media_s >= MIN_MEDIA_S


@dataclass
class _DialogState:
    has_response: bool = False
    answer_s: float | None = None
    bye_s: float | None = None
    latest_modes: dict[bool, MediaMode] = field(default_factory=dict)
    """Of the latest request (True) and of the latest response (False) with an SDP."""
    mode_changes: list[tuple[float, MediaMode]] = field(default_factory=list)
    audio_endpoints: set[tuple[str | None, int]] = field(default_factory=set)


class DialogTracker:
    """Collects the SIP messages of a capture. Retransmitted and proxied copies change nothing."""

    def __init__(self) -> None:
        self._states: dict[str, _DialogState] = {}

    def process_message(self, message: SipMessage) -> None:
        if message.method not in (*_OFFER_ANSWER_METHODS, "BYE"):
            return
        state = self._states.setdefault(message.call_id, _DialogState())
        status_class = (message.status_code or 0) // 100
        state.has_response |= message.status_code is not None
        if message.method == "BYE":
            if state.bye_s is None:
                state.bye_s = message.arrival_s
            return
        if message.method == "INVITE" and status_class == 2 and state.answer_s is None:
            state.answer_s = message.arrival_s
        if message.media_mode is not None and status_class <= 2:
            state.latest_modes[message.status_code is None] = message.media_mode
            state.mode_changes.append((message.arrival_s, min(state.latest_modes.values())))
            state.audio_endpoints.update(message.audio_endpoints)

    def build_dialogs(self, origin_s: float, capture_end_s: float) -> dict[str, Dialog]:
        """Returns the dialogs that have an SDP, by Call-ID, with times counted from `origin_s`."""
        return {
            call_id: Dialog(
                call_id,
                is_answered=state.answer_s is not None,
                has_bye=state.bye_s is not None,
                media_spans=_find_spans(state, MediaMode.ONE_WAY, origin_s, capture_end_s),
                two_way_spans=_find_spans(state, MediaMode.TWO_WAY, origin_s, capture_end_s),
                last_sdp_s=state.mode_changes[-1][0] - origin_s,
                audio_endpoints=state.audio_endpoints,
            )
            for call_id, state in self._states.items()
            if state.mode_changes
        }

    def get_first_answer_s(self) -> float | None:
        """Returns the arrival time of the first answer, or None if no call was answered."""
        times_s = (state.answer_s for state in self._states.values() if state.answer_s is not None)
        return min(times_s, default=None)


def _find_spans(
    state: _DialogState, min_mode: MediaMode, origin_s: float, capture_end_s: float
) -> list[TimeSpan]:
    call_start_s = state.answer_s if state.has_response else state.mode_changes[0][0]
    if call_start_s is None:
        return []
    call_end_s = capture_end_s if state.bye_s is None else state.bye_s
    spans: list[TimeSpan] = []
    changes = [*state.mode_changes, (call_end_s, MediaMode.INACTIVE)]
    for (change_s, mode), (next_change_s, _) in pairwise(changes):
        start_s = max(change_s, call_start_s) - origin_s
        end_s = min(next_change_s, call_end_s) - origin_s
        if mode >= min_mode and start_s < end_s:
            if spans and spans[-1][1] == start_s:
                start_s = spans.pop()[0]
            spans.append((start_s, end_s))
    return spans
