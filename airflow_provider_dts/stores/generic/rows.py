"""Turns a DB-API driver's rows into Arrow batches of bounded size."""

from __future__ import annotations

import json
import pickle
import tempfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from operator import length_hint
from typing import IO, Any, TypeAlias
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.errors import StoreError
from airflow_provider_dts.stores.arrow_text import ANY_DECIMAL
from airflow_provider_dts.stores.generic.decimals import DecimalDigits
from airflow_provider_dts.stores.subtypes import with_guids

Row = Sequence[Any]
Values: TypeAlias = list[Any] | DecimalDigits | pa.Array
Chunk: TypeAlias = list[Values]
"""Some rows, as the values of each column."""

MAX_BATCH_BYTES = 8 << 20
"""Of Python objects. Their Arrow form is smaller."""

_BYTES_PER_OBJECT = 48
_ARROW_TYPES: dict[type, pa.DataType] = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    datetime: pa.timestamp("us"),
    date: pa.date32(),
    time: pa.time64("us"),
    **dict.fromkeys([bytes, bytearray, memoryview], pa.binary()),
}
_HAVE_EXACT_TEXT = (str, int, float, Decimal, date, time, timedelta, UUID)
_LARGEST_WHOLE_FLOAT = 2**53


def arrow_type(python_type: type, precision: int | None = None, scale: int | None = None) -> pa.DataType:
    """Return the Arrow type for a driver's values. A type that Arrow lacks travels as text."""
    if python_type is not Decimal:
        return _ARROW_TYPES.get(python_type, pa.string())
    if not precision or not 0 <= (scale or 0) <= precision <= ANY_DECIMAL.precision:
        return ANY_DECIMAL
    return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale or 0)


def chunks_of(rows: Iterable[Row]) -> Iterator[Chunk]:
    values: list[Any] = []  # End to end, as kept rows would keep Python's collector busy.
    size = 0
    for row in map(tuple, rows):
        values += row
        size += sum(map(length_hint, row), _BYTES_PER_OBJECT * len(row))
        if size >= MAX_BATCH_BYTES:
            yield _columns(values, len(row))
            values, size = [], 0
    if values:
        yield _columns(values, len(row))


def _columns(values: list[Any], width: int) -> Chunk:
    columns = (values[at::width] for at in range(width))
    return [DecimalDigits.of(each) or each for each in columns]


def to_batch(chunk: Chunk, schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(map(_to_array, chunk, schema)), schema=schema)


def infer_types(names: Sequence[str], chunks: Iterable[Chunk]) -> tuple[pa.Schema, Iterator[Chunk]]:
    """Find the types that a driver does not declare. The last row may decide, so all wait in a file."""
    surveys = [_Survey() for _ in names]
    with ExitStack() as cleanup:
        file = cleanup.enter_context(tempfile.SpooledTemporaryFile(MAX_BATCH_BYTES))
        count = 0
        for chunk in chunks:
            pickle.dump([survey.add(values) for survey, values in zip(surveys, chunk, strict=True)], file)
            count += 1
        cleanup.pop_all()
    schema = pa.schema((name, survey.arrow_type()) for name, survey in zip(names, surveys, strict=True))
    return with_guids(schema, (survey.holds_guids() for survey in surveys)), _replay(file, count)


def _replay(file: IO[bytes], count: int) -> Generator[Chunk]:
    with file:
        file.seek(0)
        for _ in range(count):
            yield pickle.load(file)


class _Survey:
    """Finds the one type that holds all of a column's values."""

    def __init__(self) -> None:
        self._types: set[type] = set()
        self._largest_whole = self._scale = 0
        self._has_zone = False

    def add(self, values: Values) -> Values:
        if isinstance(values, DecimalDigits):
            self._types.add(Decimal)
            self._largest_whole = max(self._largest_whole, 10**values.whole_digits - 1)
            self._scale = max(self._scale, values.scale)
            return values
        if isinstance(values, pa.Array):  # Its extremes tell all that its other values would.
            self.add(list(pc.min_max(values).as_py().values()))
            return values
        types = set(map(type, values)) - {type(None)}
        self._types |= types
        if int in types:
            wholes = [value for value in values if type(value) is int]
            self._largest_whole = max(self._largest_whole, max(wholes), ~min(wholes))
        if Decimal in types:
            for value in values:
                if type(value) is Decimal and value.is_finite():
                    self._largest_whole = max(self._largest_whole, abs(int(value)))
                    self._scale = max(self._scale, -int(value.as_tuple().exponent))
        if types & {datetime, time}:
            self._has_zone |= any(getattr(value, "tzinfo", None) for value in values)
        if memoryview in types:  # It cannot be pickled.
            return [bytes(value) if type(value) is memoryview else value for value in values]
        return values

    def holds_guids(self) -> bool:
        return self._types == {UUID}

    def arrow_type(self) -> pa.DataType:
        if not self._types:
            return pa.null()
        if self._types <= {int, Decimal} and (Decimal in self._types or self._largest_whole >= 2**63):
            return arrow_type(Decimal, len(str(self._largest_whole)) + self._scale, self._scale)
        if self._types == {int, float} and self._largest_whole < _LARGEST_WHOLE_FLOAT:
            return pa.float64()
        if self._has_zone:
            return pa.timestamp("us", "UTC") if self._types == {datetime} else pa.string()
        first, *others = set(map(arrow_type, self._types))
        return pa.string() if others else first


def _to_array(values: Values, field: pa.Field) -> pa.Array:
    try:
        if isinstance(values, DecimalDigits):
            return values.as_arrow(field.type)
        if isinstance(values, pa.Array):
            if values.type == field.type:
                return values
            values = values.to_pylist()
        if field.type == pa.string() and not set(map(type, values)) <= {str, type(None)}:
            values = list(map(_to_text, values))
        return pa.array(values, field.type)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError) as error:
        raise StoreError(
            f"Column {field.name!r} cannot be read as {field.type}: {error}. CAST it in the query."
        ) from error


def _to_text(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=_to_text)
    if isinstance(value, _HAVE_EXACT_TEXT):
        return str(value)
    raise TypeError(f"it holds a value of type {type(value).__name__}")
