"""The narrowband E-model (ITU-T G.107): a MOS from the codec, the packet loss and the delay."""

import math

DEFAULT_RATING = 93.2
"""The transmission rating R with every parameter at its default."""
MAX_BURST_RATIO = 2.0
"""Above this, the formula holds only for loss rates at which the ratio hardly matters."""
MAX_UNIMPAIRED_DELAY_MS = 100.0
_G711_FACTORS = (0.0, 25.1)
_CODEC_FACTORS = {"G729": (11.0, 19.0), "G723": (15.0, 16.1), "GSM": (20.0, 10.0)}
"""Ie and Bpl from ITU-T G.113, appendix I. GSM has no Bpl there, and takes that of GSM-EFR."""


def compute_burst_ratio(loss_fraction: float, mean_burst_packets: float) -> float:
    """Returns the mean burst length over that of random loss, from 1 to `MAX_BURST_RATIO`."""
    return min(max(mean_burst_packets * (1 - loss_fraction), 1.0), MAX_BURST_RATIO)


def estimate_mos(
    codec_name: str, loss_fraction: float, burst_ratio: float = 1.0, delay_ms: float = 0.0
) -> float:
    """Returns the estimated conversational quality, from 1 to 4.41.

    Args:
        codec_name: A codec without narrowband factors is rated as G.711 with concealment.
        loss_fraction: Of the packets, from 0 to 1.
        burst_ratio: See `compute_burst_ratio`.
        delay_ms: From mouth to ear. Echo is assumed to be cancelled.
    """
    codec_impairment, robustness = _CODEC_FACTORS.get(codec_name, _G711_FACTORS)
    loss_percent = 100 * loss_fraction
    loss_impairment = (
        (95 - codec_impairment) * loss_percent / (loss_percent / burst_ratio + robustness)
    )
    impairment = codec_impairment + loss_impairment + _compute_delay_impairment(delay_ms)
    rating = max(DEFAULT_RATING - impairment, 0)
    return max(1 + 0.035 * rating + 7e-6 * rating * (rating - 60) * (100 - rating), 1.0)


def _compute_delay_impairment(delay_ms: float) -> float:
    """Returns G.107's Idd."""
    if delay_ms <= MAX_UNIMPAIRED_DELAY_MS:
        return 0.0
    octaves = math.log2(delay_ms / MAX_UNIMPAIRED_DELAY_MS)
    return 25 * (math.pow(1 + octaves**6, 1 / 6) - 3 * math.pow(1 + (octaves / 3) ** 6, 1 / 6) + 2)
