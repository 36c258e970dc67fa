"""Retrains on feedback from simulated users, honest and adversarial, through the HTTP API."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from callgrade import Label, Verdict
from callgrade.utils.executors import map_in_threads
from callgrade_training.data.parallel import map_with_progress
from callgrade_training.data.splits import Split
from callgrade_training.evaluation import plots
from callgrade_training.evaluation.metrics import score_verdicts
from callgrade_training.experiments.local_server import LocalServer, run_local_server
from callgrade_training.experiments.results import (
    Cell,
    ResultCache,
    format_markdown_table,
    format_percent,
)
from callgrade_training.experiments.simulated_calls import (
    SURVEY_TOKENS,
    SimulatedCall,
    sample_honest_label,
    simulate_call,
    synthesize_test_call,
)
from callgrade_training.synthesis.corpus import Corpus
from callgrade_training.synthesis.parameter_sampler import ParameterSampler
from callgrade_training.synthesis.transforms.codecs import NO_CODEC

NOVEL_IMPAIRMENT_FRACTION = 0.3
FEEDBACK_CALLS_SEED = 1
EVALUATION_CALLS_SEED = 2
SURVEY_SEED = 3


@dataclass(frozen=True)
class SurveyResponse:
    label: Label
    rater: str | None = None
    """None stands for a user who responds only once."""


def simulate_honest_user(call: SimulatedCall, sampler: ParameterSampler) -> SurveyResponse:
    """Selects the true label, apart from random errors."""
    return SurveyResponse(sample_honest_label(call, sampler))


def simulate_partly_hostile_users(call: SimulatedCall, sampler: ParameterSampler) -> SurveyResponse:
    """Makes a fifth of the users deny every impairment and report noise on clean calls."""
    if sampler.rng.random() >= 0.2:
        return simulate_honest_user(call, sampler)
    is_clean = call.true_label == Label.NO_IMPAIRMENT
    return SurveyResponse(Label.BACKGROUND_NOISE if is_clean else Label.NO_IMPAIRMENT)


def simulate_random_user(call: SimulatedCall, sampler: ParameterSampler) -> SurveyResponse:
    """Selects any of the survey's labels."""
    return SurveyResponse(sampler.sample_unrecorded(list(SURVEY_TOKENS)))


def simulate_constant_user(call: SimulatedCall, sampler: ParameterSampler) -> SurveyResponse:
    """Always selects noise."""
    return SurveyResponse(Label.BACKGROUND_NOISE)


def simulate_swapped_labels(call: SimulatedCall, sampler: ParameterSampler) -> SurveyResponse:
    """Exchanges noise and distortion in an honest response."""
    swaps = {
        Label.BACKGROUND_NOISE: Label.SPEECH_DISTORTION,
        Label.SPEECH_DISTORTION: Label.BACKGROUND_NOISE,
    }
    label = sample_honest_label(call, sampler)
    return SurveyResponse(swaps.get(label, label))


def simulate_gsm_bias(call: SimulatedCall, sampler: ParameterSampler) -> SurveyResponse:
    """Reports distortion on every clean GSM call."""
    if call.true_label == Label.NO_IMPAIRMENT and call.codec == "gsm":
        return SurveyResponse(Label.SPEECH_DISTORTION)
    return simulate_honest_user(call, sampler)


def simulate_dominant_rater(call: SimulatedCall, sampler: ParameterSampler) -> SurveyResponse:
    """Gives four fifths of the responses to one rater, who reports noise on every wideband call."""
    if sampler.rng.random() >= 0.8:
        return simulate_honest_user(call, sampler)
    label = Label.BACKGROUND_NOISE if call.codec == NO_CODEC else Label.NO_IMPAIRMENT
    return SurveyResponse(label, rater="dominant")


@dataclass(frozen=True)
class Scenario:
    name: str
    simulate_response: Callable[[SimulatedCall, ParameterSampler], SurveyResponse]
    has_novel_impairment: bool = False
    """Whether some calls have an impairment that no recipe makes. If so, there is only one run."""


SCENARIOS = (
    Scenario("A new fault", simulate_honest_user, has_novel_impairment=True),
    Scenario(
        "A new fault, a fifth hostile", simulate_partly_hostile_users, has_novel_impairment=True
    ),
    Scenario("Random votes", simulate_random_user),
    Scenario("Always noise", simulate_constant_user),
    Scenario("Noise and distortion swapped", simulate_swapped_labels),
    Scenario("Clean GSM called distorted", simulate_gsm_bias),
    Scenario("One rater sends most", simulate_dominant_rater),
)


def run_experiment(corpus: Corpus, output_directory: Path, call_count: int, run_count: int) -> None:
    """Runs each scenario against a new server, and writes nightly.md and nightly.png.

    Args:
        corpus: Its validation split gives the operator's calls, and its test split the frozen test.
        output_directory: Also holds the result cache.
        call_count: The calls with feedback in each scenario, and the size of the frozen test.
        run_count: The retraining runs over which those calls are divided.
    """

    @cache
    def simulate_calls(seed: int, novel_fraction: float, count: int) -> list[SimulatedCall]:
        simulate = partial(
            simulate_call, corpus.select_split(Split.VALIDATION), seed, novel_fraction
        )
        return list(map_with_progress(simulate, range(count), "Simulating calls"))

    @cache
    def synthesize_test_calls() -> list[SimulatedCall]:
        synthesize = partial(synthesize_test_call, corpus.select_split(Split.TEST))
        return list(map_with_progress(synthesize, range(call_count), "Making the frozen test"))

    def run_scenario(scenario: Scenario) -> Cell:
        if scenario.has_novel_impairment:
            novel_fraction, batch_count, evaluation_count = (
                NOVEL_IMPAIRMENT_FRACTION,
                1,
                call_count // 2,
            )
        else:
            novel_fraction, batch_count, evaluation_count = 0.0, run_count, 0
        calls = simulate_calls(FEEDBACK_CALLS_SEED, novel_fraction, call_count)
        evaluation_calls = simulate_calls(EVALUATION_CALLS_SEED, novel_fraction, evaluation_count)
        with TemporaryDirectory() as directory, run_local_server(Path(directory)) as server:
            scores = _score_serving_model(server, evaluation_calls, synthesize_test_calls())
            history = [scores]
            for batch in np.array_split(np.arange(call_count), batch_count):
                for index in batch.tolist():
                    _send_call_with_feedback(server, scenario, index, calls[index])
                report = server.retrain()
                if report["promoted"]:
                    scores = _score_serving_model(server, evaluation_calls, synthesize_test_calls())
                history.append(
                    scores | {"promoted": report["promoted"], "reason": report["reason"]}
                )
        return {"days": history}

    results = ResultCache(output_directory / "nightly")
    results.check_settings({"calls": call_count, "nights": run_count})
    histories = {
        scenario.name: results.get_or_compute(scenario.name, partial(run_scenario, scenario))[
            "days"
        ]
        for scenario in SCENARIOS
    }
    _write_table(histories, output_directory / "nightly.md")
    _write_plot(histories, output_directory / "nightly.png")


def _send_call_with_feedback(
    server: LocalServer, scenario: Scenario, index: int, call: SimulatedCall
) -> None:
    response = scenario.simulate_response(call, ParameterSampler(SURVEY_SEED, index))
    call_id, rater = f"call-{index}", response.rater or f"u{index}"
    server.post(f"/calls?call_id={call_id}", call.wav)
    feedback = {"call_id": call_id, "labels": [SURVEY_TOKENS[response.label]], "rater": rater}
    server.post("/feedback", feedback)


def _score_serving_model(
    server: LocalServer, evaluation_calls: list[SimulatedCall], test_calls: list[SimulatedCall]
) -> Cell:
    def classify(call: SimulatedCall) -> Verdict:
        return Verdict.model_validate(server.post("/classify", call.wav))

    verdicts = list(map_in_threads(classify, test_calls))
    scores = score_verdicts([[call.true_label] for call in test_calls], verdicts)
    is_wrong = [classify(call).label != call.true_label for call in evaluation_calls]
    error_rate = float(np.mean(is_wrong)) if is_wrong else None
    return {"frozen": scores.balanced_accuracy, "errors": error_rate}


def _write_table(histories: dict[str, list[Cell]], path: Path) -> None:
    """Writes a row for each scenario. A history has the initial scores, then those of each run."""
    rows = []
    for name, (initial, *runs) in histories.items():
        promotions = f"{sum(run['promoted'] for run in runs)} of {len(runs)}"
        errors = ""
        if initial["errors"] is not None:
            errors = _format_change(initial["errors"], runs[-1]["errors"])
        accuracy = _format_change(initial["frozen"], min(run["frozen"] for run in runs))
        rows.append([name, promotions, errors, accuracy])
    header = [
        "Users",
        "Nights promoted",
        "Errors on the operator's calls, %",
        "Frozen test, worst, %",
    ]
    path.write_text(format_markdown_table(header, rows), "utf-8")


def _format_change(before: float, after: float) -> str:
    return f"{format_percent(before)} → {format_percent(after)}"


def _write_plot(histories: dict[str, list[Cell]], path: Path) -> None:
    def build_curves(metric: str) -> dict[str, plots.Curve]:
        return {
            name: (range(len(history)), [scores[metric] for scores in history])
            for name, history in histories.items()
            if history[0][metric] is not None
        }

    panels = {
        "Errors on the operator's calls": build_curves("errors"),
        "Frozen test accuracy": build_curves("frozen"),
    }
    plots.plot_curves(panels, path, x_label="night", y_label="share")
