"""Pairs a pump's columns with the real ones, and finds the columns that its scripts and queries name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa

from airflow_provider_dts.checks.live.catalog import ForeseenCatalog
from airflow_provider_dts.checks.live.findings import StepFindings
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.locales import locale_of
from airflow_provider_dts.model.tasks.data_driven_query import DataDrivenQuery
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.model.transformations import (
    ChangeCase,
    Copy,
    DateTimeString,
    Middle,
    ScriptTransformation,
    Trim,
    WriteFile,
)
from airflow_provider_dts.pump.casts.conversion import BeforeCast
from airflow_provider_dts.pump.declared import ColumnMap, destination_of, own_map, paired
from airflow_provider_dts.pump.destination import find_target
from airflow_provider_dts.pump.expected import expected_columns
from airflow_provider_dts.pump.mapping import ColumnFinder, map_columns
from airflow_provider_dts.pump.stages.base import Feed
from airflow_provider_dts.pump.target import Target
from airflow_provider_dts.pump.transformations.date_time import DateTimeFormats
from airflow_provider_dts.pump.transformations.strings import change_strings
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.sqltext.names import parse_table_name
from airflow_provider_dts.stores.base import Column, Table
from airflow_provider_dts.tasks.row_task import load_options
from airflow_provider_dts.tsql.types import Family, SqlType

# Near enough to tell which conversions a pump has. Any other type is taken to suit.
_ARROW_TYPES: dict[Family, pa.DataType] = {
    Family.INTEGER: pa.int64(),
    Family.MONEY: pa.decimal128(19, 4),
    Family.DECIMAL: pa.decimal128(38, 10),
    Family.FLOAT: pa.float64(),
    Family.BIT: pa.bool_(),
    Family.TEXT: pa.string(),
    Family.DATE: pa.date32(),
    Family.DATETIME: pa.timestamp("us"),
    Family.BINARY: pa.binary(),
}


def schema_of(columns: Iterable[tuple[str, SqlType]]) -> pa.Schema:
    return pa.schema((name, _arrow_type(type_)) for name, type_ in columns)


def foreseen_table(catalog: ForeseenCatalog, written: str) -> Table | None:
    """Return a table as earlier steps leave it, or None if it is as the store has it."""
    if not catalog.endpoint.kind.has_transactions:
        return None
    name = parse_table_name(written)
    if catalog.store and not catalog.is_foreseen(name):
        catalog.missed = catalog.key(name)
        return None
    columns = (
        Column(
            each.name,
            _arrow_type(each.type),
            str(each.type),
            identity=bool(each.identity),
            computed=each.is_row_version,
        )
        for each in catalog.table(name).columns or ()
    )
    return Table(written, tuple(columns))


def target_of(
    task: RowTask, columns: pa.Schema | None, destination: ForeseenCatalog, locale: str | None
) -> Target | None:
    """Return the table that the task loads, or None if its columns are not known."""
    name, selected = destination_of(task)
    if not (table := foreseen_table(destination, name)):
        assert destination.store
        expected = () if columns else dict.fromkeys(expected_columns(task, destination.store))
        offered = columns or pa.schema((each, pa.null()) for each in expected)
        return find_target(task, offered, destination.store, load_options(task), locale)
    target = Target(
        table, load_options(task), task.allow_truncation, locale=locale_of(locale) if locale else None
    )
    return replace(target, selected=tuple(map(target.column, selected))) if table.columns else None


def check_columns(task: RowTask, source: pa.Schema, target: Target, findings: StepFindings) -> list[Feed]:
    """Return the conversions that no script makes. Raise for a listed column that is not there."""
    origin = ColumnFinder(source.names, "The source", "")
    table, feeds, filled = Table(target.table.sql_name, target.columns), list[Feed](), set[str]()
    for pairs, change in _copies(task):
        links = map_columns(source.names, table, pairs, keep_identity=target.options.keep_identity)
        filled.update(column.name for _, column in links)
        if all(column.type != pa.null() for _, column in links):
            feeds += target.conversions(source, pairs, change).feeds
    for index, each in enumerate(task.transformations):
        for name in each.source:
            origin.find(name)
        is_free = not (each.destination or isinstance(each, Copy | WriteFile))
        written = target.columns if is_free else [target.column(name) for name in each.destination]
        filled.update(column.name for column in written)
        if isinstance(each, ScriptTransformation):
            into = ColumnFinder([column.name for column in written], "The destination", "")
            own = findings.at(task.kind, "transformations", index, "code", connections=findings.connections)
            _check_script(each, task, {"source": origin, "destination": into, "lookups": None}, own)
    if isinstance(task, DataDrivenQuery):
        _check_parameters(task, origin, target, filled, findings)
    else:
        _check_required(target, filled, findings)
    return feeds


def _copies(task: RowTask) -> Iterator[tuple[ColumnMap, BeforeCast | None]]:
    """Yield the columns whose text goes on to a conversion, with what is done to it first."""
    if pairs := own_map(task):
        yield pairs, None
    for each in task.transformations:
        if isinstance(each, Copy):
            yield paired(each), None
        elif isinstance(each, ChangeCase | Trim | Middle):
            yield paired(each), partial(change_strings, each)
        elif isinstance(each, DateTimeString) and not each.input_format:
            yield paired(each), partial(DateTimeFormats(each).change, to_text=False)


def _arrow_type(type_: SqlType) -> pa.DataType:
    return pa.null() if type_.name == "sql_variant" else _ARROW_TYPES.get(type_.family, pa.null())


def _check_script(
    script: ScriptTransformation, task: RowTask, sides: dict[str, ColumnFinder | None], findings: StepFindings
) -> None:
    for side, keys in facts_of(script).column_keys.items():
        for name, line in (key for key in keys if key.text):
            try:
                if names := sides[side]:
                    names.find(name)
                elif name.casefold() not in map(str.casefold, task.lookups):
                    raise DtsError(f"The task has no lookup {name!r}. Add it under `lookups`.")
            except DtsError as error:
                findings.on_line(line).fault(str(error))


def _check_parameters(
    task: DataDrivenQuery, source: ColumnFinder, target: Target, filled: set[str], findings: StepFindings
) -> None:
    if task.dispatch:
        source.find(task.dispatch.column)
    for kind, query in task.queries.items():
        read = [target.column(name).name for name in query.parameters]
        if unfilled := [name for name in read if name not in filled]:
            findings.on_line(None, is_conditional=len(task.queries) > 1).fault(
                f"The {kind} query reads the column {unfilled[0]!r}, which nothing fills. "
                "Add it to `columns`, or set it in a transformation."
            )


def _check_required(target: Target, filled: set[str], findings: StepFindings) -> None:
    for column in target.table.columns:
        if not (
            column.name in filled
            or column.nullable
            or column.has_default
            or column.identity
            or column.computed
        ):
            findings.warning(f"Nothing fills {column.name!r}, which is NOT NULL and has no default.")
