"""Puts together what a file has built: DTS keeps steps, tasks and connections apart."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import TypeVar

from airflow_provider_dts.errors import did_you_mean
from airflow_provider_dts.formats.vb.recorder import Recorder
from airflow_provider_dts.model.connection import Connection
from airflow_provider_dts.model.globals import GlobalVariable
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.model.tasks.bulk_insert import BulkInsert
from airflow_provider_dts.model.tasks.custom import CustomTask
from airflow_provider_dts.model.tasks.data_pump import DataPump
from airflow_provider_dts.model.values import type_of
from airflow_provider_dts.scripting.objects.assignments import DynamicPropertiesObject
from airflow_provider_dts.scripting.objects.base import DtsObject
from airflow_provider_dts.scripting.objects.connections import ConnectionObject, is_sql_server
from airflow_provider_dts.scripting.objects.package import PackageObject
from airflow_provider_dts.scripting.objects.row_tasks import RowTaskObject
from airflow_provider_dts.scripting.objects.steps import CONDITIONS, StepObject
from airflow_provider_dts.scripting.objects.task import TaskObject
from airflow_provider_dts.scripting.objects.tasks import CopyObjectsObject, ExecutePackageObject
from airflow_provider_dts.scripting.objects.transformations import PHASES, TransformationObject

_FIXED_WIDTH = 2
_MOST_HINTS = 50
_Item = TypeVar("_Item", bound=DtsObject)
_LOST_TAB = "is {} spaces. The Visual Basic editor turns a tab into spaces: if it was one, write vbTab."


class Assembly:
    def __init__(self, root: PackageObject, recorder: Recorder) -> None:
        self._root = root
        self._recorder = recorder
        self._report = recorder.report
        self._package = recorder.package
        self._steps, self._tasks = _by_name(root.steps), _by_name(root.tasks)

    def put_together(self) -> None:
        root, package = self._root, self._package
        package.globals = {
            name: GlobalVariable(value=value) for name, value in self._plain(root.values, package).items()
        }
        single_use = set()
        for position, connection in enumerate(root.connections, 1):
            name = self._add_connection(connection.read("Name") or f"Connection {position}", connection.part)
            self._check_connection(connection, name)
            if not connection.read("Reusable"):
                single_use.add(name)
        self._number_connections()
        self._recorder.resolve_references()
        if root.read("LogToSQLServer"):
            root.log_server.server = root.log_server.server or "(local)"
            package.log_connection = self._add_connection("Package log", root.log_server)

        for position, task in enumerate(root.tasks, 1):
            self._finish_task(task, position)
        used: set[TaskObject] = set()
        for step in root.steps:
            self._add_step(step, used)
        self._check_task_names()
        for task in (task for task in root.tasks if task not in used):
            message = f"No step runs the task {task.read('Name')!r}, so it is left out."
            self._report(task.part, "", message, "warning")
        for part in package.steps.values():
            if any(use.connection in single_use for use in part.task.connection_uses()):
                part.close_connection = True

    def _check_task_names(self) -> None:
        for task in self._root.tasks:
            if self._tasks(name := task.read("Name")) is not task:
                self._report(task.part, "", f"There are two tasks named {name!r}. Rename one.")

    def _plain(self, values: dict[str, object], holder: object) -> dict[str, object]:
        plain = {name: value for name, value in values.items() if value is None or type_of(value) != "any"}
        for name in values.keys() - plain.keys():
            self._report(
                holder, "", f"The global {name!r} starts as an object or an array. Set it in a script."
            )
        return plain

    def _add_connection(self, name: str, part: Connection) -> str:
        """Add a connection, and return a unique name. DTS finds one by its ID, so names may repeat."""
        connections = self._package.connections
        unique = name
        while unique in connections:
            unique = f"{unique} ({len(connections) + 1})"
        connections[unique] = part
        return unique

    def _number_connections(self) -> None:
        seen = set()
        for position, part in enumerate(self._package.connections.values(), 1):
            if (number := position if part.id is None else part.id) in seen:
                self._report(part, "id", f"Two connections have the ID {number}. Give each its own.")
            seen.add(number)
            part.id = None if number == position else number

    def _check_connection(self, connection: ConnectionObject, name: str) -> None:
        part = connection.part
        if part.format == "excel" or part.udl or (part.file and not part.format):
            part.read_as_declared()
        if (text := part.text) is None:
            return
        if connection.provider.read("File Format") == _FIXED_WIDTH:
            text.delimiter = None
            if "row_delimiter" not in text.model_fields_set:  # An export leaves out an empty one.
                text.row_delimiter = ""
            if not text.widths:
                self._report(
                    connection.part, "", f"{name!r} is a fixed-width file, but has no Column Lengths."
                )
        elif _is_spaces(delimiter := text.delimiter or ""):
            self._report(
                text, "delimiter", f"The Column Delimiter {_LOST_TAB.format(len(delimiter))}", "warning"
            )

    def _add_step(self, step: StepObject, used: set[TaskObject]) -> None:
        part: Step = step.part
        task_name = step.read("TaskName")
        name = step.read("Name") or task_name or f"Step {len(self._package.steps) + 1}"
        if name in self._package.steps:
            self._report(part, "", f"There are two steps named {name!r}. Rename one.")
            return
        self._package.steps[name] = part
        for constraint in step.constraints:
            pair = constraint.read("PrecedenceBasis"), constraint.read("Value")
            if pair not in CONDITIONS:
                self._report(
                    constraint.part, "", f"PrecedenceBasis {pair[0]} cannot have the Value {pair[1]}."
                )
            if earlier := self._steps(constraint.part.step):
                constraint.part.step = earlier.read("Name")
        if (task := self._tasks(task_name)) is None:
            hint = did_you_mean(
                task_name, (task.read("Name") for task in self._root.tasks.items[:_MOST_HINTS])
            )
            self._report(part, "", f"The file adds no task {task_name!r}.{hint}")
            part.custom = CustomTask(prog_id="(missing)")
            return
        own = task.part
        if task in used:
            self._recorder.copy_lines(task.part, own := own.model_copy(deep=True))
        used.add(task)
        own.name = task.read("Name")
        setattr(part, own.kind, own)

    def _finish_task(self, task: TaskObject, position: int) -> None:
        part = task.part
        part.position = position
        if isinstance(part, BulkInsert):
            part.footer_rows = 0
        if isinstance(task, RowTaskObject):
            self._finish_row_task(task)
        elif isinstance(task, CopyObjectsObject):
            for side, end in (("source", task.source), ("destination", task.destination)):
                end.server = end.server or "(local)"
                setattr(part, side, self._add_connection(f"{task.read('Name')} {side}", end))
        elif isinstance(task, ExecutePackageObject):
            part.inner_globals = _as_decimals(self._plain(part.inner_globals, part))
            if version := task.read("VersionID"):
                message = (
                    f"The task ran the version {version} of its child, and an export is of the latest. "
                    "If they differ, save that version from DTS Designer in its place."
                )
                self._report(part, "", message, "warning")
        elif isinstance(task, DynamicPropertiesObject):
            for one in part.assignments:
                if "" in (one.from_global, one.from_environment, one.from_file):
                    self._report(
                        one, "", "The assignment does not name the source that its SourceType picks."
                    )
        elif isinstance(part, CustomTask):
            part.properties = _as_decimals(part.properties)
        elif _is_spaces(terminator := getattr(part, "field_terminator", "")):
            message = f"The FieldTerminator {_LOST_TAB.format(len(terminator))}"
            self._report(part, "field_terminator", message, "warning")

    def _finish_row_task(self, task: RowTaskObject) -> None:
        part = task.part
        destination = self._package.connections.get(part.destination) or Connection()
        if destination.text and not destination.text.column_names:
            task.definitions.changed()
        if isinstance(part, DataPump):
            if part.fast_load and destination.provider and not is_sql_server(destination):
                # Only SQL Server's provider had a fast load. The others got plain INSERT statements.
                part.keep_nulls = part.check_constraints = True
            else:
                part.all_or_nothing = part.fast_load and not part.commit_size
        if len(part.lookups) != len(task.lookups.items):
            self._report(part, "", "Two lookups have the same name. Rename one.")
        for transformation in task.transformations:
            self._check_transformation(transformation)

    def _check_transformation(self, transformation: TransformationObject) -> None:
        part, phases = transformation.part, transformation.read("TransformPhases")
        if "" in part.source or "" in part.destination:
            self._report(part, "", "A column that has only an Ordinal is not supported. Give it its Name.")
        for bit, (entry, phase) in PHASES.items():
            if phases & bit and phase not in part.phases:
                self._report(part, "", f"TransformPhases turns on a phase whose {entry} is not set.")


def _by_name(items: Iterable[_Item]) -> Callable[[str], _Item | None]:
    exact = {item.read("Name"): item for item in reversed([*items])}
    folded = {name.casefold(): item for name, item in exact.items()}
    return lambda name: exact.get(name) or folded.get(name.casefold())


def _as_decimals(values: dict[str, object]) -> dict[str, object]:
    """Return the values with floats as decimals, which is what YAML makes of an untyped number."""
    return {
        name: Decimal(repr(value)) if isinstance(value, float) else value for name, value in values.items()
    }


def _is_spaces(delimiter: str) -> bool:
    return len(delimiter) > 1 and not delimiter.strip(" ")
