"""Writes packet captures of known audio."""

import io
import socket
import struct
from dataclasses import dataclass, replace

import dpkt
import numpy as np

from tests.helpers.signals import encode_packets, encode_wav

CALLER, CALLEE = ("192.0.2.1", 4000), ("192.0.2.2", 5000)


@dataclass(frozen=True)
class Packet:
    time: float
    sequence: int
    timestamp: int
    payload: bytes
    type: int = 0
    ssrc: int = 7
    ends: tuple = (CALLER, CALLEE)
    is_marked: bool = False

    def __bytes__(self):
        numbers = self.sequence % 2**16, self.timestamp % 2**32, self.ssrc
        return struct.pack("!BBHII", 0x80, self.is_marked << 7 | self.type, *numbers) + self.payload


@dataclass(frozen=True)
class Message:
    time: float
    text: str
    ends: tuple = (("192.0.2.1", 5060), ("192.0.2.2", 5060))

    def __bytes__(self):
        return self.text.encode()


def make_invite(call_id, endpoint, media="RTP/AVP 0", time=-1):
    header = f"INVITE sip:b@example.com SIP/2.0\r\nCall-ID: {call_id}\r\n\r\n"
    return Message(
        time, f"{header}v=0\r\nc=IN IP4 {endpoint[0]}\r\nm=audio {endpoint[1]} {media}\r\n"
    )


@dataclass(frozen=True)
class Datagram:
    time: float
    data: bytes
    ends: tuple

    def __bytes__(self):
        return self.data


def make_sip_message(time, start, cseq="1 INVITE", endpoint=None, media="RTP/AVP 0", call_id="c"):
    """Returns a request if `start` is a method, or a response if it is a status code."""
    is_request = isinstance(start, str)
    start_line = f"{start} sip:b@example.com SIP/2.0" if is_request else f"SIP/2.0 {start} Reason"
    text = f"{start_line}\r\nCall-ID: {call_id}\r\nCSeq: {cseq}\r\n\r\n"
    if endpoint:
        text += f"v=0\r\nc=IN IP4 {endpoint[0]}\r\nm=audio {endpoint[1]} {media}\r\n"
    return Message(time, text)


def make_offer_and_answer(
    time=0, offer="RTP/AVP 0", answer=None, ends=(CALLER, CALLEE), call_id="c"
):
    """Returns an INVITE and its 200 response, which arrives just before `time`."""
    return [
        make_sip_message(time - 0.1, "INVITE", "1 INVITE", ends[0], offer, call_id),
        make_sip_message(time - 0.01, 200, "1 INVITE", ends[1], answer or offer, call_id),
    ]


def make_bye(time, call_id="c"):
    return make_sip_message(time, "BYE", "9 BYE", call_id=call_id)


def make_rtcp_report(time, ends, ssrc, block=None, ntp_s=None):
    """Returns a receiver report, or a sender report if `ntp_s` is given.

    `block` is the SSRC, the loss fraction, the cumulative loss, the highest sequence number, and
    the NTP time of the last sender report and the delay since, both in seconds.
    """
    body = struct.pack("!I", ssrc)
    if ntp_s is not None:
        body += struct.pack("!Q12x", round(ntp_s * 2**32))
    if block:
        source_ssrc, fraction, lost_count, sequence, *times_s = block
        loss = max(int(fraction * 256), 0) << 24 | lost_count % 2**24
        times = (round(time_s * 2**16) for time_s in times_s)
        body += struct.pack("!III4xII", source_ssrc, loss, sequence, *times)
    header = struct.pack("!BBH", 0x80 | bool(block), 200 + (ntp_s is None), len(body) // 4)
    return Datagram(time, header + body, ends)


def encrypt_packets(packets, seed=0):
    """Replaces each payload with random bytes and a 10-byte tag, as SRTP appears on the wire."""
    rng = np.random.default_rng(seed)
    return [replace(packet, payload=rng.bytes(len(packet.payload) + 10)) for packet in packets]


def suppress_silence(packets, is_active, comfort_noise_interval=None):
    """Keeps the active packets, and marks the first of each talkspurt.

    With `comfort_noise_interval`, a pause starts with comfort noise, which is repeated after that
    many packet times.
    """
    sent, silent_count = [], 0
    for packet, is_sent in zip(packets, is_active, strict=False):
        if is_sent:
            sent.append(replace(packet, is_marked=silent_count > 0))
        elif comfort_noise_interval and silent_count % comfort_noise_interval == 0:
            sent.append(replace(packet, type=13, payload=b"\x46"))
        silent_count = 0 if is_sent else silent_count + 1
    return renumber_packets(sent)


def insert_stalls(packets, stall_counts):
    """Delays the packets from each index in `stall_counts` on by that many packet times."""
    ticks, total_count, stalled = 960 if packets[0].type == 111 else 160, 0, []
    for index, packet in enumerate(packets):
        total_count += stall_counts.get(index, 0)
        time, timestamp = packet.time + total_count / 50, packet.timestamp + total_count * ticks
        stalled.append(replace(packet, time=time, timestamp=timestamp))
    return stalled


def packetize(samples, codec="PCMU", **fields):
    """Encodes 16 kHz audio as 20 ms packets that arrive without jitter."""
    if codec == "opus":
        payloads, payload_type, ticks = encode_packets(samples, "libopus", 24_000), 111, 960
    else:
        if codec == "G722":
            data, size, payload_type = b"".join(encode_packets(samples, "g722", 64_000)), 160, 9
        else:
            subtype, size, payload_type = {
                "PCMU": ("ULAW", 160, 0),
                "PCMA": ("ALAW", 160, 8),
                "GSM": ("GSM610", 33, 3),
            }[codec]
            data = encode_wav(samples, 8_000, subtype, "RAW")
        payloads, ticks = (
            [data[offset : offset + size] for offset in range(0, len(data), size)],
            160,
        )
    return [
        Packet(index / 50, index, index * ticks, payload, payload_type, **fields)
        for index, payload in enumerate(payloads)
    ]


def shift_packets(packets, **offsets):
    """Adds each of `offsets` to the field of that name."""
    return [
        replace(
            packet, **{name: getattr(packet, name) + offset for name, offset in offsets.items()}
        )
        for packet in packets
    ]


def renumber_packets(packets):
    return [replace(packet, sequence=number) for number, packet in enumerate(packets)]


def build_link_frame(item, link=1, ipv6=False, vlan=False):
    (source, source_port), (destination, port) = item.ends
    udp = struct.pack("!4H", source_port, port, 8 + len(bytes(item)), 0) + bytes(item)
    hosts = [socket.inet_aton(host) for host in (source, destination)]
    if ipv6:
        ipv6_hosts = b"".join(b"\x20\x01\x0d\xb8" + bytes(8) + host for host in hosts)
        ip, ether_type = (
            struct.pack("!IHBB", 6 << 28, len(udp), 17, 64) + ipv6_hosts + udp,
            b"\x86\xdd",
        )
    else:
        header = struct.pack("!BBHIBBH", 0x45, 0, 20 + len(udp), 0, 64, 17, 0)
        ip, ether_type = header + b"".join(hosts) + udp, b"\x08\x00"
    vlan_tag = b"\x81\x00\x00\x05" if vlan else b""
    ethernet = bytes(12) + vlan_tag + ether_type
    return {1: ethernet, 113: bytes(14) + ether_type, 276: ether_type + bytes(18), 101: b""}[
        link
    ] + ip


def build_capture(items, writer=dpkt.pcap.Writer, link=1, snap=None, **framing):
    file = io.BytesIO()
    output = writer(file, linktype=link)
    for item in sorted(items, key=lambda item: item.time):
        output.writepkt(build_link_frame(item, link, **framing)[:snap], 1_800_000_000 + item.time)
    return file.getvalue()


def drop_packet_bursts(packets, rate, seed):
    """Removes the fraction `rate` of the packets, in bursts of one to four."""
    rng, lost = np.random.default_rng(seed), set()
    while len(lost) < rate * len(packets):
        start = int(rng.integers(1, len(packets) - 5))
        lost.update(range(start, start + int(rng.integers(1, 5))))
    return [packet for number, packet in enumerate(packets) if number not in lost]
