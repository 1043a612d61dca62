"""Finds a step outside the package's transaction that would wait for that transaction's locks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from airflow_provider_dts.checks.inventory import step_references
from airflow_provider_dts.checks.readiness import bound_endpoints, severity_of
from airflow_provider_dts.model.base import Problem, Severity
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.runtime.bindings import Binder
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.tsql.syntax.references import Reference
from airflow_provider_dts.workflow.graph import Reachability
from airflow_provider_dts.workflow.transaction.commit_points import CommitPoints
from airflow_provider_dts.workflow.transaction.membership import joiners

_WHOLE_TABLE = ("truncate", "alter", "drop", "create")


class _TableUse(NamedTuple):
    step: str
    connection: str
    reference: Reference


class _Wait(NamedTuple):
    holder: _TableUse
    waiter: _TableUse
    severity: Severity


def lock_problems(package: Package, binder: Binder) -> Iterator[Problem]:
    if not any(not package.steps[name].disabled for name in joiners(package)):
        return
    commits = CommitPoints(package)
    waits = list(_waits(package, binder, commits))
    has_room = len({each.waiter.step for each in waits}) < package.max_concurrent_steps
    worst: dict[_TableUse, _Wait] = {}
    for wait in waits:
        if commits.can_free(wait.holder.step, wait.waiter.step):
            if not (has_room and _is_sure_to_commit(package, commits.order, wait)):
                worst.setdefault(wait.waiter, wait._replace(severity="warning"))
        elif wait.waiter not in worst or (wait.severity, worst[wait.waiter].severity) == ("error", "warning"):
            worst[wait.waiter] = wait
    for holder, waiter, severity in worst.values():
        sure = severity_of(package, waiter.step) if severity == "error" else severity
        yield package.origin.problem(("steps", waiter.step), _message(holder, waiter, sure), sure)


def _waits(package: Package, binder: Binder, commits: CommitPoints) -> Iterator[_Wait]:
    """Yield each use of a table outside the transaction, with each one inside that is still pending."""
    order, bound = commits.order, bound_endpoints(package, binder)
    enlisters = defaultdict[str, list[str]](list)
    for name in (name for name in joiners(package) if not package.steps[name].disabled):
        for enlisted in package.steps[name].task.connection_uses():
            enlisters[enlisted.connection].append(name)

    def is_pending(first: str, second: str) -> bool:
        return bool(order.before[second] & order.bit[first]) and not commits.lies_between(first, second)

    inside, outside = defaultdict[object, list[_TableUse]](list), []
    for name, step in package.steps.items():
        for connection, reference in () if step.disabled else step_references(step):
            endpoint, use = bound(connection), _TableUse(name, connection, reference)
            # In a file every connection is inside the transaction.
            if endpoint and not (endpoint.kind.is_file or reference.is_routine or reference.is_temporary):
                key = _table_key(endpoint, reference)
                if any(is_pending(each, name) for each in enlisters[connection]):
                    inside[key].append(use)
                else:
                    outside.append((key, endpoint, use))
    for key, endpoint, waiter in outside:
        for holder in (each for each in inside[key] if is_pending(each.step, waiter.step)):
            if severity := _conflict(holder.reference, waiter.reference, endpoint):
                yield _Wait(holder, waiter, severity)


def _is_sure_to_commit(package: Package, order: Reachability, wait: _Wait) -> bool:
    """Say whether a branch beside the waiting step is bound to commit, with no need of its connection."""
    holder, waiter, _ = wait

    def is_free(step: Step) -> bool:
        return (
            not (step.disabled or step.workflow_script)
            and all(each.on in ("success", "completion") for each in step.after)
            and all(use.connection != waiter.connection for use in step.task.connection_uses())
        )

    return any(
        package.steps[name].commit_on_success
        and all(
            is_free(package.steps[each])
            for each in order.nodes(order.before[name] & ~order.before[waiter.step])
        )
        for name in order.nodes(order.after[holder.step] & ~order.after[waiter.step])
    )


def _table_key(endpoint: Endpoint, reference: Reference) -> object:
    database, schema, name = reference.name
    if not database or database.casefold() == (endpoint.alias or "").casefold():
        database = endpoint.database or endpoint.own_database
    server = endpoint.url if endpoint.scheme == "odbc" else f"{endpoint.server.host}:{endpoint.server.port}"
    return tuple(each.casefold() for each in (server, database, schema or "dbo", name))


def _conflict(held: Reference, wanted: Reference, endpoint: Endpoint) -> Severity | None:
    """Return "error" where the wait is certain, and "warning" where rows or server options decide."""
    if held.access in _WHOLE_TABLE or wanted.access in _WHOLE_TABLE:
        is_certain = held.access != "read" and not (held.is_conditional or wanted.is_conditional)
        return "error" if is_certain else "warning"
    readers_wait = endpoint.kind.dialect != "postgres"
    return "warning" if held.access == "write" and (wanted.access == "write" or readers_wait) else None


def _message(holder: _TableUse, waiter: _TableUse, severity: Severity) -> str:
    return (
        f"A step outside the transaction {'would' if severity == 'error' else 'may'} wait for its locks. "
        f"{holder.step!r} holds {holder.reference.name.name} until a commit that need not come before this "
        f"step, which uses that table through {waiter.connection!r}. "
        "Set `join_transaction` on it, or commit first."
    )
