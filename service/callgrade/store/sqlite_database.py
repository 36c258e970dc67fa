"""SQLite, in write-ahead-log mode."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Self, override

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Table, create_engine, event, make_url
from sqlalchemy.dialects import sqlite

from callgrade.errors import ConflictError
from callgrade.store.database import TRAINING_IN_PROGRESS, Database
from callgrade.store.disk_reserve import DiskReserve
from callgrade.utils.private_files import (
    PRIVATE_DIRECTORY_MODE,
    PRIVATE_FILE_MODE,
    open_private,
    restrict_to_owner,
)

DATABASE_FILE = "callgrade.db"
PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")
BUSY_TIMEOUT_S = 30
CHECKPOINT_TIMEOUT_S = 0.25
"""How long a checkpoint waits for readers. It blocks every writer meanwhile."""
_FILE_SUFFIXES = ("-wal", "-shm", "")


class SqliteDatabase(Database):
    def __init__(self, path: Path) -> None:
        engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": BUSY_TIMEOUT_S},
            pool_timeout=5,
            hide_parameters=True,
        )
        event.listen(engine, "connect", _configure_connection)
        super().__init__(engine)
        self._path = path
        self._reserve = DiskReserve(path.with_suffix(".reserve"))
        self._is_truncation_pending = True  # a previous process may have stopped before its own

    @classmethod
    def from_data_directory(cls, directory: Path) -> Self:
        """Opens the directory's database.

        Release 0.1.0 parsed the path as a URL, so a `?` or a `%20` in it put the database outside
        the directory. Such a database is moved in.
        """
        path = directory / DATABASE_FILE
        misplaced_path = Path(make_url(f"sqlite:///{path}").database or path)
        with suppress(OSError):
            was_database = misplaced_path.with_suffix(".migration-lock").exists()
            has_own_objects = misplaced_path.with_name("objects").exists()  # another data directory
            if was_database and not has_own_objects and not path.exists():
                for suffix in _FILE_SUFFIXES:
                    with suppress(FileNotFoundError):
                        Path(f"{misplaced_path}{suffix}").rename(f"{path}{suffix}")
        return cls(path)

    @override
    def build_upsert(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    @override
    @contextmanager
    def acquire_training_lock(self) -> Iterator[None]:
        with self.begin():  # creates the directory
            lock = self._create_lock(".training-lock")
        try:
            acquired_lock = lock.acquire(blocking=False)
        except Timeout:
            raise ConflictError(TRAINING_IN_PROGRESS) from None
        with acquired_lock:
            yield

    @override
    def use_reserved_space(self) -> AbstractContextManager[bool]:
        return self._reserve.release_if_disk_is_full()

    @override
    def truncate_wal(self, only_if_pending: bool = False) -> None:
        if not self._is_migrated or (only_if_pending and not self._is_truncation_pending):
            return
        self._is_truncation_pending = False
        if not self._try_truncate_wal():
            self._is_truncation_pending = True

    def _try_truncate_wal(self) -> bool:
        try:
            with closing(sqlite3.connect(self._path, timeout=CHECKPOINT_TIMEOUT_S)) as connection:
                # A passive checkpoint blocks no writer, and reveals a long-running reader.
                passive = connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
                _, frame_count, checkpointed_count = passive.fetchone()
                if checkpointed_count < frame_count:
                    return False
                is_busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
                return not is_busy
        except sqlite3.Error:
            return False

    @override
    @contextmanager
    def _begin(self, writes: bool) -> Iterator[Connection]:
        with self._engine.begin() as connection:
            # A read transaction that later writes would fail at once instead of waiting.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
            yield connection

    @override
    def _begin_migration(self) -> AbstractContextManager[Connection]:
        return self._begin(writes=True)

    @override
    @contextmanager
    def _prepare(self) -> Iterator[None]:
        self._path.parent.mkdir(mode=PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        # Switching a new database to WAL mode fails, without waiting, if two processes race.
        with self._create_lock(".migration-lock"), self.use_reserved_space():
            if not self._path.exists():  # SQLite gives the -wal and -shm files this file's mode
                os.close(open_private(self._path, os.O_CREAT | os.O_WRONLY))
            for suffix in _FILE_SUFFIXES:
                restrict_to_owner(Path(f"{self._path}{suffix}"))
            yield

    def _create_lock(self, suffix: str) -> FileLock:
        return FileLock(self._path.with_suffix(suffix), mode=PRIVATE_FILE_MODE)


def _configure_connection(connection: sqlite3.Connection, record: object) -> None:
    connection.isolation_level = None  # _begin starts transactions, not the driver
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
