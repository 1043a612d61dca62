"""Works out what an EXEC runs, and with which values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlglot import exp

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.sqltext.names import TableName, parse_table_name
from airflow_provider_dts.stores.base import as_tuples
from airflow_provider_dts.stores.sql.translation.engine import SqlEngine
from airflow_provider_dts.stores.sql.translation.frames import CallFrame, ResultSet, native_query
from airflow_provider_dts.tsql import types
from airflow_provider_dts.tsql.check import declared_parameters, parse_dynamic
from airflow_provider_dts.tsql.legacy import log_findings
from airflow_provider_dts.tsql.problems import ErrorNumber, InvalidSqlError, refusal
from airflow_provider_dts.tsql.render.context import SessionState, TypedValue
from airflow_provider_dts.tsql.render.routines import argument_nodes, match_arguments, plan_ported_call
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.fragments import marker
from airflow_provider_dts.tsql.syntax.procedures import resolved


class Invocation(NamedTuple):
    """A program that is ready to run in a frame of its own."""

    program: st.ParsedBatch
    routine: st.Routine | None
    values: Mapping[str, object]
    """Each in the type of its parameter."""
    outputs: Mapping[str, str]
    """The parameter that each of the caller's variables is set from."""
    built_text: str = ""


def named_call(call: st.Call, variable: str, frame: CallFrame) -> st.Statement:
    """Return `EXEC @name` as a call of what the variable names."""
    written = frame.variable(variable).value
    try:
        name = parse_table_name(str(written or ""))
    except DtsError:
        raise InvalidSqlError(
            f"There is no procedure {written!r}.", number=ErrorNumber.NO_PROCEDURE
        ) from None
    return resolved(replace(call, procedure=name))


def invoke_routine(
    routine: st.Routine,
    arguments: Sequence[st.Argument],
    convert: Callable[[Sequence[exp.Expr], Sequence[types.SqlType]], list[Any]],
) -> Invocation:
    matched = match_arguments(routine.name, routine.parameters, arguments)
    nodes = argument_nodes(routine, arguments)
    names = [each.name.lower() for each in routine.parameters]
    values = convert(nodes, [each.type for each in routine.parameters])
    outputs = {
        given.output: name for name, given in zip(names, matched, strict=True) if given and given.output
    }
    return Invocation(routine.body, routine, dict(zip(names, values, strict=True)), outputs)


def outputs_of(
    invoked: Invocation, ended: CallFrame, status: str | None, session: SessionState
) -> dict[str, TypedValue]:
    """Return what each of the caller's variables gets from a call that has ended."""
    outputs = {name: ended.variable(parameter) for name, parameter in invoked.outputs.items()}
    if status:
        outputs[status] = ended.status() if invoked.routine else TypedValue(session.error, types.INT)
    return outputs


def dynamic_text(statement: st.Dynamic, frame: CallFrame) -> tuple[str, str]:
    """Return the text of an EXEC, and that which declares its parameters."""
    nodes = [*statement.pieces, *(each.value or exp.Null() for each in statement.arguments[:1])]
    texts = frame.converted(nodes, [types.NVARCHAR] * len(nodes))
    pieces = texts[: len(statement.pieces)]
    if None in pieces and any(pieces):
        raise refusal("EXEC of text joined with NULL")
    return "".join(filter(None, pieces)), (statement.arguments and texts[-1]) or ""


def invoke_text(
    statement: st.Dynamic,
    text: str,
    declarations: str,
    frame: CallFrame,
    engine: SqlEngine,
    session: SessionState,
) -> Invocation:
    declared = declared_parameters(declarations, statement.line)
    program = parse_dynamic(text, statement.line, engine.dialect, session, declared)
    log_findings(program.rewrites)
    parameters = tuple(st.Parameter(name, type_, is_output=True) for name, type_ in declared.items())
    routine = st.Routine(TableName(None, None, "sp_executesql"), "P", parameters, program)
    return invoke_routine(routine, statement.arguments[1:], frame.converted)._replace(
        routine=None, built_text=text
    )


def call_ported(call: st.Call, frame: CallFrame, engine: SqlEngine) -> tuple[ResultSet | None, TypedValue]:
    """Call a routine in the engine's own SQL, and return its result set and its status."""
    context, status = frame.context(), TypedValue(0, types.INT)
    planned = plan_ported_call(call, context)
    query, kinds = native_query(planned.sql, context, call), [each.type for each in planned.columns]
    if planned.gives_rows:
        return ResultSet(query, kinds), status
    rows = as_tuples(engine.store.execute(query, max_rows=1).rows)
    row = [TypedValue(*each) for each in zip(rows[0] if rows else (), kinds, strict=False)]
    if planned.gives_status:
        return None, row[0]
    frame.store(list(planned.outputs), [row[place] for place in planned.outputs.values()])
    items = [exp.alias_(marker(place), planned.columns[place].name, quoted=True) for place in planned.shown]
    select = st.Select(exp.Select(expressions=items), line=call.line)
    return frame.result_set(select, replace(frame.context(), parameters=row)) if items else None, status
