"""The MySQL store on each kind of driver."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from airflow_provider_dts.errors import StoreError
from airflow_provider_dts.stores.arrow_text import decimal_text, longest
from airflow_provider_dts.stores.base import Column
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.stores.generic.decimals import DecimalDigits
from airflow_provider_dts.stores.generic.odbc import OdbcStore, TextReaders, driver_name
from airflow_provider_dts.stores.generic.rows import Chunk, Row, Values
from airflow_provider_dts.stores.generic.sqlalchemy import GenericStore
from airflow_provider_dts.stores.mysql.batches import marker_offsets
from airflow_provider_dts.stores.mysql.pymysql_rows import remaining_chunks, unbuffered_cursor
from airflow_provider_dts.stores.mysql.store import MySqlStore
from airflow_provider_dts.stores.sql.session import StatementResult
from airflow_provider_dts.stores.sql.statements import Statement

ROWS_BY_DRIVER = 100
"""Work on whole columns costs more than it saves on a result of fewer rows."""

_FLOAT, _TIME, _BIT = 4, 11, 16  # The protocol's type codes.
_NO_FIXED_SCALE = 31
_MAX_VALUE_BYTES = 1 << 30
_BYTES_PER_INSERT = 1 << 17  # Of Python objects, so also far fewer than the 65,535 markers allowed.
_BYTES_PER_STATEMENT = 1_000_000  # Under any default `max_allowed_packet`.
_LONGEST_LITERAL = 80  # Of a number or a date.
_FEWEST_ROWS = 16


class MySqlAlchemyStore(MySqlStore, GenericStore):
    _cursor_needs_transaction = False

    def __init__(self, endpoint: Endpoint, url: sa.URL) -> None:
        GenericStore.__init__(self, endpoint, url)
        ((self._session_id,),) = self._fetch("SELECT CONNECTION_ID()")

    def cancel(self) -> None:
        """Ask the server on another session to stop the query, as the protocol has no cancel request."""
        super().cancel()
        with suppress(StoreError), closing(GenericStore(self.endpoint, self._url)) as other:
            other._fetch(f"KILL QUERY {self._session_id}")

    def _marker_offsets(self, sql: str) -> Sequence[int]:
        return marker_offsets(sql)

    def _insert_arrays(self, target: str, arrays: Sequence[pa.Array], columns: Sequence[Column]) -> None:
        """Write exact numbers into the statement by whole columns, as the driver would one by one."""
        count = _BYTES_PER_STATEMENT // sum(map(_most_bytes, arrays))
        if count < _FEWEST_ROWS or self._with_driver_markers("?") != "%s":
            super()._insert_arrays(target, arrays, columns)
            return
        literals = [
            _digits(each) if _is_exact_number(each.type) else pa.repeat("%s", len(each)) for each in arrays
        ]
        rows = pc.binary_join_element_wise(*literals, ",").to_pylist()
        others = [
            self._values(*each)
            for each in zip(arrays, columns, strict=True)
            if not _is_exact_number(each[0].type)
        ]
        head = self._with_driver_markers(target)
        with closing(self._driver.cursor()) as cursor:
            for start in range(0, len(rows), count):
                some = slice(start, start + count)
                values = chain.from_iterable(zip(*(each[some] for each in others), strict=True))
                cursor.execute(f"{head} VALUES ({'),('.join(rows[some])})", tuple(values))

    def _outcome(self, description: Sequence[Row], rows: Iterator[Row]) -> StatementResult:
        return super()._outcome(description, _mended(description, rows))

    def _run_on_server_cursor(self, statement: Statement) -> StatementResult:
        driver: Any = self._dialect.loaded_dbapi
        if self._dialect.driver != "pymysql" or driver.VERSION[0] != 1:
            return super()._run_on_server_cursor(statement)
        with self._driver_errors(statement), unbuffered_cursor(self._driver) as cursor:
            cursor.execute(*self._bound(statement))
            if not cursor.description:
                return StatementResult(affected=max(cursor.rowcount, 0))
            return self._typed(cursor.description, self._pymysql_chunks(cursor))

    def _pymysql_chunks(self, cursor: Any) -> Iterator[Chunk]:
        """Yield the first rows as the driver parses them, and the rest as whole columns."""
        yield from self._chunks(_mended(cursor.description, islice(cursor, ROWS_BY_DRIVER)))
        for chunk in remaining_chunks(cursor, list(map(_reader, cursor.description))):
            self._check_cancelled()
            yield chunk


class MySqlOdbcStore(MySqlStore, OdbcStore):
    """Works around MariaDB's driver, which mangles long text, times, and an unsigned int past 31 bits."""

    def __init__(self, endpoint: Endpoint, connection: Any) -> None:
        OdbcStore.__init__(self, endpoint, connection)
        connection.maxwrite = _MAX_VALUE_BYTES  # A longer value is sent in pieces, which arrive garbled.
        self._reads_as_text = "maodbc" in driver_name(connection)

    def _run(self, statement: Statement) -> StatementResult:
        return super()._run(replace(statement, parameters=list(map(_exact, statement.parameters))))

    def _text_readers(self) -> TextReaders:
        return _MARIADB_READERS if self._reads_as_text else {}

    def _batch(self, chunk: Chunk, schema: pa.Schema) -> pa.RecordBatch:
        return super()._batch(list(map(_from_digits, chunk, schema.types)), schema)

    def _values(self, array: pa.Array, column: Column) -> list[Any]:
        values = super()._values(array, column)
        return list(map(_exact, values)) if pa.types.is_temporal(array.type) else values

    def _insert(self, sql: str, rows: list[Row]) -> None:
        """Send many rows in each statement, as the driver would make a round trip for each."""
        markers = sql.rpartition(" VALUES ")[2]
        widest = max(sum(map(sys.getsizeof, row)) for row in rows)
        count = max(_BYTES_PER_INSERT // max(widest, 1), 1)
        for start in range(0, len(rows), count):
            some = rows[start : start + count]
            super()._insert(sql + f", {markers}" * (len(some) - 1), [list(chain.from_iterable(some))])


def _is_exact_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_decimal(kind))


def _digits(numbers: pa.Array) -> pa.Array:
    text = decimal_text(numbers) if pa.types.is_decimal(numbers.type) else numbers.cast(pa.string())
    return text.fill_null("NULL")


def _most_bytes(values: pa.Array) -> int:
    """Return how long a value may be in a statement. Escaping can double text."""
    return _LONGEST_LITERAL + (2 * longest(values) if values.type in (pa.string(), pa.binary()) else 0)


def _exact(value: object) -> object:
    return value.replace(tzinfo=None).isoformat() if isinstance(value, datetime | time) else value


def _from_digits(values: Values, kind: pa.DataType) -> Values:
    """Convert a whole column of numbers, if the driver has given their text."""
    if not (_is_exact_number(kind) and type(values) is list and type(next(filter(None, values), 0)) is bytes):
        return values
    text = pa.array(values, pa.binary()).cast(pa.string())
    return text.cast(kind) if pa.types.is_integer(kind) else DecimalDigits.of_text(text)


def _read_temporal(kind: type[date | time], raw: bytes) -> date | time:
    text = raw.decode()
    try:
        return kind.fromisoformat(text)
    except ValueError:
        raise StoreError(
            f"The value {text!r} is not a real {'time of day' if kind is time else 'date'}. "
            "CAST it AS char in the query."
        ) from None


_MARIADB_READERS: TextReaders = {
    # SQL_DECIMAL and SQL_INTEGER, for `_from_digits`. Then SQL_TYPE_DATE, _TIME and _TIMESTAMP.
    **dict.fromkeys([3, 4], bytes.strip),
    91: partial(_read_temporal, date),
    92: partial(_read_temporal, time),
    93: partial(_read_temporal, datetime),
}


def _mended(description: Sequence[Row], rows: Iterator[Row]) -> Iterator[Row]:
    readers = {n: reader for n, column in enumerate(description) if (reader := _reader(column))}

    def read(row: Row) -> Row:
        return [readers[n](v) if n in readers and v is not None else v for n, v in enumerate(row)]

    return map(read, rows) if readers else rows


def _reader(column: Row) -> Callable[[Any], object] | None:
    """Return what mends a column's values: drivers give a TIME as a duration, and a BIT as bytes."""
    name, code, _, size, _, scale, *_ = column
    if code == _FLOAT and (scale is None or scale >= _NO_FIXED_SCALE):
        return partial(_refuse_float, name)
    if code == _BIT:
        return lambda bits: (bool if size == 1 else int)(
            int.from_bytes(bits) if type(bits) is bytes else bits
        )
    return _time_of_day if code == _TIME else None


def _refuse_float(name: str, _value: float) -> None:
    raise StoreError(
        f"Column {name!r} is a FLOAT, which the server rounds to six digits in a query's result. "
        f"Select {name} + 0e0, or read the whole table."
    )


def _time_of_day(duration: timedelta) -> time | str:
    """Return a TIME that is negative, or a day or longer, as the server writes it."""
    if not duration.days:
        return (datetime.min + duration).time()
    hours, rest = divmod(abs(duration), timedelta(hours=1))
    return f"{'-' * (duration.days < 0)}{hours:02}{str(rest)[1:]}"
