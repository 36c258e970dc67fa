"""Writes the rows that searches and statistics read."""

from typing import Any

from sqlalchemy import Connection, delete, insert, update

from callgrade.domain.calls import Call
from callgrade.domain.findings import list_finding_types
from callgrade.domain.queries import ANY_FINDING
from callgrade.domain.verdict import Verdict
from callgrade.store import daily_counts
from callgrade.store.database import Database
from callgrade.store.schema import calls, findings, tags


def summarize_verdict(verdict: Verdict) -> dict[str, Any]:
    """Returns the columns of `calls` that come from a verdict."""
    label = verdict.label or verdict.status
    return {"label": label, "confidence": verdict.confidence, "duration_s": verdict.duration_s}


def update_search_index(
    database: Database, connection: Connection, row_id: int, call: Call, is_new: bool
) -> None:
    """Makes a call's summary, tags, findings and daily counts those of `call`.

    Args:
        database: The database of `connection`.
        connection: A transaction that has locked the call's row.
        row_id: The id of that row.
        call: The verdict over all of the call's recordings.
        is_new: Whether the call has not been indexed before.
    """
    old_counts = {} if is_new else daily_counts.count_calls(connection, [row_id])
    summary = summarize_verdict(call)
    if not is_new:
        values = summary | {"started_at": call.started_at}
        connection.execute(update(calls).filter_by(id=row_id), values)
        connection.execute(delete(tags).filter_by(call=row_id))
        connection.execute(delete(findings).filter_by(call=row_id))

    common = {"call": row_id, "started_at": call.started_at}
    if call.tags:
        rows = [
            common | {"name": name, "value": value, "label": summary["label"]}
            for name, value in call.tags.items()
        ]
        connection.execute(insert(tags), rows)
    if call.findings:
        types = [ANY_FINDING, *list_finding_types(call.findings)]
        rows = [common | {"type": name, "rank": rank} for rank, name in enumerate(types)]
        connection.execute(insert(findings), rows)
    new_counts = daily_counts.count_calls(connection, [row_id])
    daily_counts.update_counts(database, connection, old_counts, new_counts)
