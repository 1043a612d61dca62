"""Notes what a statement does to the catalog, for the statements and steps after it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from airflow_provider_dts.checks.live.catalog import ForeseenCatalog, database_key
from airflow_provider_dts.checks.live.origins import note_renamed
from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.tsql.problems import AbsentError, InvalidSqlError, PresentError, refusal
from airflow_provider_dts.tsql.render.catalog import ColumnInfo, TableInfo
from airflow_provider_dts.tsql.render.context import Context
from airflow_provider_dts.tsql.render.queries import render_statement_query
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.marking import TABLE_VARIABLE
from airflow_provider_dts.tsql.types import NULL, UNKNOWN, Family, SqlType


def foresee(statement: st.Statement, catalog: ForeseenCatalog, context: Context) -> None:
    """Take a statement that has been planned. One in a branch is taken to run if it has anything to do."""
    record = catalog.foresight.record
    if isinstance(statement, st.Definition) and not _is_temporary(statement):
        is_drop = isinstance(statement, st.Drop | st.DropFromTable | st.Rename | st.SwitchConstraints)
        catalog.foresight.may_make("definitions", *["drops"] * is_drop)
    for name in filter(None, _named_parts(statement)):
        record(catalog.key(TableName(None, None, name), "part"), not isinstance(statement, st.DropFromTable))
    if isinstance(statement, st.Rename):
        statement = _as_meant(statement, catalog)
    match statement:
        case st.CreateTable():
            _create(statement.table, _defined(statement.columns, catalog), catalog)
        case st.SelectInto():
            columns = _selected(statement, (), context)
            if columns is not None and statement.counter:
                counter = _defined([statement.counter], catalog)
                columns = (*counter, *columns) if statement.counts_first else (*columns, *counter)
            _create(statement.table, columns, catalog)
        case st.CreateView():
            if statement.replaces:
                record(catalog.key(statement.view), None)
            _create(statement.view, _selected(statement, statement.columns, context), catalog, is_view=True)
        case st.Drop():
            record(catalog.key(statement.name), None)
        case st.Rename(column=None):
            table, new_name = (
                catalog.table(statement.table),
                statement.table._replace(name=statement.new_name),
            )
            record(catalog.key(statement.table), None)
            record(catalog.key(new_name), table)
            note_renamed(catalog, statement.table, new_name)
        case st.AddToTable() | st.DropFromTable(kind="COLUMN") | st.AlterColumn() | st.Rename():
            table = catalog.table(statement.table)
            if table.columns is not None:
                columns = tuple(_altered(statement, table, catalog).values())
                record(catalog.key(statement.table), replace(table, columns=columns))
        case st.Reseed():
            catalog.table(statement.table)
        case st.CreateRoutine():
            if statement.verb == "CREATE" and catalog.has_routine(statement.name):
                raise PresentError(f"There is already an object named {statement.name.name}.")
            if statement.verb == "ALTER" and catalog.has_routine(statement.name) is False:
                raise InvalidSqlError(f"There is no {statement.noun} {statement.name.name} to alter.")
            _require_not_ported(statement.name, "ALTER", catalog)
            record(catalog.key(statement.name, "routine"), (statement.text, replace(catalog.session)))
        case st.DropRoutine():
            if not (statement.if_exists or catalog.has_routine(statement.name)):
                raise AbsentError(f"There is no {statement.kind.lower()} {statement.name.name} to drop.")
            _require_not_ported(statement.name, "DROP", catalog)
            record(catalog.key(statement.name, "routine"), None)
        case st.CreateSchema():
            record(catalog.key(TableName(None, statement.name, ""), "schema"), True)
        case st.CreateType() | st.DropType():
            types = {name: each for name, each in catalog.user_types().items() if name != statement.name}
            if isinstance(statement, st.CreateType):
                types[statement.name] = statement.type, statement.nullable
            elif catalog.translates and statement.name not in catalog.user_types():
                raise AbsentError(f"There is no type {statement.name} to drop.")
            record(catalog.key(TableName(None, None, ""), "types"), types)
        case st.DatabaseCommand():
            _administer(statement, catalog)


def changed_table(statement: st.Statement) -> TableName | None:
    """Return the table or view that a statement creates or drops."""
    match statement:
        case st.CreateTable() | st.SelectInto():
            return statement.table
        case st.CreateView():
            return statement.view
    return statement.name if isinstance(statement, st.Drop) else None


def _is_temporary(statement: st.Statement) -> bool:
    return bool((table := changed_table(statement)) and table.name.startswith("#"))


def _administer(command: st.DatabaseCommand, catalog: ForeseenCatalog) -> None:
    name, foresight = command.name, catalog.foresight
    key, is_there = database_key(catalog.endpoint, name), catalog.has_database(name)
    if command.action in ("DROP", "EVICT") and catalog.endpoint.schemas and catalog.is_current(name):
        raise refusal(f"Dropping or emptying {name}, whose schemas stand for several databases,")
    if command.action != "CREATE" and is_there is False:
        raise (AbsentError if command.action == "DROP" else InvalidSqlError)(f"There is no database {name}.")
    if command.action == "DROP":
        foresight.record(key, None)
    elif command.action == "CREATE" and is_there:
        raise PresentError(f"There is already a database named {name}.")
    elif command.action == "CREATE" and foresight.recall(key)[0]:
        foresight.record(key, True)
    elif command.action == "CREATE":  # It stays as it is, if it is there.
        foresight.may_make(key)


def _require_not_ported(name: TableName, verb: str, catalog: ForeseenCatalog) -> None:
    if not catalog.foresight.recall(catalog.key(name, "routine"))[0] and catalog.ported_routine(name):
        raise refusal(f"{verb} of {name.name}, which is written in {catalog.dialect.label}'s own SQL,")


def _named_parts(statement: st.Statement) -> list[str | None]:
    """Return the names of the constraints and indexes that a statement makes or drops."""
    match statement:
        case st.CreateTable() | st.AddToTable():
            defaults = (each.default for each in statement.columns if each.default)
            return [each.name for each in (*statement.constraints, *defaults)]
        case st.CreateIndex() | st.DropFromTable(kind="CONSTRAINT" | "INDEX"):
            return [statement.name]
    return []


def _as_meant(rename: st.Rename, catalog: ForeseenCatalog) -> st.Rename:
    """Take `a.b` for a column of `a`, unless it is a table."""
    database, schema, name = rename.table
    if rename.column or not schema or (catalog.is_current(database) and catalog.find(rename.table)):
        return rename
    return replace(rename, table=TableName(None, database, schema), column=name)


def _create(
    name: TableName,
    columns: tuple[ColumnInfo, ...] | None,
    catalog: ForeseenCatalog,
    *,
    is_view: bool = False,
) -> None:
    if catalog.find(name) and not name.name.startswith("#"):  # A procedure's own #table may hide another.
        raise PresentError(f"There is already an object named {name.name}.")
    catalog.has_temporary_table |= name.name.startswith("#") and not name.name.startswith(TABLE_VARIABLE)
    catalog.foresight.record(catalog.key(name), TableInfo(name.schema or "", name.name, columns, is_view))


def _defined(columns: Iterable[st.ColumnDefinition], catalog: ForeseenCatalog) -> tuple[ColumnInfo, ...]:
    """Return the columns. SQL Server minds its own types, so there they are left unknown."""
    return tuple(
        ColumnInfo(
            each.name,
            _resolved(each.type, catalog) if catalog.translates else UNKNOWN,
            each.nullable,
            each.identity,
            is_row_version=each.is_row_version,
        )
        for each in columns
    )


def _resolved(type_: SqlType, catalog: ForeseenCatalog) -> SqlType:
    if type_.family is not Family.UNKNOWN:
        return type_
    if not (found := catalog.user_types().get(type_.name)):
        raise InvalidSqlError(f"There is no type {type_.name}.")
    return found[0]


def _selected(
    statement: st.SelectInto | st.CreateView, names: Sequence[str], context: Context
) -> tuple[ColumnInfo, ...] | None:
    rows = render_statement_query(statement.query, context)
    is_plain = not (statement.query.args.get("joins") or statement.query.args.get("group"))
    columns = (
        ColumnInfo(
            name,
            UNKNOWN if value.type == NULL else value.type,
            identity=value.column.identity if value.column and is_plain else None,
        )
        for name, (_, value) in zip(names or [each.name for each in rows.outputs], rows.outputs, strict=False)
    )
    return tuple(columns) if rows.is_complete else None


def _altered(
    statement: st.AddToTable | st.DropFromTable | st.AlterColumn | st.Rename,
    table: TableInfo,
    catalog: ForeseenCatalog,
) -> dict[str, ColumnInfo]:
    columns = {each.name.lower(): each for each in table.columns or ()}
    match statement:
        case st.AddToTable():
            if present := [each.name for each in statement.columns if each.name.lower() in columns]:
                raise PresentError(f"{table.name} has a column {present[0]} already.")
            return columns | {each.name.lower(): each for each in _defined(statement.columns, catalog)}
        case st.AlterColumn():
            (new,) = _defined([statement.column], catalog)
            return columns | {table.column(new.name).name.lower(): new}
        case st.Rename():
            old = table.column(statement.column or "")
            return columns | {old.name.lower(): replace(old, name=statement.new_name)}
    del columns[table.column(statement.name).name.lower()]
    return columns
