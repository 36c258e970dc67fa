"""Measures the findings on real conversations with added faults, through `Classifier`.

    python -m benchmarks.findings DATASET_DIRECTORY LEGS_CSV --split test

The splits have separate speakers and separate seeds. Tune on `train` only.
"""

import argparse
from pathlib import Path

from benchmarks.findings.dataset import list_clean_legs
from benchmarks.findings.false_alarms import report_false_alarms
from benchmarks.findings.faults import FAULTS
from benchmarks.findings.network import report_network_findings
from benchmarks.findings.recall import report_recall
from benchmarks.findings.timing import report_timing

from callgrade import Classifier

SEEDS = {"train": 1, "test": 2}
SECTIONS = ("recall", "false_alarms", "network", "timing")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset_directory", type=Path, help="the Harper Valley repository")
    parser.add_argument("legs_csv", type=Path, help="the legs that may be used")
    parser.add_argument("--split", choices=SEEDS, required=True)
    parser.add_argument("--trials", type=int, default=200, help="for each fault")
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    arguments = parser.parse_args()

    legs = list_clean_legs(arguments.dataset_directory, arguments.legs_csv, arguments.split)
    classifier = Classifier()
    if "recall" in arguments.sections:
        report_recall(classifier, legs, arguments.faults, arguments.trials, SEEDS[arguments.split])
    if "false_alarms" in arguments.sections:
        # Only test legs were screened.
        report_false_alarms(classifier, [leg for leg in legs if leg.is_screened] or legs)
    if "network" in arguments.sections:
        report_network_findings(classifier, legs, arguments.trials, SEEDS[arguments.split])
    if "timing" in arguments.sections:
        report_timing(legs)


if __name__ == "__main__":
    main()
