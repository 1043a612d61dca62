"""What the PostgreSQL, DuckDB and DB-API stores share: batches, transactions, table names and cancelling."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from airflow_provider_dts.errors import HarmlessDdlError, MissingTableError, StoreError, did_you_mean
from airflow_provider_dts.sqltext.names import TableName, parse_table_name
from airflow_provider_dts.stores.base import Column, LoadOptions, Query, Result, Store, Table
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.stores.spool import SpoolingStream
from airflow_provider_dts.stores.sql.database_names import DatabaseNames
from airflow_provider_dts.stores.sql.statements import Statement, split_statements
from airflow_provider_dts.tsql.index_keys import abridge_keys


@dataclass(frozen=True)
class StatementResult:
    """What one statement gave. It has a schema if it returns rows."""

    schema: pa.Schema | None = None
    batches: Iterable[pa.RecordBatch] = ()
    affected: int = 0
    abandon: Callable[[], None] = lambda: None
    """Frees the session of whatever rows are still unread."""


class Relation(NamedTuple):
    """A table or view."""

    catalog: str
    schema: str
    name: str
    temporary: bool
    on_path: bool
    """Its bare name finds it."""
    is_view: bool = False
    """Or anything else whose rows are another table's, such as a partition."""


class NativeStore(Store):
    """Runs the engine's own SQL, a statement at a time."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.databases = DatabaseNames(self)
        self._cancelled = threading.Event()
        self._stream: SpoolingStream | None = None
        self._load_failed = False

    @property
    @abstractmethod
    def database_name(self) -> str:
        """Return the open database's own name."""

    @property
    @abstractmethod
    def in_transaction(self) -> bool: ...

    @abstractmethod
    def _run(self, statement: Statement) -> StatementResult: ...

    @abstractmethod
    def _relations(self) -> list[Relation]:
        """List the tables and views, in the order in which a bare name finds them."""

    @abstractmethod
    def _describe(self, relation: Relation) -> Table: ...

    @abstractmethod
    def _append(
        self, table: Table, columns: Sequence[Column], batches: Iterator[pa.RecordBatch], options: LoadOptions
    ) -> None: ...

    @abstractmethod
    def _fetch(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Run one statement of our own, with the driver's markers."""

    @abstractmethod
    def _driver_errors(self, statement: Statement | None = None) -> AbstractContextManager[None]:
        """Turn the driver's errors into `StoreError`."""

    def reopen(self, endpoint: Endpoint) -> None:
        """End the session, and go on in a new one on another database of the same server."""
        raise NotImplementedError

    def execute(self, query: Query, *, max_rows: int = 0) -> Result:
        self._take_session()
        return self._run_all(self._statements(query), max_rows)

    @contextmanager
    def read(self, source: Query | str, *, row_errors: bool = False) -> Iterator[pa.RecordBatchReader]:
        """Stream the rows. With `row_errors`, they may have the column `ROW_ERROR`."""
        run = self._run_for_rows if row_errors else self._run
        if isinstance(source, str):
            source = Query(f"SELECT * FROM {self.describe(source).sql_name}", native=True)
        self._take_session()
        statements = self._statements(source)
        while statements:
            with suppress(HarmlessDdlError):
                if (outcome := run(statements.pop(0))).schema is not None:
                    break
        else:
            raise StoreError("The source query returns no result set. End it with a SELECT.")

        def batches() -> Iterator[pa.RecordBatch]:
            yield from self._until_cancelled(outcome.batches)
            with suppress(HarmlessDdlError):
                self._run_all(statements, 0)

        self._stream = stream = SpoolingStream(outcome.schema, batches(), outcome.abandon)
        try:
            yield pa.RecordBatchReader.from_batches(outcome.schema, stream)
            if statements:  # What follows the SELECT runs even if the caller wanted only some rows.
                for _ in stream:
                    pass
        finally:
            stream.close()

    def tables(self) -> list[TableName]:
        self._take_session()
        found: dict[TableName, Relation] = {}
        for each in self._relations():
            name = TableName(None, None, each.name)
            found[name if each.on_path and name not in found else name._replace(schema=each.schema)] = each
        return [name for name, each in found.items() if not (each.is_view or each.temporary)]

    def describe(self, table: str) -> Table:
        self._take_session()
        return self._describe(self._find(table))

    def load(self, table: Table, batches: Iterable[pa.RecordBatch], options: LoadOptions) -> None:
        self._take_session()
        filled = (batch for batch in self._until_cancelled(batches) if batch.num_rows)
        if (first := next(filled, None)) is None:
            return
        by_name = {column.name: column for column in table.columns}
        given = [by_name[name] for name in first.schema.names]
        columns = [column for column in given if options.keep_identity or not column.identity]
        if not columns:
            raise StoreError(
                f"Only the identity column of {table.sql_name} is loaded. Turn on keep_identity."
            )
        names = [column.name for column in columns]
        with self._transaction():
            try:
                self._append(table, columns, (each.select(names) for each in chain([first], filled)), options)
            except BaseException:
                self._load_failed = True
                raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._take_session()
        with self._transaction():
            yield

    def forbid_commit(self) -> None:
        self._load_failed = True

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        if not self.has_savepoints:
            super().savepoint()
        self._take_session()
        self._control("SAVEPOINT dts_rows")
        failed_before = self._load_failed
        try:
            yield
        except StoreError as error:
            try:
                self._control("ROLLBACK TO SAVEPOINT dts_rows")
                self._control("RELEASE SAVEPOINT dts_rows")
            except StoreError:
                self._load_failed = True
                raise StoreError(str(error)) from None
            self._load_failed = failed_before
            raise
        self._control("RELEASE SAVEPOINT dts_rows")

    def check_transaction(self) -> None:
        self._take_session()
        try:
            self._require_sound_transaction()
        finally:
            if not self.in_transaction:
                raise StoreError(f"{self.label}: the transaction has ended, or its connection is lost.")

    def cancel(self) -> None:
        self._cancelled.set()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        if self.in_transaction:
            yield
            return
        self._control("BEGIN")
        self._load_failed = False
        try:
            yield
            self._take_session()
            self._require_sound_transaction()
            if self.in_transaction:
                self._control("COMMIT")
        except BaseException:
            # A session that cannot roll back is gone, and its work with it. The first error says why.
            with suppress(StoreError):
                self._take_session()
            with suppress(StoreError):
                if self.in_transaction:
                    self._control("ROLLBACK")
            raise

    def _require_sound_transaction(self) -> None:
        # Both engines answer the COMMIT of a failed transaction by rolling back, without a word.
        if not self._load_failed:
            with suppress(StoreError):
                self._fetch("SELECT 1")
                return
        raise StoreError(f"{self.label} rolled the transaction back, because some of its work had failed.")

    def _statements(self, query: Query) -> list[Statement]:
        """Cut a batch into what the driver takes at one time."""
        return split_statements(query)

    def _run_for_rows(self, statement: Statement) -> StatementResult:
        """Run as `_run` does, but let a value that cannot be carried fail only its row."""
        return self._run(statement)

    def _control(self, verb: str) -> None:
        self._run(Statement(verb, verb))

    def _take_session(self) -> None:
        if self._stream:
            self._stream.spool()
        self._cancelled.clear()

    def _check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise StoreError(f"{self.label}: the work was cancelled.")

    def _until_cancelled(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            self._check_cancelled()
            yield batch
        self._check_cancelled()

    def _run_all(self, statements: Sequence[Statement], max_rows: int) -> Result:
        rows, affected = None, 0
        harmless: HarmlessDdlError | None = None
        for statement in statements:
            self._check_cancelled()
            try:
                outcome = self._run(statement)
            except HarmlessDdlError as error:
                harmless = harmless or error
                continue
            affected += outcome.affected
            room, kept = max_rows if rows is None else 0, []
            # A write that has finished may have committed, so a late stop must not deny it.
            has_written = outcome.schema is None or outcome.affected
            try:
                for batch in outcome.batches if has_written else self._until_cancelled(outcome.batches):
                    if room > 0:
                        kept.append(batch.slice(0, min(room, batch.num_rows)))
                        room -= batch.num_rows
            finally:
                outcome.abandon()
            if max_rows and rows is None and outcome.schema is not None:
                rows = pa.Table.from_batches(kept, outcome.schema)
        if harmless:
            raise harmless
        return Result(rows, affected)

    def _error(self, message: str, statement: Statement | None, *, harmless: bool = False) -> StoreError:
        where = f", line {statement.line}" if statement and statement.line > 1 else ""
        return (HarmlessDdlError if harmless else StoreError)(f"{self.label}{where}: {abridge_keys(message)}")

    def _find(self, table: str) -> Relation:
        database, schema, name = parse_table_name(table)
        temporary = name.startswith("#")
        is_own = (database or "").casefold() == self.database_name.casefold()
        if not (temporary or is_own or self.databases.is_open(database)):
            raise StoreError(
                f"{table} is in the database {database!r}, but this {self.label} connection has "
                f"{self.database_name!r} open. Use a connection to {database!r}."
            )
        if not temporary and (mapped := self.databases.schema(database)):
            if (schema or "dbo").casefold() == "dbo":
                schema = mapped
            elif database and not is_own:
                raise StoreError(f"{table} is not dbo's, and only dbo's tables are in the schema {mapped}.")
        relations = self._relations()
        if temporary:
            candidates = [each for each in relations if each.temporary]
        elif not schema:
            candidates = [each for each in relations if each.on_path]
        else:
            permanent = [each for each in relations if not each.temporary]
            candidates = [each for each in permanent if each.schema.casefold() == schema.casefold()]
            candidates.sort(key=lambda each: each.schema != schema)
            if schema.casefold() == "dbo":
                candidates = [each for each in permanent if each.on_path] + candidates
        similar = [each for each in candidates if each.name.casefold() == name.casefold()]
        if exact := [each for each in similar if each.name == name]:
            return exact[0]
        if len(spellings := sorted({each.name for each in similar})) > 1:
            raise StoreError(f"{table} could be {' or '.join(map(repr, spellings))}. Use the exact spelling.")
        if similar:
            return similar[0]
        names = [each.name if each.on_path else f"{each.schema}.{each.name}" for each in relations]
        raise MissingTableError(
            f"The {self.label} database {self.database_name!r} has no table {table}."
            + did_you_mean(name, names)
        )
