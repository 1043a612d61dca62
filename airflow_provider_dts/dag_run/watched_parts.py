"""Finds what has changed among a package's steps or connections, without looking at them all."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from airflow_provider_dts.model.base import Part
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.step import Step

Properties = dict[tuple[str, ...], Any]
"""Values by the attributes and names that lead to them from the package."""


class WatchedParts(dict[str, Part]):
    """Takes the place of one of a package's mappings, and notes each part before it first hands it out.

    Nothing can change a part that it was never given, so only those need comparing.
    """

    def __init__(self, package: Package, collection: str) -> None:
        self._package, self._collection = package, collection
        self._parts: dict[str, Part] = dict(dict.items(getattr(package, collection)))
        self._noted: dict[str, dict[str, Any]] = {}
        super().__init__(self._parts)
        vars(package)[collection] = self  # Assigning it would store a plain copy.

    def changed(self) -> Properties:
        """Return the properties that are no longer as they were."""
        parts = getattr(self._package, self._collection)
        found: Properties = {}
        # A Python script can also put another part, or another mapping, in the place of one.
        for name in sorted(self._noted if dict.__eq__(parts, self._parts) else parts):
            noted, part = self._note(name) if name in self._parts else {}, parts[name]
            if (fields := part.model_dump()) == noted:
                continue
            kind = part.task.kind if isinstance(part, Step) else ""
            before, now = (_properties((self._collection, name), kind, each) for each in (noted, fields))
            found |= {key: value for key, value in now.items() if key not in before or value != before[key]}
        return found

    def __getitem__(self, name: str) -> Part:
        if name not in self._noted and name in self._parts:
            self._note(name)
        return super().__getitem__(name)

    def __iter__(self) -> Iterator[str]:
        """Yield the names. With this defined, Python copies the mapping through `__getitem__`."""
        return super().__iter__()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def pop(self, name: str, *default: Any) -> Any:
        self.get(name)
        return super().pop(name, *default)

    def setdefault(self, name: str, default: Part) -> Part:
        super().setdefault(name, default)
        return self[name]

    def values(self) -> Any:
        return dict(self).values()

    def items(self) -> Any:
        return dict(self).items()

    def _note(self, name: str) -> dict[str, Any]:
        # Of two threads, the first to finish wins, as it may already be changing the part.
        return self._noted.get(name) or self._noted.setdefault(name, self._parts[name].model_dump())


def _properties(path: tuple[str, ...], kind: str, fields: dict[str, Any]) -> Properties:
    """Return a part's fields by their paths. A step's task, under `kind`, has properties of its own."""
    of_task = {(*path, kind, key): value for key, value in (fields.get(kind) or {}).items()}
    return of_task | {(*path, key): value for key, value in fields.items() if key != kind}
