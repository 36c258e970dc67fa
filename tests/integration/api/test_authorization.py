import json
import os
import stat
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from callgrade.api.app import create_app
from tests.helpers.api_client import (
    assert_problem,
    build_authorization,
    create_local_client,
    post_call,
)
from tests.helpers.paths import EXAMPLES
from tests.helpers.processes import run_cli, run_server

CLIP = (EXAMPLES / "clean.wav").read_bytes()
KEYS = {"api": "k-admin", "classify": "k-old, k-new", "feedback": "k-survey", "rater": "k-rater"}
PUBLIC_PATHS = {"/healthz", "/readyz", "/advice", "/findings"}
COMMON_ROUTES = {"GET /rights", "GET /metrics"}
UPLOAD_ROUTES = {"POST /classify", "POST /calls", "POST /audio"}
QUEUE_ROUTES = {"GET /queue", "GET /queue/{ticket}", "POST /queue/{ticket}"}


@pytest.fixture
def client(store, monkeypatch):
    """A client of an app with all four keys configured. It sends none by itself."""
    for name, key in KEYS.items():
        monkeypatch.setenv(f"CALLGRADE_{name.upper()}_KEY", key)
    with create_local_client(with_key=False) as client:
        yield client


def use_key(client, key):
    client.headers.update(build_authorization(key))
    return client


def list_allowed_routes(client, key):
    headers = build_authorization(key) if key else {}
    return {
        f"{method.upper()} {path}"
        for path, methods in client.get("/openapi.json").json()["paths"].items()
        for method in methods
        if path not in PUBLIC_PATHS
        and client.request(method, path, headers=headers).status_code not in (401, 403)
    }


def test_each_key_opens_only_its_own_routes(client):
    for invalid_key in (None, "k-admi", "k-old, k-new"):
        assert list_allowed_routes(client, invalid_key) == set()
    for classify_key in ("k-old", "k-new"):
        assert list_allowed_routes(client, classify_key) == COMMON_ROUTES | UPLOAD_ROUTES
    assert list_allowed_routes(client, "k-survey") == COMMON_ROUTES | {"POST /feedback"}
    assert list_allowed_routes(client, "k-rater") == {"GET /rights"} | QUEUE_ROUTES
    limited_routes = COMMON_ROUTES | UPLOAD_ROUTES | QUEUE_ROUTES
    assert list_allowed_routes(client, "k-admin") > limited_routes | {"DELETE /calls/{call_id}"}


def test_key_with_spaces_is_one_key(sqlite_store, monkeypatch):
    monkeypatch.setenv("CALLGRADE_API_KEY", "correct horse a staple , second")
    with create_local_client() as client:
        for key, status in [("a", 401), ("correct horse a staple", 200), ("second", 200)]:
            assert use_key(client, key).get("/calls").status_code == status


def test_key_variable_without_a_key_stops_the_server(monkeypatch):
    monkeypatch.setenv("CALLGRADE_API_KEY", " , ")
    assert "CALLGRADE_API_KEY: expected at least one key" in run_cli("serve", check=False).stderr


def test_expert_feedback_needs_the_administrators_key(client):
    feedback = {"call_id": "c", "labels": ["noise"], "source": "expert"}
    assert use_key(client, "k-survey").post("/feedback", json=feedback).status_code == 403
    assert use_key(client, "k-admin").post("/feedback", json=feedback).status_code == 201
    assert use_key(client, "k-rater").get("/queue?rater=a&expert=true").status_code == 403
    annotation = {"rater": "a", "rating": 1, "labels": ["low_volume"], "expert": True}
    assert client.post("/queue/ticket", json=annotation).status_code == 403


def test_feedback_key_cannot_replace_a_raters_labels(client, store):
    post_call(use_key(client, "k-admin"), "c")
    ticket = use_key(client, "k-rater").get("/queue?rater=ann").json()["ticket"]
    client.post(f"/queue/{ticket}", json={"rater": "ann", "rating": 1, "labels": ["low_volume"]})

    forged = {"call_id": "c", "rater": "ann", "leg": "0", "rating": 5, "source": "crowd"}
    assert_problem(use_key(client, "k-survey").post("/feedback", json=forged), 403, "to label")
    assert [feedback.rating for feedback in store.feedback.list_for_call("c")] == [1]


def test_classify_key_adds_a_leg_without_reading_or_changing_the_call(client):
    fields = {"legs": "secret-leg", "carrier": "secret", "started_at": "2027-01-05T10:00:00Z"}
    original = post_call(use_key(client, "k-admin"), "c", "noisy.wav", **fields).json()

    fields = {"legs": "out", "carrier": "other", "region": "eu"}
    for expected_status, started_at in [(201, "2020-01-01T00:00:00Z"), (200, "")]:
        response = post_call(use_key(client, "k-new"), "c", started_at=started_at, **fields)
        assert response.status_code == expected_status
        assert "secret" not in response.text
        assert original["started_at"] not in response.text
        assert [channel["leg"] for channel in response.json()["channels"]] == ["out"]
        assert response.json()["label"] == "no_impairment"

    call = use_key(client, "k-admin").get("/calls/c").json()
    assert call["tags"] == {"carrier": "secret", "region": "eu"}
    assert (call["started_at"], len(call["channels"])) == (original["started_at"], 2)


def test_loopback_without_a_key_may_only_send(sqlite_store):
    with create_local_client(with_key=False) as client:
        sending_routes = COMMON_ROUTES | UPLOAD_ROUTES | {"POST /feedback"}
        assert list_allowed_routes(client, None) == sending_routes
        assert list_allowed_routes(client, "wrong") == set()
        assert_problem(client.get("/calls"), 401, "callgrade key")
        crowd_feedback = {"call_id": "c", "rating": 1, "source": "crowd"}
        assert client.post("/feedback", json=crowd_feedback).status_code == 401
        assert use_key(client, run_cli("key").stdout.strip()).get("/calls").is_success


def test_request_without_a_key_from_another_origin_is_refused(sqlite_store):
    with create_local_client(with_key=False) as client:
        assert client.get("/rights", headers={"Origin": "http://localhost"}).is_success
        assert_problem(client.get("/rights", headers={"Host": "rebound.example"}), 403, "localhost")
        for headers in ({"Origin": "http://localhost:9"}, {"Sec-Fetch-Site": "cross-site"}):
            response = client.post("/classify", content=CLIP, headers=headers)
            assert_problem(response, 403, "another site")
    remote_client = TestClient(create_app(), "http://localhost", client=("192.0.2.9", 1))
    assert_problem(remote_client.post("/classify", content=CLIP), 403, "localhost")
    assert "CALLGRADE_API_KEY" in run_cli("serve", "--host", "192.0.2.1", check=False).stderr


def test_generated_key_is_private_stable_and_printed_once(sqlite_store, capfd):
    outputs = []
    for _ in range(2):
        with run_server("--workers", 2) as client:
            assert client.get("/calls").is_success
        outputs.append(capfd.readouterr())
    key = run_cli("key").stdout.strip()
    assert len(key) >= 32
    assert f"/#key={key}\n" in outputs[0].out
    assert key not in outputs[0].err + outputs[1].err + outputs[1].out
    assert stat.S_IMODE(Path(os.environ["CALLGRADE_DATA_DIR"], "api-key").stat().st_mode) == 0o600


def test_generated_key_opens_nothing_once_a_key_is_configured(sqlite_store, monkeypatch):
    generated_key = run_cli("key").stdout.strip()
    monkeypatch.setenv("CALLGRADE_CLASSIFY_KEY", "k")
    with create_local_client(with_key=False) as client:
        assert list_allowed_routes(client, generated_key) == set()
    assert "no generated key is in use" in run_cli("key", check=False).stderr


def test_mistyped_or_invalid_setting_is_reported(monkeypatch):
    monkeypatch.setenv("CALLGRADE_DEVICE", "tpu")
    assert "CALLGRADE_DEVICE" in run_cli("serve", check=False).stderr
    monkeypatch.setenv("CALLGRADE_APIKEY", "secret")
    message = run_cli("serve", check=False).stderr
    assert "did you mean CALLGRADE_API_KEY" in message
    assert "secret" not in message


def test_logs_are_json_with_request_ids_and_nothing_private(sqlite_store, capfd):
    with run_server(CALLGRADE_API_KEY="secret-key") as client:
        post_call(use_key(client, "secret-key"), "secret-call", carrier="secret-tag")
        client.post("/feedback", json={"call_id": "secret-call", "comment": "secret words"})
        client.post("/feedback", json={"call_id": "secret-call", "labels": ["secret label"]})
        client.get("/secret/path")
        response = client.get("/calls/secret-call", headers={"X-Request-ID": "trace-1"})
        metrics = client.get("/metrics").text
    log = capfd.readouterr().err
    assert "secret" not in log + metrics
    [line] = [line for line in map(json.loads, log.splitlines()) if "trace-1" in line.values()]
    assert (line["status"], line["request_id"]) == (200, response.headers["x-request-id"])
