"""What ties a child's DAG run to the task that called it, and outlasts the clearing of that task.

Clearing discards a task's XComs and state. So a child's run id is derived from the call, and the child's
last task keeps the note that its result was taken.
"""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from airflow.sdk import Context

from airflow_provider_dts.dag_run.changes import passed_values
from airflow_provider_dts.dag_run.internals import XCom, ended_tasks
from airflow_provider_dts.dag_run.keys import (
    CALL_KEY,
    OUTPUTS_KEY,
    PARENT_CONF,
    RESULT_TASK,
    STEPS_KEY,
    TAKEN_KEY,
)
from airflow_provider_dts.dag_run.layout import fingerprint
from airflow_provider_dts.dag_run.sealing import unseal
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.runtime.globals import PassedValue
from airflow_provider_dts.workflow.report import Report

_SECONDS_FOR_A_CLEARED_PARENT = 120
_ABOUT_TO_CALL = (None, "scheduled", "queued", "running", "restarting")


class ChildResult(NamedTuple):
    report: Report
    outputs: dict[str, PassedValue]


class ChildRun(NamedTuple):
    dag_id: str
    run_id: str

    @classmethod
    def for_call(cls, context: Context, dag_id: str, call: str) -> ChildRun:
        """Return the last run of this call if its result is still to be taken, and else the next one."""
        ti = context["ti"]
        digest = fingerprint(repr([ti.dag_id, ti.run_id, ti.task_id, call]), 16)
        last = None
        for number in itertools.count(1):
            run = cls(dag_id, f"dts__{digest}__{number}")
            if not (state := run.state(ti)):
                break
            last = run, state
        match last:
            case earlier, "success":
                # On a first try, it belongs to a deleted run that had the same id.
                return run if ti.try_number == 1 or earlier._pull(ti, TAKEN_KEY) else earlier
            case earlier, "queued" | "running":
                return earlier
        return run

    def state(self, ti: Any) -> str | None:
        """Return the run's state, or None if there is no such run."""
        exists = ti.get_dr_count(dag_id=self.dag_id, run_ids=[self.run_id])
        return ti.get_dagrun_state(self.dag_id, self.run_id) if exists else None

    def result(self, ti: Any) -> ChildResult:
        """Return the report and outputs of a run that has ended. Raise if it has none to give."""
        result, state = self._pull(ti, OUTPUTS_KEY) or {}, self.state(ti)
        report = Report.model_validate(result["report"]) if "report" in result else None
        if report and (state == "success" or (state == "failed" and report.first_error)):
            return ChildResult(report, passed_values(unseal(result["globals"])))
        cause = result.get("refusal", "Open it to see why.")
        ending = "failed" if state == "failed" else "has no result"
        raise DtsError(f"The run {self.run_id} of {self.dag_id} {ending}. {cause}")

    def note_taken(self) -> None:
        """Make the next clearing of the caller start another run."""
        XCom.set(TAKEN_KEY, True, dag_id=self.dag_id, task_id=RESULT_TASK, run_id=self.run_id)

    def _pull(self, ti: Any, key: str) -> Any:
        return ti.xcom_pull(RESULT_TASK, dag_id=self.dag_id, run_id=self.run_id, key=key)


def executions(ended: Iterable[Mapping[str, Any]], task_ids: Collection[str]) -> str:
    """Return a digest that changes when any of these tasks is cleared. `ended` is from `ended_tasks`."""
    # Of what Airflow tells about another task, only its duration differs from one try to the next.
    tries = (f"{each['task_id']} {each['duration']}" for each in ended if each["task_id"] in task_ids)
    return fingerprint(repr(sorted(tries)))


class Caller(NamedTuple):
    """The task that triggered this run. It travels in the run's conf."""

    dag_id: str
    run_id: str
    task_id: str
    after: Collection[str] = ()
    """The tasks whose work the child builds on."""
    executions: str = ""
    """Of those tasks, when the child was called."""

    @classmethod
    def of(cls, context: Context) -> Caller | None:
        written = (context["dag_run"].conf or {}).get(PARENT_CONF)
        return written and cls(**{key: written[key] for key in cls._fields if key in written})

    def call(self, ti: Any) -> dict[str, Any]:
        """Return the globals and callers for this run. A caller that was cleared soon offers them again."""
        deadline = time.monotonic() + _SECONDS_FOR_A_CLEARED_PARENT
        while not (call := self._pull(ti, CALL_KEY)) and self._state(ti) in _ABOUT_TO_CALL:
            if time.monotonic() > deadline:
                break
            time.sleep(1)
        # It may have called between the two questions.
        if not (call := call or self._pull(ti, CALL_KEY)) or call["child"] != ti.dag_id:
            raise DtsError(
                f"The task {self.task_id} of {self.dag_id} no longer holds this run's globals. "
                "Clear that task to run this package again."
            )
        return dict(call)

    def objection(self, ti: Any, call: dict[str, Any] | None = None) -> str | None:
        """Say why the child must stop, if it must. Airflow leaves a triggered run alone.

        `call` saves a request, if it has only just been fetched.
        """
        call = call or self._pull(ti, CALL_KEY) or {}
        # Airflow does not time out a task that waits for a triggered run, so the child keeps the time.
        if time.time() > call.get("deadline", math.inf) and self._state(ti) in ("running", "deferred"):
            return "The step that runs this package timed out. Raise its `timeout`, or find what is slow."
        if call.get("run_id", ti.run_id) != ti.run_id:
            return f"The task that runs this package has since started the run {call['run_id']}."
        ended = ended_tasks(ti, self.dag_id, self.run_id)
        if self.after and executions(ended, self.after) != self.executions:
            return "The steps before the one that runs this package were cleared, so it gets a new run."
        state = next((each["state"] for each in ended if each["task_id"] == self.task_id), None)
        # A caller that saw its child end has a record. Someone may then clear the child, to run it again.
        if state in ("failed", "skipped") and not self._pull(ti, STEPS_KEY):
            return "The task that runs this package was stopped. Clear that task to run this package again."
        return None

    def _state(self, ti: Any) -> str | None:
        states = ti.get_task_states(dag_id=self.dag_id, run_ids=[self.run_id], task_ids=[self.task_id])
        state: str | None = states.get(self.run_id, {}).get(self.task_id, "removed")
        return state

    def _pull(self, ti: Any, key: str) -> Any:
        return ti.xcom_pull(self.task_id, dag_id=self.dag_id, run_id=self.run_id, key=key)
