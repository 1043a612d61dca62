"""A script's values as globals hold them, and back."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any, NoReturn

from airflow_provider_dts.runtime.globals import Blank, FetchedValue, ScriptValue
from airflow_provider_dts.scripting.com.subtypes import READERS
from airflow_provider_dts.scripting.connection import ScriptConnection
from airflow_provider_dts.stores.subtypes import Subtype
from airflow_provider_dts.tsql.types import Real
from airflow_provider_dts.vbscript import EMPTY, NOTHING, Variant, from_python, to_python
from airflow_provider_dts.vbscript.library.containers import Dictionary
from airflow_provider_dts.vbscript.runtime.arrays import Array, copied
from airflow_provider_dts.vbscript.runtime.values import Single


@dataclass(frozen=True)
class HeldVariant(ScriptValue):
    """An array, a Dictionary, or the Recordset through which scripts read a rowset."""

    variant: Variant

    @property
    def plain(self) -> object:
        if isinstance(self.variant, Array | Dictionary):
            return _snapshot(self.variant)
        return self.variant.to_arrow()


class _DictionaryCopy(dict[Any, Any]):
    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("This is a copy of a VBScript Dictionary. Assign a new dict to the global.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


def to_global(value: Variant) -> object:
    if value is EMPTY or value is NOTHING:
        return Blank.EMPTY if value is EMPTY else Blank.NOTHING
    if type(value) is Single:
        return FetchedValue(to_python(value), Subtype.SINGLE)
    return HeldVariant(value) if isinstance(value, Array | Dictionary) else to_python(value)


def to_script(value: object) -> Variant:
    if type(value) in (str, int, float):
        return from_python(value)
    if isinstance(value, str):  # Of a subclass, it is the plain text that another task would get.
        return str.__str__(value)
    if isinstance(value, FetchedValue):
        plain = value.plain
        return READERS[value.subtype](plain.widened if isinstance(plain, Real) else plain)
    if isinstance(value, Blank):
        return EMPTY if value is Blank.EMPTY else NOTHING
    if isinstance(value, HeldVariant):
        return copied(value.variant)
    if isinstance(value, list | tuple):
        return Array([to_script(item) for item in value])
    if isinstance(value, dict):
        dictionary = Dictionary()
        for key, item in value.items():
            dictionary.let_item(to_script(key), to_script(item))
        return dictionary
    if isinstance(value, ScriptConnection):
        from airflow_provider_dts.scripting.com.ado.connection import Connection

        return Connection(value)
    if is_rowset(value):
        from airflow_provider_dts.scripting.com.ado.recordset import recordset_of

        return recordset_of(value)
    return from_python(value)


def is_rowset(value: object) -> bool:
    return "pyarrow" in sys.modules and isinstance(value, sys.modules["pyarrow"].Table)


def _snapshot(value: Any, within: tuple[int, ...] = ()) -> object:
    """Read-only, so that a change by Python is an error and is not lost. `array(i, j)` is `[i][j]`."""
    if id(value) in within:
        return None
    if isinstance(value, Dictionary):
        within = (*within, id(value))
        return _DictionaryCopy((to_python(key), _snapshot(value.item(key), within)) for key in value)
    if isinstance(value, Array | list):
        return tuple(_snapshot(item, within) for item in (value if type(value) is list else to_python(value)))
    return to_python(value)
