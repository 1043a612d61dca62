"""The rows of a recordset, and the changes that have not reached the database yet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any, Literal
from weakref import WeakSet

import pyarrow as pa

from airflow_provider_dts.errors import did_you_mean
from airflow_provider_dts.scripting.com.ado.errors import NO_SUCH_FIELD, ado_error
from airflow_provider_dts.scripting.com.ado.types import GUID, AdoColumn, column_of, converted
from airflow_provider_dts.stores.subtypes import with_guids


@dataclass
class Edit:
    kind: Literal["insert", "update", "delete"]
    before: dict[int, object] = field(default_factory=dict)
    """What each assigned column held."""

    def then(self, later: Edit) -> Edit | None:
        """Return both edits as one. A row that is added and then deleted needs none."""
        if later.kind == "delete" and self.kind == "insert":
            return None
        return Edit("delete" if later.kind == "delete" else self.kind, later.before | self.before)


@dataclass
class _ColumnIndex:
    waiting: set[int]
    """The rows whose present values are not in it yet."""
    rows: defaultdict[Hashable, set[int]] = field(default_factory=lambda: defaultdict(set))


class AdoRows:
    """A row keeps its number for life. A column becomes Python values when it is first read."""

    def __init__(self, columns: list[AdoColumn], table: pa.Table | None = None) -> None:
        self.columns = columns
        self.count: int = 0 if table is None else table.num_rows
        self.deleted: set[int] = set()
        self.pending: dict[int, Edit] = {}
        self.unsure: dict[int, set[int]] = {}
        """By row, the columns whose values the database may have defaulted or rounded."""
        self.cursors: WeakSet[Any] = WeakSet()
        """Those of a recordset and its clones."""
        self._indexes: dict[int, _ColumnIndex] = {}
        self._table = table
        self._values: dict[int, list[Any]] = {}
        self._changed: set[int] = set()
        self._positions: dict[str, int] = {}

    @classmethod
    def of(cls, table: pa.Table) -> AdoRows:
        return cls([column_of(one) for one in table.schema], table)

    def position(self, name: str) -> int:
        if (found := self._positions.get(name)) is not None:
            return found
        names = [column.name for column in self.columns]
        folded = [one.casefold() for one in names]
        if name.casefold() not in folded:
            raise ado_error(NO_SUCH_FIELD, f"The recordset has no field {name!r}.{did_you_mean(name, names)}")
        return self._positions.setdefault(name, folded.index(name.casefold()))

    def values(self, column: int) -> list[Any]:
        if column not in self._values:
            self._values[column] = [] if self._table is None else self._table.column(column).to_pylist()
        return self._values[column]

    def live(self) -> list[int]:
        return list(filterfalse(self.deleted.__contains__, range(self.count)))

    def once_holding(self, column: int, key: Callable[[object], Hashable], wanted: Hashable) -> set[int]:
        """Return rows among which are all whose value has the wanted key. A column has only one `key`."""
        if not (index := self._indexes.get(column)):
            index = self._indexes[column] = _ColumnIndex(set(range(self.count)))
        values = self.values(column)
        for row in index.waiting:
            if values[row] is not None:
                index.rows[key(values[row])].add(row)
        index.waiting = set()
        return index.rows.get(wanted, set())

    def add(self) -> None:
        for column in range(len(self.columns)):
            self.values(column).append(None)
            self._changed.add(column)
        self.count += 1

    def assign(self, row: int, column: int, value: object, edit: Edit | None = None) -> None:
        value = converted(value, self.columns[column])
        if edit:
            edit.before.setdefault(column, self.values(column)[row])
        self._put(row, column, value)
        self._changed.add(column)

    def _put(self, row: int, column: int, value: object) -> None:
        self.values(column)[row] = value
        if index := self._indexes.get(column):
            index.waiting.add(row)

    def keep(self, row: int, edit: Edit) -> None:
        if merged := self.pending.pop(row).then(edit) if row in self.pending else edit:
            self.pending[row] = merged

    def undo(self, row: int, edit: Edit) -> None:
        for column, value in edit.before.items():
            self._put(row, column, value)
        if edit.kind == "insert":
            self.deleted.add(row)
        else:
            self.deleted.discard(row)

    def to_arrow(self) -> pa.Table:
        table = self._table
        arrays = [
            table.column(index) if table is not None and index not in self._changed else self._array(index)
            for index in range(len(self.columns))
        ]
        whole = pa.table(arrays, names=[column.name for column in self.columns])
        schema = with_guids(whole.schema, (column.type == GUID for column in self.columns))
        whole = pa.table(whole.columns, schema=schema)
        return whole.take(pa.array(self.live(), pa.int64())) if self.deleted else whole

    def saved(self) -> list[Any]:
        return [
            [tuple(column) for column in self.columns],
            self._table,
            self.count,
            {column: self._values[column] for column in sorted(self._changed)},
            sorted(self.deleted),
            {row: (edit.kind, edit.before) for row, edit in self.pending.items()},
            {row: sorted(columns) for row, columns in self.unsure.items()},
        ]

    @classmethod
    def restored(cls, saved: list[Any]) -> AdoRows:
        columns, table, count, values, deleted, pending, unsure = saved
        rows = cls([AdoColumn(*column) for column in columns], table)
        rows.count, rows._values, rows._changed, rows.deleted = count, values, set(values), set(deleted)
        rows.pending = {row: Edit(*edit) for row, edit in pending.items()}
        rows.unsure = {row: set(unsure_columns) for row, unsure_columns in unsure.items()}
        return rows

    def _array(self, column: int) -> pa.Array:
        values = self.values(column)
        try:
            return pa.array(values)
        except (pa.ArrowException, TypeError):  # A variant column, with values of several types.
            return pa.array([None if value is None else str(value) for value in values], pa.string())
