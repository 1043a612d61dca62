"""Writes Arrow batches to a table."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import duckdb
import pyarrow as pa

from airflow_provider_dts.sqltext.names import parse_table_name
from airflow_provider_dts.stores.base import LoadOptions, Table
from airflow_provider_dts.stores.duckdb.catalog import DuckDbColumn
from airflow_provider_dts.stores.sql.statements import quote_identifier

ROWS_PER_GROUP = 122_880
"""A whole row group is written out at once. Each part of one costs memory until the commit."""
BYTES_PER_INSERT = 12 << 20
ROWS_PER_SLOW_INSERT = 1000

_INCOMING = "dts_incoming_rows"
_SEQUENCE = """
    SELECT increment_by, sql FROM duckdb_sequences()
    WHERE lower(sequence_name) = lower(?) AND lower(schema_name) = lower(coalesce(?, schema_name))
      AND database_name IN ('temp', current_database())
    ORDER BY database_name = ? DESC, schema_name = ? DESC
"""


class Incoming:
    """The rows behind one view, emptied after use: a transaction holds on to every view that it has had."""

    def __init__(self, schema: pa.Schema, *batches: pa.RecordBatch) -> None:
        self._schema = schema
        self.batches = list(batches)

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.Table.from_batches(self.batches, self._schema).__arrow_c_stream__(requested_schema)


def append(
    connection: duckdb.DuckDBPyConnection,
    table: Table,
    columns: Sequence[DuckDbColumn],
    batches: Iterator[pa.RecordBatch],
    options: LoadOptions,
) -> int:
    """Insert the rows, and return their size in bytes."""
    names = [quote_identifier(column.name) for column in columns]
    values = [
        f"coalesce({name}::{column.sql_type}, ({column.default})::{column.sql_type})"
        if column.has_default and not options.keep_nulls
        else name
        for name, column in zip(names, columns, strict=True)
    ]
    insert = f"INSERT INTO {table.sql_name} ({', '.join(names)}) SELECT {', '.join(values)} FROM {_INCOMING}"
    incoming = Incoming(pa.schema((column.name, column.type) for column in columns))
    connection.register(_INCOMING, incoming)
    size = 0
    for incoming.batches in _large_groups(batches) if options.fast else _small_groups(batches):
        connection.execute(insert)
        size += sum(batch.nbytes for batch in incoming.batches)
        incoming.batches.clear()
    connection.unregister(_INCOMING)
    for column in columns:
        if column.sequence:
            _advance_sequence(connection, table, column.name, column.sequence)
    return size


def _large_groups(batches: Iterator[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    """Gather batches for one INSERT each.

    Handed the stream itself, DuckDB would read ahead without limit, and turn our errors into text.
    """
    group, size, room = [], 0, ROWS_PER_GROUP
    for batch in batches:
        while len(batch):
            head, batch = batch[:room], batch[min(room, len(batch)) :]
            group.append(head)
            size, room = size + head.nbytes, room - len(head)
            if size >= BYTES_PER_INSERT or not room:
                # Two threads may share several batches, and so cut the row group in two.
                yield group if room else [pa.concat_batches(group)]
                group, size, room = [], 0, ROWS_PER_GROUP
    if group:
        yield group


def _small_groups(batches: Iterator[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    for batch in batches:
        for start in range(0, batch.num_rows, ROWS_PER_SLOW_INSERT):
            yield [batch.slice(start, ROWS_PER_SLOW_INSERT)]


def _advance_sequence(
    connection: duckdb.DuckDBPyConnection, table: Table, column: str, sequence: str
) -> None:
    """Make the next generated value follow the loaded ones. The sequence never moves back."""
    home, named = parse_table_name(table.sql_name), parse_table_name(sequence)
    schema = None if named.schema in (home.database, "temp") else named.schema
    step, definition = connection.execute(_SEQUENCE, [named.name, schema, *home[:2]]).fetchall()[0]
    upcoming = int(re.findall(r" START (-?\d+)", definition)[-1])
    farthest = f"{'max' if step > 0 else 'min'}({quote_identifier(column)})::BIGINT"
    ((loaded,),) = connection.execute(f"SELECT {farthest} FROM {table.sql_name}").fetchall()
    if loaded is not None and (loaded - upcoming) * step >= 0:
        connection.execute("SELECT setval(?, ?)", [sequence, loaded]).fetchall()
