"""Scripting.Dictionary, and Visual Basic's Collection."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from airflow_provider_dts.vbscript.errors import fail
from airflow_provider_dts.vbscript.host import HostObject
from airflow_provider_dts.vbscript.library.text import folded
from airflow_provider_dts.vbscript.runtime.appending import Growing
from airflow_provider_dts.vbscript.runtime.arrays import Array, Record, copied
from airflow_provider_dts.vbscript.runtime.coercion import to_long, to_text
from airflow_provider_dts.vbscript.runtime.limits import spend, tracked
from airflow_provider_dts.vbscript.runtime.values import EMPTY, MISSING, Arguments, Object, Variant


class Dictionary(HostObject):
    default_member = "item"

    def __init__(self) -> None:
        self._entries: dict[Hashable, list[Variant]] = {}
        """Each is a key as it was first spelt, and its item."""
        self._compare_mode = 0

    def _identity(self, key: Variant) -> Hashable:
        if type(key) is str:
            return tracked(folded(key)) if self._compare_mode else key
        if isinstance(key, Array | Record):
            raise fail(5, "an array cannot be a key")
        if isinstance(key, Object):
            return ("object", id(key))
        return "" if key is EMPTY else -1 if key is True else key

    def _entry(self, key: Variant) -> list[Variant]:
        return self._entries.setdefault(self._identity(key), [key, EMPTY])

    def _existing(self, key: Variant) -> Hashable:
        if (identity := self._identity(key)) not in self._entries:
            raise fail(32811)
        return identity

    def add(self, key: Variant, item: Variant) -> None:
        if self.exists(key):
            raise fail(457)
        self.let_item(key, item)

    def item(self, key: Variant) -> Variant:
        """Return a key's item. Reading a key that is not there adds it."""
        return copied(self._entry(key)[1])

    def let_item(self, key: Variant, item: Variant) -> None:
        self._entry(key)[1] = item

    def vb_append(self, name: str, args: Arguments, growing: Growing) -> None:
        if name.lower() in ("", "item") and len(args) == 1:
            growing.store_in(self._entry(args[0]), 1)
        else:
            super().vb_append(name, args, growing)

    def exists(self, key: Variant) -> bool:
        return self._identity(key) in self._entries

    def remove(self, key: Variant) -> None:
        del self._entries[self._existing(key)]

    def remove_all(self) -> None:
        self._entries.clear()

    def key(self, key: Variant) -> None:
        raise fail(450, "Key can only be assigned")

    def let_key(self, key: Variant, new_key: Variant) -> None:
        old, new = self._existing(key), self._identity(new_key)
        if new != old and new in self._entries:
            raise fail(457)
        spend(len(self._entries))
        self._entries = dict(
            (new, [new_key, entry[1]]) if identity == old else (identity, entry)
            for identity, entry in self._entries.items()
        )

    def _column(self, index: int) -> Array:
        spend(len(self._entries) // 8)
        return Array([copied(entry[index]) for entry in self._entries.values()])

    @property
    def keys(self) -> Array:
        return self._column(0)

    @property
    def items(self) -> Array:
        return self._column(1)

    @property
    def count(self) -> int:
        return len(self._entries)

    @property
    def compare_mode(self) -> int:
        return self._compare_mode

    @compare_mode.setter
    def compare_mode(self, mode: int) -> None:
        if self._entries and mode != self._compare_mode:
            raise fail(5, "set CompareMode before adding keys")
        self._compare_mode = mode

    def __iter__(self) -> Iterator[Variant]:
        return iter(self.keys.items)


class Collection(HostObject):
    default_member = "item"

    def __init__(self) -> None:
        self._keys: list[str | None] = []
        self._items: list[Variant] = []

    def _position(self, index: Variant) -> int:
        if type(index) is str:
            if not self._has(folded(index)):
                raise fail(5, "the collection has no such key")
            return self._keys.index(folded(index))
        if not 1 <= (position := to_long(index)) <= len(self._items):
            raise fail(9)
        return position - 1

    def _has(self, key: str) -> bool:
        spend(len(self._keys) // 64)
        return key in self._keys

    def add(
        self, item: Variant, key: Variant = MISSING, before: Variant = MISSING, after: Variant = MISSING
    ) -> None:
        name = None if key is MISSING else tracked(folded(to_text(key)))
        if name is not None and self._has(name):
            raise fail(457)
        position = len(self._items) if before is MISSING else self._position(before)
        if after is not MISSING:
            position = self._position(after) + 1
        self._keys.insert(position, name)
        self._items.insert(position, item)

    def item(self, index: Variant) -> Variant:
        return copied(self._items[self._position(index)])

    def remove(self, index: Variant) -> None:
        position = self._position(index)
        del self._keys[position], self._items[position]

    @property
    def count(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Variant]:
        return map(copied, self._items)
