"""Run SQL Server Data Transformation Services (DTS) packages as Apache Airflow DAGs."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from airflow_provider_dts.api import run_package as run_package
    from airflow_provider_dts.errors import DtsError as DtsError
    from airflow_provider_dts.formats.library import load_package as load_package
    from airflow_provider_dts.loader.dags import load_dags as load_dags
    from airflow_provider_dts.loader.task_group import package_task_group as package_task_group
    from airflow_provider_dts.model.connection import Connection as Connection
    from airflow_provider_dts.model.connection import TextFormat as TextFormat
    from airflow_provider_dts.model.globals import GlobalVariable as GlobalVariable
    from airflow_provider_dts.model.package import Package as Package
    from airflow_provider_dts.model.step import Constraint as Constraint
    from airflow_provider_dts.model.step import Step as Step
    from airflow_provider_dts.model.tasks.bulk_insert import BulkInsert as BulkInsert
    from airflow_provider_dts.model.tasks.copy_objects import CopyObjects as CopyObjects
    from airflow_provider_dts.model.tasks.custom import CustomTask as CustomTask
    from airflow_provider_dts.model.tasks.data_driven_query import DataDrivenQuery as DataDrivenQuery
    from airflow_provider_dts.model.tasks.data_driven_query import Dispatch as Dispatch
    from airflow_provider_dts.model.tasks.data_driven_query import RowQuery as RowQuery
    from airflow_provider_dts.model.tasks.data_pump import DataPump as DataPump
    from airflow_provider_dts.model.tasks.dynamic_properties import Assignment as Assignment
    from airflow_provider_dts.model.tasks.dynamic_properties import DynamicProperties as DynamicProperties
    from airflow_provider_dts.model.tasks.execute_package import ExecutePackage as ExecutePackage
    from airflow_provider_dts.model.tasks.execute_process import ExecuteProcess as ExecuteProcess
    from airflow_provider_dts.model.tasks.execute_sql import ExecuteSql as ExecuteSql
    from airflow_provider_dts.model.tasks.ftp import Ftp as Ftp
    from airflow_provider_dts.model.tasks.row_task import ExceptionFile as ExceptionFile
    from airflow_provider_dts.model.tasks.row_task import Lookup as Lookup
    from airflow_provider_dts.model.tasks.script import Script as Script
    from airflow_provider_dts.model.tasks.send_mail import SendMail as SendMail
    from airflow_provider_dts.model.transformations import ChangeCase as ChangeCase
    from airflow_provider_dts.model.transformations import Copy as Copy
    from airflow_provider_dts.model.transformations import DateTimeString as DateTimeString
    from airflow_provider_dts.model.transformations import Middle as Middle
    from airflow_provider_dts.model.transformations import ReadFile as ReadFile
    from airflow_provider_dts.model.transformations import ScriptTransformation as ScriptTransformation
    from airflow_provider_dts.model.transformations import Trim as Trim
    from airflow_provider_dts.model.transformations import WriteFile as WriteFile

# Imported on first use: Airflow imports this module while it starts, and so does `dts --help`.
_MODULES = {
    "load_package": "formats.library",
    "run_package": "api",
    "DtsError": "errors",
    "load_dags": "loader.dags",
    "package_task_group": "loader.task_group",
    "Connection": "model.connection",
    "TextFormat": "model.connection",
    "GlobalVariable": "model.globals",
    "Package": "model.package",
    "Constraint": "model.step",
    "Step": "model.step",
    "DataPump": "model.tasks.data_pump",
    "Assignment": "model.tasks.dynamic_properties",
    "DynamicProperties": "model.tasks.dynamic_properties",
    "ExecutePackage": "model.tasks.execute_package",
    "ExecuteSql": "model.tasks.execute_sql",
    "Script": "model.tasks.script",
    "BulkInsert": "model.tasks.bulk_insert",
    "CopyObjects": "model.tasks.copy_objects",
    "CustomTask": "model.tasks.custom",
    "ExecuteProcess": "model.tasks.execute_process",
    "Ftp": "model.tasks.ftp",
    "SendMail": "model.tasks.send_mail",
    "DataDrivenQuery": "model.tasks.data_driven_query",
    "Dispatch": "model.tasks.data_driven_query",
    "RowQuery": "model.tasks.data_driven_query",
    "ExceptionFile": "model.tasks.row_task",
    "Lookup": "model.tasks.row_task",
    "ChangeCase": "model.transformations",
    "Copy": "model.transformations",
    "DateTimeString": "model.transformations",
    "Middle": "model.transformations",
    "ReadFile": "model.transformations",
    "ScriptTransformation": "model.transformations",
    "Trim": "model.transformations",
    "WriteFile": "model.transformations",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
