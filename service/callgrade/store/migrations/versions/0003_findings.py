"""The findings of each call, and their daily counts, filled from the stored verdicts."""

from itertools import groupby

import sqlalchemy as sa
from alembic import op

from callgrade.domain.findings import list_finding_types
from callgrade.domain.verdict import Verdict

revision, down_revision = "0003", "0002"
ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
BATCH_SIZE = 2_000

_NEXT_VERDICTS = sa.text(
    'SELECT "call", verdict FROM recordings WHERE "call" IN '
    '(SELECT id FROM calls WHERE id > :last_id ORDER BY id LIMIT :count) ORDER BY "call", id'
)
_INSERT_FINDING = sa.text(
    'INSERT INTO findings ("call", type, rank, started_at) '
    "SELECT id, :type, :rank, started_at FROM calls WHERE id = :call"
)
_COUNT_FINDINGS = """
    INSERT INTO finding_counts (name, value, day, type, calls)
    SELECT '', '', date(started_at), type, count(*) FROM findings GROUP BY date(started_at), type
    UNION ALL
    SELECT name, value, date(findings.started_at), type, count(*)
    FROM findings JOIN tags ON tags."call" = findings."call"
    GROUP BY name, value, date(findings.started_at), type
"""


def upgrade() -> None:
    op.create_table(
        "findings",
        sa.Column("call", ROW_ID, sa.ForeignKey("calls.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("type", sa.Text(), primary_key=True),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
    )
    op.create_table(
        "finding_counts",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("value", sa.Text(), primary_key=True),
        sa.Column("day", sa.Date(), primary_key=True),
        sa.Column("type", sa.Text(), primary_key=True),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.add_column(
        "recordings",
        sa.Column("is_compared", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    _insert_findings(op.get_bind())
    op.execute(_COUNT_FINDINGS)
    op.create_index("findings_by_type", "findings", ["type", "started_at", "call"])


def _insert_findings(connection: sa.Connection) -> None:
    last_id = 0
    while rows := connection.execute(
        _NEXT_VERDICTS, {"last_id": last_id, "count": BATCH_SIZE}
    ).all():
        findings = []
        for call, call_rows in groupby(rows, lambda row: row.call):
            verdicts = [Verdict.model_validate_json(row.verdict) for row in call_rows]
            if types := list_finding_types(Verdict.from_files(verdicts).findings):
                findings += [
                    {"call": call, "type": finding_type, "rank": rank}
                    for rank, finding_type in enumerate(["any", *types])
                ]
        if findings:
            connection.execute(_INSERT_FINDING, findings)
        last_id = rows[-1].call
