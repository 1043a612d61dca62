"""What transformations in VBScript and JScript share: the pump's objects, and the statuses that come back."""

from __future__ import annotations

from collections.abc import Callable

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.transformations import ScriptTransformation
from airflow_provider_dts.pump.stages import statuses
from airflow_provider_dts.pump.stages.current_row import CurrentRow, RowFailure
from airflow_provider_dts.pump.stages.row_step import ScriptColumns
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.scripting.languages.activex import wrong_result
from airflow_provider_dts.scripting.languages.base import PumpContext
from airflow_provider_dts.scripting.transform import row_objects as objects
from airflow_provider_dts.scripting.transform.row_columns import DestinationColumn, SourceColumn
from airflow_provider_dts.vbscript import ScriptError, ScriptStoppedError
from airflow_provider_dts.vbscript.runtime.region import Region


def row_collections(
    script: ScriptTransformation, columns: ScriptColumns, pump: PumpContext
) -> dict[str, objects.PumpCollection]:
    row, lookups = pump.row, pump.lookups
    check = columns.values.check if columns.always_check or facts_of(script).handles_errors else None
    source = [SourceColumn(row, index) for index in range(len(row.schema))]
    destination = [DestinationColumn(row, column, check) for column in columns.destination]
    return {
        "DTSSource": objects.PumpCollection("DTSSource", [source[index] for index in columns.source], source),
        "DTSDestination": objects.PumpCollection("DTSDestination", destination),
        "DTSLookups": objects.PumpCollection(
            "DTSLookups", list(map(objects.PumpLookup, lookups.by_name.values()))
        ),
    }


def row_reports(row: CurrentRow) -> dict[str, object]:
    return {"DTSErrorRecords": objects.ErrorRecords(row), "DTSTransformPhaseInfo": objects.PhaseInfo(row)}


def returning_status(
    procedure: Callable[[], object], ending: str, phase: str, context: StepContext, region: Region
) -> Callable[[], int]:
    """Return a function for the pump to call. `ending` is the statement with which the script says OK."""
    # A date that one row formats must not vouch for the same text in the data of another.
    is_for_one_row = phase != "pre_source"
    formatted = set() if is_for_one_row else region.month_first

    def call() -> int:
        region.just_formatted = formatted
        if formatted and is_for_one_row:
            formatted.clear()
        try:
            status = procedure()
        except ScriptError as error:
            context.signal.check()
            if isinstance(error, ScriptStoppedError):
                raise DtsError(described(error)) from error
            raise RowFailure(described(error), error.number) from error
        if type(status) is int and status > 0 and not status & ~statuses.KNOWN:
            return status
        if status is None and not phase.startswith("transform"):
            return statuses.OK
        raise RowFailure(wrong_result(status, ending))

    return call


def described(error: ScriptError) -> str:
    return f"Script line {error.line or 1}: {error.without_place}"
