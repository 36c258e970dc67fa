"""Keeps the names of deleted raters out of the reports of retraining runs."""

from itertools import batched

from sqlalchemy import select, update

from callgrade.domain.retraining_runs import RetrainingRun
from callgrade.store.database import Database
from callgrade.store.schema import feedback, runs

BATCH_SIZE = 500


def remove_deleted_raters(database: Database) -> None:
    """Removes from every report the raters who have no stored feedback."""
    with database.begin() as connection:
        rows = connection.execute(select(runs).where(runs.c.report.contains('"rater":'))).all()
        reports = [RetrainingRun.model_validate_json(row.report) for row in rows]
        deleted_names = {entry["rater"] for report in reports for entry in report.raters} - {None}
        for names in batched(list(deleted_names), BATCH_SIZE, strict=False):
            query = select(feedback.c.rater).where(feedback.c.rater.in_(names)).distinct()
            deleted_names.difference_update(connection.scalars(query))

    for row, report in zip(rows, reports, strict=True):
        if any(entry["rater"] in deleted_names for entry in report.raters):
            _remove_raters(database, row.id, deleted_names)


def _remove_raters(database: Database, run_id: int, names: set[str]) -> None:
    with database.begin(writes=True) as connection:
        query = select(runs.c.report).filter_by(id=run_id).with_for_update()
        report = RetrainingRun.model_validate_json(connection.execute(query).scalar_one())
        report.raters = [entry for entry in report.raters if entry["rater"] not in names]
        connection.execute(update(runs).filter_by(id=run_id), {"report": report.model_dump_json()})
