"""Prometheus metrics. No label value comes from a user."""

import os
from collections.abc import Sequence
from pathlib import Path

import prometheus_client as prometheus
from prometheus_client import Counter, Gauge, Histogram, multiprocess

from callgrade.domain.findings import FindingType, list_finding_types
from callgrade.domain.verdict import Verdict

LATENCY_BUCKETS_S = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)

REQUEST_LATENCY = Histogram(
    "callgrade_request_seconds", "Request latency.", ["route", "status"], buckets=LATENCY_BUCKETS_S
)
VERDICT_COUNT = Counter("callgrade_verdicts", "Recordings classified.", ["label"])
FLAGGED_COUNT = Counter("callgrade_flagged", "Recordings with at least one finding.")
FINDING_COUNT = Counter("callgrade_findings", "Recordings with a finding of this type.", ["type"])
for _finding_type in FindingType:  # rate() misses the increase from an absent series
    FINDING_COUNT.labels(_finding_type)
IN_FLIGHT_COUNT = Gauge(
    "callgrade_in_flight",
    "Recordings being uploaded, queued or processed.",
    multiprocess_mode="livesum",
)
MODEL_WORKER_COUNT = Gauge(
    "callgrade_model", "Workers that serve the model.", ["model"], multiprocess_mode="livesum"
)
STORE_ERROR = Gauge(
    "callgrade_store_trouble",
    "1 if the database accepts no writes or the promoted model cannot be loaded.",
    multiprocess_mode="livemax",
)
LAST_RUN_TIMESTAMP = Gauge(
    "callgrade_last_run_timestamp_seconds",
    "When a retraining run last finished, or 0 if none has.",
    multiprocess_mode="livemax",
)
LAST_RUN_PROMOTED = Gauge(
    "callgrade_last_run_promoted",
    "1 if that run promoted its model.",
    multiprocess_mode="livemostrecent",
)


def record_verdict(verdict: Verdict) -> None:
    VERDICT_COUNT.labels(verdict.label or verdict.status).inc()
    record_new_findings(verdict)


def record_new_findings(verdict: Verdict, counted_verdicts: Sequence[Verdict] = ()) -> None:
    """Counts the findings that `counted_verdicts`, on parts of the same audio, did not have."""
    counted_types = {finding.type for counted in counted_verdicts for finding in counted.findings}
    if verdict.findings and not counted_types:
        FLAGGED_COUNT.inc()
    for finding_type in set(list_finding_types(verdict.findings)) - counted_types:
        FINDING_COUNT.labels(finding_type).inc()


def render_metrics() -> bytes:
    """Returns the text exposition. With several workers, it aggregates over all of them."""
    if not (directory := os.environ.get("PROMETHEUS_MULTIPROC_DIR")):
        return prometheus.generate_latest()
    gauge_files = Path(directory).glob("gauge_live*.db")
    for process_id in {int(path.stem.rpartition("_")[2]) for path in gauge_files}:
        try:
            os.kill(process_id, 0)
        except ProcessLookupError:
            multiprocess.mark_process_dead(process_id)  # type: ignore[no-untyped-call]
    registry = prometheus.CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return prometheus.generate_latest(registry)
