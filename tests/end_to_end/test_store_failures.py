"""A store that is frozen, read-only, damaged, full or limited gives a clear error and recovers."""

import os
import select
import socket
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from callgrade.store import Store
from tests.helpers.api_client import (
    assert_problem,
    create_local_client,
    list_stored_audio,
    post_call,
    read_metric,
)
from tests.helpers.paths import EXAMPLES
from tests.helpers.processes import run_cli, run_server, wait_until
from tests.helpers.signals import encode_wav, make_speech

CLIP = (EXAMPLES / "clean.wav").read_bytes()


def wait_for_store_error(client, expected_value):
    wait_until(lambda: read_metric(client, "callgrade_store_trouble") == expected_value)


def fill_disk(directory):
    with suppress(OSError), (directory / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


@contextmanager
def run_s3_proxy(s3, monkeypatch, response_bytes_per_s=None):
    """Points the settings at a proxy of the S3 server that has no bulk delete and may be slow."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            address = ("127.0.0.1", int(s3.url.rpartition(":")[2]))
            with suppress(OSError), socket.create_connection(address) as upstream:
                while self.forward_data(upstream):
                    pass

        def forward_data(self, upstream):
            [source, *_], _, _ = select.select([self.request, upstream], [], [])
            data = source.recv(4096)
            if source is upstream:
                time.sleep(len(data) / response_bytes_per_s if response_bytes_per_s else 0)
                self.request.sendall(data)
            elif data.startswith(b"POST") and b"?delete" in data.partition(b"\n")[0]:
                self.request.sendall(b"HTTP/1.1 501 Not Implemented\r\nContent-Length: 0\r\n\r\n")
                return False
            else:
                upstream.sendall(data)
            return bool(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT", f"http://127.0.0.1:{proxy.server_address[1]}")
        try:
            yield
        finally:
            proxy.shutdown()


def test_frozen_postgresql_gives_503_and_recovers(postgres_store, postgres):
    with run_server(CALLGRADE_MAX_IN_FLIGHT="4") as client, ThreadPoolExecutor(3) as executor:
        post_call(client, "before")
        with postgres.freeze():
            assert_problem(client.get("/calls"), 503, "database is unavailable")
            wait_for_store_error(client, 1)
            uploads = [executor.submit(post_call, client, f"c{number}") for number in range(9)]
            assert client.post("/classify", content=CLIP).is_success
            for upload in uploads:
                assert_problem(upload.result(), 503, "database is unavailable")
        wait_for_store_error(client, 0)
        assert post_call(client, "after").status_code == 201


def test_read_only_postgresql_serves_reads_gives_503_for_writes_and_recovers(
    postgres_store, postgres
):
    url = os.environ["CALLGRADE_DATABASE_URL"]
    with run_server() as client:
        post_call(client, "before")
        postgres.set_parameter(url, "default_transaction_read_only", "on")
        postgres.disconnect_clients(url)
        assert_problem(post_call(client, "c"), 503, "read-only")
        assert_problem(
            client.post("/feedback", json={"call_id": "c", "rating": 1}), 503, "read-only"
        )
        assert_problem(client.delete("/calls/before"), 503, "read-only")
        assert client.get("/audio/before").content == CLIP
        assert Store().calls.get("before").label == "no_impairment"
        wait_for_store_error(client, 1)

        postgres.set_parameter(url, "default_transaction_read_only", "off")
        wait_for_store_error(client, 0)
        assert post_call(client, "c").status_code == 201


@pytest.mark.parametrize("intact_bytes", [0, 4096])
def test_damaged_sqlite_file_leaves_classify_working(sqlite_store, intact_bytes, capfd):
    run_cli("import", EXAMPLES)
    path = Path(os.environ["CALLGRADE_DATA_DIR"], "callgrade.db")
    assert not Path(f"{path}-wal").exists()
    damaged = path.read_bytes()[:intact_bytes].ljust(path.stat().st_size, b"x")
    path.write_bytes(damaged)
    with run_server() as client:
        assert client.post("/classify", content=CLIP).is_success
        assert_problem(post_call(client, "c"), 503, "database is unavailable")
        wait_for_store_error(client, 1)
    assert "Traceback" not in capfd.readouterr().err
    assert "database is unavailable" in run_cli("models", "list", check=False).stderr
    assert path.read_bytes() == damaged


def test_large_import_lets_uploads_through(store, tmp_path):
    rows = "".join(f"c{number},Noisy,r{number}\n" for number in range(60_000))
    (tmp_path / "survey.csv").write_text(f"call_id,labels,rater\n{rows}")
    with create_local_client() as api, ThreadPoolExecutor(1) as executor:
        running_import = executor.submit(run_cli, "import", tmp_path / "survey.csv")
        wait_until(lambda: store.feedback.list_for_call("c0"), 120)
        assert post_call(api, "during").status_code == 201
        assert not store.feedback.list_for_call("c59999"), "the upload waited for the whole import"
        assert "60000 answers" in running_import.result().stdout
    assert [item.call_id for item in store.feedback.iter_all()] == [
        f"c{number}" for number in range(60_000)
    ]


def test_full_disk_allows_delete_and_retention(small_disk, monkeypatch):
    monkeypatch.setenv("CALLGRADE_DATA_DIR", str(small_disk))
    with run_server() as client:
        for number in range(20):
            post_call(client, f"c{number}", keep_audio=str(number > 0))
        client.delete("/calls/c19")  # truncates the WAL, so that the next write must grow it
        fill_disk(small_disk)
        assert_problem(post_call(client, "refused"), 503, "unavailable")
        fill_disk(small_disk)
        assert client.delete("/calls/c0").status_code == 204
        assert client.get("/calls/c0").status_code == 404

    fill_disk(small_disk)
    with run_server(CALLGRADE_KEEP_CALLS_DAYS="1e-9") as client:
        wait_until(lambda: client.get("/calls").json().get("calls") == [])
        wait_until(lambda: list_stored_audio() == [])
        assert post_call(client, "accepted").status_code == 201


def test_full_temporary_disk_gives_503(sqlite_store, small_disk):
    long_call = encode_wav(make_speech(100), 8_000, "ULAW")  # it fits in memory until it is decoded
    with run_server(TMPDIR=str(small_disk)) as client:
        post_call(client, "c", long_call)
        fill_disk(small_disk)
        for response in (
            client.get("/audio/c"),
            client.post("/audio", content=long_call),
            client.post("/classify?format=ulaw", content=long_call * 2),
            client.post("/classify?format=ulaw", files={"file": long_call * 2}),
        ):
            assert_problem(response, 503, "temporary storage is unavailable")
        assert client.post("/classify", content=CLIP).is_success
        (small_disk / "filler").unlink()
        assert client.get("/audio/c").is_success


def test_missing_bucket_gives_503(postgres_store, monkeypatch):
    with create_local_client() as api:
        post_call(api, "before")
    # SeaweedFS creates a bucket when an administrator writes to it, and only then.
    monkeypatch.setenv("CALLGRADE_STORAGE_URL", "s3://missing")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "writer")
    with create_local_client() as api:
        assert_problem(api.get("/audio/before"), 503, "bucket")
        assert_problem(post_call(api, "c"), 503, "object store is unavailable")
        assert api.get("/calls/c").status_code == 404


def test_delete_works_without_bulk_delete(postgres_store, s3, monkeypatch):
    assert "AWS_ALLOW_HTTP" not in os.environ
    with run_s3_proxy(s3, monkeypatch), create_local_client() as api:
        assert post_call(api, "c").status_code == 201
        assert api.delete("/calls/c").status_code == 204
    monkeypatch.setenv("AWS_ENDPOINT", s3.url)
    assert list_stored_audio() == []


def test_download_may_take_longer_than_30_s(postgres_store, s3, monkeypatch):
    with run_s3_proxy(s3, monkeypatch, len(CLIP) / 33), create_local_client() as api:
        post_call(api, "c")
        assert api.get("/audio/c").content == CLIP
