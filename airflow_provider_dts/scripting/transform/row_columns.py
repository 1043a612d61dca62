"""The columns of DTSSource and DTSDestination, and how a script's values reach them."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import types

from airflow_provider_dts.locales import US_ENGLISH, YEAR_CUTOFF
from airflow_provider_dts.pump.casts.conversion import GUID_TYPES
from airflow_provider_dts.pump.stages.current_row import CurrentRow, RowFailure
from airflow_provider_dts.scripting.com.subtypes import READERS
from airflow_provider_dts.stores.base import Column
from airflow_provider_dts.stores.subtypes import Subtype, subtype_of, subtype_of_type
from airflow_provider_dts.vbscript import (
    EMPTY,
    HostObject,
    ScriptError,
    Value,
    Variant,
    to_date,
    to_python,
    to_text,
)
from airflow_provider_dts.vbscript.runtime.calendar import parse_date, read_date
from airflow_provider_dts.vbscript.runtime.coercion import value_of
from airflow_provider_dts.vbscript.runtime.region import REGION, current_locale
from airflow_provider_dts.vbscript.runtime.values import Arguments, References

MONEY = pa.decimal128(19, 4)

ISO_MOMENT = re.compile(
    r"\s*(?:\d{4}-\d\d-\d\d(?:[ T][\d:.]+(?:Z| ?[+-][\d:]+)?)?|\d{8}|\d\d:\d\d[\d:.]*)\s*"
)
_AMOUNT = re.compile(r"\s*-?\$?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?\s*")
_OLE_DB_TYPES: tuple[tuple[Callable[[pa.DataType], bool], int], ...] = (
    (types.is_int16, 2), (types.is_int32, 3), (types.is_float32, 4), (types.is_float64, 5), (MONEY.equals, 6),
    (types.is_boolean, 11), (types.is_int8, 16), (types.is_uint8, 17), (types.is_integer, 20),
    (types.is_binary, 128), (types.is_decimal, 131), (types.is_date, 133), (types.is_time, 134),
    (types.is_timestamp, 135),
)  # fmt: skip
_GUID, _WIDE_TEXT = 72, 130
_SAME_IN_SCRIPTS = (pa.string(), pa.int16(), pa.int32(), pa.float64(), pa.bool_())


class PumpColumn(HostObject):
    """A source or destination column. It follows the pump from row to row."""

    default_member = "value"
    type_name = "DTSDataPumpColumn"
    hidden = ("read", "write", "from_script", "shortcut")

    def __init__(self, column: Column) -> None:
        self.column = column
        is_guid = column.sql_type.lower() in GUID_TYPES
        self.subtype = Subtype.GUID if is_guid else subtype_of_type(column.type)
        self.to_script = READERS[self.subtype]

    def read(self) -> Any:
        raise NotImplementedError

    def write(self, value: Variant) -> None:
        raise ScriptError(450, f"The source column {self.name!r} cannot be assigned")

    def vb_get(self, name: str, args: Arguments, references: References = None) -> Variant:
        if name or args:
            return super().vb_get(name, args, references)
        value = self.read()
        return value if value is None or (type(value) is str and not self.subtype) else self.to_script(value)

    @property
    def value(self) -> Any:
        return self.vb_get("", ())

    @value.setter
    def value(self, value: Variant) -> None:
        self.write(value_of(value))

    @property
    def original_value(self) -> Any:
        return self.value

    @property
    def underlying_value(self) -> Any:
        return self.value

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def type(self) -> int:
        if self.subtype is Subtype.GUID:
            return _GUID
        return next((code for is_kind, code in _OLE_DB_TYPES if is_kind(self.column.type)), _WIDE_TEXT)

    @property
    def attributes(self) -> int:
        return 104 if self.column.nullable else 8

    @property
    def defined_size(self) -> int:
        return self.column.max_length or -1

    @property
    def actual_size(self) -> int:
        return (
            0 if (value := self.value) is None else len(value if isinstance(value, bytes) else to_text(value))
        )

    @property
    def precision(self) -> int:
        return getattr(self.column.type, "precision", 0)

    @property
    def numeric_scale(self) -> int:
        return getattr(self.column.type, "scale", 0)


class SourceColumn(PumpColumn):
    def __init__(self, row: CurrentRow, index: int) -> None:
        field = row.schema.field(index)
        sql_type = "uniqueidentifier" if subtype_of(field) is Subtype.GUID else str(field.type)
        super().__init__(Column(field.name, field.type, sql_type, field.nullable))
        self._row, self.index = row, index
        self._chunks_at = (0, 0)

    def read(self) -> Any:
        return self._row.source(self.index)

    def shortcut(self) -> Callable[[], Variant]:
        """Return a function that gives the column's value in as few steps as can be."""
        row, index, kind = self._row, self.index, self.column.type
        if self.subtype is Subtype.GUID:
            return partial(row.source_guid, index)
        if kind not in _SAME_IN_SCRIPTS:
            return partial(self.vb_get, "", ())

        def read() -> Variant:
            try:
                return row.at_hand[index][row.position]
            except KeyError:
                return row.source(index)

        return read

    def get_chunk(self, length: int) -> Any:
        number, start = self._chunks_at
        start = start if number == self._row.number else 0
        self._chunks_at = self._row.number, start + length
        return (self.read() or "")[start : start + length] or None


class DestinationColumn(PumpColumn):
    def __init__(self, row: CurrentRow, column: Column, check: Callable[[Column, Any], None] | None) -> None:
        super().__init__(column)
        self._row, self._check, self._writer = row, check, _writer(column.type)
        self.is_checked = check is not None

    def from_script(self, value: Variant) -> Any:
        return None if value is None or value is EMPTY else self._writer(value)

    def shortcut(self) -> Callable[[Variant], None]:
        """Return a function that assigns the column in as few steps as can be."""
        row, name, write, kind = self._row, self.name, self.write, self.column.type
        is_number = types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)
        unchanged = (
            () if self._check else (str,) if types.is_string(kind) else (int, float, Decimal) * is_number
        )

        def assign(value: Variant) -> None:
            if type(value) in unchanged:
                row.assigned[name] = value
            else:
                write(value_of(value))

        return assign

    def read(self) -> Any:
        return self._row.destination(self.column.name)

    def write(self, value: Variant) -> None:
        value = self.from_script(value)
        if self._check:
            try:
                self._check(self.column, value)
            except RowFailure as failure:
                raise ScriptError(failure.code, detail=str(failure).rstrip(".")) from None
        self._row.assigned[self.column.name] = value

    def append_chunk(self, data: Value) -> None:
        self.write(data if (before := self.read()) is None else before + data)


def _writer(kind: pa.DataType) -> Callable[[Variant], Any]:
    """Return what converts text and dates by VBScript's rules, as DTS did, before the pump's own casts."""
    if types.is_string(kind):
        return lambda value: value if type(value) in (str, bytes) else to_text(value)
    if types.is_temporal(kind):
        return _as_moment
    return (
        _as_number
        if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)
        else to_python
    )


def _as_moment(value: Variant) -> Any:
    if type(value) is str and ISO_MOMENT.fullmatch(value):
        return value
    if type(value) is str and (reading := read_date(value, current_locale(), YEAR_CUTOFF.get())):
        if reading.is_reordered and not REGION.get().is_assumed:
            return value  # CDate would swap day and month. The cast refuses it, and says why.
        return to_python(parse_date(value) if reading.is_reordered or reading.ambiguous_day else reading.date)
    try:
        return to_python(to_date(value))
    except ScriptError:
        return to_python(value)  # The cast will refuse it, and name the column.


def reads_us_amounts() -> bool:
    """Return whether the running script must read `1,200`, as the pump has no locale to do so by."""
    region = REGION.get()
    return not region.system and region.locale is US_ENGLISH


def _as_number(value: Variant) -> Any:
    if (
        type(value) is str
        and ("," in value or "$" in value)
        and _AMOUNT.fullmatch(value)
        and reads_us_amounts()
    ):
        return value.replace(",", "").replace("$", "")
    return -value if type(value) is bool else to_python(value)
