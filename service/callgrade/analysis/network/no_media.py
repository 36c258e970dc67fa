"""No media: an answered call without RTP in either direction."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from callgrade.analysis.network.intervals import build_intervals, clip_spans, sum_durations
from callgrade.analysis.network.one_way_audio import SIGNALLED_CONFIDENCE, get_min_absence_s
from callgrade.domain.findings import AMBIGUOUS_CONFIDENCE, Finding, FindingType

if TYPE_CHECKING:
    from callgrade.capture.flow_activity import DialogMedia

MIN_FINAL_ABSENCE_S = 10.0
MAX_REDIRECTION_S = 2.0
"""Media that stops this soon after an SDP was redirected, and may bypass the capture point."""


def detect_no_media(dialogs: Iterable[DialogMedia]) -> list[Finding]:
    """Returns a finding for each call whose RTP never starts, or stops long before its BYE."""
    return [finding for media in dialogs if (finding := _build_finding(media))]


def _build_finding(media: DialogMedia) -> Finding | None:
    dialog, last_flow, is_media_captured = media
    if last_flow is None:
        spans_s, min_absence_s = dialog.media_spans, 0.0
    elif dialog.has_bye and last_flow.end_s > dialog.last_sdp_s + MAX_REDIRECTION_S:
        spans_s = clip_spans(dialog.two_way_spans, last_flow.end_s, math.inf)
        min_absence_s = max(MIN_FINAL_ABSENCE_S, get_min_absence_s(last_flow))
    else:
        return None
    absent_s = sum_durations(spans_s)
    if absent_s < min_absence_s:
        return None
    return Finding(
        type=FindingType.NO_MEDIA,
        channel=None,
        call_id=dialog.call_id,
        confidence=SIGNALLED_CONFIDENCE if is_media_captured else AMBIGUOUS_CONFIDENCE,
        # The capture's clock starts with its first stream, which may follow this call.
        intervals=build_intervals(clip_spans(spans_s, 0, math.inf)),
        measurements={"absent_s": round(absent_s, 1)},
    )
