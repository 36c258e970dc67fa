"""One-way audio from packets: one direction is absent while the other one flows."""

import math
from typing import TYPE_CHECKING

from callgrade.analysis.network.intervals import (
    TimeSpan,
    build_intervals,
    clip_spans,
    sum_durations,
)
from callgrade.domain.findings import AMBIGUOUS_CONFIDENCE, Finding, FindingType

if TYPE_CHECKING:
    from callgrade.capture.flow_activity import FlowActivity
    from callgrade.capture.rtp_streams import RtpStream

MIN_ABSENCE_S = 3.0
"""At a normal answer or hang-up, the directions start and stop closer together than this."""
MIN_AMBIGUOUS_ABSENCE_S = 10.0
"""For an absence that may be normal: at the start of a call, or without its signalling."""
MIN_UPDATE_INTERVALS = 3
MIN_OVERLONG_PAUSE_S, MIN_OVERLONG_PAUSE_RATIO = 20.0, 1.5
MAX_LISTENER_TALK_S = 3.0
MAX_PROMPT_START_S = 1.0
MAX_SINGLE_TALKSPURT_S = 5.0
SIGNALLED_CONFIDENCE = 0.95


def detect_absent_direction(stream: RtpStream, is_silent: bool) -> list[Finding]:
    """Returns findings on the direction opposite to `stream`, if it is absent at the start or end.

    A direction that resumes was either paused by its sender or had a dropout.

    Args:
        stream: The direction that flows.
        is_silent: Whether `stream` is readable and has no speech.
    """
    flow, reverse, dialog = stream.activity, stream.reverse_flows, stream.dialog
    two_way_spans_s = dialog.two_way_spans if dialog else [(-math.inf, math.inf)]
    spans_s = clip_spans(two_way_spans_s, flow.start_s, flow.end_s)
    is_signalled = dialog is not None and dialog.is_answered
    confidence = SIGNALLED_CONFIDENCE if is_signalled else AMBIGUOUS_CONFIDENCE
    if reverse is None:
        # Without SIP, the capture may simply cover one direction.
        if dialog is None or sum_durations(spans_s) < MIN_ABSENCE_S:
            return []
        return [_build_finding(None, spans_s, confidence, dialog.call_id)]
    # A queue sends nothing between its announcements, and its caller says nothing.
    if is_silent or not spans_s:
        return []

    findings = []
    first, last = reverse
    leading_spans_s = clip_spans(spans_s, -math.inf, first.start_s)
    if (
        is_signalled
        and first.suppression is None
        and min(sum_durations(leading_spans_s), first.end_s - first.start_s)
        >= MIN_AMBIGUOUS_ABSENCE_S
    ):
        findings.append(_build_finding(first.channel_index, leading_spans_s, AMBIGUOUS_CONFIDENCE))
    is_single_talkspurt = (
        first is last
        and sum_durations(leading_spans_s) > MAX_PROMPT_START_S
        and last.end_s - last.start_s < MAX_SINGLE_TALKSPURT_S
    )
    trailing_spans_s = clip_spans(spans_s, last.end_s, math.inf)
    min_absence_s = max(get_min_absence_s(last), 0 if is_signalled else MIN_AMBIGUOUS_ABSENCE_S)
    if not is_single_talkspurt and sum_durations(trailing_spans_s) >= min_absence_s:
        findings.append(_build_finding(last.channel_index, trailing_spans_s, confidence))
    elif _is_overlong_pause(last, sum_durations(trailing_spans_s)):
        findings.append(_build_finding(last.channel_index, trailing_spans_s, AMBIGUOUS_CONFIDENCE))
    return findings


def _is_overlong_pause(flow: FlowActivity, absence_s: float) -> bool:
    """Whether a sender that is silent in its pauses, and took part in the call, never resumed."""
    suppression = flow.suppression
    if suppression is None or suppression.talk_s <= MAX_LISTENER_TALK_S:
        return False
    return absence_s >= max(
        MIN_OVERLONG_PAUSE_S, MIN_OVERLONG_PAUSE_RATIO * suppression.longest_pause_s
    )


def get_min_absence_s(flow: FlowActivity) -> float:
    """Returns how long after its last packet a flow has failed; infinity if it may be a pause."""
    suppression = flow.suppression
    if flow.channel_index is None:
        return math.inf
    if suppression is None or suppression.ends_in_talkspurt:
        return MIN_ABSENCE_S
    if suppression.sends_updates:
        return max(MIN_ABSENCE_S, MIN_UPDATE_INTERVALS * suppression.longest_pause_s)
    return math.inf


def restrict_to_two_way_time(finding: Finding, stream: RtpStream) -> Finding | None:
    """Returns a finding from the audio of `stream`, limited to the time when its SDP is two-way."""
    if stream.dialog is None:
        return finding
    spans_s = [
        span_s
        for interval in finding.intervals
        for span_s in clip_spans(stream.dialog.two_way_spans, interval.start_s, interval.end_s)
    ]
    # A dead signal outlasts a hold by the pauses before and after it.
    one_way_s = finding.duration_s - sum_durations(spans_s)
    if sum_durations(spans_s) < min(one_way_s, MIN_AMBIGUOUS_ABSENCE_S):
        return None
    return finding.model_copy(update={"intervals": build_intervals(spans_s)})


def _build_finding(
    channel_index: int | None,
    spans_s: list[TimeSpan],
    confidence: float,
    call_id: str | None = None,
) -> Finding:
    return Finding(
        type=FindingType.ONE_WAY_AUDIO,
        channel=channel_index,
        call_id=call_id,
        confidence=confidence,
        intervals=build_intervals(spans_s),
        measurements={"absent_s": round(sum_durations(spans_s), 1)},
    )
