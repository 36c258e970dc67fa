"""When each flow carried packets, which flows oppose it, and which dialog it belongs to."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from callgrade.audio.types import Flags
from callgrade.capture.dialogs import Dialog
from callgrade.capture.jitter_buffer import Counts
from callgrade.capture.rtp_flows import Packets
from callgrade.capture.transport import Endpoint, format_host

MIN_PAUSE_S = 0.15
MIN_SILENCE_UPDATES = 3


@dataclass(frozen=True)
class SilenceSuppression:
    """How a sender behaves while its talker is silent."""

    longest_pause_s: float
    talk_s: float
    """The time outside pauses."""
    sends_updates: bool
    """Whether single packets, such as comfort noise updates, keep arriving during a pause."""
    ends_in_talkspurt: bool
    """Whether comfort noise starts every pause, but does not end the flow."""


@dataclass(frozen=True)
class FlowActivity:
    """Times are arrival times on the capture's clock."""

    source: Endpoint
    destination: Endpoint
    call_number: int
    channel_index: int | None
    """None if the flow has only DTMF events or comfort noise."""
    start_s: float
    end_s: float
    suppression: SilenceSuppression | None
    """None if the sender transmits continuously."""


class ReverseFlows(NamedTuple):
    """Of the flows in the other direction, the first to start and the last to end."""

    first: FlowActivity
    last: FlowActivity


class DialogMedia(NamedTuple):
    dialog: Dialog
    last_flow: FlowActivity | None
    """The dialog's flow that ends last, or None if it has no RTP."""
    is_media_captured: bool
    """Whether the capture has any RTP or RTCP. If not, its filter may have excluded them."""


def measure_suppression(
    packets: Packets, lost_counts: Counts, is_comfort_noise: Flags, is_event: Flags
) -> SilenceSuppression | None:
    """Returns None if a flow shows no silence suppression.

    Args:
        packets: In sequence order.
        lost_counts: [packet], directly before it.
        is_comfort_noise: [packet].
        is_event: [packet]: whether it is a DTMF event.
    """
    intervals_s = np.diff(packets["arrival_s"])
    ticks = np.diff(packets["timestamp"]).view(np.int32)
    packet_ticks = np.percentile(ticks[ticks > 0], 10) if (ticks > 0).any() else 0
    # A delay spike also separates two arrivals, but not their timestamps.
    is_pause = (intervals_s > MIN_PAUSE_S) & (ticks > 2 * packet_ticks) & (lost_counts[1:] == 0)
    is_pause |= (intervals_s > MIN_PAUSE_S) & is_comfort_noise[:-1] & (lost_counts[1:] == 0)
    is_pause &= ~(is_event[:-1] | is_event[1:])
    if not is_pause.any() and not is_comfort_noise.any():
        return None
    is_update = is_pause[:-1] & is_pause[1:] & ~packets["is_marked"][1:-1]
    starts_with_noise = is_comfort_noise[:-1][is_pause]
    return SilenceSuppression(
        longest_pause_s=float(intervals_s[is_pause].max(initial=0)),
        talk_s=float(intervals_s[~is_pause].sum()),
        sends_updates=int(is_update.sum()) >= MIN_SILENCE_UPDATES,
        ends_in_talkspurt=bool(
            is_pause.any()
            and starts_with_noise.all()
            and not (is_comfort_noise[-1] or is_event[-1])
        ),
    )


def find_reverse_flows(flows: Sequence[FlowActivity]) -> list[ReverseFlows | None]:
    """Returns, for each of `flows`, those of its call that travel the other way on its hop.

    A sender need not use the port on which it receives, so one shared endpoint is enough, as is
    the reversed pair of hosts. A relay's second copy of a stream matches neither.
    """
    extremes: dict[Hashable, ReverseFlows | None] = {}
    for flow in flows:
        for key in _list_path_keys(flow.call_number, flow.source, flow.destination):
            extremes[key] = _join_extremes([extremes.get(key), ReverseFlows(flow, flow)])
    return [
        _join_extremes(
            map(extremes.get, _list_path_keys(flow.call_number, flow.destination, flow.source))
        )
        for flow in flows
    ]


def match_dialogs(
    dialogs: Iterable[Dialog],
    flows: Sequence[FlowActivity],
    call_ids: Sequence[str | None],
    has_rtcp: bool,
) -> list[DialogMedia]:
    """Returns the dialogs that expect packets, each with its last flow.

    A PBX can give one flow two dialogs, so a flow also belongs to a concurrent dialog whose SDP
    has one of its endpoints.

    Args:
        dialogs: Of the capture.
        flows: Of the capture.
        call_ids: For each of `flows`.
        has_rtcp: Whether the capture contains RTCP.
    """
    flows_by_key: dict[Hashable, list[FlowActivity]] = defaultdict(list)
    for flow, call_id in sorted(zip(flows, call_ids, strict=True), key=lambda x: x[0].start_s):
        flows_by_key[call_id].append(flow)
        for endpoint in (flow.source, flow.destination):
            flows_by_key[format_host(endpoint), endpoint[1]].append(flow)
    last_flows_by_key = {
        key: list(accumulate(key_flows, lambda *pair: max(pair, key=_get_end_s)))
        for key, key_flows in flows_by_key.items()
    }
    results = []
    for dialog in dialogs:
        if not dialog.expects_packets:
            continue
        start_s, end_s = dialog.media_spans[0][0], dialog.media_spans[-1][1]
        candidates = []
        for key in (dialog.call_id, *dialog.audio_endpoints):
            count = bisect_right(flows_by_key.get(key, []), end_s, key=lambda flow: flow.start_s)
            if count and (flow := last_flows_by_key[key][count - 1]).end_s >= start_s:
                candidates.append(flow)
        last_flow = max(candidates, key=_get_end_s, default=None)
        results.append(DialogMedia(dialog, last_flow, has_rtcp or bool(flows)))
    return results


def _get_end_s(flow: FlowActivity) -> float:
    return flow.end_s


def _list_path_keys(call_number: int, source: Endpoint, destination: Endpoint) -> list[Hashable]:
    keys: list[Hashable] = [(call_number, source, None), (call_number, None, destination)]
    if source[0] != destination[0]:
        keys.append((call_number, source[0], destination[0]))
    return keys


def _join_extremes(groups: Iterable[ReverseFlows | None]) -> ReverseFlows | None:
    flows = [flow for group in groups if group for flow in group]
    if not flows:
        return None
    return ReverseFlows(min(flows, key=lambda flow: flow.start_s), max(flows, key=_get_end_s))
