"""What the data pump, the Data Driven Query and Bulk Insert share: all but the writing of the rows."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.tasks.data_pump import DataPump
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.pump.rules import Rules
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.runtime.loads import Load
from airflow_provider_dts.runtime.sql import queries
from airflow_provider_dts.scripting.transform.lookup_sessions import LookupSessions
from airflow_provider_dts.stores.base import LoadOptions, Query, Source, Store, Table

if TYPE_CHECKING:
    from airflow_provider_dts.pump.rows import Counts
    from airflow_provider_dts.pump.writers.base import Writer

MakeWriter = Callable[[Store, bool, Table], "Writer"]
"""Takes the destination, whether lookups use the same session, and the table."""


def run_rows(
    task: RowTask, context: StepContext, make_writer: MakeWriter | None = None, *, source: Store | None = None
) -> None:
    """Run the task's pump, into its table unless `make_writer` is given.

    `source` is an open store to read in place of the task's source connection.
    """
    from airflow_provider_dts.pump.pump import run_pump
    from airflow_provider_dts.pump.rows import Counts
    from airflow_provider_dts.tasks.pump_host import StepHost
    from airflow_provider_dts.tasks.resuming import Resumption

    task = _with_settings(task, context)
    counts = Counts()
    own, pump = context.step.task.model_copy(), task.model_copy()
    addresses = {name: context.run.address(name) for name in (task.source, task.destination)}
    with ExitStack() as stack:
        passed_over: list[Counter[str]] = []
        stack.callback(lambda: _report(counts, sum(passed_over, Counter()), context))
        source, destination, lookups = stack.enter_context(_connect(task, context, source))
        sessions = {destination, *lookups.stores.values()}
        resumption = Resumption(task, context, destination, counts)
        stack.enter_context(resumption.telling_what_stands())
        resumption.claim()
        read = stack.enter_context(_read(task, context, source, destination, sessions))
        passed_over.append(read.passed_over)
        writer = make_writer and partial(make_writer, destination, lookups.shares_destination)
        with ExitStack() as scripts:  # A script's last write may yet fail the step.
            host = StepHost(task, context, read, lookups, resumption, scripts)
            origin = None if resumption.may_watch_rows else source
            target = run_pump(task, read.rows, destination, load_options(task), host, counts, writer, origin)
        resumption.finish()
    seen = replace(target.table, columns=target.columns)
    load = Load(context.name, own, addresses, pump, host.columns, seen, counts.written)
    context.run.loads.append(load)


def _with_settings(task: RowTask, context: StepContext) -> RowTask:
    """Return the task with the settings' `allow_truncation` and `max_errors` in place of its own."""
    changes = context.run.settings.model_dump(include={"allow_truncation", "max_errors"}, exclude_none=True)
    if "max_errors" in changes and isinstance(task, DataPump):
        changes["all_or_nothing"] = False  # Most exports have it, and it would make the setting mean little.
    return task.model_copy(update=changes) if changes else task


def load_options(task: RowTask) -> LoadOptions:
    if not isinstance(task, DataPump):
        return LoadOptions()
    return LoadOptions(
        task.fast_load, task.table_lock, task.check_constraints, task.keep_nulls, task.keep_identity
    )


@contextmanager
def _connect(
    task: RowTask, context: StepContext, source: Store | None
) -> Iterator[tuple[Store, Store, LookupSessions]]:
    """Yield the sessions of the source, the destination and the lookups."""
    # The source shares its session with its connection's lookups, but never with the destination.
    names = list(dict.fromkeys([task.destination, *(each.connection for each in task.lookups.values())]))
    needs_source = source is None and task.source not in names[1:]
    with context.connect(*names, *[task.source] * needs_source) as sessions:
        stores, lookups = dict(zip(names, sessions, strict=False)), LookupSessions()
        runs_sql = not isinstance(task, DataPump) or task.lookups or not task.fast_load
        needs_savepoints = Rules.of(task).outlives_refusals
        for store in stores.values():
            store.do_without_savepoints(bool(runs_sql or store.commits_later) and not needs_savepoints)
        if task.lookups:
            from airflow_provider_dts.scripting.transform.lookup_placement import (
                place_lookups,  # It needs SQLGlot.
            )

            lookups = place_lookups(task, context, stores)
        with lookups.running(context):
            yield source or (sessions[-1] if needs_source else stores[task.source]), sessions[0], lookups


@contextmanager
def _read(
    task: RowTask, context: StepContext, source: Store, destination: Store, sessions: Iterable[Store]
) -> Iterator[Source]:
    from airflow_provider_dts.pump.expected import expected_columns
    from airflow_provider_dts.stores.spool import spooled

    query = source_of(task, context)
    scopes = {each.blocking_scope for each in sessions if each is not source}
    if source.blocking_scope and source.blocking_scope in scopes:
        # There an open read and this step's own writes would wait for each other.
        with spooled(source.read(query), task.last_row) as rows:
            yield Source(rows)
    else:
        with source.read_for_load(query, partial(expected_columns, task, destination)) as read:
            yield read


def source_of(task: RowTask, context: StepContext) -> Query | str:
    if not task.source_sql:
        return str(task.source_table)
    parameters = [context.run.globals[name] for name in task.parameters]
    batches = queries(task.source_sql, parameters, native=context.is_native(task.source))
    if len(batches) != 1:
        raise DtsError("`source_sql` must be one batch. Move the others to an Execute SQL step.")
    return batches[0]


def _report(counts: Counts, passed_over: Counter[str], context: StepContext) -> None:
    lines = passed_over.total()
    context.rows, context.counts.read = counts.written, counts.read + lines
    context.counts.skipped, context.counts.rejected = counts.skipped + lines, counts.rejected
    notes = [context.note] if context.note else []
    if counts.rejected and context.rejects_place:
        notes.append(f"{counts.rejected:,} row(s) were rejected, and are kept in {context.rejects_place}.")
        context.log(notes[-1], logging.WARNING)
    if lines:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in passed_over.items())
        notes.append(f"{lines:,} line(s) of the source were passed over: {kinds}.")
    if counts.cuts and counts.written:
        notes.append(f"{counts.cuts:,} value(s) were cut to fit.")
    context.note = " ".join(notes) or None
