"""Takes a package's steps in order, and its children's among them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial, reduce
from operator import or_
from pathlib import Path

import pyarrow as pa

from airflow_provider_dts.checks.children import child_problems
from airflow_provider_dts.checks.inventory import script_connections, step_references
from airflow_provider_dts.checks.live import loads
from airflow_provider_dts.checks.live.catalog import ForeseenCatalog, database_key, in_database
from airflow_provider_dts.checks.live.columns import schema_of
from airflow_provider_dts.checks.live.doubts import note_trigger
from airflow_provider_dts.checks.live.files import check_files, check_rows, check_sql_on_file, will_write
from airflow_provider_dts.checks.live.findings import StepFindings
from airflow_provider_dts.checks.live.foresight import Foresight
from airflow_provider_dts.checks.live.opening import Opener
from airflow_provider_dts.checks.live.origins import Origin, Read
from airflow_provider_dts.checks.live.statements import SqlCheck, check_views
from airflow_provider_dts.checks.readiness import changeable
from airflow_provider_dts.errors import DtsError, UnsupportedError
from airflow_provider_dts.model.base import Place, Problem
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.model.tasks.base import ConnectionUse
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.runtime.bindings import Address
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.sqltext.batches import split_batches
from airflow_provider_dts.sqltext.names import parse_table_name
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.tsql.types import SqlType
from airflow_provider_dts.workflow.deployment import Deployment
from airflow_provider_dts.workflow.graph import in_order, predecessors
from airflow_provider_dts.workflow.transaction.membership import joins

_SOURCE_SQL = ("source_sql",)
_MOST_WALKS = 5
"""How many runs of one child are followed, as nested runs multiply."""


class LiveCheck:
    """Checks any number of packages, each as if it were the only one to run."""

    def __init__(self) -> None:
        self._failures: dict[Hashable, str] = {}

    def problems(self, package: Package, deployment: Deployment) -> list[Problem]:
        with ExitStack() as cleanup:
            return _Walk(package, deployment, Opener(cleanup, self._failures), Foresight(), {}).problems()


class _Walk:
    def __init__(
        self,
        package: Package,
        deployment: Deployment,
        opener: Opener,
        foresight: Foresight,
        walked: dict[Path | str, list[int]],
    ) -> None:
        """`walked` has the steps of each run of each package, or 0 for a run that has not ended."""
        self._package, self._deployment, self._binder = package, deployment, deployment.binder(package)
        self._opener, self._foresight, self._walked = opener, foresight, walked
        self._sessions: dict[str, ForeseenCatalog] = {}

    def problems(self) -> list[Problem]:
        package, foresight = self._package, self._foresight
        start, runs = foresight.sight, self._walked.setdefault(package.origin.file or package.name, [])
        runs.append(0)
        before, may_be_changed = predecessors(package), changeable(package)
        sights: dict[str, int] = {}
        problems: list[Problem] = []
        for name in in_order(before):
            step = package.steps[name]
            if (step.disabled and not may_be_changed("steps", name)) or any(
                each.step not in sights and each.on not in ("inactive", "waiting") for each in step.after
            ):
                continue  # It never runs.
            foresight.begin(name, reduce(or_, (sights.get(each, 0) for each in before[name]), start))
            self._check_step(step, StepFindings(package, name, foresight, may_be_changed, problems))
            problems += child_problems(package, name, self._deployment, partial(self._walk_child, step))
            sights[name] = foresight.sight
        runs[-1] = foresight.sight = reduce(or_, sights.values(), start)
        return problems

    def _walk_child(self, step: Step, child: Package, deployment: Deployment) -> list[Problem]:
        runs = self._walked.get(child.origin.file or child.name)
        # A script or a command may name one child in several branches, of which only one runs.
        if runs and not (runs[-1] and step.execute_package and len(runs) < _MOST_WALKS):
            self._foresight.sight |= runs[-1]
            return []
        return _Walk(child, deployment, self._opener, self._foresight, self._walked).problems()

    def _check_step(self, step: Step, findings: StepFindings) -> None:
        kind, task = step.task.kind, step.task
        self._check_scripts(step, findings)
        check_files(step, self._binder, self._opener, findings.at(kind))
        for use in task.connection_uses():
            self._session(
                use.connection, findings.at(kind, *_place_in_task(use), connections=(use.connection,))
            )
        if isinstance(task, RowTask):  # First, as the task's other queries meet the text that it loads.
            self._check_pump(step, task, findings.at(kind, connections=(task.source, task.destination)))
        for use in task.connection_uses():
            if (catalog := self._sessions.get(use.connection)) and use.sql and use.sql_place != _SOURCE_SQL:
                own = findings.at(kind, *use.sql_place, connections=(use.connection,))
                columns = self._check_sql(step, use, catalog, own)
                if columns and step.execute_sql and len(columns) < len(outputs := step.execute_sql.outputs):
                    own.fault(f"The SQL returns {len(columns)} column(s) for {len(outputs)} outputs.")
        for name, each in step_references(step):
            if each.access == "write" and (catalog := self._sessions.get(name)) and catalog.runs_tsql:
                note_trigger(each.name, catalog, findings.at(kind))
        if (bulk := step.bulk_insert) and (catalog := self._sessions.get(bulk.connection)):
            with self._noting(own := findings.at(kind, "table", connections=(bulk.connection,)), catalog):
                loads.check_bulk_insert(bulk, catalog, self._binder, own)
        elif step.execute_process or step.custom or step.copy_objects:
            self._foresight.may_make("objects", "files")
        for use in task.connection_uses() if step.close_connection else ():
            self._sessions.pop(use.connection, None)

    def _check_scripts(self, step: Step, findings: StepFindings) -> None:
        for within, script in step.scripts:
            facts, connections = facts_of(script), script_connections(script)
            own = findings.at(*within, "code").on_line(None, is_conditional=True)
            catalogs = [self._open(Address("", each, each), own) for each in connections]
            if len(catalogs) == 1 and (catalog := catalogs[0]) and catalog.runs_tsql:
                for sql, line in facts.sql:
                    check = SqlCheck(catalog, partial(self._use, "", catalog), findings.step)
                    check.check(sql, own.on_line(line).inside("the script's SQL"), native=False)
            if facts.outside_objects:
                self._foresight.may_make("objects", "files")

    def _session(self, name: str, findings: StepFindings) -> ForeseenCatalog | None:
        address = Address.declared_in(self._package, name)
        if name not in self._sessions and (catalog := self._open(address, findings)):
            self._sessions[name] = catalog
        return self._sessions.get(name)

    def _open(self, address: Address, findings: StepFindings) -> ForeseenCatalog | None:
        with findings.noting():
            endpoint = self._binder.endpoint(address)
            try:
                return self._catalog(endpoint)
            except DtsError as error:
                whose = f"connection {address.name!r}" if address.name else "the script's connection"
                findings.fault(f"Cannot open {whose}: {error}", _place_of(endpoint), "files")
        return None

    def _catalog(self, endpoint: Endpoint) -> ForeseenCatalog:
        is_changed, is_new = self._foresight.recall(key := _place_of(endpoint))
        if is_changed and not is_new:
            raise DtsError("An earlier step drops its database.")
        try:
            store = None if is_new else self._opener.open(endpoint)
        except DtsError:
            if not (endpoint.kind.has_transactions and self._foresight.is_made(key)):
                raise
            store = None
        return ForeseenCatalog(endpoint, store, self._foresight)

    def _use(self, name: str, catalog: ForeseenCatalog, database: str) -> ForeseenCatalog:
        if catalog.is_current(database):
            catalog.used = database
            return catalog
        self._sessions[name] = moved = self._catalog(in_database(catalog.endpoint, database))
        return moved

    def _check_sql(
        self, step: Step, use: ConnectionUse, catalog: ForeseenCatalog, findings: StepFindings
    ) -> list[tuple[str, SqlType]] | None:
        """Check the SQL, and return the columns of its result if they are known."""
        assert use.sql
        with self._noting(findings, catalog):
            if catalog.endpoint.kind.has_transactions:
                native = step.is_native(self._package.connections[use.connection])
                check = SqlCheck(catalog, partial(self._use, use.connection, catalog), findings.step)
                check.check(use.sql, findings, native=native)
                return check.columns
            assert catalog.store
            for text, _ in split_batches(use.sql):
                check_sql_on_file(text, catalog.store, catalog.endpoint.path, findings)
        return None

    def _check_source(
        self, step: Step, task: RowTask, findings: StepFindings
    ) -> tuple[pa.Schema | None, Read | None]:
        """Return the source's columns if they are known, and a way to read its rows if it is a file."""
        source, destination = self._sessions.get(task.source), self._sessions.get(task.destination)
        if source and source is destination and not joins(self._package, step):
            source = self._catalog(source.endpoint)  # The destination has the connection's own session.
        if not source:
            return None, None
        native, columns, read = step.is_native(self._package.connections[task.source]), None, None
        with self._noting(findings, source):
            if source.runs_tsql and not task.source_sql:
                check_views(parse_table_name(str(task.source_table)), source, findings)
            if not (task.source_sql and source.translates and not native):
                read = loads.source_reader(task, source, destination, native=native)
                columns = loads.source_columns(task, source, read)
            if task.source_sql and columns is None:
                own = findings.at(task.kind, *_SOURCE_SQL, connections=(task.source,))
                found = self._check_sql(step, next(task.connection_uses()), source, own)
                columns = schema_of(found) if found else None
        is_old_file = not (
            source.endpoint.kind.has_transactions or self._foresight.is_made(source.endpoint.path)
        )
        return columns, read if is_old_file and columns else None

    def _check_pump(self, step: Step, task: RowTask, findings: StepFindings) -> None:
        said = len(findings.problems)
        columns, read = self._check_source(step, task, findings)
        source, destination = self._sessions.get(task.source), self._sessions.get(task.destination)
        if read and source and source.endpoint.scheme in ("text", "excel"):
            check_rows(read, task.last_row, source.endpoint.footer_rows, findings)
        if not destination:
            return
        with self._noting(findings, destination):
            is_known = loads.check_load(task, columns, read, destination, self._binder, findings)
            if source and not is_known and len(findings.problems) == said:
                findings.unchecked("The columns of a pump are known only when it runs.")
        with suppress(DtsError):  # What is wrong with a name is reported already.
            is_file = source and not source.endpoint.kind.has_transactions
            file = Origin(source.endpoint.path.name, read) if source and is_file else None
            loads.note_loaded(task, self._sessions, file, destination)
        if not destination.endpoint.kind.has_transactions:
            will_write(destination.endpoint.path, findings)
        for name, lookup in task.lookups.items():
            if loads.may_be_refused_a_session(self._sessions.get(lookup.connection), destination):
                findings.unchecked(
                    f"Only a run can tell whether lookup {name!r} can see the rows that are loaded."
                )

    @contextmanager
    def _noting(self, findings: StepFindings, catalog: ForeseenCatalog) -> Iterator[None]:
        """Note an error in the block as something that a store lacks."""
        catalog.missed = None
        try:
            yield
        except UnsupportedError as error:
            findings.fault(str(error))
        except DtsError as error:
            if catalog.endpoint.kind.has_transactions:
                findings.fault(str(error), catalog.missed, "objects")
            else:
                findings.fault(str(error), catalog.endpoint.path, "files")


def _place_in_task(use: ConnectionUse) -> Place:
    return use.sql_place if use.sql else use.place


def _place_of(endpoint: Endpoint) -> Hashable:
    if endpoint.kind.has_transactions:
        return database_key(endpoint, endpoint.database or endpoint.own_database)
    return endpoint.path
