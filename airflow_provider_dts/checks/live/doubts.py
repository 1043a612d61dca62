"""The statements that the translator may yet refuse, by a state of the database that no check follows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

from sqlglot import exp

from airflow_provider_dts.checks.live.catalog import ForeseenCatalog
from airflow_provider_dts.checks.live.findings import StepFindings
from airflow_provider_dts.checks.live.origins import may_have_rows
from airflow_provider_dts.checks.live.views import tables_named
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.tsql.render.context import IDENTITIES
from airflow_provider_dts.tsql.syntax import statements as st


def doubts(
    statement: st.Statement,
    nodes: Sequence[exp.Expr],
    program: st.ParsedBatch,
    catalog: ForeseenCatalog,
    *,
    is_conditional: bool,
) -> Iterator[str]:
    """Yield what only a run can tell of a statement, whose own trees have these nodes."""
    if (
        catalog.translates
        and not catalog.session.ansi_nulls
        and any(isinstance(each, exp.NEQ | exp.In) for each in nodes)
    ):
        yield "whether a comparison under SET ANSI_NULLS OFF can be translated"
    tables = tables_named(statement, nodes)
    keys = map(catalog.key, [*tables, *_filled(statement)])
    if not is_conditional and any(map(catalog.foresight.is_unsure, keys)):
        yield "whether an earlier IF or WHILE has made a table"
    match statement:
        case st.DropFromTable(kind="CONSTRAINT" | "INDEX") if not catalog.has_part(statement.name):
            yield f"whether there is a constraint or index {statement.name}"
        case st.SwitchConstraints() if not all(map(catalog.has_part, statement.names)):
            yield f"whether there is a constraint {' and '.join(statement.names)}"
        case st.Reseed() | st.AlterColumn() if catalog.translates:
            yield "whether a table's state allows a change to it"
        case st.DropFromTable(kind="COLUMN") | st.Rename() if catalog.translates and _may_be_held(
            statement, catalog
        ):
            yield "whether a view or an index keeps a column from being dropped or renamed"
        case st.AddToTable() | st.SwitchConstraints() if _leaves_rows_untested(statement, catalog):
            yield "whether a table's rows meet a check that DuckDB cannot leave untested"
        case st.CreateRoutine() if (
            statement.kind != "P" and catalog.has_routine(statement.name) and _has_views(catalog)
        ):
            yield "whether a view holds the body of a function that is changed"
        case st.DeclareCursor(is_static=False) if catalog.translates:
            calls = (each for each in st.walk(program.statements) if isinstance(each, st.Call | st.Dynamic))
            if any(table and table.is_view for table in map(catalog.find, tables)) or any(calls):
                yield "whether a cursor that is not STATIC would see the batch's changes"
    if catalog.translates and any(
        isinstance(each, exp.Anonymous) and each.name.upper() in IDENTITIES for each in nodes
    ):
        inserts = [
            each for each in st.walk(program.statements) if isinstance(each, st.Insert | st.SelectInto)
        ]
        if not inserts or not all(_adds_own_row(each, catalog) for each in inserts):
            yield "whether the last identity value is known"


def note_trigger(table: TableName, catalog: ForeseenCatalog, findings: StepFindings) -> None:
    with suppress(DtsError):  # What is wrong with its name is reported with its statement.
        if catalog.has_trigger(table):
            findings.unchecked(f"Only a run can tell what a trigger does. There is one on {table.name}.")


def _filled(statement: st.Statement) -> list[TableName]:
    return [statement.table] if isinstance(statement, st.Insert | st.Truncate) else []


def _has_views(catalog: ForeseenCatalog) -> bool:
    return any(each.kind == "V" for each in catalog.objects())


def _may_be_held(statement: st.DropFromTable | st.Rename, catalog: ForeseenCatalog) -> bool:
    """Say whether PostgreSQL's views, or DuckDB's indexes, may stand in the way of a change to a column."""
    if catalog.dialect.has_updatable_views:
        return isinstance(statement, st.DropFromTable) and _has_views(catalog)
    return isinstance(statement, st.Rename) and bool(statement.column)


def _leaves_rows_untested(statement: st.AddToTable | st.SwitchConstraints, catalog: ForeseenCatalog) -> bool:
    if catalog.dialect.holds_any_key or statement.validates or not may_have_rows(catalog, statement.table):
        return False
    if isinstance(statement, st.SwitchConstraints):
        return statement.on
    return any(isinstance(each, st.Check) for each in statement.constraints)


def _adds_own_row(statement: st.Insert | st.SelectInto, catalog: ForeseenCatalog) -> bool:
    table = catalog.find(statement.table)
    return not statement.query and not (table and table.is_view)
