"""Runs rows in batches while that succeeds, and narrows a failure down to its row.

Only a row that fails when run alone is refused, so batching can change neither which rows are nor why.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from enum import IntEnum
from functools import partial
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.errors import DtsError, RowError, StoreError
from airflow_provider_dts.pump.arrays import without_rows
from airflow_provider_dts.pump.dispatch.work import Failure, RestartableTransaction
from airflow_provider_dts.pump.rows import Reject, Rows
from airflow_provider_dts.pump.writers.base import Refusal, Writer
from airflow_provider_dts.stores.base import Store, Table
from airflow_provider_dts.stores.sql.batching import RowFailedError, RunMany, Template, batch_runner_for

log = logging.getLogger(__name__)

ROWS_TO_SEARCH_IN_TURN = 128
"""Where each failure means starting again, a search of this few rows goes through them one by one."""
BYTES_PER_WINDOW = 16 << 20
"""Batches are run together up to this size. The more keys a set has, the more of them share each page."""

_CHOICE = "\0choice"
_PARTS, _PARTS_WITHOUT_SAVEPOINTS = 4, 24


class _Way(IntEnum):
    FASTEST = 0
    LOOP = 1
    ROW_BY_ROW = 2


class QueryWriter(Writer):
    def __init__(
        self,
        store: Store,
        table: Table,
        queries: Mapping[str, Template],
        check_stopped: Callable[[], None] = lambda: None,
        *,
        shares_session: bool = False,
        may_repeat: bool = True,
    ) -> None:
        """Take the queries by kind. `check_stopped` raises if a failure may be due to cancelling.

        `shares_session` says that other SQL runs between the rows, so that they cannot be run again.
        `may_repeat` says that a rollback undoes all that a query does. Otherwise no row runs twice.
        """
        super().__init__(store)
        self._queries, self._check_stopped = queries, check_stopped
        self._kinds = pa.array(list(queries), pa.string())
        self._runner = batch_runner_for(store, table, list(queries.values()))
        self._work = RestartableTransaction(store, shares_session=shares_session)
        self._way, self._may_repeat = _Way.FASTEST, may_repeat
        self._plans: dict[tuple[frozenset[int], _Way], RunMany | None] = {}
        self._window_bytes = BYTES_PER_WINDOW
        self._culprit: tuple[StoreError, Reject] | None = None

    def transaction(self) -> AbstractContextManager[None]:
        return self._work.transaction()

    def write_all(
        self, batches: Iterator[Rows], tolerance: Callable[[], int]
    ) -> Iterator[tuple[Rows, Sequence[Refusal]]]:
        if not (self._may_repeat and self.store.has_savepoints and self._runner.undoes_any_error):
            yield from super().write_all(batches, tolerance)
            return
        for window in self._windows(batches):
            self._check_stopped()
            if is_clean := len(window) > 1 and self._write_together(window, tolerance()):
                yield from ((rows, ()) for rows in window)
            else:
                is_clean = len(window) == 1
                for rows, refusals in super().write_all(iter(window), tolerance):
                    is_clean &= not refusals
                    yield rows, refusals
            # A bad row undoes its whole window, so after one the windows start small.
            doubled = 2 * sum(rows.nbytes for rows in window)
            self._window_bytes = min(doubled, BYTES_PER_WINDOW) if is_clean else 0

    def _windows(self, batches: Iterator[Rows]) -> Iterator[list[Rows]]:
        window: list[Rows] = []
        size = 0
        try:
            for rows in batches:
                window.append(rows)
                if (size := size + rows.nbytes) >= self._window_bytes:
                    yield window
                    window, size = [], 0
        except DtsError:
            yield window  # An earlier row's failure is the one to report.
            raise
        yield window

    def _write_together(self, window: Sequence[Rows], tolerance: int) -> bool:
        """Run all the rows in one attempt, or leave them all to `write` and return False."""
        try:
            batch = pa.concat_batches([self._parameters(rows) for rows in window])
        except (DtsError, pa.ArrowInvalid):  # A query is missing, or the batches fill different columns.
            return False
        self._prepare(tolerance)
        if not (batch.num_rows and (run := self._plan(batch))):
            return False
        if failure := self._work.attempt(partial(self._run, run, batch)):
            self._check_stopped()
            if not failure.undone:
                raise StoreError(str(failure.error))
            return False
        self._work.record(batch)
        return True

    def _prepare(self, tolerance: int) -> None:
        if self._may_repeat and (tolerance or not self.store.has_savepoints):
            self._work.keep_journal()
        self._plans.clear()  # A translation may hold the time of day.

    def write(self, rows: Rows, tolerance: int) -> Sequence[Refusal]:
        self._prepare(tolerance)
        batch = self._parameters(rows)
        refusals: list[Refusal] = []
        start, size = 0, len(rows)
        suspects = range(0)  # One of these rows has made a batch fail.
        takes_batches = self._may_repeat or (not tolerance and self._runner.names_failed_row)
        while start < len(rows):
            size = size if takes_batches else 1
            stop = min(start + size, len(rows), suspects.start if start < suspects.start else len(rows))
            stop = min(stop, suspects.stop) if start in suspects else stop
            run = self._plan(batch[start:stop], is_search=start in suspects)
            if not (failure := self._work.attempt(partial(self._run, run, batch[start:stop]))):
                if stop == suspects.stop:
                    self._slow_down("its rows succeed in smaller ones")
                start, size = stop, size if stop in suspects else 2 * size
                continue
            self._check_stopped()
            can_go_on = (failure.undone and (self._may_repeat or not run)) or self._work.can_restart
            is_row_error = isinstance(failure.error, RowError)
            if failure.row is not None and not (run and can_go_on):
                refusal = Refusal(start + failure.row, str(failure.error))
                if is_row_error and len(refusals) == tolerance:
                    return [*refusals, refusal]
                if not (is_row_error and can_go_on):
                    self._give_up(rows, refusal, is_row_error=is_row_error)
            elif not can_go_on:
                raise StoreError(str(failure.error))
            if not run and failure.row == 0:
                refusals.append(Refusal(start, str(failure.error)))
                start, size, suspects = start + 1, max(size, 2), range(0)
            elif not is_row_error:
                self._slow_down(str(failure.error).partition("\n")[0])
                suspects = range(0)
            else:
                suspects, size = self._narrow(range(start, stop), failure)
            if not failure.undone:
                self._start_again(_without(batch[:start], refusals))
        self._work.record(_without(batch, refusals))
        return refusals

    def find_culprit(self, error: BaseException) -> Reject | None:
        return self._culprit[1] if self._culprit and self._culprit[0] is error else None

    def _parameters(self, rows: Rows) -> pa.RecordBatch:
        """Return the columns that the queries read, and each row's choice."""
        kinds = pa.repeat("insert", len(rows)) if rows.kinds is None else rows.kinds
        choices = pc.index_in(kinds, self._kinds)
        if choices.null_count:
            position = pc.index(choices.is_null(), True).as_py()
            kind = kinds[position].as_py()
            raise DtsError(rows.about(position, f"It needs the {kind} query. Add `queries.{kind}`."))
        read = {name for query in self._queries.values() for name in query.columns}
        filled = rows.values.schema.names
        for kind in pc.unique(kinds).to_pylist():
            if unfilled := [name for name in self._queries[kind].columns if name not in filled]:
                raise DtsError(
                    f"The {kind} query reads the column {unfilled[0]!r}, which nothing fills. "
                    "Add it to `columns`, or set it in a transformation."
                )
        arrays = {name: rows.values[name] for name in filled if name in read}
        return pa.record_batch({**arrays, _CHOICE: choices})

    def _plan(self, batch: pa.RecordBatch, *, is_search: bool = False) -> RunMany | None:
        way = self._way
        if not self.store.has_savepoints and (
            not self._work.can_restart or (is_search and batch.num_rows <= ROWS_TO_SEARCH_IN_TURN)
        ):
            way = max(way, _Way.LOOP)
        if way is _Way.ROW_BY_ROW or batch.num_rows == 1:
            return None
        chosen = frozenset(pc.unique(batch[_CHOICE]).to_pylist())
        if (chosen, way) not in self._plans:
            self._plans[chosen, way] = self._runner.batched(sorted(chosen), loop_only=way is _Way.LOOP)
        return self._plans[chosen, way]

    def _run(self, run: RunMany | None, batch: pa.RecordBatch) -> None:
        if run:
            return run(batch, batch[_CHOICE])
        for position, row in enumerate(batch.to_pylist()):
            self._check_stopped()
            try:
                self._runner.run_one(row[_CHOICE], row)
            except StoreError as error:
                raise RowFailedError(position, error) from None
        return None

    def _narrow(self, failed: range, failure: Failure) -> tuple[range, int]:
        """Return the rows still under suspicion, and how many rows to try at a time."""
        if failure.row is not None:
            return failed[failure.row : failure.row + 1], max(failure.row, 1)
        parts = _PARTS if self.store.has_savepoints else _PARTS_WITHOUT_SAVEPOINTS
        return failed, max(len(failed) // parts, 1)

    def _slow_down(self, reason: str) -> None:
        if self._way is not _Way.ROW_BY_ROW:
            self._way = _Way(self._way + 1)
            log.info("A batch failed through no row's fault, so a plainer way is used: %s", reason)

    def _start_again(self, accepted: pa.RecordBatch) -> None:
        try:
            for batch in self._work.restart():
                self._run(self._plan(batch), batch)
            if accepted.num_rows:
                self._run(self._plan(accepted), accepted)
        except StoreError as error:
            raise StoreError(f"Rows that had succeeded failed when they were run again. {error}") from None

    def _give_up(self, rows: Rows, refusal: Refusal, *, is_row_error: bool) -> NoReturn:
        if not is_row_error:
            kind = "insert" if rows.kinds is None else rows.kinds[refusal.position].as_py()
            raise StoreError(rows.about(refusal.position, f"The {kind} query failed. {refusal.reason}"))
        error = StoreError(
            f"{refusal.reason}\nThat ended the transaction, which this step shares with other work, "
            "so max_errors cannot apply. Correct the row, or leave it out in the source query."
        )
        self._culprit = error, rows.reject(refusal.position, str(error))
        raise error


def _without(batch: pa.RecordBatch, refusals: Sequence[Refusal]) -> pa.RecordBatch:
    return without_rows(batch, [refusal.position for refusal in refusals])
