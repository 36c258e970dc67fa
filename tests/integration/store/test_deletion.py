"""Deletion leaves nothing behind."""

import os
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from callgrade.domain.retraining_runs import RetrainingRun
from callgrade.utils.clock import get_utc_now
from tests.helpers.api_client import (
    assert_problem,
    create_local_client,
    list_stored_audio,
    post_call,
)
from tests.helpers.paths import EXAMPLES
from tests.helpers.processes import wait_until


def is_in_data_directory(text):
    paths = [path for path in Path(os.environ["CALLGRADE_DATA_DIR"]).rglob("*") if path.is_file()]
    assert paths
    # Closing a file would release this process's SQLite locks, so another process reads them.
    return subprocess.run(["grep", "--quiet", text, *paths]).returncode == 0


def test_delete_leaves_no_trace_in_the_sqlite_files(sqlite_store):
    with create_local_client() as api:
        post_call(api, "secret-call-id")
        api.post("/feedback", json={"call_id": "secret-call-id", "comment": "secret words"})
        assert is_in_data_directory("secret")
        api.delete("/calls/secret-call-id")
        assert not is_in_data_directory("secret")


def test_delete_during_a_long_read_blocks_no_write_and_is_erased_afterwards(sqlite_store):
    path = Path(os.environ["CALLGRADE_DATA_DIR"], "callgrade.db")
    with create_local_client() as api:
        post_call(api, "c")
        api.post("/feedback", json={"call_id": "c", "comment": "secret words"})
        with closing(sqlite3.connect(path)) as reader, ThreadPoolExecutor(1) as executor:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM feedback").fetchall()
            # A checkpoint that waited for the reader would take the 30 s of SQLite's timeout.
            assert executor.submit(api.delete, "/calls/c").result(15).status_code == 204
            assert executor.submit(post_call, api, "next").result(15).status_code == 201
            assert is_in_data_directory("secret")
        wait_until(lambda: not is_in_data_directory("secret"))


def test_delete_during_iteration_over_feedback_is_erased_at_once(sqlite_store):
    with create_local_client() as api:
        for call_id in "ab":
            api.post("/feedback", json={"call_id": call_id, "comment": f"secret-{call_id}"})
        unfinished_iteration = sqlite_store.feedback.iter_all()
        next(unfinished_iteration)
        api.delete("/calls/a")
        assert not is_in_data_directory("secret-a")


def test_rater_leaves_run_reports_with_their_last_feedback(api, store):
    def list_reported_raters():
        return [entry["rater"] for entry in api.get("/models").json()["runs"][0]["raters"]]

    for call_id, rater in [("a", "ann"), ("b", "ann"), ("c", "bob")]:
        api.post("/feedback", json={"call_id": call_id, "rating": 1, "rater": rater})
    raters = [{"rater": name, "answers": 1} for name in ("ann", "bob", "deleted-in-the-run", None)]
    run = RetrainingRun(started_at=get_utc_now(), parent="cnn2d", reason="", raters=raters)
    store.registry.save_run(run)

    api.delete("/calls/a")
    assert list_reported_raters() == ["ann", "bob", None]
    api.delete("/calls/b")
    assert list_reported_raters() == ["bob", None]
    store.retention.delete_expired(None, 1e-9)
    assert list_reported_raters() == [None]


def test_resend_with_keep_audio_false_deletes_that_legs_audio(api):
    post_call(api, "c", legs="in")
    post_call(api, "c", "noisy.wav", legs="out")
    response = post_call(api, "c", legs="in", keep_audio="false")
    assert response.status_code == 200
    assert [channel["has_audio"] for channel in response.json()["channels"]] == [False, True]
    assert len(list_stored_audio()) == 1
    assert_problem(api.get("/audio/c?leg=in"), 404, "not stored")
    ticket = api.get("/queue?rater=a").json()["ticket"]
    assert api.get(f"/queue/{ticket}").content == (EXAMPLES / "noisy.wav").read_bytes()


def test_retention_is_off_by_default_and_expires_audio_first(api, store):
    post_call(api, "old")
    api.post("/feedback", json={"call_id": "never sent", "rating": 1})
    time.sleep(0.1)
    store.retention.delete_expired(None, None)
    store.retention.delete_expired(1, 1)
    assert len(list_stored_audio()) == 1
    store.retention.delete_expired(1e-6, 1)
    assert list_stored_audio() == []
    assert api.get("/calls/old").json()["label"] == "no_impairment"
    store.retention.delete_expired(None, 1e-6)
    assert api.get("/calls/old").status_code == 404
    assert list(store.feedback.iter_all()) == []
