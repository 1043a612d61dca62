"""Runs many turns of a loop, or many statements of a series, with one statement for each of theirs.

A group either succeeds whole or changes nothing. The interpreter then takes its turns one at a time, so each
error has its own line and effect.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from itertools import groupby

from airflow_provider_dts.errors import DtsError, StoreError
from airflow_provider_dts.sqltext.showing import show_sql
from airflow_provider_dts.stores.base import Column, Query, Result, Table, as_tuples
from airflow_provider_dts.stores.sql.translation.change_sets import as_rows, change_sets, set_sql, sound_turns
from airflow_provider_dts.stores.sql.translation.group_host import FEW_ROWS, LEAST_GROUP, GroupHost
from airflow_provider_dts.stores.sql.translation.open_plans import PlanRun
from airflow_provider_dts.stores.sql.translation.plain_values import NotPlainError, require_plain
from airflow_provider_dts.stores.sql.translation.rehearsal import Answers, Entering, Plans, Rehearsal
from airflow_provider_dts.tsql.syntax import statements as st

log = logging.getLogger(__name__)

_MOST_REHEARSALS = 8

_TakeTurn = Callable[[Rehearsal], bool]
"""Rehearses the next turn, and says whether another follows."""


def run_loop(host: GroupHost, entering: Entering, loop: st.While, most: int) -> tuple[int, bool]:
    """Run up to `most` turns of a loop whose test has held. Return how many, and whether it still holds."""
    return _run_turns(host, entering, lambda rehearsal: rehearsal.loop_turn(loop), most)


def run_series(host: GroupHost, entering: Entering, series: st.Series, start: int, most: int) -> int:
    """Run up to `most` of a series' statements from `start` on, and return how many."""
    most = min(most, len(series.rows) - start)
    return _run_turns(host, entering, lambda rehearsal: rehearsal.series_turn(series, start), most)[0]


def _run_turns(host: GroupHost, entering: Entering, take_turn: _TakeTurn, most: int) -> tuple[int, bool]:
    """Rehearse until every query has its answer and every turn is sound, and then make the changes."""
    plans, answers = Plans(), Answers()
    for _ in range(_MOST_REHEARSALS if most >= LEAST_GROUP and host.is_ready() else 0):
        host.engine.check_cancelled()
        rehearsal, goes_on = Rehearsal(host, entering, plans, answers, most), True
        with suppress(NotPlainError, DtsError, RecursionError):
            while goes_on and len(rehearsal.turns) < most:
                goes_on = take_turn(rehearsal)
        count = len(rehearsal.turns)
        try:
            require_plain((sound := sound_turns(rehearsal.turns)) >= LEAST_GROUP)
            if rehearsal.unasked:
                _ask(host, list(rehearsal.unasked), answers)
            elif sound == count and (count == most or not goes_on):
                _apply(host, rehearsal)
                return count, goes_on
        except (NotPlainError, DtsError):
            rehearsal.undo()
            break
        rehearsal.undo()
        if sound < count or not rehearsal.unasked:  # Or else a pending value may be all that stopped it.
            most = sound
    host.engine.check_cancelled()
    return 0, True


def _ask(host: GroupHost, queries: Sequence[PlanRun], answers: Answers) -> None:
    with host.transactions.savepoint():
        for _, some in groupby(sorted(queries, key=lambda run: id(run.plan)), lambda run: run.plan):
            runs = list(some)
            rows = as_tuples(_run_set(host, runs, most_rows := FEW_ROWS * len(runs)).rows)
            if len(rows) == most_rows:
                raise StoreError("The answers are too large.")
            answers.update((run, []) for run in runs)
            for place, *row in rows:
                answers[runs[place - 1]].append(row)


def _apply(host: GroupHost, rehearsal: Rehearsal) -> None:
    sets, affected = change_sets(rehearsal.turns), 0
    with host.all_or_nothing() if sets else nullcontext():
        for runs in sets:
            count = _run_set(host, runs).affected
            if runs[0].touched is not None and count != sum(run.touched or 0 for run in runs):
                raise StoreError("Another session has changed the rows that were counted.")
            affected += count
        if affected > FEW_ROWS * sum(map(len, sets)):
            raise StoreError("The changes are too large for one transaction.")
    host.affected += affected
    for text in rehearsal.printed:
        log.info("%s", text)


def _run_set(host: GroupHost, runs: Sequence[PlanRun], most_rows: int = 0) -> Result:
    plans = list(dict.fromkeys(run.plan for run in runs))
    rows = as_rows(runs, plans)
    columns = tuple(Column(field.name, field.type, "varchar") for field in rows.schema)
    with host.runner_for(Table("", columns)).as_source(rows) as source:
        sql = set_sql(plans, source.sql, source.operand) + f" LIMIT {most_rows}" * bool(most_rows)
        show_sql("as translated for many turns", sql)
        query = Query(sql, [*source.parameters] * len(plans), native=True)
        return host.engine.store.execute(query, max_rows=most_rows)
