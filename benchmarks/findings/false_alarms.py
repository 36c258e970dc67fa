"""Counts the findings on legs to which no fault was added."""

from collections.abc import Sequence

import numpy as np
from benchmarks.findings.dataset import SAMPLE_RATE, Leg
from benchmarks.findings.signal_path import apply_codec, apply_filter
from benchmarks.findings.tables import print_table

from callgrade import Classifier
from callgrade.audio.types import Samples
from callgrade.domain.labels import IMPAIRMENT_LABELS

CONDITIONS = ("alone", "in its call", "telephone band", "gsm", "opus", "mp3")


def _read_condition(leg: Leg, condition: str) -> Samples:
    if condition == "in its call":
        return leg.read_call()
    samples = leg.read_samples()
    if condition == "telephone band":
        return apply_codec(apply_filter(samples, 4, (300, 3400), "bandpass"), "alaw")
    return samples if condition == "alone" else apply_codec(samples, condition)


def report_false_alarms(classifier: Classifier, legs: Sequence[Leg]) -> None:
    """Prints how many legs get a measured or a learned finding, and lists the measured ones."""
    alarm_rows = []

    def measure_condition(condition: str) -> list[object]:
        counts = np.zeros(2, int)
        used_legs = [leg for leg in legs if leg.other_path or condition != "in its call"]
        for leg in used_legs:
            verdict = classifier.classify(_read_condition(leg, condition), SAMPLE_RATE)
            findings = [finding for finding in verdict.findings if finding.channel == 0]
            measured = [finding for finding in findings if finding.type not in IMPAIRMENT_LABELS]
            counts += (bool(measured), len(measured) < len(findings))
            alarm_rows.extend(
                [
                    condition,
                    f"{leg.path.parent.name}/{leg.path.name}",
                    finding.type,
                    finding.intervals[0].start_s,
                    finding.measurements,
                ]
                for finding in measured
            )
        cells = [f"{count} ({count / len(used_legs):.1%})" for count in counts]
        return [condition, len(used_legs), *cells]

    header = ["Condition", "Legs", "With a measured finding", "With a learned finding"]
    print_table("Unchanged legs", header, map(measure_condition, CONDITIONS))
    print_table("Alarms", ["Condition", "Leg", "Type", "Start (s)", "Measurements"], alarm_rows)
