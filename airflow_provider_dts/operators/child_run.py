"""The operator that runs a child package as a DAG run of its own, and waits without a worker."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import PureWindowsPath
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowRuntimeError

from airflow_provider_dts.dag_run.calls import Caller, ChildRun, executions
from airflow_provider_dts.dag_run.changes import passed_changes
from airflow_provider_dts.dag_run.internals import ended_tasks
from airflow_provider_dts.dag_run.keys import CALL_KEY, CHILD_RUN_KEY, PARENT_CONF
from airflow_provider_dts.dag_run.layout import Layout, airflow_id, dag_id_of
from airflow_provider_dts.dag_run.sealing import seal
from airflow_provider_dts.dag_run.task_run import TaskRun
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.operators.base import DtsBaseOperator
from airflow_provider_dts.operators.links import ChildRunLink
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.runtime.globals import PassedValue
from airflow_provider_dts.tasks.execute_package import child_callers, child_globals
from airflow_provider_dts.workflow.rules import reason_not_to_run
from airflow_provider_dts.workflow.runner import take_result
from airflow_provider_dts.workflow.step_run import run_step

_ENDED = ("success", "failed")


class DtsChildRunOperator(DtsBaseOperator, TriggerDagRunOperator):
    """Run an Execute Package step by triggering its child's DAG.

    :param child: The child's name as written, for Airflow's view of which DAG triggers which.
    """

    operator_extra_links = [ChildRunLink()]  # type: ignore[list-item]  # noqa: RUF012

    def __init__(self, *, child: str, **kwargs: Any) -> None:
        kwargs.setdefault("poke_interval", 1)
        super().__init__(
            trigger_dag_id=airflow_id(PureWindowsPath(child).stem),
            logical_date=None,
            wait_for_completion=True,
            deferrable=True,
            durable=False,  # The child's run id does that job, and outlasts clearing too.
            **kwargs,
        )

    def execute(self, context: Context) -> Any:
        task_run = self.restore_run(context)
        if reason_not_to_run(task_run.run, task_run.steps[0]):
            return task_run.execute()
        try:
            child = self._call(task_run, context)
            state = child and child.state(context["ti"])
            if child and state not in _ENDED:
                _require_unpaused(context, child.dag_id)
        except DtsError as error:
            return _end_step(task_run, partial(_raise, error))
        if not child:
            return task_run.execute()
        self.trigger_dag_id, self.trigger_run_id = child
        task_run.retries.leave_mark(child.run_id)
        if state is None:
            return super().execute(context)
        self.log.info("Taking the result of this task's earlier run of %s, %s.", *child)
        context["ti"].xcom_push(key=CHILD_RUN_KEY, value=child.run_id)
        if state not in _ENDED:
            self.poll_until_complete(child.run_id, context)  # It defers.
        return _take_child_run(task_run, context, child)

    def execute_complete(self, context: Context, event: tuple[str, dict[str, Any]]) -> Any:
        task_run = self.restore_run(context)
        definition = task_run.version.definition(task_run.steps[0])
        call = context["ti"].xcom_pull(self.task_id, key=CALL_KEY) or {}
        if call.get("version") != task_run.version.id and call.get("definition", definition) != definition:
            task_run.run.may_have_written = True
            edited = DtsError(
                "The step has changed since it called its child. Clear it to call the child anew."
            )
            return _end_step(task_run, partial(_raise, edited))
        return _take_child_run(task_run, context, ChildRun(event[1]["dag_id"], event[1]["run_ids"][0]))

    def _call(self, task_run: TaskRun, context: Context) -> ChildRun | None:
        """Offer the child its globals, and return its run, which may not exist yet.

        None means that the child must run in this process instead.
        """
        ti, run, deployment = context["ti"], task_run.run, task_run.runner.deployment
        step = run.package.steps[name := task_run.steps[0]]
        assert step.execute_package is not None
        package, callers = deployment.find_child(step.execute_package, run.declared), child_callers(run)
        if package.name in callers:
            return None  # Its DAG allows one run at a time, and that run is waiting for this task.
        if deployment.overrides.connections and self.layout:  # A task group's bindings, which its DAG lacks.
            return None
        dag_id = dag_id_of(package.aliases, (deployment.of_child(package) or deployment).settings)
        after = self._builds_on(step, task_run.layout)
        ended = ended_tasks(ti, ti.dag_id, ti.run_id) if after else ()
        caller = Caller(ti.dag_id, ti.run_id, ti.task_id, after, executions(ended, after))
        if earlier := task_run.retries.earlier_attempt():
            child = ChildRun(dag_id, earlier)
        else:
            child = ChildRun.for_call(context, dag_id, caller.executions + task_run.version.definition(name))
        call = {
            "child": dag_id,
            "run_id": child.run_id,
            "callers": list(callers),
            "globals": seal(passed_changes(child_globals(step.execute_package, run)), ti.dag_id),
            "outputs": any(declared.output for declared in package.globals.values()),
            "version": task_run.version.id,
            "definition": task_run.version.definition(name),
        }
        if seconds := step.timeout or (self.execution_timeout and self.execution_timeout.total_seconds()):
            call["deadline"] = time.time() + seconds
        ti.xcom_push(key=CALL_KEY, value=call)
        self.conf = {PARENT_CONF: caller._asdict()}
        return child

    def _builds_on(self, step: Step, layout: Layout) -> list[str]:
        """Return the tasks just before this one, but for those that it only takes turns with."""
        before = {constraint.step for constraint in step.after}
        unrelated = (task_id for task_id, steps in layout.steps_of.items() if before.isdisjoint(steps))
        tasks = self.upstream_task_ids.difference(() if layout.by_hand else unrelated)
        return sorted(filter(None, [*tasks, layout.start_task]))


def _require_unpaused(context: Context, dag_id: str) -> None:
    try:
        paused = context["ti"].get_dag(dag_id).is_paused
    except AirflowRuntimeError:
        raise DtsError(
            f"Airflow has no DAG {dag_id!r} for the child. Load its file with load_dags, and look for an "
            "import error."
        ) from None
    if paused:
        raise DtsError(
            f"The DAG {dag_id!r} is paused, so it would never run. Unpause it and clear this task."
        )


def _end_step(task_run: TaskRun, child_result: Callable[[StepContext], Mapping[str, PassedValue]]) -> Any:
    """Run the step's own code, with a child that has already ended."""
    (name,) = task_run.steps
    step = StepContext(
        task_run.run,
        name,
        lambda step, _: child_result(step),
        lambda _: None,
        keep_rejects=task_run.runner.keep_rejects,
    )
    outcome = run_step(step)
    assert outcome is not None  # Only scripts ask to be tried again.
    outcome = outcome.model_copy(update={"started": task_run.started})
    task_run.run.outcomes[name] = outcome
    task_run.runner.watcher.finished(step, outcome)
    return task_run.finish()


def _raise(error: DtsError, _: StepContext) -> Mapping[str, PassedValue]:
    raise error


def _take_child_run(task_run: TaskRun, context: Context, child: ChildRun) -> Any:
    try:
        report, outputs = child.result(context["ti"])
    except DtsError as error:
        task_run.run.may_have_written = True
        return _end_step(task_run, partial(_raise, error))
    steps = report.steps.values()
    task_run.run.may_have_written = any(each.result == "success" or each.rows for each in steps)
    task_run.take_on_success(child)
    return _end_step(task_run, lambda step: take_result(step, report, outputs))
