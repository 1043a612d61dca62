"""One try of an Airflow task that holds steps: restore the run, run them, and report."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, NoReturn

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
from airflow.sdk.log import mask_secret

from airflow_provider_dts import secrets as masking
from airflow_provider_dts.checks.readiness import require_ready
from airflow_provider_dts.dag_run.calls import Caller, ChildRun
from airflow_provider_dts.dag_run.changes import Baseline, Change, passed_changes
from airflow_provider_dts.dag_run.checkout import writes_into_checkout
from airflow_provider_dts.dag_run.exchange import Exchange
from airflow_provider_dts.dag_run.keys import LOAD_ERROR_TAG, OUTPUTS_KEY
from airflow_provider_dts.dag_run.layout import Layout
from airflow_provider_dts.dag_run.mapped import depends_on, own_state, share_of
from airflow_provider_dts.dag_run.monitor import Monitor
from airflow_provider_dts.dag_run.retries import Retries, steps_with_own_retries
from airflow_provider_dts.dag_run.sealing import seal
from airflow_provider_dts.dag_run.stop_watch import GIVEN_UP, watching
from airflow_provider_dts.dag_run.stored_rejects import StoredRejects
from airflow_provider_dts.model.base import LoadError
from airflow_provider_dts.runtime.outcome import Outcome
from airflow_provider_dts.workflow.logs import lineage_of, write_logs
from airflow_provider_dts.workflow.report import Report, outputs
from airflow_provider_dts.workflow.retry_safety import resumes
from airflow_provider_dts.workflow.runner import Runner


class TaskRun:
    def __init__(
        self,
        operator: BaseOperator,
        layout: Layout,
        context: Context,
        values: Mapping[str, object],
        *,
        decides_result: bool = False,
    ) -> None:
        masking.listeners.add(mask_secret)
        self._operator = operator
        self.layout = layout
        self._context = context
        self._decides_result = decides_result
        self.started = context["ti"].start_date
        self.steps = layout.steps_of[operator.task_id]
        self._exchange = Exchange(operator, layout, context, in_full=decides_result)
        self.version = self._exchange.version
        self._require_start()
        self.run = self._exchange.restore()
        self._require_ready()
        self._require_agreement(values)
        if operator.task_id in layout.mapped:
            self.run.attempt.share = share_of(operator, context)
        if decides_result:
            self._fail_missed_steps()
        self.run.logs.lineage = lineage_of(context["ti"].dag_id, context["ti"].run_id, [*layout.steps_of][-1])
        self._baseline = None if decides_result else Baseline(self.run)  # No task follows the last.
        for name, value in values.items():
            self.run.globals.store(name, self.run.globals.converted(name, value))
        monitor, runner = Monitor, Runner
        if layout.is_resumable and not resumes(
            layout.package, self.steps
        ):  # Such a load keeps its own place.
            from airflow_provider_dts.dag_run.resumable import ResumableMonitor, ResumableRunner

            monitor, runner = ResumableMonitor, ResumableRunner
        self.monitor = monitor(self.run, context)
        rejects = StoredRejects(context["ti"], self.monitor.step_of)
        self.runner = runner(layout.deployment, self.monitor, rejects)
        self.engine = self.runner.engine(self.run)
        repeatable = steps_with_own_retries(operator, layout)
        self.retries = Retries(operator, context, self.run, self.steps, repeatable)

    def execute(self) -> Any:
        whole_package = len(self.steps) == len(self.layout.package.steps)
        watch = watching(self._context, self.retries.is_latest_try, self.engine.stop)
        with ExitStack() as until_reported:
            try:
                with self.retries.guard():
                    until_reported.enter_context(self.monitor.resuming())
                    with watch, self.monitor.live():
                        # A part of a package takes one of the package's slots, so its steps take turns.
                        self.engine.run(self.steps, limit=None if whole_package else 1)
            finally:
                write_logs(self.run, ended=self._decides_result)
            return self.finish()

    def finish(self) -> Any:
        """Publishes what the steps did, and ends the task as they ended."""
        self._publish()
        outcomes = self._outcomes()
        if self._decides_result:
            return self._decide_result()
        failures = [(name, outcome) for name, outcome in outcomes.items() if outcome.fails_run]
        if len(outcomes) == 1 and (tolerated := next(iter(outcomes.values()))).tolerated:
            is_retried = self.steps[0] in steps_with_own_retries(self._operator, self.layout)
            raise (self.retries.failure if is_retried else AirflowFailException)(
                f"{tolerated.error} This failure is tolerated: the run can still succeed."
            )
        if failures:
            name, outcome = failures[0]
            raise self.retries.failure(
                str(self.layout.package.origin.problem(("steps", name), str(outcome.error)))
            )
        if len(outcomes) < len(self.steps):
            raise self.retries.failure("The task was stopped before all its steps had run.")
        if outcomes and all(outcome.result == "not_run" for outcome in outcomes.values()):
            raise AirflowSkipException(outcomes[self.steps[0]].note)
        return sum(outcome.rows for outcome in outcomes.values()) if outcomes else None

    def take_on_success(self, child: ChildRun) -> None:
        """Note that a child's result is taken, once Airflow has accepted this task's success.

        Until then the task can still be marked as failed, and clearing it must not run the child again.
        """

        def note(context: Context) -> None:
            if own_state(context["ti"]) == "success":
                child.note_taken()

        self._operator.on_success_callback = [note, *self._operator.on_success_callback]

    def _publish(self) -> None:
        def publish(changes: list[Change]) -> None:
            progress = self.monitor.final_progress(Report.of(self.run) if self._decides_result else None)
            self._exchange.publish(self.run, changes, progress)

        try:
            publish(self._baseline.changes() if self._baseline else [])
        except Exception as error:  # Object storage has errors of every kind.
            if not (outcomes := self._outcomes()):
                raise
            name, last = [*outcomes.items()][-1]
            self.run.may_have_written |= any(each.result == "success" for each in outcomes.values())
            cause = self.run.globals.masked(f"Its result could not be stored: {error}")
            opening = {"success": "The step did its work.", "failure": last.error}.get(last.result)
            message = " ".join(filter(None, [opening, cause]))
            failure = {"result": "failure", "error": message, "tolerated": False}
            self.run.outcomes[name] = last.model_copy(update=failure)
            try:
                publish([])
            except Exception:
                raise self.retries.failure(message) from None

    def _decide_result(self) -> Any:
        ti, report = self._context["ti"], Report.of(self.run)
        values = passed_changes(outputs(self.run))
        shown = report.model_dump(mode="json")
        ti.xcom_push(
            key=OUTPUTS_KEY, value={"report": shown | {"globals": {}}, "globals": seal(values, ti.dag_id)}
        )
        for name, outcome in report.steps.items():
            if outcome.tolerated:
                self._operator.log.warning("Tolerated: step %r failed. %s", name, outcome.error)
        if report.first_error:
            raise self.retries.failure(report.first_error)
        for child in self._exchange.marked_children:
            self.take_on_success(child)
        return shown

    def _outcomes(self) -> dict[str, Outcome]:
        return {name: self.run.outcomes[name] for name in self.steps if name in self.run.outcomes}

    def _fail_missed_steps(self) -> None:
        """Keep a run from ending green while a step that should have run has not."""
        missed = self._exchange.missed
        if missed and not self.run.outcomes.failures():
            tasks = ", ".join(dict.fromkeys(missed.values()))
            error = (
                "It has not run, though nothing in the package rules it out now. Clear these tasks and those "
                f"after them: {tasks}."
            )
            self.run.outcomes.update(dict.fromkeys(missed, Outcome(result="failure", error=error)))

    def _require_ready(self) -> None:
        """Refuse to run steps that cannot succeed. The first tasks check the whole package."""
        caller, exchange = Caller.of(self._context), self._exchange
        if refusal := exchange.refusal or (caller and caller.objection(self._context["ti"], exchange.call)):
            if not self._decides_result:
                raise AirflowSkipException(refusal)
            self._refuse(refusal)
        package = self.layout.package
        is_first = not (self._operator.upstream_task_ids & self.layout.steps_of.keys() or self.layout.by_hand)
        if lost := [
            *writes_into_checkout(self._context, self.run, package.steps if is_first else self.steps)
        ]:
            self._refuse(str(LoadError(*lost)))
        if is_first and (mistakes := self._mistakes()):
            self._refuse(mistakes)

    def _require_agreement(self, values: Mapping[str, object]) -> None:
        """Refuse to run a step that needs one value where a mapped task has left several."""
        for key, task_id in self._exchange.disputed.items():
            is_given = key[0] == "globals" and key[1] in values
            if not is_given and depends_on(self.run.package, self.steps[0], key):
                self._refuse(
                    f"The map indexes of the task {task_id!r} left {'.'.join(key)} with different values. "
                    "Set it in this task's `globals`, or put both tasks in one mapped task group."
                )

    def _mistakes(self) -> str | None:
        try:
            require_ready(self.layout.package, self.layout.deployment)
        except LoadError as error:
            return str(error)
        return None

    def _require_start(self) -> None:
        """Refuse to carry on a run that was given up, was made for another version, or never started."""
        ti, states, start = self._context["ti"], self._exchange.states, self.layout.start_task
        if states.get(ti.task_id, "running") != "running":
            raise AirflowFailException(GIVEN_UP)
        conflict = self.version.conflict(states, self._exchange.record_of)
        # With one task, a run of the stand-in looks like the package's own, but may have another schedule.
        is_whole = self._decides_result and self.steps and self.layout.owns_dag
        if is_whole and ti.run_id.startswith("scheduled__") and LOAD_ERROR_TAG in ti.get_dag(ti.dag_id).tags:
            conflict = "This run was scheduled while the package did not load. It has since been mended."
        if conflict:
            self._refuse(self._mistakes() or conflict)  # Those may be why Airflow has other tasks.
        if start in (None, self._operator.task_id) or (state := states.get(start or "")) == "success":
            return
        if self._decides_result and state != "skipped":
            raise AirflowFailException("The package did not start, as a task before it failed.")
        raise AirflowSkipException("The package did not start.")

    def _refuse(self, reason: str) -> NoReturn:
        self._exchange.refuse(reason)
        if self._decides_result:
            self._context["ti"].xcom_push(key=OUTPUTS_KEY, value={"refusal": reason})
        raise AirflowFailException(reason) from None
