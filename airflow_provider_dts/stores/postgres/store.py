"""A PostgreSQL session that runs PostgreSQL's own SQL."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import psycopg
import pyarrow as pa
from psycopg import errors
from psycopg.sql import Literal

from airflow_provider_dts.errors import RowError
from airflow_provider_dts.sqltext.batches import replace_markers
from airflow_provider_dts.sqltext.effects import effects_of
from airflow_provider_dts.stores.base import Column, LoadOptions, RelayOffer, Table
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.stores.postgres.loading import append, append_encoded
from airflow_provider_dts.stores.postgres.reading import CopyReader, result_columns
from airflow_provider_dts.stores.postgres.sessions import open_session
from airflow_provider_dts.stores.postgres.types import MONEY_OID, UUID_OID, arrow_type, max_length
from airflow_provider_dts.stores.postgres.zones import SessionZone
from airflow_provider_dts.stores.sql.locks import SessionId, Waits
from airflow_provider_dts.stores.sql.session import NativeStore, Relation, StatementResult
from airflow_provider_dts.stores.sql.statements import Statement, quote_identifier
from airflow_provider_dts.stores.subtypes import with_guids

log = logging.getLogger(__name__)

_QUERY_VERBS = {"SELECT", "WITH", "VALUES", "TABLE"}
_CHANGE_TAGS = {"INSERT", "UPDATE", "DELETE", "MERGE", "SELECT", "COPY"}
_NOT_FOUND = (
    errors.UndefinedTable,
    errors.UndefinedColumn,
    errors.UndefinedObject,
    errors.UndefinedFunction,
    errors.InvalidSchemaName,
    errors.InvalidCatalogName,
)
_ALREADY_THERE = (
    errors.DuplicateTable,
    errors.DuplicateObject,
    errors.DuplicateFunction,
    errors.DuplicateSchema,
    errors.DuplicateDatabase,
)
# Bad data, a broken constraint, a view's CHECK OPTION, a value too large to index, a trigger's RAISE.
_ROW_STATES = ("22", "23", "44", "54000", "P0")
_COPY_LINE = re.compile(r"^COPY [^,]*, \D*(\d+).*", re.MULTILINE | re.DOTALL)
_RELATIONS = """
    SELECT current_database(), nspname, relname, relpersistence = 't', nspname = ANY (current_schemas(true)),
           relkind NOT IN ('r', 'p') OR relispartition
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT pg_is_other_temp_schema(relnamespace)
      AND nspname NOT IN ('pg_catalog', 'information_schema')
    ORDER BY array_position(current_schemas(true), nspname), relname
"""
_COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod), format_type(base.type, base.modifier),
           base.type, base.modifier, base.required,
           pg_get_serial_sequence(attrelid::regclass::text, attname) IS NOT NULL,
           atthasdef OR typdefault IS NOT NULL, attgenerated <> '', col_description(attrelid, attnum)
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid, LATERAL (
        WITH RECURSIVE domains (depth, type, modifier, required) AS (
            SELECT 0, atttypid, atttypmod, attnotnull
            UNION ALL
            SELECT depth + 1, d.typbasetype, d.typtypmod, required OR d.typnotnull
            FROM domains JOIN pg_type AS d ON d.oid = type AND d.typtype = 'd'
        )
        SELECT * FROM domains ORDER BY depth DESC LIMIT 1
    ) AS base
    WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum
"""


class PostgresStore(NativeStore):
    label = "PostgreSQL"
    dialect = "postgres"
    has_savepoints = True

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._reader: CopyReader | None = None
        self._open(endpoint)

    def _open(self, endpoint: Endpoint) -> None:
        with self._driver_errors():
            self._session = open_session(endpoint)
        self._connection = self._session.connection
        self._zone = SessionZone(self._connection)
        self._connection.add_notice_handler(_log_notice)
        self._database_name = self._connection.info.dbname

    def reopen(self, endpoint: Endpoint) -> None:
        self._take_session()
        before = self._connection
        self._open(endpoint)
        before.close()

    @property
    def database_name(self) -> str:
        return self._database_name

    @property
    def in_transaction(self) -> bool:
        return self._session.in_transaction

    @property
    def session_id(self) -> SessionId:
        return self._session.id

    def lock_waits(self) -> Waits:
        with self._driver_errors():
            return self._session.lock_waits()

    def keep_settings(self, **settings: str) -> None:
        """Apply settings of our own to all that follows. Unlike SET, this is safe through a pooler."""
        with self._driver_errors():
            self._session.keep_settings(settings)

    def cancel(self) -> None:
        super().cancel()
        with suppress(psycopg.Error):  # The session has ended already.
            self._connection.cancel_safe()

    def close(self) -> None:
        self._connection.close()

    def _run(self, statement: Statement) -> StatementResult:
        return self._outcome(statement, row_errors=False)

    def _run_for_rows(self, statement: Statement) -> StatementResult:
        return self._outcome(statement, row_errors=True)

    def _outcome(self, statement: Statement, *, row_errors: bool) -> StatementResult:
        with self._driver_errors(statement):
            sql = replace_markers(statement.text, map(self._literal, statement.parameters), native=True)
            # A WITH may change rows only at the top of a statement, and a COPY may have to wrap its query.
            is_query = statement.verb in _QUERY_VERBS and not (
                statement.returns_changed_rows or effects_of(statement.text, native=True).has_changing_cte
            )
            if is_query and (columns := result_columns(self._session, sql, self._zone)):
                reader = self._reader = CopyReader(self._session, sql, columns, row_errors=row_errors)
                return StatementResult(
                    reader.schema, self._batches(reader, statement), abandon=reader.abandon
                )
            # The savepoint keeps a harmless error from undoing the open transaction.
            guarded = self.in_transaction and (statement.verb == "CREATE" or statement.drops_one_object)
            with self._connection.transaction() if guarded else nullcontext():
                return _buffered_outcome(self._session.execute(statement, sql), self._zone)

    def _batches(self, reader: CopyReader, statement: Statement) -> Iterator[pa.RecordBatch]:
        with self._driver_errors(statement):
            yield from reader

    def _literal(self, value: object) -> str:
        """Return a value as SQL, as COPY and DDL take no bound parameters."""
        if isinstance(value, float):
            return f"'{value!r}'::float8"
        literal = Literal(value).as_string(self._connection).strip()
        return f"({literal})" if literal[0] == "-" else literal

    def _fetch(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self._driver_errors():
            return self._connection.execute(sql, parameters or None).fetchall()

    def _relations(self) -> list[Relation]:
        return [Relation(*row) for row in self._fetch(_RELATIONS)]

    def _describe(self, relation: Relation) -> Table:
        sql_name = quote_identifier("pg_temp" if relation.temporary else relation.schema, relation.name)
        rows = self._fetch(_COLUMNS, sql_name)
        columns = tuple(
            Column(
                name,
                self._money_type() if oid == MONEY_OID else arrow_type(oid, modifier, self._zone),
                sql_type,
                nullable=not required,
                max_length=max_length(oid, modifier),
                identity=identity,
                has_default=default and not identity and not computed,
                computed=computed,
                judges_dates=True,
                comment=note,
                base_type=base_type,
            )
            for name, sql_type, base_type, oid, modifier, required, identity, default, computed, note in rows
        )
        return Table(sql_name, columns)

    def _money_type(self) -> pa.DataType:
        """Return a decimal with the currency's places, to which the server would round without a word."""
        ((places,),) = self._fetch("SELECT scale(1::money::numeric)")
        return pa.decimal128(19, places)

    def load_unique(
        self, table: Table, batch: pa.RecordBatch, options: LoadOptions, clue: RowError
    ) -> dict[int, str] | None:
        from airflow_provider_dts.stores.postgres.duplicates import append_unique

        self._take_session()
        given = [column for column in table.columns if column.name in batch.schema.names]
        columns = [column for column in given if options.keep_identity or not column.identity]
        with self._driver_errors():
            return append_unique(self._connection, table, columns, batch, options, clue)

    def relay(self, table: Table, offer: RelayOffer, options: LoadOptions) -> Iterable[pa.RecordBatch]:
        source = offer.source.unwrapped
        reader = source._reader if isinstance(source, PostgresStore) and source is not self else None
        if not (reader and reader.has_more and options.fast):
            return ()
        from airflow_provider_dts.stores.postgres.relay import CopyRelay

        relay = CopyRelay(reader, offer.batches, offer.columns, options)
        with suppress(RowError):
            while not relay.has_ended:
                with self.savepoint(), self._driver_errors():
                    if not append_encoded(self._connection, table, offer.columns, relay.next_rows(), options):
                        break
                offer.count(relay.accept())
        return relay.unloaded()

    def _append(
        self, table: Table, columns: Sequence[Column], batches: Iterator[pa.RecordBatch], options: LoadOptions
    ) -> None:
        with self._driver_errors():
            append(self._connection, table, columns, batches, options)

    @contextmanager
    def _driver_errors(self, statement: Statement | None = None) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            report = error.diag
            message = report.message_primary or " ".join(str(error).split())
            harmless = statement is not None and (
                (isinstance(error, _NOT_FOUND) and statement.drops_one_object)
                or (isinstance(error, _ALREADY_THERE) and statement.creates_object_named_in(message))
            )
            context = report.context or ""
            notes = filter(None, (report.message_detail, report.message_hint, _COPY_LINE.sub("", context)))
            failure = self._error("\n".join([message, *notes]).rstrip(), statement, harmless=harmless)
            if (report.sqlstate or "").startswith(_ROW_STATES):
                failure = RowError(str(failure))
                failure.sqlstate, failure.routine = report.sqlstate, report.source_function
                failure.constraint = report.constraint_name
                failure.suspect = int(line[1]) - 1 if (line := _COPY_LINE.search(context)) else None
            raise failure from None


def _buffered_outcome(cursor: psycopg.Cursor[Any], zone: SessionZone) -> StatementResult:
    """Return the outcome of what COPY does not run: DDL, changes, SHOW, CALL."""
    tag = (cursor.statusmessage or "").partition(" ")[0]
    affected = max(cursor.rowcount, 0) if tag in _CHANGE_TAGS else 0
    if not (result := cursor.pgresult) or not cursor.description:
        return StatementResult(affected=affected)
    rows, arrays = cursor.fetchall(), []
    for i in range(result.nfields):
        kind = arrow_type(result.ftype(i), result.fmod(i), zone)
        if kind == pa.string():
            arrays.append(pa.array([result.get_value(row, i) for row in range(len(rows))], kind))
        else:
            arrays.append(pa.array([row[i] for row in rows], None if pa.types.is_decimal(kind) else kind))
    batch = pa.record_batch(arrays, [column.name for column in cursor.description])
    schema = with_guids(batch.schema, (column.type_code == UUID_OID for column in cursor.description))
    return StatementResult(schema, [batch], affected)


def _log_notice(notice: errors.Diagnostic) -> None:
    level = logging.WARNING if notice.severity_nonlocalized == "WARNING" else logging.INFO
    log.log(level, "PostgreSQL: %s", notice.message_primary)
