"""What the repositories need from a database, on SQLite or PostgreSQL."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from sqlalchemy import Connection, Engine, Table, exc, inspect, text
from sqlalchemy.dialects import postgresql, sqlite

from callgrade.errors import StoreError
from callgrade.store.schema import REVISION

TRAINING_IN_PROGRESS = "another retraining run is in progress"
_ALEMBIC_LOCK = threading.Lock()  # Alembic keeps its state in globals


class Database(ABC):
    """Connects and migrates on first use, and reconnects after an outage."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._is_migrated = False

    @contextmanager
    def begin(self, writes: bool = False) -> Iterator[Connection]:
        """Opens a transaction, which commits when the block ends without an exception.

        Keep the block short: on SQLite a writer excludes other writers, and a reader prevents
        the truncation of the write-ahead log.

        Raises:
            StoreError: The database is down, unresponsive, read-only, damaged or full.
        """
        try:
            if not self._is_migrated:
                self._migrate()
            with self._begin(writes) as connection:
                yield connection
        except exc.IntegrityError, exc.DataError:
            raise  # a defect in the caller, not an outage
        except (exc.DBAPIError, exc.TimeoutError) as error:
            raise _build_unavailable_error(getattr(error, "orig", error)) from error

    @abstractmethod
    def build_upsert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """Returns an INSERT that accepts an ON CONFLICT clause."""

    @abstractmethod
    def acquire_training_lock(self) -> AbstractContextManager[None]:
        """Takes the lock that admits one retraining run. It is released if the process dies.

        Raises:
            ConflictError: Another process holds the lock.
        """

    def use_reserved_space(self) -> AbstractContextManager[bool]:
        """Frees space for a deletion if the disk is full, and yields whether it was."""
        return nullcontext(False)

    def truncate_wal(self, only_if_pending: bool = False) -> None:  # noqa: B027
        """Removes deleted rows from the database's log, where the client controls that log.

        Args:
            only_if_pending: Do nothing unless an earlier attempt was blocked by a reader.
        """

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _begin(self, writes: bool) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _begin_migration(self) -> AbstractContextManager[Connection]:
        """Opens a transaction that excludes every other process's migration."""

    def _prepare(self) -> AbstractContextManager[object]:
        """Returns the context in which the first connection is made."""
        return nullcontext()

    def _migrate(self) -> None:
        try:
            with self._prepare():
                if self._read_revision() != REVISION:
                    with self._begin_migration() as connection:
                        _upgrade_schema(connection)
        except OSError as error:
            raise _build_unavailable_error(error) from error
        self._is_migrated = True

    def _read_revision(self) -> str | None:
        with self._begin(writes=False) as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            revision: str = connection.scalar(text("SELECT version_num FROM alembic_version"))
            return revision


def _upgrade_schema(connection: Connection) -> None:
    from alembic import command, config, util  # slow to import

    alembic_config = config.Config(attributes={"connection": connection})
    alembic_config.set_main_option("script_location", "callgrade.store:migrations")
    try:
        with _ALEMBIC_LOCK:
            command.upgrade(alembic_config, "head")
    except util.CommandError as error:
        raise StoreError("the database is from a later callgrade; upgrade") from error


def _build_unavailable_error(cause: object) -> StoreError:
    first_line, _, _ = str(cause).partition("\n")  # later lines may quote stored values
    return StoreError(f"the database is unavailable: {first_line}")
