"""Takes source rows through a stage to a writer, a commit at a time, and accounts for every row."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import attrgetter

import pyarrow as pa

from airflow_provider_dts.errors import DtsError, RowError, StoreError
from airflow_provider_dts.pump.host import PumpHost
from airflow_provider_dts.pump.relay import Relay
from airflow_provider_dts.pump.rows import AbortError, Counts, Reject, Rows
from airflow_provider_dts.pump.rules import Rules
from airflow_provider_dts.pump.stages.base import Stage
from airflow_provider_dts.pump.writers.base import Refusal, Writer

_REJECTS_HELD = 2000


class Pipeline:
    def __init__(
        self,
        stage: Stage,
        writer: Writer,
        rules: Rules,
        host: PumpHost,
        counts: Counts,
        done_before: int,
        relay: Relay | None = None,
    ) -> None:
        """Prepare a load. An earlier try has dealt with the source's first `done_before` rows."""
        self._stage, self._writer, self._rules, self._host = stage, writer, rules, host
        self._counts, self._done_before, self._relay = counts, done_before, relay
        self._commit_size = 0 if writer.store.commits_once else rules.commit_size
        self._unkept: list[Reject] = []
        self._first_reject: Reject | None = None
        self._sent = self._added = self._rejects_ahead = 0
        self._started = self._ended = False

    def run(self, batches: Iterable[pa.RecordBatch]) -> None:
        rules, counts = self._rules, self._counts
        source = _Source(batches, max(rules.first_row - 1, self._done_before), rules.last_row)
        try:
            while not self._ended:
                source.has_more()  # Reading first keeps the destination free while a slow source starts.
                self._commit_one_batch(source)
        except BaseException as error:
            counts.pending, counts.skipped = 0, counts.read - counts.written - counts.rejected
            try:
                self._keep_rejects()
            except DtsError as unkept:
                raise DtsError(f"{error}\n{unkept}") from error
            finally:
                with suppress(DtsError):  # The first error is the one to report.
                    self._stage.after_pump()
            raise
        self._stage.after_pump()

    def _commit_one_batch(self, source: _Source) -> None:
        sent_before = self._sent
        try:
            with self._host.around_transaction():
                abort = self._load_and_commit(source)
            self._host.after_commit()
            if abort:
                raise abort
        except DtsError as error:
            if isinstance(error, RowError) or self._writer.store.commits_once:
                self._counts.in_doubt = 0
            culprit = None
            with suppress(DtsError):
                culprit = self._writer.find_culprit(error)
                self._stage.after_batch()
            if culprit:
                self._reject(culprit, fatal=True)
            raise
        if self._sent > sent_before:
            self._stage.after_batch()

    def _load_and_commit(self, source: _Source) -> AbortError | None:
        """Return what stopped the pump, if the rows before it were committed all the same."""
        counts, abort = self._counts, None
        with self._writer.transaction(), ExitStack() as unless_whole:
            unless_whole.callback(self._writer.store.forbid_commit)  # The caller may own the transaction.
            if self._relay:
                source.put_back(self._relay(source.whole_batches(), partial(self._count_relayed, source)))
            try:
                self._write(self._transformed(source))
            except AbortError as error:
                if not self._rules.commit_final_batch:
                    raise
                abort = error
            self._keep_rejects()
            if self._ended and not abort:
                self._require_some_row()
            self._host.before_commit(abort.number - 1 if abort and abort.number else source.consumed)
            unless_whole.pop_all()
            counts.in_doubt = counts.pending
        counts.written += counts.pending
        counts.pending = counts.in_doubt = 0
        return abort

    def _count_relayed(self, source: _Source, rows: int) -> None:
        source.consumed += rows
        self._counts.read += rows
        self._counts.pending += rows
        self._sent += rows
        self._host.progress(self._sent)

    def _require_some_row(self) -> None:
        """Fail if every source row was rejected: `max_errors` is for a few bad rows among good ones."""
        counts = self._counts
        others = counts.written + counts.pending - self._added + counts.skipped + self._done_before
        if self._first_reject and others <= 0:
            raise DtsError(
                f"{self._first_reject}\nAll {counts.rejected:,} row(s) were rejected, so the load fails "
                "whatever max_errors allows."
            )

    def _transformed(self, source: _Source) -> Iterator[Rows]:
        """Yield one commit's rows. A full one ends without reading on, so later trouble cannot undo it."""
        full_at = self._sent + self._commit_size
        if not self._started:
            self._started = True
            opening = self._stage.before_source()
            # A resumed load has these rows already, but its script still needs the phase.
            yield from self._counted(rows for rows in opening if not self._done_before)
        while (room := full_at - self._sent if self._commit_size else self._stage.batch_rows) > 0:
            if (tolerance := self._tolerance() - self._rejects_ahead) < 0:
                return
            if self._stage.finished or not source.has_more():
                self._ended = True
                yield from self._counted(self._stage.after_source())
                return
            number = source.consumed + 1
            batch = source.take(min(room, self._stage.batch_rows, self._writer.batch_rows))
            yield from self._counted(self._stage.transform(batch, number, tolerance))

    def _counted(self, batches: Iterable[Rows]) -> Iterator[Rows]:
        for rows in batches:
            self._counts.read += rows.read
            self._counts.skipped += rows.skipped
            self._counts.cuts += rows.cuts
            self._sent += len(rows)
            self._added += 0 if rows.first_number else len(rows)
            self._rejects_ahead += len(rows.rejects)
            yield from _split_at_rejects(rows) if self._rules.commit_final_batch else [rows]
            self._host.progress(self._sent)

    def _write(self, batches: Iterator[Rows]) -> None:
        def tolerance() -> int:
            return 0 if self._rules.all_or_nothing else self._tolerance()

        writer = self._writer
        write_all = Writer.write_all if self._stage.uses_sessions else type(writer).write_all
        for rows, refusals in write_all(writer, batches, tolerance):
            stopped = len(refusals) > tolerance()
            self._counts.pending += (refusals[-1].position + 1 if stopped else len(rows)) - len(refusals)
            self._rejects_ahead -= len(rows.rejects)
            try:
                self._settle(rows, refusals)
            finally:
                self._stage.after_write(rows, refusals)

    def _settle(self, rows: Rows, refusals: Sequence[Refusal]) -> None:
        for reject in sorted([*rows.refused(refusals), *rows.rejects], key=attrgetter("number")):
            self._reject(reject, fatal=self._rules.all_or_nothing and reject.destination is not None)
        if len(self._unkept) >= _REJECTS_HELD:
            self._keep_rejects()

    def _reject(self, reject: Reject, *, fatal: bool) -> None:
        self._counts.rejected += 1
        self._unkept.append(reject)
        self._first_reject = self._first_reject or reject
        limit = self._rules.max_errors
        if self._counts.rejected > limit > 0:
            advice = f"That is one more rejected row than the {limit:,} that max_errors allows."
            raise AbortError(f"{reject}\n{advice}", reject.number)
        if fatal or not limit:
            raise AbortError(str(reject), reject.number)

    def _tolerance(self) -> int:
        return self._rules.max_errors - self._counts.rejected

    def _keep_rejects(self) -> None:
        rejects, self._unkept = self._unkept, []
        if rejects:
            self._host.keep_rejects(rejects)


class _Source:
    def __init__(self, batches: Iterable[pa.RecordBatch], skip: int, last_row: int) -> None:
        self.consumed = 0
        self._batches, self._skip, self._last_row = iter(batches), skip, last_row
        self._rest = pa.record_batch([])

    def has_more(self) -> bool:
        while not 0 < self._last_row <= self.consumed:
            if not self._rest.num_rows:
                if (batch := self._next_batch()) is None:
                    break
                self._rest = batch
            elif self.consumed < self._skip:
                self.take(self._skip - self.consumed)
            else:
                return True
        return False

    def whole_batches(self) -> Iterator[pa.RecordBatch]:
        """Yield batches without counting their rows as consumed."""
        while self.has_more():
            batch, self._rest = self._rest, pa.record_batch([])
            yield batch

    def put_back(self, batches: Iterable[pa.RecordBatch]) -> None:
        self._batches = chain(batches, self._batches)

    def _next_batch(self) -> pa.RecordBatch | None:
        try:
            return next(self._batches, None)
        except RowError as error:  # A writer would take it for the destination's.
            raise StoreError(str(error)) from None

    def take(self, most: int) -> pa.RecordBatch:
        count = min(most, self._rest.num_rows, self._last_row - self.consumed if self._last_row else most)
        taken, self._rest = self._rest.slice(0, count), self._rest.slice(count)
        self.consumed += count
        return taken


def _split_at_rejects(rows: Rows) -> Iterator[Rows]:
    """Cut the rows after each reject, so that nothing is written past the row at which the pump stops."""
    numbers, start = rows.numbers.to_pylist() if rows.rejects else [], 0
    for reject in rows.rejects:
        stop = bisect_right(numbers, reject.number)
        yield replace(rows.part(start, stop), rejects=[reject])
        start = stop
    yield rows.part(start, len(rows))
