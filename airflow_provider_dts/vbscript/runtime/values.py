"""The subtypes of a variant.

Null is ``None``, Boolean ``bool``, Long ``int``, Double ``float``, String ``str``, Decimal ``Decimal`` and
Byte() ``bytes``. The others are defined here and in ``arrays``.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, TypeAlias

from airflow_provider_dts.vbscript.errors import fail

Variant: TypeAlias = Annotated[Any, "Variant"]
Arguments: TypeAlias = tuple[Variant, ...]
# Called only if the callee has a ByRef parameter: the variable behind each argument, or None.
References: TypeAlias = Callable[[], Sequence[Any]] | None

LONG_MIN, LONG_MAX = -(2**31), 2**31 - 1


class Empty:
    """The value of a variable that was never assigned."""

    def __repr__(self) -> str:
        return "EMPTY"

    def __reduce__(self) -> str:
        return "EMPTY"

    def __bool__(self) -> bool:
        return False


class Missing:
    """An argument that was left out."""

    def __repr__(self) -> str:
        return "MISSING"


class Byte(int):
    __slots__ = ()


class Integer(int):
    __slots__ = ()


class Single(float):
    __slots__ = ()


class Currency(Decimal):
    __slots__ = ()


class Date(float):
    """Days since 1899-12-30. A date from the host remembers its original, which a double would round."""

    original: datetime | None = None


class Object:
    """What scripts can do with an object. The member named "" is the default one."""

    __slots__ = ()

    def vb_get(self, name: str, args: Arguments, references: References = None) -> Variant:
        raise no_member(self, name)

    def vb_put(self, name: str, args: Arguments, value: Variant, is_set: bool) -> None:
        raise no_member(self, name)

    def vb_append(self, name: str, args: Arguments, growing: Any) -> None:
        """Assign an `appending.Growing`. An object that has the text in a list or dict can spare the copy."""
        self.vb_put(name, args, growing.joined(), False)

    def vb_iterate(self) -> Iterator[Variant]:
        raise fail(451, self.vb_type_name())

    def vb_type_name(self) -> str:
        return type(self).__name__


class Nothing(Object):
    def vb_get(self, name: str, args: Arguments, references: References = None) -> Variant:
        raise fail(424, f"'.{name}' was applied to Nothing") if name else fail(91)

    def vb_put(self, name: str, args: Arguments, value: Variant, is_set: bool) -> None:
        raise fail(424, f"'.{name}' was applied to Nothing") if name else fail(13)

    def __repr__(self) -> str:
        return "NOTHING"

    def __reduce__(self) -> str:
        return "NOTHING"


def no_member(owner: Object, name: str) -> Exception:
    return fail(438, f"{owner.vb_type_name()} has no {repr(name) if name else 'default value'}")


class _Integers(dict[int, Integer]):
    """Looking an Integer up is several times faster than making one."""

    def __missing__(self, number: int) -> Integer:
        self[number] = made = Integer(number)
        return made


EMPTY = Empty()
MISSING = Missing()
NOTHING = Nothing()
INTEGERS = _Integers()

WHOLE = frozenset({int, Integer, Byte})
RANGES: dict[type, tuple[int, int]] = {Integer: (-32768, 32767), int: (LONG_MIN, LONG_MAX)}
NUMBERS = WHOLE | {float, Single, Currency, Decimal}
SCALARS = NUMBERS | {str, bool, Date, Empty, type(None), bytes, Missing}


def narrowest(number: int) -> int | float:
    """Return a whole number as an Integer, a Long or a Double, whichever holds it first."""
    if -32768 <= number <= 32767:
        return INTEGERS[number]
    return number if LONG_MIN <= number <= LONG_MAX else float(number)
