import dpkt
from hypothesis import given
from hypothesis import strategies as st

from callgrade.capture.transport import extract_payload


@given(st.binary(max_size=40), st.integers(14, 41), st.integers(0, 255), st.integers(30, 100))
def test_extract_payload_ethernet_fast_path_matches_raw_ip(data, index, value, size):
    udp = dpkt.udp.UDP(sport=5004, dport=6000, ulen=8 + len(data), data=data)
    ip = dpkt.ip.IP(src=b"\1\2\3\4", dst=b"\5\6\7\10", p=17, data=udp)
    original = bytes(dpkt.ethernet.Ethernet(data=ip)) + bytes(6)
    assert extract_payload(1, original).data == data
    for link_frame in (
        original,
        original[:size],
        original[:index] + bytes([value]) + original[index + 1 :],
    ):
        if link_frame[14] >> 4 == 4:
            assert extract_payload(1, link_frame) == extract_payload(228, link_frame[14:])
