"""The text that `callgrade import` prints."""

from collections.abc import Iterator, Sequence

from callgrade.application.call_import import CallImportReport
from callgrade.application.export import CALLS_TABLE
from callgrade.application.feedback_import import FeedbackImportReport
from callgrade.application.import_listing import ImportListing
from callgrade.store.feedback import WriteOutcome

MAX_LISTED_TOKEN_COUNT = 20


def format_import_report(
    listing: ImportListing,
    call_report: CallImportReport,
    feedback_reports: Sequence[FeedbackImportReport],
) -> Iterator[str]:
    """Yields a summary line, and then a line for everything that was not stored as written."""
    stored_count = sum(report.outcomes[WriteOutcome.STORED] for report in feedback_reports)
    yield (
        f"Stored {call_report.new_count} new recordings ({call_report.known_count} were known) "
        f"and {stored_count} answers."
    )
    if call_report.extended_count:
        yield f"{call_report.extended_count} recordings replaced an incomplete stored copy."
    if listing.ignored_headings:
        yield f"{CALLS_TABLE}: ignored columns: {', '.join(listing.ignored_headings)}"
    for report in feedback_reports:
        yield from (f"{report.file.path}: {line}" for line in _describe_feedback_file(report))


def _describe_feedback_file(report: FeedbackImportReport) -> Iterator[str]:
    if report.file.ignored_headings:
        yield f"ignored columns: {', '.join(report.file.ignored_headings)}"
    for reason, row_count in report.file.skipped_counts.items():
        if row_count:
            yield f"rows {reason}: {row_count}"
    if count := report.outcomes[WriteOutcome.UNCHANGED]:
        yield f"answers that were already stored: {count}"
    if count := report.outcomes[WriteOutcome.OUTDATED]:
        yield f"answers not stored because the rater has a newer one: {count}"
    if rows := report.rows_without_call:
        first = f"{rows[0].feedback.call_id!r} in {rows[0].source_location}"
        yield f"answers that match no call yet: {len(rows)} (the first is {first})"
    if rows := report.rows_without_leg:
        first = f"{rows[0].feedback.leg!r} in {rows[0].source_location}"
        yield f"answers that match no leg of their call: {len(rows)} (the first is {first})"
    if report.unknown_labels:
        most_common = report.unknown_labels.most_common(MAX_LISTED_TOKEN_COUNT)
        tokens = [f"{token} ({count})" for token, count in most_common]
        if len(report.unknown_labels) > len(most_common):
            tokens.append(f"and {len(report.unknown_labels) - len(most_common)} more")
        yield f"labels stored but not understood: {', '.join(tokens)}"
