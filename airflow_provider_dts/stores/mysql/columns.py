"""MySQL's columns as Arrow types. SQLAlchemy and ODBC each leave out or misreport some of the facts."""

from __future__ import annotations

import re
from decimal import Decimal

import pyarrow as pa

from airflow_provider_dts.stores.base import Column
from airflow_provider_dts.stores.generic.rows import arrow_type

_DECLARATION = re.compile(r"(?P<name>\w+)(?:\((?P<size>\d+)(?:,(?P<scale>\d+))?\))?")
_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 32, "int": 32, "bigint": 64}
_SIZED = ("char", "varchar", "binary", "varbinary")
_WITH_SECONDS = ("datetime", "time", "timestamp")
_ARROW_TYPES = {
    "float": pa.float32(),
    "double": pa.float64(),
    "year": pa.int16(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    **dict.fromkeys(["datetime", "timestamp"], pa.timestamp("us")),
    **dict.fromkeys(["binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"], pa.binary()),
}


def column_of(name: str, sql_type: str, nullable: str, _key: str, default: str | None, extra: str) -> Column:
    """Read a row of SHOW COLUMNS."""
    declared = _DECLARATION.match(sql_type)
    assert declared
    base, size, scale = declared["name"], int(declared["size"] or 0), int(declared["scale"] or 0)
    if base in _WITH_SECONDS:  # With no size it keeps no fraction, which the server would drop silently.
        sql_type = f"{base}({size})"
    return Column(
        name,
        _arrow_type(base, size, scale, unsigned=" unsigned" in sql_type),
        sql_type,
        nullable=nullable == "YES",
        max_length=size if base in _SIZED else None,
        identity="auto_increment" in extra,
        has_default=default is not None,
        computed="GENERATED" in extra.split(),
    )


def _arrow_type(base: str, size: int, scale: int, *, unsigned: bool) -> pa.DataType:
    if base == "bit" and size == 1:
        return pa.bool_()
    if base == "bit" or (base == "bigint" and unsigned):
        return arrow_type(Decimal, 20, 0)
    if base in _INTEGER_BITS:
        return pa.type_for_alias(f"int{_INTEGER_BITS[base] * (2 if unsigned else 1)}")
    return arrow_type(Decimal, size, scale) if base == "decimal" else _ARROW_TYPES.get(base, pa.string())
