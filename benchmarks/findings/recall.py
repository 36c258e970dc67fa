"""Scores the verdicts on calls with one added fault."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from benchmarks.findings.dataset import SAMPLE_RATE, Leg
from benchmarks.findings.faults import FAULTS
from benchmarks.findings.tables import format_fraction, print_table
from benchmarks.findings.trials import Trial, generate_trials

from callgrade import Classifier, Verdict

MAX_EDGE_ERROR_S = 1.0
MAX_DELAY_ERROR_MS = 10.0
WAVEFORM_CODECS = ("pcm", "ulaw", "alaw")


@dataclass(frozen=True)
class Score:
    """The result of one trial. A fault is found only on its channel and at its time."""

    variant: str
    codec: str
    is_noticeable: bool
    is_found: bool
    has_edges: bool
    has_delay: bool
    is_called_fine: bool


def score_trial(trial: Trial, finding_type: str, verdict: Verdict) -> Score:
    matches = [
        finding
        for finding in verdict.findings
        if (finding.type, finding.channel) == (finding_type, trial.channel)
        and any(
            interval.start_s <= trial.end_s and interval.end_s >= trial.start_s
            for interval in finding.intervals
        )
    ]
    has_edges = has_delay = False
    if matches:
        intervals, measurements = matches[0].intervals, matches[0].measurements
        errors_s = (intervals[0].start_s - trial.start_s, intervals[-1].end_s - trial.end_s)
        has_edges = max(map(abs, errors_s)) <= MAX_EDGE_ERROR_S
        if expected_ms := trial.fault.parameters.get("delay_ms"):
            has_delay = abs(measurements["delay_ms"] - expected_ms) <= MAX_DELAY_ERROR_MS
    return Score(
        variant=str(trial.fault.variant),
        codec=trial.codec,
        is_noticeable=bool(trial.fault.is_noticeable),
        is_found=bool(matches),
        has_edges=bool(has_edges),
        has_delay=has_delay,
        is_called_fine=not verdict.findings,
    )


def report_recall(
    classifier: Classifier,
    legs: Sequence[Leg],
    fault_names: Sequence[str],
    trial_count: int,
    seed: int,
) -> None:
    """Prints recall for each fault, then the echo delay's accuracy for each echo path."""
    noticeable_scores: dict[str, list[Score]] = {}

    def measure_fault(name: str) -> list[object]:
        scores = [
            score_trial(
                trial, FAULTS[name][0], classifier.classify(trial.fault.samples, SAMPLE_RATE)
            )
            for trial in islice(generate_trials(legs, name, seed), trial_count)
        ]
        noticeable = noticeable_scores[name] = [score for score in scores if score.is_noticeable]
        return [
            name,
            len(noticeable),
            format_fraction([score.is_found for score in noticeable]),
            format_fraction(
                [score.is_found for score in noticeable if score.codec in WAVEFORM_CODECS]
            ),
            format_fraction([score.has_edges for score in noticeable]),
            sum(score.is_called_fine for score in noticeable),
            format_fraction([score.is_found for score in scores if not score.is_noticeable]),
        ]

    header = ["Fault", "Trials", "Recall", "PCM, G.711", "With edges", "Called fine", "Milder"]
    print_table("Noticeable faults", header, map(measure_fault, fault_names))

    rows = []
    for name in ("echo", "mono_echo"):
        scores = noticeable_scores.get(name, [])
        groups = {
            variant: [score for score in scores if score.variant == variant]
            for variant in sorted({score.variant for score in scores})
        }
        groups["GSM, Opus, MP3"] = [score for score in scores if score.codec not in WAVEFORM_CODECS]
        for path, group in groups.items():
            found = [score for score in group if score.is_found]
            rows.append(
                [name, path, len(group), len(found), sum(score.has_delay for score in found)]
            )
    if any(row[2] for row in rows):
        print_table("Echo delay", ["Fault", "Path", "Trials", "Found", "Within 10 ms"], rows)
