"""The tables. A change here needs a migration, and a test compares the two."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
    text,
)

REVISION = "0003"
"""The last migration."""


class UtcDateTime(TypeDecorator[datetime]):
    """Stored as UTC, because SQLite drops time zones."""

    impl, cache_ok = DateTime, True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


RowId = BigInteger().with_variant(Integer, "sqlite")
metadata = MetaData()

calls = Table(
    "calls",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("call_id", Text, nullable=False, unique=True),
    Column("started_at", UtcDateTime, nullable=False),
    Column("received_at", UtcDateTime, nullable=False, index=True),
    Column("label", Text, nullable=False),  # or the status, if there is no label
    Column("confidence", Float),
    Column("duration_s", Float, nullable=False),
    Index("calls_by_time", "started_at", "id"),
    Index("calls_by_label", "label", "started_at", "id"),
)

recordings = Table(
    "recordings",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("call", ForeignKey("calls.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("received_at", UtcDateTime, nullable=False),
    Column("legs", JSON, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("object", Text),
    Column("format", Text),
    Column("sample_rate", Integer),
    Column("verdict", Text, nullable=False),
    Column("is_compared", Boolean, nullable=False, server_default=false()),
    Index(
        "recordings_with_audio",
        "received_at",
        sqlite_where=text("object IS NOT NULL"),
        postgresql_where=text("object IS NOT NULL"),
    ),
)

# A tag repeats its call's time and label, so that one index serves any search.
tags = Table(
    "tags",
    metadata,
    Column("call", ForeignKey("calls.id", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("started_at", UtcDateTime, nullable=False),
    Column("label", Text, nullable=False),
    Index("tags_by_time", "name", "value", "started_at", "call"),
    Index("tags_by_label", "name", "value", "label", "started_at", "call"),
)

# A row for each type of finding that a call has. If it has one, the type `any` has rank 0.
findings = Table(
    "findings",
    metadata,
    Column("call", ForeignKey("calls.id", ondelete="CASCADE"), primary_key=True),
    Column("type", Text, primary_key=True),
    Column("rank", Integer, nullable=False),  # the most serious type has the lowest
    Column("started_at", UtcDateTime, nullable=False),
    Index("findings_by_type", "type", "started_at", "call"),
)

# Calls counted by UTC day, label and tag. The tag with an empty name stands for all calls.
label_counts = Table(
    "tallies",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("calls", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# The same by type of finding. A call counts once for each of its types, and once for `any`.
finding_counts = Table(
    "finding_counts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("type", Text, primary_key=True),
    Column("calls", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# The legs in the labelling queue. `ticket` is a clip's id, and never leaves the database.
clips = Table(
    "clips",
    metadata,
    Column("ticket", Text, primary_key=True),
    Column(
        "recording", ForeignKey("recordings.id", ondelete="CASCADE"), nullable=False, index=True
    ),
    Column("call_id", Text, nullable=False, index=True),
    Column("leg", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("confidence", Float, nullable=False, index=True),
)

# A ticket authorizes access to one clip until it expires, and reveals nothing about it.
queue_tickets = Table(
    "queue_tickets",
    metadata,
    Column("ticket", Text, primary_key=True),
    Column("clip", ForeignKey("clips.ticket", ondelete="CASCADE"), nullable=False, index=True),
    Column("expires_at", UtcDateTime, nullable=False, index=True),
)

# Without a foreign key, because feedback may arrive before its call.
feedback = Table(
    "feedback",
    metadata,
    Column("call_id", Text, primary_key=True),
    Column("slot", Text, primary_key=True),  # Feedback.compute_deduplication_key
    Column("received_at", UtcDateTime, nullable=False, index=True),
    Column("labels", JSON, nullable=False),
    Column("rater", Text, index=True),
    Column("leg", Text),
    Column("rating", Integer),
    Column("comment", Text),
    Column("source", Text, nullable=False),
    Column("saw_verdict", Boolean, nullable=False),
    # These two keep an old file's import from overwriting newer feedback.
    Column("answered_at", UtcDateTime),  # null means received_at
    Column("replaced_hashes", JSON(none_as_null=True)),
)

# Objects that are being written or deleted: see audio_objects.py.
unreferenced_objects = Table(
    "loose_objects",
    metadata,
    Column("object", Text, primary_key=True),
    Column("delete_after", UtcDateTime, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("id", Text, primary_key=True),
    Column("registered_at", UtcDateTime, nullable=False),
    Column("checksums", JSON, nullable=False),
    Column("card", Text, nullable=False),
)

# A stack: the last row that is not undone names the serving model.
promotions = Table(
    "promotions",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("model", Text, nullable=False),
    Column("promoted_at", UtcDateTime, nullable=False),
    Column("undone_at", UtcDateTime),
)

runs = Table(
    "runs",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("report", Text, nullable=False),
)
