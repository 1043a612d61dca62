"""DTSSource, DTSDestination and DTSLookups, for a whole batch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from airflow_provider_dts.pump.arrays import distinct_rows, only, spread, within
from airflow_provider_dts.pump.casts.conversion import plain
from airflow_provider_dts.pump.set_lookup import SetLookup
from airflow_provider_dts.pump.stages.row_step import MAX_DOUBTS, ScriptColumns
from airflow_provider_dts.scripting.transform.columnar import dates, texts
from airflow_provider_dts.scripting.transform.columnar.numbers import NUMBERS
from airflow_provider_dts.scripting.transform.columnar.operations import (
    Computed,
    Kernel,
    apply,
    call_for_each,
    combinations,
)
from airflow_provider_dts.scripting.transform.columnar.values import (
    LONG,
    MOMENT,
    Coded,
    Constant,
    Data,
    LookupRow,
    NotCompiledError,
    Segment,
    Segments,
    Typed,
    from_database,
    in_arrow_types,
    merged,
    restricted,
)
from airflow_provider_dts.scripting.transform.row_columns import (
    ISO_MOMENT,
    DestinationColumn,
    SourceColumn,
    reads_us_amounts,
)
from airflow_provider_dts.scripting.transform.row_objects import PumpLookup
from airflow_provider_dts.stores.base import Column
from airflow_provider_dts.stores.subtypes import Subtype
from airflow_provider_dts.vbscript import EMPTY, to_python
from airflow_provider_dts.vbscript.runtime.values import Date


class BatchColumns:
    def __init__(self, batch: pa.RecordBatch, columns: ScriptColumns) -> None:
        self._batch, self._columns = batch, columns
        self._everywhere = pa.repeat(True, batch.num_rows)
        self._source: dict[SourceColumn, Segments] = {}
        self._written: dict[DestinationColumn, Segments] = {}
        self._read: set[DestinationColumn] = set()
        self._kept: set[DestinationColumn] = set()

    @contextmanager
    def keeping_what_was_read(self) -> Iterator[None]:
        """Refuse writes to the columns read so far, as an expression may take their values after a call."""
        outer, self._kept = self._kept, set(self._read)
        try:
            yield
        finally:
            self._kept = outer

    def read(self, column: SourceColumn | DestinationColumn, where: pa.Array) -> Segments:
        """Return a column's values. A destination column has one only where this script has set it."""
        if isinstance(column, DestinationColumn):
            self._read.add(column)
            written = self._written.get(column, [])
            kernels = [] if column.subtype is Subtype.GUID else [_text]
            return apply(lambda value: column.to_script(to_python(value)), [written], where, kernels)
        if column not in self._source:
            values = plain(self._batch.column(column.index))
            self._source[column] = from_database(values, self._everywhere, column.subtype)
        return self._source[column]

    def write(self, column: DestinationColumn, value: Segments, where: pa.Array) -> Segments:
        """Return what was written. If a misfit is an error at once, writing over it does not hide it."""
        if column in self._kept:
            raise NotCompiledError
        if column.is_checked:
            for rows, data in restricted(self._written.get(column, []), where):
                if (unfit := self._convert(column.column, rows, data)[1]) is not None:
                    where = pc.and_not(where, pc.and_(unfit, rows))
        new = apply(column.from_script, [value], where, _writing_kernels(column.column.type))
        self._written[column] = merged([*new, *restricted(self._written.get(column, []), pc.invert(where))])
        return new

    def converted(self, where: pa.Array) -> tuple[dict[str, tuple[pa.Array, pa.Array]], pa.Array]:
        """Return each written column and where it was set, and the rows of `where` whose values all fit."""
        assigned: dict[str, tuple[pa.Array, pa.Array]] = {}
        for target, parts in self._written.items():
            for rows, data in restricted(parts, where):
                values, unfit = self._convert(target.column, rows, data)
                where = where if unfit is None else pc.and_not(where, pc.and_(unfit, rows))
                if before := assigned.get(target.name):
                    values, rows = pc.if_else(rows, values, before[0]), pc.or_(rows, before[1])
                assigned[target.name] = values, rows
        return assigned, where

    def _convert(self, column: Column, rows: pa.Array, data: Data) -> tuple[pa.Array, pa.Array | None]:
        if isinstance(data, Typed):
            some = data.values.filter(rows) if rows.false_count else data.values
            values, problems, cuts = self._columns.values.convert_array(column, some, MAX_DOUBTS)
            values, places = spread(values, rows), spread(pa.arange(0, len(some)), rows) if problems else None
        else:
            assert isinstance(data, Constant | Coded)
            meanings = data.meanings if isinstance(data, Coded) else [data.value]
            values, problems, cuts = self._columns.values.convert(column, meanings)
            places = data.values if isinstance(data, Coded) else pa.repeat(0, len(rows))
            values = values.take(only(places, rows))
        if cuts or (isinstance(data, Typed) and len(problems) > MAX_DOUBTS):
            raise NotCompiledError
        return values, pc.is_in(places, pa.array(list(problems), LONG)) if problems else None


def look_up(
    lookup: PumpLookup, in_sets: SetLookup, arguments: Sequence[Segments], where: pa.Array
) -> Segments:
    results: list[Segment] = []
    typed = [in_arrow_types(each) for each in arguments]
    for rows, datas in combinations(typed, where):
        if not (answers := in_sets.answers([_keys(data, rows) for data in datas])):
            raise NotCompiledError
        found = spread(answers.found, rows)
        settled, harmless = (
            spread(each, rows).fill_null(False) for each in (answers.settled, answers.harmless)
        )
        has_row = pc.and_(settled, found.is_valid())
        if answers.rows.num_columns == 1:
            results += LookupRow(found, answers.rows).column(0, has_row)
        else:
            results.append(Segment(has_row, LookupRow(found, answers.rows)))
        results.append(Segment(pc.and_not(settled, has_row), Constant(EMPTY)))
        if (alone := pc.and_not(harmless, settled)).true_count:
            results += call_for_each(lambda *keys: lookup.vb_get("execute", keys), datas, alone)
    return merged(restricted(results, where))


def _keys(data: Data, rows: pa.Array) -> pa.Array:
    if isinstance(data, Typed) and data.subtype is not object:
        return data.values.filter(rows)
    if isinstance(data, Constant):
        meanings, codes = [data.value], pa.repeat(0, rows.true_count)
    else:
        (distinct,), codes = distinct_rows([data.values.filter(rows)])
        meanings = data.variants(distinct)
    keys = list(map(to_python, meanings))
    kinds = {type(key) for key in keys if key is not None}
    if len(kinds) > 1 or not kinds <= {str, int, float, Decimal, datetime}:
        raise NotCompiledError
    return pa.array(keys).take(codes)


def _writing_kernels(kind: pa.DataType) -> Sequence[Kernel]:
    """Return kernels that pass on the values which reach a column of this type as they are."""
    if types.is_string(kind):
        return [texts.as_text]
    if types.is_temporal(kind):
        return [_moment, dates.as_date]
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return [_number]
    return [partial(_unchanged, (*NUMBERS, str, bool, bytes))]


def _unchanged(subtypes: Sequence[type], value: Typed) -> Computed:
    if value.subtype not in subtypes:
        raise NotCompiledError
    return Computed(value.values, value.subtype)


_text = partial(_unchanged, (str,))


def _number(value: Typed) -> Computed:
    if value.subtype is not str:
        return _unchanged(NUMBERS, value)
    if not reads_us_amounts():
        return _text(value)
    is_amount = pc.or_(pc.match_substring(value.values, ","), pc.match_substring(value.values, "$"))
    return Computed(value.values, str, pc.invert(is_amount))


def _moment(value: Typed) -> Computed:
    if value.subtype is Date:
        moments = value.values.cast(MOMENT)
        return Computed(moments, Date, within(moments, datetime(1753, 1, 1), datetime(9999, 12, 31)))
    return _text(value)._replace(rows=pc.match_substring_regex(value.values, f"^(?:{ISO_MOMENT.pattern})$"))
