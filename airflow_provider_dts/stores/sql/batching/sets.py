"""Runs many rows as one statement, where no order of them can give another result.

Statements that touch different keys of plain tables commute. So rows keep their order only within a key,
and inserts among themselves, as they may draw identity values.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.stores.base import Column, Table
from airflow_provider_dts.stores.sql.batching import Template
from airflow_provider_dts.stores.sql.batching.key_text import UNSURE, key_text
from airflow_provider_dts.stores.sql.batching.keyed_dml import KeyedDml, read_keyed_dml
from airflow_provider_dts.stores.sql.batching.programs import OpenStatement
from airflow_provider_dts.tsql.index_keys import abridge_keys
from airflow_provider_dts.tsql.render.clauses import DmlClauses

PLACE = "dts_place"
"""The column that orders the rows of a set."""

_KEY_TEXT_TYPES = re.compile(r"(?:text|character(?: varying)?|varchar|uuid)(?:\(\d+\))?", re.IGNORECASE)
# What an index may wrap around a column, and still tell apart all that `key_text` does.
_FOLDED = re.compile(
    r'(?:(?:lower|rtrim|CAST)?\()*+(?:"([^"]++)"|(\w++))'
    r"""(?:::text| AS text|, ' '| COLLATE "und-x-icu"|\))*+"""
)


class RowSource(NamedTuple):
    """Rows as a table for a FROM clause, with a column `PLACE` that counts them from 1."""

    sql: str
    operand: Callable[[str], str]
    """The SQL for a column, by its name."""
    parameters: Sequence[object] = ()


@dataclass(frozen=True)
class PlainTable:
    """One with no triggers, rules, cascades, special collations or functions of the user's."""

    table: Table
    unique_keys: Sequence[Sequence[str]]
    """The columns or expressions of each unique index. A partial one has a last part that is neither."""
    parents: frozenset[str]
    """The bare names, case-folded, of the tables that its foreign keys refer to."""
    name: str
    draws_numbers: bool
    """A default comes from a sequence, whose numbers are used up even by a statement that fails."""


@dataclass(frozen=True)
class _Member:
    statement: OpenStatement
    clauses: DmlClauses
    is_insert: bool
    table: int
    key: Sequence[str]
    """The parameters that hold the key."""


class SetPlan:
    def __init__(self, members: Mapping[int, _Member], *, is_unique: bool) -> None:
        self._members = members
        self.is_unique = is_unique
        """Each key has a unique index."""

    @property
    def searched_keys(self) -> dict[int, Sequence[str]]:
        """Return the parameters that hold the key, for each template that looks rows up."""
        return {choice: member.key for choice, member in self._members.items() if not member.is_insert}

    def steps(self, rows: pa.RecordBatch, choices: pa.Array) -> list[tuple[int, pa.Array]]:
        """Return the sets to run in turn, each as its template and the indices of rows that share no key."""
        if len(self._members) == 1 and (only := next(iter(self._members.items())))[1].is_insert:
            return [(only[0], pa.arange(0, rows.num_rows))]
        # Step n runs template n % count. Each row takes the first step that follows all it must follow.
        count = max(self._members) + 1
        inserts = {choice for choice, member in self._members.items() if member.is_insert}
        keys = self._keys(rows, choices).dictionary_encode("encode").indices.to_numpy()
        sizes, steps = np.bincount(keys), choices.to_numpy().astype(np.int32)
        may_wait = (sizes[keys] > 1) | np.isin(steps, list(inserts))
        free_from, last_insert = [0] * len(sizes), 0
        numbers = []
        for key, choice in zip(keys[may_wait].tolist(), steps[may_wait].tolist(), strict=True):
            step = free_from[key]
            if choice in inserts:
                step = last_insert if last_insert > step else step
                last_insert = step = step + (choice - step) % count
            else:
                step += (choice - step) % count
            free_from[key] = step + 1
            numbers.append(step)
        steps[may_wait] = numbers
        order = pc.sort_indices(steps)
        runs = pc.run_end_encode(pc.take(steps, order))
        ends = runs.run_ends.to_pylist()
        return [
            (step % count, order[start:end])
            for step, start, end in zip(runs.values.to_pylist(), [0, *ends], ends, strict=False)
        ]

    def arranged(self, choice: int, rows: pa.RecordBatch) -> pa.RecordBatch:
        """Sort a set's rows by key, unless they are inserts, so that an index is read in order."""
        member = self._members[choice]
        return rows if member.is_insert else rows.take(pc.sort_indices(rows[member.key[0]]))

    def columns(self, choice: int) -> list[str]:
        return list(dict.fromkeys(self._members[choice].statement.parameters))

    def sql(self, choice: int, source: str, operand: Callable[[str], str]) -> str:
        """Return the template's statement, taking its parameters from each row of `source`."""
        member = self._members[choice]
        _, head, tail = member.clauses
        if member.is_insert:
            sql = f"{head} SELECT {tail} FROM {source} ORDER BY {PLACE}"
        else:
            sql = f"{head} {'FROM' if member.statement.verb == 'UPDATE' else 'USING'} {source} {tail}"
        return member.statement.filled(operand, sql)

    def _keys(self, rows: pa.RecordBatch, choices: pa.Array) -> pa.Array:
        match list({(member.table, *member.key) for member in self._members.values()}):
            case [(_, name)] if not pa.types.is_string(rows[name].type):
                return rows[name]
        texts: dict[tuple[int, tuple[str, ...]], pa.Array] = {}
        keys = None
        for choice, member in self._members.items():
            if (which := (member.table, tuple(member.key))) not in texts:
                # With no key, the table gets only inserts, and no row need wait for another.
                parts = [key_text(rows[name]) for name in member.key] or [
                    pa.arange(0, rows.num_rows).cast(pa.string())
                ]
                texts[which] = pc.binary_join_element_wise(
                    str(member.table), *parts, " ", null_handling="replace"
                )
            own = texts[which]
            keys = own if keys is None or keys is own else pc.if_else(pc.equal(choices, choice), own, keys)
        return pa.repeat("", rows.num_rows) if pc.match_substring(keys, UNSURE).true_count else keys


def plan_sets(
    templates: Mapping[int, tuple[Template, OpenStatement]],
    parameters: Mapping[str, Column],
    find_plain: Callable[[str], PlainTable | None],
) -> SetPlan | None:
    """Plan sets for templates, each given with its native statement, unless order might matter."""
    tables: dict[str, PlainTable] = {}
    changes: dict[str, dict[int, KeyedDml]] = {}
    clauses: dict[int, DmlClauses] = {}
    named: dict[str, PlainTable | None] = {}
    for choice, (template, statement) in templates.items():
        if not isinstance(statement.clauses, DmlClauses):
            return None
        clauses[choice] = statement.clauses
        if (name := statement.clauses.table) not in named:
            named[name] = find_plain(name)
        if not (plain := named[name]):
            return None
        listed = [each.name for each in plain.table.columns if template.native or not each.identity]
        if not (change := read_keyed_dml(template, listed)):
            return None
        tables[plain.table.sql_name] = plain
        changes.setdefault(plain.table.sql_name, {})[choice] = change
    if any(one.name in other.parents for one in tables.values() for other in tables.values()):
        return None
    members, is_unique = {}, True
    for number, (name, plain) in enumerate(tables.items()):
        own = changes[name]
        key = list(_common_key(plain, list(own.values()), parameters))
        if all(change.is_insert for change in own.values()):
            key = []
        elif not key:
            return None
        else:
            is_unique &= any(set(map(column_of_index_part, parts)) <= set(key) for parts in plain.unique_keys)
        for choice, change in own.items():
            members[choice] = _Member(
                templates[choice][1],
                clauses[choice],
                change.is_insert,
                number,
                [change.keys[column] for column in key],
            )
    return SetPlan(members, is_unique=is_unique)


def _common_key(
    plain: PlainTable, changes: Sequence[KeyedDml], parameters: Mapping[str, Column]
) -> Iterator[str]:
    """Yield the columns that every statement pins, and that are in every unique key that rows could share."""
    columns = {column.name.casefold(): column for column in plain.table.columns}
    if len(columns) < len(plain.table.columns):
        return
    written = frozenset[str]().union(*(change.written for change in changes))
    drawn = {name for name, column in columns.items() if column.identity} - written
    uniques = [set(map(column_of_index_part, parts)) for parts in plain.unique_keys]
    for name, column in columns.items():
        if all(name in unique or unique & drawn for unique in uniques) and all(
            name in change.keys and _holds_exactly(column, parameters[change.keys[name]])
            for change in changes
        ):
            yield name


def column_of_index_part(part: str) -> str:
    """Return the column, case-folded, that a part of an index tells apart; or else the part itself."""
    found = _FOLDED.fullmatch(abridge_keys(part).strip())
    return (found[1] or found[2] if found else part).casefold()


def _holds_exactly(column: Column, parameter: Column) -> bool:
    """Say whether no conversion on the way can make two keys equal that `key_text` tells apart."""
    if pa.types.is_integer(column.type):
        return bool(pa.types.is_integer(parameter.type))
    if pa.types.is_string(column.type):
        return all(_KEY_TEXT_TYPES.fullmatch(each.sql_type) for each in (column, parameter))
    is_exact = pa.types.is_date(column.type) or pa.types.is_decimal128(column.type)
    return bool(is_exact and column.type == parameter.type)
