"""The types that sp_addtype and CREATE TYPE name. They are kept as rows of one table."""

from __future__ import annotations

from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.sqltext.own_tables import USER_TYPES_TABLE
from airflow_provider_dts.tsql.problems import AbsentError, PresentError
from airflow_provider_dts.tsql.render.catalog import TableInfo
from airflow_provider_dts.tsql.render.context import Context, SqlPlan
from airflow_provider_dts.tsql.syntax import statements as st

TYPES_TABLE = TableName(None, None, USER_TYPES_TABLE)


def plan_create_type(create: st.CreateType, context: Context) -> SqlPlan:
    if create.name in context.catalog.user_types():
        raise PresentError(f"There is already a type named {create.name}.")
    table, text = _table(context), context.dialect.string
    return SqlPlan(
        [
            f"CREATE TABLE IF NOT EXISTS {table} (name text, base_type text, allows_null boolean)",
            f"INSERT INTO {table} VALUES ({text(create.name)}, {text(str(create.type))}, {create.nullable})",
        ]
    )


def plan_drop_type(drop: st.DropType, context: Context) -> SqlPlan:
    if context.catalog.is_connected and drop.name not in context.catalog.user_types():
        raise AbsentError(f"There is no type {drop.name} to drop.")
    return SqlPlan([f"DELETE FROM {_table(context)} WHERE name = {context.dialect.string(drop.name)}"])


def _table(context: Context) -> str:
    return TableInfo(context.catalog.schema_for(TYPES_TABLE), TYPES_TABLE.name, None).sql
