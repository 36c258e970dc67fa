"""Adds the figures that need no audio to the statistics of a stream."""

from callgrade.capture import e_model
from callgrade.capture.jitter_buffer import JITTER_BUFFER_S
from callgrade.capture.packet_gaps import PacketGaps
from callgrade.capture.rtcp import FarEndReport
from callgrade.domain.rtp import Rtp


def add_quality_figures(statistics: Rtp, gaps: PacketGaps, far_end: FarEndReport) -> Rtp:
    """Returns `statistics` with the loss rates, the longest gap, the round trip and the MOS."""
    far_end_fraction, round_trip_s = far_end.loss_fraction, far_end.round_trip_s
    # The far end's count includes the packets that were lost before the capture point.
    late_fraction = gaps.late_count / gaps.expected_count
    missing_fraction = min(max(gaps.missing_fraction, (far_end_fraction or 0) + late_fraction), 1)
    mean_burst_packets = float(gaps.missing_counts.mean()) if len(gaps.missing_counts) else 1
    delay_s = 0.0
    if round_trip_s is not None:
        delay_s = round_trip_s / 2 + gaps.packet_duration_s + JITTER_BUFFER_S
    burst_ratio = e_model.compute_burst_ratio(gaps.missing_fraction, mean_burst_packets)
    mos = min(
        e_model.estimate_mos(codec_name, missing_fraction, burst_ratio, 1000 * delay_s)
        for codec_name in statistics.codec.split("+")
    )
    figures = {
        "loss_percent": round(100 * gaps.lost_count / gaps.expected_count, 2),
        "longest_gap_s": round(float(gaps.durations_s.max(initial=0)), 3),
        "e_model_mos": round(mos, 2),
    }
    if far_end_fraction is not None:
        figures["far_end_loss_percent"] = round(100 * far_end_fraction, 2)
    if round_trip_s is not None:
        figures["round_trip_ms"] = round(1000 * round_trip_s, 1)
    return statistics.model_copy(update=figures)
