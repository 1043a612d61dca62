"""Writes Arrow batches to a table, as COPY data or as INSERT statements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from airflow_provider_dts.errors import RowError
from airflow_provider_dts.stores.arrow_text import ANY_DECIMAL, content_bytes, decimal_text, to_hex
from airflow_provider_dts.stores.base import Column, LoadOptions, Table
from airflow_provider_dts.stores.postgres import binary
from airflow_provider_dts.stores.postgres.connection import PgConnection, flush
from airflow_provider_dts.stores.postgres.types import takes_binary
from airflow_provider_dts.stores.sql.statements import quote_identifier

ROWS_PER_INSERT = 1000

_BYTES_PER_WRITE = 1 << 17
_WRITING = csv.WriteOptions(include_header=False, batch_size=4096)


def append(
    connection: PgConnection,
    table: Table,
    columns: Sequence[Column],
    batches: Iterator[pa.RecordBatch],
    options: LoadOptions,
) -> None:
    target = _target(table, columns)
    defaulted = {column.name for column in columns if column.has_default and not options.keep_nulls}
    can_copy = options.fast and _accepts_copy(connection, table, columns)
    lock_if_asked(connection, table, options)
    # COPY has no way to ask for a column's default.
    for copying, run in groupby(
        batches, lambda batch: can_copy and not any(batch[name].null_count for name in defaulted)
    ):
        if copying:
            in_binary = all(map(takes_binary, columns))
            _copy(connection, target, map(_as_binary if in_binary else _as_csv, run), in_binary=in_binary)
        else:
            _insert(connection, target, run, defaulted)
    advance_sequences(connection, table, columns)


def append_encoded(
    connection: PgConnection,
    table: Table,
    columns: Sequence[Column],
    rows: Iterator[memoryview],
    options: LoadOptions,
) -> bool:
    """Load rows that are in binary COPY's form already. Return False, and take none, if COPY cannot."""
    if can_copy := _accepts_copy(connection, table, columns):
        lock_if_asked(connection, table, options)
        _copy(connection, _target(table, columns), rows, in_binary=True)
        advance_sequences(connection, table, columns)
    return can_copy


def _target(table: Table, columns: Sequence[Column]) -> str:
    return f"{table.sql_name} ({', '.join(quote_identifier(column.name) for column in columns)})"


def lock_if_asked(connection: PgConnection, table: Table, options: LoadOptions) -> None:
    if options.table_lock:
        connection.execute(f"LOCK TABLE {table.sql_name} IN EXCLUSIVE MODE")


def advance_sequences(connection: PgConnection, table: Table, columns: Sequence[Column]) -> None:
    for column in columns:
        if column.identity:
            _advance_sequence(connection, table, column)


def _accepts_copy(connection: PgConnection, table: Table, columns: Sequence[Column]) -> bool:
    """Say whether COPY can load the table.

    It refuses views and row-level security, and under some locales takes 1.25 in `money` for 125.
    """
    sql = """
        SELECT 1 FROM pg_class WHERE oid = %s::regclass AND relkind <> 'v' AND NOT row_security_active(oid)
           AND (NOT %s OR strpos(1.25::money::text, '1.25') > 0)
    """
    has_money = any(column.sql_type == "money" for column in columns)
    return connection.execute(sql, [table.sql_name, has_money]).fetchone() is not None


def _copy(connection: PgConnection, target: str, rows: Iterator[memoryview], *, in_binary: bool) -> None:
    pieces = chain([memoryview(binary.HEADER)], rows, [memoryview(binary.TRAILER)])
    statement = f"COPY {target} FROM STDIN (FORMAT {'binary' if in_binary else 'csv'})"
    with connection.cursor() as cursor, cursor.copy(statement) as copy:
        for data in pieces if in_binary else rows:
            for start in range(0, len(data), _BYTES_PER_WRITE):
                copy.write(data[start : start + _BYTES_PER_WRITE])
                flush(connection)  # Or libpq would queue, without limit, what the server is not ready for.


def _as_binary(batch: pa.RecordBatch) -> memoryview:
    refuse_nul(batch)
    fields = []
    for name, values in zip(batch.schema.names, batch.columns, strict=True):
        try:
            fields.append(binary.encode_field(values))
        except ValueError as cause:
            raise RowError(f"Column {name!r} would get {cause}. Mend it.") from None
    return binary.join_rows(fields)


def _as_csv(batch: pa.RecordBatch) -> memoryview:
    """Return the rows as CSV. Arrow quotes every string and no NULL, which is how COPY tells them apart."""
    refuse_nul(batch)
    text = pa.BufferOutputStream()
    csv.write_csv(pa.record_batch(list(map(writable, batch.columns)), batch.schema.names), text, _WRITING)
    return memoryview(text.getvalue())


def _insert(
    connection: PgConnection, target: str, batches: Iterator[pa.RecordBatch], defaulted: set[str]
) -> None:
    for batch in batches:
        refuse_nul(batch)
        literals = [
            _literals(batch[name]).fill_null("DEFAULT" if name in defaulted else "NULL")
            for name in batch.schema.names
        ]
        rows = pc.binary_join_element_wise(*literals, ",")
        for start in range(0, len(rows), ROWS_PER_INSERT):
            values = "),(".join(rows.slice(start, ROWS_PER_INSERT).to_pylist())
            connection.execute(f"INSERT INTO {target} OVERRIDING SYSTEM VALUE VALUES ({values})")


def writable(values: pa.Array) -> pa.Array:
    if values.type == pa.binary():
        return pc.binary_join_element_wise("\\x", to_hex(values), "")
    if pa.types.is_timestamp(values.type) and values.type.tz:  # Arrow would cut an old offset to minutes.
        return values.cast(pa.timestamp(values.type.unit, "UTC"))
    return decimal_text(values) if values.type == ANY_DECIMAL else values


def array_text(values: pa.Array) -> str:
    """Return the values as the text of one PostgreSQL array."""
    text = writable(values).cast(pa.string())
    if not pa.types.is_integer(values.type):
        escaped = pc.replace_substring(pc.replace_substring(text, "\\", "\\\\"), '"', '\\"')
        text = pc.binary_join_element_wise('"', escaped, '"', "")
    whole = pa.ListArray.from_arrays([0, len(text)], text.fill_null("NULL"))
    return f"{{{pc.binary_join(whole, ',')[0].as_py()}}}"


def refuse_nul(batch: pa.RecordBatch) -> None:
    for name, values in zip(batch.schema.names, batch.columns, strict=True):
        may_have = values.type == pa.string() and not content_bytes(values).all()
        if may_have and pc.match_substring(values, "\0").true_count:
            raise RowError(f"PostgreSQL cannot store the NUL character in column {name!r}. Remove it.")


def _literals(values: pa.Array) -> pa.Array:
    text = writable(values).cast(pa.string())
    escaped = pc.replace_substring(pc.replace_substring(text, "\\", "\\\\"), "'", "''")
    closing = "'::numeric" if pa.types.is_decimal(values.type) else "'"
    return pc.binary_join_element_wise("E'", escaped, closing, "")


def _advance_sequence(connection: PgConnection, table: Table, column: Column) -> None:
    """Make the next generated value follow the loaded ones. The sequence never moves back."""
    name = quote_identifier(column.name)
    extent = connection.execute(f"SELECT min({name})::bigint, max({name})::bigint FROM {table.sql_name}")
    ((lowest, highest),) = extent.fetchall()
    connection.execute(
        """
        SELECT setval(seqrelid, farthest)
        FROM pg_sequence, LATERAL (SELECT CASE WHEN seqincrement > 0 THEN %s ELSE %s END) AS loaded (farthest)
        WHERE seqrelid = pg_get_serial_sequence(%s, %s)::regclass
          AND (farthest::numeric - coalesce(pg_sequence_last_value(seqrelid), seqstart)) * seqincrement >= 0
        """,
        [highest, lowest, table.sql_name, column.name],
    )
