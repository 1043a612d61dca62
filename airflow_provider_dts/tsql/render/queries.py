"""SELECT, and the tables in its FROM clause."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from sqlglot import exp

from airflow_provider_dts.tsql import types
from airflow_provider_dts.tsql.problems import InvalidSqlError, refusal
from airflow_provider_dts.tsql.render import set_operations
from airflow_provider_dts.tsql.render.collation import equality_key, sort_key
from airflow_provider_dts.tsql.render.context import UNKNOWN_VALUE, Context, Value
from airflow_provider_dts.tsql.render.expressions import render_condition, render_value
from airflow_provider_dts.tsql.render.scopes import (
    FromItem,
    Selection,
    SelectItem,
    SqlScope,
    rename,
    table_source,
)
from airflow_provider_dts.tsql.render.system_tables import system_table
from airflow_provider_dts.tsql.render.user_functions import table_call
from airflow_provider_dts.tsql.syntax.common_tables import LastLevel, Recursion
from airflow_provider_dts.tsql.syntax.fragments import LOCKED, expect_only, table_name, variable_name
from airflow_provider_dts.tsql.types import Family


def root_scope(context: Context) -> SqlScope:
    return SqlScope(context, render_query)


def render_statement_query(query: exp.Expr, context: Context) -> Selection:
    """Render a query that is not inside another, and so obeys SET ROWCOUNT."""
    return render_query(query, root_scope(context), context.session.row_limit or None)


def render_query(query: exp.Expr, outer: SqlScope, limit: int | None = None) -> Selection:
    while isinstance(query, exp.Subquery):
        expect_only(query, "this")
        query = query.this
    if isinstance(query, exp.Select):
        return _select(query, outer, limit)
    if isinstance(query, exp.SetOperation):
        return _combined(query, outer, limit)
    if isinstance(query, Recursion):
        return set_operations.render_recursion(query, outer)
    raise refusal(query.key.upper())


class Joined(NamedTuple):
    """A table in a FROM clause."""

    sql: str
    joining: str = ""
    """The comma or the words before it."""
    test: str = ""

    def __str__(self) -> str:
        return self.joining + self.sql + f" ON {self.test}" * bool(self.test)

    @property
    def is_inner(self) -> bool:
        return self.joining in ("", ", ", " INNER JOIN ", " CROSS JOIN ")


def from_sql(parts: Sequence[Joined]) -> str:
    return "".join(map(str, parts))


def render_from(select: exp.Expr, outer: SqlScope) -> tuple[list[Joined], list[FromItem]]:
    """Return what follows FROM, if anything, and the tables in it."""
    if not (clause := select.args.get("from_")):
        return [], []
    parts, sources = _joined(clause.this, select.args.get("joins") or [], outer)
    tables = [(source.name.lower(), source.table and source.table.schema) for source in sources]
    if outer.context.catalog.is_connected and len(set(tables)) < len(tables):
        raise InvalidSqlError("Two tables in the FROM clause have the same name. Give one an alias.")
    return parts, sources


def render_where(select: exp.Expr, scope: SqlScope) -> str:
    clause = select.args.get("where")
    return f" WHERE {render_condition(clause.this, scope)}" if clause else ""


def _select(select: exp.Select, outer: SqlScope, limit: int | None) -> Selection:
    expect_only(
        select, "expressions", "distinct", "limit", "from_", "joins", "where", "group", "having", "order"
    )
    context = outer.context
    tables, sources = render_from(select, outer)
    scope = outer.within(sources)
    clauses = (f" FROM {from_sql(tables)}" if tables else "") + render_where(select, scope)
    group, totals, tests = select.args.get("group"), "", []
    if group:
        expect_only(group, "expressions")
        totals, nodes = _totals(group.expressions)
        keys, scope = _grouped(nodes, scope, has_totals=bool(totals))
        clauses += f" GROUP BY {totals}({keys})" if totals else f" GROUP BY {keys}"
        tests += ["count(*) > 0"] * bool(totals)  # SQL Server gives no total of no rows.
    if having := select.args.get("having"):
        tests.append(render_condition(having.this, scope))
    clauses += f" HAVING {' AND '.join(tests)}" if tests else ""
    if not select.expressions:
        raise InvalidSqlError("SELECT needs something to select.")
    outputs = [output for item in select.expressions for output in _outputs(item, scope)]
    has_star = any(item.is_star for item in select.expressions)
    rows = Selection(outputs, clauses, not has_star or all(source.is_complete for source in sources))
    rows = replace(rows, only_source=sources[0]) if len(sources) == 1 and not group else rows
    order = _order(select, rows, scope)
    if distinct := select.args.get("distinct"):
        expect_only(distinct)
        places = [_place_among(value, rows) for value, _ in order]
        rows = set_operations.distinct(rows, context)
        order = [
            (_output(rows, place), descending) for place, (_, descending) in zip(places, order, strict=True)
        ]
    if top := select.args.get("limit"):
        expect_only(top, "expression")
        count = _top_count(top.expression, outer)
        limit = count if limit is None else min(limit, count)
    return _sorted(rows, order, limit, context, of_one_table=len(sources) == 1 and not totals)


def _totals(items: Sequence[exp.Expr]) -> tuple[str, Sequence[exp.Expr]]:
    """Return ROLLUP, CUBE or nothing, and what a GROUP BY groups by."""
    name = items[-1].name.upper() if isinstance(items[-1], exp.Anonymous) else ""
    if name in ("WITH ROLLUP", "WITH CUBE"):
        return name.split()[1], items[:-1]
    return (name, items[0].expressions) if name in ("ROLLUP", "CUBE") and len(items) == 1 else ("", items)


def _grouped(nodes: Sequence[exp.Expr], scope: SqlScope, *, has_totals: bool) -> tuple[str, SqlScope]:
    """Return the keys of a GROUP BY, and the scope of the clauses that follow it."""
    context = replace(scope.context, is_grouped=True)
    values = [render_value(node, replace(scope, context=context)) for node in nodes]
    keys = [equality_key(context, value) for value in values]
    texts = {
        value.sql: f"CASE WHEN GROUPING({key}) = 0 THEN min({value}) END" if has_totals else f"min({value})"
        for value, key in zip(values, keys, strict=True)
        if value.family is Family.TEXT
    }
    computed = [value.sql for value in values if not value.column and value.sql not in texts]
    context = replace(context, computed_keys=computed)
    return ", ".join(keys), replace(scope, grouped_text=texts, context=context)


def _top_count(node: exp.Expr, scope: SqlScope) -> int:
    count = render_value(node, scope).constant
    if isinstance(count, int) and count >= 0:
        return count
    if scope.context.catalog.is_connected or not isinstance(node.unnest(), exp.Anonymous):
        raise refusal("TOP with anything but a whole number, variable or parameter")
    return 0


def _outputs(item: exp.Expr, scope: SqlScope) -> list[SelectItem]:
    if isinstance(item, exp.Star) or (isinstance(item, exp.Column) and isinstance(item.this, exp.Star)):
        expect_only(item if isinstance(item, exp.Star) else item.this)
        sources = scope.named(item.text("table"))
        if not sources:
            raise InvalidSqlError("The * stands for no table of this query.")
        if system := [source.name for source in sources if source.is_system]:
            raise refusal(f"Selecting * from {system[0]}")
        return [
            SelectItem(name, scope.representative(value))
            for source in sources
            for name, value in source.columns
        ]
    if isinstance(item, exp.Alias):
        return [SelectItem(item.alias, render_value(item.this, scope))]
    if isinstance(item, exp.EQ) and not variable_name(item.this):
        name = item.this
        if name.is_string or (isinstance(name, exp.Column) and not name.table):
            return [SelectItem(name.name, render_value(item.expression, scope))]
    bare = item.unnest() if isinstance(item, exp.Paren) else item
    return [SelectItem(bare.name if isinstance(bare, exp.Column) else "", render_value(item, scope))]


def _joined(
    first: exp.Expr, joins: Sequence[exp.Join], outer: SqlScope
) -> tuple[list[Joined], list[FromItem]]:
    sql, sources = _table(first, outer)
    parts = [Joined(sql)]
    for join in joins:
        expect_only(join, "this", "on", "side", "kind")
        table, added = _table(join.this, outer)
        sources += added
        if condition := join.args.get("on"):
            test = render_condition(condition, outer.within(sources))
            parts.append(Joined(table, f" {join.side or 'INNER'} JOIN ", test))
        elif join.kind == "CROSS":
            parts.append(Joined(table, " CROSS JOIN "))
        elif join.kind or join.side:
            raise InvalidSqlError("A JOIN needs an ON condition.")
        else:
            parts.append(Joined(table, ", "))
    return parts, sources


def _table(node: exp.Expr, outer: SqlScope) -> tuple[str, list[FromItem]]:
    context = outer.context
    if joins := node.args.get("joins"):
        first = node.copy()
        first.set("joins", None)
        parts, sources = _joined(first, joins, outer)
        return f"({from_sql(parts)})", sources
    if isinstance(node, LastLevel) and (level := outer.last_level):
        return level.alias, [replace(level, name=node.alias)]
    if isinstance(node, exp.Subquery) and not node.alias:
        expect_only(node, "this")
        return _table(node.this, outer)
    expect_only(node, "this", "db", "catalog", "alias")
    alias = context.new_alias()
    if isinstance(node, exp.Subquery):
        rows = render_query(node.this, outer)
        columns = rename(rows.seen_as(alias), node.alias_column_names, rows.is_complete)
        return f"({rows.select()}) AS {alias}", [FromItem(node.alias, alias, columns, rows.is_complete)]
    if isinstance(node, exp.Select | exp.SetOperation):
        raise InvalidSqlError("A subquery in FROM needs an alias.")
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Anonymous):
        sql, source = table_call(node, outer, alias)
        return sql, [source]
    name = table_name(node)
    if node.alias_column_names:
        raise refusal(f"The table hint {node.alias_column_names[0]}")
    if system := system_table(context, name):
        source = FromItem(node.alias or name.name, alias, system.seen_as(alias), is_system=True)
        return f"({system.select()}) AS {alias}", [source]
    table = context.table_to_read(name, is_locked=LOCKED in node.meta)
    if table.is_view and not context.dialect.login.allows(context.session.language):
        raise refusal(f"Reading the view {table.name} after SET DATEFORMAT, DATEFIRST or LANGUAGE")
    return f"{table.sql} AS {alias}", [table_source(context, table, node.alias or name.name, alias)]


def _combined(query: exp.SetOperation, outer: SqlScope, limit: int | None) -> Selection:
    rows = set_operations.render_set_operation(query, outer)
    scope = outer.within([FromItem("", "", rows.outputs, rows.is_complete)])
    return _sorted(rows, _order(query, rows, scope), limit, outer.context)


def _place_in_first_query(node: exp.Expr, query: exp.Expr) -> int | None:
    """Return where the first query of a UNION selects what its ORDER BY names, under whatever alias."""
    if not isinstance(query, exp.SetOperation):
        return None
    while isinstance(query, exp.SetOperation | exp.Subquery):
        query = query.this
    for place, item in enumerate(takewhile(lambda each: not each.is_star, query.expressions)):
        item = item.expression if isinstance(item, exp.EQ) else item.unalias()
        are_columns = isinstance(item, exp.Column) and isinstance(node, exp.Column)
        tables = {each.text("table").lower() for each in (item, node)} - {""}
        if item == node or (are_columns and item.name.lower() == node.name.lower() and len(tables) < 2):
            return place
    return None


def _order(query: exp.Expr, rows: Selection, scope: SqlScope) -> list[tuple[Value, bool]]:
    """Return each value to sort by, and whether it descends."""
    if not (clause := query.args.get("order")):
        return []
    expect_only(clause, "expressions")
    order = []
    for item in clause.expressions:
        expect_only(item, "this", "desc", "nulls_first")
        node, name = item.this, item.this.name.lower()
        is_bare = isinstance(node, exp.Column) and (not node.table or isinstance(query, exp.SetOperation))
        is_bare = is_bare or node.is_string  # An alias may be written as a string.
        named = {value.sql: value for alias, value in rows.outputs if is_bare and alias.lower() == name}
        if len(named) > 1:
            raise InvalidSqlError(f"The column {node.name!r} in ORDER BY is ambiguous.")
        if isinstance(node, exp.Literal) and node.is_number and node.name.isdecimal():
            value = _output(rows, int(node.name[:9]) - 1)
        elif not named and (place := _place_in_first_query(node, query)) is not None:
            value = _output(rows, place)
        else:
            value = next(iter(named.values())) if named else render_value(node, scope)
        order.append((value, bool(item.args.get("desc"))))
    return order


def _output(rows: Selection, place: int) -> Value:
    if not rows.is_complete:
        return UNKNOWN_VALUE
    if not 0 <= place < len(rows.outputs):
        raise InvalidSqlError(f"ORDER BY {place + 1} is outside the select list.")
    return rows.outputs[place].value


def _place_among(value: Value, rows: Selection) -> int:
    places = [place for place, output in enumerate(rows.outputs) if output.value.sql == value.sql]
    if not places and value.family is not Family.UNKNOWN and rows.is_complete:
        raise InvalidSqlError("With DISTINCT, what is in ORDER BY must be in the select list.")
    return places[0] if places else 0


def _sorted(
    rows: Selection,
    order: Sequence[tuple[Value, bool]],
    limit: int | None,
    context: Context,
    *,
    of_one_table: bool = False,
) -> Selection:
    def direction(value: Value, descending: bool) -> str:
        # PostgreSQL's indexes put NULLs last, and serve no query that asks otherwise.
        if of_one_table and value.column and not value.column.nullable:
            return "DESC" if descending else "ASC"
        return "DESC NULLS LAST" if descending else "NULLS FIRST"

    keys = [
        f"{sort_key(context, value)} {direction(value, descending)}"
        for value, descending in order
        if value.constant is None and value.type != types.NULL
    ]
    ordering = f" ORDER BY {', '.join(keys)}" if keys else ""
    return replace(rows, order=ordering, limit="" if limit is None else f" LIMIT {limit}")
