"""All that `dts check` has to say of a package in its deployment, without opening a connection."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from airflow_provider_dts.checks.commands import command_problems
from airflow_provider_dts.checks.file_formats import format_problems
from airflow_provider_dts.checks.inventory import script_connections
from airflow_provider_dts.checks.needed_bindings import find_needs
from airflow_provider_dts.checks.own_locks import lock_problems
from airflow_provider_dts.checks.readiness import (
    misspelt_settings,
    script_problems,
    severity_of,
    sql_problems,
    tsql_problems,
)
from airflow_provider_dts.checks.row_queries import query_problems
from airflow_provider_dts.checks.schedules import recipient_problems, schedule_problems
from airflow_provider_dts.checks.unbound_reach import escapes
from airflow_provider_dts.checks.unchecked import unchecked_parts
from airflow_provider_dts.errors import DtsError, did_you_mean
from airflow_provider_dts.model.base import Problem, Severity
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.settings import SETTINGS_FILE
from airflow_provider_dts.runtime.bindings import Address, Binder
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.services.mail import mail_mistakes
from airflow_provider_dts.sqltext.batches import marker_offsets, replace_markers
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.tasks.send_mail import mail_of
from airflow_provider_dts.workflow.deployment import Deployment
from airflow_provider_dts.workflow.groups import find_groups


def deployment_problems(package: Package, deployment: Deployment) -> Iterator[Problem]:
    yield from misspelt_settings(package, deployment)
    yield from schedule_problems(deployment.settings, *package.aliases)
    yield from recipient_problems(deployment.settings, *package.aliases)
    binder = deployment.binder(package)
    yield from _unmet_needs(package, binder)
    for problem in (*sql_problems(package, deployment), *script_problems(package)):
        is_idle = problem.severity == "error" and package.steps[str(problem.step)].disabled
        yield problem._replace(severity="warning") if is_idle else problem
    yield from format_problems(package, binder)
    yield from query_problems(package)
    yield from lock_problems(package, binder)
    yield from command_problems(package, deployment)
    for name in (name for name, step in package.steps.items() if not step.disabled):
        yield from _mail_problems(package, name, binder)
        yield from _script_sql_problems(package, name, binder)
    yield from escapes(package)
    yield from unchecked_parts(package, binder.settings)
    for name in deployment.settings.of(*package.aliases).steps:
        if name not in package.steps:
            hint = did_you_mean(name, package.steps)
            yield package.origin.problem(
                ("steps",), f"The settings name a step {name!r}, which is not here.{hint}"
            )
    try:
        deployment.new_run(package)
    except DtsError as error:
        yield package.origin.problem(("globals",), f"In {SETTINGS_FILE}: {error}")
    for group in find_groups(package):
        if group.reasons:
            message = f"{', '.join(group.steps)} run in one task, as {'; '.join(group.reasons)}."
            yield package.origin.problem(("steps", group.steps[0]), message, "note")


def _mail_problems(package: Package, name: str, binder: Binder) -> Iterator[Problem]:
    if task := package.steps[name].send_mail:
        for message in mail_mistakes(mail_of(task), binder, task.profile):
            yield package.origin.problem(("steps", name, task.kind), message, severity_of(package, name))


def _script_sql_problems(package: Package, name: str, binder: Binder) -> Iterator[Problem]:
    for within, script in package.steps[name].scripts:
        with suppress(DtsError):  # What is not bound is among the package's needs.
            if len(found := script_connections(script)) == 1 and not found[0].native_sql:
                endpoint = binder.endpoint(Address("", found[0], found[0]))
                for sql, line in facts_of(script).sql:
                    for _, message, severity in _ado_problems(sql, endpoint):
                        sure = severity_of(package, name) if severity == "error" else severity
                        yield package.origin.problem(
                            ("steps", name, *within, "code"), message, sure, text_line=line
                        )


def _ado_problems(sql: str, endpoint: Endpoint) -> list[tuple[int, str, Severity]]:
    """Return the problems of a script's SQL, in which a `?` may be an output, and so a variable."""
    found = list(tsql_problems(sql, endpoint))
    if found and (count := len(marker_offsets(sql))):
        with_variables = "DECLARE @ado int " + replace_markers(sql, ["@ado"] * count, native=False)
        return min(found, list(tsql_problems(with_variables, endpoint)), key=len)
    return found


def _unmet_needs(package: Package, binder: Binder) -> Iterator[Problem]:
    for need in find_needs(package, binder):
        if not need.is_bound:
            yield package.origin.problem(need.place, need.message, "unbound", text_line=need.text_line)
