"""Loads a table in bulk, and still finds the single rows that the server refuses."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import chain, islice, pairwise

import pyarrow as pa

from airflow_provider_dts.errors import RowError, StoreError
from airflow_provider_dts.pump.arrays import without_rows
from airflow_provider_dts.pump.rows import Reject, Rows
from airflow_provider_dts.pump.writers.base import Refusal, Writer
from airflow_provider_dts.stores.base import LoadOptions, Store, Table

BYTES_PER_LOAD = 32 << 20
"""The rows of one load stay in memory until the server has accepted them. Each such wait idles a core."""
ROWS_PER_TOLERANT_LOAD = 1 << 15
"""A load with a bad row is sent twice, so loads are small where bad rows are expected."""

_ROWS_PER_PIECE = 1 << 12
_ROWS_PER_TRIAL = 1 << 8
_PARTS = 4
_MANY_REFUSALS = 16
"""Finding this many in a load, one by one, costs more than a load that passes over duplicates."""


class TableWriter(Writer):
    def __init__(self, store: Store, table: Table, options: LoadOptions, *, tolerant: bool) -> None:
        """Prepare a load. `tolerant` says that the transaction must outlive a refused row."""
        super().__init__(store)
        self._table, self._options, self._tolerant = table, replace(options, recoverable=tolerant), tolerant
        self._in_doubt: list[Rows] = []
        self._lately_refused = 0
        """In this batch and the one before, since `_load_unique` last gave up."""
        self._met_duplicates = False
        """In the last load. A few rows of the next will most likely show that it has some too."""
        self._room = 0
        """How many more refusals the pump can bear."""
        if tolerant and store.has_savepoints:
            self.batch_rows = ROWS_PER_TOLERANT_LOAD

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.store.transaction():
            yield
            if self.store.commits_once and not self._in_doubt:
                self._load([])  # A file is replaced even when no rows come.
        self._in_doubt = []

    def write(self, rows: Rows, tolerance: int) -> Sequence[Refusal]:
        self._in_doubt = [rows]
        if self.store.has_savepoints:
            refusals: list[Refusal] = []
            self._room = tolerance
            for refusal in islice(self._isolate(rows.values, 0), tolerance + 1):
                refusals.append(refusal)
                self._room -= 1
            self._lately_refused = min(self._lately_refused, len(refusals))
            return refusals
        foreseen = self._foresee(rows)[: tolerance + 1] if self._tolerant else []
        end = foreseen[-1].position if len(foreseen) > tolerance else len(rows)
        values = rows.values[:end]
        self._load([without_rows(values, [position for position, _ in foreseen[:tolerance]])])
        return foreseen

    def write_all(
        self, batches: Iterator[Rows], tolerance: Callable[[], int]
    ) -> Iterator[tuple[Rows, Sequence[Refusal]]]:
        if self._tolerant:
            yield from super().write_all(batches, tolerance)
            return
        for first in batches:
            window: list[Rows] = []
            self._in_doubt = window
            try:
                self._load(self._one_load(chain([first], batches), window))
            except RowError:
                if not self.store.has_savepoints:
                    raise
                yield from super().write_all(iter(window), tolerance)
            else:
                yield from ((rows, ()) for rows in window)

    def find_culprit(self, error: BaseException) -> Reject | None:
        if self.store.has_savepoints and isinstance(error.__cause__, RowError) and type(error) is StoreError:
            return self._rehearse()  # The server ended the transaction, savepoints and all.
        if not isinstance(error, RowError):
            return None
        for clue, suspects in ((error, self._in_doubt[::-1]), (None, self._in_doubt)):
            for rows in suspects:
                for refusal in self._foresee(rows, clue):
                    return rows.reject(*refusal)
        return None

    def _rehearse(self) -> Reject | None:
        """Load the last rows again, with care, in a transaction that is never committed."""
        self._options, self._room, culprit = replace(self._options, recoverable=True), 0, None
        with suppress(StoreError), self.store.transaction():
            self.store.forbid_commit()
            found = (rows.reject(*each) for rows in self._in_doubt for each in self._isolate(rows.values, 0))
            culprit = next(found, None)
        return culprit

    def _foresee(self, rows: Rows, clue: RowError | None = None) -> list[Refusal]:
        found = self.store.foresee_refusals(self._table, rows.values, self._options, clue)
        return [Refusal(*each) for each in sorted(found.items())]

    def _load(self, batches: Iterable[pa.RecordBatch]) -> None:
        with self.store.savepoint() if self.store.has_savepoints else nullcontext():
            self.store.load(self._table, batches, self._options)

    def _isolate(self, values: pa.RecordBatch, offset: int) -> Iterator[Refusal]:
        """Load what the server takes, in order, by splitting whatever it refuses."""
        count = values.num_rows
        tried, self._met_duplicates = values[:_ROWS_PER_TRIAL] if self._met_duplicates else values, False
        try:
            # In pieces, so that the server takes in one while the next is prepared.
            self._load(tried.slice(start, _ROWS_PER_PIECE) for start in range(0, len(tried), _ROWS_PER_PIECE))
        except RowError as error:
            clue, suspect = error.with_traceback(None), error.suspect
        else:
            if len(tried) < count:
                yield from self._isolate(values[len(tried) :], offset + len(tried))
            return
        if count == 1:
            self._lately_refused += 1
            yield Refusal(offset, str(clue))
            return
        if self._lately_refused >= _MANY_REFUSALS and (repeats := self._load_unique(values, clue)):
            self._lately_refused += len(repeats)
            self._met_duplicates = True
            yield from map(Refusal, map(offset.__add__, repeats), repeats.values())
            return
        if suspect is not None and suspect < count:
            # The rest is halved too, or with many bad rows it would be sent again for each of them.
            edges = {0, suspect, suspect + 1, (suspect + 1 + count) // 2, count}
        else:
            edges = {count * part // _PARTS for part in range(_PARTS + 1)}
        for start, stop in pairwise(sorted(edges)):
            yield from self._isolate(values[start:stop], offset + start)

    def _load_unique(self, values: pa.RecordBatch, clue: RowError) -> dict[int, str] | None:
        """Load all but the duplicates and return those, or load nothing and return None."""
        with suppress(RowError), self.store.savepoint():
            repeats = self.store.load_unique(self._table, values, self._options, clue)
            if repeats is None or len(repeats) > self._room:  # Nothing may be written past the last refusal.
                raise clue
            return repeats
        self._lately_refused = 0
        return None

    def _one_load(self, batches: Iterator[Rows], taken: list[Rows]) -> Iterator[pa.RecordBatch]:
        """Yield the values of one load. It ends where a block of the store's does, if that fits in memory."""
        # DuckDB, which has no savepoints, is never waited for, and needs the memory itself.
        most_bytes = BYTES_PER_LOAD if self.store.has_savepoints else BYTES_PER_LOAD * 3 // 8
        size, room = 0, self.store.rows_per_block or sys.maxsize
        for rows in batches:
            taken.append(rows)
            size, room = size + rows.nbytes, room - len(rows)
            is_full = size >= most_bytes or room <= 0
            self.batch_rows = min(type(self).batch_rows, sys.maxsize if is_full else room)
            yield rows.values
            if is_full:
                return
