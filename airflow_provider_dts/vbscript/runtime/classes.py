"""Objects of the classes that a script defines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from airflow_provider_dts.vbscript.errors import fail
from airflow_provider_dts.vbscript.runtime.appending import Growing
from airflow_provider_dts.vbscript.runtime.arrays import Array, copied
from airflow_provider_dts.vbscript.runtime.calls import Routine, apply, let, put_item
from airflow_provider_dts.vbscript.runtime.values import Arguments, Object, References, Variant, no_member


@dataclass
class ScriptClass:
    """A class that a script defines.

    ``members`` and ``public`` are keyed by lower-case name and "get", "let" or "set".
    """

    name: str
    make_fields: Callable[[], dict[str, Variant]]
    members: dict[tuple[str, str], Routine]
    public: frozenset[tuple[str, str]]
    default: str
    run_terminator: Callable[[Routine, Object], None]

    def create(self) -> ClassInstance:
        made = (_TerminatedObject if ("class_terminate", "get") in self.members else ClassInstance)(self)
        if initialize := self.members.get(("class_initialize", "get")):
            initialize.call((), None, (made,))
        return made


class ClassInstance(Object):
    __slots__ = ("definition", "fields")

    def __init__(self, definition: ScriptClass) -> None:
        self.definition = definition
        self.fields = definition.make_fields()

    def vb_type_name(self) -> str:
        return self.definition.name

    def _public(self, name: str, access: str) -> str:
        key = name.lower() or self.definition.default
        if (key, access) not in self.definition.public:
            raise no_member(self, name)
        return key

    def vb_get(self, name: str, args: Arguments, references: References = None) -> Variant:
        key = self._public(name, "get")
        return (
            self.own_get(key, args, references)
            if args or key not in self.fields
            else copied(self.fields[key])
        )

    def vb_put(self, name: str, args: Arguments, value: Variant, is_set: bool) -> None:
        self.own_put(value, self._public(name, "set" if is_set else "let"), args, is_set)

    def vb_append(self, name: str, args: Arguments, growing: Growing) -> None:
        if not args and (key := self._public(name, "let")) in self.fields:
            growing.store_in(self.fields, key)
        else:
            super().vb_append(name, args, growing)

    def own_get(self, key: str, args: Arguments, references: References = None) -> Variant:
        if key in self.fields:
            return apply(self._indexable(key), args, references) if args else self.fields[key]
        return self._member(key, "get").call(args, references, (self,))

    def own_put(self, value: Variant, key: str, args: Arguments, is_set: bool) -> None:
        if key not in self.fields:
            self._member(key, "set" if is_set else "let").call((*args, value), None, (self,))
        elif args:
            put_item(value, self._indexable(key), args, is_set)
        else:
            self.fields[key] = value if is_set else let(value)

    def _member(self, key: str, access: str) -> Routine:
        if routine := self.definition.members.get((key, access)):
            return routine
        raise no_member(self, key)

    def _indexable(self, key: str) -> Variant:
        if not isinstance(self.fields[key], Array | Object):
            raise fail(438, f"{key!r} is not an array")
        return self.fields[key]


class _TerminatedObject(ClassInstance):
    """An object with a Class_Terminate.

    Python counts references as COM does, so Class_Terminate runs at the same moment.
    """

    __slots__ = ()

    def __del__(self) -> None:
        if hasattr(self, "fields"):
            self.definition.run_terminator(self.definition.members["class_terminate", "get"], self)
