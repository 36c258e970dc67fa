"""What was acknowledged survives crashes, outages and a restore."""

import os
import resource
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count

import httpx2
import pytest

from callgrade.store import Store
from tests.helpers.api_client import (
    assert_problem,
    create_local_client,
    list_stored_audio,
    post_call,
)
from tests.helpers.models import copy_model_with_new_id
from tests.helpers.paths import EXAMPLES
from tests.helpers.processes import require_executable, run_server, wait_until
from tests.helpers.signals import encode_wav, make_speech

CLIP = (EXAMPLES / "clean.wav").read_bytes()


class UploadLoop:
    """Sends calls and feedback until it is stopped, and records those that were acknowledged."""

    def __init__(self):
        self.calls, self.feedback, self.stop = [], [], threading.Event()

    def send(self, client, prefix):
        for call_id in (f"{prefix}{number}" for number in count()):
            if self.stop.wait(0.01):
                return
            with suppress(httpx2.TransportError):
                if post_call(client, call_id).is_success:
                    self.calls.append(call_id)
                if client.post("/feedback", json={"call_id": call_id, "rating": 5}).is_success:
                    self.feedback.append(call_id)

    def wait_for_more(self):
        previous_count = len(self.calls)
        wait_until(lambda: len(self.calls) > previous_count + 10)

    def assert_nothing_lost(self):
        store = Store()
        for call_id in self.calls:
            with store.calls.open_audio(store.calls.list_recordings(call_id)[0]) as audio:
                assert audio.read() == CLIP
        assert set(self.feedback) <= {item.call_id for item in store.feedback.iter_all()}


def test_what_was_acknowledged_survives_kill_9(sqlite_store):
    uploads = UploadLoop()
    with run_server() as client, ThreadPoolExecutor(3) as pool, ExitStack() as stack:
        stack.callback(uploads.stop.set)
        for prefix in "abc":
            pool.submit(uploads.send, client, prefix)
        uploads.wait_for_more()
        client.process.kill()
    uploads.assert_nothing_lost()


def test_two_replicas_through_a_promotion_a_crash_and_a_database_restart(
    postgres_store, postgres, tmp_path
):
    uploads, new, model_ids = UploadLoop(), copy_model_with_new_id(tmp_path / "new"), []

    def classify(client):
        while not uploads.stop.wait(0.01):
            model_ids.append(
                client.post("/classify", content=CLIP).raise_for_status().json()["model"]
            )

    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(5))
        replicas = [run_server(CALLGRADE_DATA_DIR=str(tmp_path / name)) for name in "ab"]
        survivor, killed = pool.map(stack.enter_context, replicas)  # they migrate at once
        stack.callback(uploads.stop.set)
        futures = [pool.submit(classify, survivor)]
        futures += [
            pool.submit(uploads.send, c, f"{n}-") for n, c in enumerate([survivor, killed] * 2)
        ]
        uploads.wait_for_more()

        postgres_store.registry.promote(postgres_store.registry.register(new))
        wait_until(lambda: model_ids[-1] == killed.get("/readyz").json()["model"] == new.card.id)
        killed.process.kill()
        postgres.stop()
        try:
            assert_problem(survivor.get("/calls"), 503, "database is unavailable")
            time.sleep(1.5)
            assert model_ids[-1] == new.card.id
        finally:
            postgres.start()
        uploads.wait_for_more()
        postgres_store.registry.rollback()
        wait_until(lambda: model_ids[-1] == model_ids[0])
        uploads.stop.set()
        for future in futures:
            future.result()
        counts = survivor.get("/stats").json()["days"].values()
        listed = survivor.get("/calls?limit=1000").json()["calls"]
        assert sum(day["no_impairment"] for day in counts) == len(listed)
    uploads.assert_nothing_lost()


def test_classify_goes_on_while_the_object_store_is_down(postgres_store, s3):
    with create_local_client() as api:
        s3.process.send_signal(s3.stop_signal)
        s3.process.wait()
        try:
            assert_problem(post_call(api, "c"), 503, "object store is unavailable")
            assert api.post("/classify", content=CLIP).is_success
            assert api.get("/calls/c").status_code == 404
        finally:
            s3.start()
        assert post_call(api, "c").status_code == 201


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
@pytest.mark.parametrize("max_file_bytes", [900_000, 1_000])
def test_full_disk_gives_an_error_and_no_half_written_call(sqlite_store, max_file_bytes):
    with run_server() as client:
        post_call(client, "before")
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (max_file_bytes, -1))
        assert_problem(post_call(client, "c", encode_wav(make_speech(30))), 503, "unavailable")
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
        assert [call["call_id"] for call in client.get("/calls").json()["calls"]] == ["before"]
        assert len(list_stored_audio()) == 1
        assert post_call(client, "c", encode_wav(make_speech(30))).status_code == 201


def test_backup_of_postgresql_restores(postgres_store, postgres, tmp_path, monkeypatch):
    model = postgres_store.registry.register(copy_model_with_new_id(tmp_path / "new"))
    postgres_store.registry.promote(model)
    with create_local_client() as api:
        stored = post_call(api, "c").json()
    dump = subprocess.check_output(
        [require_executable("pg_dump"), "-Fc", os.environ["CALLGRADE_DATABASE_URL"]]
    )
    restored = postgres.create_database()
    subprocess.run([require_executable("pg_restore"), "--dbname", restored], input=dump, check=True)
    monkeypatch.setenv("CALLGRADE_DATABASE_URL", restored)
    with create_local_client() as api:
        assert api.get("/calls/c").json() == stored | {"feedback": []}
        assert api.get("/audio/c").content == CLIP
        assert post_call(api, "next").json()["model"] == model
