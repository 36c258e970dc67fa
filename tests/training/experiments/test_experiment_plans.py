from collections import Counter

import pytest

from callgrade import Label
from callgrade_training.experiments.impairments import plan_cells
from callgrade_training.experiments.nightly import SCENARIOS
from callgrade_training.experiments.simulated_calls import SimulatedCall
from callgrade_training.synthesis.parameter_sampler import ParameterSampler

NOISE, REVERBERATION, DISTORTION, LOW_VOLUME, CLEAN = Label


def test_plan_cells_divides_the_windows_by_the_clips_down_to_min_epochs():
    configs = plan_cells(["mlp"], scale=1, windows_per_cell=50_000, min_epochs=4)
    sizes = {config.condition.name: (config.clip_count, config.epochs) for config in configs}
    assert sizes["Clean"] == (10_000, 5)
    assert sizes["8 noisy per clean"] == (15_000, 4)


@pytest.mark.parametrize(
    ("scenario_name", "true_label", "codec", "label", "expected_fraction"),
    [
        ("A new fault", NOISE, "gsm", NOISE, 2 / 3),
        ("A new fault", REVERBERATION, "gsm", DISTORTION, 2 / 3),
        ("A new fault, a fifth hostile", NOISE, "gsm", CLEAN, 0.2 + 0.8 / 9),
        ("Random votes", CLEAN, "gsm", LOW_VOLUME, 1 / 4),
        ("Always noise", CLEAN, "gsm", NOISE, 1),
        ("Noise and distortion swapped", NOISE, "gsm", DISTORTION, 2 / 3),
        ("Clean GSM called distorted", CLEAN, "gsm", DISTORTION, 1),
        ("Clean GSM called distorted", CLEAN, "opus", DISTORTION, 1 / 9),
        ("One rater sends most", CLEAN, "wideband", NOISE, 0.8 + 0.2 / 9),
    ],
)
def test_scenario_selects_a_label_at_its_documented_rate(
    scenario_name, true_label, codec, label, expected_fraction
):
    [scenario] = [scenario for scenario in SCENARIOS if scenario.name == scenario_name]
    call, sampler = SimulatedCall(b"", true_label, codec), ParameterSampler(0)
    counts = Counter(scenario.simulate_response(call, sampler).label for _ in range(4000))
    assert counts[label] / 4000 == pytest.approx(expected_fraction, abs=0.025)
