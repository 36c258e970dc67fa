"""Runs `callgrade serve` on loopback for an experiment."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from callgrade.errors import CallgradeError

POLL_INTERVAL_S = 0.2


@dataclass(frozen=True)
class LocalServer:
    url: str
    environment: dict[str, str]

    def post(self, path: str, body: bytes | dict[str, Any]) -> Any:
        """Sends WAV bytes or a JSON object to `path`, and returns the parsed JSON response."""
        if isinstance(body, bytes):
            return self._send_request(path, body, {"Content-Type": "audio/wav"})
        data = json.dumps(body).encode()
        return self._send_request(path, data, {"Content-Type": "application/json"})

    def get_model_id(self) -> str:
        """Returns the id of the serving model."""
        return str(self._send_request("/readyz", None, {})["model"])

    def is_ready(self) -> bool:
        """Returns whether the server responds to its readiness check."""
        try:
            self.get_model_id()
        except urllib.error.URLError:
            return False
        return True

    def retrain(self) -> dict[str, Any]:
        """Runs retraining, waits until a promoted model is served, and returns the run report."""
        command = [sys.executable, "-m", "callgrade", "retrain", "--json"]
        report: dict[str, Any] = json.loads(subprocess.check_output(command, env=self.environment))
        while report["promoted"] and self.get_model_id() != report["challenger"]:
            time.sleep(POLL_INTERVAL_S)
        return report

    def _send_request(self, path: str, data: bytes | None, headers: dict[str, str]) -> Any:
        authorization = {"Authorization": f"Bearer {self.environment['CALLGRADE_API_KEY']}"}
        request = urllib.request.Request(self.url + path, data, headers | authorization)
        opener_without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener_without_proxy.open(request) as response:
            return json.load(response)


@contextmanager
def run_local_server(data_directory: Path) -> Iterator[LocalServer]:
    """Yields a ready server whose store is in `data_directory`; it inherits no CALLGRADE_ setting.

    Raises:
        CallgradeError: The server exited before it was ready.
    """
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("CALLGRADE_")
    }
    environment["CALLGRADE_DATA_DIR"] = str(data_directory)
    environment["CALLGRADE_API_KEY"] = secrets.token_urlsafe()
    server = LocalServer(f"http://127.0.0.1:{port}", environment)
    command = [sys.executable, "-m", "callgrade", "serve", "--port", str(port)]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            while not server.is_ready():
                if process.poll() is not None:
                    raise CallgradeError(f"the server exited with status {process.returncode}")
                time.sleep(POLL_INTERVAL_S)
            yield server
        finally:
            process.terminate()
