"""The servers, tables, procedures and files that a package's text names, by their old names."""

from __future__ import annotations

import ntpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from airflow_provider_dts.checks.commands import reviews
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.connection import Connection
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.script_text import ScriptText
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.model.targets import split_list
from airflow_provider_dts.model.tasks.data_pump import DataPump
from airflow_provider_dts.model.tasks.execute_package import ExecutePackage
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.pump.declared import destination_of
from airflow_provider_dts.runtime.bindings import Binder
from airflow_provider_dts.runtime.connection_string import connection_of, parse_settings
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.services.ftp import split_site
from airflow_provider_dts.sqltext.names import TableName, parse_table_name
from airflow_provider_dts.tsql.syntax.references import Access, Reference, references

Verb = Literal["reads", "writes", "calls", "uses"]
_VERBS: dict[Access, Verb] = {"read": "reads", "call": "calls"}
_ARGUMENTS = re.compile(r"(?i)(?<=\.(?:exe|com|bat|cmd|vbs)) | (?:/|-(?!.*\.\w{2,5}$))\w[^\\]*$")


class Resource(NamedTuple):
    kind: Literal["server", "table", "procedure", "file"]
    name: str
    verb: Verb
    server: str = ""
    """Of a table or procedure. For a connection that names no server, it is the connection's name."""


def resources(package: Package) -> list[Resource]:
    """Return each once. What a step puts together as it runs is not found."""
    found = [each for step in package.steps.values() if not step.disabled for each in _of_step(package, step)]
    found += [Resource("file", package.log_file, "writes")] if package.log_file else []
    return list({tuple(map(str.casefold, each)): each for each in found}.values())


def child_calls(step: Step, binder: Binder) -> Iterator[ExecutePackage]:
    """Yield the packages that the step runs, by its task, a script or a `dtsrun` line."""
    yield from filter(None, [step.execute_package])
    yield from (child for _, script in step.scripts for child, _ in facts_of(script).children)
    yield from (child for _, _, review in reviews(step, binder) for _, child in review.children)


def step_references(step: Step) -> Iterator[tuple[str, Reference]]:
    """Yield the tables and procedures that the step's task names, each after its connection."""
    task = step.task
    for use in task.connection_uses():
        yield from ((use.connection, each) for each in references(use.sql or ""))
    if isinstance(task, RowTask) and task.source_table and not task.source_sql:
        yield task.source, _whole_table(task.source_table, "read")
    if isinstance(task, DataPump):
        with suppress(DtsError):
            yield task.destination, _whole_table(destination_of(task)[0], "write")
    if bulk := step.bulk_insert:
        yield bulk.connection, _whole_table(bulk.table, "write")
    if copy := step.copy_objects:
        for each in copy.objects:
            name, is_routine = TableName(None, each.owner, each.name), each.type not in ("table", "view")
            yield copy.source, Reference(name, "read", 1, is_routine)
            yield copy.destination, Reference(name, "write", 1, is_routine)


def step_files(step: Step) -> list[tuple[str, Verb]]:
    """Return the files that the step's task names, other than through a connection."""
    return [(file, verb) for files, verb in _files(step) for file in files if file]


def script_connections(script: ScriptText) -> list[Connection]:
    """Return the connections that a script opens from strings which its text shows whole."""
    found = []
    for text in dict.fromkeys(text for text, _ in facts_of(script).connection_strings):
        with suppress(DtsError):
            found.append(connection_of(parse_settings(text)))
    return found


def without_arguments(path: str) -> str:
    """Return the program alone, if a path proves to start a command line. The rest may hold a password."""
    return _ARGUMENTS.split(path, maxsplit=1)[0]


def _whole_table(written: str, access: Access) -> Reference:
    try:
        return Reference(parse_table_name(written), access, 1)
    except DtsError:  # A text file's table is named by its path.
        return Reference(TableName(None, None, written), access, 1)


def _of_step(package: Package, step: Step) -> Iterator[Resource]:
    for name, reference in step_references(step):
        yield from _named(name, package.connections[name], reference)
    for use in step.task.connection_uses():
        connection = package.connections[use.connection]
        if not use.sql or not references(use.sql):
            yield _place(
                use.connection, connection, "writes" if use.writes else "uses" if use.sql else "reads"
            )
    for _, script in step.scripts:
        yield from _of_script(script)
    yield from (Resource("file", file, verb) for file, verb in step_files(step))
    if step.ftp and step.ftp.site and not step.ftp.from_folder:
        yield Resource("server", split_site(step.ftp.site)[0], "reads")


def _of_script(script: ScriptText) -> Iterator[Resource]:
    facts, connections = facts_of(script), script_connections(script)
    yield from (_place("(a script's)", each, "uses") for each in connections)
    connection = connections[0] if len(connections) == 1 else Connection()
    for reference in (each for sql, _ in facts.sql for each in references(sql)):
        yield from _named("(a script's)", connection, reference)
    yield from (Resource("server", origin, "uses") for origin, _ in facts.web_origins)
    yield from (Resource("file", without_arguments(path), "uses") for path, _ in facts.files)


def _place(name: str, connection: Connection, verb: Verb) -> Resource:
    if file := connection.file or connection.udl:
        return Resource("file", file, verb if connection.file else "reads")
    return Resource("server", connection.server or name, verb)


def _named(name: str, connection: Connection, reference: Reference) -> Iterator[Resource]:
    verb = _VERBS.get(reference.access, "writes")
    yield _place(name, connection, verb)
    if reference.linked_server:
        yield Resource("server", reference.linked_server, verb)
    if not (reference.is_temporary or connection.file):
        database, schema, table = reference.name
        whole = ".".join(filter(None, [database or connection.database, schema or "dbo", table]))
        server = reference.linked_server or connection.server or name
        yield Resource("procedure" if reference.is_routine else "table", whole, verb, server)


def _files(step: Step) -> Iterator[tuple[list[str | None], Verb]]:
    if bulk := step.bulk_insert:
        yield [bulk.file, bulk.format_file], "reads"
    if mail := step.send_mail:
        yield [*split_list(mail.attachments)], "reads"
    if ftp := step.ftp:
        yield [ntpath.join(ftp.destination, ntpath.basename(each)) for each in ftp.files], "writes"
        yield [ntpath.join(ftp.site, each) for each in ftp.files if ftp.from_folder], "reads"
    for each in step.dynamic_properties.assignments if step.dynamic_properties else ():
        yield [each.from_file, each.from_ini.file if each.from_ini else None], "reads"
    if isinstance(step.task, RowTask) and step.task.exception_file:
        yield [step.task.exception_file.path], "writes"
