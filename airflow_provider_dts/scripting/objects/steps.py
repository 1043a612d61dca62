"""Steps and their precedence constraints."""

from __future__ import annotations

from datetime import datetime
from functools import cached_property

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.locales import OLE_EPOCH
from airflow_provider_dts.model.script_text import ScriptText
from airflow_provider_dts.model.step import Condition, Constraint, Step
from airflow_provider_dts.runtime.context import current_step
from airflow_provider_dts.runtime.outcome import Outcome
from airflow_provider_dts.runtime.state import Status
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.scripting.objects import fields
from airflow_provider_dts.scripting.objects.base import (
    NOT_FOUND,
    DtsObject,
    ObjectScope,
    Property,
    PropertyTable,
)
from airflow_provider_dts.scripting.objects.collection import Collection
from airflow_provider_dts.vbscript import ByRef, ScriptError, Variant, local_time, to_text

_STATUSES: dict[int, Status] = {1: "waiting", 2: "in_progress", 3: "inactive", 4: "completed"}
_STATUS_NUMBERS = {status: number for number, status in _STATUSES.items()}
_STEP_FAILED = -2147220440

CONDITIONS: dict[tuple[int, int], Condition] = {
    (1, 0): "success",
    (1, 1): "failure",
    (0, 1): "waiting",
    (0, 2): "in_progress",
    (0, 3): "inactive",
    (0, 4): "completion",
}
"""By PrecedenceBasis and Value."""


def _write_step_name(self: ConstraintObject, value: Variant) -> None:
    name = to_text(value)
    if not self.scope.building and name not in self.scope.package.steps:
        alike = [step for step in self.scope.package.steps if step.casefold() == name.casefold()]
        if not alike:
            raise ScriptError(NOT_FOUND, f"There is no step {name!r}.", source="DTS")
        name = alike[0]
    self.part.step = name


class ConstraintObject(DtsObject):
    type_name = "PrecedenceConstraint"
    part: Constraint
    table = PropertyTable(
        StepName=Property(lambda self: self.part.step, _write_step_name, "step"),
        PrecedenceBasis=fields.held("PrecedenceBasis", 1),
        Value=fields.held("Value", 0),
    )

    def __init__(self, scope: ObjectScope, part: Constraint) -> None:
        super().__init__(scope, part)
        basis, value = next(pair for pair, condition in CONDITIONS.items() if condition == part.on)
        self.held |= {"PrecedenceBasis": basis, "Value": value}

    def changed(self) -> None:
        # The two are set one at a time, so in between only the value can tell.
        basis, value = self.held["PrecedenceBasis"], self.held["Value"]
        by_value = {number: condition for (_, number), condition in CONDITIONS.items()}
        self.part.on = CONDITIONS.get((basis, value)) or fields.chosen(value, by_value)


class Constraints(Collection[ConstraintObject]):
    type_name = "PrecedenceConstraints"
    what = "precedence constraint"
    named_by = "StepName"

    def add_constraint(self, step_name: str) -> None:
        self.add(self.new(step_name))

    def _make(self, step_name: str, _: int) -> ConstraintObject:
        made = ConstraintObject(self.scope, Constraint(step=""))
        if step_name:
            made.assign("StepName", step_name)
        return made


def _read_status(self: StepObject) -> int:
    return _STATUS_NUMBERS[self.scope.run.status(self.held["Name"])] if self.scope.run else 1


def _write_status(self: StepObject, value: Variant) -> None:
    """Set the status in a run. An export may hold that of its last run, which now means nothing."""
    status = fields.chosen(value, _STATUSES)
    if self.scope.run:
        self.scope.run.set_status(self.held["Name"], status)


def _write_task_name(self: StepObject, value: Variant) -> None:
    if not self.scope.building and to_text(value) != self.held["TaskName"]:
        self.scope.refuse("Changing a step's TaskName while the package runs is not supported.")
    self.held["TaskName"] = to_text(value)


def outcome_of(scope: ObjectScope, step: str) -> Outcome:
    if scope.run and (outcome := scope.run.outcomes.get(step)):
        return scope.run.recall(step, outcome)
    return Outcome(result="not_run")


def _read_result(self: StepObject) -> int:
    outcome = self.scope.run.outcomes.get(self.held["Name"]) if self.scope.run else None
    return int(outcome is not None and outcome.result == "failure")


def _outcome(self: StepObject) -> Outcome:
    return outcome_of(self.scope, self.held["Name"])


def _local(moment: datetime | None) -> datetime:
    return local_time(moment) if moment else OLE_EPOCH


class StepObject(DtsObject):
    type_name = "Step"
    part: Step
    table = PropertyTable(
        fields.without_effect(RelativePriority=3),
        Name=fields.own_name("step"),
        Description=fields.text("description"),
        TaskName=Property(lambda self: self.held["TaskName"], _write_task_name),
        DisableStep=fields.flag("disabled"),
        FailPackageOnError=fields.flag("fail_package_on_error"),
        CloseConnection=fields.flag("close_connection"),
        ExecuteInMainThread=fields.flag("main_thread"),
        JoinTransactionIfPresent=fields.flag("join_transaction"),
        CommitSuccess=fields.flag("commit_on_success"),
        RollbackFailure=fields.flag("rollback_on_failure"),
        IsPackageDSORowset=fields.only(
            "IsPackageDSORowset", False, otherwise="A package cannot be queried. Load the rows into a table."
        ),
        ActiveXScript=fields.code("workflow_script.code"),
        ScriptLanguage=fields.language("workflow_script.language"),
        FunctionName=fields.text("workflow_script.function"),
        AddGlobalVariables=fields.flag("workflow_script.add_globals"),
        ExecutionStatus=Property(_read_status, _write_status),
        ExecutionResult=Property(_read_result),
        StartTime=Property(lambda self: _local(_outcome(self).started)),
        FinishTime=Property(lambda self: _local(_outcome(self).finished)),
        ExecutionTime=Property(lambda self: _outcome(self).seconds),
        PrecedenceConstraints=fields.child("constraints"),
    )

    def __init__(self, scope: ObjectScope, part: Step, name: str = "") -> None:
        super().__init__(scope, part)
        self.held |= {"Name": name, "TaskName": name and (part.task.name or name)}
        self.workflow_script = part.workflow_script or ScriptText(code="")

    @cached_property
    def constraints(self) -> Constraints:
        return Constraints(
            self,
            (ConstraintObject(self.scope, part) for part in self.part.after),
            lambda items: setattr(self.part, "after", [item.part for item in items]),
        )

    def changed(self) -> None:
        if self.workflow_script.code or self.part.workflow_script is self.workflow_script:
            self.part.workflow_script = self.workflow_script if self.workflow_script.code else None

    def get_execution_error_info(
        self,
        error_code: ByRef,
        source: ByRef | None = None,
        description: ByRef | None = None,
        help_file: ByRef | None = None,
        help_context: ByRef | None = None,
        interface: ByRef | None = None,
    ) -> None:
        outcome = _outcome(self)
        values = (_STEP_FAILED, "DTS", outcome.error or "") if outcome.result == "failure" else (0, "", "")
        variables = (error_code, source, description, help_file, help_context, interface)
        for variable, value in zip(variables, (*values, "", 0, ""), strict=True):
            if variable:
                variable.value = value

    def execute(self) -> None:
        """Run the step now. Its failure fails its own package's run."""
        run, name = self.scope.run, self.held["Name"]
        if run is None:
            self.scope.refuse("Step.Execute is supported only in a script, on a package that is loaded.")
        elif run.package.use_transaction and self.part.join_transaction:
            self.scope.refuse(f"Step.Execute is not supported for {name!r}, which joins the transaction.")
        elif self.part.disabled or name in run.running:
            why = "is disabled. Set its DisableStep to False first" if self.part.disabled else "is running"
            raise ScriptError(_STEP_FAILED, f"The step {name!r} {why}.", source="DTS")
        else:
            outcome = run.launcher.run_one_step(run, name, caller := current_step.get())
            if outcome.fails_run and run is not caller.run:
                report_failure(
                    f"The step {name!r} of the package {run.declared.name!r} failed. {outcome.error}"
                )


class Steps(Collection[StepObject]):
    type_name = "Steps"
    what = "step"

    def _make(self, first: str, second: int) -> StepObject:
        return StepObject(self.scope, Step())


def report_failure(message: str, *, always: bool = False) -> None:
    """Raise the failure of a package that a script ran, unless the script asks for its steps' results."""
    context = current_step.get()
    context.note = message
    facts = [facts_of(script) for _, script in context.step.scripts]
    if always or not any(each.may_use("ExecutionResult", "GetExecutionErrorInfo") for each in facts):
        raise ScriptError(_STEP_FAILED, message, source="DTS") from DtsError(message)
