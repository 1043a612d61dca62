"""What a package's text says about its transaction."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_dts.model.base import Problem
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.model.tasks.base import ConnectionUse
from airflow_provider_dts.workflow.graph import in_order, predecessors, reachable, reverse
from airflow_provider_dts.workflow.rules import is_tolerated
from airflow_provider_dts.workflow.step_sql import effects_of_use

MAIL_CANNOT_JOIN = "A mail cannot be rolled back, so this step cannot join the transaction. Turn that off."


def joins(package: Package, step: Step) -> bool:
    return package.use_transaction and step.join_transaction


def joiners(package: Package) -> list[str]:
    # A run asks after each script. Its own `items` would note every step, in case one is then changed.
    steps = dict.items(package.steps) if package.use_transaction else ()
    return [name for name, step in steps if step.join_transaction]


def file_cannot_join(use: ConnectionUse) -> str:
    return (
        f"The destination {use.connection!r} is a data file, which cannot be rolled back, so this step "
        "cannot join the transaction. Write the file in a step that does not join."
    )


def joining_problems(package: Package) -> Iterator[Problem]:
    for name in joiners(package):
        step, place = package.steps[name], ("steps", name, "join_transaction")
        if step.send_mail:
            yield package.origin.problem(place, MAIL_CANNOT_JOIN)
        for use in step.task.connection_uses():
            connection = package.connections.get(use.connection)
            # A name alone says too little: a binding may put a database in the file's place.
            if use.writes and connection and (connection.text or connection.format not in (None, "duckdb")):
                yield package.origin.problem(place, file_cannot_join(use))


def sharing_transaction(package: Package) -> Iterator[tuple[set[str], str]]:
    """Yield the steps that must share a process for the transaction's sake, and why."""
    if not (joined := joiners(package)):
        return
    before, settled = predecessors(package), _settled(package)
    if pending := [name for name in joined if name not in settled]:
        yield set(package.steps), f"the transaction that {pending[0]!r} joins may last until the package ends"
        return
    after = reverse(before)
    members = set(joined)
    users: dict[str, set[str]] = {}
    for name, step in package.steps.items():
        for place in _places(package, step):
            users.setdefault(place, set()).add(name)
        if step.commit_on_success or step.rollback_on_failure:
            members.add(name)
    for names in users.values():
        if enlisting := names.intersection(joined):
            members |= names - _before_all(enlisting, before, after)
    yield members, f"they share the transaction that {joined[0]!r} joins"


def _places(package: Package, step: Step) -> Iterator[str]:
    for use in step.task.connection_uses():
        file = package.connections[use.connection].file
        yield f"file {file.casefold()}" if file and file.casefold().endswith(".duckdb") else use.connection


def _before_all(names: set[str], before: dict[str, list[str]], after: dict[str, list[str]]) -> set[str]:
    """Return the steps that come before every one of these."""
    later = reachable(after, [other for name in names for other in after[name]])
    return set.intersection(*(reachable(before, [name]) for name in names - later))


def _settled(package: Package) -> set[str]:
    """Return the steps that are followed by a commit in every run that does not fail."""
    before = predecessors(package)
    sure_to_end: set[str] = set()
    for name in in_order(before):
        step = package.steps[name]
        if not (step.disabled or step.workflow_script) and all(
            each.step in sure_to_end
            and (each.on == "completion" or (each.on == "success" and not _may_fail(package, each.step)))
            for each in step.after
        ):
            sure_to_end.add(name)
    committers = {
        name
        for name, step in package.steps.items()
        if step.commit_on_success and not _may_fail(package, name)
    }
    return committers | reachable(before, committers & sure_to_end)


def _may_fail(package: Package, name: str) -> bool:
    """Say whether the step may fail without failing the run."""
    step = package.steps[name]
    if step.tolerate_failure is not None or not step.execute_sql:
        return bool(step.tolerate_failure)
    has_ddl = any(effects_of_use(package, step, use).creates_or_drops for use in step.task.connection_uses())
    return has_ddl and is_tolerated(package, name, harmless=True)
