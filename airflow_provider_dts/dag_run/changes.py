"""What some steps did to a run, in a form that another process can apply to its own copy."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from types import NoneType
from typing import Any, NamedTuple

from airflow_provider_dts.dag_run.codec import decode, encode
from airflow_provider_dts.dag_run.watched_parts import Properties, WatchedParts
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.runtime.globals import Blank, Globals, PassedValue, is_rowset
from airflow_provider_dts.runtime.state import RunState

ChangeKey = tuple[str, ...]
"""`("globals", NAME)`, or the attributes and names that lead from the package to a property."""

REMOVED = "removed"
_IMMUTABLE = (str, bytes, int, float, Blank, Decimal, date, NoneType)
_COLLECTIONS = ("connections", "steps")


class Change(NamedTuple):
    key: ChangeKey
    value: Any
    """Encoded."""
    secret: bool = False


class Baseline:
    """The run as it is now, to compare with later. A newer baseline of the run ends this one's use."""

    def __init__(self, run: RunState) -> None:
        self._run = run
        self._own = _own_properties(run.package)
        self._parts = [WatchedParts(run.package, collection) for collection in _COLLECTIONS]
        # A script can change these without assigning to their globals.
        self._objects = {
            name: _encoded(name, value)
            for name, value in run.globals.held().items()
            if not (isinstance(value, _IMMUTABLE) or is_rowset(value))
        }
        run.globals.assigned.clear()

    def changes(self) -> list[Change]:
        variables, own = self._run.globals, _own_properties(self._run.package)
        changed = [each for parts in self._parts for each in parts.changed().items()]
        changed += [(key, value) for key, value in own.items() if value != self._own[key]]
        changes = [_change(key, encode(value), variables) for key, value in changed]
        for name in sorted(variables.assigned | self._objects.keys()):
            value = _encoded(name, variables.exact(name)) if name in variables else REMOVED
            if name in variables.assigned or value != self._objects[name]:
                changes.append(_change(("globals", name), value, variables))
        return changes


def may_change_run(step: Step) -> bool:
    """Say whether a step can set a global or a property."""
    return bool(step.scripts or step.task.changes_state or any(step.task.globals_written()))


def passed_changes(values: Mapping[str, PassedValue]) -> list[Change]:
    return [
        Change(("globals", name), _encoded(name, value), secret) for name, (value, secret) in values.items()
    ]


def passed_values(changes: list[Change]) -> dict[str, PassedValue]:
    return {key[1]: PassedValue(decode(value), secret) for key, value, secret in changes}


def apply_changes(run: RunState, changes: list[Change]) -> None:
    for key, value, secret in changes:
        if key[0] != "globals":
            _set_property(run.package, key, decode(value))
        elif value == REMOVED:
            run.globals.pop(key[1], None)
        else:
            run.globals.store(key[1], decode(value), secret=secret)


def _change(key: ChangeKey, value: Any, variables: Globals) -> Change:
    named_secret = key[0] == "globals" and variables.is_secret(key[1])
    return Change(key, value, named_secret or variables.holds_secret(value))


def _encoded(name: str, value: object) -> Any:
    try:
        return encode(value)
    except DtsError as error:
        raise DtsError(f"The global {name!r}: {error}") from None


def _own_properties(package: Package) -> Properties:
    return {(key,): value for key, value in package.model_dump(exclude={"globals", *_COLLECTIONS}).items()}


def _set_property(package: Package, key: ChangeKey, value: object) -> None:
    owner: Any = package
    for part in key[:-1]:
        if isinstance(owner, dict) and part not in owner:
            raise DtsError(f"An earlier step changed {'.'.join(key)}, which the package no longer has.")
        owner = owner[part] if isinstance(owner, dict) else getattr(owner, part)
    setattr(owner, key[-1], value)
