"""What is wrong with a package's command lines, and with the batch files and scripts that they start."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_dts.checks.readiness import severity_of
from airflow_provider_dts.model.base import Place, Problem, Severity
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.runtime.bindings import Binder
from airflow_provider_dts.scripting.commands.command_state import CommandState
from airflow_provider_dts.scripting.commands.review import Review, review
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.services.command_lines import (
    UNKNOWN,
    expand_environment,
    value_marker_mistake,
    with_values,
)
from airflow_provider_dts.workflow.deployment import Deployment

UNLIMITED = "The bindings do not limit what it reaches. Check that it is fit to run here."


def command_problems(package: Package, deployment: Deployment) -> Iterator[Problem]:
    for name, step in package.steps.items():
        for within, line, found in () if step.disabled else reviews(step, deployment.binder(package)):
            for kind, where, text in found.findings:
                # A program is named without its arguments, which may hold a password.
                message = where + (f"The step starts {text}. {UNLIMITED}" if kind == "program" else text)
                doubt: Severity = "unchecked" if kind == "unknown" else "warning"
                # A script can catch the error of a missing program, but not a refusal.
                is_caught = line and any(facts_of(each).handles_errors for _, each in step.scripts)
                fails = kind == "refused" or (kind == "missing" and not is_caught)
                severity = severity_of(package, name) if fails else doubt
                yield package.origin.problem(("steps", name, *within), message, severity, text_line=line)


def reviews(step: Step, binder: Binder) -> Iterator[tuple[Place, int | None, Review]]:
    """Yield the review of each command line whose text is known, with its place and its line in a script."""
    state = CommandState(binder)
    if task := step.execute_process:
        line = expand_environment(task.command, state.environment)
        if line.strip() and not (task.parameters and value_marker_mistake(line, len(task.parameters))):
            yield (
                (task.kind, "command"),
                None,
                review(with_values(line, [UNKNOWN] * len(task.parameters)), state),
            )
    for within, script in step.scripts:
        for text, number in facts_of(script).commands:
            yield (*within, "code"), number, review(expand_environment(text, state.environment), state)
