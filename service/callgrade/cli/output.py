"""Prints verdicts for programs: as JSON Lines or as CSV."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from callgrade import Channel, Verdict
from callgrade.domain.findings import Finding
from callgrade.domain.labels import IMPAIRMENT_LABELS
from callgrade.domain.rtp import Rtp
from callgrade.utils.console import escape_control_characters
from callgrade.utils.csv_escaping import write_csv

VerdictsByPath = Iterable[tuple[str, Verdict]]
CHANNEL_COLUMNS = (
    "channel",
    "status",
    "label",
    "confidence",
    "speech_s",
    "speech_level_dbfs",
    "snr_db",
)
RELEASED_RTP_COLUMNS = (
    "ssrc",
    "source",
    "destination",
    "call",
    "call_id",
    "codec",
    "start_s",
    "packets",
    "lost",
    "longest_burst",
    "duplicates",
    "late",
    "jitter_ms",
    "max_jitter_ms",
    "distortion_origin",
)
"""Programs may read these by index, so other fields of `Rtp` follow `FINDING_COLUMNS`."""
FINDING_COLUMNS = ("findings", "finding_confidences", "finding_intervals", "finding_measurements")
CSV_COLUMNS = (
    "path",
    *CHANNEL_COLUMNS,
    *IMPAIRMENT_LABELS,
    "duration_s",
    "model",
    *RELEASED_RTP_COLUMNS,
    *FINDING_COLUMNS,
    *(name for name in Rtp.model_fields if name not in (*RELEASED_RTP_COLUMNS, "duration_s")),
)


def print_json_lines(verdicts: VerdictsByPath) -> None:
    """Prints each verdict as one line of JSON, with its path."""
    for path, verdict in verdicts:
        print(json.dumps({"path": path} | verdict.model_dump(mode="json"), separators=(",", ":")))


def print_csv(verdicts: VerdictsByPath) -> None:
    """Prints a header, one row for each channel, and one for each call without a channel."""
    rows = (
        [cells.get(name) for name in CSV_COLUMNS]
        for path, verdict in verdicts
        for cells in _generate_rows(path, verdict)
    )
    write_csv(sys.stdout, CSV_COLUMNS, rows)


def _generate_rows(path: str, verdict: Verdict) -> Iterator[dict[str, object]]:
    """A finding without a channel is repeated in the row of each channel of its call."""
    file_cells: dict[str, object] = {
        "path": escape_control_characters(path),
        "duration_s": verdict.duration_s,
        "model": verdict.model,
    }
    channels_by_call_id: dict[str | None, list[int]] = defaultdict(list)
    for channel in verdict.channels:
        channels_by_call_id[channel.rtp.call_id if channel.rtp else None].append(channel.channel)
    findings_by_channel: dict[int, list[Finding]] = defaultdict(list)
    findings_by_call_id: dict[str | None, list[Finding]] = defaultdict(list)
    for finding in verdict.findings:
        if finding.channel is not None:
            findings_by_channel[finding.channel].append(finding)
        elif finding.call_id in channels_by_call_id:
            for channel_index in channels_by_call_id[finding.call_id]:
                findings_by_channel[channel_index].append(finding)
        else:
            findings_by_call_id[finding.call_id].append(finding)
    for channel in verdict.channels:
        finding_cells = _build_finding_cells(findings_by_channel[channel.channel])
        yield _build_channel_cells(channel) | finding_cells | file_cells
    for call_id, findings in findings_by_call_id.items():
        call_cells = {"status": "no_speech", "call_id": call_id}
        yield call_cells | _build_finding_cells(findings) | file_cells


def _build_channel_cells(channel: Channel) -> dict[str, object]:
    impairments = {str(label): value for label, value in (channel.impairments or {}).items()}
    return dict(channel) | impairments | dict(channel.rtp or {})


def _build_finding_cells(findings: Sequence[Finding]) -> dict[str, object]:
    """Each cell has one item for each finding, in the same order, separated by `|`."""
    items = [
        (
            finding.type,
            str(finding.confidence),
            " ".join(f"{interval.start_s}-{interval.end_s}" for interval in finding.intervals),
            " ".join(f"{name}={value:.10g}" for name, value in finding.measurements.items()),
        )
        for finding in findings
    ]
    return {
        name: "|".join(item[index] for item in items) for index, name in enumerate(FINDING_COLUMNS)
    }
