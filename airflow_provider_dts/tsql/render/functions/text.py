"""String functions."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from sqlglot import exp

from airflow_provider_dts.tsql import types
from airflow_provider_dts.tsql.collation.rewrites import Rewrite, rewritten
from airflow_provider_dts.tsql.collation.unicode_classes import SURROGATE_PAIR
from airflow_provider_dts.tsql.problems import refusal
from airflow_provider_dts.tsql.render import number_text, patterns
from airflow_provider_dts.tsql.render.accents import with_no_accents, without_accents
from airflow_provider_dts.tsql.render.collation import alphabet_of
from airflow_provider_dts.tsql.render.context import Value
from airflow_provider_dts.tsql.render.conversions import as_text, convert, countable, in_bytes, in_code_page
from airflow_provider_dts.tsql.render.functions.calls import FunctionCall, function
from airflow_provider_dts.tsql.render.local_rules import recasable, searchable
from airflow_provider_dts.tsql.render.operators import calculate
from airflow_provider_dts.tsql.types import Family

# SQL Server leaves these as they are, and the engines do not. Private characters stand in for them.
_CASELESS = {"ß": "\ue001", "µ": "\ue002", "ƒ": "\ue003"}
_CASE_IN_DOUBT = "[İ\u0131ŉ\u017fΐΰ]"
# The engines would turn these into letters that have no weight, or the other way round.
_RECENT_CASE = {"UPPER": "|[\u0587\u10d0-\u10ff\u1e96-\u1e9a]", "LOWER": "|\u1e9e"}


def _part_of(text: Value, sql: str, length: Value | None = None) -> Value:
    """Return text made only of characters that `text` has."""
    sizes = text.type.length, length and length.constant
    most = min((max(size, 1) for size in sizes if isinstance(size, int)), default=None)
    return Value(sql, types.varying(text.type, text.type.length and most), lacks=text.lacks)


def _if_written(call: FunctionCall, index: int, length: Value) -> Value | None:
    """Return a length that may shorten the result's type, which a variable's value does not."""
    return None if call.arguments[index].find(exp.Anonymous) else length


def _countable(call: FunctionCall, index: int) -> Value:
    return countable(call.context, call.text(index))


def _units(call: FunctionCall, text: Value) -> str:
    """Return text with as many characters as SQL Server counts."""
    doubled = [Rewrite("regexp_replace", SURROGATE_PAIR, "..")] * text.type.is_unicode
    return call.dialect.rewrite(text.sql, doubled)


def _grown(sql: str, text: Value, type_: types.SqlType) -> Value:
    """Type text that may have grown. It is cut at 8,000 bytes, unless it came from a (max) value."""
    limit = 4000 if type_.is_unicode else 8000
    if not text.type.length or text.type.length > limit:
        return Value(sql, types.varying(type_, None))
    return Value(f"left({sql}, {limit})", types.varying(type_, limit))


def _length(call: FunctionCall, index: int) -> Value:
    """Return a length that fails if it is negative. The engines would count it from the other end."""
    length = call.integer(index)
    if isinstance(length.constant, int) and length.constant >= 0:
        return length
    failure = call.dialect.fail(f"Invalid length passed to {call.name}", "{0}")
    template = f"CASE WHEN {{0}} < 0 THEN CAST({failure} AS integer) ELSE {{0}} END"
    return Value(call.context.once(length, template.format), types.INT)


@function("LEN", 1)
def _len(call: FunctionCall) -> Value:
    return call.result(f"length(rtrim({_units(call, call.text(0))}, ' '))", types.INT)


@function("DATALENGTH", 1)
def _data_length(call: FunctionCall) -> Value:
    value = call.value(0)
    if value.family is Family.BINARY:
        return call.result(f"octet_length({value})", types.INT)
    if value.family not in (Family.TEXT, Family.UNKNOWN):
        if value.family is Family.DECIMAL:  # It takes only as many bytes as its value needs.
            raise refusal(f"DATALENGTH of {value.type}")
        return call.result(
            f"CASE WHEN {value} IS NOT NULL THEN {types.storage_size(value.type)} END", types.INT
        )
    if value.type.is_unicode:
        return call.result(f"length({_units(call, value)}) * 2", types.INT)
    return call.result(f"length({in_bytes(call.context, value)})", types.INT)


@function("UPPER LOWER", 1)
def _change_case(call: FunctionCall) -> Value:
    dialect, text = call.dialect, recasable(call.context, call.text(0), call.name)
    if text.type.is_unicode or not dialect.code_page.is_western:
        text = call.context.without(text, _CASE_IN_DOUBT + _RECENT_CASE[call.name], f"{call.name} of")
    # ICU would end a word with another sigma.
    swaps = {"Σ": "\u03c3"} if call.name == "LOWER" else _CASELESS
    hidden = dialect.rewrite(text.sql, [Rewrite("replace", *swap) for swap in swaps.items()])
    changed = f"{call.name}({dialect.cased.format(hidden)})"
    shown = [Rewrite("replace", new, old) for old, new in swaps.items() if call.name == "UPPER"]
    return _part_of(text, dialect.uncollated.format(dialect.rewrite(changed, shown)))


@function("LTRIM RTRIM", 1)
def _trim(call: FunctionCall) -> Value:
    text = call.text(0)
    return _part_of(text, f"{call.name}({text}, ' ')")


@function("LEFT RIGHT", 2)
def _end(call: FunctionCall) -> Value:
    text, length = _countable(call, 0), _length(call, 1)
    return _part_of(text, f"{call.name}({text}, {length})", _if_written(call, 1, length))


@function("SUBSTRING", 3)
def _substring(call: FunctionCall) -> Value:
    text, start, length = _countable(call, 0), call.integer(1), _length(call, 2)
    if isinstance(start.constant, int) and start.constant > 0:
        return _part_of(text, f"substr({text}, {start}, {length})", _if_written(call, 2, length))

    def cut(first: Value) -> str:
        """Cut the text. Places before the first character count towards the length."""
        last = Value(f"({first} + {length} - 1)", types.INT)
        return f"substr(left({text}, {_not_negative(call, last)}), greatest({first}, 1))"

    return _part_of(text, call.context.once(start, cut, text, length), _if_written(call, 2, length))


def _not_negative(call: FunctionCall, number: Value) -> str:
    """Return 0 for a negative number. The engines' `greatest` would pass over NULL."""
    return call.context.once(number, "CASE WHEN {0} < 0 THEN 0 ELSE {0} END".format)


@function("CHARINDEX", 2, 3)
def _find(call: FunctionCall) -> Value:
    sought, text = without_accents(call.context, call.text(0), call.text(1))
    text = searchable(call.context, text, sought)
    if len(call.arguments) == 2:
        return call.result(patterns.find(call.context, sought, text), types.INT)
    text = patterns.searched(call.context, text, alphabet_of(call.context, sought, text), sought)

    def after(skipped: Value) -> str:
        place = patterns.find(call.context, sought, _part_of(text, f"substr({text}, {skipped} + 1)"))
        return f"CASE WHEN {place} = 0 THEN 0 ELSE {place} + {skipped} END"

    skipped = _not_negative(call, Value(f"({call.integer(2)} - 1)", types.INT))
    return call.result(call.context.once(Value(skipped, types.INT), after, sought, text), types.INT)


@function("PATINDEX", 2)
def _find_pattern(call: FunctionCall) -> Value:
    pattern, text = without_accents(call.context, call.text(0), call.text(1))
    if not isinstance(pattern.constant, str):
        if call.context.catalog.is_connected:
            raise refusal("PATINDEX with a pattern that is computed in the query")
        pattern = call.context.literal("")
    text = searchable(call.context, text, pattern, is_pattern=True)
    return call.result(patterns.find_pattern(call.context, pattern, text), types.INT)


@function("STR", 1, 3)
def _str(call: FunctionCall) -> Value:
    width = call.written_integer(1) if len(call.arguments) > 1 else 10
    places = call.written_integer(2) if len(call.arguments) > 2 else 0
    if not (0 < width <= 38 and places >= 0):
        raise refusal("STR that is wider than 38")
    value = convert(call.context, call.value(0), types.FLOAT)
    sql = call.context.once(value, lambda each: _right_aligned(call, each, width, places))
    return Value(sql, replace(types.VARCHAR, length=width))


def _right_aligned(call: FunctionCall, value: Value, width: int, places: int) -> str:
    digits = number_text.float_digits(call.context, f"abs({value})")
    # Decimal places give way to whole digits, and then the whole number to stars.
    rooms = {kept: width - kept - 1 if kept else width for kept in range(min(places, 16, width), -1, -1)}
    forms = "".join(
        f"WHEN {value} < 1e{room} AND {value} {f'> -1e{room - 1}' if room > 1 else '>= 0'} "
        f"THEN {number_text.fixed(digits, kept)} "
        for kept, room in rooms.items()
        if room > 0
    )
    sign = f"CASE WHEN {value} < 0 THEN '-' ELSE '' END"
    text = f"{sign} || CASE {forms}WHEN {value} IS NOT NULL THEN '{'*' * width}*' END"
    fit = [Rewrite("regexp_replace", f"^.{{{width}}}.+$", "*" * width)]
    return f"lpad({call.dialect.rewrite(text, fit)}, {width}, ' ')"


@function("QUOTENAME", 1, 2)
def _quote_name(call: FunctionCall) -> Value:
    name, mark = call.text(0), call.text(1).constant if len(call.arguments) == 2 else "["
    if mark not in ("[", "]", "'", '"'):
        raise refusal("QUOTENAME with anything but a bracket or quote as its delimiter")
    opening, closing = map(call.dialect.string, "[]" if mark in ("[", "]") else f"{mark}{mark}")
    quoted = f"{opening} || replace({name}, {closing}, {closing} || {closing}) || {closing}"
    return Value(f"CASE WHEN length({name}) <= 128 THEN {quoted} END", replace(types.NVARCHAR, length=258))


@function("REPLACE", 3)
def _replace(call: FunctionCall) -> Value:
    text, old, new = (call.text(index) for index in range(3))
    if text.type.is_padded:  # As before SQL Server 2008.
        text = _part_of(text, f"rtrim({text.unpadded or text}, ' ')")
    text, old, _ = with_no_accents(call.context, text, old, new)
    text = searchable(call.context, text, old)
    type_ = types.varying(types.common_type([text.type, old.type, new.type]), None)
    alphabet = alphabet_of(call.context, text, old, new)
    text, new = (patterns.searched(call.context, each, alphabet, old) for each in (text, new))
    result = _grown(patterns.replaced(call.context, text, old, new), text, type_)
    # Without this, each of a nest of REPLACEs would repeat all that is inside it.
    return replace(result, lacks=patterns.ruled_out(text) & patterns.ruled_out(new))


@function("STUFF", 4)
def _stuff(call: FunctionCall) -> Value:
    text, start, length, new = _countable(call, 0), call.integer(1), call.integer(2), call.text(3)
    joined = f"left({text}, {start} - 1) || COALESCE({new}, '') || substr({text}, {start} + {length})"
    is_valid = f"{start} BETWEEN 1 AND length({text}) AND {length} >= 0"
    return Value(
        f"CASE WHEN {is_valid} THEN {joined} END",
        types.varying(types.common_type([text.type, new.type]), None),
    )


@function("REPLICATE", 2)
def _replicate(call: FunctionCall) -> Value:
    return _repeat(call.text(0), call.integer(1))


@function("SPACE", 1)
def _space(call: FunctionCall) -> Value:
    return _repeat(call.context.literal(" "), call.integer(0))


def _repeat(text: Value, count: Value) -> Value:
    times = f"least({count}, 8000)" if text.type.length else count.sql
    return _grown(f"CASE WHEN {count} >= 0 THEN repeat({text}, {times}) END", text, text.type)


@function("REVERSE", 1)
def _reverse(call: FunctionCall) -> Value:
    text = _countable(call, 0)
    return _part_of(text, f"reverse({text})")


@function("CHAR NCHAR", 1)
def _character(call: FunctionCall) -> Value:
    code, type_ = (
        call.integer(0),
        replace(types.NVARCHAR if call.name == "NCHAR" else types.VARCHAR, length=1),
    )
    if code.constant == 0:
        raise refusal(f"{call.name}(0)")
    page = call.dialect.code_page
    if isinstance(code.constant, int) and 0 < code.constant < (0xD800 if call.name == "NCHAR" else 128):
        return call.context.literal(chr(code.constant), type_)
    if call.name == "NCHAR":
        return Value(f"CASE WHEN {code} BETWEEN 0 AND 65535 THEN chr({code}) END", type_)
    if isinstance(code.constant, int) and 0 < code.constant < 256:
        byte = _one_byte(call, call.context.literal(chr(code.constant), type_))
        return call.context.literal(rewritten(str(byte.constant), [page.decoding]), type_)
    character = call.dialect.rewrite(_one_byte(call, Value(f"chr({code})", type_)).sql, [page.decoding])
    return Value(f"CASE WHEN {code} BETWEEN 0 AND 255 THEN {character} END", type_)


def _one_byte(call: FunctionCall, character: Value) -> Value:
    pattern = None if call.dialect.code_page.is_single_byte else r"[^\001-\177]"
    return call.context.without(character, pattern, f"{call.name}, in a code page of several bytes, for")


@function("ASCII UNICODE", 1)
def _code(call: FunctionCall) -> Value:
    text = call.text(0)
    first = Value(f"NULLIF(left({text}, 1), '')", text.type)
    if call.name == "UNICODE":
        return call.result(f"ascii({countable(call.context, first)})", types.INT)
    first = _one_byte(call, in_code_page(call.context, first))
    byte = call.dialect.rewrite(first.sql, [call.dialect.code_page.encoding])
    return call.result(f"ascii({byte})", types.INT)


@function("CONCAT", 2, 254)
def _concatenate(call: FunctionCall) -> Value:
    texts = (as_text(call.context, value) for value in call.values())
    filled = (Value(f"COALESCE({text}, '')", text.type) for text in texts)
    return reduce(lambda left, right: calculate(call.context, left, "+", right), filled)
