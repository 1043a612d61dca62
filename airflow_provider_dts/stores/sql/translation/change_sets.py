"""Proves that the changes of many turns may run as one statement each, and writes those statements.

Every query of a group is answered before its first change. So none may read a row that an earlier change
could touch, and the changes of any one key must keep their order. Different keys do not meet.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import chain

import pyarrow as pa

from airflow_provider_dts.stores.sql.batching.key_text import UNSURE, key_text
from airflow_provider_dts.stores.sql.batching.sets import PLACE, column_of_index_part
from airflow_provider_dts.stores.sql.translation.open_plans import OpenPlan, PlanRun, TableUse
from airflow_provider_dts.tsql.render.clauses import fill_slots
from airflow_provider_dts.tsql.render.context import castable_text
from airflow_provider_dts.tsql.syntax import statements as st

Turns = Sequence[Sequence[PlanRun]]
PLAN_NUMBER = "plan"
"""The column that tells which of a set's plans a row is for."""


def sound_turns(turns: Turns) -> int:
    """Return how many of the turns, from the first, can be one group."""
    plans = dict.fromkeys(run.plan for run in chain(*turns))
    changed = [plan.uses[0].table for plan in plans if plan.clauses]
    if any(one.name in other.parents for one in changed for other in changed):
        return 0
    keys = {table.table.sql_name: _common_key(table.table.sql_name, plans) for table in changed}
    places = {
        plan: [
            (name, [plan.inputs.index(use.keys[column]) for column in keys[name]])
            for use in plan.uses
            if (name := use.table.table.sql_name) in keys
        ]
        for plan in plans
    }
    coarse = _coarse_texts(
        run.values[at] for run in chain(*turns) for _, some in places[run.plan] for at in some
    )
    if any(UNSURE in text for text in coarse.values()):
        return 0
    ranks = {name: rank for rank, name in enumerate(_set_order(turns))}
    last: dict[Hashable, int] = {}
    for number, turn in enumerate(turns):
        for run in turn:
            rank = ranks[_set_of(run)] if run.plan.clauses else -1
            for name, some in places[run.plan]:
                key = name, *(coarse.get(run.values[at], run.values[at]) for at in some)
                if key in last and last[key] >= rank + run.plan.is_insert:
                    return number
                if run.plan.clauses:
                    last[key] = rank
    return len(turns)


def change_sets(turns: Turns) -> list[list[PlanRun]]:
    """Return the changes, as sets to run in this order."""
    sets: dict[Hashable, list[PlanRun]] = {name: [] for name in _set_order(turns)}
    for run in chain(*turns):
        if run.plan.clauses:
            sets[_set_of(run)].append(run)
    return list(sets.values())


def as_rows(runs: Sequence[PlanRun], plans: Sequence[OpenPlan]) -> pa.RecordBatch:
    """Return the values of each run as text, which its plan casts as it would a constant."""
    columns: dict[str, list[str | None]] = {PLAN_NUMBER: [str(plans.index(run.plan)) for run in runs]}
    for number, plan in enumerate(plans):
        for place in range(len(plan.inputs)):
            values = (run.values[place] if run.plan is plan else None for run in runs)
            columns[f"{number}_{place}"] = [None if each is None else castable_text(each) for each in values]
    return pa.record_batch({name: pa.array(texts, pa.string()) for name, texts in columns.items()})


def set_sql(plans: Sequence[OpenPlan], source: str, operand: Callable[[str], str]) -> str:
    """Return one statement for the rows of `as_rows`. A query's rows each start with their run's place."""

    def filled(sql: str, number: int = 0) -> str:
        return fill_slots(sql, lambda place: operand(f"{number}_{place}"))

    plan = plans[0]
    if not plan.clauses:
        names = ", ".join(f"dts_answer_{n}" for n in range(plan.width))
        return f"SELECT {PLACE}, {names} FROM {source} CROSS JOIN LATERAL ({filled(plan.sql)}) AS a ({names})"
    _, head, tail = plan.clauses
    if not plan.is_insert:
        joining = "FROM" if isinstance(plan.statement, st.Update) else "USING"
        return f"{filled(head)} {joining} {source} {filled(tail)}"
    names = ", ".join(f"c{n}" for n in range(plan.width))
    rows = " UNION ALL ".join(
        f"SELECT {PLACE}, {filled(each.clauses.tail, number)} FROM {source} "
        f"WHERE {operand(PLAN_NUMBER)} = '{number}'"
        for number, each in enumerate(plans)
        if each.clauses
    )
    return f"{head} SELECT {names} FROM ({rows}) AS a (place, {names}) ORDER BY place"


def _set_of(run: PlanRun) -> Hashable:
    plan = run.plan
    return plan.clauses.head if plan.is_insert and plan.clauses else (plan, run.touched is None)


def _set_order(turns: Turns) -> list[Hashable]:
    """Return the sets, by how late in a turn their changes come."""
    latest: dict[Hashable, int] = defaultdict(int)
    for turn in turns:
        for place, name in enumerate(_set_of(run) for run in turn if run.plan.clauses):
            latest[name] = max(latest[name], place)
    return sorted(latest, key=latest.__getitem__)


def _common_key(table: str, plans: Iterable[OpenPlan]) -> list[str]:
    """Return the columns that every statement pins, and that are in each unique key that may be broken."""
    pairs = [(plan, use) for plan in plans for use in plan.uses if use.table.table.sql_name == table]
    if all(plan.is_insert for plan, _ in pairs):  # They keep their order.
        return []
    uses: list[TableUse] = [use for _, use in pairs]
    plain, inserts = uses[0].table, any(plan.is_insert for plan, _ in pairs)
    stored = {each.name.casefold() for each in plain.table.columns if not each.computed}
    untouched = set() if inserts else stored.difference(*(use.written for use in uses))
    uniques = [set(map(column_of_index_part, parts)) for parts in plain.unique_keys]
    return [
        column
        for column in uses[0].keys
        if column in stored
        and all(column in use.keys for use in uses)
        and all(column in unique or unique <= untouched for unique in uniques)
    ]


def _coarse_texts(values: Iterable[object]) -> Mapping[object, str]:
    texts = list({each for each in values if isinstance(each, str)})
    return dict(zip(texts, key_text(pa.array(texts, pa.string())).to_pylist(), strict=True))
