"""Conversions, and choices among values."""

from __future__ import annotations

from sqlglot import exp

from airflow_provider_dts.tsql import types
from airflow_provider_dts.tsql.problems import InvalidSqlError, refusal
from airflow_provider_dts.tsql.render.context import Value
from airflow_provider_dts.tsql.render.conversions import cast, unify
from airflow_provider_dts.tsql.render.functions.calls import FunctionCall, function
from airflow_provider_dts.tsql.render.operators import compare


@function("CAST", 2)
def _cast(call: FunctionCall) -> Value:
    return cast(call.context, call.value(0), type_named_by(call.arguments[1]))


@function("CONVERT", 2, 3)
def _convert(call: FunctionCall) -> Value:
    style = call.written_integer(2) if len(call.arguments) == 3 else None
    return cast(call.context, call.value(1), type_named_by(call.arguments[0]), style)


def type_named_by(node: exp.Expr) -> types.SqlType:
    if not isinstance(node, exp.Column | exp.Anonymous):
        raise InvalidSqlError("CAST and CONVERT need the name of a type.")
    return types.named_type(node.name, [size.name for size in node.expressions], default_length=30)


@function("ISNULL", 2)
def _is_null(call: FunctionCall) -> Value:
    value, fallback = call.values()
    if value.type == types.NULL:
        return fallback
    if fallback.type == types.VARIANT:
        raise refusal("ISNULL of a sql_variant")
    return Value(f"COALESCE({value}, {cast(call.context, fallback, value.type)})", value.type)


@function("COALESCE", 2, 1000)
def _coalesce(call: FunctionCall) -> Value:
    values = unify(call.context, call.values())
    return Value(f"COALESCE({', '.join(map(str, values))})", values[0].type)


@function("NULLIF", 2)
def _null_if(call: FunctionCall) -> Value:
    value, other = call.values()
    return Value(
        f"CASE WHEN {compare(call.context, value, '=', other)} THEN NULL ELSE {value} END", value.type
    )


@function("NEWID", 0)
def _new_id(call: FunctionCall) -> Value:
    return Value(call.dialect.new_guid, types.GUID)
