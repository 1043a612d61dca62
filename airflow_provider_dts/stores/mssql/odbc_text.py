"""Finds the `?` that FreeTDS's ODBC driver puts, without a word, for a byte that it cannot convert.

It cannot be told from a real one. Only `varchar` is affected, which pyodbc tells apart only when it decodes.
"""

from __future__ import annotations

import codecs
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.errors import StoreError
from airflow_provider_dts.stores.generic.odbc import driver_name

_SQL_CHAR = 1
_CODEC, _MARK = "dts_marking_utf_8", "\uffff"


def _decode(data: Any, errors: str = "strict") -> tuple[str, int]:
    text, size = codecs.utf_8_decode(data, errors, True)
    return text.replace("?", _MARK), size


codecs.register({_CODEC: codecs.CodecInfo(codecs.utf_8_encode, _decode)}.get)


def mark_question_marks(connection: Any, *, is_on: bool) -> bool:
    """Have the rows that are fetched from now on marked, or not. Return whether they will be."""
    if "tdsodbc" not in driver_name(connection):
        return False
    connection.setdecoding(_SQL_CHAR, encoding=_CODEC if is_on else "utf-8", ctype=_SQL_CHAR)
    return is_on


def require_unmarked(batch: pa.RecordBatch) -> pa.RecordBatch:
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if pa.types.is_string(column.type) and pc.any(pc.match_substring(column, _MARK)).as_py():
            raise StoreError(
                f"Column {name!r} holds a question mark, which FreeTDS's ODBC driver also gives for a byte "
                "that it cannot read. Bind the connection as mssql://, or CAST the column AS nvarchar."
            )
    return batch
