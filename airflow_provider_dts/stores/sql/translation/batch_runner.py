"""What PostgreSQL and DuckDB share: translating once, and choosing between sets and a loop."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.stores.base import Column, Query, Table
from airflow_provider_dts.stores.sql.batching import BatchRunner, KeyedSelect, RunMany, Template
from airflow_provider_dts.stores.sql.batching.keyed_select import joined_to_keys, result_columns
from airflow_provider_dts.stores.sql.batching.programs import OpenStatement, OpenSteps, native_program
from airflow_provider_dts.stores.sql.batching.sets import PLACE, PlainTable, RowSource, SetPlan, plan_sets
from airflow_provider_dts.stores.sql.translation.store import TranslatingStore
from airflow_provider_dts.stores.sql.translation.templates import parameter_type
from airflow_provider_dts.tsql.problems import at_line
from airflow_provider_dts.tsql.render.clauses import SelectClauses
from airflow_provider_dts.tsql.render.context import TypedValue

log = logging.getLogger(__name__)


class TranslatingBatchRunner(BatchRunner, ABC):
    store: TranslatingStore
    least_rows_per_set: int
    """Smaller sets, on average, are slower than the loop."""

    def __init__(self, store: TranslatingStore, table: Table, templates: Sequence[Template]) -> None:
        super().__init__(store, table, templates)
        self._types = {name: parameter_type(column) for name, column in self.columns.items()}
        self._selects: dict[frozenset[str], OpenStatement] = {}

    @abstractmethod
    def _loop(self, programs: Mapping[int, OpenSteps]) -> RunMany | None: ...

    @abstractmethod
    def _find_plain(self, name: str) -> PlainTable | None: ...

    @abstractmethod
    def as_source(self, rows: pa.RecordBatch) -> AbstractContextManager[RowSource]: ...

    def select_many(self, keyed: KeyedSelect, keys: pa.RecordBatch, max_rows: int) -> pa.Table:
        answers = []
        for unicode, places in self._by_text_type(keys):
            rows = self._select_set(self._select(unicode), keyed, keys.take(places), max_rows)
            answers.append(rows.set_column(0, PLACE, pc.add(places.take(pc.subtract(rows[0], 1)), 1)))
        return pa.concat_tables(answers, promote_options="permissive")

    def _select_set(
        self, select: OpenStatement, keyed: KeyedSelect, keys: pa.RecordBatch, max_rows: int
    ) -> pa.Table:
        with self.as_source(keys) as source, at_line(None):
            assert isinstance(select.clauses, SelectClauses)
            rest = joined_to_keys(select.clauses, keyed, f"{source.sql} CROSS JOIN LATERAL")
            sql = select.filled(source.operand, f"SELECT {PLACE}, {result_columns(keyed)} {rest}")
            return self.store.native.execute(
                Query(f"{sql} LIMIT {max_rows}", source.parameters, native=True), max_rows=max_rows
            ).rows

    def _by_text_type(self, keys: pa.RecordBatch) -> list[tuple[frozenset[str], pa.Array]]:
        """Group rows' positions by the keys that T-SQL takes for nvarchar, which has rules of its own."""
        groups = [(frozenset[str](), pa.arange(0, keys.num_rows))]
        beyond = None if self.templates[0].native else self.store.beyond_varchar
        for name in (field.name for field in keys.schema if beyond and pa.types.is_string(field.type)):
            is_unicode = pc.match_substring_regex(keys[name], beyond)
            groups = [
                (unicode | more, some)
                for unicode, places in groups
                for more, mask in ((set(), pc.invert(is_unicode)), ({name}, is_unicode))
                if len(some := places.filter(mask.take(places)))
            ]
        return groups

    def _select(self, unicode: frozenset[str]) -> OpenStatement:
        if unicode not in self._selects:
            wide = {name: replace(self.columns[name], sql_type="nvarchar") for name in unicode}
            (statement,) = self._program(self.templates[0], self.columns | wide)
            assert isinstance(statement, OpenStatement)
            self._selects[unicode] = statement
        return self._selects[unicode]

    def run_one(self, choice: int, row: Mapping[str, object]) -> None:
        template = self.templates[choice]
        if template.native:
            return super().run_one(choice, row)
        self.store.execute(
            Query(template.text, [TypedValue(row[name], self._types[name]) for name in template.columns])
        )
        return None

    def batched(self, choices: Collection[int], *, loop_only: bool = False) -> RunMany | None:
        try:
            programs = {choice: self._program(self.templates[choice], self.columns) for choice in choices}
        except DtsError as error:  # If it is the SQL that is wrong, its first row will say so.
            log.debug("%s", error)
            return None
        loop = self._loop(programs)
        if not loop or loop_only or not (plan := self._plan_sets(programs)):
            return loop

        def run(rows: pa.RecordBatch, choices: pa.Array) -> None:
            steps = plan.steps(rows, choices)
            if len(steps) * self.least_rows_per_set > rows.num_rows:
                return loop(rows, choices)
            with self._running_sets(plan, rows):
                for choice, indices in steps:
                    self._run_set(plan, choice, plan.arranged(choice, rows.take(indices)))
            return None

        return run

    def _run_set(self, plan: SetPlan, choice: int, rows: pa.RecordBatch) -> None:
        with self.as_source(rows.select(plan.columns(choice))) as source:
            sql = plan.sql(choice, source.sql, source.operand)
            self.store.native.execute(Query(sql, source.parameters, native=True))

    def _running_sets(self, plan: SetPlan, rows: pa.RecordBatch) -> AbstractContextManager[None]:
        return nullcontext()

    def _program(self, template: Template, columns: Mapping[str, Column]) -> OpenSteps:
        if template.native:
            return native_program(template)
        return self.store.translate(template.text, [columns[name] for name in template.columns])

    def _plan_sets(self, programs: Mapping[int, OpenSteps]) -> SetPlan | None:
        statements = {
            choice: (self.templates[choice], program[0])
            for choice, program in programs.items()
            if len(program) == 1 and isinstance(program[0], OpenStatement)
        }
        if len(statements) < len(programs):
            return None
        return plan_sets(statements, self.columns, self.plain_table)

    def plain_table(self, name: str) -> PlainTable | None:
        try:
            return self._find_plain(name)
        except DtsError:  # No such table, which the loop will report.
            return None
