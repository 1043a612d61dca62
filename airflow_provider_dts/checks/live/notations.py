"""Whether a pump can tell how its text writes dates and numbers, where the settings do not say."""

from __future__ import annotations

from collections.abc import Iterator
from contextvars import copy_context

import pyarrow as pa

from airflow_provider_dts.checks.live.findings import StepFindings
from airflow_provider_dts.checks.live.origins import Read, Sample, take_sample
from airflow_provider_dts.checks.unchecked import lacking_settings
from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.locales import YEAR_CUTOFF
from airflow_provider_dts.model.settings import RunSettings
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.model.transformations import DateTimeString
from airflow_provider_dts.pump.casts.notation import DateNotation, notation_for
from airflow_provider_dts.pump.casts.survey import Watched
from airflow_provider_dts.pump.mapping import ColumnFinder
from airflow_provider_dts.pump.rules import Rules
from airflow_provider_dts.pump.stages.base import Feed
from airflow_provider_dts.pump.target import Target
from airflow_provider_dts.stores.spellings.dates import read_moments


def check_notations(
    task: RowTask,
    source: pa.Schema,
    target: Target,
    feeds: list[Feed],
    read: Read | None,
    settings: RunSettings,
    findings: StepFindings,
) -> None:
    """Try the pump's first rows, or say that they cannot be tried. `feeds` are its plain conversions."""
    scripted = list(_scripted(task, source, target, is_sampled=bool(read)))
    others = [*scripted, *_reformatted(task, source, target)]
    notations = [*(each.converter.notation for each in feeds), *(each.notation for each in others)]
    has_dates = any(isinstance(each, DateNotation) for each in notations)
    if not (lacking := lacking_settings(settings, dates=has_dates, numbers=any(notations))):
        return
    if not read:
        advice = f"Set {lacking} in the settings."
        findings.unchecked(f"Only a run can tell whether a pump's text has clear dates and numbers. {advice}")
        return
    for each in others:
        target.survey.add(each)
    sample = take_sample(read)
    try:
        copy_context().run(_convert, task, sample, target, feeds, others, settings.two_digit_year_cutoff)
    except UnsupportedError as error:
        # A later row may settle it, and a script need not convert the column.
        (findings.fault if sample.is_whole and not scripted else findings.warning)(str(error))


def _scripted(task: RowTask, source: pa.Schema, target: Target, *, is_sampled: bool) -> Iterator[Watched]:
    """Yield what a script may make of each column of text. Unless rows can be tried, only by its name."""
    if not any(script.language != "python" for _, script in task.scripts()):
        return
    for position, field in enumerate(source):
        into = (each for each in target.columns if is_sampled or each.name.lower() == field.name.lower())
        found = (notation_for(field.name, each.type, target.locale) for each in into)
        notations = {type(each): each for each in found if each}
        for notation in notations.values() if pa.types.is_string(field.type) else ():
            yield Watched(notation, position, for_script=True)


def _reformatted(task: RowTask, source: pa.Schema, target: Target) -> Iterator[Watched]:
    """Yield each column of text that is read as dates only to be written in another format."""
    find = ColumnFinder(source.names, "The source").find
    for each in task.transformations:
        if isinstance(each, DateTimeString) and each.output_format and not each.input_format:
            for name in (name for name in each.source if pa.types.is_string(source.types[find(name)])):
                yield Watched(DateNotation(name, target.locale), find(name))


def _convert(
    task: RowTask,
    sample: Sample,
    target: Target,
    feeds: list[Feed],
    others: list[Watched],
    cutoff: int | None,
) -> None:
    YEAR_CUTOFF.set(cutoff)
    rules, before = Rules.of(task), 0
    for batch in target.survey.watch(sample.batches, rules):
        rows = batch[
            max(rules.first_row - 1 - before, 0) : max(rules.last_row - before, 0) if rules.last_row else None
        ]
        before += batch.num_rows
        for position, _, converter in feeds:
            if isinstance(converter.notation, DateNotation):
                converter.convert(rows.column(position), rules.max_errors)
        for each in others:
            if isinstance(notation := each.notation, DateNotation):  # It raises for a year in doubt.
                read_moments(each.text_of(rows), "us", notation.orders, notation.language)
