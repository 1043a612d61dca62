"""`s = s & line`, in time that does not depend on the length of `s`.

CPython extends a string where it is, if one local variable alone holds it. So the right side gives a
`Growing` in place of a long string, and the left side lets go of its old value before that is joined.
"""

from __future__ import annotations

import sys
from typing import Any

from airflow_provider_dts.vbscript.runtime.arrays import Array
from airflow_provider_dts.vbscript.runtime.calls import put_item, put_member
from airflow_provider_dts.vbscript.runtime.coercion import value_of
from airflow_provider_dts.vbscript.runtime.limits import ACTIVE, reserve, tracked
from airflow_provider_dts.vbscript.runtime.operators import add, concat
from airflow_provider_dts.vbscript.runtime.values import EMPTY, NUMBERS, Arguments, Object, Variant

LONG_TEXT = 4096


class Growing:
    """A long text and what is to follow it. It can be joined once."""

    __slots__ = ("tail", "text")

    def __init__(self, text: str) -> None:
        self.text, self.tail = text, ""

    def followed_by(self, more: str) -> Growing:
        self.tail += more
        reserve(len(self.text) + len(self.tail))
        return self

    def joined(self) -> str:
        return self.store_in([""], 0)

    def store_in(self, holder: Any, key: str | int) -> str:
        """Put the whole text in `holder[key]`, and return it."""
        text, self.text, already = self.text, "", 0
        meter = ACTIVE.get()
        # This function holds it, as do getrefcount's argument and perhaps the holder and the meter.
        if meter and sys.getrefcount(text) <= 2 + (holder[key] is text) + meter.holds(text):
            already = len(text)
            meter.release(text)
        # These three lines call nothing, so neither a stop nor another thread finds the place empty.
        holder[key] = ""
        text += self.tail
        holder[key] = text
        return tracked(text, already)


def ampersand(first: Variant, *parts: Variant) -> Variant:
    """Return what `&` does, but a `Growing` if the first part is long."""
    if type(first := _started(first)) is Growing:
        return first.followed_by(concat(*parts) or "")
    return concat(first, *parts)


def plus(left: Variant, right: Variant) -> Variant:
    """Return what `+` does, but a `Growing` if it adds text to a long one."""
    if type(left) in NUMBERS or type(left := _started(left)) is not Growing:
        return add(left, right)
    if type(right := value_of(right)) is str or right is EMPTY:
        return left.followed_by(concat(right) or "")
    return add(left.joined(), right)


def _started(value: Variant) -> Variant:
    value = value_of(value)
    return Growing(value) if type(value) is str and len(value) > LONG_TEXT else value


def put(growing: Growing, owner: Variant, name: str, args: Arguments) -> None:
    """Assign to `owner.name(args)`, or with no name to `owner(args)`."""
    if isinstance(owner, Object):
        owner.vb_append(name, args, growing)
    elif name:
        put_member(growing.joined(), owner, name, args)
    elif type(owner) is Array and not owner.element:
        growing.store_in(owner.items, owner.offset(args))
    else:
        put_item(growing.joined(), owner, args)
