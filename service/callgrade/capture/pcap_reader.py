"""Reads the link frames of a pcap or pcapng file."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import dpkt
from dpkt import pcapng

LinkFrame = tuple[float, int, bytes]
"""The arrival time in seconds, the link type, and the data."""
MAX_RECORD_BYTES = 2**24

_SECTION_HEADER_TYPE = b"\n\r\r\n"
_LITTLE_ENDIAN_MAGIC = b"M<+\x1a"
_MIN_BLOCK_BYTES = 12
_PACKET_DATA_OFFSET = 28
_DEFAULT_RESOLUTION_EXPONENT = 6


class TruncatedCaptureError(Exception):
    """The file ends, or is corrupt, within a record."""


class _ExactReader:
    """Raises on a partial read, which dpkt would return as a short record."""

    name = "capture"

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_RECORD_BYTES:
            raise TruncatedCaptureError
        data = self._file.read(size)
        if 0 < len(data) < size:
            raise TruncatedCaptureError
        return data


def read_link_frames(file: BinaryIO, container: str) -> Iterator[LinkFrame]:
    """Yields the link frames of a file whose `container` is pcap or pcapng.

    Raises:
        TruncatedCaptureError: After the last complete record of a truncated or corrupt file.
    """
    file.seek(0)
    read_records = _read_pcapng if container == "pcapng" else _read_pcap
    try:
        yield from read_records(_ExactReader(file))
    except (dpkt.Error, struct.error, ValueError, IndexError) as error:
        raise TruncatedCaptureError from error


def _read_pcap(file: _ExactReader) -> Iterator[LinkFrame]:
    reader = dpkt.pcap.Reader(file)
    link_type = reader.datalink() & 0xFFFF
    for arrival_s, data in reader:
        if not data:
            raise TruncatedCaptureError
        yield float(arrival_s), link_type, data


def _read_pcapng(file: _ExactReader) -> Iterator[LinkFrame]:
    """dpkt's reader would apply the first interface's link type and clock to every frame."""
    byte_order = "<"
    interfaces: list[tuple[int, float]] = []
    while block := file.read(_MIN_BLOCK_BYTES):
        if block[:4] == _SECTION_HEADER_TYPE:
            byte_order = "<" if block[8:] == _LITTLE_ENDIAN_MAGIC else ">"
            interfaces = []
        block_type, block_bytes = struct.unpack_from(f"{byte_order}II", block)
        block += file.read(block_bytes - _MIN_BLOCK_BYTES)
        if len(block) < block_bytes:
            raise TruncatedCaptureError
        if block_type == pcapng.PCAPNG_BT_IDB:
            interfaces.append(_parse_interface(block, byte_order))
        elif block_type == pcapng.PCAPNG_BT_EPB:
            index, ticks_high, ticks_low, size = struct.unpack_from(f"{byte_order}4I", block, 8)
            link_type, tick_s = interfaces[index]
            data = block[_PACKET_DATA_OFFSET : _PACKET_DATA_OFFSET + size]
            yield (ticks_high << 32 | ticks_low) * tick_s, link_type, data


def _parse_interface(block: bytes, byte_order: str) -> tuple[int, float]:
    """Returns the link type, and the timestamp resolution in seconds."""
    if byte_order == "<":
        interface = pcapng.InterfaceDescriptionBlockLE(block)
    else:
        interface = pcapng.InterfaceDescriptionBlock(block)
    resolutions = (
        option.data[0] for option in interface.opts if option.code == pcapng.PCAPNG_OPT_IF_TSRESOL
    )
    resolution = next(resolutions, _DEFAULT_RESOLUTION_EXPONENT)
    base = 2.0 if resolution & 0x80 else 10.0
    return interface.linktype, base ** -(resolution & 0x7F)
