"""Prints verdicts for people: a table that leads with findings, followed by their advice."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table

from callgrade import Channel, Verdict
from callgrade.cli.measurements import format_measurements
from callgrade.cli.output import RELEASED_RTP_COLUMNS, VerdictsByPath
from callgrade.domain.findings import (
    MIN_UNAMBIGUOUS_CONFIDENCE,
    Finding,
    get_finding_definition,
    sort_findings,
)
from callgrade.domain.labels import ADVICE
from callgrade.domain.rtp import Rtp
from callgrade.utils.console import escape_control_characters

MAX_LISTED_INTERVALS = 3
AMBIGUITY_MARK = "?"
COLUMN_GAP = "  "
ALL_LEGS = "all"
INTERVAL_WIDTH = len("00:00–00:00")


class _Row(NamedTuple):
    leg: str
    finding: str
    intervals: Sequence[str] = ()
    details: Sequence[str] = ()


def print_table(verdicts: VerdictsByPath) -> None:
    """Prints each file's findings and legs, then the advice for each type of finding once."""
    files: list[tuple[str, list[_Row]]] = []
    findings: list[Finding] = []
    has_upstream_distortion = False
    for path, verdict in verdicts:
        files.append((escape_control_characters(path), list(_generate_rows(verdict))))
        findings += verdict.findings
        has_upstream_distortion |= any(
            channel.rtp and channel.rtp.distortion_origin == "upstream"
            for channel in verdict.channels
        )
    if not files:
        return
    advice = _collect_advice(findings, has_upstream_distortion)
    if sys.stdout.isatty():
        _print_for_terminal(files, advice)
    else:
        _print_for_pipe(files, advice)


def _print_for_terminal(files: Sequence[tuple[str, list[_Row]]], advice: dict[str, str]) -> None:
    """The path is a heading, which leaves the terminal's width to the findings."""
    console = Console(markup=False, emoji=False, highlight=False)
    finding_width = max(len("Finding"), *(len(row.finding) for _, rows in files for row in rows))
    fixed_width = len(ALL_LEGS) + finding_width + INTERVAL_WIDTH
    details_width = console.width - fixed_width - len(_Row._fields) * len(COLUMN_GAP)
    for file_index, (path, rows) in enumerate(files):
        table = Table(
            Column("Leg", width=len(ALL_LEGS), justify="right"),
            Column("Finding", width=finding_width),
            Column("When", width=INTERVAL_WIDTH, overflow="fold"),
            Column("Details", overflow="fold"),
            box=None,
            show_header=file_index == 0,
            header_style="dim",
        )
        for row in rows:
            details = _wrap_items(row.details, details_width)
            table.add_row(row.leg, row.finding, "\n".join(row.intervals), details)
        console.print(path, style="bold", soft_wrap=True)
        console.print(table, "", sep="\n")
    advice_table = Table.grid(Column(style="bold", no_wrap=True), Column(), padding=(0, 1))
    for title, text in advice.items():
        advice_table.add_row(f"{title}:", text)
    if advice:
        console.print(advice_table)


def _wrap_items(items: Sequence[str], width: int) -> str:
    """Joins `items` with commas, and starts a new line before one that would exceed `width`."""
    lines = list(items[:1])
    for item in items[1:]:
        if cell_len(f"{lines[-1]}, {item},") <= width:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    return ",\n".join(lines)


def _print_for_pipe(files: Sequence[tuple[str, list[_Row]]], advice: dict[str, str]) -> None:
    """Each row is one line that has its path, so that `grep` gives a complete result."""
    lines = [("File", "Leg", "Finding", "When", "Details")] + [
        (path, row.leg, row.finding, ", ".join(row.intervals), ", ".join(row.details))
        for path, rows in files
        for row in rows
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)
        )
        print(COLUMN_GAP.join(cells).rstrip())
    if advice:
        print("", *(f"{title}: {text}" for title, text in advice.items()), sep="\n")


def _generate_rows(verdict: Verdict) -> Iterator[_Row]:
    """Legs with findings come first, in the order of their most serious finding."""
    findings_by_channel: dict[int | None, list[Finding]] = defaultdict(list)
    for finding in verdict.findings:
        findings_by_channel[finding.channel].append(finding)
    channels = {channel.channel: channel for channel in verdict.channels}
    if _is_audio_fine(verdict):
        yield _Row(ALL_LEGS, "None", details=["The audio is fine"])
    elif not verdict.channels and not verdict.findings:
        yield _Row(ALL_LEGS, _format_status(verdict.status))
    for channel_index in dict.fromkeys([*findings_by_channel, *channels]):
        leg = ALL_LEGS if channel_index is None else str(channel_index)
        findings = findings_by_channel[channel_index]
        for finding in findings:
            yield _build_finding_row(leg, finding)
        if channel_index is not None:
            yield from _generate_channel_rows(channels[channel_index], bool(findings))
    for note in verdict.notes:
        yield _Row(ALL_LEGS, "(note)", details=[escape_control_characters(note)])


def _is_audio_fine(verdict: Verdict) -> bool:
    """Whether there is no finding, some speech was classified, and nothing was unreadable."""
    is_readable = all(channel.status in ("ok", "no_speech") for channel in verdict.channels)
    return verdict.status == "ok" and is_readable and not verdict.findings and not verdict.notes


def _format_type(finding_type: str) -> str:
    """Returns the title on a terminal, and in a pipe the type, which is stable for `grep`."""
    return get_finding_definition(finding_type).title if sys.stdout.isatty() else finding_type


def _build_finding_row(leg: str, finding: Finding) -> _Row:
    title = _format_type(finding.type)
    if finding.confidence < MIN_UNAMBIGUOUS_CONFIDENCE:
        title += AMBIGUITY_MARK
    intervals = [
        f"{_format_time(math.floor(interval.start_s))}–{_format_time(math.ceil(interval.end_s))}"
        for interval in finding.intervals[:MAX_LISTED_INTERVALS]
    ]
    if len(finding.intervals) > MAX_LISTED_INTERVALS:
        intervals.append(f"{len(finding.intervals) - MAX_LISTED_INTERVALS} more")
    details = format_measurements(finding.measurements)
    if finding.call_id:
        details.append(f"Call-ID {escape_control_characters(finding.call_id)}")
    return _Row(leg, title, intervals, details)


def _generate_channel_rows(channel: Channel, has_findings: bool) -> Iterator[_Row]:
    leg = str(channel.channel)
    if channel.status == "ok":
        details = [
            f"speech {channel.speech_s:.0f} s",
            f"level {channel.speech_level_dbfs:.0f} dBFS",
            f"SNR {channel.snr_db:.0f} dB",
        ]
        yield _Row(leg, "" if has_findings else "None", details=details)
    else:
        yield _Row(leg, _format_status(channel.status))
    if channel.rtp:
        yield _Row(leg, "", details=_format_rtp(channel.rtp))


def _format_status(status: str) -> str:
    return f"({status})"


def _format_rtp(rtp: Rtp) -> list[str]:
    parts = [f"{rtp.source} → {rtp.destination}", rtp.codec, f"call {rtp.call}"]
    if rtp.call_id:
        parts.append(f"Call-ID {rtp.call_id}")
    parts += [f"{rtp.packets} packets", f"{rtp.lost} lost"]
    if rtp.late is not None:
        parts += [f"{rtp.late} late", f"jitter {rtp.jitter_ms:.1f} ms"]
    parts += format_measurements(rtp.model_dump(exclude={*RELEASED_RTP_COLUMNS, "duration_s"}))
    if rtp.distortion_origin:
        parts.append(f"distortion arose: {rtp.distortion_origin}")
    return [escape_control_characters(part) for part in parts]


def _collect_advice(findings: Sequence[Finding], has_upstream_distortion: bool) -> dict[str, str]:
    """Returns the advice by title, most serious first."""
    definitions = (get_finding_definition(finding.type) for finding in sort_findings(findings))
    advice = {_format_type(item.type): item.advice for item in definitions if item.advice}
    if has_upstream_distortion:
        advice["Upstream"] = ADVICE["upstream"]
    if any(finding.confidence < MIN_UNAMBIGUOUS_CONFIDENCE for finding in findings):
        advice[f"Marked {AMBIGUITY_MARK}"] = "The evidence is ambiguous; listen before you act."
    return advice


def _format_time(seconds: int) -> str:
    return f"{seconds // 60}:{seconds % 60:02}"
