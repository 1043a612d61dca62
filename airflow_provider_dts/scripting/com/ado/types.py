"""ADO's data types."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, time
from decimal import ROUND_HALF_EVEN, Decimal
from typing import Any, NamedTuple
from uuid import UUID

import pyarrow as pa

from airflow_provider_dts.scripting.com import subtypes
from airflow_provider_dts.scripting.com.ado.errors import WRONG_TYPE, ado_error
from airflow_provider_dts.stores.subtypes import Subtype, subtype_of
from airflow_provider_dts.vbscript import (
    ScriptError,
    from_python,
    to_boolean,
    to_currency,
    to_date,
    to_double,
    to_python,
    to_text,
)
from airflow_provider_dts.vbscript.runtime.coercion import to_decimal, to_single

VARIANT, INTEGER, SINGLE, CURRENCY, GUID, NUMERIC, VARWCHAR = 12, 3, 4, 6, 72, 131, 202
WHOLE_NUMBERS = (2, 3, 16, 17, 18, 19, 20, 21)
FIXED_SIZES = {
    2: 2, 3: 4, 4: 4, 5: 8, 6: 8, 7: 8, 11: 2, 14: 16, 16: 1, 17: 1, 18: 2, 19: 4, 20: 8, 21: 8, 72: 16,
    131: 19, 133: 6, 134: 6, 135: 16,
}  # fmt: skip
"""In bytes, by type."""


class AdoColumn(NamedTuple):
    name: str
    type: int
    size: int = 0
    precision: int = 0
    scale: int = 0


def _whole(value: Any) -> int:
    return int(to_decimal(value).to_integral_value(ROUND_HALF_EVEN))


def _binary(value: Any) -> bytes:
    return value if isinstance(value, bytes) else bytes(to_python(value))


# Each with the T-SQL type of an output parameter.
_TYPES: dict[int, tuple[str, Callable[[Any], object]]] = {
    number: (sql_type, convert)
    for numbers, sql_type, convert in [
        ((2, 3, 16, 17, 18), "int", _whole),
        ((19, 20, 21), "bigint", _whole),
        ((4,), "real", lambda value: float(to_single(value))),
        ((5,), "float", to_double),
        ((6,), "money", lambda value: Decimal(to_currency(value))),
        ((14, 131, 139), "decimal(38, {scale})", to_decimal),
        ((11,), "bit", to_boolean),
        ((7, 134, 135), "datetime", lambda value: to_python(to_date(value))),
        ((133,), "datetime", lambda value: datetime.combine(to_python(to_date(value)), time())),
        ((72,), "uniqueidentifier", lambda value: str(UUID(to_text(value).strip()))),
        ((8, 129, 130, 200, 201, 202, 203), "nvarchar(max)", to_text),
        ((128, 204, 205), "varbinary(max)", _binary),
    ]
    for number in numbers
}
_BY_ARROW_TYPE = {
    "bool": 11, "int8": 16, "uint8": 17, "int16": 2, "uint16": 18, "int32": 3, "uint32": 19, "int64": 20,
    "uint64": 21, "float": 4, "double": 5, "date32": 133, "date64": 133, "time32": 134, "time64": 134,
    "timestamp": 135, "binary": 204, "large_binary": 204, "fixed_size_binary": 128, "string": VARWCHAR,
    "large_string": VARWCHAR, "string_view": VARWCHAR,
}  # fmt: skip
_BY_SQL_TYPE = {
    "int": 3, "integer": 3, "smallint": 2, "tinyint": 17, "bigint": 20, "real": 4, "float": 5, "double": 5,
    "money": 6, "smallmoney": 6, "decimal": 131, "numeric": 131, "bit": 11, "boolean": 11, "date": 133,
    "datetime": 135, "datetime2": 135, "smalldatetime": 135, "timestamp": 135, "uniqueidentifier": 72,
    "binary": 128, "varbinary": 204, "image": 205, "bytea": 204, "uuid": 72,
}  # fmt: skip
_BY_SUBTYPE = {Subtype.SINGLE: SINGLE, Subtype.CURRENCY: CURRENCY, Subtype.GUID: GUID}
_SUBTYPES = {number: subtype for subtype, number in _BY_SUBTYPE.items()}


def column_of(field: pa.Field) -> AdoColumn:
    number = _BY_SUBTYPE[subtype] if (subtype := subtype_of(field)) else None
    if pa.types.is_decimal(field.type):
        return AdoColumn(field.name, number or NUMERIC, 0, field.type.precision, field.type.scale)
    return AdoColumn(field.name, number or _BY_ARROW_TYPE.get(str(field.type).partition("[")[0], VARIANT))


def type_named(sql_type: str) -> int:
    return _BY_SQL_TYPE.get(sql_type.lower().split()[0], VARWCHAR)


def sql_type_of(column: AdoColumn) -> str:
    return _TYPES[column.type if column.type in _TYPES else VARWCHAR][0].format(scale=column.scale)


def shown(value: Any, column: AdoColumn) -> Any:
    """Return a value with the subtype that a script sees, where a plain value has none."""
    return subtypes.shown(value, _SUBTYPES.get(column.type))


def converted(value: object, column: AdoColumn) -> object:
    """Return a plain value as the column or parameter holds it."""
    if value is None or column.type not in _TYPES:
        return value
    try:
        result = _TYPES[column.type][1](from_python(value))
    except (ScriptError, TypeError, ValueError):
        raise ado_error(WRONG_TYPE, f"The value for {column.name!r} is of the wrong type.") from None
    if isinstance(result, str | bytes) and column.type != GUID and 0 < column.size < len(result):
        raise ado_error(WRONG_TYPE, f"The value for {column.name!r} is longer than its size, {column.size}.")
    return result
