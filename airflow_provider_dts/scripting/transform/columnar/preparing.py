"""Decides which names, globals and lookups a script may use while it runs on whole columns."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from functools import cache, partial

import pyarrow as pa

from airflow_provider_dts.model.transformations import ScriptTransformation
from airflow_provider_dts.pump.set_lookup import SetLookup
from airflow_provider_dts.pump.stages.row_step import ColumnRun, ScriptColumns
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.scripting.languages.base import TaskLookups
from airflow_provider_dts.scripting.languages.vbscript.host import global_variables
from airflow_provider_dts.scripting.transform.columnar.counters import counter_steps
from airflow_provider_dts.scripting.transform.columnar.expressions import ColumnarScript
from airflow_provider_dts.scripting.transform.columnar.names import (
    scratch_variables,
    starts_without_error,
)
from airflow_provider_dts.scripting.transform.columnar.statements import run_on_columns
from airflow_provider_dts.scripting.transform.row_objects import PumpCollection
from airflow_provider_dts.vbscript import Instance, Variant, compiled
from airflow_provider_dts.vbscript.compiler.scopes import ModuleScope
from airflow_provider_dts.vbscript.runtime.values import MISSING


def on_columns(
    script: ScriptTransformation,
    context: StepContext,
    collections: Mapping[str, PumpCollection],
    columns: ScriptColumns,
    lookups: TaskLookups,
    instance: Instance,
    surveyed: Container[int],
) -> Callable[[pa.RecordBatch], ColumnRun | None] | None:
    module = ModuleScope(compiled(script.code).tree)
    main = module.procedures[script.function.lower()]
    # A row that changes the locale would change it for the rows after it.
    if module.is_dynamic or any(
        "setlocale" in each.usage.mentioned for each in module.scopes.values() if each.procedure
    ):
        return None

    def in_sets(name: str) -> SetLookup | None:
        # These members carry something from one call to the next.
        has_state = any(facts_of(each).may_use("AddToCache", "LastRowCount") for each in lookups.scripts)
        return None if has_state else lookups.in_sets(name)

    @cache
    def globals_change() -> bool:
        return any(facts_of(each).may_set_globals for each in lookups.scripts)

    def read_global(name: str) -> Variant:
        if not script.add_globals or name not in context.run.globals or globals_change():
            return MISSING
        return global_variables(context.run).read(name)

    scratch, is_clear = scratch_variables(module, main), starts_without_error(module, main)
    steps = counter_steps(module.scopes[id(main)])
    counters = {key: (instance.variable(key), step) for key, step in steps if key not in scratch}
    prepared = ColumnarScript(
        module,
        main,
        scratch,
        is_clear,
        collections,
        in_sets,
        read_global,
        instance.region,
        surveyed,
        counters,
    )
    return partial(run_on_columns, prepared, columns)
