"""All that a task uses of Airflow beyond its public interface. Check it at each release of Airflow.

The plugin, which runs in Airflow's servers and reaches their database, has `plugin/internals.py` for that.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any
from urllib.parse import quote

from airflow.configuration import AIRFLOW_HOME
from airflow.sdk import BaseOperator, Context, TaskGroup
from airflow.sdk.bases.operator import OPERATOR_DEFAULTS
from airflow.sdk.crypto import get_fernet
from airflow.sdk.definitions._internal.loop import get_enclosing_loop
from airflow.sdk.definitions.mappedoperator import MappedOperator
from airflow.sdk.execution_time.xcom import XCom

__all__ = ["AIRFLOW_HOME", "XCom", "get_enclosing_loop", "get_fernet"]


def operator_class(task: Any) -> type[Any]:
    """Return the class of the operator that will run a task, also if the task is mapped."""
    return task.operator_class if isinstance(task, MappedOperator) else type(task)


def is_mapped(task: Any) -> bool:
    """Say whether a task of the DAG is expanded, by itself or with its task group."""
    return isinstance(task, MappedOperator) or mapped_group(task.task_group) is not None


def mapped_group(group: TaskGroup | None) -> TaskGroup | None:
    """Return the nearest task group that is expanded: this one, or one around it."""
    return next(group.iter_mapped_task_groups(), None) if group else None


def default_arguments(task: Any) -> dict[str, Any]:
    """Return what a task gets for the arguments that it is not given."""
    group = task.task_group
    return dict(OPERATOR_DEFAULTS | task.dag.default_args | (group.default_args if group else {}))


def partial_arguments(task: Any) -> dict[str, Any]:
    """Return the arguments that all the map indexes of a mapped operator have in common."""
    return default_arguments(task) | dict(task.partial_kwargs)


def expanded_values(operator: BaseOperator, context: Context) -> Any:
    """Return the values that the running map index was expanded with, as they were before rendering."""
    task: Any = operator.dag.get_task(operator.task_id)
    if isinstance(task, MappedOperator):
        return task.expand_input.resolve(context)[0]
    return task.get_closest_mapped_task_group()._expand_input.resolve(context)[0]


def bundle_copy(context: Context) -> tuple[str, Path] | None:
    """Return the running bundle's name and the folder of its copies, if it is one that Airflow copies."""
    bundle = getattr(context["ti"], "bundle_instance", None)
    if bundle and bundle.path.resolve().is_relative_to(copies := bundle.base_dir.resolve()):
        return bundle.name, copies
    return None


def ended_tasks(ti: Any, dag_id: str, run_id: str) -> list[dict[str, Any]]:
    """Return the `task_id`, `state` and `duration` of each task of a run that has ended."""
    return list(ti.get_task_breadcrumbs(dag_id, run_id))


def run_url(dag_id: str, run_id: str) -> str:
    """Return the address of a run's page."""
    from airflow.utils.helpers import build_airflow_dagrun_url  # Only a task that calls a child needs it.

    return build_airflow_dagrun_url(dag_id, quote(run_id, safe=""))
