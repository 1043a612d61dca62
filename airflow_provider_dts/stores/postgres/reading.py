"""Streams a query's rows: the server writes them with a binary COPY TO."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np
import psycopg
import pyarrow as pa
from psycopg import pq

from airflow_provider_dts.errors import StoreError
from airflow_provider_dts.stores.arrow_text import ANY_DECIMAL
from airflow_provider_dts.stores.base import ROW_ERROR
from airflow_provider_dts.stores.postgres import binary
from airflow_provider_dts.stores.postgres.connection import answer, checked, flush, wait_for_server
from airflow_provider_dts.stores.postgres.sessions import PostgresSession
from airflow_provider_dts.stores.postgres.types import (
    UUID_OID,
    arrow_type,
    decimal_type,
    max_length,
    readable_form,
)
from airflow_provider_dts.stores.subtypes import with_guids

CHUNK_BYTES = 2 << 20

_REASONS = pa.field(ROW_ERROR, pa.string(), metadata={"rest_is_read": ""})
_REMEDY = "Mend it, or cast the column to text in the source query."


class CopyColumn(NamedTuple):
    name: str
    oid: int
    type: pa.DataType
    max_length: int | None


def result_columns(session: PostgresSession, sql: str, zone: Callable[[], str]) -> list[CopyColumn]:
    """Return the columns that a statement would give, without running it."""
    connection = session.connection
    with session.pinned():
        connection.pgconn.send_prepare(b"", sql.encode())
        answer(connection)
        connection.pgconn.send_describe_prepared(b"")
        shape = answer(connection)
    return [
        CopyColumn(
            (shape.fname(i) or b"").decode(),
            shape.ftype(i),
            arrow_type(shape.ftype(i), shape.fmod(i), zone),
            max_length(shape.ftype(i), shape.fmod(i)),
        )
        for i in range(shape.nfields)
    ]


class CopyReader:
    """Talks to libpq directly: PostgreSQL sends a message per row, and psycopg's loop costs far more."""

    def __init__(
        self, session: PostgresSession, sql: str, columns: list[CopyColumn], *, row_errors: bool
    ) -> None:
        """Start the COPY. With `row_errors`, a NaN or an infinity fails only its row, through `ROW_ERROR`."""
        self._connection = session.connection
        self._in_transaction = session.in_transaction
        self._copying = self._busy = self._skips_decoding = False
        self.latest: binary.CopyRows | None = None
        """The rows of the batch that was yielded last, or will be first. None once the batches have ended."""
        self.declared = columns
        self._width, self._header_bytes = len(columns), len(binary.HEADER)
        schema = pa.schema((column.name, column.type) for column in columns)
        self._columns = with_guids(schema, (column.oid == UUID_OID for column in columns))
        preamble = "" if self._in_transaction else session.preamble
        try:
            self._start(f"{preamble}COPY ({_readable(sql, columns)}) TO STDOUT (FORMAT binary)")
            self.latest = self._next_rows()
            self._first_fields = list(self.latest.fields()) if self.latest else []
            self._first_reasons = self._set_aside(self._first_fields) if row_errors else {}
            if self._first_fields and not self._busy:
                self._columns = pa.schema(map(_with_observed_scale, self._first_fields, self._columns))
        except BaseException:
            self.abandon()
            raise
        more_may_come = row_errors and self._busy and any(map(binary.may_be_unfit, schema.types))
        self._has_reasons = bool(self._first_reasons) or more_may_come
        self.schema = self._columns.append(_REASONS) if self._has_reasons else self._columns

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        if self._first_fields:
            yield self._batch(self._first_fields, self._first_reasons)
        while rows := self._next_rows():
            self.latest = rows
            yield self._stand_in(len(rows.starts)) if self._skips_decoding else self.decode(rows)
        self.latest = None

    @property
    def has_more(self) -> bool:
        return self._busy

    def decode(self, rows: binary.CopyRows) -> pa.RecordBatch:
        return self._batch(list(rows.fields()), {})

    @contextmanager
    def undecoded(self) -> Iterator[None]:
        """Have a batch that is asked for in the block come as NULLs, to one who takes `latest` instead.

        Whatever counts or cancels the rows on their way still does.
        """
        self._skips_decoding = True
        try:
            yield
        finally:
            self._skips_decoding = False

    def abandon(self) -> None:
        with suppress(psycopg.Error):
            # Cancelling would undo an open transaction, so there the rest is read and thrown away.
            if self._busy and not (self._in_transaction and self._copying):
                self._connection.cancel_safe()
            while self._busy:
                self._next_chunk()

    def _stand_in(self, count: int) -> pa.RecordBatch:
        return pa.record_batch([pa.nulls(count, kind) for kind in self.schema.types], schema=self.schema)

    def _batch(self, fields: list[binary.CopyField], reasons: dict[int, str]) -> pa.RecordBatch:
        try:
            arrays = list(map(_values, fields, self._columns))
        except StoreError:
            if not (self._has_reasons and (reasons := self._set_aside(fields))):
                raise
            arrays = list(map(_values, fields, self._columns))
        if self._has_reasons:
            count = len(arrays[0])
            arrays.append(
                pa.array(map(reasons.get, range(count))) if reasons else pa.nulls(count, pa.string())
            )
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema)

    def _set_aside(self, fields: list[binary.CopyField]) -> dict[int, str]:
        """Make NULL of what cannot be carried, and return why, by row."""
        reasons: dict[int, str] = {}
        for field, column in zip(fields, self._columns, strict=False):
            for row, value in field.set_aside(column.type).items():
                reasons.setdefault(row, f"column {column.name!r}: {value} cannot be carried. {_REMEDY}")
        return reasons

    def _start(self, sql: str) -> None:
        self._connection.pgconn.send_query(sql.encode())
        self._busy = True
        flush(self._connection)

    def _next_rows(self) -> binary.CopyRows | None:
        chunk, ends = self._next_chunk()
        ends[0], self._header_bytes = ends[0] + self._header_bytes, 0
        edges = np.fromiter(ends, np.int64, len(ends))
        starts = edges[:-1][np.diff(edges) > len(binary.TRAILER)]
        chunk += binary.MARGIN
        return binary.CopyRows(chunk, starts, ends[len(starts)], self._width) if len(starts) else None

    def _next_chunk(self) -> tuple[bytearray, list[int]]:
        """Return some messages end to end, and the edges between them."""
        chunk = bytearray(binary.MARGIN)
        ends = [end := len(chunk)]  # An `array` takes several times as long to append to.
        next_row = self._connection.pgconn.get_copy_data
        while self._busy:
            if not self._copying:
                self._take_results()
                continue
            size, row = next_row(1)
            while size > 0:
                chunk += row
                ends.append(end := end + size)
                if end >= CHUNK_BYTES:
                    return chunk, ends
                size, row = next_row(1)
            if size:
                self._copying = False
            else:
                wait_for_server(self._connection)
        return chunk, ends

    def _take_results(self) -> None:
        """Read on to the start of the rows, or to the statement's end."""
        pgconn, results = self._connection.pgconn, []
        try:
            while True:
                while pgconn.is_busy():
                    wait_for_server(self._connection)
                if (result := pgconn.get_result()) is None:
                    self._busy = False
                    return
                if result.status == pq.ExecStatus.COPY_OUT:
                    self._copying = True
                    return
                results.append(result)
        finally:  # A server that goes away says why before the socket fails.
            for result in results:
                checked(result)


def _readable(sql: str, columns: list[CopyColumn]) -> str:
    names = [f"c{i}" for i in range(len(columns))]
    values = [readable_form(name, column.oid) for name, column in zip(names, columns, strict=True)]
    return sql if values == names else f"SELECT {', '.join(values)} FROM ({sql}) AS t ({', '.join(names)})"


def _with_observed_scale(whole_result: binary.CopyField, column: pa.Field) -> pa.Field:
    """Give numbers with no declared scale, such as sums, the scale that their values show."""
    if column.type != ANY_DECIMAL:
        return column
    with _naming(column):
        numbers = whole_result.numerics()
    scale = numbers.places_shown
    return column.with_type(decimal_type(max(numbers.whole_digits + scale, 38), scale))


def _values(field: binary.CopyField, column: pa.Field) -> pa.Array:
    with _naming(column):
        return field.as_arrow(column.type)


@contextmanager
def _naming(column: pa.Field) -> Iterator[None]:
    try:
        yield
    except ValueError as cause:
        raise StoreError(
            f"PostgreSQL column {column.name!r} holds a value that cannot be carried ({cause}). "
            "Cast the column to text, or to a narrower type, in the source query."
        ) from None
