import os
import time

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from callgrade.errors import ConflictError, StoreError
from callgrade.store import Store, schema
from callgrade.store.schema import REVISION
from tests.helpers.api_client import (
    create_local_client,
    post_call,
)


def test_migrations_create_the_schema(store):
    with store.database.begin() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        assert MigrationContext.configure(connection).get_current_revision() == REVISION


def test_database_from_a_later_version_is_refused(store):
    with store.database.begin(writes=True) as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="later callgrade"):
        Store().registry.list_promotion_history()


def test_training_lock_admits_one_run(store):
    with store.database.acquire_training_lock(), pytest.raises(ConflictError, match="in progress"):
        Store().database.acquire_training_lock().__enter__()
    with Store().database.acquire_training_lock():
        assert store.registry.list_promotion_history() == ["cnn2d"]


def test_training_lock_outlasts_the_idle_in_transaction_timeout(postgres_store, postgres):
    url = os.environ["CALLGRADE_DATABASE_URL"]
    postgres_store.registry.list_runs()
    postgres.set_parameter(url, "idle_in_transaction_session_timeout", "500ms")
    with Store().database.acquire_training_lock():
        time.sleep(1.5)
        with pytest.raises(ConflictError, match="in progress"):
            Store().database.acquire_training_lock().__enter__()


@pytest.mark.parametrize("name", ["calls?2027", "calls%20a", "calls#1", "a b"])
def test_data_directory_with_url_characters_holds_the_database(name, tmp_path, monkeypatch):
    monkeypatch.setenv("CALLGRADE_DATA_DIR", str(tmp_path / name))
    with create_local_client() as api:
        post_call(api, "c")
        assert api.get("/audio/c").is_success
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (tmp_path / name / "callgrade.db").stat().st_size
