"""What a step is given for a connection that is inside the package's transaction."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

import pyarrow as pa

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.stores.base import Query, Result, Store, Table
from airflow_provider_dts.stores.forwarding import ForwardingStore
from airflow_provider_dts.stores.sql.batching import (
    BatchRunner,
    KeyedSelect,
    RunMany,
    Template,
    batch_runner_for,
)
from airflow_provider_dts.transactions.databases import Database
from airflow_provider_dts.transactions.participants import Participant


class SharedStore(ForwardingStore):
    """One connection's turn at a session that others may share, even within a step."""

    commits_later = True

    def __init__(self, participant: Participant, database: Database) -> None:
        super().__init__(participant.store)
        self._participant = participant
        self._database = database

    @property
    def in_transaction(self) -> bool:
        return True

    def session(self) -> Store:
        """Return the shared session, set to this connection."""
        if self._participant.failure:
            raise DtsError(self._participant.failure)
        self._participant.turn_to(self._database)
        return self.inner

    def execute(self, query: Query, *, max_rows: int = 0) -> Result:
        self._participant.before_sql(query)
        result = self.session().execute(query, max_rows=max_rows)
        self._participant.after_sql(query)
        return result

    @contextmanager
    def read(self, source: Query | str) -> Iterator[pa.RecordBatchReader]:
        query = source if isinstance(source, Query) else Query("")
        self._participant.before_sql(query)
        with self.session().read(source) as reader:
            yield reader
        self._participant.after_sql(query)

    def batch_runner(self, table: Table, templates: Sequence[Template]) -> BatchRunner:
        for template in templates:
            self._participant.before_sql(Query(template.text, template.columns, template.native))
        return SharedBatchRunner(self.session, table, templates)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.forbid_commit()
            raise

    def forbid_commit(self) -> None:
        self._participant.failure = self._participant.failure or (
            f"Part of the work on {self._database} was abandoned, so the transaction can only roll back."
        )

    def close(self) -> None:
        """Do nothing, as the session ends with the transaction."""


class SharedBatchRunner(BatchRunner):
    """Runs batched statements on a shared session, which a lookup may turn elsewhere between two calls."""

    def __init__(
        self, take_session: Callable[[], Store], table: Table, templates: Sequence[Template]
    ) -> None:
        super().__init__(take_session(), table, templates)
        self._take_session = take_session
        self._inner = batch_runner_for(self.store, table, templates)
        self.undoes_any_error = self._inner.undoes_any_error
        self.names_failed_row = self._inner.names_failed_row

    def run_one(self, choice: int, row: Mapping[str, object]) -> None:
        self._take_session()
        self._inner.run_one(choice, row)

    def batched(self, choices: Collection[int], *, loop_only: bool = False) -> RunMany | None:
        self._take_session()
        if not (inner := self._inner.batched(choices, loop_only=loop_only)):
            return None

        def run(rows: pa.RecordBatch, chosen: pa.Array) -> None:
            self._take_session()
            inner(rows, chosen)

        return run

    def is_stored(self) -> bool:
        self._take_session()
        return self._inner.is_stored()

    def select_many(self, select: KeyedSelect, keys: pa.RecordBatch, max_rows: int) -> pa.Table:
        self._take_session()
        return self._inner.select_many(select, keys, max_rows)
