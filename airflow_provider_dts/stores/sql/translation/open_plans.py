"""Translates a loop's statement once, for any values of its variables, and tells which rows it can touch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlglot import exp

from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.stores.sql.batching.keyed_dml import equalities
from airflow_provider_dts.stores.sql.batching.sets import PlainTable
from airflow_provider_dts.stores.sql.translation.frames import CallFrame
from airflow_provider_dts.stores.sql.translation.group_host import GroupHost
from airflow_provider_dts.stores.sql.translation.plain_values import require_plain
from airflow_provider_dts.tsql.render.accumulation import accumulation
from airflow_provider_dts.tsql.render.catalog import TableInfo
from airflow_provider_dts.tsql.render.clauses import DmlClauses
from airflow_provider_dts.tsql.render.context import Context, Open
from airflow_provider_dts.tsql.render.plans import plan
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.fragments import expect_only, table_name, variable_name
from airflow_provider_dts.tsql.syntax.tokens import words
from airflow_provider_dts.tsql.types import Family, SqlType

_PURE_FUNCTIONS = words(
    "? CAST CONVERT ISNULL COALESCE NULLIF UPPER LOWER LTRIM RTRIM LEFT RIGHT SUBSTRING LEN REPLACE "
    "REPLICATE SPACE STR CHARINDEX ABS ROUND DATEADD DATEDIFF DATEPART DATENAME YEAR MONTH DAY "
    "CHAR VARCHAR NCHAR NVARCHAR DECIMAL NUMERIC COUNT MIN MAX SUM"
)
"""A type with a size reads as a call too."""
_WITHOUT_TEXT = (Family.BINARY, Family.FOREIGN)


class TableUse(NamedTuple):
    table: PlainTable
    keys: Mapping[str, str]
    """Columns, case-folded, that equal a variable in every row touched; each with its variable."""
    written: frozenset[str] = frozenset()


@dataclass(frozen=True, eq=False)
class OpenPlan:
    statement: st.Statement
    sql: str
    inputs: Sequence[str]
    """The variable that fills each slot."""
    uses: Sequence[TableUse]
    clauses: DmlClauses | None
    """None for a query."""
    counting: OpenPlan | None
    """For an UPDATE or DELETE, a query with a row for each that it would touch."""

    @property
    def is_insert(self) -> bool:
        return isinstance(self.statement, st.Insert)

    @property
    def width(self) -> int:
        """Return how many values a row of the query or INSERT has."""
        match self.statement:
            case st.Insert(rows=[values]) | st.Assign(variables=values):
                return len(values)
        return 1


class PlanRun(NamedTuple):
    """One run of a statement."""

    plan: OpenPlan
    values: tuple[Any, ...]
    """One for each of the plan's inputs."""
    touched: int | None = None
    """How many rows a change must touch, if @@ROWCOUNT has told that."""


def open_plan(statement: st.Statement, frame: CallFrame, host: GroupHost) -> OpenPlan:
    """Return the plan, or raise if more than the variables and some tables' rows may decide its result."""
    variables: dict[str, object] = {name: Open(name) for name in frame.program.variables}
    context = replace(frame.context(), variables=variables, is_template=True)
    uses, planned = _UseReader(context, host).read(statement), plan(statement, context)
    inputs = [each.name for each in context.slots if isinstance(each, Open)]
    require_plain(len(planned.steps) == 1 and len(inputs) == len(context.slots))
    require_plain(all(context.variable_type(each).family not in _WITHOUT_TEXT for each in inputs))
    clauses, counting = planned.clauses if isinstance(planned.clauses, DmlClauses) else None, None
    require_plain(clauses or not isinstance(statement, st.Insert | st.Update | st.Delete))
    if isinstance(statement, st.Update | st.Delete):
        database, schema, name = statement.table
        query = exp.Select(
            expressions=[exp.Literal.number(1)], where=statement.source.copy().args.get("where")
        )
        counting = open_plan(st.Select(query.from_(exp.table_(name, schema, database, True))), frame, host)
    return OpenPlan(statement, planned.steps[0], inputs, uses, clauses, counting)


def is_pure(trees: Iterable[exp.Expr | None], *, in_queries: bool = False) -> bool:
    """Say whether expressions read no clock or counter, and no table but `in_queries` of their own."""
    for node in (node for tree in trees if tree for node in tree.walk()):
        if isinstance(node, exp.Dot | exp.Window) or (isinstance(node, exp.Query) and not in_queries):
            return False
        if isinstance(node, exp.Anonymous):
            name = node.this.upper() if isinstance(node.this, str) else ""
            if name not in _PURE_FUNCTIONS and (not name.startswith("@") or name.startswith("@@")):
                return False
            if name.endswith("CHAR") and node.expressions and variable_name(node.expressions[0]):
                return False  # Only its value shows CHAR(0), which is refused.
    return True


class _UseReader:
    def __init__(self, context: Context, host: GroupHost) -> None:
        self._context, self._host = context, host

    def read(self, statement: st.Statement) -> list[TableUse]:
        match statement:
            case st.Insert(rows=[row]) if is_pure(row):
                table = self._context.catalog.table(statement.table)
                require_plain(not self._host.find_plain(table).draws_numbers)
                names = statement.columns or [each.name for each in table.columns or ()]
                return [self._use(table, zip(names, row, strict=False), names)]
            case st.Update() | st.Delete():
                expect_only(statement.source, "expressions", "where")
                settings = statement.assignments if isinstance(statement, st.Update) else ()
                require_plain(all(node for _, node in settings))  # A DEFAULT may draw a number.
                require_plain(is_pure([statement.source.args.get("where"), *(node for _, node in settings)]))
                return [self._keyed(statement.table, statement.source, [name for name, _ in settings])]
            case st.Assign() | st.Select():
                require_plain(isinstance(statement, st.Select) or not accumulation(statement, 0))
                return list(self._reads(statement.query))
            case st.If() | st.While():
                return list(self._reads(statement.condition))
        require_plain(isinstance(statement, st.Print) and is_pure([statement.text]))
        return []

    def _reads(self, tree: exp.Expr) -> Iterator[TableUse]:
        require_plain(is_pure([tree], in_queries=True) and not tree.find(exp.SetOperation))
        for select in tree.find_all(exp.Select):
            expect_only(select, "expressions", "from_", "where")
            if source := select.args.get("from_"):
                require_plain(is_pure(select.iter_expressions()) and not source.this.alias_column_names)
                yield self._keyed(table_name(source.this), select, [])

    def _keyed(self, name: TableName, select: exp.Expr, written: Sequence[str]) -> TableUse:
        table, changed = self._context.catalog.table(name), set(map(str.casefold, written))
        pairs = equalities(where.this) if (where := select.args.get("where")) else ()
        return self._use(table, (pair for pair in pairs if pair[0].casefold() not in changed), written)

    def _use(
        self, table: TableInfo, pairs: Iterable[tuple[str, exp.Expr | None]], written: Sequence[str]
    ) -> TableUse:
        context, keys = self._context, {}
        # A group that failed would have used up its numbers.
        require_plain(not (written and any(each.is_row_version for each in table.columns or ())))
        for column, node in pairs:
            variable = variable_name(node) if node else None
            if variable in context.variable_types and _holds_exactly(
                table.column(column).type, context.variable_type(variable)
            ):
                keys[column.casefold()] = variable
        return TableUse(self._host.find_plain(table), keys, frozenset(map(str.casefold, written)))


def _holds_exactly(column: SqlType, variable: SqlType) -> bool:
    """Say whether no conversion on the way can make two of the variable's values one key."""
    if column.family in (Family.INTEGER, Family.TEXT):
        return column.family is variable.family
    return column == variable and column.family in (Family.DECIMAL, Family.DATE, Family.DATETIME)
