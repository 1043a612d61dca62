"""DuckDB reads a set straight from Arrow. It has no loop of its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import cast

import pyarrow as pa

from airflow_provider_dts.errors import StoreError
from airflow_provider_dts.sqltext.names import parse_table_name
from airflow_provider_dts.stores.base import Query, fetch
from airflow_provider_dts.stores.duckdb.store import DuckDbStore
from airflow_provider_dts.stores.sql.batching import RowFailedError, RunMany
from airflow_provider_dts.stores.sql.batching.programs import IfStep, OpenStatement, OpenSteps
from airflow_provider_dts.stores.sql.batching.sets import PLACE, PlainTable, RowSource
from airflow_provider_dts.stores.sql.translation.batch_runner import TranslatingBatchRunner
from airflow_provider_dts.tsql.render.clauses import ROW_COUNT

_OF_TABLE = "database_name = ? AND schema_name = ? AND table_name = ?"
_PLAIN_TABLE = f"""
    SELECT (SELECT list(referenced_table) FROM duckdb_constraints()
            WHERE {_OF_TABLE} AND constraint_type = 'FOREIGN KEY'),
           (SELECT list(constraint_column_names) FROM duckdb_constraints()
            WHERE {_OF_TABLE} AND constraint_type IN ('PRIMARY KEY', 'UNIQUE')),
           (SELECT list(CAST(expressions AS varchar[])) FROM duckdb_indexes()
            WHERE {_OF_TABLE} AND is_unique),
           EXISTS (FROM duckdb_columns() WHERE {_OF_TABLE} AND contains(column_default, 'nextval('))
    FROM duckdb_tables() WHERE {_OF_TABLE} AND sql NOT ILIKE '%COLLATE%'
      AND current_setting('default_collation') = ''
      AND NOT EXISTS (FROM duckdb_triggers() WHERE {_OF_TABLE})
"""


class DuckDbBatchRunner(TranslatingBatchRunner):
    least_rows_per_set = 2

    def _loop(self, programs: Mapping[int, OpenSteps]) -> RunMany | None:
        def run(rows: pa.RecordBatch, choices: pa.Array) -> None:
            for index, (choice, row) in enumerate(zip(choices.to_pylist(), rows.to_pylist(), strict=True)):
                try:
                    self.store.check_cancelled()
                    self._run_program(programs[choice], row)
                except StoreError as error:
                    raise RowFailedError(index, error) from None

        return run

    def _run_program(self, program: OpenSteps, row: dict[str, object]) -> None:
        for step in program:
            if isinstance(step, IfStep):
                answer = self.store.native.execute(self._bound(step.test, row), max_rows=1).rows
                row[ROW_COUNT] = 0
                self._run_program(step.then if answer and answer[0][0].as_py() else step.otherwise, row)
            else:
                row[ROW_COUNT] = self.store.native.execute(self._bound(step, row)).affected

    def _bound(self, statement: OpenStatement, row: Mapping[str, object]) -> Query:
        values = [row[name] for name in statement.parameters]
        return Query(statement.with_markers, values, native=True, first_line=statement.line)

    @contextmanager
    def as_source(self, rows: pa.RecordBatch) -> Iterator[RowSource]:
        fields = {name: f"dts_{number}" for number, name in enumerate(rows.schema.names)}
        numbered = pa.record_batch(
            [pa.arange(1, rows.num_rows + 1), *rows.columns], [PLACE, *fields.values()]
        )
        with cast(DuckDbStore, self.store.native).showing(numbered) as view:
            yield RowSource(view, lambda name: f"{view}.{fields[name]}")

    def is_stored(self) -> bool:
        place = parse_table_name(self.table.sql_name)
        return bool(fetch(self.store.native, f"SELECT 1 FROM duckdb_tables() WHERE {_OF_TABLE}", *place))

    def _find_plain(self, name: str) -> PlainTable | None:
        table = self.store.native.describe(name)
        place = parse_table_name(table.sql_name)
        if not (found := fetch(self.store.native, _PLAIN_TABLE, *place * _PLAIN_TABLE.count(_OF_TABLE))):
            return None
        [(parents, keys, indexes, draws_numbers)] = found
        uniques, parents = (keys or []) + (indexes or []), frozenset(map(str.casefold, parents or ()))
        return PlainTable(table, uniques, parents, place.name.casefold(), draws_numbers)
