"""Every package that the repository holds comes back from the exporter. test_exporter.py has the exports."""

import runpy
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import yaml

from airflow_provider_dts import Connection, Copy, Package
from airflow_provider_dts.formats.files import package_files, read_package
from airflow_provider_dts.formats.parts import parts_of
from airflow_provider_dts.formats.passwords import remove_passwords
from airflow_provider_dts.formats.vb.tidying import tidy
from airflow_provider_dts.formats.yaml_document import parse_document
from airflow_provider_dts.model.connection import TextFormat
from airflow_provider_dts.model.tasks.copy_objects import CopyObjects
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.stores.schemes import SCHEMES
from tests.support.needs import ROOT
from tests.support.old_server import OldServer, objects_of
from tests.support.scenarios import HRMART
from tests.test_docs import PYTHON, YAML, around, is_settings

# DTS has no property for these, by the model's class.
OWN_KEYS = {
    "GlobalVariable": "type description secret output",
    "Connection": "exact footer_rows overlap native_sql",
    "TextFormat": "escape",
    "Step": "timeout tolerate_failure group native_sql",
    "DataPump": "allow_truncation all_or_nothing",
    "DataDrivenQuery": "allow_truncation dispatch",
    "BulkInsert": "footer_rows",
    "ExecuteProcess": "parameters",
    "CopyObjects": "leave_out",
    "ScriptTransformation": "batch",
}
FORMATS = {suffix: name for name, scheme in SCHEMES.items() for suffix in scheme.suffixes}
PROVIDERS = {"text": "DTSFlatFile", **dict.fromkeys(("access", "excel", "dbase"), "Microsoft.Jet.OLEDB.4.0")}


def examples():
    for file in (file for folder in ("dags", "docs", "tests") for file in package_files(ROOT / folder)):
        if file.suffix == ".yaml" and file.stem != "broken":
            yield str(file.relative_to(ROOT)), read_package(file)
    for place, text in YAML.items():
        if isinstance(data := yaml.safe_load(text), list) or "dts" in data or not is_settings(data):
            text = text if "dts" in data else yaml.safe_dump(around(data), sort_keys=False)
            yield place, parse_document(Package, text.encode(), ROOT / place)
    for place, code in PYTHON.items():
        if "Package(" in code:
            exec(code, names := {})
            yield place, names["package"]
    with patch("airflow_provider_dts.load_dags"):
        yield HRMART.name, runpy.run_path(str(HRMART))["package"]


def spell_out(package):
    """State what DTS has to be told: each connection's provider, a text file's layout, and the copies."""
    tasks = [step.task for step in package.steps.values()]
    for name in filter(
        None, [package.log_connection, *(use.connection for t in tasks for use in t.connection_uses())]
    ):
        package.connections.setdefault(name, Connection(server=name))  # A page may show only a step.
    for connection in package.connections.values():
        kind = connection.format or (
            "text" if connection.text else FORMATS.get(Path(connection.file or "").suffix)
        )
        connection.provider = connection.provider or PROVIDERS.get(kind, "SQLOLEDB")
        if kind == "duckdb":
            connection.server, connection.file, kind = connection.file, None, None
        connection.format = kind
        if kind == "text":
            text = connection.text = connection.text or TextFormat()
            text.delimiter = None if text.widths else text.delimiter or ","
            text.encoding = text.encoding if text.encoding in ("oem", "unicode") else "ansi"
    for task in (task for task in tasks if isinstance(task, RowTask)):
        if isinstance(pairs := task.columns, dict):
            task.transformations = [
                Copy(source=[*pairs.values()], destination=[*pairs]),
                *task.transformations,
            ]
        elif pairs == "by_position" and not task.transformations:
            task.transformations = [Copy()]
        task.columns = "by_name"
    for task in (task for task in tasks if isinstance(task, CopyObjects)):
        task.script_options, task.script_options_ex = 4, 16


def add_own_connections(package):
    """Add those that loading makes, as DTS's log and Copy SQL Server Objects name their own servers."""

    def add(name, like, **keys):
        old = package.connections[like]
        package.connections[name] = Connection(
            **{"server": old.server or "(local)", "database": old.database, "user": old.user} | keys
        )
        return name

    if package.log_connection:
        package.log_connection = add("Package log", package.log_connection, database="msdb")
    for name, task in (
        (name, step.copy_objects) for name, step in package.steps.items() if step.copy_objects
    ):
        task.source = add(f"{name} source", task.source)
        task.destination = add(f"{name} destination", task.destination)


def without_own_keys(package):
    for _, part in parts_of(package):
        for key in OWN_KEYS.get(type(part).__name__, "").split():
            setattr(part, key, type(part).model_fields[key].default)
    return package.model_dump()


def check_round_trip(package, folder):
    spell_out(package)
    assert OldServer({"Example": objects_of(package)}).export(folder) == 0
    remove_passwords(package)
    add_own_connections(package)
    tidy(SimpleNamespace(package=package, report=lambda *_: None))
    assert without_own_keys(read_package(folder / "Example.bas")) == without_own_keys(package)


@pytest.mark.parametrize("package", [pytest.param(package, id=name) for name, package in examples()])
def test_an_example_comes_back_equal_but_for_the_keys_that_dts_lacks(package, tmp_path):
    check_round_trip(package, tmp_path)
