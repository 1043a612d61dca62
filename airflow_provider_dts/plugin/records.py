"""What Airflow knows of a package's run. The number of queries does not grow with the steps."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from airflow_provider_dts.dag_run.keys import LOAD_ERROR_TAG, RESULT_TASK, STEPS_KEY
from airflow_provider_dts.dag_run.progress import PROGRESS_KEY, Progress
from airflow_provider_dts.plugin.internals import AirflowDatabase, PackageDocs, StoredDag, StoredRun, TaskTry

EARLIER_RUNS = 10

_NO_PACKAGE = PackageDocs('{"connections": [], "steps": []}', None)


@dataclass
class PackageRun:
    database: AirflowDatabase
    dag_id: str
    dag: StoredDag
    """In the version that the run has."""
    last_task: str
    """It decides the package's result, and tells the packages of one DAG apart."""
    run: StoredRun | None = None
    dag_tries: Collection[TaskTry] = ()

    @property
    def docs(self) -> PackageDocs:
        return self.dag.packages.get(self.last_task, _NO_PACKAGE)

    @cached_property
    def drawing(self) -> dict[str, Any]:
        return dict(json.loads(self.docs.drawing))

    @property
    def owns_dag(self) -> bool:
        return "tasks" not in self.drawing

    @cached_property
    def tasks(self) -> dict[str, TaskTry]:
        """The latest try of each of the package's tasks."""
        own = set(self.drawing.get("tasks", ()))
        return {each.task_id: each for each in self.dag_tries if self.owns_dag or each.task_id in own}

    @cached_property
    def records(self) -> dict[str, dict[str, Any]]:
        """What each task published when it ended."""
        return self.xcoms(STEPS_KEY, self.tasks)

    @cached_property
    def progress(self) -> dict[str, Progress]:
        texts = {task_id: text for task_id, each in self.records.items() if (text := each.get("progress"))}
        texts |= self.xcoms(PROGRESS_KEY, self.tasks.keys() - texts.keys())
        return {task_id: Progress.model_validate(json.loads(text)) for task_id, text in texts.items()}

    @cached_property
    def steps(self) -> dict[str, dict[str, Any]]:
        """The drawing's steps, and any others that ran: a worker reads the file as it is at that moment."""
        steps = {step["name"]: step for step in self.drawing["steps"]}
        for task_id, progress in self.progress.items():
            for name in (step.name for step in progress.steps if step.name not in steps):
                unknown = {"kind": "custom", "type": "Not in this version", "after": [], "uses": []}
                steps[name] = {"name": name, "title": name, "task": task_id, **unknown}
        return steps

    def xcoms(self, key: str, task_ids: Collection[str]) -> dict[str, Any]:
        return self.database.xcoms(self.run, key, task_ids) if self.run else {}

    def tries_of(self, step: str) -> list[TaskTry]:
        """Return every try of a step's task, oldest first."""
        tries = self.database.tries(self.run, replaced_too=True) if self.run else []
        return [each for each in tries if each.task_id == self.steps[step]["task"]]

    def earlier_runs(self) -> list[PackageRun]:
        """Return the last runs of this package that ended before this one, oldest first."""
        runs = self.database.runs_before(self.run, EARLIER_RUNS) if self.run else []
        found = (_of_run(self.database, run, self.last_task) for run in reversed(runs))
        return [each for each in found if each and each.last_task == self.last_task]

    def has_changed(self) -> bool:
        """Say whether the package is no longer as this run had it."""
        latest = self.database.dag(self.dag_id)
        if not latest or (now := latest.packages.get(self.last_task, _NO_PACKAGE)) == self.docs:
            return False
        then = self.docs.definitions or now.definitions  # The first release kept none.
        return then != now.definitions or json.loads(now.drawing)["steps"] != self.drawing["steps"]


def find_run(
    database: AirflowDatabase, dag_id: str, run_id: str | None, task: str | None
) -> PackageRun | None:
    """Return a run, by default the latest. `task` picks one of several packages by any of its tasks."""
    if run_id:
        run = database.run(dag_id, run_id)
        return _of_run(database, run, task) if run else None
    written = as_written(database, dag_id, task)
    if not written or LOAD_ERROR_TAG in written.dag.tags or not (run := database.run(dag_id, None)):
        return written
    return _of_run(database, run, task)


def as_written(database: AirflowDatabase, dag_id: str, task: str | None) -> PackageRun | None:
    """Return the package as it is now, with no run."""
    dag = database.dag(dag_id)
    return PackageRun(database, dag_id, dag, _last_task(dag, task, ())) if dag else None


def _of_run(database: AirflowDatabase, run: StoredRun, task: str | None) -> PackageRun | None:
    tries = database.tries(run)
    # Airflow moves the tasks that have yet to run to the newest version, so a last task has the run's.
    last_tries = [each for each in tries if each.task_id.rpartition(".")[2] == RESULT_TASK] or tries
    latest = max(last_tries, key=lambda each: (each.state != "removed", each.task_id == task), default=None)
    if not (dag := database.dag(run.dag_id, latest.dag_version if latest else None)):
        return None
    return PackageRun(database, run.dag_id, dag, _last_task(dag, task, tries), run, tries)


def _last_task(dag: StoredDag, task: str | None, tries: Collection[TaskTry]) -> str:
    """Choose the package that has this task, or else one that has failed, or else the first."""
    failed = {each.task_id for each in tries if each.state == "failed"}

    def rank(last: str) -> tuple[bool, bool]:
        return task in json.loads(dag.packages[last].drawing).get("tasks", ()), last in failed

    return max(dag.packages, key=rank) if len(dag.packages) > 1 else next(iter(dag.packages), RESULT_TASK)
