"""Calls stored procedures, and finds their parameters."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.runtime.sql import first_row
from airflow_provider_dts.scripting.com.ado.connection import Connection
from airflow_provider_dts.scripting.com.ado.errors import INVALID_ARGUMENT, ado_error
from airflow_provider_dts.scripting.com.ado.parameters import INPUT, INPUT_OUTPUT, RETURN_VALUE, Parameter
from airflow_provider_dts.scripting.com.ado.types import INTEGER, AdoColumn, sql_type_of, type_named
from airflow_provider_dts.sqltext.batches import marker_offsets, replace_markers
from airflow_provider_dts.sqltext.names import parse_table_name, quote_name
from airflow_provider_dts.stores.base import Result, as_tuples
from airflow_provider_dts.stores.mssql.server import ServerInfo, server_of
from airflow_provider_dts.stores.sql.translation.store import TranslatingStore
from airflow_provider_dts.vbscript import EMPTY

if TYPE_CHECKING:
    from airflow_provider_dts.tsql.syntax import statements as st

_PARAMETER_NAME = re.compile(r"@?[\w@#$]+")
_OUTPUTS = "#ado_outputs"
_ON_SQL_SERVER = """
    SELECT name, TYPE_NAME(system_type_id), scale, is_output FROM {database}sys.all_parameters
    WHERE object_id = OBJECT_ID(?) AND parameter_id > 0 ORDER BY parameter_id"""
_ON_SQL_SERVER_2000 = """
    SELECT c.name, t.name, c.scale, c.isoutparam
    FROM {database}dbo.syscolumns c JOIN {database}dbo.systypes t ON t.xusertype = c.xtype
    WHERE c.id = OBJECT_ID(?) AND c.colid > 0 ORDER BY c.colid"""
_CODE_PAGE_TYPES = (129, 200, 201)
"""adChar, adVarChar and adLongVarChar."""
_ELSEWHERE = """
    SELECT '@' || p.parameter_name, p.data_type, p.numeric_scale, p.parameter_mode <> 'IN'
    FROM information_schema.parameters p
    JOIN information_schema.routines r USING (specific_schema, specific_name)
    WHERE lower(r.routine_name) = lower(?) AND lower(r.routine_schema) = lower(coalesce(?, current_schema()))
    ORDER BY p.ordinal_position"""


def describe_procedure(connection: Connection, name: str) -> list[Parameter]:
    with connection.using() as link:
        with link.store() as store:
            if isinstance(store, TranslatingStore) and not link.is_native:
                return _with_status(map(_described, store.parameters_of(parse_table_name(name))))
        if server := _sql_server(connection):
            query = _ON_SQL_SERVER_2000 if server.is_2000 else _ON_SQL_SERVER
            rows = link.execute(query.format(database=_database_prefix(name)), name, native=True).rows
        else:
            _, schema, bare_name = parse_table_name(name)
            schema = None if (schema or "").lower() == "dbo" else schema
            rows = link.execute(_ELSEWHERE, bare_name, schema, native=True).rows
    return _with_status(
        Parameter(AdoColumn(own or "", type_named(kind), scale=scale or 0), INPUT_OUTPUT if out else INPUT)
        for own, kind, scale, out in as_tuples(rows)
    )


def call_procedure(
    connection: Connection, name: str, parameters: Sequence[Parameter], *, by_name: bool, timeout: int | None
) -> Result:
    """Call a stored procedure. An input that has no value takes the procedure's default."""
    status = next((one for one in parameters if one.direction == RETURN_VALUE), None)
    if status and not _runs_tsql(connection):
        status.value, status = 0, None  # Elsewhere a procedure either succeeds or raises.
    outputs = [one for one in parameters if one is status or one.direction not in (INPUT, RETURN_VALUE)]
    variables = {one: f"@ado_{number}" for number, one in enumerate(outputs)}
    values = [one.bound() for one in outputs]
    arguments = []
    for one in parameters:
        if one.direction == RETURN_VALUE or (by_name and one.direction == INPUT and one.value is EMPTY):
            continue
        if one in variables:
            argument = f"{variables[one]} OUTPUT"
        elif one.value is EMPTY:
            argument = "DEFAULT"
        else:
            argument = "?"
            values.append(one.bound())
        arguments.append(f"{_named(one)} = {argument}" if by_name and one.name else argument)
    call = f"EXEC {f'{variables[status]} = ' if status else ''}{name} {', '.join(arguments)}"
    if not outputs:
        return connection.run(call, values, timeout)
    return _call_with_outputs(connection, call, values, variables, timeout)


def run_text(
    connection: Connection, sql: str, parameters: Sequence[Parameter], *, is_call: bool, timeout: int | None
) -> Result:
    """Run SQL whose markers may be outputs. In ODBC's `{call ...}`, no word OUTPUT follows those."""
    if len(marker_offsets(sql, native=connection.link().is_native)) < len(parameters):
        parameters = [one for one in parameters if one.direction != RETURN_VALUE]
    variables = {one: f"@ado_{number}" for number, one in enumerate(parameters) if one.direction != INPUT}
    values = [one.bound() for one in parameters if one not in variables]
    if not variables or len(marker_offsets(sql)) != len(parameters) or not _runs_tsql(connection):
        return connection.run(sql, [one.bound() for one in parameters], timeout)
    operands = (
        variables.get(one, "?") + " OUTPUT" * (is_call and one.direction not in (INPUT, RETURN_VALUE))
        for one in parameters
    )
    call = replace_markers(sql, operands, native=False)
    return _call_with_outputs(
        connection, call, [*(one.bound() for one in variables), *values], variables, timeout
    )


def _call_with_outputs(
    connection: Connection,
    call: str,
    values: list[object],
    variables: dict[Parameter, str],
    timeout: int | None,
) -> Result:
    """Run a call, with its outputs in a temporary table, as the one result set may be the procedure's."""
    server = _sql_server(connection)
    typed = [(variable, _variable_type(one.column(), server)) for one, variable in variables.items()]
    declarations = "".join(f"DECLARE {variable} {kind}; SET {variable} = ?; " for variable, kind in typed)
    columns = ", ".join(f"{variable[1:]} {kind} NULL" for variable, kind in typed)
    connection.run(f"IF OBJECT_ID('tempdb..{_OUTPUTS}') IS NOT NULL DROP TABLE {_OUTPUTS}")
    connection.run(f"CREATE TABLE {_OUTPUTS} ({columns})")
    keep = f"INSERT INTO {_OUTPUTS} VALUES ({', '.join(variables.values())})"
    result = connection.run(f"{declarations}{call}\n; {keep}", values, timeout)
    row = first_row(connection.run(f"SELECT * FROM {_OUTPUTS}").rows) or []
    for one, value in zip(variables, row, strict=False):
        one.value = value
    return replace(result, affected=max(result.affected - 1, 0))


def _with_status(parameters: Iterable[Parameter]) -> list[Parameter]:
    return [Parameter(AdoColumn("@RETURN_VALUE", INTEGER), RETURN_VALUE), *parameters]


def _described(parameter: st.Parameter) -> Parameter:
    type_ = parameter.type
    column = AdoColumn(parameter.name, type_named(type_.name), scale=type_.scale)
    return Parameter(column, INPUT_OUTPUT if parameter.is_output else INPUT)


def _runs_tsql(connection: Connection) -> bool:
    with connection.using() as link, link.store() as store:
        return bool(server_of(store)) or (store.runs_tsql and not link.is_native)


def _database_prefix(name: str) -> str:
    try:
        database = parse_table_name(name).database
    except DtsError:  # It is on a linked server, whose parameters cannot be listed.
        return ""
    return f"{quote_name(database)}." if database else ""


def _variable_type(column: AdoColumn, server: ServerInfo | None) -> str:
    sql_type = sql_type_of(column)
    if not (server and server.is_2000):
        return sql_type
    text = "varchar(8000)" if column.type in _CODE_PAGE_TYPES else "nvarchar(4000)"
    return {"nvarchar(max)": text, "varbinary(max)": "varbinary(8000)"}.get(sql_type, sql_type)


def _named(parameter: Parameter) -> str:
    if not _PARAMETER_NAME.fullmatch(parameter.name):
        raise ado_error(INVALID_ARGUMENT, f"{parameter.name!r} is not a parameter's name.")
    return "@" + parameter.name.removeprefix("@")


def _sql_server(connection: Connection) -> ServerInfo | None:
    with connection.using() as link, link.store() as store:
        return server_of(store)
