"""What is wrong with the queries of a pump or a Data Driven Query, and with its scripts' choice of them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from airflow_provider_dts.checks.readiness import severity_of
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.base import Place, Problem, Severity
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.script_text import ScriptText
from airflow_provider_dts.model.tasks.data_driven_query import DataDrivenQuery, QueryKind
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.sqltext.batches import split_batches


def query_problems(package: Package) -> Iterator[Problem]:
    for name, step in package.steps.items():
        if not isinstance(task := step.task, RowTask) or step.disabled:
            continue
        for use in task.connection_uses():
            native = step.is_native(package.connections[use.connection])
            with suppress(DtsError):  # It is among the problems of its SQL.
                if use.sql and len(list(split_batches(use.sql, native=native))) > 1:
                    message = "A query must be one batch of SQL, with no GO between statements."
                    place = ("steps", name, task.kind, *use.sql_place)
                    yield package.origin.problem(place, message, severity_of(package, name))
        for within, message, severity in _choices(task) if isinstance(task, DataDrivenQuery) else ():
            yield package.origin.problem(("steps", name, task.kind, *within), message, severity)


def _choices(task: DataDrivenQuery) -> Iterator[tuple[Place, str, Severity]]:
    missing = [kind for kind in get_args(QueryKind) if kind not in task.queries]
    scripts = list(task.scripts())
    picks = {kind: within for within, script in scripts for kind in _kinds_named(script)}
    for kind in (each for each in missing if each in picks):
        message = f"A script may pick the {kind} query, which is missing. Add `queries.{kind}`."
        yield (*picks[kind], "code"), message, "warning"
    if missing and scripts and not (picks or task.dispatch):
        yield (*scripts[0][0], "code"), "Only a run can tell which queries a script picks.", "unchecked"


def _kinds_named(script: ScriptText) -> list[str]:
    facts, kinds = facts_of(script), get_args(QueryKind)
    if script.language == "python":
        return [text for text, _ in facts.strings if text in kinds]
    return [kind for kind in kinds if facts.may_use(f"DTSTransformStat_{kind}Query")]
