"""T-SQL for a table of PostgreSQL or DuckDB, so that another engine can make it.

Only what means the same everywhere is carried over. The rest is listed, to be refused.
"""

from __future__ import annotations

from dataclasses import replace
from typing import cast

from sqlglot import exp

from airflow_provider_dts.sqltext.names import TableName, quote_name
from airflow_provider_dts.stores.sql.object_catalog import (
    ColumnText,
    ConstraintText,
    DbObject,
    ObjectCatalog,
    ObjectScript,
)
from airflow_provider_dts.stores.sql.translation.store import TranslatingStore
from airflow_provider_dts.tasks.copy_objects.portable_constraints import (
    constraint_sql,
    index_sql,
    length_limit,
    parsed,
    parsed_constraint,
)
from airflow_provider_dts.tsql.render.catalog import ColumnInfo
from airflow_provider_dts.tsql.types import Family

_NOW = ("now", "current_timestamp", "localtimestamp")


def portable_script(source: ObjectCatalog, item: DbObject) -> ObjectScript:
    """Return the T-SQL that makes a table, with what it cannot say under `beyond`."""
    own, script = source.script(item), ObjectScript(item.tsql)
    engine = cast(TranslatingStore, source.store).new_engine()
    table = engine.table(TableName(None, item.schema, item.name))
    columns = {column.name.casefold(): column for column in table.columns or ()}
    script.beyond += own.beyond
    if len(columns) < len(own.columns):
        script.beyond.append((None, "two columns whose names differ only in letter case"))
        return script
    for detail, clause, _ in own.constraints:
        name, rule = parsed_constraint(clause, source.dialect)
        if limit := length_limit(rule, columns):
            columns[limit[0]] = _narrowed(columns[limit[0]], limit[1])
        elif written := constraint_sql(rule, columns):
            named = f"CONSTRAINT {quote_name(name)} " if name else ""
            script.constraints.append(ConstraintText(detail, named + written))
        else:
            script.beyond.append((detail, clause))
    script.columns += [
        _column(columns[each.name.casefold()], each, source.dialect, script) for each in own.columns
    ]
    for sql in (sql for kind, sql in own.after if kind == "indexes"):
        if written := index_sql(sql, item.tsql, columns, source.dialect):
            script.after.append(("indexes", written))
        else:
            script.beyond.append(("indexes", sql))
    return script


def _narrowed(column: ColumnInfo, length: int) -> ColumnInfo:
    return replace(column, type=replace(column.type, length=min(length, column.type.length or length)))


def _column(column: ColumnInfo, own: ColumnText, dialect: str, script: ObjectScript) -> ColumnText:
    kind = column.type
    if kind.family is Family.FOREIGN or (kind.family is Family.DECIMAL and not kind.precision):
        script.beyond.append((None, f"the column {column.name}, of type {kind}"))
    if "GENERATED ALWAYS AS (" in own.definition:
        script.beyond.append((None, f"the computed column {column.name}"))
    name = str(kind)
    if kind.family is Family.TEXT:  # These engines hold any character.
        fits = kind.length and kind.length <= 4000
        name = f"n{'char' if kind.is_padded else 'varchar'}({kind.length})" if fits else "nvarchar(max)"
    elif kind.family is Family.BINARY:
        fits = kind.length and kind.length <= 8000
        name = name if fits else "varbinary(max)"
    elif name == "datetime":  # T-SQL's would round the microseconds away.
        name = "datetime2"
    counting = f" IDENTITY({column.identity[0]}, {column.identity[1]})" if column.identity else ""
    value = own.default and _default(own.default.removeprefix("DEFAULT "), dialect)
    if own.default and not value:
        script.beyond.append(("defaults", f"the {own.default} of {column.name}"))
    nullability = "NULL" if column.nullable else "NOT NULL"
    return ColumnText(column.name, f"{name}{counting} {nullability}", value and f"DEFAULT ({value})")


def _default(text: str, dialect: str) -> str | None:
    node, casts = parsed(text, dialect), []
    while isinstance(node, exp.Paren | exp.Cast):
        casts += [node.to] if isinstance(node, exp.Cast) else []
        node = node.this
    if node and not casts and node.sql(dialect).lower().removesuffix("()") in _NOW:
        return "GETDATE()"
    if isinstance(node, exp.Boolean):
        return str(int(node.this))
    if isinstance(node, exp.Literal) and node.is_string:
        if any(each.is_type("boolean") for each in casts):
            return {"t": "1", "true": "1", "f": "0", "false": "0"}.get(node.name)
        return None if any(each.is_type("varbinary", "blob") for each in casts) else f"N{node.sql('tsql')}"
    return node.sql("tsql") if node and (node.is_number or isinstance(node, exp.Null)) else None
