"""Turns a source column into its destination's type, or says which value does not fit."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.locales import Locale
from airflow_provider_dts.pump.arrays import other_positions, spread
from airflow_provider_dts.pump.casts import datetimes as moments
from airflow_provider_dts.pump.casts import numbers
from airflow_provider_dts.pump.casts import text as texts
from airflow_provider_dts.pump.casts.losses import Cast, UnfitError, refuse_any
from airflow_provider_dts.pump.casts.notation import Notation, NumberNotation, notation_for
from airflow_provider_dts.stores.arrow_text import show
from airflow_provider_dts.stores.base import Column
from airflow_provider_dts.stores.dates import beyond_calendar, odd_text
from airflow_provider_dts.stores.sql.translation.declared_times import declared_rounding

NULL_REFUSED = "is not allowed, as the column is NOT NULL"
_CUT_ADVICE = ". Mend the value or the column, or turn on allow_truncation"
_EXACT_ADVICE = ", and so could match another row. Mend the value, or bind a wider column"
_DECLARED_PLACES = re.compile(r"(?:time|timestamp|datetime)\((\d)\)")
# Other types also travel as text, such as an interval or JSON, and their server reads only a point.
_TEXT_TYPE = re.compile("char|text|clob|memo|string", re.IGNORECASE)

BeforeCast = Callable[[pa.Array], pa.Array]
_Test = Callable[[pa.DataType], bool]

GUID_TYPES = {"uuid", "uniqueidentifier"}
_NUMERIC = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_string)
_DATED = (types.is_timestamp, types.is_date, types.is_string)
# What the destination is, what the source may be, and the cast between them.
_CASTS: tuple[tuple[_Test, Sequence[_Test], Callable[..., Cast]], ...] = (
    (types.is_integer, _NUMERIC, numbers.to_integer),
    (types.is_decimal, _NUMERIC, numbers.to_decimal),
    (types.is_floating, _NUMERIC, numbers.to_float),
    (types.is_boolean, _NUMERIC, numbers.to_boolean),
    (types.is_timestamp, _DATED, moments.to_timestamp),
    (types.is_date, _DATED, moments.to_date),
    (types.is_time, (types.is_time, types.is_timestamp, types.is_string), moments.to_time),
)


class Converted(NamedTuple):
    values: pa.Array
    """NULL in place of each value that does not fit."""
    problems: dict[int, str]
    """By position, in order."""
    cuts: int = 0


class Converter:
    def __init__(
        self,
        source: pa.Field,
        column: Column,
        *,
        allow_nulls: bool,
        allow_truncation: bool,
        change: BeforeCast | None = None,
        locale: Locale | None = None,
        exact: bool = False,
    ) -> None:
        """Choose the cast, before which `change` runs and may raise `UnfitError`. `exact` never cuts."""
        self._source, self._column = source, column
        self._allow_nulls, self._allow_truncation = allow_nulls, allow_truncation and not exact
        self._advice = _EXACT_ADVICE if exact else _CUT_ADVICE
        self._change = change or (lambda values: values)
        changed = self._change(plain(pa.nulls(0, source.type)))
        self.notation = None
        """How the text is written, if it becomes a date or a number."""
        if types.is_string(changed.type):
            self.notation = notation_for(column.name, column.type, locale)
        if locale and not column.decimal_mark and _TEXT_TYPE.search(column.base_type or column.sql_type):
            column = replace(column, decimal_mark=locale.decimal)
        self._cast = _cast_for(source.with_type(changed.type), column, self.notation, exact=exact)
        is_copy = getattr(self._cast, "func", self._cast) in (Cast, texts.to_text, texts.to_binary)
        self.keeps_values = is_copy and source.type == column.type and not change
        """A value that the column can hold comes out as it went in."""

    def before_cast(self, values: pa.Array) -> pa.Array:
        """Return source values as the cast gets them."""
        return self._change(plain(values))

    def convert(self, values: pa.Array, tolerance: int | None = None) -> Converted:
        """Convert values. Those past one problem more than `tolerance` are not looked at, and become NULL."""
        values = plain(values)
        converted = self._convert_each(values, len(values) if tolerance is None else tolerance)
        if tolerance is None or len(converted.problems) <= tolerance:
            return converted
        # Again, so that nothing counts from beyond the last problem.
        seen = list(converted.problems)[tolerance] + 1
        head, problems, cuts = self._convert_each(values[:seen], seen)
        return Converted(pa.concat_arrays([head, pa.nulls(len(values) - seen, head.type)]), problems, cuts)

    def _convert_each(self, values: pa.Array, tolerance: int) -> Converted:
        """Convert values, at least as far as one problem more than `tolerance`."""
        if tolerance < 0:
            return Converted(pa.nulls(len(values), self._column.type), {})
        try:
            converted, cuts = self._convert(values)
            return Converted(converted, {}, cuts)
        except UnfitError as error:
            culprits = error.culprits or ({0: str(error)} if len(values) == 1 else {})
        if not culprits:  # The cast judges a whole array, so they are found by halving.
            half = len(values) // 2
            first = self._convert_each(values[:half], tolerance)
            second = self._convert_each(values[half:], tolerance - len(first.problems))
            problems = first.problems | {half + index: why for index, why in second.problems.items()}
            return Converted(
                pa.concat_arrays([first.values, second.values]), problems, first.cuts + second.cuts
            )
        first_ones = list(islice(culprits, tolerance + 1))
        problems = {
            index: describe_problem(self._column, f"{shown} {culprits[index]}", self._source.name)
            for index, shown in zip(first_ones, _shown(values.take(first_ones)), strict=True)
        }
        is_left = other_positions(len(values), culprits)
        if not is_left.true_count:
            return Converted(pa.nulls(len(values), self._column.type), problems)
        rest = self._convert_each(values.filter(is_left), tolerance)
        if rest.problems:
            positions = pc.indices_nonzero(is_left).take(list(rest.problems)).to_pylist()
            problems = dict(sorted([*problems.items(), *zip(positions, rest.problems.values(), strict=True)]))
        places = spread(pa.arange(0, len(rest.values)), is_left)
        return Converted(rest.values.take(places), problems, rest.cuts)

    def _convert(self, values: pa.Array) -> tuple[pa.Array, int]:
        if not (self._column.judges_dates and values.type.id == self._column.type.id):
            _require_calendar(values)
        values = self._change(values)
        if values.null_count and not self._allow_nulls:
            refuse_any(values.is_null(), NULL_REFUSED)
        converted, cut, loss = self._cast(values)
        if not self._column.judges_dates and types.is_string(values.type):
            _require_calendar(converted)
        if cut is None:
            return converted, 0
        if not self._allow_truncation:
            if loss == moments.HAS_OFFSET:  # Some of the values may lose something else.
                raise UnfitError(loss + self._advice)
            refuse_any(cut, loss + self._advice)
        return converted, cut.true_count


def describe_problem(column: Column, problem: str, source_name: str | None = None) -> str:
    renamed = source_name is not None and source_name.casefold() != column.name.casefold()
    origin = f", from {source_name!r}" if renamed else ""
    return f"column {column.name!r} ({column.sql_type}{origin}): {problem}."


def _require_calendar(values: pa.Array) -> None:
    if problem := beyond_calendar(values):
        raise UnfitError(f"is out of range, being {problem}")


def _cast_for(
    source: pa.Field, column: Column, notation: Notation | None, *, exact: bool
) -> Callable[[pa.Array], Cast]:
    """Return the cast, made to report what the server would round away without a word."""
    cast = _choose_cast(source, column, notation)
    if exact and column.type == pa.float32() and source.type != pa.float32():
        to_double = _choose_cast(source, replace(column, type=pa.float64()), notation)
        return partial(numbers.to_exact_real, to_double)
    declared = _DECLARED_PLACES.match(column.sql_type) or _DECLARED_PLACES.match(column.base_type)
    if declared and hasattr(column.type, "unit"):
        return lambda values: moments.to_places(cast(values), int(declared[1]))
    if rounding := declared_rounding(column):
        return lambda values: (result := cast(values))._replace(values=rounding(result.values))
    return cast


def _choose_cast(source: pa.Field, column: Column, notation: Notation | None) -> Callable[[pa.Array], Cast]:
    given, wanted = plain(pa.nulls(0, source.type)).type, column.type
    if types.is_null(given):
        return lambda values: Cast(pa.nulls(len(values), wanted))
    if wanted == pa.uuid() or (column.sql_type.lower() in GUID_TYPES and types.is_string(wanted)):
        if types.is_string(given):
            return partial(texts.to_guid, kind=wanted)
    elif types.is_string(wanted):
        if any(is_kind(given) for is_kind in (*_NUMERIC, *_DATED, types.is_time)):
            return partial(
                texts.to_text, max_length=column.max_length, decimal_mark=column.decimal_mark or "."
            )
    elif types.is_binary(wanted) and (types.is_binary(given) or types.is_string(given)):
        return partial(texts.to_binary, max_length=column.max_length)
    elif given == wanted:
        return Cast
    for is_wanted, sources, cast in _CASTS:
        if is_wanted(wanted) and any(is_given(given) for is_given in sources):
            if isinstance(notation, NumberNotation):
                return partial(numbers.from_text, partial(cast, kind=wanted), notation)
            return partial(cast, kind=wanted, notation=notation) if notation else partial(cast, kind=wanted)
    is_serial = (types.is_integer(given) or types.is_floating(given)) and types.is_temporal(wanted)
    raise UnsupportedError(
        f"Source column {source.name!r} ({source.type}) cannot be loaded into {column.name!r} "
        f"({column.sql_type}). Convert it in the source query{moments.MAY_BE_SERIAL * is_serial}."
    )


def plain(values: pa.Array) -> pa.Array:
    """Return the values in the one of Arrow's several layouts that the casts know."""
    kind = values.type
    if types.is_dictionary(kind):
        return plain(values.dictionary_decode())
    if kind == pa.uuid():
        return texts.guid_text(values)
    if kind in (pa.large_string(), pa.string_view(), pa.json_()):
        return values.cast(pa.string())
    if kind in (pa.large_binary(), pa.binary_view()) or types.is_fixed_size_binary(kind):
        return values.cast(pa.binary())
    if types.is_decimal(kind) and kind.bit_width < 128:
        return values.cast(pa.decimal128(kind.precision, kind.scale))
    return values


def _shown(values: pa.Array) -> list[str]:
    if types.is_string(values.type) or types.is_binary(values.type) or types.is_null(values.type):
        return list(map(show, values.to_pylist()))
    if not beyond_calendar(values):
        return list(texts.to_text(values, None).values.fill_null(show(None)).to_pylist())
    if len(values) == 1:
        return [odd_text(values[0])]
    return [text for index in range(len(values)) for text in _shown(values.slice(index, 1))]
