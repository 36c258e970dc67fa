"""Slow clients and long recordings cannot hold the server's threads, sockets or disk."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from callgrade.utils.cpu_count import get_cpu_count
from tests.helpers.api_client import assert_problem, post_call, read_metric
from tests.helpers.paths import EXAMPLES
from tests.helpers.processes import (
    list_temporary_file_sizes,
    open_connection,
    run_server,
    wait_until,
)
from tests.helpers.signals import encode_wav, make_speech

CLIP = (EXAMPLES / "clean.wav").read_bytes()
MINUTE = encode_wav(make_speech(60), 8_000, "ULAW", "RAW")


def begin_download(client, path):
    authorization = client.headers["Authorization"]
    request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: {authorization}\r\n\r\n"
    connection = open_connection(client, request.encode())
    assert connection.recv(12) == b"HTTP/1.1 200"
    return connection


def test_small_files_of_long_audio_do_not_delay_a_short_clip(sqlite_store):
    amr_frame = b"\x04" + bytes(range(12))  # 20 ms at 4.75 kbit/s
    long_call = b"#!AMR\n" + amr_frame * (50 * 60 * 51)
    assert len(long_call) < 2 * 1024**2
    call_count = min(get_cpu_count(), 8) + 1  # one for each of the threads for short jobs
    with ThreadPoolExecutor(call_count) as executor, run_server() as client:
        try:
            long_requests = [
                executor.submit(client.post, "/classify", content=long_call)
                for _ in range(call_count)
            ]
            wait_until(lambda: read_metric(client, "callgrade_in_flight") == call_count)
            for _ in range(5):
                assert client.post("/classify", content=CLIP).is_success
            assert not any(request.done() for request in long_requests)
        finally:
            client.process.kill()


def test_job_that_is_requeued_as_long_gives_the_whole_result(sqlite_store, classifier):
    call = encode_wav(make_speech(900), 8_000, "GSM610")
    expected = classifier.classify(call).model_dump(mode="json")
    with run_server() as client, ThreadPoolExecutor(6) as executor:
        verdicts = [executor.submit(client.post, "/classify", content=call) for _ in range(3)]
        conversions = [executor.submit(client.post, "/audio", content=call) for _ in range(3)]
        assert all(future.result().json() == expected for future in verdicts)
        assert {len(future.result().content) for future in conversions} == {44 + 900 * 32_000}


def test_aborted_download_releases_its_temporary_file(sqlite_store):
    with run_server(CALLGRADE_UPLOAD_TIMEOUT_S="600") as client:
        post_call(client, "c", MINUTE * 10, format="ulaw")
        with begin_download(client, "/audio/c"):
            assert list_temporary_file_sizes(client.process)
        wait_until(lambda: not list_temporary_file_sizes(client.process), 10)


def test_client_that_never_reads_is_disconnected_but_a_slow_one_is_not(sqlite_store):
    with run_server(CALLGRADE_UPLOAD_TIMEOUT_S="2") as client:
        post_call(client, "c", MINUTE * 10, format="ulaw")
        with begin_download(client, "/audio/c"):
            assert list_temporary_file_sizes(client.process)
            wait_until(lambda: not list_temporary_file_sizes(client.process), 20)

        with begin_download(client, "/audio/c") as connection:
            for _ in range(70):
                assert connection.recv(2**17)
                time.sleep(0.1)
            assert list_temporary_file_sizes(client.process)


@pytest.mark.parametrize(
    "request_start",
    [b"", b"GET /healthz HTTP/1.1\r\nHo", b"GET /healthz HTTP/1.1\r\nHost: a\r\n\r\nGET /he"],
    ids=["nothing", "first request", "second request"],
)
def test_unfinished_headers_time_out(request_start):
    with (
        run_server(CALLGRADE_UPLOAD_TIMEOUT_S="1") as client,
        open_connection(client, request_start) as connection,
        suppress(ConnectionError),
    ):
        connection.settimeout(0.5)
        for _ in range(40):
            with suppress(TimeoutError):
                if not connection.recv(1000):
                    return
            connection.sendall(b"x" if request_start else b"")  # activity must not extend it
        pytest.fail("the connection is still open")


def test_temporary_files_have_a_total_cap(sqlite_store):
    head = b"POST /classify HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n"
    with run_server(CALLGRADE_MAX_TEMPORARY_BYTES="10MB") as client:

        def classify_minutes(count, is_chunked=False):
            content = iter([MINUTE] * count) if is_chunked else MINUTE * count
            return client.post("/classify?format=ulaw", content=content)

        with ExitStack() as stack:
            stack.enter_context(open_connection(client, head + bytes(8_500_000)))
            wait_until(lambda: sum(list_temporary_file_sizes(client.process)) > 8_400_000)
            assert_problem(classify_minutes(4), 503, "temporary storage is busy")
            assert_problem(classify_minutes(4, is_chunked=True), 503, "temporary storage is busy")
            assert_problem(client.post("/audio?format=ulaw", content=MINUTE), 503, "temporary")
            assert client.post("/classify", content=CLIP).is_success
        wait_until(lambda: classify_minutes(20).is_success)
        assert_problem(classify_minutes(21), 413, "CALLGRADE_MAX_TEMPORARY_BYTES")
