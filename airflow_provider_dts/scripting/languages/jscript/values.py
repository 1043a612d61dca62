"""Values on their way between the host's variants and JScript, as JSON.

Text, numbers, Booleans and null pass as they are. Anything else is a list that starts with its kind.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count
from typing import Any

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.vbscript import EMPTY, NOTHING, ScriptError, Variant, from_python, to_python
from airflow_provider_dts.vbscript.runtime.arrays import Array
from airflow_provider_dts.vbscript.runtime.region import REGION, local_time
from airflow_provider_dts.vbscript.runtime.values import Arguments, Date, Object, References

_EPOCH = datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)
_TYPE_MISMATCH = 13


class LentObject(Object):
    """A script's own object, while a Dictionary or a global holds it."""

    def __init__(self, owner: Values, index: int) -> None:
        self.owner, self.index = owner, index

    def vb_get(self, name: str, args: Arguments, references: References = None) -> Variant:
        if name or args or not self.owner.text_of:
            raise _foreign()
        return self.owner.text_of(self.index)

    def vb_type_name(self) -> str:
        return "JScriptTypeInfo"


class Values:
    """Converts one script's values, and holds the objects that it refers to.

    :param text_of: gives the text of a `LentObject`.
    :param fixed: the collections in which a name always gives the same item, so that the script may keep it.
    """

    def __init__(self, text_of: Callable[[int], Variant], fixed: Collection[object]) -> None:
        self.text_of: Callable[[int], Variant] | None = text_of
        self.objects: dict[int, Object] = {}
        self._handles: dict[int, int] = {}
        """By the hash that each object had when the script got it. An XML node's changes as it moves."""
        self._hashes: dict[int, int] = {}
        self._numbers = count()
        self._fixed = set(map(id, fixed))

    def release(self, handle: int) -> None:
        del self.objects[handle]
        if self._handles.get(key := self._hashes.pop(handle)) == handle:
            del self._handles[key]

    def close(self) -> None:
        self.text_of = None
        self.objects.clear()
        self._handles.clear()

    def to_script(self, value: Variant) -> Any:
        if value is None or type(value) in (str, int, bool):
            return value
        if value is NOTHING or value is EMPTY:
            return None if value is NOTHING else ["empty"]
        if isinstance(value, LentObject):
            if value.owner is not self:
                raise _foreign()
            return ["lent", value.index]
        if isinstance(value, Object):
            return ["object", self._handle_of(value), id(value) in self._fixed]
        if isinstance(value, Array):
            bounds = [[span.start, span.stop] for span in value.ranges]
            return ["array", list(map(self.to_script, value.items)), bounds]
        if isinstance(value, bytes):
            return ["bytes", value.hex()]
        plain = to_python(value)
        if isinstance(value, Date):
            return ["date", instant_of(wall_milliseconds(plain.replace(tzinfo=None))), plain.isoformat()]
        if isinstance(plain, Decimal):  # Only arithmetic may round one that a double cannot hold.
            return float(plain) if Decimal(repr(float(plain))) == plain else ["decimal", f"{plain:f}"]
        if plain is None or math.isfinite(plain):
            return plain
        return ["number", str(plain).replace("inf", "Infinity")]

    def to_host(self, wire: Any) -> Variant:
        match wire:
            case str() | None:
                return wire
            case ["object", handle]:
                return self.objects[handle]
            case ["empty"]:
                return EMPTY
            case ["date", _, exact]:
                return from_python(datetime.fromisoformat(exact))
            case ["date", instant]:
                return from_python(local_moment(instant))
            case ["array", items, bounds]:
                ranges = bounds and tuple(range(*each) for each in bounds)
                return Array(list(map(self.to_host, items)), ranges or None)
            case ["lent", index]:
                return LentObject(self, index)
            case [kind, text]:
                readers: dict[str, Any] = {"number": float, "decimal": Decimal, "bytes": bytes.fromhex}
                return readers[kind](text)
        return from_python(wire)

    def _handle_of(self, value: Object) -> int:
        key = hash(value) if isinstance(value, Hashable) else id(value)
        if (handle := self._handles.get(key)) is None or self.objects[handle] != value:
            self._handles[key] = handle = next(self._numbers)
            self.objects[handle], self._hashes[handle] = value, key
        return handle


def _foreign() -> UnsupportedError:
    return UnsupportedError(
        "A JScript object serves only the script that made it. Share text or a Dictionary."
    )


def wall_milliseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def local_moment(instant: int | None) -> datetime:
    """Return what the script's clock shows at so many milliseconds from 1970. None is an invalid date."""
    try:
        return local_time(_EPOCH.replace(tzinfo=UTC) + (instant * _MILLISECOND))  # type: ignore[operator]
    except (TypeError, OverflowError, ValueError):
        raise ScriptError(
            _TYPE_MISMATCH, detail="the Date is invalid, or outside the years 1 to 9999"
        ) from None


def offset_at(instant: int) -> int:
    """Return by how many milliseconds the script's clock is ahead of UTC at an instant."""
    instant = _in_range(instant)
    return wall_milliseconds(local_moment(instant)) - instant


def instant_of(wall: int) -> int:
    """Return the instant at which the script's clock shows this time."""
    moment, zone = _EPOCH + _in_range(wall) * _MILLISECOND, REGION.get().zone
    offset = (moment.replace(tzinfo=zone) if zone else moment.astimezone()).utcoffset() or timedelta()
    return wall - offset // _MILLISECOND


def _in_range(milliseconds: int) -> int:
    """Return the nearest time that Python can move between zones."""
    return max(
        wall_milliseconds(datetime(2, 1, 1)), min(milliseconds, wall_milliseconds(datetime(9999, 1, 1)))
    )
