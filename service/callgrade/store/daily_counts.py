"""Precomputed counts of calls, so that statistics cost the same for any number of calls."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, delete, func, select

from callgrade.domain.queries import MAX_GROUP_COUNT, Stats, StatsFilter
from callgrade.store.database import Database
from callgrade.store.schema import calls, finding_counts, findings, label_counts, tags

MAX_TAG_NAME_COUNT = 50
_ALL_CALLS = ("", "")
"""The name and value of the tag that stands for all calls."""
_TABLES = {table.name: table for table in (label_counts, finding_counts)}


class CountKey(NamedTuple):
    """A table's name, and then its primary key."""

    table_name: str
    tag_name: str
    tag_value: str
    day: date
    category: str
    """A label or a finding type."""


def count_calls(connection: Connection, row_ids: Sequence[int]) -> Counter[CountKey]:
    """Returns what the calls with these row ids contribute to the daily counts."""
    tags_by_call = {row_id: [_ALL_CALLS] for row_id in row_ids}
    for row in connection.execute(select(tags).where(tags.c.call.in_(row_ids))):
        tags_by_call[row.call].append((row.name, row.value))
    labels = select(calls.c.id, calls.c.started_at, calls.c.label).where(calls.c.id.in_(row_ids))
    types = select(findings.c.call, findings.c.started_at, findings.c.type)
    queries = {label_counts: labels, finding_counts: types.where(findings.c.call.in_(row_ids))}
    return Counter(
        CountKey(table.name, *tag, started_at.date(), category)
        for table, query in queries.items()
        for row_id, started_at, category in connection.execute(query)
        for tag in tags_by_call[row_id]
    )


def update_counts(
    database: Database,
    connection: Connection,
    old_counts: Mapping[CountKey, int],
    new_counts: Mapping[CountKey, int],
) -> None:
    """Subtracts `old_counts` from the stored counts, and adds `new_counts`."""
    for key in sorted({*old_counts, *new_counts}):  # one lock order prevents deadlocks
        if change := new_counts.get(key, 0) - old_counts.get(key, 0):
            table = _TABLES[key.table_name]
            key_values = dict(zip(table.primary_key.columns.keys(), key[1:], strict=True))
            upsert = database.build_upsert(table).values(**key_values, calls=change)
            connection.execute(
                upsert.on_conflict_do_update(
                    index_elements=key_values, set_={"calls": table.c.calls + change}
                )
            )
            if change < 0:  # a zero count would retain a deleted call's tag
                connection.execute(delete(table).filter_by(**key_values, calls=0))


def get_stats(database: Database, stats_filter: StatsFilter) -> Stats:
    """Returns the counts by day, overall and for the most common values of one tag."""
    tag_name, _, tag_value = (stats_filter.tag or "").partition("=")
    with database.begin() as connection:

        def read_counts(table: Table, name: str, value: str) -> dict[date, dict[Any, int]]:
            _, _, day_column, category_column, count_column = table.c
            query = select(day_column, category_column, count_column).filter_by(
                name=name, value=value
            )
            query = query.where(_is_in_range(table, stats_filter)).order_by(day_column)
            counts = defaultdict[date, dict[Any, int]](dict)
            for day, category, call_count in connection.execute(query):
                counts[day][category] = call_count
            return counts

        group_name = stats_filter.by or ""
        values = _list_common_values(connection, stats_filter) if group_name else []
        return Stats(
            days=read_counts(label_counts, tag_name, tag_value),
            groups={value: read_counts(label_counts, group_name, value) for value in values},
            finding_days=read_counts(finding_counts, tag_name, tag_value),
            finding_groups={
                value: read_counts(finding_counts, group_name, value) for value in values
            },
            tag_names=_list_tag_names(connection),
        )


def _is_in_range(table: Table, stats_filter: StatsFilter) -> ColumnElement[bool]:
    return table.c.day.between(stats_filter.since, stats_filter.until)


def _list_common_values(connection: Connection, stats_filter: StatsFilter) -> Sequence[str]:
    return connection.scalars(
        select(label_counts.c.value)
        .where(label_counts.c.name == stats_filter.by, _is_in_range(label_counts, stats_filter))
        .group_by(label_counts.c.value)
        .order_by(func.sum(label_counts.c.calls).desc(), label_counts.c.value)
        .limit(MAX_GROUP_COUNT)
    ).all()


def _list_tag_names(connection: Connection) -> list[str]:
    """Makes one index lookup for each name, where DISTINCT would read every row."""
    names: list[str] = []
    while len(names) < MAX_TAG_NAME_COUNT:
        is_later = label_counts.c.name > (names[-1] if names else "")
        name = connection.scalar(select(func.min(label_counts.c.name)).where(is_later))
        if name is None:
            break
        names.append(name)
    return names
