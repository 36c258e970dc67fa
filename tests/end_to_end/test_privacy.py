"""Other users, of a reverse proxy or of the same machine, cannot read recordings."""

import os
import re
import shutil
import stat
import subprocess
from pathlib import Path

import httpx2
import pytest

from tests.helpers.api_client import create_local_client, post_call
from tests.helpers.paths import EXAMPLES, ROOT
from tests.helpers.processes import (
    get_free_port,
    require_executable,
    run_cli,
    run_server,
    wait_until,
)
from tests.helpers.reference import RELEASE_DIRECTORY

NGINX_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
    client_body_buffer_size 1m;
    server { listen 127.0.0.1:%d; location / { proxy_pass http://127.0.0.1:%d; } }
}
"""


@pytest.fixture
def permissive_umask():
    previous_umask = os.umask(0)
    yield
    os.umask(previous_umask)


def list_exposed_files(directory):
    """Returns the files with content that the group or others can reach and read."""
    exposed_files = []
    if directory.stat().st_mode & (stat.S_IXGRP | stat.S_IXOTH):
        for path in directory.iterdir():
            if path.is_dir():
                exposed_files += list_exposed_files(path)
            elif path.stat().st_size and path.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH):
                exposed_files.append(path)
    return exposed_files


def run_documented_backup(command_name, working_directory):
    page = (ROOT / "docs/operations.md").read_text()
    [script] = [
        code for code in re.findall(r"```bash\n(.*?)```", page, re.S) if command_name in code
    ]
    require_executable(command_name)
    subprocess.run(["bash", "-ec", script], cwd=working_directory, check=True)


def test_bare_nginx_proxy_exposes_no_stored_data(sqlite_store, tmp_path):
    port = get_free_port()
    with run_server() as server:
        post_call(server, "c")
        (tmp_path / "nginx.conf").write_text(NGINX_CONFIGURATION % (port, server.base_url.port))
        command = [require_executable("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
        with (
            subprocess.Popen(command) as nginx,
            httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as visitor,
        ):
            try:
                wait_until((tmp_path / "nginx.pid").exists)
                for path in (
                    "/calls",
                    "/calls/c",
                    "/audio/c",
                    "/stats",
                    "/models",
                    "/queue?rater=a",
                ):
                    assert visitor.get(path).status_code == 401
                assert visitor.delete("/calls/c").status_code == 401
                assert visitor.post("/models/mlp/promote").status_code == 401
                assert post_call(visitor, "new").status_code == 201
                assert visitor.get("/audio/c", headers=server.headers).is_success
            finally:
                nginx.terminate()


def test_existing_data_directory_and_export_are_private(tmp_path, monkeypatch, permissive_umask):
    for name in ("data", "data/objects", "export"):
        (tmp_path / name).mkdir(0o755)
    monkeypatch.setenv("CALLGRADE_DATA_DIR", str(tmp_path / "data"))
    with create_local_client() as api:
        post_call(api, "c")
        run_cli("models", "promote", RELEASE_DIRECTORY / "model")
        run_cli("export", tmp_path / "export")
        assert (tmp_path / "data/callgrade.db-wal").exists()
        assert (
            list_exposed_files(tmp_path / "data") == list_exposed_files(tmp_path / "export") == []
        )


def test_released_data_directory_becomes_private(tmp_path, monkeypatch):
    directory = shutil.copytree(RELEASE_DIRECTORY / "sqlite", tmp_path / "data")
    (directory / "responses.json").unlink()
    subprocess.run(["chmod", "-R", "a+rX", directory], check=True)
    assert len(list_exposed_files(directory)) > 5
    monkeypatch.setenv("CALLGRADE_DATA_DIR", str(directory))
    with create_local_client():
        assert list_exposed_files(directory) == []


def test_documented_sqlite_backup_is_private_and_restores(
    sqlite_store, tmp_path, monkeypatch, permissive_umask
):
    with create_local_client() as api:
        call = post_call(api, "c").json()
        run_documented_backup("sqlite3", tmp_path)
    assert list_exposed_files(tmp_path / "backup") == []
    shutil.rmtree(Path(os.environ["CALLGRADE_DATA_DIR"]))
    monkeypatch.setenv("CALLGRADE_DATA_DIR", str(tmp_path / "backup"))
    with create_local_client() as api:
        assert api.get("/calls/c").json() == call | {"feedback": []}
        assert api.get("/audio/c").content == (EXAMPLES / "clean.wav").read_bytes()


def test_documented_postgresql_backup_is_private(postgres_store, tmp_path, permissive_umask):
    postgres_store.registry.list_runs()
    run_documented_backup("pg_dump", tmp_path)
    assert stat.S_IMODE((tmp_path / "callgrade.dump").stat().st_mode) == 0o600
