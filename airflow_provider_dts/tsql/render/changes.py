"""INSERT, UPDATE and DELETE."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.tsql.collation.rewrites import substitutions
from airflow_provider_dts.tsql.problems import InvalidSqlError, refusal
from airflow_provider_dts.tsql.render.catalog import ColumnInfo, TableInfo
from airflow_provider_dts.tsql.render.clauses import DmlClauses
from airflow_provider_dts.tsql.render.context import Context, SqlPlan, Value
from airflow_provider_dts.tsql.render.conversions import assign
from airflow_provider_dts.tsql.render.expressions import render_value
from airflow_provider_dts.tsql.render.kept_keys import guarded
from airflow_provider_dts.tsql.render.queries import (
    Joined,
    from_sql,
    render_from,
    render_statement_query,
    render_where,
    root_scope,
)
from airflow_provider_dts.tsql.render.scopes import FromItem, Selection, SqlScope, rename, table_source
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.fragments import expect_only
from airflow_provider_dts.tsql.types import TRAILING_BLANKS


def plan_insert(insert: st.Insert, context: Context) -> SqlPlan:
    table = context.catalog.table(insert.table)
    return guarded(_insert(insert, table, context), table, "INSERT", context)


def _insert(insert: st.Insert, table: TableInfo, context: Context) -> SqlPlan:
    columns = _columns(table, insert.columns) or [each for each in table.columns or () if not each.identity]
    identity = next((each for each in table.columns or () if each.identity), None)
    gives_identity = identity in columns
    if identity and gives_identity != (context.session.identity_insert == table.sql):
        raise InvalidSqlError(
            f"An INSERT must name the identity column {identity.name} when, and only when, "
            f"IDENTITY_INSERT is ON for {table.name}."
        )
    is_known = bool(insert.columns) or table.columns is not None
    head, clauses = f"INSERT INTO {table.sql} ({column_list(columns)})", None
    if insert.query:
        for column in columns:
            _require_no_version(column)
        rows = render_statement_query(insert.query, context)
        sql = insert_rows(table, columns, rows, context) if is_known and rows.is_complete else ""
    elif insert.rows:
        scope = root_scope(context)
        values = [
            _row(row, columns if is_known else None, scope)
            for row in insert.rows[: context.session.row_limit or None]
        ]
        lists = [", ".join(row) for row in values]
        sql = f"{head} VALUES ({'), ('.join(lists)})"
        if len(values) == 1 and "DEFAULT" not in values[0]:
            clauses = DmlClauses(table.sql, head, lists[0])
    else:
        sql = f"INSERT INTO {table.sql} DEFAULT VALUES"
    if not identity:
        return SqlPlan([sql], counted=0, hides_identity=table.is_view, clauses=clauses)
    is_one_row = not insert.query and len(insert.rows) <= 1
    returns = is_one_row and not context.is_template
    steps = [f"{sql} RETURNING {identity.sql}" if returns else sql]
    steps += [advance_identity(table, identity, context)] * gives_identity
    is_hidden = gives_identity and not is_one_row
    return SqlPlan(
        steps,
        counted=0,
        identity=identity,
        returns_identity=returns,
        hides_identity=is_hidden,
        clauses=clauses,
    )


def insert_rows(table: TableInfo, columns: Sequence[ColumnInfo], rows: Selection, context: Context) -> str:
    _match_counts(len(columns), len(rows.outputs))
    values = [
        stored_value(context, value, column) for column, (_, value) in zip(columns, rows.outputs, strict=True)
    ]
    return f"INSERT INTO {table.sql} ({column_list(columns)}) {rows.select(values)}"


def stored_value(context: Context, value: Value, column: ColumnInfo) -> Value:
    result = assign(context, value, column.type)
    trimming = substitutions({TRAILING_BLANKS: r"\1"})
    return Value(context.dialect.rewrite(result.sql, trimming), result.type) if column.trims else result


def advance_identity(table: TableInfo, column: ColumnInfo, context: Context) -> str:
    """Move the column's counter past the numbers that were put into it."""
    _, step = column.identity or (1, 1)
    sequence = context.dialect.string(column.sequence or "")
    last, further = ("max", "greatest") if step > 0 else ("min", "least")
    following = f"CAST((SELECT {last}({column.sql}) FROM {table.sql}) AS bigint) + {step}"
    return f"SELECT setval({sequence}, {further}({following}, nextval({sequence})), false)"


def column_list(columns: Sequence[ColumnInfo]) -> str:
    return ", ".join(column.sql for column in columns)


def plan_update(update: st.Update, context: Context) -> SqlPlan:
    target = _find_target(update.table, update.source, context)
    columns = _columns(target.table, [target.column_name(name) for name, _ in update.assignments])
    return guarded(_update(update, target, columns), target.table, "UPDATE", context, columns)


def _update(update: st.Update, target: _Target, columns: list[ColumnInfo]) -> SqlPlan:
    if identity := next((column for column in columns if column.identity), None):
        raise InvalidSqlError(f"The identity column {identity.name} cannot be updated.")
    values = [
        column_value(node, _require_no_version(column), target.scope)
        for column, (_, node) in zip(columns, update.assignments, strict=True)
    ]
    versions = [column for column in target.table.columns or () if column.is_row_version]
    columns, values = columns + versions, values + ["DEFAULT"] * len(versions)
    if target.is_direct:
        settings = ", ".join(f"{column.sql} = {value}" for column, value in zip(columns, values, strict=True))
        return _direct(f"UPDATE {target.aliased} SET {settings}", "FROM", target)
    settings = ", ".join(
        f"{column.sql} = {value if value == 'DEFAULT' else f'chosen.v{n}'}"
        for n, (column, value) in enumerate(zip(columns, values, strict=True))
    )
    selected = [f"{value} AS v{n}" for n, value in enumerate(values) if value != "DEFAULT"]
    return _through_row_ids(f"UPDATE {target.table.sql} AS target SET {settings} FROM", target, selected)


def plan_delete(delete: st.Delete, context: Context) -> SqlPlan:
    target = _find_target(delete.table, delete.source, context)
    if target.is_direct:
        planned = _direct(f"DELETE FROM {target.aliased}", "USING", target)
    else:
        planned = _through_row_ids(f"DELETE FROM {target.table.sql} AS target USING", target, [])
    return guarded(planned, target.table, "DELETE", context)


@dataclass(frozen=True)
class _Target:
    table: TableInfo
    alias: str
    tables: Sequence[Joined]
    where: str
    scope: SqlScope
    renamed: Mapping[str, str] | None = None
    """The table's column for each name, in lower case, if the change goes through a subquery."""

    def column_name(self, name: str) -> str:
        if self.renamed is not None and name.lower() not in self.renamed:
            raise InvalidSqlError(f"{name} is not a column of {self.table.name} that the subquery selects.")
        return self.renamed[name.lower()] if self.renamed else name

    @property
    def aliased(self) -> str:
        return f"{self.table.sql} AS {self.alias}"

    @property
    def is_direct(self) -> bool:
        """Say whether the engine's own UPDATE or DELETE finds the same rows, and changes each once."""
        context = self.scope.context
        takes_joins = context.dialect.changes_joined_rows_once and not self.table.is_view
        return (
            any(each.sql == self.aliased for each in self.tables)
            and (len(self.tables) == 1 or (takes_joins and all(each.is_inner for each in self.tables)))
            and not context.session.row_limit
        )


def _find_target(name: TableName, source: exp.Expr, context: Context) -> _Target:
    """Find the table to change: an alias in FROM, a table that is there once, or else one more to join."""
    expect_only(source, "expressions", "from_", "joins", "where")
    outer = root_scope(context)
    first = source.args["from_"].this if source.args.get("from_") and not source.args.get("joins") else None
    if isinstance(first, exp.Subquery) and not name.schema and first.alias.lower() == name.name.lower():
        return _through_subquery(first, source, outer)
    tables, sources = render_from(source, outer)
    found: list[FromItem] = [
        each for each in sources if not name.schema and each.name.lower() == name.name.lower()
    ]
    if not found:
        table = context.table_to_read(name)
        found = [each for each in sources if each.table and each.table.sql.lower() == table.sql.lower()]
        if len(found) > 1:
            found = [each for each in found if each.name.lower() == name.name.lower()] or found
        if not found:
            found = [table_source(context, table, name.name, context.new_alias())]
            tables.append(Joined(f"{table.sql} AS {found[0].alias}", ", " * bool(tables)))
            sources += found
    if len(found) > 1 and context.catalog.is_connected:
        raise InvalidSqlError(
            f"{name.name} is in the FROM clause twice. Name the alias of the one to change."
        )
    if not found[0].table:
        raise refusal("Changing rows through a subquery that is joined")
    if found[0].table.is_view and not context.dialect.has_updatable_views:
        raise refusal(f"Changing rows through the view {found[0].table.name} on {context.dialect.label}")
    scope = outer.within(sources)
    return _Target(found[0].table, found[0].alias, tables, render_where(source, scope), scope)


def _through_subquery(subquery: exp.Subquery, source: exp.Expr, outer: SqlScope) -> _Target:
    """Have a subquery or common table select the ids of its rows too."""
    expect_only(subquery, "this", "alias")
    context, rows = outer.context, outer.subquery(subquery.this)
    if not (rows.only_source and (table := rows.only_source.table)):
        raise refusal("Changing rows through a subquery that is not of one table's own rows")
    alias, names = context.new_alias(), subquery.alias_column_names
    items = [f"{value} AS c{n}" for n, (_, value) in enumerate(rows.outputs, 1)]
    items += [f"{rows.only_source.alias}.{part} AS {part}" for part in context.dialect.row_id]
    tables = f"(SELECT {', '.join(items)}{rows.clauses}{rows.order}{rows.limit}) AS {alias}"
    columns = rename(rows.seen_as(alias), names, rows.is_complete)
    scope = outer.within([FromItem(subquery.alias, alias, columns, rows.is_complete)])
    outputs = rename(rows.outputs, names, rows.is_complete)
    renamed = {name.lower(): value.column.name for name, value in outputs if value.column}
    return _Target(
        table, alias, [Joined(tables)], render_where(source, scope), scope, renamed if table.columns else None
    )


def _direct(head: str, joining: str, target: _Target) -> SqlPlan:
    if not (others := [each.sql for each in target.tables if each.sql != target.aliased]):
        clauses = DmlClauses(target.table.sql, head, target.where)
        return SqlPlan([head + target.where], counted=0, clauses=clauses)
    tests = "".join(f" AND {each.test}" for each in target.tables if each.test)
    return SqlPlan([f"{head} {joining} {', '.join(others)}{target.where or ' WHERE true'}{tests}"], counted=0)


def _through_row_ids(start: str, target: _Target, selected: Sequence[str]) -> SqlPlan:
    """Plan a change whose joins run in a subquery, which picks each row once."""
    context, table = target.scope.context, target.table
    row_id = context.dialect.row_id
    if table.is_view or any(column.name.lower() in row_id for column in table.columns or ()):
        raise refusal(f"A join or row limit in a change to {table.name}, which has no row ids,")
    keys = [f"{target.alias}.{part}" for part in row_id]
    items = ", ".join([*(f"{key} AS k{n}" for n, key in enumerate(keys)), *selected])
    where = f"{target.where} AND" if target.where else " WHERE"
    limit = f" LIMIT {context.session.row_limit}" if context.session.row_limit else ""
    chosen = f"SELECT DISTINCT ON ({', '.join(keys)}) {items} FROM {from_sql(target.tables)}"
    chosen += f"{where} {keys[0]} IS NOT NULL{limit}"
    matches = " AND ".join(f"target.{part} = chosen.k{n}" for n, part in enumerate(row_id))
    locks = [lock.format(table.sql)] if (lock := context.dialect.row_id_lock) else []
    return SqlPlan([*locks, f"{start} ({chosen}) AS chosen WHERE {matches}"], counted=len(locks))


def _columns(table: TableInfo, names: Sequence[str]) -> list[ColumnInfo]:
    if len({name.lower() for name in names}) < len(names):
        raise InvalidSqlError("A column is named twice.")
    return [table.column(name) for name in names]


def _row(row: Sequence[exp.Expr | None], columns: Sequence[ColumnInfo] | None, scope: SqlScope) -> list[str]:
    if columns is None:
        columns = [TableInfo("", "", None).column("")] * len(row)
    _match_counts(len(columns), len(row))
    return [column_value(node, column, scope) for node, column in zip(row, columns, strict=True)]


def column_value(node: exp.Expr | None, column: ColumnInfo, scope: SqlScope) -> str:
    """Return the SQL that puts an expression into a column. None stands for DEFAULT."""
    if node is None or (column.is_row_version and isinstance(node, exp.Null)):
        return "DEFAULT"
    return stored_value(scope.context, render_value(node, scope), _require_no_version(column)).sql


def _require_no_version(column: ColumnInfo) -> ColumnInfo:
    if column.is_row_version:
        raise InvalidSqlError(
            f"The timestamp column {column.name} takes no value. Leave it out of the columns."
        )
    return column


def _match_counts(columns: int, values: int) -> None:
    if columns != values:
        raise InvalidSqlError(f"The INSERT has {values} values for {columns} columns.")
