"""Writes a recordset's changes to the one table that it was read from."""

from __future__ import annotations

from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import sqlglot
from sqlglot import exp

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.runtime.sql import first_row
from airflow_provider_dts.scripting.com.ado.connection import Connection
from airflow_provider_dts.scripting.com.ado.errors import FAILED, NOT_UPDATABLE, ROW_NOT_FOUND, ado_error
from airflow_provider_dts.scripting.com.ado.rows import AdoRows, Edit
from airflow_provider_dts.sqltext.names import quote_name
from airflow_provider_dts.stores.base import Column


class RowUpdater:
    """A row is found by its identity column, or else by all its values, and must be the only one found."""

    def __init__(self, connection: Connection, sql: str, rows: AdoRows) -> None:
        self._connection = connection
        self._rows = rows
        name, renamed = _source(sql)
        with connection.using() as link, link.store() as store:
            table, self._in_tsql = store.describe(name), store.runs_tsql and not link.is_native
            self._quote_mark = "`" if store.dialect == "mysql" else '"'
        self._table = name if self._in_tsql else table.sql_name
        by_name = {column.name.casefold(): column for column in table.columns}
        names = [column.name.casefold() for column in rows.columns]
        self._columns: dict[int, Column] = {
            index: found for index, own in enumerate(names) if (found := by_name.get(renamed.get(own, own)))
        }
        self._identity = next((index for index, column in self._columns.items() if column.identity), None)

    def column(self, index: int) -> Column | None:
        """Return the table's column behind a field, or None for an expression."""
        return self._columns.get(index)

    def write(self, row: int, edit: Edit) -> None:
        values = {index: self._rows.values(index)[row] for index in edit.before}
        if edit.kind == "insert":
            self._insert(row, values)
        elif edit.kind == "delete":
            where, keys = self._only_match(row, edit)
            self._connection.run(f"DELETE FROM {self._table} WHERE {where}", keys)
        elif values:
            assignments = ", ".join(f"{self._name(index)} = ?" for index in values)
            where, keys = self._only_match(row, edit)
            self._connection.run(
                f"UPDATE {self._table} SET {assignments} WHERE {where}", [*values.values(), *keys]
            )
        unsure = self._rows.unsure.setdefault(row, set())
        unsure |= {index for index, value in values.items() if isinstance(value, float | Decimal | datetime)}

    def _insert(self, row: int, values: dict[int, object]) -> None:
        names, markers = ", ".join(map(self._name, values)), ", ".join("?" * len(values))
        sql = f"INSERT INTO {self._table} " + (
            f"({names}) VALUES ({markers})" if values else "DEFAULT VALUES"
        )
        unsure = {index for index, column in self._columns.items() if column.has_default or column.computed}
        identity = None if self._identity in values else self._identity
        if identity is not None and self._in_tsql:
            result = self._connection.run(f"{sql}; SELECT SCOPE_IDENTITY()", [*values.values()])
            self._rows.assign(row, identity, (first_row(result.rows) or [None])[0])
            unsure.discard(identity)
        else:
            self._connection.run(sql, [*values.values()])
            unsure |= set() if identity is None else {identity}
        self._rows.unsure[row] = unsure - values.keys()

    def _only_match(self, row: int, edit: Edit) -> tuple[str, list[object]]:
        usable = [
            index
            for index, column in self._columns.items()
            if index not in self._rows.unsure.get(row, ()) and self._can_compare(column)
        ]
        known = {
            index: edit.before.get(index, self._rows.values(index)[row])
            for index in ([self._identity] if self._identity in usable else usable)
            if index is not None
        }
        tests = [
            f"{self._name(index)} {'IS NULL' if value is None else '= ?'}" for index, value in known.items()
        ]
        where, keys = " AND ".join(tests) or "1 = 1", [value for value in known.values() if value is not None]
        found = first_row(
            self._connection.run(f"SELECT COUNT(*) FROM {self._table} WHERE {where}", keys).rows
        )
        if found == [0]:
            raise ado_error(ROW_NOT_FOUND, "The row has changed in the database since it was read.")
        if found != [1]:
            raise ado_error(FAILED, "Several rows have this row's values. Select the table's key as well.")
        return where, keys

    def _can_compare(self, column: Column) -> bool:
        return column.comparable and column.type != pa.float32()

    def _name(self, index: int) -> str:
        if index not in self._columns:
            raise ado_error(NOT_UPDATABLE, f"The field {self._rows.columns[index].name!r} cannot be changed.")
        name, mark = self._columns[index].name, self._quote_mark
        return quote_name(name) if self._in_tsql else mark + name.replace(mark, mark * 2) + mark


def _source(sql: str) -> tuple[str, dict[str, str]]:
    """Return the table, and the column behind each alias: "" for an expression."""
    try:
        select = sqlglot.parse_one(sql, dialect="tsql") if sql else None
    except (sqlglot.errors.SqlglotError, RecursionError):
        select = None
    source = select.args.get("from_") if isinstance(select, exp.Select) else None
    if not (
        isinstance(select, exp.Select)
        and source
        and isinstance(source.this, exp.Table)
        and not any(select.args.get(part) for part in ("joins", "group", "distinct", "with_"))
    ):
        raise UnsupportedError(
            "A recordset can be changed only if it is a table, or a SELECT from one table. Use an UPDATE, "
            "INSERT or DELETE statement."
        )
    table = source.this
    parts = [table.catalog, table.db, table.name] if table.catalog else [table.db, table.name]
    name = ".".join(quote_name(part) if part else "" for part in parts).lstrip(".")
    if table.this.args.get("temporary"):
        name = quote_name(f"#{table.name}")
    return name, {
        one.alias.casefold(): one.this.name.casefold() if isinstance(one.this, exp.Column) else ""
        for one in select.expressions
        if isinstance(one, exp.Alias)
    }
