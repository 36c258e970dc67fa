"""Parses SIP and SDP for the state of each call and the payload types of each media port."""

import re
from collections import defaultdict
from dataclasses import dataclass

from callgrade.capture.dialogs import DialogTracker, MediaMode, SipMessage
from callgrade.capture.transport import Endpoint, Payload, format_host

_START_LINE = re.compile(rb"SIP/2\.0 \d{3} |[A-Z]{3,9} \S{1,500} SIP/2\.0\r?\n")
_CALL_ID = re.compile(r"^(?:call-id|i) ?: ?([!-~]{1,255})", re.IGNORECASE | re.MULTILINE)
_CSEQ_METHOD = re.compile(r"^cseq ?:[ \t]*\d+[ \t]+(\w+)", re.IGNORECASE | re.MULTILINE)
_DIRECTION = re.compile(r"^a=(sendrecv|sendonly|recvonly|inactive)\b", re.MULTILINE)
_MEDIA_MODES = {
    "sendrecv": MediaMode.TWO_WAY,
    "sendonly": MediaMode.ONE_WAY,
    "recvonly": MediaMode.ONE_WAY,
    "inactive": MediaMode.INACTIVE,
}
_HOLD_HOSTS = ("0.0.0.0", "::")
_MEDIA_LINE = re.compile(r"(\w+) (\d{1,5})(?:/\d+)? (\S+)", re.ASCII)
_CONNECTION = re.compile(r"^c=IN IP[46] ([\w.:]+)", re.MULTILINE)
_RTPMAP = re.compile(r"^a=rtpmap:(\d{1,3}) ([\w.\-]{1,32})/([1-9]\d{0,6})", re.MULTILINE | re.ASCII)
MAX_MESSAGE_FRAGMENTS = 8
MAX_MEDIA_SECTIONS = 16
MAX_SDP_DELAY_S = 1.0
"""Media may start this long before the SDP that describes it."""


@dataclass(frozen=True)
class SdpMediaDescription:
    arrival_s: float
    call_id: str | None
    host: str | None
    is_audio: bool
    is_encrypted: bool
    payload_types: dict[int, tuple[str, int]]
    """The encoding name and the clock rate of each payload type."""


class SipParser:
    """Collects the media descriptions and the dialogs of a capture."""

    def __init__(self) -> None:
        self.dialog_tracker = DialogTracker()
        self._descriptions_by_port: dict[int, list[SdpMediaDescription]] = defaultdict(list)
        self._fragments_by_hosts: dict[tuple[bytes, bytes], list[bytes]] = {}

    def process_payload(self, arrival_s: float, payload: Payload) -> None:
        """Parses a SIP message, which may continue in later TCP segments or IP fragments."""
        hosts = payload.source[0], payload.destination[0]
        if _START_LINE.match(payload.data):
            self._fragments_by_hosts[hosts] = []
        elif payload.is_udp or not payload.data or hosts not in self._fragments_by_hosts:
            return
        fragments = self._fragments_by_hosts[hosts]
        fragments.append(payload.data)
        self._parse_message(arrival_s, b"".join(fragments).decode("latin-1"), payload.is_truncated)
        if len(fragments) == MAX_MESSAGE_FRAGMENTS:
            del self._fragments_by_hosts[hosts]

    def find_description(self, endpoint: Endpoint, start_s: float) -> SdpMediaDescription | None:
        """Returns the description of a flow to or from `endpoint` that starts at `start_s`.

        Ports are reused, so the nearest preceding description is preferred. Behind NAT the SDP
        and the packets have different hosts, so a match of the port alone is the fallback.
        """
        descriptions = self._descriptions_by_port.get(endpoint[1])
        if not descriptions:
            return None
        host = format_host(endpoint)
        return min(
            reversed(descriptions),
            key=lambda description: (
                description.host != host,
                description.arrival_s > start_s + MAX_SDP_DELAY_S,
                abs(start_s - description.arrival_s),
            ),
        )

    def _parse_message(self, arrival_s: float, message: str, is_truncated: bool) -> None:
        session_section, *media_sections = message.split("\nm=", MAX_MEDIA_SECTIONS)
        call_id = _CALL_ID.search(session_section)
        media_modes, audio_endpoints = [], []
        for section in media_sections:
            if not (media_line := _MEDIA_LINE.match(section)):
                continue
            media_type, port, protocol = media_line.groups()
            connection = _CONNECTION.search(section) or _CONNECTION.search(session_section)
            description = SdpMediaDescription(
                arrival_s,
                call_id=call_id[1] if call_id else None,
                host=connection[1].lower() if connection else None,
                is_audio=media_type == "audio",
                is_encrypted="SAVP" in protocol,
                payload_types={
                    int(payload_type): (name, int(clock_rate))
                    for payload_type, name, clock_rate in _RTPMAP.findall(section)
                },
            )
            self._descriptions_by_port[int(port)].append(description)
            media_mode = MediaMode.INACTIVE
            if description.is_audio and int(port):
                audio_endpoints.append((description.host, int(port)))
                # The direction attribute of a truncated message may be cut off.
                if description.host not in _HOLD_HOSTS and not is_truncated:
                    direction = _DIRECTION.search(section) or _DIRECTION.search(session_section)
                    media_mode = _MEDIA_MODES[direction[1] if direction else "sendrecv"]
            media_modes.append(media_mode)
        if call_id:
            self.dialog_tracker.process_message(
                SipMessage(
                    arrival_s,
                    call_id[1],
                    *_parse_method_and_status(session_section),
                    max(media_modes, default=None),
                    audio_endpoints,
                )
            )


def _parse_method_and_status(message: str) -> tuple[str, int | None]:
    """Returns the method, and the status code of a response. `message` has a valid start line."""
    first_word, second_word, _ = message.split(" ", 2)
    if first_word != "SIP/2.0":
        return first_word, None
    method = _CSEQ_METHOD.search(message)
    return method[1].upper() if method else "", int(second_word)
