import os
import subprocess

import pytest
from hypothesis import settings

from callgrade import Classifier
from callgrade.store import Store
from tests.helpers.api_client import create_local_client
from tests.helpers.services import S3, Postgres

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Keeps the tests away from the store of the user who runs them."""
    for name in [name for name in os.environ if name.startswith(("CALLGRADE_", "AWS_"))]:
        del os.environ[name]
    os.environ["CALLGRADE_DATA_DIR"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def classifier():
    return Classifier()


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as service:
        yield service


@pytest.fixture(scope="session")
def s3():
    with S3() as service:
        yield service


@pytest.fixture
def sqlite_store(tmp_path, monkeypatch):
    """An empty store on SQLite and a directory, which servers and commands inherit."""
    monkeypatch.setenv("CALLGRADE_DATA_DIR", str(tmp_path / "data"))
    store = Store()
    yield store
    store.database.close()


@pytest.fixture
def postgres_store(sqlite_store, postgres, s3, monkeypatch):
    """The same on PostgreSQL and S3."""
    urls = {
        "CALLGRADE_DATABASE_URL": postgres.create_database(),
        "CALLGRADE_STORAGE_URL": s3.create_prefix(),
    }
    for name, value in (urls | s3.environment).items():
        monkeypatch.setenv(name, value)
    store = Store()
    yield store
    store.database.close()


@pytest.fixture(params=["sqlite_store", "postgres_store"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def api(store):
    with create_local_client() as client:
        yield client


@pytest.fixture
def small_disk(tmp_path):
    """An empty file system of 16 MiB. Mounting it needs Linux and root."""
    mount_point = tmp_path / "disk"
    mount_point.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", mount_point]
    if subprocess.run(command, capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("cannot mount a tmpfs")
    yield mount_point
    subprocess.run(["umount", "--lazy", mount_point], check=True)
