"""Works out variables, arguments and tests here, where asking the engine would cost a round trip.

It gives an answer only where that is certain. Errors, rounding and collation are left to the engine.
"""

from __future__ import annotations

import datetime as dt
import operator
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from sqlglot import exp

from airflow_provider_dts.tsql import types
from airflow_provider_dts.tsql.render.context import IDENTITIES, Context
from airflow_provider_dts.tsql.render.functions.general import type_named_by
from airflow_provider_dts.tsql.types import DATES, EXACT_NUMBERS, Family, SqlType

PENDING: Any = object()
"""Stands for a value that the engine has yet to give."""
_COUNTERS = {"@@fetch_status": "fetch_status", "@@rowcount": "row_count", "@@error": "error"}

_RANGES = {
    "tinyint": range(256),
    "smallint": range(-(2**15), 2**15),
    "int": range(-(2**31), 2**31),
    "bigint": range(-(2**63), 2**63),
}
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
    exp.Div: operator.floordiv,
    exp.Mod: operator.mod,
}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
}
# By name and by how many numbers follow the text.
_TEXT_FUNCTIONS: dict[tuple[str, int], Callable[..., str | int]] = {
    ("LEN", 0): lambda text: len(text.rstrip(" ")),
    ("LTRIM", 0): lambda text: text.lstrip(" "),
    ("RTRIM", 0): lambda text: text.rstrip(" "),
    ("LEFT", 1): lambda text, size: text[:size],
    ("RIGHT", 1): lambda text, size: text[max(len(text) - size, 0) :],
    ("SUBSTRING", 2): lambda text, start, size: text[max(start - 1, 0) : max(start - 1 + size, 0)],
}
_KEPT_EXACTLY = {*EXACT_NUMBERS, *DATES, Family.TEXT, Family.BIT, Family.FLOAT, Family.GUID}
_AMOUNT = types.decimal(20, 8)
"""Sums of numbers that this holds are exact, whatever their own types."""
_SHORT_TEXT, _SHORT_UNICODE = types.varying(types.VARCHAR, 8000), types.varying(types.NVARCHAR, 4000)

_Typed = tuple[Any, SqlType]
"""Of a computed value's type, only the family, the range and whether it is `(max)` are exact."""


class NotPlainError(Exception):
    """Only the engine can give this value, or its error."""


class PendingError(NotPlainError):
    """It needs a value that is `PENDING`."""


class PlainValues:
    def __init__(
        self, declared: Mapping[str, SqlType], variables: Mapping[str, object], context: Context
    ) -> None:
        self._declared, self._variables = declared, variables
        self._session, self._code_page = context.session, context.dialect.code_page

    def holds(self, node: exp.Expr) -> bool | None:
        """Return a condition's truth. Both sides of AND and OR are worked out, as either might fail."""
        if compare := _COMPARISONS.get(type(node)):
            return self._compared(compare, self._value(node.this), self._value(node.expression))
        match node:
            case exp.Paren():
                return self.holds(node.this)
            case exp.Not():
                return None if (truth := self.holds(node.this)) is None else not truth
            case exp.Is(expression=exp.Null()) if not node.args.get("negate"):
                return self._value(node.this)[0] is None
            case exp.And() | exp.Or():
                truths = [self.holds(term) for term in node.flatten(unnest=False)]
                decisive = isinstance(node, exp.Or)
                return decisive if decisive in truths else None if None in truths else not decisive
        raise NotPlainError

    def computed(self, node: exp.Expr, target: SqlType) -> Any:
        """Return what a variable of this type holds once it is set to the expression."""
        return self.converted(*self._value(node), target)

    def stored(self, constant: exp.Expr, target: SqlType) -> Any:
        """Return what a column of this type holds of a constant. Unlike a variable, it cuts no text."""
        require_plain(isinstance(constant, exp.Literal | exp.National | exp.Null | exp.Neg))
        value, source = self._value(constant)
        require_plain(not (isinstance(value, str) and target.length and len(value) > target.length))
        return self.converted(value, source, target)

    def converted(self, value: Any, source: SqlType | None, target: SqlType) -> Any:
        """Return a value as CAST gives it."""
        if value is PENDING:
            raise PendingError
        if not source or target.family not in _KEPT_EXACTLY:
            raise NotPlainError
        families = source.family, target.family
        if value is None:
            require_plain(source.family in (Family.NULL, target.family) or set(families) <= EXACT_NUMBERS)
            return None
        if source == target:
            return value
        if source.family in EXACT_NUMBERS and target.family in EXACT_NUMBERS:
            return _exactly(value, target)
        if families == (Family.TEXT, Family.TEXT):
            require_plain(value.isascii() or source.is_in_code_page or not target.is_in_code_page)
            self._require_countable(value)
            return value[: target.length].ljust(target.length or 0 if target.is_padded else 0)
        if families == (Family.INTEGER, Family.TEXT) and len(str(value)) <= (target.length or 20):
            return self.converted(str(value), _SHORT_TEXT, target)
        if families == (Family.INTEGER, Family.BIT):
            return bool(value)
        require_plain((source.name, target.name) == ("smalldatetime", "datetime"))
        return value

    def type_of(self, variable: str) -> SqlType:
        require_plain(variable in self._declared)
        return self._declared[variable]

    def _compared(self, compare: Callable[[Any, Any], bool], one: _Typed, other: _Typed) -> bool | None:
        (left, left_type), (right, right_type) = one, other
        families = {left_type.family, right_type.family}
        if families == {Family.TEXT}:
            require_plain(compare in (operator.eq, operator.ne) and self._code_page.is_western)
            require_plain(all(each.isascii() for each in (left, right) if each))
            left, right = (each and each.rstrip(" ").lower() for each in (left, right))
        elif not (families <= EXACT_NUMBERS or families <= {Family.BIT, Family.INTEGER}):
            require_plain(left_type == right_type and families <= DATES)
        if left is None or right is None:
            require_plain(self._session.ansi_nulls)
            return None
        return compare(left, right)

    def _value(self, node: exp.Expr) -> _Typed:
        kind, this = type(node), node.this
        if kind is exp.Anonymous and isinstance(this, str):
            typed = self._call(this.upper(), node.expressions)
            if typed[0] is PENDING:
                raise PendingError
            return typed
        if kind in _ARITHMETIC:
            return self._calculated(kind, self._value(this), self._value(node.expression))
        match node:
            case exp.Literal(is_string=False) if this.isdecimal() and len(this) <= 10:
                return _exactly(int(this), types.INT), types.INT
            case exp.Literal(is_string=False) if this.replace(".", "").isdecimal() and len(this) <= 12:
                return _exactly(Decimal(this), _AMOUNT), _AMOUNT
            case exp.Literal(is_string=True) if this.isascii() and len(this) <= 4000:
                return this, _SHORT_TEXT
            case exp.National() if len(this) <= 4000:
                return this, _SHORT_UNICODE
            case exp.Neg(this=exp.Literal(is_string=False)):
                number, type_ = self._value(this)
                return 0 - number, type_
            case exp.Paren():
                return self._value(this)
            case exp.Null():
                return None, types.NULL
        raise NotPlainError

    def _calculated(self, kind: type, one: _Typed, other: _Typed) -> _Typed:
        (left, left_type), (right, right_type) = one, other
        families, is_null = {left_type.family, right_type.family}, left is None or right is None
        if families == {Family.TEXT} and kind is exp.Add and not (is_null and self._session.joins_nulls):
            type_ = _SHORT_UNICODE if left_type.is_unicode or right_type.is_unicode else _SHORT_TEXT
            if not (left_type.length and right_type.length):
                type_ = types.varying(type_, None)
            if is_null:
                return None, type_
            self._require_countable(text := left + right)
            require_plain(len(text) <= (type_.length or len(text)))
            return text, type_
        require_plain(not is_null)
        if families == {Family.INTEGER}:
            require_plain(kind not in (exp.Div, exp.Mod) or (left >= 0 and right > 0))  # Python rounds down.
            type_ = left_type if left_type.whole_digits >= right_type.whole_digits else right_type
        else:
            require_plain(families <= EXACT_NUMBERS and kind in (exp.Add, exp.Sub))
            for each in (left_type, right_type):
                require_plain(each.whole_digits <= 19 and each.scale <= 8 and each.name != "smallmoney")
            left, right, type_ = _exactly(left, _AMOUNT), _exactly(right, _AMOUNT), _AMOUNT
        return _exactly(_ARITHMETIC[kind](left, right), type_), type_

    def _call(self, name: str, arguments: Sequence[exp.Expr]) -> _Typed:
        if (variable := name.lower()) in self._declared:
            return self._variables.get(variable), self._declared[variable]
        if variable in _COUNTERS:
            require_plain((count := getattr(self._session, _COUNTERS[variable])) is not None)
            return count, types.INT
        match name, arguments:
            case _, [] if name in IDENTITIES:
                require_plain(name in self._session.identities)
                return self._session.identities[name], types.decimal(38, 0)
            case ("CAST", [value, written]) | ("CONVERT", [written, value]):
                type_ = type_named_by(written)
                return self.computed(value, type_), type_
            case "ISNULL", [exp.Anonymous() as value, fallback] if value.name.lower() in self._declared:
                found, type_ = self._value(value)
                other = self.computed(fallback, type_)
                return other if found is None else found, type_
            case "DATEADD", [exp.Column() as unit, count, value] if unit.name.lower() in ("day", "dd", "d"):
                (moment, type_), days = self._value(value), self._count(count, least=-9999)
                require_plain(type_ in (types.DATETIME, types.DATE) and moment)
                require_plain(days <= 9999 and 1800 < moment.year < 9000)
                return moment + dt.timedelta(days), type_
            case _, [value, *counts] if function := _TEXT_FUNCTIONS.get((name, len(counts))):
                (text, type_), numbers = self._value(value), list(map(self._count, counts))
                require_plain(type_.family is Family.TEXT and text is not None)
                self._require_countable(text)
                return function(text, *numbers), types.INT if name == "LEN" else _unpadded(type_)
        raise NotPlainError

    def _count(self, node: exp.Expr, least: int = 0) -> int:
        count: int | None = self.computed(node, types.INT)
        if count is None or not least <= count < 2**30:
            raise NotPlainError
        return count

    def _require_countable(self, text: str) -> None:
        """Require that SQL Server counts the text's characters as Python does."""
        require_plain(text.isascii() or not (self._code_page.double_bytes or max(text) > "\ud7ff"))


def require_plain(condition: object) -> None:
    """Raise `NotPlainError` unless the condition holds."""
    if not condition:
        raise NotPlainError


def _unpadded(type_: SqlType) -> SqlType:
    return types.varying(type_, type_.length) if type_.is_padded else type_


def _exactly(number: int | Decimal, type_: SqlType) -> int | Decimal:
    """Return a number in a type that holds it without rounding."""
    if type_.family is Family.INTEGER:
        require_plain((whole := int(number)) == number and whole in _RANGES[type_.name])
        return whole
    # Money's first digit is not a full one, and Python computes with 28.
    digits = min(type_.whole_digits - (type_.family is Family.MONEY), _AMOUNT.whole_digits)
    require_plain(type_.precision and type_.scale <= _AMOUNT.scale and abs(number) < 10**digits)
    require_plain((amount := round(Decimal(number), type_.scale)) == number)
    return amount + 0  # There is no negative zero.
