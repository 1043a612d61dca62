"""What the Package tab draws. It travels in the serialized DAG, as the API server may not have the files."""

from __future__ import annotations

import json
from pathlib import PureWindowsPath
from typing import Any

from airflow.sdk import DAG, get_parsing_context

from airflow_provider_dts.dag_run.layout import Layout
from airflow_provider_dts.model.base import Place
from airflow_provider_dts.model.connection import Connection
from airflow_provider_dts.model.settings import SETTINGS_FILE, TaskSettings
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.stores.schemes import SCHEMES

MAX_TITLE_LENGTH = 200


def title_of(name: str, step: Step) -> str:
    return " ".join((step.description or name).split())[:MAX_TITLE_LENGTH]


def add_drawing(layout: Layout, dag: DAG) -> None:
    """Leave on the package's last task what the tab shows, and tag the DAG so that it has the tab."""
    dag.tags = {*dag.tags, "dts"}
    if get_parsing_context().task_id:  # A worker's copy of the DAG is not stored.
        return
    from airflow_provider_dts.loader.definitions import definitions_of

    last: Any = dag.task_dict[[*layout.steps_of][-1]]
    last.doc_json = _drawing(layout)
    # OpenLineage sends only a task's first doc, and Airflow shows this one only to those who may read code.
    last.doc_yaml = json.dumps(definitions_of(layout.package, layout.deployment), separators=(",", ":"))


def _drawing(layout: Layout) -> str:
    """Return names, kinds and links as JSON, with no SQL, script, path or value. Steps come in order."""
    package = layout.package
    drawing = {
        "name": package.name,
        "connections": [{"name": name, "kind": _kind(each)} for name, each in package.connections.items()],
        "steps": [
            _step(name, package.steps[name], task_id)
            for task_id, names in layout.steps_of.items()
            for name in names
        ],
        "pools": _pools(layout),
        **({} if layout.owns_dag else {"tasks": list(layout.steps_of)}),
    }
    return json.dumps(drawing, separators=(",", ":"))


def _pools(layout: Layout) -> dict[str, str]:
    """Return where the settings name each pool, for the scheduler to say if one does not exist."""
    settings, aliases = layout.deployment.settings, layout.package.aliases
    own, section = settings.of(*aliases), ("packages", settings.key_of(*aliases) or "")
    levels: dict[Place, TaskSettings] = {(): settings, section: own}
    levels |= {(*section, "steps", name): each for name, each in own.steps.items()}
    return {
        level.pool: f"{SETTINGS_FILE}:{settings.origin.line((*place, 'pool'))}"
        for place, level in levels.items()
        if level.pool
    }


def _step(name: str, step: Step, task_id: str) -> dict[str, Any]:
    task = step.task
    return {
        "name": name,
        "title": title_of(name, step),
        "kind": task.kind,
        "type": task.title,
        "task": task_id,
        "after": [[constraint.step, constraint.on] for constraint in step.after],
        "uses": list(dict.fromkeys(use.connection for use in task.connection_uses())),
        **({"pump": [task.source, task.destination]} if isinstance(task, RowTask) else {}),
        **({"disabled": True} if step.disabled else {}),
    }


def _kind(connection: Connection) -> str:
    if not (connection.file or connection.format):
        return "server"
    suffix = PureWindowsPath(connection.file or "").suffix.lower()
    is_database = connection.format in ("access", "dbase", "duckdb") or any(
        suffix in SCHEMES[name].suffixes for name in ("access", "duckdb")
    )
    return "database_file" if is_database else "file"
