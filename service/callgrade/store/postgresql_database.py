"""PostgreSQL, with a timeout on every response."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast, override

import psycopg
from sqlalchemy import URL, Connection, Table, create_engine, event, exc, func, select, text
from sqlalchemy.dialects import postgresql
from sqlalchemy.engine import Dialect, ExceptionContext

from callgrade.errors import ConflictError, StoreError
from callgrade.store.database import TRAINING_IN_PROGRESS, Database

MIGRATION_LOCK_ID, TRAINING_LOCK_ID = 0x63616C6C_01, 0x63616C6C_02
CONNECT_TIMEOUT_S = 3
RESPONSE_TIMEOUT_S = 8.0
MIGRATION_TIMEOUT_S = 3600.0
_DISABLE_SERVER_TIMEOUTS = text(
    "SELECT set_config(name, '0', true) FROM pg_settings WHERE name IN "
    "('idle_in_transaction_session_timeout', 'transaction_timeout', 'statement_timeout')"
)


class _TimeoutConnection(psycopg.Connection[Any]):
    """A frozen server's kernel still acknowledges packets, so no TCP timeout detects it."""

    response_timeout_s = RESPONSE_TIMEOUT_S

    @override
    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        start = time.monotonic()
        try:
            return super().wait(gen, interval, self.response_timeout_s)
        except Exception as error:
            if time.monotonic() - start < self.response_timeout_s:
                raise
            self.close()
            message = f"no response within {self.response_timeout_s:g} s"
            raise psycopg.OperationalError(message) from error


class PostgresqlDatabase(Database):
    def __init__(self, url: URL) -> None:
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={
                "connect_timeout": CONNECT_TIMEOUT_S,
                "tcp_user_timeout": 10_000,
                "keepalives_idle": 10,
            },
            pool_pre_ping=True,
            pool_timeout=5,
            hide_parameters=True,
        )
        event.listen(engine, "do_connect", _create_connection)
        event.listen(engine, "handle_error", _reconnect_if_read_only)
        super().__init__(engine)
        self._is_unresponsive = False
        self._reconnect_lock = threading.Lock()

    @override
    def build_upsert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    @override
    @contextmanager
    def acquire_training_lock(self) -> Iterator[None]:
        # A transaction-level lock also works through a transaction pooler such as PgBouncer.
        with self.begin() as connection:
            connection.execute(_DISABLE_SERVER_TIMEOUTS)
            if not connection.scalar(select(func.pg_try_advisory_xact_lock(TRAINING_LOCK_ID))):
                raise ConflictError(TRAINING_IN_PROGRESS)
            yield

    @override
    @contextmanager
    def _begin(self, writes: bool) -> Iterator[Connection]:
        with self._connect() as connection, connection.begin():
            yield connection

    @override
    @contextmanager
    def _begin_migration(self) -> Iterator[Connection]:
        with self._begin(writes=True) as connection:
            driver = cast(_TimeoutConnection, connection.connection.driver_connection)
            driver.response_timeout_s = MIGRATION_TIMEOUT_S
            try:
                connection.execute(_DISABLE_SERVER_TIMEOUTS)
                connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK_ID)))
                yield connection
            finally:
                driver.response_timeout_s = RESPONSE_TIMEOUT_S

    def _connect(self) -> Connection:
        """Checks out a connection.

        After a timeout one thread at a time reconnects and the others fail at once. Waiting
        uploads would otherwise fill the server's capacity, and /classify would be refused.
        """
        if not self._is_unresponsive:
            return self._check_out_connection()
        if not self._reconnect_lock.acquire(blocking=False):
            raise StoreError("the database is unavailable: the server does not respond")
        try:
            return self._check_out_connection()
        finally:
            self._reconnect_lock.release()

    def _check_out_connection(self) -> Connection:
        try:
            connection = self._engine.connect()
        except exc.DBAPIError as error:
            self._is_unresponsive = isinstance(error.orig, psycopg.errors.ConnectionTimeout)
            raise
        self._is_unresponsive = False
        return connection


def _create_connection(
    dialect: Dialect, record: object, arguments: list[Any], options: dict[str, Any]
) -> _TimeoutConnection:
    return _TimeoutConnection.connect(*arguments, **options)


def _reconnect_if_read_only(context: ExceptionContext) -> None:
    """Discards pooled connections, which after a failover still lead to the read-only server."""
    if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        context.is_disconnect = True
