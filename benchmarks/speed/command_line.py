"""`callgrade classify` from a cold start, on directories, and on the largest inputs."""

from pathlib import Path

from benchmarks.speed.measure import (
    USAGE_COLUMNS,
    make_continuous_speech,
    make_conversation,
    measure_cli,
    print_table,
)
from tests.helpers.captures import build_capture, drop_packet_bursts, packetize, shift_packets
from tests.helpers.signals import encode_wav


def run_benchmark(directory: Path) -> None:
    for seed in range(50):
        (directory / f"{seed}.wav").write_bytes(encode_wav(make_continuous_speech(10, seed)))
    cold_starts = sorted(
        (measure_cli("classify", directory / "0.wav") for _ in range(9)),
        key=lambda usage: usage.seconds,
    )
    rows = [["One 10 s file", *cold_starts[4]]]
    for file_count in (1_000, 10_000):
        (batch_directory := directory / str(file_count)).mkdir()
        for index in range(file_count):
            (batch_directory / f"{index}.wav").hardlink_to(directory / f"{index % 50}.wav")
        rows.append(
            [f"{file_count:,} such files", *measure_cli("classify", batch_directory, "--json")]
        )
    for minutes in (6, 60):
        (directory / "call.wav").write_bytes(
            encode_wav(make_conversation(60 * minutes), 8_000, "ULAW")
        )
        rows.append(
            [
                f"A two-leg µ-law call of {minutes} min",
                *measure_cli("classify", directory / "call.wav"),
            ]
        )
    packets = drop_packet_bursts(packetize(make_continuous_speech(220)), 0.01, seed=0)
    for stream_count in (4, 40):
        data = build_capture(
            [
                packet
                for index in range(stream_count)
                for packet in shift_packets(packets, ssrc=index, time=index)
            ]
        )
        (directory / "calls.pcap").write_bytes(data)
        title = f"A G.711 capture of {len(data) / 1e6:.0f} MB"
        rows.append([title, *measure_cli("classify", directory / "calls.pcap")])
    print_table("The command line", ["", *USAGE_COLUMNS], rows)
