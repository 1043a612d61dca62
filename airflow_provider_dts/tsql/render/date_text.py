"""Dates to and from text, as the session's language writes and reads them."""

from __future__ import annotations

import datetime as dt
import re

from airflow_provider_dts.tsql.collation.rewrites import (
    LOWER,
    TRIM,
    Rewrite,
    replacements,
    rewritten,
    substitutions,
)
from airflow_provider_dts.tsql.problems import NO_LANGUAGE, refusal
from airflow_provider_dts.tsql.render.context import Context, LateRefusal, Value
from airflow_provider_dts.tsql.render.session_language import date_orders, require_english
from airflow_provider_dts.tsql.types import SqlType

ANY_DAY = "[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}"
DATETIME_YEAR = "(?:175[3-9]|17[6-9][0-9]|1[89][0-9]{2}|[2-9][0-9]{3})"
_DATE_YEAR = "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])"
_CLOCK = " (?:[01]?[0-9]|2[0-3]):[0-5]?[0-9]:[0-5]?[0-9]"
DATETIME_TIME = f"(?:{_CLOCK}(?:[.][0-9]{{1,3}})?)?"

_STYLES = {
    22: "{mm}/{dd}/{yy} {h12}:{mi}:{ss} {am}",
    23: "{yyyy}-{mm}-{dd}",
    100: "{mon} {dd} {yyyy} {h12}:{mi}{am}",
    101: "{mm}/{dd}/{yyyy}",
    102: "{yyyy}.{mm}.{dd}",
    103: "{dd}/{mm}/{yyyy}",
    104: "{dd}.{mm}.{yyyy}",
    105: "{dd}-{mm}-{yyyy}",
    106: "{dd} {mon} {yyyy}",
    107: "{mon} {dd}, {yyyy}",
    108: "{hh}:{mi}:{ss}",
    109: "{mon} {dd} {yyyy} {h12}:{mi}:{ss}:{ms}{am}",
    110: "{mm}-{dd}-{yyyy}",
    111: "{yyyy}/{mm}/{dd}",
    112: "{yyyy}{mm}{dd}",
    113: "{dd} {mon} {yyyy} {hh}:{mi}:{ss}:{ms}",
    114: "{hh}:{mi}:{ss}:{ms}",
    120: "{yyyy}-{mm}-{dd} {hh}:{mi}:{ss}",
    121: "{yyyy}-{mm}-{dd} {hh}:{mi}:{ss}.{ms}",
    126: "{yyyy}-{mm}-{dd}{T}{hh}:{mi}:{ss}.{ms}",
}
_STYLES |= {short: _STYLES[short + 100] for short in (0, 8, 9, 13, 14, 20, 21)}
_STYLES |= {short: _STYLES[short + 100].replace("yyyy", "yy") for short in (1, 2, 3, 4, 5, 6, 7, 10, 11, 12)}
_STYLES |= {24: _STYLES[108], 25: _STYLES[121]}

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_TWO, _FOUR, _MARK, _END = "([0-9]{1,2})", "([0-9]{4})", "[-/.]", "( |$)"
_YEAR = "([0-9]{4}|[0-9]{2})"
_NAMED = "<([0-9]+)>"
# While text is rewritten, <2> is the month February, and a date that has been read is 2001@2-3.
_WORDS = [
    LOWER,
    *substitutions({"[ ,]+": " ", "^ | $": "", " ?([-/]) ?": r"\1"}),
    Rewrite("regexp_replace", f"({_MONTHS})(?:r?uary|ch|il|e|y|ust|tember|ober|ember)", r"\1"),
    *replacements({name: f"<{number}>" for number, name in enumerate(_MONTHS.split("|"), 1)}),
    *substitutions(
        {
            "^([0-9]{1,2}(?::| ?[ap]m$)|$)": r"1900@1-1 \1",
            f"^{_NAMED} {_TWO} {_YEAR}{_END}": r"\3@\1-\2\4",
            f"^{_TWO}[-/ ]?{_NAMED}[-/ ]?{_YEAR}{_END}": r"\3@\2-\1\4",
            f"^{_NAMED} {_FOUR}$": r"\2@\1-1",
            f"^{_FOUR}$": r"\1@1-1",
            f"^{_FOUR}-([0-9]{{2}})-([0-9]{{2}})t": r"\1@\2-\3 ",
        }
    ),
]
_CENTURY_AND_TIME = [
    *substitutions(
        {
            "^([0-4][0-9])@": r"20\1@",
            "^([0-9]{2})@": r"19\1@",
            f" {_TWO} ?([ap]m)$": r" \1:0\2",
            "( [0-9]+:[0-9]+)( ?[ap]m|)$": r"\1:0\2",
            " 0?([0-9]+:[0-9:.]+) ?([ap]m)$": r" \2\1",
            "(:[0-9]+:[0-9]+):([0-9]{1,3})$": r"\1~00\2",  # After a colon these are milliseconds.
            "~[0-9]*([0-9]{3})$": r".\1",
            "am12:": "0:",
            "am([0-9]:|1[01]:)": r"\1",
            "pm(1[2-9]|2[0-3]):": r"\1:",
        }
    ),
    *replacements({f"pm{hour}:": f"{hour + 12}:" for hour in range(1, 12)}),
    TRIM,
]


def to_text(context: Context, value: Value, style: int | None) -> str:
    if value.type.name == "date" and style is None:
        return formatted(context, value, "{yyyy}-{mm}-{dd}")
    template = _STYLES.get(style or 0)
    is_modern = value.type.name in ("date", "datetime2")
    if not template or (is_modern and (style is None or "{mi}" in template) and style not in (20, 120)):
        raise refusal(f"Converting {value.type} to text with style {style or 0}")
    if value.type.name == "date":
        template = template.partition(" {hh}")[0]
    sql = formatted(context, value, template)
    if "{h12}" in template:
        return f"replace({sql}, ' 0', '  ')"
    return f"replace({sql}, '.000', '')" if style == 126 else sql


def formatted(context: Context, value: Value, template: str) -> str:
    dialect = context.dialect
    if "{mon" in template or "{weekday}" in template:
        require_english(context)
    return dialect.format_date.format(f"CAST({value} AS timestamp)", template.format_map(dialect.date_fields))


def from_constant(context: Context, text: str, target: SqlType, style: int | None) -> dt.datetime | None:
    """Read a constant date, or return None if it is invalid or in a form that we do not know."""
    plain = rewritten(text, _reading(context, target, style)[1])
    if not re.fullmatch(_shape(target), plain):
        return None
    whole, _, fraction = plain.partition(".")
    try:
        year, month, day, hour, minute, second = [*map(int, re.split("[- :]", whole)), 0, 0, 0][:6]
        return dt.datetime(year, month, day, hour, minute, second, int(fraction.ljust(6, "0")[:6]))
    except ValueError:
        return None


def from_text(context: Context, text: Value, target: SqlType, style: int | None) -> str:
    """Return SQL that reads the text as a timestamp."""
    construct = doubted(context, f"Converting to {target.name} the text")
    context.late_refusals.append(LateRefusal(construct, text))
    failure = context.dialect.refuse(construct, text.sql)
    plain = f"COALESCE({in_shape(context, text, target, style, _shape(target))}, {failure})"
    is_direct = from_constant(context, "2001-02-03", target, style) == dt.datetime(2001, 2, 3)
    # It is always a CASE, outside which DuckDB would compute ahead a failure that a query has twice.
    is_ready = context.dialect.match(text.sql, f"^{_shape(target)}$") if is_direct else f"{text} IS NULL"
    return f"CAST(CASE WHEN {is_ready} THEN {text} ELSE {plain} END AS timestamp)"


def doubted(context: Context, construct: str) -> str:
    """Return a refused construct, which blames the unknown language if the order of dates is in doubt."""
    is_in_doubt = len(context.session.language.date_orders) > 1
    return f"{NO_LANGUAGE} {construct.replace('Converting', 'converting')}" if is_in_doubt else construct


def in_shape(context: Context, text: Value, target: SqlType, style: int | None, shape: str) -> str:
    """Return the text in the form 2001-2-3 4:5:6.7, or NULL if that does not match the shape."""
    keep = Rewrite("regexp_replace", f"(?s)^({shape})$|^.+$", r"\1")
    attempts = (context.dialect.rewrite(text.sql, [*each, keep]) for each in _reading(context, target, style))
    return "COALESCE(NULLIF({}, ''), NULLIF({}, ''))".format(*attempts)


def _shape(target: SqlType) -> str:
    if target.name in ("date", "datetime2"):
        time = f"(?:{_CLOCK}(?:[.][0-9]{{1,6}}0?)?)?"  # The engines keep only microseconds.
        return ANY_DAY.replace("[0-9]{4}", _DATE_YEAR) + time
    return ANY_DAY.replace("[0-9]{4}", DATETIME_YEAR) + DATETIME_TIME


def _reading(context: Context, target: SqlType, style: int | None) -> tuple[list[Rewrite], list[Rewrite]]:
    """Return quick rewrites for the usual forms, and those for all."""
    template = _STYLES.get(style or 0)
    if template is None:
        raise refusal(f"Converting text to a date with style {style}")
    if re.match(r"\{\w+\}[-/.]", template):  # The style gives the order, and the length of the year.
        order = {"{dd": "dmy", "{mm": "mdy", "{yy": "ymd"}[template[:3]]
        forms = _numeric_forms(order, "([0-9]{2})" if "{yy}" in template else _FOUR, target)
    elif len(orders := date_orders(context)) == 1:
        forms = _numeric_forms(min(orders), _YEAR, target)
    else:  # A form that the two possible orders read differently is spoilt.
        one, other = (_numeric_forms(order, _FOUR, target) for order in orders)
        forms = {old: new if other[old] == new else "?" for old, new in one.items()}
    numeric, finish = substitutions(forms), Rewrite("replace", "@", "-")
    return [TRIM, *numeric, finish], [*_WORDS, *numeric, *_CENTURY_AND_TIME, finish]


def _numeric_forms(order: str, year: str, target: SqlType) -> dict[str, str]:
    # When the day comes first, datetime reads even 2001-02-03 as the second of March.
    is_swapped = order == "dmy" and target.name in ("datetime", "smalldatetime")
    leading, trailing = (year, _FOUR) if order == "ymd" else (_FOUR, year)
    return {
        f"^{_YEAR}([0-9]{{2}})([0-9]{{2}}){_END}": r"\1@\2-\3\4",
        f"^{leading}{_MARK}{_TWO}{_MARK}{_TWO}{_END}": r"\1@\3-\2\4" if is_swapped else r"\1@\2-\3\4",
        f"^{_TWO}{_MARK}{_TWO}{_MARK}{trailing}{_END}": r"\3@\2-\1\4" if order == "dmy" else r"\3@\1-\2\4",
    }
