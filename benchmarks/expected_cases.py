"""Checks verdicts against a table of expected results.

    python -m benchmarks.expected_cases EXPECTED_CSV [--prefix calls/]

The columns are `path` (relative to the table), `label`, `findings`, `channel_count` and
`duration_s`. An empty cell is not checked. `findings` holds terms joined by `|`: `none` for an
empty list, `type` or `type@channel` for one that must be present, and `!type` for an absent one.
"""

import argparse
import csv
import sys
from pathlib import Path

from callgrade import CallgradeError, Classifier, Verdict

DURATION_TOLERANCE_S = 0.15


def list_mismatches(row: dict[str, str], verdict: Verdict) -> list[str]:
    """Returns a description of each expectation in `row` that `verdict` does not meet."""
    mismatches = []
    if row["label"] and verdict.label != row["label"]:
        mismatches.append(f"label is {verdict.label}, expected {row['label']}")
    if row["channel_count"] and len(verdict.channels) != int(row["channel_count"]):
        mismatches.append(f"{len(verdict.channels)} channels, expected {row['channel_count']}")
    if (
        row["duration_s"]
        and abs(verdict.duration_s - float(row["duration_s"])) > DURATION_TOLERANCE_S
    ):
        mismatches.append(f"duration_s is {verdict.duration_s}, expected {row['duration_s']}")
    present = {finding.type for finding in verdict.findings} or {"none"}
    present |= {f"{finding.type}@{finding.channel}" for finding in verdict.findings}
    for term in filter(None, row["findings"].split("|")):
        if (term.removeprefix("!") in present) == term.startswith("!"):
            mismatches.append(f"expected {term}")
    return mismatches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("expected_csv", type=Path)
    parser.add_argument("--prefix", default="", help="check only the paths that start with this")
    arguments = parser.parse_args()
    with arguments.expected_csv.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["path"].startswith(arguments.prefix)]

    classifier = Classifier()
    failure_count = 0
    for row in rows:
        try:
            verdict = classifier.classify(arguments.expected_csv.parent / row["path"])
            mismatches = list_mismatches(row, verdict)
            found = " ".join(f"{finding.type}@{finding.channel}" for finding in verdict.findings)
        except CallgradeError as error:
            mismatches, found = [str(error)], ""
        failure_count += bool(mismatches)
        print("FAIL" if mismatches else "ok  ", row["path"], f"[{found}]", "; ".join(mismatches))
    print(f"{len(rows) - failure_count} of {len(rows)} rows pass")
    sys.exit(failure_count > 0 or not rows)


if __name__ == "__main__":
    main()
