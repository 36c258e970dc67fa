"""Runs the command line and the server as subprocesses."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import pytest

from tests.helpers.api_client import build_generated_key_headers


def require_executable(program):
    if not (path := shutil.which(program)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path


def run_cli(*arguments, check=True, **options):
    command = [sys.executable, "-m", "callgrade", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert not check or result.returncode == 0, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def get_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was not met within {timeout_s} s"
        time.sleep(0.05)
    return result


def list_temporary_file_sizes(process):
    """Returns the bytes in each unnamed file that a process holds open, besides its streams."""
    sizes = []
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if int(link.name) > 2 and str(link.readlink()).endswith("(deleted)"):
                sizes.append(link.stat().st_size)
    return sizes


def open_connection(client, request_start=b""):
    """Opens a socket to the server, and sends the first bytes of a request."""
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30)
    connection.sendall(request_start)
    return connection


@contextmanager
def run_server(*arguments, port=None, **variables):
    """Runs `callgrade serve` on loopback, and yields a client that sends the generated key, if any.

    The client has the server's process as `process`.
    """
    port, environment = port or get_free_port(), os.environ | variables
    command = [sys.executable, "-m", "callgrade", "serve", "--port", port, *arguments]
    process = subprocess.Popen(list(map(str, command)), env=environment)

    def is_ready():
        assert process.poll() is None, "the server stopped"
        try:
            return client.get("/readyz").is_success
        except httpx2.TransportError:
            return False

    try:
        base_url = f"http://127.0.0.1:{port}"
        with httpx2.Client(base_url=base_url, timeout=60, trust_env=False) as client:
            client.process = process
            wait_until(is_ready)
            client.headers.update(build_generated_key_headers(environment))
            yield client
    finally:
        process.terminate()
        process.wait(30)
