"""Runs parameterized SQL for many rows at once, for lookups and the Data Driven Query."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import pyarrow as pa

from airflow_provider_dts.errors import StoreError, UnsupportedError
from airflow_provider_dts.stores.base import Column, Query, Store, Table

RunMany = Callable[[pa.RecordBatch, pa.Array], None]
"""Takes rows, and for each the number of its template. If it succeeds, the result is that of `run_one` for
each row in turn. If it fails, the caller must undo what it has done."""


@dataclass(frozen=True)
class Template:
    """One batch of SQL, and the column that fills each `?`."""

    text: str
    columns: tuple[str, ...] = ()
    native: bool = False


@dataclass(frozen=True)
class KeyedSelect:
    """A SELECT whose rows depend only on its keys and on tables."""

    keys: Sequence[Column]
    """For each `?`, a column like the one that it is compared with."""
    width: int
    is_ordered: bool
    can_fail: bool
    """Even on keys that fit their columns."""
    has_scales: bool
    """Otherwise a decimal may get as many places as the longest in its set, so that 1.5 comes as 1.50."""


class RowFailedError(StoreError):
    """A `RunMany` failed, and knows at which row."""

    def __init__(self, row: int, error: StoreError) -> None:
        super().__init__(str(error))
        self.row, self.error = row, error


class BatchRunner:
    """The plain way, which suits any store. The table only lends its columns' types."""

    undoes_any_error = False
    """No value can make a query fail so badly that a savepoint does not save the transaction."""
    names_failed_row = False
    """Each of its `RunMany` stops at a row that fails, and raises `RowFailedError`."""

    def __init__(self, store: Store, table: Table, templates: Sequence[Template]) -> None:
        self.store, self.table, self.templates = store, table, templates
        self.columns = {column.name: column for column in table.columns}

    def run_one(self, choice: int, row: Mapping[str, object]) -> None:
        template = self.templates[choice]
        self.store.execute(Query(template.text, [row[name] for name in template.columns], template.native))

    def batched(self, choices: Collection[int], *, loop_only: bool = False) -> RunMany | None:
        """Return a faster way to run these templates, if there is one.

        `loop_only` rules out sets. Where a failure can end the transaction, a loop raises `RowFailedError`.
        """
        return None

    def is_stored(self) -> bool:
        """Say whether the table is known to hold its own rows, unlike a view. `select_many` needs that."""
        return False

    def select_many(self, keyed: KeyedSelect, keys: pa.RecordBatch, max_rows: int) -> pa.Table:
        """Run the one template, a SELECT, for each row of `keys`. The rows that could come first for a key
        are returned in any order, each after that key's position from 1."""
        raise UnsupportedError(f"{self.store.label} cannot look up many keys at once.")


@runtime_checkable
class SupportsBatching(Protocol):
    """A store that has a faster way than one statement for each row."""

    def batch_runner(self, table: Table, templates: Sequence[Template]) -> BatchRunner: ...


def batch_runner_for(store: Store, table: Table, templates: Sequence[Template]) -> BatchRunner:
    """Return the store's own runner for these templates, or else the plain one."""
    if isinstance(store, SupportsBatching):
        return store.batch_runner(table, templates)
    return BatchRunner(store, table, templates)
