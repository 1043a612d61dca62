"""CAST and CONVERT, and the conversions that SQL Server makes unasked."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from airflow_provider_dts.tsql import types
from airflow_provider_dts.tsql.collation.rewrites import Rewrite
from airflow_provider_dts.tsql.collation.unicode_classes import SURROGATE_PAIR
from airflow_provider_dts.tsql.problems import OUTSIDE_CODE_PAGE, InvalidSqlError, refusal
from airflow_provider_dts.tsql.render import date_text, dates, number_text
from airflow_provider_dts.tsql.render.context import Context, LateRefusal, Value
from airflow_provider_dts.tsql.render.ranges import within_range
from airflow_provider_dts.tsql.types import DATES, NUMBERS, Family, SqlType


def convert(context: Context, value: Value, target: SqlType, style: int | None = None) -> Value:
    """Convert to the target's kind, range and scale. Only `cast` and `assign` change a length."""
    source = value.type
    if source == target or Family.UNKNOWN in (source.family, target.family):
        return _retyped(value, target) if source == target else Value(value.sql, target)
    if source.family is Family.NULL:
        return context.literal(None, target)
    if source.family is target.family and source.family in (Family.TEXT, Family.BINARY):
        if target.is_in_code_page and not source.is_in_code_page:
            value = in_code_page(context, value)
        return _retyped(value, target)
    return Value(context.once(value, lambda each: _converted(context, each, target, style)), target)


def _converted(context: Context, value: Value, target: SqlType, style: int | None) -> str:
    sql, is_text = None, value.family is Family.TEXT
    if target == types.VARIANT:
        sql = value.sql if is_text else None
    elif target.family is Family.TEXT:
        sql = _to_text(context, value, style)
    elif target.family in NUMBERS:
        sql = _to_number(context, value, target)
    elif target.family in DATES:
        sql = dates.to_date(context, value, target, style)
    elif target.family is Family.BIT:
        sql = _to_bit(context, value)
    elif target.family is Family.BINARY and value.family is Family.INTEGER:
        sql = number_text.to_bytes(context, value, target)
    elif target.family in (Family.GUID, Family.FOREIGN) and is_text:
        sql = context.dialect.cast(f"rtrim({value}, ' ')", target)
    if sql is None:
        raise refusal(f"Converting {value.type} to {target}")
    return sql


def cast(context: Context, value: Value, target: SqlType, style: int | None = None) -> Value:
    """Convert explicitly, or into a variable. Text that is too long is cut."""
    if value.type == types.VARIANT and target != types.VARIANT:
        value = Value(value.sql, types.NVARCHAR)
    if value.family is target.family is Family.TEXT:
        target = replace(target, collation=value.type.collation)
    result = convert(context, value, target, style)
    if target.family not in (Family.TEXT, Family.BINARY) or not target.length:
        return result
    if target.family is Family.BINARY:
        if value.family is Family.INTEGER:
            return result
        if _may_exceed(value, target):
            raise refusal(f"Cutting {value.type} to {target}")
        return _pad(context, result, value.type)
    if value.family in (*NUMBERS, Family.GUID):
        starred = value.type.name in ("tinyint", "smallint", "int") and not target.is_unicode

        def fitted(text: Value) -> str:
            overflow = "'*'" if starred else context.dialect.fail(f"Too long for {target}", text.sql)
            return f"CASE WHEN length({text}) > {target.length} THEN {overflow} ELSE {text} END"

        result = Value(context.once(result, fitted), target)
    elif _may_exceed(value, target) or (value.type != target and _counts_bytes(context, target)):
        result = Value(_cut(context, result, target.length), target)
    return _pad(context, result, value.type)


def assign(context: Context, value: Value, target: SqlType) -> Value:
    """Convert into a column, which rejects text that is too long unless only blanks are lost."""
    if value.family in DATES and target.family in NUMBERS:
        raise InvalidSqlError(f"A {value.type} is not converted to {target} unasked. Use CONVERT.")
    if value.type == types.VARIANT and target.family not in (Family.FOREIGN, Family.UNKNOWN):
        raise InvalidSqlError(f"A sql_variant is not converted to {target} unasked. Use CONVERT.")
    if target.family is Family.TEXT and value.family not in (Family.TEXT, Family.UNKNOWN):
        return cast(context, value, target)
    result = convert(context, value, target)
    if (length := target.length) and value.type != target and _counts_bytes(context, target):

        def fitted(text: Value) -> str:
            failure = context.dialect.fail(f"Value too long for type {target}", text.sql)
            return _within_bytes(context, text, length, failure)

        result = Value(context.once(result, fitted), target)
    elif target.family is Family.TEXT and target.length and _may_exceed(value, target):
        trimmed = f"left({{0}}, CAST(greatest({target.length}, length(rtrim({{0}}, ' '))) AS integer))"
        result = Value(context.once(result, trimmed.format), target)
    return _pad(context, result, value.type)


def unify(context: Context, values: list[Value]) -> list[Value]:
    """Convert the branches of a CASE, or the like, to their common type."""
    has_decimal = any(value.family is Family.DECIMAL for value in values)
    common = types.common_type(value.type_beside_decimal if has_decimal else value.type for value in values)
    if common.is_padded and not all(value.type.is_padded or value.type == types.NULL for value in values):
        common = types.varying(common, common.length)
    if common.is_padded:
        return [_pad(context, convert(context, value, common), value.type) for value in values]
    return [convert(context, value, common) for value in values]


def as_text(context: Context, value: Value) -> Value:
    if value.family is Family.TEXT:
        return value
    return convert(
        context, value, replace(types.VARCHAR, length=41 if value.family is not Family.UNKNOWN else None)
    )


def in_code_page(context: Context, text: Value) -> Value:
    """Refuse text beyond the code page, for which SQL Server would put a question mark or the like."""
    return context.without(text, context.dialect.code_page.beyond, OUTSIDE_CODE_PAGE)


def countable(context: Context, text: Value) -> Value:
    """Ready text to be cut by position. SQL Server counts an emoji as two, and may keep half of it."""
    return context.without(text, SURROGATE_PAIR if text.type.is_unicode else None, "Cutting the text")


def in_bytes(context: Context, text: Value) -> str:
    """Return text with a character for each byte that a varchar of it takes."""
    doubled = [Rewrite("regexp_replace", context.dialect.code_page.wide, "..")]
    return context.dialect.rewrite(text.sql, doubled * _counts_bytes(context, text.type))


def _counts_bytes(context: Context, type_: SqlType) -> bool:
    return type_.is_in_code_page and bool(context.dialect.code_page.double_bytes)


def _cut(context: Context, text: Value, length: int) -> str:
    if not _counts_bytes(context, text.type):
        return f"left({countable(context, text)}, {length})"

    construct = "Cutting the double-byte text"
    context.late_refusals.append(LateRefusal(construct, text))

    def cut(whole: Value) -> str:
        failure = context.dialect.refuse(construct, whole.sql)
        return _within_bytes(context, Value(f"left({whole}, {length})", whole.type), length, failure)

    return context.once(text, cut)


def _within_bytes(context: Context, text: Value, length: int, failure: str) -> str:
    """Return double-byte text without the blanks past this many bytes. Any other excess is the failure."""
    core = Value(f"rtrim({text}, ' ')", text.type)
    size = f"length({in_bytes(context, core)})"
    kept = f"left({text}, CAST({length} - {size} + length({core}) AS integer))"
    return f"CASE WHEN {size} > {length} THEN {failure} ELSE {kept} END"


def padded(context: Context, text: Value) -> str:
    """Return the text with blanks up to its type's length."""
    missing = f"{text.type.length} - length({in_bytes(context, text)})"
    return f"({text} || repeat(' ', CAST(greatest({missing}, 0) AS integer)))"


def _retyped(value: Value, target: SqlType) -> Value:
    return replace(value, type=target, column=None, is_written_integer=False)


def _may_exceed(value: Value, target: SqlType) -> bool:
    if value.family in (Family.NULL, Family.UNKNOWN):
        return False
    return not value.type.length or value.type.length > (target.length or 0)


def _pad(context: Context, value: Value, source: SqlType) -> Value:
    target = value.type
    if source == target or not target.length:
        return value
    if target.is_padded:
        return Value(context.once(value, partial(padded, context)), target)
    if target.name == "binary":
        zeros = f"repeat('00', CAST(greatest({target.length} - octet_length({value}), 0) AS integer))"
        return Value(f"({value} || {context.dialect.from_hex.format(zeros)})", target)
    return value


def _to_number(context: Context, value: Value, target: SqlType) -> str | None:
    dialect, sql = context.dialect, value.sql
    if value.family is Family.TEXT:
        sql = number_text.checked(context, sql, target)
    elif value.family is Family.BIT:
        sql = f"CAST({sql} AS integer)"
    elif value.family is Family.DATETIME:
        sql = dates.to_days(value)
        sql = f"floor({sql} + 0.5)" if target.family is Family.INTEGER else sql
    elif value.family is Family.BINARY and target.family is Family.INTEGER:
        sql = number_text.from_bytes(context, value, target)
    elif value.family not in NUMBERS:
        return None
    elif target.family is Family.INTEGER and value.family is not Family.INTEGER:
        sql = f"{'round' if value.family is Family.MONEY else 'trunc'}({sql})"
    elif value.family is Family.FLOAT and target.family is not Family.FLOAT:
        sql = number_text.float_digits(context, sql)
    sql = dialect.cast(sql, target)
    is_safe = target.family is Family.FLOAT and value.family is not Family.TEXT
    return sql if is_safe else within_range(context, sql, target).sql


def _to_bit(context: Context, value: Value) -> str | None:
    if value.family in NUMBERS:
        return f"({value} <> 0)"
    if value.family is not Family.TEXT:
        return None
    words = f"replace(replace(lower({value}), 'true', '1'), 'false', '0')"
    number = _to_number(context, Value(words, value.type), types.BIGINT)
    return f"({number} <> 0)"


def _to_text(context: Context, value: Value, style: int | None) -> str | None:
    if value.family in (*NUMBERS, Family.BIT):
        return number_text.to_text(context, value, style)
    if value.family in DATES:
        return date_text.to_text(context, value, style)
    return f"upper(CAST({value} AS text))" if value.family is Family.GUID else None
