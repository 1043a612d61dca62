"""A DuckDB session that runs DuckDB's own SQL."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import duckdb
import pyarrow as pa

from airflow_provider_dts.errors import RowError, StoreError, UnsupportedError, did_you_mean
from airflow_provider_dts.stores.base import Column, LoadOptions, Query, Table
from airflow_provider_dts.stores.duckdb import catalog
from airflow_provider_dts.stores.duckdb.cache import BYTES_BETWEEN_DROPS, drop_cached_pages
from airflow_provider_dts.stores.duckdb.clock import StatementClock
from airflow_provider_dts.stores.duckdb.constraint_check import ConstraintCheck
from airflow_provider_dts.stores.duckdb.files import database_file, url_file
from airflow_provider_dts.stores.duckdb.kept_keys import keeping_keys
from airflow_provider_dts.stores.duckdb.loading import ROWS_PER_GROUP, Incoming, append
from airflow_provider_dts.stores.duckdb.turns import POLL_SECONDS, shared_file
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.stores.sql.locks import SessionId, Waits
from airflow_provider_dts.stores.sql.session import NativeStore, Relation, StatementResult
from airflow_provider_dts.stores.sql.statements import Statement
from airflow_provider_dts.stores.subtypes import with_guids
from airflow_provider_dts.stores.zones import UTC_NAMES

CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False}
"""Every connection that one process makes to a file must be given the same."""

_SETTINGS = """
    SET python_enable_replacements = false; SET enable_progress_bar = false;
    SET write_buffer_row_group_count = 1
"""
_SURVIVE_HARMLESS_ERRORS = (
    "SET current_transaction_invalidation_policy = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE'"
)
_IS_ON_DISK = "SELECT path IS NOT NULL FROM duckdb_databases() WHERE database_name = current_database()"
_DOWNLOAD = re.compile(r"(?:FORCE\s+)?INSTALL\b|UPDATE\s+EXTENSIONS\s*(?:\(|$)")
_PERMANENT_CREATE = re.compile(r"CREATE\s++(?!(?:OR\s+REPLACE\s+)?(?:TEMP|TEMPORARY|UNIQUE|INDEX)\b)")
# Invalid input is not always a value's fault, and an error that comes through Arrow has lost its class.
_OF_A_VALUE = re.compile(
    r"(?:Conversion|Out of Range) Error: "
    r"|Invalid Input Error: (?:Division by zero|Could not parse string|Malformed JSON)"
)
_ENDS_TRANSACTION = {"COMMIT", "END", "ROLLBACK", "ABORT"}
_RESULT_VERBS = {"CALL", "PRAGMA", "EXPLAIN", "EXECUTE", "PIVOT", "SELECT", "FROM"}
_CHANGE_VERBS = {"INSERT", "UPDATE", "DELETE", "MERGE", "WITH", "CREATE", "COPY"}


class DuckDbStore(NativeStore):
    """Waits for its file on first use, not when it is built, so that `cancel` can end the wait."""

    label = "DuckDB"
    dialect = "duckdb"
    has_one_writer = True
    rows_per_block = ROWS_PER_GROUP

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._place = endpoint
        self.path = _choose_file(endpoint)
        """None for `master`."""
        self._file = shared_file(self.path) if self.path else None
        self.awaited_file: Path | None = None
        self._opened: duckdb.DuckDBPyConnection | None = None
        self._closed = self._in_transaction = False
        self._resources = ExitStack()
        self._bytes_loaded = 0
        self._clock = StatementClock()
        if self.path and not self.path.exists():
            self._fetch("SELECT 1")

    @property
    def database_name(self) -> str:
        return self.path.stem if self.path else "master"

    @property
    def in_transaction(self) -> bool:
        return self._in_transaction

    @property
    def session_id(self) -> SessionId:
        return SessionId(str(self._file.path if self._file else id(self)), str(id(self)))

    def lock_waits(self) -> Waits:
        return self._file.waits() if self._file else {}

    def give_way(self) -> None:
        if self._file:
            self._file.stop_writing(self)

    @contextmanager
    def read(self, source: Query | str, *, row_errors: bool = False) -> Iterator[pa.RecordBatchReader]:
        if isinstance(source, str):
            self._take_session()
            if (found := self._find(source)).is_view:
                from airflow_provider_dts.stores.duckdb.view_sources import require_fresh

                require_fresh(self, found.schema, found.name)
        with super().read(source, row_errors=row_errors) as reader:
            yield reader

    def foresee_refusals(
        self, table: Table, batch: pa.RecordBatch, options: LoadOptions, clue: RowError | None = None
    ) -> dict[int, str]:
        self._take_session()
        columns = cast("Sequence[catalog.DuckDbColumn]", table.columns)
        with self._driver_errors():
            check = ConstraintCheck(self._connection, table.sql_name, columns, batch, options)
            return check.refusals(str(clue) if clue else None)

    def cancel(self) -> None:
        super().cancel()
        if connection := self._opened:
            with suppress(duckdb.ConnectionException):  # The session has ended already.
                connection.interrupt()

    def close(self) -> None:
        self._closed, self._in_transaction, self._opened = True, False, None
        self._resources.close()

    def reopen(self, endpoint: Endpoint) -> None:
        self._take_session()
        path = _choose_file(endpoint)
        self._opened = None
        self._resources.close()
        self._place, self.path, self._file = endpoint, path, shared_file(path) if path else None

    @contextmanager
    def showing(self, rows: pa.RecordBatch) -> Iterator[str]:
        """Yield the name of a view of these rows."""
        name, incoming = "dts_shown_rows", Incoming(rows.schema, rows)
        self._take_session()
        with self._driver_errors():
            self._connection.register(name, incoming)
        try:
            yield name
        finally:
            incoming.batches.clear()
            with suppress(duckdb.Error):  # A failed transaction takes the view with it.
                self._connection.unregister(name)

    @property
    def _connection(self) -> duckdb.DuckDBPyConnection:
        if self._closed:
            raise StoreError("DuckDB: the session is closed.")
        if self._opened is None:
            with ExitStack() as resources:
                connection = self._open(resources)
                connection.execute(_SETTINGS)
                _set_zone(connection, self.endpoint.timezone)
                self._opened, self._resources = connection, resources.pop_all()
        return self._opened

    def _open(self, resources: ExitStack) -> duckdb.DuckDBPyConnection:
        if not (file := self._file):
            return resources.enter_context(duckdb.connect(config=CONFIG))
        self.awaited_file = file.path
        try:
            file.enter(self._check_cancelled)
        finally:
            self.awaited_file = None
        resources.callback(file.leave)
        resources.callback(file.stop_writing, self)
        _choose_file(self._place)  # It may have been dropped while we waited.
        deadline = time.monotonic() + self.endpoint.connect_timeout
        while True:
            try:
                with file.opening:
                    connection = duckdb.connect(file.path, config=CONFIG)
                break
            except duckdb.IOException as error:
                # Some other program, which does not know our lock, has the file open.
                if "Could not set lock" not in str(error) or time.monotonic() > deadline:
                    raise
            self._check_cancelled()
            time.sleep(POLL_SECONDS)

        @resources.callback
        def disconnect() -> None:
            with file.opening:
                connection.close()

        # Given a CSV or Parquet file, DuckDB opens a database in memory, where every write would be lost.
        if connection.execute(_IS_ON_DISK).fetchall() != [(True,)]:
            raise StoreError(f"{file.path} is not a valid DuckDB database file.")
        return connection

    def _run(self, statement: Statement) -> StatementResult:
        self._refuse_if_unsupported(statement)
        with self._driver_errors(statement):
            connection = self._connection
            if self._in_transaction and statement.verb not in _ENDS_TRANSACTION:
                self._clock.advance(connection)
            kinds = [each.type for each in connection.extract_statements(statement.text)]
            if kinds == [duckdb.StatementType.SELECT]:
                return self._stream_rows(statement)
            with self._turn_to_write():
                if statement.verb in _ENDS_TRANSACTION:
                    self._in_transaction = False  # Even a COMMIT that fails ends it.
                outcome = _run_to_end(connection, statement)
                if statement.verb in ("BEGIN", "START"):
                    self._in_transaction = True
                    connection.execute(_SURVIVE_HARMLESS_ERRORS)
                return outcome

    def _stream_rows(self, statement: Statement) -> StatementResult:
        relation = self._connection.sql(statement.text, params=statement.parameters or None)
        reader = relation.to_arrow_reader(_rows_per_batch([str(kind) for kind in relation.types]))

        def batches() -> Iterator[pa.RecordBatch]:
            try:
                yield from reader
            except (OSError, pa.ArrowException, duckdb.Error) as error:
                failure = self._error(str(error), statement)
                raise (RowError(str(failure)) if _OF_A_VALUE.match(str(error)) else failure) from None

        return StatementResult(_marked(reader.schema, relation), batches(), abandon=reader.close)

    def _refuse_if_unsupported(self, statement: Statement) -> None:
        if _DOWNLOAD.match(statement.code):
            raise UnsupportedError(
                "DuckDB extensions are never downloaded. Install it beforehand, then LOAD it."
            )
        if not self.path and _PERMANENT_CREATE.match(statement.code):
            raise self._error(
                "master has no file, so nothing can be stored in it. Open another database first.", statement
            )

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        """Wait for the turn to write, and keep it for a transaction. DuckDB fails one of two writers."""
        if self._file:
            self._file.start_writing(self, self._check_cancelled)
        try:
            yield
        finally:
            if self._file and not self._in_transaction:
                self._file.stop_writing(self)

    def _fetch(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self._driver_errors():
            return self._connection.execute(sql, parameters).fetchall()

    def _relations(self) -> list[Relation]:
        with self._driver_errors():
            return catalog.relations(self._connection)

    def _describe(self, relation: Relation) -> Table:
        with self._driver_errors():
            return catalog.describe(self._connection, relation)

    def _append(
        self, table: Table, columns: Sequence[Column], batches: Iterator[pa.RecordBatch], options: LoadOptions
    ) -> None:
        with self._driver_errors():
            self._clock.advance(self._connection)
            own_columns = cast("Sequence[catalog.DuckDbColumn]", columns)
            with keeping_keys(self._connection, table.sql_name):
                self._bytes_loaded += append(self._connection, table, own_columns, batches, options)
            if (file := self._file) and self._bytes_loaded > BYTES_BETWEEN_DROPS:
                self._bytes_loaded = 0
                with file.opening:
                    if file.sessions == 1:
                        drop_cached_pages(self._connection)

    @contextmanager
    def _driver_errors(self, statement: Statement | None = None) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            # The excerpt of SQL that follows may hold a secret.
            message = str(error).partition("\n\nLINE ")[0]
            cause = message.partition("\n")[0]
            harmless = statement is not None and (
                (
                    statement.drops_one_object
                    and re.search("does not (exist|have a column)", cause) is not None
                )
                or (
                    "already exists" in cause
                    and statement.creates_object_named_in(cause.partition(" name ")[2])
                )
            )
            failure = self._error(cause if harmless else message, statement, harmless=harmless)
            of_a_row = isinstance(error, duckdb.DataError | duckdb.IntegrityError) or _OF_A_VALUE.match(cause)
            raise (RowError(str(failure)) if of_a_row else failure) from None


def _set_zone(connection: duckdb.DuckDBPyConnection, zone: str | None) -> None:
    """Set the session's time zone, or keep the machine's. Arrow knows UTC by one name only."""
    if zone is None:
        ((zone,),) = connection.execute("SELECT current_setting('TimeZone')").fetchall()
    connection.execute("SET TimeZone = ?", ["UTC" if zone in UTC_NAMES else zone])


def _choose_file(endpoint: Endpoint) -> Path | None:
    if not (name := endpoint.database):
        path = url_file(endpoint)
        if not path.parent.is_dir():
            raise StoreError(f"Cannot open {path}: its folder does not exist.")
        return path
    if name.casefold() == "master":
        return None
    path = database_file(endpoint, name)
    if not path.is_file():
        others = [each.stem for each in path.parent.glob(f"*{path.suffix}")]
        raise StoreError(
            f"The DuckDB database {name!r} does not exist: no file {path}.{did_you_mean(name, others)}"
        )
    return path


def _rows_per_batch(sql_types: Sequence[str]) -> int:
    """Return fewer rows where they may be large, as DuckDB cuts batches by rows."""
    if "BLOB" in sql_types:
        return 256
    return max(256, (1 << 19) // sum(16 if kind == "VARCHAR" else 1 for kind in sql_types))


def _marked(schema: pa.Schema, relation: duckdb.DuckDBPyRelation) -> pa.Schema:
    return with_guids(schema, (str(kind) == "UUID" for kind in relation.types))


def _run_to_end(connection: duckdb.DuckDBPyConnection, statement: Statement) -> StatementResult:
    changes = statement.verb in _CHANGE_VERBS
    if not (statement.returns_changed_rows or statement.verb in _RESULT_VERBS):
        counts = connection.execute(statement.text, statement.parameters).fetchall()
        return StatementResult(affected=counts[0][0] if changes and counts else 0)
    relation = connection.sql(statement.text, params=statement.parameters or None)
    if relation is None:
        return StatementResult()
    rows = relation.to_arrow_table()
    return StatementResult(_marked(rows.schema, relation), rows.to_batches(), rows.num_rows if changes else 0)
