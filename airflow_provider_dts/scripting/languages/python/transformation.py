"""Transformations in Python: a row at a time, or a whole Arrow batch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import pyarrow as pa

from airflow_provider_dts.errors import DtsError, UnsupportedError
from airflow_provider_dts.model.transformations import ScriptTransformation
from airflow_provider_dts.pump.mapping import ColumnFinder
from airflow_provider_dts.pump.stages import statuses
from airflow_provider_dts.pump.stages.current_row import CurrentRow, RowFailure
from airflow_provider_dts.pump.stages.row_step import RowStep, ScriptColumns
from airflow_provider_dts.scripting.languages.base import PumpContext
from airflow_provider_dts.scripting.languages.python.host import Dts, call_function, load_python

_STATUSES = {
    "ok": statuses.OK,
    "skip": statuses.SKIP_ROW,
    "skip_fetch": statuses.SKIP_FETCH,
    "skip_insert": statuses.SKIP_INSERT,
    "not_set": statuses.DEST_DATA_NOT_SET,
    "info": statuses.INFO,
    "error": statuses.ERROR,
    "abort": statuses.ABORT_PUMP,
    "no_more_rows": statuses.NO_MORE_ROWS,
    **{kind: status for status, kind in statuses.QUERIES.items()},
}


class PumpDts(Dts):
    def __init__(self, pump: PumpContext) -> None:
        super().__init__(pump.context)
        self._row, self._lookups = pump.row, pump.lookups

    def lookup(self, name: str, *arguments: object) -> Any:
        """Return the first row: its value if it has one column, or else a tuple. With no row, return None."""
        row = self._lookups.find(name).execute(arguments)
        return None if row is None else row[0] if len(row) == 1 else tuple(row)

    @property
    def row_number(self) -> int:
        return self._row.number

    @property
    def rows_written(self) -> int:
        return self._row.totals()[0]

    @property
    def rows_rejected(self) -> int:
        return self._row.totals()[1]

    @property
    def error(self) -> str:
        """Return what went wrong, in a failure phase."""
        return self._row.error


class _Columns(Mapping[str, Any]):
    def __init__(self, owner: str, names: Sequence[str], read: Callable[[int], Any]) -> None:
        self._names, self._read, self._find = names, read, cache(ColumnFinder(names, owner, advice="").find)

    def __getitem__(self, name: str) -> Any:
        return self._read(self._find(name))

    def __contains__(self, name: object) -> bool:
        return str(name).casefold() in map(str.casefold, self._names)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class _Destination(_Columns):
    def __init__(self, row: CurrentRow, columns: ScriptColumns) -> None:
        names = [column.name for column in columns.destination]
        super().__init__("The destination", names, lambda index: row.destination(names[index]))
        self._row, self._columns = row, columns

    def __setitem__(self, name: str, value: Any) -> None:
        column = self._columns.destination[self._find(name)]
        if self._columns.always_check:
            self._columns.values.check(column, value)
        self._row.assigned[column.name] = value

    def update(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        for name, value in {**(values or {}), **more}.items():
            self[name] = value


def start_rows(script: ScriptTransformation, columns: ScriptColumns, pump: PumpContext) -> RowStep:
    context, row, dts = pump.context, pump.row, PumpDts(pump)
    namespace = load_python(script, context, dts, pump.cleanup)
    arguments = dts, _Columns("The source", row.schema.names, row.source), _Destination(row, columns)

    def call(name: str) -> int:
        try:
            return _status(call_function(context, namespace[name], *arguments))
        except DtsError as error:
            context.signal.check()
            if isinstance(error.__cause__, UnsupportedError | SystemExit | MemoryError):
                raise
            raise RowFailure(str(error)) from error

    if missing := set(script.entry_points().values()) - namespace.keys():
        raise DtsError(f"The script must define `{min(missing)}(dts, source, destination)`.")
    return RowStep({phase: partial(call, name) for phase, name in script.entry_points().items()})


def start_batches(script: ScriptTransformation, pump: PumpContext) -> Callable[[pa.RecordBatch], object]:
    context, row, dts = pump.context, pump.row, PumpDts(pump)
    namespace = load_python(script, context, dts, pump.cleanup)

    def call(batch: pa.RecordBatch) -> object:
        result = call_function(context, namespace[script.function], dts, batch)
        if row.fatal:
            raise row.fatal
        return result

    return call


def _status(returned: object) -> int:
    if returned is None or isinstance(returned, bool):
        return statuses.SKIP_ROW if returned is False else statuses.OK
    words = returned if isinstance(returned, tuple) else (returned,)
    if not words or not all(isinstance(word, str) and word in _STATUSES for word in words):
        raise DtsError(
            f"The script returned a {type(returned).__name__} that is no status. Set the destination's "
            f"columns, and return nothing or some of {', '.join(map(repr, _STATUSES))}."
        )
    return sum(_STATUSES[word] for word in set(words))
