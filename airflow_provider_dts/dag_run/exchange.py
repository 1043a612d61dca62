"""How the tasks of a run share its state. Each pushes one XCom, with its steps' outcomes and changes."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from airflow.sdk import BaseOperator, Context

from airflow_provider_dts.dag_run import mapped, relay
from airflow_provider_dts.dag_run.calls import Caller, ChildRun
from airflow_provider_dts.dag_run.changes import Change, ChangeKey, apply_changes, may_change_run
from airflow_provider_dts.dag_run.internals import ended_tasks
from airflow_provider_dts.dag_run.keys import CALL_KEY, CHILD_RUN_KEY, STEPS_KEY
from airflow_provider_dts.dag_run.layout import Layout, fingerprint
from airflow_provider_dts.dag_run.relay import Record
from airflow_provider_dts.dag_run.sealing import seal, unseal
from airflow_provider_dts.dag_run.trigger_form import values_of
from airflow_provider_dts.dag_run.version import Version
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.runtime.outcome import Outcome
from airflow_provider_dts.runtime.state import RunState
from airflow_provider_dts.workflow.known_globals import uses_global
from airflow_provider_dts.workflow.rules import reason_not_to_run

KILLED = "Its task was killed, timed out or marked as failed. See the task's log."

_RESULTS = {"success": "success", "failed": "failure"}
# A relay costs two requests: one for the record that holds it, and one to learn that it still holds.
_MOST_PULLS = 2


class Exchange:
    def __init__(self, operator: BaseOperator, layout: Layout, context: Context, *, in_full: bool) -> None:
        """`in_full` fetches every earlier step's times, counts and error at once, for the run's report."""
        self._operator = operator
        self._layout = layout
        self._context = context
        self._ti = ti = context["ti"]
        self._records: dict[str, Record] = {}
        self.version = Version(operator, layout)
        # Airflow calls a map index `copy_1`, which may be another task's name.
        only = sorted(layout.steps_of.keys() - layout.mapped) if layout.by_hand else None
        states = ti.get_task_states(dag_id=ti.dag_id, run_ids=[ti.run_id], task_ids=only)
        self.states: dict[str, str | None] = states.get(ti.run_id, {})
        if operator.task_id in layout.mapped:
            self.states[operator.task_id] = mapped.own_state(ti)
        self._ancestors = operator.get_flat_relative_ids(upstream=True)
        self._telling = [task_id for task_id in layout.steps_of if self._may_tell(task_id, in_full)]
        is_deep = len(self._ancestors.intersection(self._telling)) > _MOST_PULLS
        uses_relay = is_deep and not (in_full or layout.mapped)  # Airflow would list every map index.
        # Before any record is pulled, so that no relay can claim to be newer than it is.
        ended = ended_tasks(ti, ti.dag_id, ti.run_id) if uses_relay else ()
        self._durations = {each["task_id"]: each["duration"] for each in ended}
        self._relay: Record = {}
        self.disputed: dict[ChangeKey, str] = {}
        """The globals and properties that the map indexes of a task left with different values."""
        self.call: dict[str, Any] = {}
        """What a parent's task has given this run."""
        self.refusal: str | None = None
        """Why an ancestor refused the run."""
        self.missed: dict[str, str] = {}
        """The steps that did not run though nothing in the package rules them out, with their tasks."""
        self.marked_children: list[ChildRun] = []
        """The runs whose results were taken for tasks that someone marked as successful."""

    def record_of(self, task_id: str) -> Record:
        """Return what a task of this run has published."""
        if task_id not in self._records:
            self._records[task_id] = self._ti.xcom_pull(task_ids=task_id, key=STEPS_KEY) or {}
        return self._records[task_id]

    def restore(self) -> RunState:
        """Return the run as this task's ancestors left it."""
        run, ancestors, records = self._starting_run(), self._ancestors, self._earlier_records()
        run.recall = self._recall
        for task_id, steps in self._layout.steps_of.items():
            if task_id in self._layout.mapped:
                if task_id in ancestors:
                    self._restore_mapped(run, task_id)
                continue
            if not self._concerns_this_task(task_id):
                continue
            state, record = self.states.get(task_id), records.get(task_id, {})
            recorded = {
                name: Outcome.model_validate(each) for name, each in record.get("outcomes", {}).items()
            }
            if task_id in ancestors:
                if state == "failed" and not self._layout.by_hand:  # There, trigger rules alone decide.
                    self.refusal = self.refusal or record.get("refusal")
                self._apply(run, unseal(record.get("changes", [])))
            run.outcomes.update(_outcomes(steps, state, recorded))
            for name in steps:
                is_marked = state == "success" and (name not in recorded or recorded[name].fails_run)
                if is_marked and run.package.steps[name].execute_package:
                    self._take_childs_outputs(run, task_id)
                is_in_doubt = name not in recorded or name in record.get("blocked", ())
                if (
                    is_in_doubt
                    and run.outcomes[name].result == "not_run"
                    and not reason_not_to_run(run, name)
                ):
                    if state == "success" and any(each.fails_run for each in recorded.values()):
                        run.outcomes[name] = Outcome(result="success")  # The mark is for the whole task.
                    else:
                        self.missed[name] = task_id
        return run

    def publish(self, run: RunState, changes: list[Change], progress: str | None) -> None:
        steps = self._layout.steps_of[self._operator.task_id]
        outcomes = {name: run.outcomes[name] for name in steps if name in run.outcomes}
        stands = len(outcomes) == len(steps) and not any(each.fails_run for each in outcomes.values())
        record = {
            "outcomes": {
                name: outcome.model_dump(mode="json", exclude_defaults=True)
                for name, outcome in outcomes.items()
            },
            "changes": seal(changes, self._ti.dag_id),
            "blocked": [
                name
                for name, outcome in outcomes.items()
                if outcome.result == "not_run" and reason_not_to_run(run, name)
            ],
            "version": self.version.id,
            "definitions": {
                name: self.version.definition(name)
                for name, each in outcomes.items()
                if stands and each.started
            },
            "progress": progress,
            "relay": self._relay,
        }
        index = {"map_index": self._ti.map_index} if self._operator.task_id in self._layout.mapped else {}
        self._ti.xcom_push(key=STEPS_KEY, value=record | index)

    def refuse(self, reason: str) -> None:
        self._ti.xcom_push(key=STEPS_KEY, value={"refusal": reason})

    def _concerns_this_task(self, task_id: str) -> bool:
        # A failure anywhere may have stopped the package.
        is_failure = self.states.get(task_id) == "failed" and task_id != self._operator.task_id
        return is_failure or task_id in self._ancestors

    def _may_tell(self, task_id: str, in_full: bool) -> bool:
        """Say whether a task's record may hold more than its state tells."""
        if task_id in self._layout.mapped or not self._concerns_this_task(task_id):
            return False
        state, steps = self.states.get(task_id), self._layout.steps_of[task_id]
        if state == "success":
            return in_full or not self._only_succeeds(steps)
        # A workflow script may change the run, and then skip its step.
        return state == "failed" or (state == "skipped" and self._asks_first(steps))

    def _earlier_records(self) -> dict[str, Record]:
        """Return the records that may have something to tell, and prepare to pass the ancestors' on."""
        relayed = self._relayed() if self._durations else {}
        records = {task_id: relayed.get(task_id) or self.record_of(task_id) for task_id in self._telling}
        if self._durations:
            own_line = {task_id: each for task_id, each in records.items() if task_id in self._ancestors}
            packed = relay.pack(own_line, self._layout.steps_of)
            self._relay = {"of": self._digest(self._ancestors), "records": packed}
        return records

    def _relayed(self) -> dict[str, Record | None]:
        """Return what the last ancestor passed on, unless a task before it was since cleared or marked."""
        steps_of = self._layout.steps_of
        ran = {each for each in self._ancestors if self.states.get(each) in _RESULTS}
        last = next((each for each in reversed(steps_of) if each in ran), None)
        if not (last and (passed := self.record_of(last).get("relay"))):
            return {}
        covered = self._operator.dag.get_task(last).get_flat_relative_ids(upstream=True)
        if passed["of"] != self._digest(covered):
            return {}
        packed = passed["records"]
        return {each: relay.unpack(packed, each, steps_of[each]) for each in self._telling if each in covered}

    def _digest(self, task_ids: set[str]) -> str:
        """Return a digest that changes with the package, and when one of these tasks runs again."""
        ours = sorted(task_ids & self._layout.steps_of.keys())
        tries = [(each, self.states.get(each), self._durations.get(each)) for each in ours]
        return fingerprint(repr([self.version.id, tries]), 16)

    def _recall(self, step: str, outcome: Outcome) -> Outcome:
        """Return another task's outcome with its times, counts and error, which only a script asks for."""
        task_id = self._task_of[step]
        if task_id == self._operator.task_id or task_id in self._layout.mapped:
            return outcome
        recorded = self.record_of(task_id).get("outcomes", {}).get(step, {})
        return Outcome.model_validate(recorded) if recorded.get("result") == outcome.result else outcome

    @cached_property
    def _task_of(self) -> dict[str, str]:
        return {name: task_id for task_id, steps in self._layout.steps_of.items() for name in steps}

    def _restore_mapped(self, run: RunState, task_id: str) -> None:
        run.outcomes[task_id], changes, disputed = mapped.result_of(task_id, self._operator, self._ti)
        self._apply(run, changes)
        self.disputed |= dict.fromkeys(disputed, task_id)
        for key in disputed:
            if key[0] == "globals":
                run.globals.pop(key[1], None)

    def _apply(self, run: RunState, changes: list[Change]) -> None:
        apply_changes(run, changes)
        for change in changes:
            self.disputed.pop(change.key, None)

    def _asks_first(self, steps: tuple[str, ...]) -> bool:
        return any(self._layout.package.steps[name].workflow_script for name in steps)

    def _only_succeeds(self, steps: tuple[str, ...]) -> bool:
        """Say whether a green task has nothing more to tell."""
        if len(steps) != 1 or self._layout.by_hand:
            return False
        return not may_change_run(self._layout.package.steps[steps[0]])

    def _starting_run(self) -> RunState:
        package, deployment, params = self._layout.package, self._layout.deployment, self._context["params"]
        if not self._layout.owns_dag:
            return deployment.new_run(
                package, {key: params[key] for key in params if uses_global(package, key)}
            )
        caller = Caller.of(self._context)
        call = self.call = caller.call(self._ti) if caller else {}
        run = deployment.new_run(
            package, values_of(params, package, deployment), tuple(call.get("callers", ()))
        )
        apply_changes(run, unseal(call.get("globals", [])))
        return run

    def _take_childs_outputs(self, run: RunState, task_id: str) -> None:
        """Take the outputs that a task would have, had it not been marked as successful."""
        call, run_id = (self._ti.xcom_pull(task_ids=task_id, key=key) for key in (CALL_KEY, CHILD_RUN_KEY))
        if not (call and run_id):
            return
        child = ChildRun(call["child"], run_id)
        try:
            report, outputs = child.result(self._ti)
            if report.first_error:
                raise DtsError(f"The run {run_id} of {child.dag_id} failed.")
        except DtsError as error:
            if call.get("outputs"):
                self.refusal = self.refusal or (
                    f"The task {task_id!r} was marked as successful, but later steps need its child's "
                    f"outputs. {error} Finish that run, then clear the tasks after {task_id!r}."
                )
        else:
            run.globals.adopt(outputs)
            self.marked_children.append(child)


def _outcomes(steps: tuple[str, ...], state: str | None, recorded: dict[str, Outcome]) -> dict[str, Outcome]:
    result = _RESULTS.get(state or "", "not_run")
    error = KILLED if state == "failed" else None
    by_state = Outcome.model_validate({"result": result, "error": error})
    outcomes = {name: recorded.get(name, by_state) for name in steps}
    # Someone may have marked the task by hand since it ran.
    if state == "success":
        overruled = [name for name in steps if outcomes[name].fails_run or len(steps) == 1]
    else:
        overruled = [] if any(outcome.result == result for outcome in outcomes.values()) else list(steps[-1:])
    return outcomes | {name: by_state for name in overruled if outcomes[name].result != result}
