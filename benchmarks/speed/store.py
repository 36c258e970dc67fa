"""`callgrade import`, and the Calls view's requests on SQLite with a million calls."""

from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.speed.measure import (
    USAGE_COLUMNS,
    make_continuous_speech,
    measure_cli,
    measure_median_ms,
    print_table,
)
from sqlalchemy import Connection, func, insert, literal, select
from tests.helpers.api_client import create_local_client
from tests.helpers.signals import encode_wav

from callgrade.domain.labels import LABELS, Label
from callgrade.domain.queries import ANY_FINDING
from callgrade.store import Store, schema

CALL_COUNT, BATCH_SIZE, FIRST_ID = 1_000_000, 50_000, 10**6
START = datetime(2026, 1, 1, tzinfo=UTC)
REQUESTS = [
    "/stats?since=2026-12-01&by=carrier",
    "/stats?since=2026-01-01&by=carrier",
    "/stats?since=2026-01-01&tag=region=r1",
    "/calls",
    "/calls?label=reverberation&since=2026-03-01T00:00:00Z&until=2026-03-02T00:00:00Z",
    "/calls?tag=carrier=c19&label=low_volume",
    "/calls?tag=carrier=nobody",
    "/calls?finding=low_volume&tag=carrier=c19",
    "/calls?finding=any&tag=carrier=nobody",
    "/calls?finding=none",
]


def run_benchmark(temporary_directory: Path) -> None:
    rows = []
    (temporary_directory / "clip.wav").write_bytes(encode_wav(make_continuous_speech(10)))
    for count in (200, 2_000):
        (directory := temporary_directory / str(count)).mkdir()
        for number in range(count):
            (directory / f"{count}-{number}.wav").hardlink_to(temporary_directory / "clip.wav")
        survey_rows = "".join(f"{count}-{number},Noisy\n" for number in range(count))
        (temporary_directory / "survey.csv").write_text(f"call_id,label\n{survey_rows}")
        rows.append(
            [
                f"{count:,} calls and answers",
                *measure_cli("import", directory, temporary_directory / "survey.csv"),
            ]
        )
    print_table("Importing", ["", *USAGE_COLUMNS], rows)

    _insert_calls(Store())
    with create_local_client() as api:
        times = [
            measure_median_ms(partial(lambda path: api.get(path).raise_for_status(), path), 5)
            for path in REQUESTS
        ]
    rows = [
        [f"`{path}`", f"{duration_ms:.0f}"]
        for path, duration_ms in zip(REQUESTS, times, strict=True)
    ]
    print_table(
        "A million calls over a year, with 20 carriers and 5 regions", ["Request", "ms"], rows
    )


def _insert_calls(store: Store) -> None:
    """Writes the rows that searches read, directly: through the API it would take hours."""
    with store.database.begin(writes=True) as connection:
        for first_index in range(0, CALL_COUNT, BATCH_SIZE):
            _insert_batch(connection, first_index)
        tags, findings = schema.tags.c, schema.findings.c
        day = func.date(tags.started_at)
        for table, category, conditions in (
            (schema.label_counts, tags.label, []),
            (schema.finding_counts, findings.type, [findings.call == tags.call]),
        ):
            by_tag = select(tags.name, tags.value, day, category, func.count())
            all_calls = select(literal(""), literal(""), day, category, func.count())
            for query in (
                by_tag.group_by(tags.name, tags.value, day, category),
                all_calls.where(tags.name == "region").group_by(day, category),
            ):
                connection.execute(
                    insert(table).from_select(list(table.c), query.where(*conditions))
                )


def _insert_batch(connection: Connection, first_index: int) -> None:
    rng = np.random.default_rng(first_index)
    labels = rng.choice(LABELS, BATCH_SIZE, p=[0.04, 0.01, 0.04, 0.01, 0.9]).tolist()
    calls, tags, findings = [], [], []
    for index, label in enumerate(labels, first_index):
        row_id, time = FIRST_ID + index, START + timedelta(365 * index / CALL_COUNT)
        common = {"started_at": time, "label": label}
        calls.append(
            common
            | {"id": row_id, "call_id": f"call-{index}", "received_at": time, "duration_s": 60}
        )
        for name, value_count in (("carrier", 20), ("region", 5)):
            value = f"{name[0]}{rng.integers(value_count)}"
            tags.append(common | {"call": row_id, "name": name, "value": value})
        if label != Label.NO_IMPAIRMENT:
            findings += [
                {"call": row_id, "type": finding_type, "rank": rank, "started_at": time}
                for rank, finding_type in enumerate([ANY_FINDING, label])
            ]
    for table, rows in ((schema.calls, calls), (schema.tags, tags), (schema.findings, findings)):
        connection.execute(insert(table), rows)
