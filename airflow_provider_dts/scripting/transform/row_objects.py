"""What a transformation script sees besides its columns: their collections, lookups and the phase."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from airflow_provider_dts.errors import did_you_mean
from airflow_provider_dts.pump.lookups import CachedLookup
from airflow_provider_dts.pump.stages import statuses
from airflow_provider_dts.pump.stages.current_row import CurrentRow
from airflow_provider_dts.scripting.com.subtypes import shown_row
from airflow_provider_dts.scripting.transform.row_columns import PumpColumn
from airflow_provider_dts.tsql.types import Real
from airflow_provider_dts.vbscript import (
    EMPTY,
    HostObject,
    ScriptError,
    Value,
    Variant,
    from_python,
    to_long,
    to_python,
)
from airflow_provider_dts.vbscript.runtime.arrays import Array
from airflow_provider_dts.vbscript.runtime.coercion import value_of
from airflow_provider_dts.vbscript.runtime.values import Arguments, References, Single

_NOT_IN_COLLECTION = 3265


class PumpCollection(HostObject):
    """A collection whose items go by name, in any letter case, or by position from 1."""

    default_member = "item"

    def __init__(self, owner: str, items: Sequence[Any], by_name_only: Sequence[Any] = ()) -> None:
        self._owner, self._items = owner, items
        everything = [*reversed(by_name_only), *reversed(items)]
        self._names = [item.name for item in reversed(everything)]
        self._found = {item.name.casefold(): item for item in everything}
        self._found |= {item.name: item for item in everything}

    def vb_get(self, name: str, args: Arguments, references: References = None) -> Variant:
        # Scripts spend much of their time here.
        if not name and len(args) == 1 and type(args[0]) is str:
            return self._found.get(args[0]) or self.item(args[0])
        return super().vb_get(name, args, references)

    def vb_put(self, name: str, args: Arguments, value: Variant, is_set: bool) -> None:
        if not name and len(args) == 1 and isinstance(found := self.vb_get("", args), PumpColumn):
            found.write(value_of(value))
        else:
            super().vb_put(name, args, value, is_set)

    def item(self, key: int | str) -> Any:
        if isinstance(key, str):
            if found := self._found.get(key) or self._found.get(key.casefold()):
                return found
            advice = did_you_mean(key, self._names)
        elif 1 <= (key := to_long(from_python(key))) <= len(self._items):
            return self._items[key - 1]
        else:
            advice = f" Count from 1 to {len(self._items)}."
        raise ScriptError(_NOT_IN_COLLECTION, f"{self._owner} has no {key!r}.{advice}".rstrip("."))

    @property
    def count(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)


class PumpLookup(HostObject):
    type_name = "DTSDataPumpLookup"

    def __init__(self, lookup: CachedLookup) -> None:
        self._lookup = lookup

    def execute(self, *arguments: Variant) -> Any:
        if (row := self._lookup.execute(_keys(arguments))) is None:
            return EMPTY
        if subtypes := self._lookup.last_subtypes:
            row = shown_row(row, subtypes)
        return row[0] if len(row) == 1 else row

    def add_to_cache(self, data: Value, *keys: Variant) -> None:
        self._lookup.remember(_keys(keys), data if isinstance(data, list) else [data])

    def remove_from_cache(self, *keys: Variant) -> None:
        self._lookup.forget(_keys(keys))

    @property
    def name(self) -> str:
        return self._lookup.name

    @property
    def last_row_count(self) -> int:
        return self._lookup.last_row_count

    @property
    def max_cache_rows(self) -> int:
        return self._lookup.cache_rows

    @max_cache_rows.setter
    def max_cache_rows(self, rows: int) -> None:
        self._lookup.cache_rows = max(rows, 0)


class ErrorRecords(HostObject):
    def __init__(self, row: CurrentRow) -> None:
        self._row = row

    def add(
        self, number: int, native_error: int = 0, description: str = "", *_source_and_help: Value
    ) -> None:
        self._row.records.append(f"{description} (error {number})".lstrip())

    def clear(self) -> None:
        self._row.records.clear()


class PhaseInfo(HostObject):
    def __init__(self, row: CurrentRow) -> None:
        self._row = row

    @property
    def current_source_row(self) -> int:
        return self._row.number

    @property
    def destination_rows_complete(self) -> int:
        return self._row.totals()[0]

    @property
    def error_rows(self) -> int:
        return self._row.totals()[1]

    @property
    def error_code(self) -> int:
        return self._row.error_code

    @property
    def transform_status(self) -> int:
        return self._row.status

    @property
    def current_phase(self) -> int:
        return statuses.PHASES[self._row.phase]


def _keys(arguments: Sequence[Variant]) -> Sequence[Any]:
    """Return a lookup's keys. They may come as one array, in which a column is still an object."""
    values = list(map(value_of, arguments))
    is_array = len(values) == 1 and type(values[0]) is Array
    return list(map(_key, map(value_of, values[0].items) if is_array else values))


def _key(value: Variant) -> Any:
    return Real(to_python(value)) if type(value) is Single else to_python(value)
