"""The server, with the client on another core where there is one."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from statistics import median, quantiles

import httpx2
import psutil
from benchmarks.speed.measure import (
    CORES,
    make_continuous_speech,
    measure_median_ms,
    pin_to_cores,
    print_table,
)
from tests.helpers.processes import get_free_port
from tests.helpers.signals import encode_wav

from callgrade import Classifier

SERVE_ARGUMENTS = ["callgrade", "serve"]
BARE_ROUTE_ARGUMENTS = ["uvicorn", "benchmarks.speed.bare:app", "--no-access-log"]
CLIP = encode_wav(make_continuous_speech(10))
FORM = httpx2.Request("POST", "http://localhost", files={"file": CLIP})
Connect = Callable[[], HTTPConnection]


def post_body(
    connection: HTTPConnection, path: str, body: bytes, content_type: str = "audio/wav"
) -> int:
    connection.request("POST", path, body, {"Content-Type": content_type})
    with connection.getresponse() as response:
        response.read()
        return response.status


@contextmanager
def run_server(
    arguments: list[str], cores: list[int], environment: dict[str, str] | None = None
) -> Iterator[tuple[Connect, psutil.Popen]]:
    port = get_free_port()
    with pin_to_cores(cores):
        command = [sys.executable, "-m", *arguments, "--port", str(port)]
        process = psutil.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
    connect = partial(HTTPConnection, "127.0.0.1", port)
    try:
        while process.poll() is None:
            with suppress(OSError):
                post_body(connect(), "/classify", CLIP)
                break
            time.sleep(0.01)
        yield connect, process
    finally:
        process.terminate()
        process.wait()


def run_benchmark(directory: Path) -> None:
    with pin_to_cores(CORES[-1:]):
        _measure_latency()
    _measure_workers()
    _measure_overload()


def _measure_latency() -> None:
    classifier, ids, start = Classifier(), count(), time.perf_counter()
    with run_server(SERVE_ARGUMENTS, CORES[:1]) as (connect, process):
        startup_row = [
            f"{time.perf_counter() - start:.2f}",
            f"{process.memory_info().rss / 2**20:.0f}",
        ]
        print_table("Starting", ["Seconds to the first verdict", "Idle MB"], [startup_row])
        with run_server(BARE_ROUTE_ARGUMENTS, CORES[:1]) as (connect_bare, _):
            connections = connect(), connect_bare()
            post_to_server, bare = (partial(post_body, connection) for connection in connections)
            feedback = {"call_id": "c", "labels": ["Noisy"]}
            jobs = {
                "The library call": partial(classifier.classify, CLIP),
                "A bare route": partial(bare, "/classify", CLIP),
                "/classify, as the body": partial(post_to_server, "/classify", CLIP),
                "/classify, as a form": partial(
                    post_to_server, "/classify", FORM.read(), FORM.headers["content-type"]
                ),
                "/calls": lambda: post_to_server(f"/calls?call_id={next(ids)}&carrier=a", CLIP),
                "/feedback": lambda: post_to_server(
                    "/feedback",
                    json.dumps(feedback | {"rater": next(ids)}).encode(),
                    "application/json",
                ),
            }
            times: dict[str, list[float]] = {name: [] for name in jobs}
            for _ in range(10):
                for name, job in jobs.items():
                    for connection in connections:
                        connection.close()  # an idle one times out; the next request reopens it
                    job()
                    times[name] += [measure_median_ms(job) for _ in range(50)]
            rows = [
                [name, f"{median(latencies_ms):.2f}", f"{quantiles(latencies_ms, n=100)[98]:.2f}"]
                for name, latencies_ms in times.items()
            ]
            for seconds in (3, 600, 3600):
                latency_ms = measure_median_ms(
                    partial(
                        post_body,
                        connect(),
                        "/classify",
                        encode_wav(make_continuous_speech(seconds)),
                    ),
                    3,
                )
                rows.append([f"/classify, {seconds:,} s", f"{latency_ms:,.1f}", ""])
    print_table("One request at a time, 10 s of WAV", ["", "Median, ms", "p99, ms"], rows)


def _generate_load(connect: Connect, clients: int, seconds: float) -> list[tuple[int, float]]:
    """Returns the status and the latency in ms of each response."""

    def run_client(_: int) -> list[tuple[int, float]]:
        connection, responses = connect(), []
        while (start := time.perf_counter()) < deadline:
            responses.append(
                (post_body(connection, "/classify", CLIP), 1000 * (time.perf_counter() - start))
            )
        return responses

    deadline = time.perf_counter() + seconds
    with ThreadPoolExecutor(clients) as pool:
        return [
            response for responses in pool.map(run_client, range(clients)) for response in responses
        ]


def _measure_workers() -> None:
    """The client shares the cores, so capacity is estimated from the server's CPU time."""
    rows = []
    for workers in (1, 2):
        with run_server([*SERVE_ARGUMENTS, "--workers", str(workers)], CORES[:workers]) as (
            connect,
            process,
        ):
            _generate_load(connect, 8, 3)
            processes = [process, *process.children()]
            before = sum(sum(member.cpu_times()[:2]) for member in processes)
            response_count = len(_generate_load(connect, 16, 8))
            cpu_s = sum(sum(member.cpu_times()[:2]) for member in processes) - before
        rows.append(
            [workers, f"{response_count / 8:.0f}", f"{workers * response_count / cpu_s:.0f}"]
        )
    print_table("Workers", ["Workers", "Clips a second", "By the server's CPU time"], rows)


def _measure_overload() -> None:
    """Runs ten times as many clients as the server admits, without any back-off."""
    with run_server(SERVE_ARGUMENTS, CORES[:1]) as (connect, process), pin_to_cores(CORES[-1:]):
        responses = _generate_load(connect, 640, 8)
        latency_after_ms = measure_median_ms(partial(post_body, connect(), "/classify", CLIP), 21)
        [peak_kilobytes] = re.findall(
            r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()
        )
    by_status = {
        status: [latency_ms for code, latency_ms in responses if code == status]
        for status, _ in responses
    }
    rows = [
        [f"Status {status}", f"{len(latencies_ms):,}, in a median of {median(latencies_ms):.0f} ms"]
        for status, latencies_ms in sorted(by_status.items())
    ]
    rows += [
        ["Peak memory", f"{int(peak_kilobytes) / 1024:.0f} MB"],
        ["Latency just after", f"{latency_after_ms:.1f} ms"],
    ]
    print_table("640 clients for 8 s", ["", ""], rows)
