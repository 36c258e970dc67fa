"""Expiring queue tickets, the history of replaced feedback, and indexes for deletion."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0002", "0001"


def upgrade() -> None:
    op.create_table(
        "queue_tickets",
        sa.Column("ticket", sa.Text(), primary_key=True),
        sa.Column(
            "clip", sa.Text(), sa.ForeignKey("clips.ticket", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
    )
    op.create_index("ix_queue_tickets_clip", "queue_tickets", ["clip"])
    op.create_index("ix_queue_tickets_expires_at", "queue_tickets", ["expires_at"])
    op.add_column("feedback", sa.Column("answered_at", sa.DateTime()))
    op.add_column("feedback", sa.Column("replaced_hashes", sa.JSON()))
    op.create_index("ix_feedback_rater", "feedback", ["rater"])
    has_audio = sa.text("object IS NOT NULL")
    op.drop_index("ix_recordings_received_at", "recordings")
    op.create_index(
        "recordings_with_audio",
        "recordings",
        ["received_at"],
        sqlite_where=has_audio,
        postgresql_where=has_audio,
    )
