"""The base of a store that wraps another."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from airflow_provider_dts.errors import RowError
from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.stores.base import LoadOptions, Query, RelayOffer, Result, Store, Table

if TYPE_CHECKING:
    import pyarrow as pa


class ForwardingStore(Store):
    """Has the capabilities of `inner`, and passes on each call that a subclass does not override."""

    def __init__(self, inner: Store) -> None:
        self.inner = inner
        self.label, self.dialect = inner.label, inner.dialect
        self.has_one_writer, self.has_savepoints = inner.has_one_writer, inner.has_savepoints
        self.reads_pending_rows, self.blocking_scope = inner.reads_pending_rows, inner.blocking_scope
        self.rows_per_block = inner.rows_per_block

    def session(self) -> Store:
        """Return the inner store, ready to run a statement."""
        return self.inner

    @property
    def runs_tsql(self) -> bool:
        return self.inner.runs_tsql

    @property
    def unwrapped(self) -> Store:
        return self.inner.unwrapped

    @property
    def in_transaction(self) -> bool:
        return self.inner.in_transaction

    def read(self, source: Query | str) -> AbstractContextManager[pa.RecordBatchReader]:
        return self.session().read(source)

    def execute(self, query: Query, *, max_rows: int = 0) -> Result:
        return self.session().execute(query, max_rows=max_rows)

    def tables(self) -> list[TableName]:
        return self.session().tables()

    def describe(self, table: str) -> Table:
        return self.session().describe(table)

    def describe_destination(self, table: str, offered: pa.Schema) -> Table:
        return self.session().describe_destination(table, offered)

    def load(self, table: Table, batches: Iterable[pa.RecordBatch], options: LoadOptions) -> None:
        self.session().load(table, batches, options)

    def relay(self, table: Table, offer: RelayOffer, options: LoadOptions) -> Iterable[pa.RecordBatch]:
        return self.session().relay(table, offer, options)

    def load_unique(
        self, table: Table, batch: pa.RecordBatch, options: LoadOptions, clue: RowError
    ) -> dict[int, str] | None:
        return self.session().load_unique(table, batch, options, clue)

    def foresee_refusals(
        self, table: Table, batch: pa.RecordBatch, options: LoadOptions, clue: RowError | None = None
    ) -> dict[int, str]:
        return self.session().foresee_refusals(table, batch, options, clue)

    def transaction(self) -> AbstractContextManager[None]:
        return self.session().transaction()

    def savepoint(self) -> AbstractContextManager[None]:
        return self.session().savepoint()

    def check_transaction(self) -> None:
        self.inner.check_transaction()

    def do_without_savepoints(self, can: bool) -> None:
        self.inner.do_without_savepoints(can)

    def forbid_commit(self) -> None:
        self.inner.forbid_commit()

    def keeps_undone_rows(self) -> bool:
        return self.inner.keeps_undone_rows()

    def cancel(self) -> None:
        self.inner.cancel()

    def close(self) -> None:
        self.inner.close()
