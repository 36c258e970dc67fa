"""Lists stored calls, newest first, with keyset pagination."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, FromClause, Select, exists, select, tuple_

from callgrade.domain.queries import ANY_FINDING, NO_FINDING, CallFilter, CallPage, CallSummary
from callgrade.errors import RequestError
from callgrade.store.database import Database
from callgrade.store.schema import calls, findings, tags

_CURSOR_TIME_FORMAT = "%Y%m%dT%H%M%S.%f"


def find_calls(database: Database, call_filter: CallFilter) -> CallPage:
    """Returns one page of the calls that match, and raises RequestError for an invalid cursor."""
    tags_by_call = defaultdict[int, dict[str, str]](dict)
    types_by_call = defaultdict[int, list[str]](list)
    with database.begin() as connection:
        rows = connection.execute(_build_query(call_filter).limit(call_filter.limit + 1)).all()
        has_next_page, rows = len(rows) > call_filter.limit, rows[: call_filter.limit]
        row_ids = [row.id for row in rows]
        query = select(findings).where(findings.c.call.in_(row_ids), findings.c.rank > 0)
        for finding in connection.execute(query.order_by(findings.c.rank)):
            types_by_call[finding.call].append(finding.type)
        for tag in connection.execute(select(tags).where(tags.c.call.in_(row_ids))):
            tags_by_call[tag.call][tag.name] = tag.value
    return CallPage(
        calls=[
            CallSummary(**row._asdict(), tags=tags_by_call[row.id], findings=types_by_call[row.id])
            for row in rows
        ],
        next=_format_cursor(rows[-1].started_at, rows[-1].id) if has_next_page else None,
    )


def _build_query(call_filter: CallFilter) -> Select[Any]:
    """Builds a query that scans one index in order: a finding's, a tag's, or the calls' own."""
    joins: list[tuple[FromClause, list[ColumnElement[bool]]]] = []
    if call_filter.finding and call_filter.finding != NO_FINDING:
        joins.append((findings, [findings.c.type == call_filter.finding]))
    for tag_filter in call_filter.tag:
        name, value = tag_filter.split("=", 1)
        tag = tags.alias()
        joins.append((tag, [tag.c.name == name, tag.c.value == value]))

    table: FromClause = calls
    row_id: ColumnElement[int] = calls.c.id
    query = select(calls)
    if joins:
        table, conditions = joins.pop(0)
        query, row_id = query.where(table.c.call == calls.c.id, *conditions), table.c.call
    query = query.order_by(table.c.started_at.desc(), row_id.desc())
    for other_table, conditions in joins:
        query = query.where(exists().where(other_table.c.call == row_id, *conditions))
    if call_filter.finding == NO_FINDING:
        has_finding = exists().where(findings.c.call == row_id, findings.c.type == ANY_FINDING)
        query = query.where(~has_finding)
    if call_filter.label:
        query = query.where(table.c.get("label", calls.c.label) == call_filter.label)
    if call_filter.since:
        query = query.where(table.c.started_at >= call_filter.since)
    if call_filter.until:
        query = query.where(table.c.started_at < call_filter.until)
    if call_filter.cursor:
        query = query.where(tuple_(table.c.started_at, row_id) < _parse_cursor(call_filter.cursor))
    return query


def _format_cursor(started_at: datetime, row_id: int) -> str:
    return f"{started_at:{_CURSOR_TIME_FORMAT}}_{row_id}"


def _parse_cursor(cursor: str) -> tuple[datetime, int]:
    try:
        time_text, row_id = cursor.split("_")
        started_at = datetime.strptime(time_text, _CURSOR_TIME_FORMAT).replace(tzinfo=UTC)
        return started_at, int(row_id[:18])  # 18 digits fit a 64-bit integer
    except ValueError as error:
        raise RequestError("cursor: expected the `next` value of an earlier page") from error
