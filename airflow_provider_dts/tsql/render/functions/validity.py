"""ISNUMERIC and ISDATE. Text whose answer rests on a quirk of SQL Server's is refused."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_provider_dts.tsql import types
from airflow_provider_dts.tsql.problems import refusal
from airflow_provider_dts.tsql.render import date_text
from airflow_provider_dts.tsql.render.context import LateRefusal, Value
from airflow_provider_dts.tsql.render.functions.calls import FunctionCall, function
from airflow_provider_dts.tsql.types import NUMBERS, Family

_NUMBER = (
    r"^[-+]?([0-9]{1,38}([.][0-9]*)?|[.][0-9]+)([ed][-+]?[0-9]{1,2})?$"
    r"|^[-+]?[$]?[0-9]{0,3}(,?[0-9]{3}){0,3}([.][0-9]*)?$"
)
_NOT_A_NUMBER = r"""[a-cf-z!"#%&'()*/:;<=>?@_]|^[ed]|[ed]$|[0-9] +[0-9]|[0-9][-+]|[.].*[.]"""
_LEAP_YEAR = "([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
_MONTH_AND_DAY = "(0?[1-9]|1[0-2])-(0?[1-9]|1[0-9]|2[0-8])|(0?[13-9]|1[0-2])-(29|30)|(0?[13578]|1[02])-31"
_WORDS_OF_DATES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|am|pm|[0-9][tz]"


@function("ISNUMERIC", 1)
def _is_numeric(call: FunctionCall) -> Value:
    value = call.value(0)
    if value.family in (*NUMBERS, Family.BIT):
        return call.result(f"{value} IS NOT NULL", types.INT)
    text, match = f"lower(trim({_text(call)}, ' '))", call.dialect.match
    answers = [(f"{text} = ''", 0), (match(text, _NUMBER), 1), (match(text, _NOT_A_NUMBER), 0)]
    return _first(call, answers, _doubt(call, _text(call).sql))


@function("ISDATE", 1)
def _is_date(call: FunctionCall) -> Value:
    value = call.value(0)
    if value.type.name in ("datetime", "smalldatetime"):
        return call.result(f"{value} IS NOT NULL", types.INT)
    value, match = _text(call), call.dialect.match
    shape = f"{date_text.ANY_DAY}(?: [0-9]+:[0-9]+:[0-9]+(?:[.][0-9]{{1,3}})?)?"
    text, lower = date_text.in_shape(call.context, value, types.DATETIME, None, shape), f"lower({value})"
    day = f"([0-9]{{4}}-({_MONTH_AND_DAY})|{_LEAP_YEAR}-0?2-29)"

    def is_real(plain: Value) -> str:
        is_in_range = match(plain.sql, f"^{date_text.DATETIME_YEAR}")
        is_in_range += f" AND {plain} <> '9999-12-31 23:59:59.999'"
        answer = f"CAST({match(plain.sql, f'^{day}{date_text.DATETIME_TIME}$')} AND {is_in_range} AS integer)"
        # Were the culprit only a constant, PostgreSQL's planner would raise the refusal ahead of time.
        return f"COALESCE({answer}, {_doubt(call, f'COALESCE({plain}, {value})')})"

    return _first(
        call,
        [
            (f"NOT {match(lower, '[0-9]')}", 0),
            (f"{match(lower, '[a-z]')} AND NOT {match(lower, _WORDS_OF_DATES)}", 0),
            (match(lower, "^ *([0-9]{1,3}|[0-9]{5}|[0-9]{7}|[0-9]{9,}) *$"), 0),
        ],
        call.context.once(Value(text, value.type), is_real, value),
    )


def _text(call: FunctionCall) -> Value:
    if (value := call.value(0)).family not in (Family.TEXT, Family.NULL, Family.UNKNOWN):
        raise refusal(f"{call.name} of {value.type}")
    return call.text(0)


def _doubt(call: FunctionCall, text: str) -> str:
    construct = date_text.doubted(call.context, "ISDATE of") if call.name == "ISDATE" else "ISNUMERIC of"
    call.context.late_refusals.append(LateRefusal(construct, _text(call)))
    return f"CAST({call.dialect.refuse(construct, text)} AS integer)"


def _first(call: FunctionCall, answers: Sequence[tuple[str, int]], otherwise: str) -> Value:
    tests = [(f"{_text(call)} IS NULL", 0), *answers]
    cases = " ".join(f"WHEN {test} THEN {answer}" for test, answer in tests)
    return call.result(f"CASE {cases} ELSE {otherwise} END", types.INT)
