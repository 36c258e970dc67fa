"""Extracts the UDP or TCP payload of a link frame."""

import ipaddress
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import dpkt
from dpkt.ip import IP
from dpkt.ip6 import IP6

Endpoint = tuple[bytes, int]
"""A packed IP address and a port."""


class Payload(NamedTuple):
    source: Endpoint
    destination: Endpoint
    data: bytes
    is_udp: bool = False
    is_truncated: bool = False


def _parse_raw_ip(link_frame: bytes) -> Any:
    return IP6(link_frame) if link_frame[0] >> 4 == 6 else IP(link_frame)


ETHERNET_LINK_TYPE = 1
# The keys are the numbers of tcpdump.org/linktypes.html.
LINK_PARSERS: dict[int, Callable[[bytes], Any]] = {
    ETHERNET_LINK_TYPE: dpkt.ethernet.Ethernet,
    113: dpkt.sll.SLL,
    276: dpkt.sll2.SLL2,
    **dict.fromkeys([0, 108], lambda link_frame: _parse_raw_ip(link_frame[4:])),
    **dict.fromkeys([12, 14, 101, 228, 229], _parse_raw_ip),
}
# An ICMP error contains a copy of the packet that caused it, which is not a duplicate.
_ICMP_LAYERS = (dpkt.icmp.ICMP, dpkt.icmp6.ICMP6)

_ETHERNET_BYTES, _IPV4_BYTES, _UDP_BYTES = 14, 20, 8
_ETHERNET_IPV4_UDP = struct.Struct("!12x3sxH2xHxB2x4s4sHHH2x")
_IPV4_WITHOUT_OPTIONS = b"\x08\x00\x45"
"""The EtherType, followed by the IP version and header length."""
_FRAGMENT_MASK = 0x3FFF


def extract_payload(link_type: int, link_frame: bytes) -> Payload | None:
    """Returns the UDP or TCP payload, or None for other protocols and for a corrupt frame."""
    if link_type == ETHERNET_LINK_TYPE and (payload := _parse_ipv4_udp(link_frame)):
        return payload
    return _parse_layers(link_type, link_frame)


def _parse_ipv4_udp(link_frame: bytes) -> Payload | None:
    """Parses the usual frame, unfragmented UDP in IPv4 in Ethernet, at ten times dpkt's speed."""
    if len(link_frame) < _ETHERNET_IPV4_UDP.size:
        return None
    prefix, ip_bytes, fragment, protocol, source, destination, source_port, port, udp_bytes = (
        _ETHERNET_IPV4_UDP.unpack_from(link_frame)
    )
    stop = _ETHERNET_BYTES + ip_bytes
    if (
        prefix != _IPV4_WITHOUT_OPTIONS
        or protocol != dpkt.ip.IP_PROTO_UDP
        or fragment & _FRAGMENT_MASK
        or udp_bytes < _UDP_BYTES
        or ip_bytes != _IPV4_BYTES + udp_bytes
        or stop > len(link_frame)
    ):
        return None
    data = link_frame[_ETHERNET_IPV4_UDP.size : stop]
    return Payload((source, source_port), (destination, port), data, True)


def _parse_layers(link_type: int, link_frame: bytes) -> Payload | None:
    try:
        layer = LINK_PARSERS[link_type](link_frame)
    except Exception:  # on corrupt input dpkt raises nearly every type of exception
        return None
    ip = None
    while isinstance(layer, dpkt.Packet) and not isinstance(layer, _ICMP_LAYERS):
        if isinstance(layer, IP | IP6):
            ip = layer
        elif ip is not None and isinstance(layer, dpkt.udp.UDP | dpkt.tcp.TCP):
            is_udp = isinstance(layer, dpkt.udp.UDP)
            is_truncated = is_udp and layer.ulen - _UDP_BYTES > len(layer.data)
            source, destination = (ip.src, layer.sport), (ip.dst, layer.dport)
            return Payload(source, destination, layer.data, is_udp, is_truncated)
        layer = layer.data
    if ip is not None and isinstance(ip.data, bytes):  # a later fragment, which has no ports
        return Payload((ip.src, 0), (ip.dst, 0), ip.data)
    return None


def format_host(endpoint: Endpoint) -> str:
    """Returns the IP address as text."""
    return str(ipaddress.ip_address(endpoint[0]))


def format_endpoint(endpoint: Endpoint) -> str:
    """Returns `host:port`, with an IPv6 host in brackets."""
    host = format_host(endpoint)
    return f"[{host}]:{endpoint[1]}" if ":" in host else f"{host}:{endpoint[1]}"
