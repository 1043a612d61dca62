"""Puts the drawing, the tasks' states and what the tasks have told together, step by step."""

from __future__ import annotations

import json
import re
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from airflow_provider_dts.dag_run.exchange import KILLED
from airflow_provider_dts.dag_run.keys import CALL_KEY, CHILD_RUN_KEY, LOAD_ERROR_TAG, PARENT_CONF
from airflow_provider_dts.dag_run.progress import Progress, StepProgress
from airflow_provider_dts.plugin.internals import TaskTry
from airflow_provider_dts.plugin.records import PackageRun
from airflow_provider_dts.plugin.timing import seconds_of

Json = dict[str, Any]

_WHERE_REJECTS_ARE = re.compile(
    r"[\d,]+ row\(s\) were rejected(?:, and are kept in \S+| in all\. The log says where they are kept\.) ?"
)
_BY_TASK_STATE = {
    "success": "success",
    "failed": "failure",
    "skipped": "not_run",
    "upstream_failed": "not_run",
    "removed": "not_run",
    "running": "running",
    "deferred": "running",
    "up_for_retry": "retrying",
}
_TOTALS = ("rows_read", "rows_written", "rows_rejected", "rows_affected")
_IN_HISTORY = ("state", "started", "finished", *_TOTALS)
_ONLY_RUN_SQL = ("execute_sql", "script", "dynamic_properties")


def view_of(found: PackageRun) -> Json:
    steps = _steps(found)
    children = _children(found, [step["task"] for step in steps if step["kind"] == "execute_package"])
    for step in steps:
        step["child"] = children.get(step["task"])
    return {
        "error": _first_error(found, steps),
        "connections": found.drawing["connections"],
        "steps": steps,
        "last_task": found.last_task,
        "packages": _packages(found),
        "now": datetime.now(UTC),
        "run": _summary(found, steps),
        "parent": _parent(found),
        "globals": {
            task_id: {"start": each.globals, "changes": [[step.name, step.changed] for step in each.steps]}
            for task_id, each in found.progress.items()
        },
    }


def history_of(found: PackageRun) -> list[Json]:
    """Return the times and rows of the earlier runs and of their steps, oldest first."""
    history = []
    for earlier in found.earlier_runs():
        steps = _steps(earlier)
        ran = {
            step["name"]: {key: step.get(key) for key in _IN_HISTORY} for step in steps if step.get("started")
        }
        history.append({**(_summary(earlier, steps) or {}), "steps": ran})
    return history


def status_of(task: TaskTry | None, told: StepProgress | None, *, alone: bool) -> Json:
    """Return a step's state, rows and times. `alone` says that it has its task to itself."""
    state = _BY_TASK_STATE.get(task.state or "", "waiting") if task else "waiting"
    if not task or state == "waiting":
        return {"state": state}
    if told and (outcome := told.outcome):
        status = outcome.model_dump(exclude={"result", "records"})
        status["note"] = _WHERE_REJECTS_ARE.sub("", outcome.note or "").strip() or None  # The tab shows them.
        if alone and state in ("success", "failure") and state != outcome.result:
            return status | {"state": state, "error": None, "note": "Its task was marked so after it ran."}
        if state == "retrying" and outcome.fails_run:
            return status | {"state": state}
        return status | {"state": "tolerated" if outcome.tolerated else outcome.result}
    if not (alone or told):
        return {"state": "waiting" if state in ("running", "retrying") else "not_run"}
    if state == "not_run":
        return {"state": state}
    return {
        "state": state,
        # Those of a step that was killed may never have committed.
        "rows_so_far": told.rows_so_far if told and state == "running" else 0,
        "started": told.started if told else task.started,
        "finished": None if state == "running" else task.finished,
        "error": KILLED if state == "failure" else None,
    }


def _steps(found: PackageRun) -> list[Json]:
    told = {(task_id, step.name): step for task_id, each in found.progress.items() for step in each.steps}
    sizes = Counter(step["task"] for step in found.steps.values())
    steps = []
    for name, drawn in found.steps.items():
        task, alone = found.tasks.get(drawn["task"]), sizes[drawn["task"]] == 1
        step = drawn | status_of(task, told.get((drawn["task"], name)), alone=alone)
        if step["kind"] in _ONLY_RUN_SQL and step.get("rows_written"):  # As the first release stored it.
            step |= {"rows_written": 0, "rows_affected": step["rows"]}
        steps.append(step | {"shared": not alone, "try": task.number if task else 0})
    return steps


def _summary(found: PackageRun, steps: list[Json]) -> Json | None:
    if not (run := found.run):
        return None
    tries = found.tasks.values()
    first_start = min(filter(None, [each.started for each in tries]), default=None)
    state = "failure" if run.state == "failed" else run.state
    if not found.owns_dag:
        state = status_of(found.tasks.get(found.last_task), None, alone=True)["state"]
        state = "running" if state == "waiting" and first_start else state
    return {
        "id": run.id,
        "state": state,
        "started": first_start or run.started,
        "seconds": seconds_of(tries, run if found.owns_dag else None, datetime.now(UTC)),
        "clearings": run.clearings,
        "is_live": run.state in ("queued", "running"),
        **{count: sum(step.get(count, 0) for step in steps) for count in _TOTALS},
    }


def _packages(found: PackageRun) -> list[Json]:
    """Return the packages to choose from, if the DAG has several."""
    states = {each.task_id: each.state for each in found.dag_tries}
    return [
        {"task": last, "name": json.loads(docs.drawing)["name"], "has_failed": states.get(last) == "failed"}
        for last, docs in found.dag.packages.items()
        if len(found.dag.packages) > 1
    ]


def _children(found: PackageRun, task_ids: list[str]) -> dict[str, dict[str, str]]:
    calls, runs = found.xcoms(CALL_KEY, task_ids), found.xcoms(CHILD_RUN_KEY, task_ids)
    return {
        task_id: {"dag_id": calls[task_id]["child"], "run_id": runs[task_id]}
        for task_id in calls.keys() & runs
    }


def _parent(found: PackageRun) -> Json | None:
    """Return the task that started this run. Anyone who may trigger a run can write its conf."""
    match found.run.conf.get(PARENT_CONF) if found.run else None:
        case {"dag_id": str(dag_id), "run_id": str(run_id), "task_id": str(task_id)}:
            dag = found.database.dag(dag_id)
            return {
                "dag_id": dag_id,
                "run_id": run_id,
                "task": task_id,
                "has_tab": bool(dag and dag.packages),
            }
    return None


def _first_error(found: PackageRun, steps: list[Json]) -> Json | None:
    if LOAD_ERROR_TAG in found.dag.tags:
        heading = "The package did not load for this run." if found.run else "The package does not load."
        return {"heading": heading, "text": found.dag.description}
    failed_tasks = [task_id for task_id, task in found.tasks.items() if task.state == "failed"]
    records = {task_id: found.records.get(task_id, {}) for task_id in failed_tasks}
    if refusals := {task_id: each["refusal"] for task_id, each in records.items() if "refusal" in each}:
        for step in steps:
            if step["task"] in refusals:
                step |= {"state": "not_run", "error": None, "started": None}
        has_begun = any(step["state"] not in ("not_run", "waiting") for step in steps)
        heading = "The run cannot go on." if has_begun else "The package was refused before any step ran."
        return {"heading": heading, "text": next(iter(refusals.values()))}
    if failed := [step for step in steps if step["state"] == "failure"]:
        first = min(failed, key=lambda step: step["finished"] or datetime.now(UTC))
        return {
            "heading": f"“{first['title']}” failed.",
            "text": first["error"] or first["note"],
            "step": first["name"],
        }
    if found.last_task in failed_tasks or (found.owns_dag and found.run and found.run.state == "failed"):
        error = found.progress.get(found.last_task, Progress()).error
        return {"heading": "The run failed.", "text": error or "No step failed. See the last task's log."}
    return None
