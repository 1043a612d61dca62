"""The wrapper. It loads the translator, and so SQLGlot, only when it is given T-SQL."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from airflow_provider_dts.errors import StoreError
from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.stores.base import Column, LoadOptions, Query, RelayOffer, Result, Table
from airflow_provider_dts.stores.forwarding import ForwardingStore
from airflow_provider_dts.stores.sql.session import NativeStore
from airflow_provider_dts.stores.sql.translation.transactions import Transactions

if TYPE_CHECKING:
    from airflow_provider_dts.stores.sql.batching.programs import OpenSteps
    from airflow_provider_dts.stores.sql.translation.engine import SqlEngine
    from airflow_provider_dts.stores.sql.translation.session import TsqlSession
    from airflow_provider_dts.tsql.syntax.statements import Parameter


class TranslatingStore(ForwardingStore):
    """Makes a native store run T-SQL. Each database's folder has a subclass, which supplies the engine."""

    def __init__(self, native: NativeStore) -> None:
        super().__init__(native)
        self.native = native
        self._transactions = Transactions(native)
        self._cancelled = threading.Event()
        self._session: TsqlSession | None = None
        self._has_other_rows = False
        """Rows have been written by other means than T-SQL, which @@IDENTITY has not followed."""

    @property
    def runs_tsql(self) -> bool:
        return True

    @abstractmethod
    def new_engine(self) -> SqlEngine:
        """Return a view of the session's catalog, with nothing cached."""

    def execute(self, query: Query, *, max_rows: int = 0) -> Result:
        if not query.native:
            return self._tsql().execute(query, max_rows)
        self._forget_catalog()
        result = self.native.execute(query, max_rows=max_rows)
        self._has_other_rows |= bool(result.affected)
        return result

    def read(self, source: Query | str) -> AbstractContextManager[pa.RecordBatchReader]:
        if isinstance(source, Query) and not source.native:
            return self._tsql().read(source)
        self._forget_catalog()
        return self.native.read(source, row_errors=True)

    def load(self, table: Table, batches: Iterable[pa.RecordBatch], options: LoadOptions) -> None:
        self._has_other_rows = True
        self.native.load(table, batches, options)

    def relay(self, table: Table, offer: RelayOffer, options: LoadOptions) -> Iterable[pa.RecordBatch]:
        self._has_other_rows = True
        return self.native.relay(table, offer, options)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._forget_catalog()
        with self._transactions.callers():
            yield

    def translate(self, text: str, parameters: Sequence[Column]) -> OpenSteps:
        """Translate T-SQL once for any values of these columns, or refuse it if it has no such form."""
        return self._tsql().translate(text, parameters)

    def parameters_of(self, routine: TableName) -> Sequence[Parameter]:
        """Return the parameters of a procedure, or none if it does not exist."""
        return self._tsql().parameters_of(routine)

    @property
    def beyond_varchar(self) -> str | None:
        """Return a pattern for a character that makes a parameter of T-SQL an nvarchar."""
        return self._tsql().engine.dialect.code_page.beyond

    def check_cancelled(self) -> None:
        """Raise if the work was cancelled. The native store forgets a cancellation between two statements."""
        if self._cancelled.is_set():
            self._cancelled.clear()
            raise StoreError(f"{self.label}: the work was cancelled.")

    def check_transaction(self) -> None:
        self._transactions.check()
        self.native.check_transaction()

    def cancel(self) -> None:
        self._cancelled.set()
        self.native.cancel()

    def close(self) -> None:
        self._transactions.abandon()
        self.native.close()

    def _tsql(self) -> TsqlSession:
        self._cancelled.clear()
        if not self._session:
            from airflow_provider_dts.stores.sql.translation.session import TsqlSession

            self._session = TsqlSession(self.new_engine(), self._transactions, self._runner_for)
        if self._has_other_rows:
            self._session.forget_identity()
            self._has_other_rows = False
        return self._session

    def _runner_for(self, table: Table) -> Any:
        from airflow_provider_dts.stores.sql.batching import batch_runner_for

        return batch_runner_for(self, table, ())

    def _forget_catalog(self) -> None:
        if self._session:
            self._session.engine.forget()
