"""Answers a lookup for many keys with one query, wherever that must give what a query for each key would."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import reduce
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from airflow_provider_dts.errors import DtsError, RowError
from airflow_provider_dts.pump.arrays import distinct_rows, only, spread, whole_numbers, within
from airflow_provider_dts.stores.base import Column, Store, Table
from airflow_provider_dts.stores.sql.batching import KeyedSelect, Template, batch_runner_for

log = logging.getLogger(__name__)

_PLACE = "place"
_ROWS_PER_KEY, _SPARE_ROWS = 4, 10_000


class Answers(NamedTuple):
    rows: pa.RecordBatch
    found: pa.Array
    """For each key, the position of its answer in `rows`, or NULL."""
    settled: pa.Array
    """False for a key that needs a query of its own."""
    harmless: pa.Array
    """True where that query, should it fail, leaves the transaction sound."""


class SetLookup:
    def __init__(
        self,
        store: Store,
        query: Template,
        question: KeyedSelect,
        cache_rows: int,
        check_stopped: Callable[[], None],
    ) -> None:
        self.question = question
        self._store, self._cache_rows, self._check_stopped = store, cache_rows, check_stopped
        self._names = tuple(column.name for column in question.keys)
        self._runner = batch_runner_for(
            store, Table("", tuple(question.keys)), [replace(query, columns=self._names)]
        )
        self._works = True
        self.fatal: RowError | None = None
        """What ended the store's transaction."""
        self._cached_keys = [pa.nulls(0, column.type) for column in question.keys]
        self._cached_rows = pa.table({_PLACE: pa.nulls(0, pa.int32())})

    def answers(self, keys: Sequence[pa.Array]) -> Answers | None:
        """Answer keys that have a column for each `?`. Return None to leave them all to a query each."""
        if not self._works or len(keys) != len(self._names):
            return None
        in_transaction = self._store.in_transaction
        is_fragile = in_transaction and not self._runner.undoes_any_error
        if is_fragile and self.question.can_fail:
            return None
        fitted = list(map(_fitted, keys, self.question.keys))
        settled = fits = reduce(pc.and_, (column.is_valid() for column in fitted))
        both = zip(self._cached_keys, fitted, strict=True)
        distinct, codes = distinct_rows([pa.concat_arrays([old, new.filter(fits)]) for old, new in both])
        asked = spread(codes[len(self._cached_keys[0]) :], fits)
        if (rows := self._rows_for(distinct, in_transaction)) is None:
            return None
        places, *values = (column.combine_chunks() for column in rows.columns)
        row_of_key = pc.inverse_permutation(places, max_index=len(distinct[0]) - 1)
        # Only the database can say which of several rows comes first.
        if len(row_of_key) - row_of_key.null_count < len(places):
            counts = pc.value_counts(places)
            several = counts.field(0).filter(pc.greater(counts.field(1), 1))
            settled = pc.and_not(fits, pc.is_in(asked, several))
        each_harmless = (pc.or_(new.is_valid(), old.is_null()) for new, old in zip(fitted, keys, strict=True))
        harmless = reduce(pc.and_, each_harmless) if is_fragile else pa.repeat(True, len(fits))
        return Answers(
            pa.record_batch(values, schema=rows.schema.remove(0)),
            row_of_key.take(asked),
            settled,
            harmless,
        )

    def _rows_for(self, keys: Sequence[pa.Array], in_transaction: bool) -> pa.Table | None:
        """Return the rows found, each after the position of its key. The cache's keys come first."""
        store, rows, known = self._store, self._cached_rows, len(self._cached_keys[0])
        new = pa.record_batch([column[known:] for column in keys], self._names)
        if not new.num_rows:
            return rows
        most = _ROWS_PER_KEY * new.num_rows + _SPARE_ROWS
        try:
            with store.savepoint() if in_transaction and store.has_savepoints else nullcontext():
                found = self._runner.select_many(self.question, new, most)
        except DtsError as error:
            self._check_stopped()
            self._works = isinstance(error, RowError)
            if isinstance(error, RowError) and in_transaction and not store.has_savepoints:
                self.fatal, self._works = error, False
            log.info("A lookup failed for many keys at once, so it is run for each: %s", error)
            return None
        if found.num_rows >= most:
            self._works = False
            return None
        if found.num_rows:
            found = found.set_column(0, _PLACE, pc.add(found.column(0), known - 1).cast(pa.int32()))
            rows = pa.concat_tables([rows, found], promote_options="permissive").combine_chunks()
        if known < self._cache_rows:
            self._cached_keys = [column[: self._cache_rows] for column in keys]
            self._cached_rows = rows.filter(pc.less(rows[_PLACE], self._cache_rows))
        return rows


def set_lookup(
    store: Store, query: Template, cache_rows: int, check_stopped: Callable[[], None]
) -> SetLookup | None:
    """Return the lookup in sets, or None unless it only reads tables and gives the same rows each time."""
    from airflow_provider_dts.stores.sql.batching.keyed_select import read_keyed_select

    def stored_table(name: str) -> Table | None:
        table = store.describe(name)
        return table if batch_runner_for(store, table, []).is_stored() else None

    question = read_keyed_select(query.text, query.native, stored_table)
    check_stopped()
    return SetLookup(store, query, question, cache_rows, check_stopped) if question else None


def _fitted(keys: pa.Array, column: Column) -> pa.Array:
    """Return keys in the column's type, or NULL where the database might convert otherwise or refuse."""
    kind, given = column.type, keys.type
    try:
        if types.is_string(kind) and types.is_string(given):
            is_short = pc.less_equal(pc.binary_length(keys), column.max_length or 4000)
            return only(keys, pc.and_not(is_short, pc.match_substring(keys, "\0")))
        if types.is_temporal(kind) and (types.is_date(given) or (types.is_timestamp(given) and not given.tz)):
            moments = keys.cast(pa.timestamp("us"))
            whole = pc.floor_temporal(moments, unit="day" if types.is_date(kind) else "second")
            moments = only(moments, pc.equal(moments, whole))
            return _between(moments, datetime(1900, 1, 1), datetime(2262, 1, 1)).cast(kind)
        if types.is_integer(kind) or types.is_decimal(kind):
            return _as_number(keys, kind)
    except pa.ArrowException:
        pass
    return pa.nulls(len(keys), kind)


def _as_number(keys: pa.Array, kind: pa.DataType) -> pa.Array:
    if types.is_string(keys.type):
        keys = whole_numbers(keys)
    elif types.is_float64(keys.type):
        keys = _between(only(keys, pc.equal(keys, pc.floor(keys))), -1e15, 1e15).cast(pa.int64())
    elif not (types.is_integer(keys.type) or types.is_decimal(keys.type)):
        return pa.nulls(len(keys), kind)
    if types.is_decimal(kind):
        limit = Decimal(10 ** (kind.precision - kind.scale - 1))
        return _between(keys.cast(pa.decimal128(38, kind.scale)), -limit, limit).cast(kind)
    high = 2 ** (kind.bit_width - 1) - 1
    return _between(keys.cast(pa.int64()), -high if types.is_signed_integer(kind) else 0, high).cast(kind)


def _between(values: pa.Array, low: object, high: object) -> pa.Array:
    return only(values, within(values, low, high))
