"""Loads rows of which many repeat a key. A COPY stops at each, and ON CONFLICT passes over them all."""

from __future__ import annotations

import json
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
from psycopg import RawCursor, errors

from airflow_provider_dts.errors import RowError
from airflow_provider_dts.stores.base import Column, LoadOptions, Table
from airflow_provider_dts.stores.postgres.connection import PgConnection
from airflow_provider_dts.stores.postgres.loading import (
    advance_sequences,
    array_text,
    lock_if_asked,
    refuse_nul,
)
from airflow_provider_dts.stores.sql.statements import quote_identifier

_UNIQUE_VIOLATION = "23505"

# The parts of the index, if a row that it passes over has no other effect and would get no other error.
# A row is refused by the first index that it breaks, so an earlier one must be of generated values.
_KEY = """
    SELECT ARRAY(SELECT pg_get_indexdef(indexrelid, part, true) FROM generate_series(1, indnkeyatts) AS part),
           (SELECT json_object_agg(attname, format_type(
                atttypid, CASE atttypid WHEN 'bpchar'::regtype THEN atttypmod ELSE -1 END))
            FROM pg_attribute WHERE attrelid = class.oid AND attnum > 0 AND NOT attisdropped)
    FROM pg_class AS class JOIN pg_index AS own ON indrelid = class.oid
    WHERE class.oid = %(table)s::regclass AND relkind = 'r' AND NOT (relhasrules OR relrowsecurity)
      AND (SELECT relname FROM pg_class WHERE oid = indexrelid) = %(index)s AND indpred IS NULL
      AND strpos(pg_get_indexdef(indexrelid), 'NULLS NOT DISTINCT') = 0
      AND current_setting('transaction_isolation') = 'read committed'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = class.oid AND NOT tgisinternal)
      AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = class.oid AND confrelid = class.oid)
      AND NOT EXISTS (
          SELECT FROM pg_index AS other WHERE indrelid = class.oid AND (
              indisexclusion OR NOT indimmediate OR indisunique AND indexrelid < own.indexrelid
              AND NOT EXISTS (
                  SELECT FROM pg_attribute WHERE attrelid = class.oid AND attname = ANY (%(generated)s)
                  AND attnum = ANY (other.indkey[:other.indnkeyatts - 1]))))
"""


def append_unique(
    connection: PgConnection,
    table: Table,
    columns: Sequence[Column],
    batch: pa.RecordBatch,
    options: LoadOptions,
    clue: RowError,
) -> dict[int, str] | None:
    """Do `Store.load_unique`. Each reason is the server's own words in `clue`, with the row's key."""
    asks_for_default = any(each.has_default and batch[each.name].null_count for each in columns)
    if clue.sqlstate != _UNIQUE_VIOLATION or (asks_for_default and not options.keep_nulls):
        return None
    generated = [each.name for each in table.columns if each.identity and each not in columns]
    about = {"table": table.sql_name, "index": clue.constraint, "generated": generated}
    if not (found := connection.execute(_KEY, about).fetchone()):
        return None
    lock_if_asked(connection, table, options)
    try:
        keys, added = _insert(connection, table, batch.select([each.name for each in columns]), *found)
    except (errors.UndefinedColumn, errors.InsufficientPrivilege):
        return None  # The key is not loaded, or not to be read.
    if not (repeats := _passed_over(keys, added)):
        return None
    before, *after = str(clue).split(f")=({next(iter(repeats.values()))})")
    if len(after) != 1:
        return None
    advance_sequences(connection, table, columns)
    return {position: f"{before})=({key}){after[0]}" for position, key in repeats.items()}


def _insert(
    connection: PgConnection, table: Table, rows: pa.RecordBatch, parts: Sequence[str], types: dict[str, str]
) -> tuple[pa.Array, pa.Array]:
    """Return the key of every row and those of the rows that went in, each in order."""
    refuse_nul(rows)
    names = [quote_identifier(name) for name in rows.schema.names]
    fields = [f"dts_{index}" for index in range(len(names))]
    # From text, `money` would take the locale's decimal mark.
    arrays = [
        f"${number}::{'numeric' if pa.types.is_decimal(kind) else 'text'}[]"
        for number, kind in enumerate(rows.schema.types, 1)
    ]
    values = [
        f"{field}::{types[name]} AS {quote_identifier(name)}"
        for field, name in zip(fields, rows.schema.names, strict=True)
    ]
    # Unlike a cast, concat spells a value as an error does.
    spelt = ", ".join(
        f"CASE WHEN ({part}) IS NOT NULL THEN concat({part}) END AS dts_{index}"
        for index, part in enumerate(parts)
    )
    gathered = ", ".join(f"to_json(array_agg(dts_{index}))::text" for index in range(len(parts)))
    sql = f"""
        WITH offered AS (
            SELECT {", ".join(values)}
            FROM (SELECT {", ".join(map("unnest({}) AS {}".format, arrays, fields))}) AS fields
        ), added AS (
            INSERT INTO {table.sql_name} ({", ".join(names)}) OVERRIDING SYSTEM VALUE SELECT * FROM offered
            ON CONFLICT ({", ".join(f"({part})" for part in parts)}) DO NOTHING RETURNING {spelt}
        )
        SELECT * FROM (SELECT {gathered} FROM (SELECT {spelt} FROM offered) AS keys) AS every,
                      (SELECT {gathered} FROM added) AS some_of_them
    """
    with RawCursor(connection) as cursor:
        [texts] = cursor.execute(sql, list(map(array_text, rows.columns)), prepare=False).fetchall()
    spellings = [pa.array(json.loads(text or "[]"), pa.string()) for text in texts]
    return _joined(spellings[: len(parts)]), _joined(spellings[len(parts) :])


def _joined(parts: Sequence[pa.Array]) -> pa.Array:
    """Return each key as one text, with a NUL between its parts. It is NULL if any part is."""
    return pc.binary_join_element_wise(*parts, "\0")


def _passed_over(keys: pa.Array, added: pa.Array) -> dict[int, str] | None:
    """Return the keys that did not go in, by position, or None if the two lists disagree.

    Of rows with the same key only the first can go in, so each added key is its first match.
    A key with a NULL repeats no other.
    """
    firsts = pc.index_in(added.drop_null(), keys)
    positions = pc.indices_nonzero(pc.and_not(keys.is_valid(), pc.is_in(pa.arange(0, len(keys)), firsts)))
    if len(positions) + len(added) != len(keys) or added.null_count != keys.null_count:
        return None
    spelt = pc.replace_substring(keys.take(positions), "\0", ", ")
    return dict(zip(positions.to_pylist(), spelt.to_pylist(), strict=True))
