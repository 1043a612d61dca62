"""A script's objects as simpler values, from which a later Airflow task makes them again."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.scripting.com.ado.connection import Connection
from airflow_provider_dts.scripting.com.ado.recordset import Recordset
from airflow_provider_dts.scripting.com.filesystem.system import FileSystemObject
from airflow_provider_dts.scripting.com.variants import HeldVariant, to_global, to_script
from airflow_provider_dts.vbscript import HostObject
from airflow_provider_dts.vbscript.library.containers import Dictionary
from airflow_provider_dts.vbscript.runtime.arrays import Array


class _Form(NamedTuple):
    kind: type
    save: Callable[[Any], Any]
    restore: Callable[[Any], object]


class LeftBehind(HostObject):
    """Stands for an object that stayed in an earlier task, with the steps that were known to use it."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def get_dynamic(self, name: str, args: tuple[Any, ...], value: Any = None) -> NoReturn:
        raise UnsupportedError(
            f"A {self.kind} cannot pass from one Airflow task to another. Keep plain data in the global, or "
            "give the steps that use it the same `group`."
        )

    put_dynamic = get_dynamic


def save(value: object) -> tuple[str, Any] | None:
    """Return an object's kind and state, or None if it cannot leave its process."""
    if getattr(value, "stays_in_process", False) and isinstance(value, HostObject):
        value = LeftBehind(value.vb_type_name())
    return next(((tag, form.save(value)) for tag, form in _FORMS.items() if type(value) is form.kind), None)


def restore(tag: str, content: Any) -> object:
    return _FORMS[tag].restore(content)


def _save_array(array: Array) -> Any:
    return [*map(to_global, array.items)], [(span.start, span.stop) for span in array.ranges]


def _restore_array(content: Any) -> Array:
    items, bounds = content
    return Array([*map(to_script, items)], tuple(range(*pair) for pair in bounds))


def _save_dictionary(dictionary: Dictionary) -> Any:
    return dictionary.compare_mode, [(to_global(key), to_global(dictionary.item(key))) for key in dictionary]


def _restore_dictionary(content: Any) -> Dictionary:
    dictionary = Dictionary()
    dictionary.compare_mode, entries = content
    for key, item in entries:
        dictionary.let_item(to_script(key), to_script(item))
    return dictionary


_FORMS = {
    "kept": _Form(HeldVariant, lambda kept: kept.variant, HeldVariant),
    "array": _Form(Array, _save_array, _restore_array),
    "dictionary": _Form(Dictionary, _save_dictionary, _restore_dictionary),
    "connection": _Form(Connection, Connection.saved, Connection.restored),
    "recordset": _Form(Recordset, Recordset.saved, Recordset.restored),
    "left behind": _Form(LeftBehind, lambda left: left.kind, LeftBehind),
    "filesystem": _Form(FileSystemObject, lambda _: None, lambda _: FileSystemObject()),
}
