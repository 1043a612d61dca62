"""Transformations in VBScript."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

import pyarrow as pa

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.transformations import ScriptTransformation
from airflow_provider_dts.pump.stages.current_row import CurrentRow, RowFailure
from airflow_provider_dts.pump.stages.row_step import RowStep, ScriptColumns
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.scripting.languages.activex_rows import (
    described,
    returning_status,
    row_collections,
    row_reports,
)
from airflow_provider_dts.scripting.languages.base import PumpContext
from airflow_provider_dts.scripting.languages.vbscript.host import global_variables, start_script
from airflow_provider_dts.scripting.transform.columnar.preparing import on_columns
from airflow_provider_dts.scripting.transform.converted_columns import converted_columns
from airflow_provider_dts.scripting.transform.shortcuts import add_shortcuts
from airflow_provider_dts.vbscript import Script, ScriptError, compiled


def start_rows(script: ScriptTransformation, columns: ScriptColumns, pump: PumpContext) -> RowStep:
    (context, row, lookups, cleanup), facts = pump, facts_of(script)
    collections, names = row_collections(script, columns, pump), row_reports(row)
    by_key = {name.lower(): each for name, each in collections.items()}
    variables = global_variables(context.run) if script.add_globals else None
    converted = converted_columns(compiled(script.code).tree, by_key)
    converts = set(converted.values())
    try:
        program = Script(script.code, prepare=partial(add_shortcuts, by_key, variables))
        instance = cleanup.enter_context(start_script(script, context, collections | names, program))
        functions = {
            phase: returning_status(
                instance.procedure(name), f"{name} = DTSTransformStat_OK", phase, context, instance.region
            )
            for phase, name in script.entry_points().items()
        }
    except ScriptError as error:
        raise DtsError(described(error)) from error
    dates = {index for index, kind in converts if pa.types.is_temporal(kind)}
    instance.region.is_proven = partial(_is_in_columns, row, dates)
    if columns.always_check or script.phases:
        return RowStep(functions, converts=converts)
    minds_writes = facts.may_use("PhaseInfo", "AbortPump", "CreateObject")
    may_run_ahead = facts.only_computes and not (lookups.by_name or minds_writes)
    run = on_columns(script, context, by_key, columns, lookups, instance, converted)
    return RowStep(functions, run, may_run_ahead, converts)


def _is_in_columns(row: CurrentRow, indexes: set[int], text: str) -> bool:
    """Say whether the text is this row's in a column that the pump has shown to be in US English."""
    with suppress(RowFailure):  # The phase has no source row.
        return any(str(row.source(index)).strip() == text.strip() for index in indexes)
    return False
