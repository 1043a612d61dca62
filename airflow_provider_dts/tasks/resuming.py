"""Lets a load that commits as it goes carry on where it stopped. Its place commits with its rows."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import pyarrow as pa

from airflow_provider_dts.errors import DtsError, MissingTableError, StoreError
from airflow_provider_dts.model.tasks.data_pump import DataPump
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.pump.declared import destination_of
from airflow_provider_dts.pump.fingerprint import Fingerprint
from airflow_provider_dts.pump.pump import what_stands
from airflow_provider_dts.pump.rows import Counts
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.runtime.introspection import count_rows, is_plain_table
from airflow_provider_dts.sqltext.own_tables import LOADS_TABLE
from airflow_provider_dts.stores.base import Store, Table
from airflow_provider_dts.stores.sql.introspection import sparing_the_transaction
from airflow_provider_dts.tasks.load_records import (
    DEFINITION,
    UNCOUNTED,
    Checkpoint,
    LoadRecord,
    create_table,
    has_table,
)


class Resumption:
    """Keeps one load's place. A load that is all or nothing keeps none, unless it finds a half-done one."""

    _table: Table
    _fingerprint: Fingerprint

    def __init__(self, task: RowTask, context: StepContext, store: Store, counts: Counts) -> None:
        self._task, self._context, self._store, self._counts = task, context, store, counts
        self._record: LoadRecord | None = None
        self._has_looked = self._is_resuming = False
        self._start = self._place = Checkpoint()
        self._unproved_count: int | None = None
        """The table's rows at the start, until it is known whether the load adds to them."""

    @property
    def skipped_rows(self) -> int:
        return self._start.source_rows

    @property
    def may_watch_rows(self) -> bool:
        """Say whether `watch` may need the values of the source's rows."""
        return self._record is not None or not self._has_looked

    def claim(self) -> None:
        """Become the load's writer. It comes before a slow source, which another run could overtake."""
        with suppress(MissingTableError):  # The source's SQL may yet create it.
            self._claim()

    def find_start(self) -> None:
        """Decide whether to resume or start afresh, or refuse."""
        self._claim()
        if not self._record:
            if self._context.run.attempt.is_retry:
                raise DtsError(
                    f"The last try may have committed rows to {destination_of(self._task)[0]}, and left no "
                    "record of them. Check the table, then clear this task to load it from the start."
                )
            return
        last, rows = self._start, count_rows(self._store, self._table)
        if last.rows_before == UNCOUNTED:
            raise self._refusal("the table's row count does not show whether they are still there")
        if last.rows_loaded and rows and self._context.run.attempt.share and self._record.has_other_shares():
            # The count proves nothing then. Only between two tries can no step have removed the rows.
            if not self._record.found_own_rows or rows < last.rows_before + last.rows_loaded:
                raise self._refusal("other map indexes load this table too, so its row count proves nothing")
        elif not last.rows_loaded or rows in (0, last.rows_before):  # An earlier step has taken them out.
            is_plain = is_plain_table(self._store, destination_of(self._task)[0])
            self._start = Checkpoint(rows_before=rows if is_plain else UNCOUNTED)
            self._unproved_count = None if is_plain else rows
            return
        elif rows != last.rows_before + last.rows_loaded:
            raise self._refusal(f"the table has since changed, and holds {rows:,} row(s)")
        if any(self._task.scripts()):
            raise self._refusal("its script may depend on the rows that it would skip")

    def watch(
        self, batches: Iterable[pa.RecordBatch], reading: Callable[[int], str]
    ) -> Iterator[pa.RecordBatch]:
        """Yield the same batches, once those to be skipped have proved to be the ones that were loaded.

        `reading` says how the dates and numbers of so many rows are read, which must not change either.
        """
        self._fingerprint = Fingerprint(reading)
        if not self._record:
            yield from batches
            return
        unproved = self._start.source_rows > 0
        for batch in self._fingerprint.watch(batches):
            if unproved and self._fingerprint.rows + batch.num_rows >= self._start.source_rows:
                if self._fingerprint.up_to(self._start.source_rows) != self._start.fingerprint:
                    break
                unproved, self._is_resuming = False, True
                self._count_earlier_tries()
            yield batch
        if unproved:
            raise self._refusal(
                "the source no longer starts with the same rows in the same order, "
                "or their dates or numbers now read differently, as under another locale"
            )

    def record(self, source_rows: int) -> None:
        """Save the place in the transaction that commits these rows, or raise if a newer writer has come."""
        if self._record:
            fingerprint = self._fingerprint.up_to(source_rows) or "unknown"
            loaded = self._start.rows_loaded + self._counts.written + self._counts.pending
            self._save(Checkpoint(0, source_rows, fingerprint, self._start.rows_before, loaded))

    def committed(self) -> None:
        """See whether the table counts the first rows: a trigger may have sent them elsewhere."""
        if (before := self._unproved_count) is not None and self._counts.written:
            self._unproved_count = None
            if count_rows(self._store, self._table) >= before + self._counts.written:
                self._start = self._start._replace(rows_before=before)
                self._save(self._place._replace(rows_before=before))

    def finish(self) -> None:
        """Mark the load as finished. The row stays, for a retry of a process that is killed now."""
        if self._record:
            self._context.signal.confirm()  # The next run must find a stopped load unfinished.
            self._save(self._place._replace(finished=1))

    @contextmanager
    def telling_what_stands(self) -> Iterator[None]:
        """Add to the step's error, if the block fails, what is committed and what a rerun will do."""
        try:
            yield
        except BaseException as error:
            context, counts, store = self._context, self._counts, self._store
            context.run.may_have_written |= counts.in_doubt > 0 or store.keeps_undone_rows()
            table = destination_of(self._task)[0] or self._task.destination
            if earlier := self._start.rows_loaded if self._is_resuming else 0:
                context.left_behind.append(f"This try resumed after {earlier:,} row(s) that are committed.")
            if self._start.rows_loaded and not (counts.written or counts.in_doubt):
                context.left_behind.append(f"This try added no rows to {table}.")
            else:
                context.left_behind.append(what_stands(store, table, counts))
            if self._record and isinstance(error, DtsError) and self._is_fenced(self._record):
                raise self._record.fenced() from error  # That is the cause of, say, a duplicate key.
            if (earlier or counts.written or counts.in_doubt) and not store.commits_later:
                context.left_behind.append(self._advice())
            raise

    def _count_earlier_tries(self) -> None:
        """Count what was done before this try. With no script, a row that was not loaded was rejected."""
        context, place, written = self._context, self._start.source_rows, self._start.rows_loaded
        rejected = max(0, place - max(0, self._task.first_row - 1) - written)
        context.counts.written_before, context.counts.rejected_before = written, rejected
        context.log(f"Resuming after source row {place:,}.")
        context.note = (
            f"It resumed after source row {place:,}. Earlier tries had written {written:,} of its row(s)"
            + (f", and rejected {rejected:,}." if rejected else ".")
        )

    def _is_fenced(self, record: LoadRecord) -> bool:
        with suppress(DtsError):
            self._context.signal.check()
            return record.is_fenced()
        return False

    def _advice(self) -> str:
        if not self._record:
            return "A rerun loads every row again, so look at the destination first."
        if any(self._task.scripts()) or self._start.rows_before == UNCOUNTED:
            return "This load cannot resume. Remove its rows before it runs again."
        if self._context.run.attempt.share:
            return "A retry resumes after the committed rows. So does a rerun, if the table is its own."
        return "A rerun resumes after the committed rows, unless they have been removed."

    def _claim(self) -> None:
        task, run, store = self._task, self._context.run, self._store
        if self._has_looked or store.commits_once or not isinstance(task, DataPump):
            return
        in_parts = task.commits_in_parts and not store.commits_later
        if has_table(store) or (in_parts and self._create_table()):
            self._table = store.describe(destination_of(task)[0])
            name = self._context.name
            record = LoadRecord(store, run.declared.name, name, self._table, run.attempt)
            # In a loop, each pass is a load of its own.
            is_first_pass = all(load.step != name for load in run.loads)
            if in_parts or self._is_open(record, is_first_pass):
                self._record, self._start = record, record.claim(counts_own=is_first_pass)
        self._has_looked = True

    def _create_table(self) -> bool:
        try:
            create_table(self._store)
        except StoreError as error:
            message = f"If this load stops halfway, it cannot resume. {error}\nTo allow that: {DEFINITION}"
            self._context.log(message, logging.WARNING)
            return False
        return True

    def _is_open(self, record: LoadRecord, counts_own: bool) -> bool:
        try:
            with sparing_the_transaction(self._store):
                return record.is_open(counts_own=counts_own)
        except StoreError as error:  # The table may be another login's.
            self._context.signal.check()
            self._context.log(
                f"{LOADS_TABLE} cannot be read, to look for a half-done load. {error}", logging.WARNING
            )
            return False

    def _save(self, place: Checkpoint) -> None:
        assert self._record
        with self._store.transaction():
            self._record.save(place, resumed=self._is_resuming)
        self._place = place

    def _refusal(self, reason: str) -> DtsError:
        assert self._record
        return DtsError(
            f"An earlier try stopped with {self._start.rows_loaded:,} row(s) committed to "
            f"{self._table.sql_name}. It cannot resume, as {reason}. To load from the start, remove those "
            f"rows. If they are gone already, run: "
            f"DELETE FROM {LOADS_TABLE} WHERE load_id = '{self._record.id}'"
        )
