"""A real server under more, slower and worse requests than it should get."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from tests.helpers.api_client import assert_problem, read_metric
from tests.helpers.captures import build_capture, packetize
from tests.helpers.paths import EXAMPLES, ROOT
from tests.helpers.processes import open_connection, run_server, wait_until
from tests.helpers.signals import encode_wav, encode_with_ffmpeg, make_speech

CLIP = (EXAMPLES / "noisy.wav").read_bytes()


def begin_upload(client, size_bytes):
    head = f"POST /classify HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size_bytes}\r\n\r\n"
    return open_connection(client, head.encode())


def test_full_server_refuses_then_drops_stalled_uploads_and_recovers():
    limits = {"CALLGRADE_MAX_IN_FLIGHT": "4", "CALLGRADE_UPLOAD_TIMEOUT_S": "3"}
    with run_server(**limits) as client, ExitStack() as stack:
        stalled = [stack.enter_context(begin_upload(client, 10**6)) for _ in range(4)]
        wait_until(lambda: read_metric(client, "callgrade_in_flight") == 4)
        refused = client.post("/classify", content=CLIP)
        assert_problem(refused, 503, "busy")
        assert refused.headers["retry-after"] == "1"
        assert all(connection.recv(99).startswith(b"HTTP/1.1 408") for connection in stalled)
        assert client.post("/classify", content=CLIP).is_success


def test_sigterm_finishes_what_is_in_flight():
    with run_server() as client, begin_upload(client, len(CLIP)) as connection:
        connection.sendall(CLIP[:999])
        wait_until(lambda: read_metric(client, "callgrade_in_flight") == 1)
        client.process.terminate()
        connection.sendall(CLIP[999:])
        assert b"background_noise" in connection.makefile("rb").read()
        client.process.wait(20)


def test_metrics_add_up_over_workers_and_the_alerts_use_real_ones(sqlite_store):
    with run_server("--workers", 2) as client, ThreadPoolExecutor(8) as pool:
        wait_until(lambda: read_metric(client, "callgrade_model") == 2)
        request_options = {"content": CLIP, "headers": {"Connection": "close"}}
        assert all(
            pool.map(lambda _: client.post("/classify", **request_options).is_success, range(60))
        )
        assert read_metric(client, "callgrade_verdicts_total", label="background_noise") == 60
        wait_until(
            lambda: (
                read_metric(client, "callgrade_request_seconds_count", route="POST /classify") == 60
            )
        )
        text = client.get("/metrics").text
    alerted = set(re.findall(r"callgrade_\w+", (ROOT / "docker/alerts.yml").read_text()))
    assert alerted
    assert alerted <= set(re.findall(r"^\w+", text, re.MULTILINE))


def test_thousand_corrupt_files_get_a_verdict_or_a_clear_refusal():
    speech, rng = make_speech(1.5), np.random.default_rng(0)
    originals = [
        encode_wav(speech),
        encode_wav(speech, 8_000, "GSM610"),
        encode_wav(speech, format="FLAC"),
    ]
    originals += [
        encode_wav(speech, subtype="FLOAT"),
        encode_wav(speech, format="RF64"),
        build_capture(packetize(speech)),
    ]
    formats = [("mp3", "libmp3lame"), ("ogg", "libopus"), ("webm", "libopus"), ("mp4", "aac")]
    originals += [
        encode_with_ffmpeg(speech, container, codec, 16_000) for container, codec in formats
    ]
    statuses = set()
    with run_server() as client:
        for attempt in range(1000):
            data = np.frombuffer(originals[attempt % len(originals)], np.uint8).copy()
            indices = rng.integers(rng.choice([64, 600, len(data)]), size=rng.choice([1, 4, 40]))
            data[indices] = rng.choice([0, 255, rng.integers(256)], len(indices))
            end = rng.integers(len(data)) if rng.random() < 0.2 else None
            response = client.post("/classify", content=data[:end].tobytes())
            assert response.status_code in (200, 413, 422), attempt
            statuses.add(response.status_code)
    assert statuses == {200, 413, 422}
