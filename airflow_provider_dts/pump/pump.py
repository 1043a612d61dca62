"""Assembles a pump and runs it: the source, a survey of its text, a stage of transformations, a writer."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import pyarrow as pa

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.tasks.data_pump import DataPump
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.pump.declared import ColumnMap
from airflow_provider_dts.pump.destination import find_target
from airflow_provider_dts.pump.host import PumpHost
from airflow_provider_dts.pump.pipeline import Pipeline
from airflow_provider_dts.pump.plan import plan_stage
from airflow_provider_dts.pump.relay import plan_relay
from airflow_provider_dts.pump.rows import Counts
from airflow_provider_dts.pump.rules import Rules
from airflow_provider_dts.pump.target import Target, own_columns
from airflow_provider_dts.pump.writers.base import Writer
from airflow_provider_dts.pump.writers.table import TableWriter
from airflow_provider_dts.stores.base import LoadOptions, Store, Table


def run_pump(
    task: RowTask,
    rows: pa.RecordBatchReader,
    destination: Store,
    options: LoadOptions,
    host: PumpHost,
    counts: Counts,
    make_writer: Callable[[Table], Writer] | None = None,
    source: Store | None = None,
) -> Target:
    """Take the rows through the task's transformations into its table, or else to `make_writer`'s writer.

    `counts` is kept up to date, so that it also tells what a failed load did. Given `source`, the store
    that `rows` come from, a plain copy may pass them on undecoded, so that `host` does not see their values.
    """
    columns, rules = own_columns(rows.schema), Rules.of(task)
    target = find_target(task, columns, destination, options, host.locale)
    stage = plan_stage(task, columns, target, counts, host)
    done_before = host.start(columns.names)
    relay = None
    if make_writer:
        writer = make_writer(target.table)
    else:
        writer = TableWriter(destination, target.table, options, tolerant=rules.outlives_refusals)
        relay = plan_relay(source, len(columns), stage, rules, destination, target) if source else None
    with closing(target.survey.watch(rows, rules, host.check)) as surveyed:
        pipeline = Pipeline(stage, writer, rules, host, counts, done_before, relay)
        pipeline.run(host.watch(surveyed, target.survey.signature))
    return target


class PumpCounts(NamedTuple):
    rows: int
    truncated: int
    """Values that `allow_truncation` let through with a part missing."""


class PumpError(DtsError):
    def __init__(self, message: str, rows_committed: int = 0) -> None:
        super().__init__(message)
        self.rows_committed = rows_committed


def pump(
    rows: pa.RecordBatchReader,
    destination: Store,
    table: str,
    *,
    columns: ColumnMap = "by_name",
    options: LoadOptions = LoadOptions(),  # noqa: B008
    commit_size: int = 0,
    allow_truncation: bool = False,
    locale: str | None = None,
    progress: Callable[[int], None] = lambda _: None,
) -> PumpCounts:
    """Append `rows` to `table`, committing every `commit_size` rows, or once if that is 0.

    `progress` is told how many rows have been sent so far. Inside a transaction of the caller's,
    each commit joins that transaction and lasts only if it does.
    """
    if commit_size < 0:
        raise PumpError(f"The commit size is {commit_size}. Give a number of rows, or 0 for all or nothing.")
    task = DataPump(
        source="",
        destination="",
        destination_table=table,
        columns=columns if isinstance(columns, str) else {to: read for read, to in columns},
        commit_size=commit_size,
        allow_truncation=allow_truncation,
    )
    counts = Counts()
    try:
        run_pump(task, rows, destination, options, _PlainHost(locale, progress), counts)
    except DtsError as error:
        raise PumpError(f"{error}\n{what_stands(destination, table, counts)}", counts.written) from error
    except BaseException as error:
        error.add_note(what_stands(destination, table, counts))
        raise
    return PumpCounts(counts.written, counts.cuts)


class _PlainHost(PumpHost):
    def __init__(self, locale: str | None, progress: Callable[[int], None]) -> None:
        self.locale, self._progress = locale, progress

    def progress(self, rows: int) -> None:
        self._progress(rows)


def what_stands(destination: Store, table: str, counts: Counts) -> str:
    """Say what a load that has failed leaves in its table."""
    if destination.keeps_undone_rows():
        return (
            f"{table} cannot roll back, so it keeps the rows that it had taken, counted or not. "
            "Remove them before the next run, or give the table transactions (InnoDB)."
        )
    committed = f"The first {counts.written:,} row(s) were committed to {table}"
    if destination.commits_later or not (counts.written or counts.in_doubt):
        return f"No rows were committed to {table}."
    if not counts.in_doubt:
        return f"{committed}, and none after them."
    doubt = f"The commit of {counts.in_doubt:,} row(s) got no clear answer, so they may be in {table}."
    return f"{committed}. {doubt}" if counts.written else doubt
