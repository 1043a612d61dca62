"""DTSGlobalVariables."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, MutableMapping
from weakref import WeakValueDictionary

from airflow_provider_dts.runtime.context import StepContext, current_step
from airflow_provider_dts.runtime.globals import Blank, Globals, ScriptValue
from airflow_provider_dts.scripting.com.variants import HeldVariant, is_rowset, to_global, to_script
from airflow_provider_dts.vbscript import EMPTY, HostObject, ScriptError, Variant, to_long
from airflow_provider_dts.vbscript.runtime.appending import Growing
from airflow_provider_dts.vbscript.runtime.values import Arguments

_NOT_FOUND = -2147220482
_DUPLICATE = -2147220480
_LOCK_TIMEOUT = -2147220458
_POLL_SECONDS = 0.002

_lock_holders: WeakValueDictionary[tuple[int, str], StepContext] = WeakValueDictionary()
_lock_holders_guard = threading.Lock()


class GlobalVariables(HostObject):
    """A run's `Globals` keep every script value exactly. Any other mapping gets only plain values."""

    default_member = "item"
    hidden = ("read", "write", "append", "rename", "lock_key")

    def __init__(self, values: MutableMapping[str, object], parent: Callable[[], HostObject]) -> None:
        self._values = values
        self._parent = parent
        self._written: dict[str, tuple[object, object]] = {}

    def item(self, index: int | str) -> GlobalVariable:
        name = self._name(index)
        if name not in self._values:
            self.write(name, EMPTY)
        return GlobalVariable(name, self)

    @property
    def count(self) -> int:
        return len(self._values)

    @property
    def parent(self) -> HostObject:
        return self._parent()

    def new(self, name: str = "") -> GlobalVariable:
        """Return a new global, which belongs to no collection until it is added."""
        return GlobalVariables({}, self._parent).item(name)

    def add(self, variable: GlobalVariable) -> None:
        self.add_global_variable(variable.name, variable.value)
        variable.join(self)

    def add_global_variable(self, name: str, value: Variant = EMPTY) -> None:
        if name in self._values:
            raise ScriptError(_DUPLICATE, f"There is already a global {name!r}.", source="DTS")
        if isinstance(self._values, Globals):
            self._values.store(name, Blank.EMPTY)  # Even where globals must be declared.
        self.write(name, value)

    def remove(self, index: int | str) -> None:
        if (name := self._name(index)) not in self._values:
            raise ScriptError(_NOT_FOUND, f"There is no global {name!r}.", source="DTS")
        del self._values[name]

    def __iter__(self) -> Iterator[GlobalVariable]:
        return iter([GlobalVariable(name, self) for name in self._values])

    def read(self, name: str) -> Variant:
        held = self._held(name)
        value = to_script(held)
        if isinstance(held, dict) or is_rowset(held):
            self._hold(name, HeldVariant(value))  # The next reader gets the same object, at the same row.
        return value

    def write(self, name: str, value: Variant) -> None:
        self._hold(name, to_global(value))

    def append(self, name: str, growing: Growing) -> None:
        if isinstance(self._values, Globals):
            self._values.append(name, growing)
        else:
            self.write(name, growing.joined())

    def vb_append(self, name: str, args: Arguments, growing: Growing) -> None:
        if name.lower() in ("", "item") and len(args) == 1 and type(args[0]) is str:
            self.append(args[0], growing)
        else:
            super().vb_append(name, args, growing)

    def rename(self, old: str, new: str) -> None:
        if new != old:
            self.add_global_variable(new, self.read(old))
            self.remove(old)

    def lock_key(self, name: str) -> tuple[int, str]:
        return id(self._values), name

    def _held(self, name: str) -> object:
        if isinstance(self._values, Globals):
            return self._values.exact(name)
        if name not in self._values:
            return Blank.EMPTY
        plain, held = self._written.get(name, (None, Blank.EMPTY))
        return held if self._values[name] is plain else self._values[name]

    def _hold(self, name: str, held: object) -> None:
        if isinstance(self._values, Globals):
            self._values[name] = held
        else:
            self._values[name] = held.plain if isinstance(held, ScriptValue) else held
            self._written[name] = self._values[name], held

    def _name(self, index: int | str) -> str:
        if isinstance(index, str):
            return index
        names = list(self._values)
        if not 1 <= (position := to_long(index)) <= len(names):
            raise ScriptError(_NOT_FOUND, f"There is no global {position} of {len(names)}.", source="DTS")
        return names[position - 1]


class GlobalVariable(HostObject):
    default_member = "value"
    type_name = "GlobalVariable2"
    hidden = ("join",)

    def __init__(self, name: str, owner: GlobalVariables) -> None:
        self._name = name
        self._owner = owner

    @property
    def name(self) -> str:
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._owner.rename(self._name, name)
        self._name = name

    @property
    def value(self) -> Variant:
        return self._owner.read(self._name)

    @value.setter
    def value(self, value: Variant) -> None:
        self._owner.write(self._name, value)

    @property
    def parent(self) -> HostObject:
        return self._owner

    def lock(self, timeout: int = -1) -> None:
        """Wait up to `timeout` milliseconds for the steps of this process. A step's locks end with it."""
        context, started = current_step.get(), time.monotonic()
        while not self._take_lock(context):
            context.signal.check()
            if 0 <= timeout / 1000 < time.monotonic() - started:
                raise ScriptError(_LOCK_TIMEOUT, f"The global {self._name!r} is locked.", source="DTS")
            time.sleep(_POLL_SECONDS)

    def unlock(self) -> None:
        with _lock_holders_guard:
            if _lock_holders.get(key := self._owner.lock_key(self._name)) is current_step.get():
                del _lock_holders[key]

    def vb_append(self, name: str, args: Arguments, growing: Growing) -> None:
        if name.lower() in ("", "value") and not args:
            self._owner.append(self._name, growing)
        else:
            super().vb_append(name, args, growing)

    def join(self, owner: GlobalVariables) -> None:
        self._owner = owner

    def _take_lock(self, context: StepContext) -> bool:
        with _lock_holders_guard:
            holder = _lock_holders.get(key := self._owner.lock_key(self._name))
            if holder and holder.name != context.name and holder.name in holder.run.running:
                return False
            _lock_holders[key] = context
            return True
