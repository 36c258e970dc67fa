import pytest
from hypothesis import given
from hypothesis import strategies as st

from callgrade.capture.e_model import compute_burst_ratio, estimate_mos


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("PCMU", 0), 4.41),  # R = 93.2
        (("G729", 0), 4.10),  # R = 93.2 - 11
        (("PCMU", 0.05), 3.92),  # R = 93.2 - 95 * 5 / (5 + 25.1)
        (("PCMU", 0.05, 2), 3.86),  # R = 93.2 - 95 * 5 / (2.5 + 25.1)
        (("PCMU", 0, 1, 400), 3.56),  # R = 93.2 - 24.07
        (("PCMU", 1, 2), 1),
    ],
)
def test_estimate_mos_follows_g107(arguments, expected):
    assert estimate_mos(*arguments) == pytest.approx(expected, abs=0.006)


@given(st.floats(0, 0.9), st.floats(1, 100), st.floats(0, 5000))
def test_estimate_mos_is_bounded_and_falls_with_loss(fraction, burst_packets, delay_ms):
    ratio = compute_burst_ratio(fraction, burst_packets)
    scores = [estimate_mos("G729", fraction + extra, ratio, delay_ms) for extra in (0.1, 0)]
    assert 1 <= scores[0] <= scores[1] <= 4.41
