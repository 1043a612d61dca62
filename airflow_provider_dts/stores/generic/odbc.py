"""Any database that has an ODBC driver: `odbc://` and then a connection string, or a DSN's name."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from airflow_provider_dts.errors import StoreError, UnsupportedError
from airflow_provider_dts.sqltext.names import parse_table_name
from airflow_provider_dts.stores.base import Column, Table
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.stores.generic.dbapi import DbapiStore, dialect_of, odbc_secrets
from airflow_provider_dts.stores.generic.rows import Chunk, Row, arrow_type, to_batch
from airflow_provider_dts.stores.sql.session import Relation, StatementResult
from airflow_provider_dts.stores.sql.statements import Statement
from airflow_provider_dts.stores.subtypes import with_guids

# By the SQL_* codes of ODBC's sql.h and sqlext.h.
_PYTHON_TYPES: dict[int, type] = {
    -7: bool,
    **dict.fromkeys([-6, -5, 4, 5], int),
    **dict.fromkeys([2, 3], Decimal),
    **dict.fromkeys([6, 7, 8], float),
    **dict.fromkeys([-2, -3, -4], bytes),
    91: date,
    92: time,
    93: datetime,
}
_SIZED_TYPES = {1, 12, -8, -9, -2, -3}
_SQL_DRIVER_NAME = 6
_DRIVER_NOT_FOUND = ("IM002", "IM003", "Can't open lib")

TextReaders = Mapping[int, Callable[[bytes], object]]


class OdbcStore(DbapiStore):
    label = "ODBC"

    def __init__(self, endpoint: Endpoint, connection: Any = None) -> None:
        text = endpoint.odbc_string
        super().__init__(endpoint, odbc_secrets(text))
        try:
            import pyodbc  # type: ignore[import-not-found]
        except ImportError as error:
            raise UnsupportedError(
                f"ODBC needs a driver manager ({error}). "
                "Install it: apt-get install unixodbc, or brew install unixodbc."
            ) from error
        pyodbc.native_uuid = True  # For the whole process. Nothing else tells a GUID from text.
        self._cursor: Any = None
        try:
            self.connection = connection or pyodbc.connect(
                text, autocommit=True, timeout=endpoint.connect_timeout
            )
        except pyodbc.Error as error:
            message = self._explain(error)
            if any(sign in message for sign in _DRIVER_NOT_FOUND):
                message += (
                    ". Install the database's ODBC driver, or define the DSN in odbc.ini. "
                    f"Installed drivers: {', '.join(pyodbc.drivers()) or 'none'}."
                )
            raise StoreError(f"Cannot connect through ODBC: {message}") from None
        with self._driver_errors():
            product = self.connection.getinfo(pyodbc.SQL_DBMS_NAME)
            self.label, self.dialect = f"{product} (ODBC)", dialect_of(product)
            self._database_name = str(self.connection.getinfo(pyodbc.SQL_DATABASE_NAME))
            self._quote_mark = str(self.connection.getinfo(pyodbc.SQL_IDENTIFIER_QUOTE_CHAR)).strip()

    def open_database(self, name: str) -> None:
        raise UnsupportedError(
            f"This ODBC connection opens {self._database_name!r}, and cannot change to "
            f"{name!r}. Bind that database to a connection string of its own."
        )

    @property
    def database_name(self) -> str:
        return self._database_name

    def cancel(self) -> None:
        super().cancel()
        if cursor := self._cursor:
            with suppress(Exception):  # The statement has ended already.
                cursor.cancel()

    def close(self) -> None:
        if not self.connection.closed:
            with self._driver_errors():
                self.connection.close()

    def _send(self, sql: str) -> None:
        self.connection.execute(sql).close()

    def _send_control(self, verb: str) -> None:
        if verb != "BEGIN":
            self.connection.commit() if verb == "COMMIT" else self.connection.rollback()
        self.connection.autocommit = verb != "BEGIN"

    def _run(self, statement: Statement) -> StatementResult:
        with self._driver_errors(statement):
            self.connection.clear_output_converters()  # With one, a column would be described as text.
            cursor = self._cursor = self.connection.cursor()
            self._execute(cursor, statement)
            affected = 0
            while not cursor.description:
                affected += max(cursor.rowcount, 0)
                if not cursor.nextset():
                    return StatementResult(affected=affected)
        schema = pa.schema(
            (name, self._result_type(kind, precision, scale))
            for name, kind, _, _, precision, scale, _ in cursor.description
        )
        schema = with_guids(schema, (column[1] is UUID for column in cursor.description))
        for code, reader in self._text_readers().items():
            self.connection.add_output_converter(code, reader)  # It is not called for NULL.

        def batches() -> Iterator[pa.RecordBatch]:
            with self._driver_errors(statement):
                for chunk in self._chunks(iter(cursor)):
                    yield self._batch(chunk, schema)
                # An error later in the batch comes out only when its turn is reached.
                while cursor.nextset():
                    pass

        def abandon() -> None:
            with suppress(Exception):  # The session has ended already.
                cursor.close()

        return StatementResult(schema, batches(), affected, abandon)

    def _execute(self, cursor: Any, statement: Statement) -> None:
        cursor.execute(statement.text, list(statement.parameters))

    def _text_readers(self) -> TextReaders:
        """Return what reads a value from its text, for each SQL_* type that the driver would misread."""
        return {}

    def _batch(self, chunk: Chunk, schema: pa.Schema) -> pa.RecordBatch:
        return to_batch(chunk, schema)

    def _result_type(self, python_type: type, precision: int, scale: int) -> pa.DataType:
        return arrow_type(python_type, precision, scale)

    def _insert(self, sql: str, rows: list[Row]) -> None:
        # Not fast_executemany: with some drivers it crashes the process.
        self._cursor = self.connection.cursor()
        self._cursor.executemany(sql, rows)

    def _quote(self, name: str) -> str:
        mark = self._quote_mark
        if not mark and not name.isidentifier():
            raise UnsupportedError(f"The driver of {self.label} cannot quote the name {name!r}.")
        return mark + name.replace(mark, mark * 2) + mark

    def _relations(self) -> list[Relation]:
        with self._driver_errors():
            self.connection.clear_output_converters()
            tables = self.connection.cursor().tables().fetchall()
        # Some drivers list the tables of every database.
        tables = [row for row in tables if row[0] == self._database_name] or tables
        # ODBC cannot tell the default schema. A bare name finds a table in any, if only one has it.
        return [
            Relation(catalog or "", schema or "", name, False, True, kind not in ("TABLE", "BASE TABLE"))
            for catalog, schema, name, kind, *_ in tables
        ]

    def _find(self, table: str) -> Relation:
        found, sought = super()._find(table), (parse_table_name(table).schema or "").casefold()
        schemas = {each.schema.casefold(): each for each in self._relations() if each.name == found.name}
        if sought not in schemas and len(schemas) > 1:
            raise StoreError(f"The schemas {', '.join(sorted(schemas))} each have a table {table}. Name one.")
        return schemas.get(sought, found)

    def _describe(self, relation: Relation) -> Table:
        catalog, schema, name, *_ = relation
        with self._driver_errors():
            rows = self.connection.cursor().columns(name, catalog or None, schema or None).fetchall()
        # The names are taken as patterns, in which _ matches anything.
        columns = tuple(_column(row) for row in rows if (row[1] or "", row[2]) == (schema, name))
        return Table(".".join(map(self._quote, filter(None, (schema, name)))), columns)


def driver_name(connection: Any) -> str:
    """Return the name of the driver's own file, such as libmaodbc.so."""
    return str(connection.getinfo(_SQL_DRIVER_NAME))


def _column(row: Any) -> Column:
    """Read a row of SQLColumns. Drivers agree on its order, but not on its names."""
    _, _, _, name, code, type_name, size, _, scale, _, nullable, _, default, *_ = row
    # SQLite's driver reports as text, of some made-up size, each type that it does not know.
    is_sized = code in _SIZED_TYPES and any(word in type_name.lower() for word in ("char", "binary"))
    return Column(
        name,
        arrow_type(_PYTHON_TYPES.get(code, str), size, scale),
        type_name,
        nullable=nullable != 0,
        max_length=size if is_sized and size and size > 0 else None,
        identity=type_name.lower().endswith((" identity", "counter")),
        has_default=default not in (None, "NULL"),
    )
