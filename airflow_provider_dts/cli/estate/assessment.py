"""Makes every check of one package, and of the packages that it runs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from airflow_provider_dts.checks.children import child_problems
from airflow_provider_dts.checks.deployment import deployment_problems
from airflow_provider_dts.checks.inventory import Resource, child_calls, resources
from airflow_provider_dts.checks.needed_bindings import Need, find_needs
from airflow_provider_dts.checks.package import find_problems, holds_together
from airflow_provider_dts.checks.schedules import schedule_words
from airflow_provider_dts.checks.unchecked import not_connected
from airflow_provider_dts.checks.verdicts import cause_of
from airflow_provider_dts.cli.estate.passwords import passwords_of
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.base import LoadError, Problem
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.secrets import Secrets
from airflow_provider_dts.workflow.deployment import Deployment

if TYPE_CHECKING:
    from airflow_provider_dts.checks.live.walk import LiveCheck


class Assessment(NamedTuple):
    file: Path
    """As it was typed."""
    package: Package | None
    problems: list[Problem]
    needs: Sequence[Need] = ()
    resources: Sequence[Resource] = ()
    children: Sequence[Path] = ()
    schedules: Sequence[str] = ()
    job: str | None = None
    description: str = ""


class Assessor:
    def __init__(self, *, connect: bool) -> None:
        self._of_children: dict[Path | str, list[Problem]] = {}
        self._secrets = Secrets()
        self._live: LiveCheck | None = None
        if connect:
            from airflow_provider_dts.checks.live import walk  # It imports the pump and the translator.

            self._live = walk.LiveCheck()

    def assess(self, file: Path, package: Package, deployment: Deployment) -> Assessment:
        """Return what is found, without the passwords that it may quote from the package or a child."""
        self._learn_passwords(package)
        found, mask = self._assess(file, package, deployment), self._secrets.mask
        return found._replace(
            problems=[each._replace(message=mask(each.message)) for each in found.problems],
            needs=[
                each._replace(name=mask(each.name)) if each.section == "paths" else each
                for each in found.needs
            ],
            resources=[
                each._replace(name=mask(each.name)) if each.kind == "file" else each
                for each in found.resources
            ],
            description=mask(package.description),
        )

    def _learn_passwords(self, package: Package) -> None:
        for password in passwords_of(package):
            self._secrets.add(password)

    def _assess(self, file: Path, package: Package, deployment: Deployment) -> Assessment:
        settings = deployment.settings
        own = settings.of(*package.aliases)
        if own.origin.problems or not holds_together(package):
            return Assessment(file, package, [*find_problems(package), *own.origin.problems])
        problems = self._problems(package, deployment)
        has_needs = any(each.severity == "unbound" for each in problems)
        found = self._live.problems(package, deployment) if self._live else ()
        problems += (each for each in found if not (has_needs and each.severity == "unbound"))
        return Assessment(
            file,
            package,
            _worth_saying(problems),
            find_needs(package, deployment.binder(package)),
            resources(package),
            _children(package, deployment),
            schedule_words(settings, *package.aliases),
            own.job,
        )

    def _problems(self, package: Package, deployment: Deployment) -> list[Problem]:
        problems = [*find_problems(package), *deployment_problems(package, deployment)]
        problems += () if self._live else not_connected(package)
        for name in (name for name, step in package.steps.items() if not step.disabled):
            problems += child_problems(package, name, deployment, self._child_problems)
        return problems

    def _child_problems(self, child: Package, deployment: Deployment) -> list[Problem]:
        if (file := child.origin.file or child.name) not in self._of_children:
            self._of_children[file] = []  # It may run itself.
            self._learn_passwords(child)
            try:
                self._of_children[file] = self._problems(child, deployment)
            except LoadError as error:
                self._of_children[file] = list(error.problems)
        return self._of_children[file]


def _worth_saying(problems: list[Problem]) -> list[Problem]:
    """Return the problems by line, but for repeats and for what is unchecked in a step that cannot run."""
    failing = {each.step for each in problems if each.step and each.severity == "error"}
    kept: dict[object, Problem] = {}
    for each in problems:
        if not (each.severity == "unchecked" and each.step in failing):
            kept.setdefault(
                each._replace(message=cause_of(each)) if each.severity != "unchecked" else each, each
            )
    return sorted(kept.values(), key=lambda problem: problem.line or 0)


def _children(package: Package, deployment: Deployment) -> list[Path]:
    files, binder = [], deployment.binder(package)
    for call in (
        call for step in package.steps.values() if not step.disabled for call in child_calls(step, binder)
    ):
        with suppress(DtsError):
            try:
                files.append(deployment.find_child(call, package).origin.file)
            except LoadError as error:
                files.append(error.problems[0].file)
    return list(dict.fromkeys(filter(None, files)))
