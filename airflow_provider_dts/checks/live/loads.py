"""Checks a pump, a Data Driven Query or a Bulk Insert against its real source and destination."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial

import pyarrow as pa

from airflow_provider_dts.checks.live.catalog import ForeseenCatalog
from airflow_provider_dts.checks.live.columns import check_columns, foreseen_table, target_of
from airflow_provider_dts.checks.live.files import check_rows
from airflow_provider_dts.checks.live.findings import StepFindings
from airflow_provider_dts.checks.live.notations import check_notations
from airflow_provider_dts.checks.live.origins import Origin, Read, note_added, origins_of
from airflow_provider_dts.checks.live.views import words_in
from airflow_provider_dts.errors import DtsError, UnsupportedError
from airflow_provider_dts.model.tasks.bulk_insert import BulkInsert
from airflow_provider_dts.model.tasks.data_pump import DataPump
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.pump.declared import destination_of
from airflow_provider_dts.pump.expected import expected_columns
from airflow_provider_dts.pump.target import own_columns
from airflow_provider_dts.runtime.bindings import Binder
from airflow_provider_dts.runtime.introspection import introspector_of, whereabouts
from airflow_provider_dts.sqltext.effects import effects_of
from airflow_provider_dts.sqltext.names import parse_table_name
from airflow_provider_dts.sqltext.scan import tokens
from airflow_provider_dts.stores.base import Query, Store
from airflow_provider_dts.stores.sql.session import NativeStore
from airflow_provider_dts.tasks.bulk_insert import as_pump
from airflow_provider_dts.tsql.syntax.references import references


def source_reader(
    task: RowTask, source: ForeseenCatalog, destination: ForeseenCatalog | None, *, native: bool
) -> Read | None:
    """Return a way to ask the source itself, unless that might change something or cannot be done yet."""
    store, sql = source.store, task.source_sql
    read: Query | str = str(task.source_table)
    if not store or (not sql and foreseen_table(source, str(read))):
        return None
    if sql:
        names_new_tables = any(source.is_foreseen(each.name) for each in references(sql))
        if task.parameters or names_new_tables or not effects_of(sql, native=native).only_reads:
            return None
        if source.endpoint.is_sql_server and "NEXT" in tokens(sql):
            return None  # There only NEXT VALUE FOR lets a query change anything.
        read = Query(sql, native=native)
    if isinstance(store.unwrapped, NativeStore) and not source.endpoint.is_sql_server:
        # A view or a function may write, so no row is asked for.
        rows = f"(\n{sql.rstrip().rstrip(';')}\n)" if sql else store.describe(str(read)).sql_name
        read = Query(f"SELECT * FROM {rows} dts_source WHERE 1 = 0", native=True)
    return partial(_reading, store, read, task, destination.store if destination else None)


def source_columns(task: RowTask, source: ForeseenCatalog, read: Read | None) -> pa.Schema | None:
    if read:
        with read() as rows:
            return own_columns(rows.schema)
    table = None if task.source_sql else foreseen_table(source, str(task.source_table))
    return pa.schema((each.name, each.type) for each in table.columns) if table and table.columns else None


def note_loaded(
    task: RowTask, sessions: Mapping[str, ForeseenCatalog], file: Origin | None, destination: ForeseenCatalog
) -> None:
    """Note whose text the task gives to its table and its queries: its source's, and its lookups'."""
    queried = (sessions.get(each.connection) for each in task.lookups.values())
    if not any(each and each.translates for each in (destination, *queried)):
        return
    origins = [file] if file else []
    for use in task.connection_uses():
        if (catalog := sessions.get(use.connection)) and catalog.endpoint.kind.has_transactions:
            names = [each.name for each in references(use.sql or "") if each.access == "read"]
            names += (
                [parse_table_name(task.source_table)]
                if use.place == ("source",) and task.source_table and not use.sql
                else []
            )
            origins += [
                each
                for name in names
                for each in origins_of(catalog, name, words_in(use.sql) if use.sql else None)
            ]
    destination.foresight.row_origins = origins
    if destination.translates:
        note_added(destination, parse_table_name(destination_of(task)[0]), origins)


def check_load(
    task: RowTask,
    columns: pa.Schema | None,
    read: Read | None,
    destination: ForeseenCatalog,
    binder: Binder,
    findings: StepFindings,
) -> bool:
    """Check the columns, and say whether they were known. `read` gives the rows of a source file."""
    if isinstance(task, DataPump):
        _require_loadable(task, destination, findings)
    if not (target := target_of(task, columns, destination, binder.settings.locale)) or columns is None:
        return False
    feeds = check_columns(task, columns, target, findings)
    check_notations(task, columns, target, feeds, read, binder.settings, findings)
    return True


def check_bulk_insert(
    bulk: BulkInsert, catalog: ForeseenCatalog, binder: Binder, findings: StepFindings
) -> None:
    if not (table := foreseen_table(catalog, bulk.table)):
        assert catalog.store
        table = catalog.store.describe(bulk.table)
    if not table.columns or not all(
        map(partial(_is_there, binder), filter(None, [bulk.file, bulk.format_file]))
    ):
        return  # That is reported with the step's files.
    pump, file = as_pump(bulk, table, binder.paths.locate, binder.ansi)

    @contextmanager
    def read() -> Iterator[pa.RecordBatchReader]:
        with closing(file), file.read(bulk.file) as rows:
            yield rows

    rows = None if findings.foresight.is_made(file.path) else read
    with read() as first:
        columns = own_columns(first.schema)
    if rows:
        check_rows(rows, pump.last_row, bulk.footer_rows, findings)
    note_loaded(pump, {}, Origin(file.path.name, rows), catalog)
    check_load(pump, columns, rows, catalog, binder, findings)


def may_be_refused_a_session(lookup: ForeseenCatalog | None, destination: ForeseenCatalog) -> bool:
    """Say whether a lookup may reach the loaded table in a way that the load's own session cannot."""
    if not (lookup and lookup.store and destination.store):
        return False
    if not lookup.store.reads_pending_rows:
        return lookup.endpoint.url == destination.endpoint.url
    if lookup is destination:
        return False
    own, home = (
        whereabouts(lookup.store, lookup.endpoint),
        whereabouts(destination.store, destination.endpoint),
    )
    if not own.shares_server(home) or own == home:
        return False
    return own.database == home.database or introspector_of(lookup.store).has_route_to(home.database)


@contextmanager
def _reading(
    store: Store, source: Query | str, task: RowTask, into: Store | None
) -> Iterator[pa.RecordBatchReader]:
    with store.read_for_load(source, partial(expected_columns, task, into) if into else list) as found:
        yield found.rows


def _is_there(binder: Binder, written: str) -> bool:
    try:
        return binder.paths.locate(written).exists()
    except DtsError:
        return False


def _require_loadable(task: DataPump, destination: ForeseenCatalog, findings: StepFindings) -> None:
    if destination.endpoint.scheme == "access":
        findings.unchecked("Only a run can tell whether an Access file's version and keys let it be written.")
    elif destination.translates and not destination.dialect.has_updatable_views:
        table = destination.find(parse_table_name(destination_of(task)[0]))
        if table and table.is_view:
            raise UnsupportedError(f"{table.name} is a view, which DuckDB cannot load. Name its table.")
