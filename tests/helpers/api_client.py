"""Requests to the HTTP API, and assertions on its responses."""

import os
from pathlib import Path

import obstore
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from callgrade.api.app import create_app
from tests.helpers.paths import EXAMPLES


def assert_problem(response, status, cause):
    assert response.headers["content-type"] == "application/problem+json"
    assert response.status_code == response.json()["status"] == status
    assert cause in response.json()["detail"]


def post_call(client, call_id, audio="clean.wav", **fields):
    """POST /calls with an example's name, or with bytes."""
    data = (EXAMPLES / audio).read_bytes() if isinstance(audio, str) else audio
    return client.post("/calls", files={"file": data}, data={"call_id": call_id, **fields})


def list_stored_audio():
    """The keys of the recordings in the object store that the environment names."""
    url = os.environ.get("CALLGRADE_STORAGE_URL") or f"file://{os.environ['CALLGRADE_DATA_DIR']}"
    options = {"client_options": {"allow_http": True}} if url.startswith("s3") else {}
    keys = [entry["path"] for entry in obstore.store.from_url(url, **options).list().collect()]
    return [key for key in keys if "audio/" in key]


def read_metric(client, name, **labels):
    """Returns the sum of a metric's samples that have these labels."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(
        sample.value
        for sample in samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


def build_authorization(key):
    return {"Authorization": f"Bearer {key}"}


def build_generated_key_headers(environment):
    """Returns the header with the generated key, or none if the server has not written one."""
    path = Path(environment["CALLGRADE_DATA_DIR"], "api-key")
    return build_authorization(path.read_text().strip()) if path.exists() else {}


def create_local_client(with_key=True):
    """Returns a client of the app, which runs in this process with the environment's settings."""
    app = create_app()
    headers = build_generated_key_headers(os.environ) if with_key else {}
    return TestClient(app, "http://localhost", headers=headers, client=("127.0.0.1", 1))
