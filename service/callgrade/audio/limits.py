"""Limits on the input. Each is checked before memory is allocated, and raises `LimitError`."""

from callgrade.errors import LimitError

MAX_BYTES = 4 * 1024**3
MAX_DURATION_S = 6 * 3600
MAX_CHANNELS = 8
MIN_SAMPLE_RATE = 4_000
MAX_SAMPLE_RATE = 192_000
MAX_PACKETS = 10_000_000
MAX_FLOWS = 200_000
MAX_STREAMS = 2_000
MAX_AMPLITUDE = 32.0
"""Float audio may exceed full scale, but 30 dB above it indicates unscaled integer samples."""


def check_bytes(size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise LimitError(f"the file has {size_bytes:,} bytes; the limit is {MAX_BYTES:,}")


def check_duration(duration_s: float) -> None:
    if duration_s > MAX_DURATION_S:
        raise LimitError(
            f"the recording is longer than the limit of {MAX_DURATION_S // 3600} hours"
        )


def check_layout(sample_rate: int, channel_count: int) -> None:
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise LimitError(
            f"the sample rate is {sample_rate} Hz; "
            f"it must be from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz"
        )
    if channel_count > MAX_CHANNELS:
        raise LimitError(f"the audio has {channel_count} channels; the limit is {MAX_CHANNELS}")


def check_packet_counts(packet_count: int, flow_count: int) -> None:
    if packet_count > MAX_PACKETS or flow_count > MAX_FLOWS:
        raise LimitError(
            f"the capture exceeds the limit of {MAX_PACKETS:,} RTP packets or {MAX_FLOWS:,} flows"
        )


def check_stream_count(stream_count: int) -> None:
    if stream_count > MAX_STREAMS:
        raise LimitError(f"the capture exceeds the limit of {MAX_STREAMS:,} RTP streams")


def check_stream_durations(durations_s: list[float]) -> None:
    """A capture may contain as much audio as the longest recording with the most channels."""
    check_duration(max(durations_s, default=0))
    max_total_s = MAX_CHANNELS * MAX_DURATION_S
    if sum(durations_s) > max_total_s:
        raise LimitError(
            f"the total duration of the capture's streams exceeds the limit of "
            f"{max_total_s // 3600} hours"
        )
