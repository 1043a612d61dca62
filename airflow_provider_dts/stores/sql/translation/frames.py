"""The variables and cursors of one batch or call, and the queries that give them their values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from sqlglot import exp

from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.sqltext.showing import show_sql
from airflow_provider_dts.stores.base import Query
from airflow_provider_dts.stores.sql.translation.cursors import SnapshotCursor
from airflow_provider_dts.stores.sql.translation.engine import SqlEngine
from airflow_provider_dts.stores.sql.translation.plain_values import NotPlainError, PlainValues
from airflow_provider_dts.tsql.problems import InvalidSqlError
from airflow_provider_dts.tsql.render.accumulation import Accumulation, accumulation
from airflow_provider_dts.tsql.render.context import Context, SqlPlan, TypedValue, Value
from airflow_provider_dts.tsql.render.plans import plan, plan_values
from airflow_provider_dts.tsql.render.tables import typed_output
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.cursors import changes_while_open, sensitive
from airflow_provider_dts.tsql.syntax.fragments import marker, table_name
from airflow_provider_dts.tsql.types import INT, SqlType


class ResultSet(NamedTuple):
    """Rows for the caller, which are yet to be read."""

    query: Query
    types: Sequence[SqlType]


class CallFrame:
    def __init__(
        self,
        program: st.ParsedBatch,
        base: Context,
        engine: SqlEngine,
        routine: st.Routine | None = None,
        variables: Mapping[str, object] | None = None,
        built_text: str = "",
    ) -> None:
        self.program, self.routine, self.built_text = program, routine, built_text
        self.line = program.first_line
        """That of the statement that is running."""
        self.severity = 0
        """That of its worst error."""
        self.table_variables: list[st.CreateTable] = []
        self._engine = engine
        self._base = base
        self._session, self._parameters = base.session, base.parameters
        self.variables = dict(variables or {})
        self._cursors: dict[str, SnapshotCursor] = {}
        self.plain = PlainValues(program.variables, self.variables, base)

    @property
    def is_function(self) -> bool:
        return bool(self.routine and self.routine.kind != "P")

    def context(self) -> Context:
        return replace(
            self._base, variables=self.variables, slots={}, tables_read=[], late_refusals=[], _aliases=[]
        )

    def query(self, statement: st.Statement, context: Context | None = None) -> tuple[Query, SqlPlan]:
        context = context or self.context()
        planned = plan(statement, context)
        return native_query(planned.steps[0], context, statement), planned

    def values(self, statement: st.Statement) -> list[Any]:
        """Return what a statement with one row computes."""
        return self._last_row(self.query(statement)[0])[1]

    def result_set(self, select: st.Select, context: Context | None = None) -> ResultSet:
        query, planned = self.query(select, context)
        return ResultSet(query, planned.outputs)

    def converted(self, nodes: Sequence[exp.Expr], targets: Sequence[SqlType]) -> list[Any]:
        """Return the values of expressions, each as a variable of its target type would hold it."""
        with suppress(NotPlainError):
            return list(map(self.plain.computed, nodes, targets))
        context = self.context()
        (sql,) = plan_values(nodes, targets, context).steps
        return self._last_row(native_query(sql, context, st.Statement(line=self.line)))[1]

    def evaluated(self, values: Sequence[Value], context: Context) -> list[Any]:
        """Return values that have been translated already, and hold no column."""
        sql = "SELECT " + ", ".join(f"{typed_output(each, context)} AS c{n}" for n, each in enumerate(values))
        return self._last_row(native_query(sql, context, st.Statement(line=self.line)))[1] if values else []

    def status(self) -> TypedValue:
        """Return what a procedure has returned. Without a value, an error makes that negative."""
        if self.is_function:
            return self.variable(st.RETURNED)
        returned = self.variables.get(st.RETURNED, min(10 - self.severity, 0))
        return TypedValue(returned or 0, INT)

    def variable(self, name: str) -> TypedValue:
        return TypedValue(self.variables.get(name), self._base.variable_type(name))

    def assign(self, statement: st.Assign, context: Context | None = None) -> int:
        """Set variables from a query, and return how many rows it gave."""
        if stepwise := accumulation(statement, len(self._parameters)):
            return self._accumulate(stepwise)
        count, row = self._last_row(self.query(statement, context)[0])
        self.variables.update(zip(statement.variables, row, strict=False))
        return count

    def store(self, names: Sequence[str], values: Sequence[TypedValue]) -> None:
        """Set variables, converting each value to its variable's type."""
        if len(names) != len(values):
            raise InvalidSqlError(f"There are {len(values)} values for {len(names)} variables.")
        try:
            self.store_plain(names, values)
        except NotPlainError:
            markers = list(map(marker, range(len(names))))
            statement = st.Assign(tuple(names), exp.Select(expressions=markers), line=self.line)
            self.assign(statement, replace(self.context(), parameters=values))

    def store_plain(self, names: Sequence[str], values: Sequence[TypedValue]) -> None:
        """Do as `store` does without the engine, or raise `NotPlainError`."""
        plain, pairs = self.plain, zip(names, values, strict=True)
        self.variables.update(
            {name: plain.converted(each.value, each.type, plain.type_of(name)) for name, each in pairs}
        )

    def run_plain(self, statement: st.Statement) -> int:
        """Carry out a SET or FETCH without the engine and return its @@ROWCOUNT, or raise `NotPlainError`."""
        match statement:
            case st.Assign() if _sets_at_once(statement):
                items = zip(statement.variables, statement.query.expressions, strict=True)
                self.variables.update(
                    {name: self.plain.computed(node, self.plain.type_of(name)) for name, node in items}
                )
                return 1
            case st.CursorCommand(action="FETCH") if cursor := self._cursors.get(statement.name):
                row = cursor.upcoming()
                if row is not None and len(row) == len(statement.variables):
                    self.store_plain(statement.variables, row)
                    self._session.fetch_status = 0
                    return int(cursor.fetch() is not None)
                if row == []:
                    return self.move(statement)
        raise NotPlainError

    def finish(self, statement: st.Statement, count: int) -> None:
        """Set the counters after a statement that has succeeded. RETURN leaves @@ERROR to the caller."""
        self._session.row_count = count
        if not (isinstance(statement, st.Assign) and statement.variables == (st.RETURNED,)):
            self._session.error = 0

    def snapshot(self) -> Callable[[], None]:
        """Return a function that undoes what happens from now on to its variables, cursors and counters."""
        session, variables = self._session, dict(self.variables)
        counters = session.row_count, session.error, session.fetch_status, session.identities
        cursors = {name: copy(cursor) for name, cursor in self._cursors.items()}

        def restore() -> None:
            self.variables.clear()
            self.variables.update(variables)
            self._cursors = cursors
            session.row_count, session.error, session.fetch_status, session.identities = counters

        return restore

    def declare(self, declared: st.DeclareCursor) -> None:
        if declared.name in self._cursors:
            raise InvalidSqlError(f"There is already a cursor named {declared.name}.")
        engine, sources = self._engine, list(declared.query.find_all(exp.Table))
        calls = [each for each in sources if isinstance(each.this, exp.Anonymous)]
        if change := next(changes_while_open(declared, self.program.statements), None):
            tables = (engine.find(table_name(each)) for each in sources if each not in calls)
            if any(engine.changes_unnamed(table) for table in tables if table):
                raise sensitive(declared, change)
        # A function that fills a table has run once and for all.
        functions = (
            engine.routine(TableName(each.catalog or None, each.db or None, each.this.name)) for each in calls
        )
        hides_tables = declared.query.find(exp.Dot) or any(not (each and each.table) for each in functions)
        variables = dict(self.variables)
        self._cursors[declared.name] = SnapshotCursor(
            declared,
            lambda: self._rows(declared, replace(self.context(), variables=variables)),
            hides_tables=bool(hides_tables),
        )

    def notice(self, change: st.Statement) -> None:
        """Tell its cursors of a change, which this frame or one that it has called is making."""
        for cursor in self._cursors.values():
            cursor.notice(change)

    def move(self, command: st.CursorCommand) -> int:
        """Carry out a cursor command, and return how many rows it fetched."""
        if not (cursor := self._cursors.get(command.name)):
            raise InvalidSqlError(f"The cursor {command.name} is not declared.")
        if command.action == "DEALLOCATE":
            del self._cursors[command.name]
        elif command.action == "OPEN":
            cursor.open()
        elif command.action == "CLOSE":
            cursor.close()
        elif row := cursor.fetch():
            self.store(command.variables, row)
            self._session.fetch_status = 0
            return 1
        else:
            self._session.fetch_status = -1
        return 0

    def _accumulate(self, stepwise: Accumulation) -> int:
        rows = self._rows(stepwise.rows, self.context())
        for row, assignment in product(rows, stepwise.assignments):
            self._engine.check_cancelled()
            self.assign(assignment, replace(self.context(), parameters=[*self._parameters, *row]))
        return len(rows)

    def _rows(self, statement: st.Statement, context: Context) -> list[list[TypedValue]]:
        query, planned = self.query(statement, context)
        with self._engine.store.read(query) as reader:
            table = reader.read_all()
        rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
        return [list(map(TypedValue, row, planned.outputs)) for row in rows]

    def _last_row(self, query: Query) -> tuple[int, list[Any]]:
        count, row = 0, list[Any]()
        with self._engine.store.read(query) as reader:
            for batch in reader:
                count += batch.num_rows
                row = [column[-1].as_py() for column in batch.columns] if batch.num_rows else row
        return count, row


def _sets_at_once(assign: st.Assign) -> bool:
    """Say whether it has nothing but values, none of which reads a variable that comes before it."""
    has_clauses = any(part for key, part in assign.query.args.items() if key != "expressions")
    return not has_clauses and (len(assign.variables) == 1 or not accumulation(assign, 0))


def native_query(sql: str, context: Context, statement: st.Statement) -> Query:
    query = Query(*context.finish(sql), native=True, first_line=statement.line)
    show_sql("as translated", query.text)
    return query
