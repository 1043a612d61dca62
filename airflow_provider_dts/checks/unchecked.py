"""What no check can tell of a package, so that "runs as is" is never said of it."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.base import Place, Problem
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.script_text import ScriptText
from airflow_provider_dts.model.settings import RunSettings
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.model.targets import GlobalTarget, PasswordTarget, find_target
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.model.transformations import CustomTransformation, ReadFile
from airflow_provider_dts.scripting.facts import facts_of, package_facts
from airflow_provider_dts.workflow.known_globals import globals_in
from airflow_provider_dts.workflow.transaction.membership import joiners

_REHEARSE = "Rehearse it with `dts run`."


def unchecked_parts(package: Package, settings: RunSettings) -> Iterator[Problem]:
    if package.fail_on_log_failure and (package.log_file or package.log_connection):
        message = f"Only a run can tell whether its log can be written. {_REHEARSE}"
        yield package.origin.problem(("fail_on_log_failure",), message, "unchecked")
    for name, step in package.steps.items():
        for within, line, message in () if step.disabled else _in_step(package, step):
            place = ("steps", name, *within)
            yield package.origin.problem(place, f"{message} {_REHEARSE}", "unchecked", text_line=line)
        for within, script in () if step.disabled else step.scripts:
            if lacking := _lacked_by(script, settings):
                message = (
                    f"Only a run can tell whether a script can read its text. Set {lacking} in the settings."
                )
                yield package.origin.problem(("steps", name, *within, "code"), message, "unchecked")


def not_connected(package: Package) -> Iterator[Problem]:
    """Yield what a check without `--connect` has to admit, unless the package only computes."""
    tasks = [
        step for step in package.steps.values() if not (step.disabled or step.script or step.execute_package)
    ]
    if tasks or package.log_connection or package.log_file:
        message = "Its tables, columns, procedures and files were not looked up. Pass --connect."
        yield Problem(message, package.origin.file, severity="unchecked")


def lacking_settings(settings: RunSettings, *, dates: bool, numbers: bool, years: bool = False) -> str:
    """Name the settings without which some text is refused, on its way to a date or a number."""
    lacking = ["`locale`"] * ((dates or numbers) and not settings.locale)
    return " and ".join(
        lacking + ["`two_digit_year_cutoff`"] * ((dates or years) and not settings.two_digit_year_cutoff)
    )


def _in_step(package: Package, step: Step) -> Iterator[tuple[Place, int | None, str]]:
    kind = step.task.kind
    for within, script in step.scripts:
        place, facts = (*within, "code"), facts_of(script)
        for prog_id, line in {
            text.lower(): (text, at) for text, at in reversed(facts.outside_objects)
        }.values():
            what = f"with {prog_id}" if prog_id else "outside the package"
            yield place, line, f"Only a run can tell what a script does {what}."
        if facts.reaches_package:
            yield place, None, "A script may change the package while it runs."
        if facts.may_use("LoadPicture") and not facts.outside_objects:
            yield place, None, "Only a run can tell whether a script reaches LoadPicture, which is refused."
        if package.explicit_globals and facts.may_use("globalvariables", "globals"):
            yield place, None, "Only a run can tell whether each global that a script uses is declared."
        for name, line in dict(reversed(facts.needed_globals)).items():
            if not _may_be_set(package, name):
                yield (
                    place,
                    line,
                    f"Only a run can tell whether a global that is not declared is set. It is {name!r}.",
                )
        if lines := [line for keys in facts.column_keys.values() for text, line in keys if not text]:
            yield place, lines[0], "A script works out the name of a column or lookup while it runs."
    for index, assignment in enumerate(
        step.dynamic_properties.assignments if step.dynamic_properties else ()
    ):
        if not _sets_only_a_value(package, assignment.target):
            message = f"A property is set while the package runs. It is {assignment.target}."
            yield (kind, "assignments", index), None, message
    if step.execute_package and not step.join_transaction and joiners(package):
        yield (
            (kind,),
            None,
            "Only a run can tell whether a child waits for the locks of its parent's transaction.",
        )
    if step.execute_process:
        yield (kind, "command"), None, "Only a run can tell what a command does."
    if step.custom:
        yield (kind,), None, f"Only a run can tell what the plugin for {step.custom.prog_id} does."
    if step.copy_objects:
        yield (kind,), None, "Only a run can tell whether every object can be copied."
    for index, each in enumerate(step.task.transformations if isinstance(step.task, RowTask) else ()):
        if isinstance(each, CustomTransformation):
            message = f"Only a run can tell what the plugin for {each.prog_id} does."
            yield (kind, "transformations", index), None, message
        elif isinstance(each, ReadFile):
            yield (kind, "transformations", index), None, "The rows name the files that are read."


def _may_be_set(package: Package, name: str) -> bool:
    return (
        name in package.globals
        or name in globals_in(package, only_set=True)
        or any(each.may_create_global(name) for each in package_facts(package))
    )


def _lacked_by(script: ScriptText, settings: RunSettings) -> str:
    facts = facts_of(script)
    return lacking_settings(
        settings,
        dates=facts.may_use("CDate", "DateValue", "IsDate"),
        numbers=facts.may_use("CDbl", "CSng", "CCur"),
        years=facts.may_use("DateSerial"),
    )


def _sets_only_a_value(package: Package, target: str) -> bool:
    try:
        return isinstance(find_target(package, target), GlobalTarget | PasswordTarget)
    except DtsError:  # It is reported as an error.
        return True
