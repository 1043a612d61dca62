"""Rows reach PostgreSQL as arrays. Temporary tables would need a privilege, and rule out two-phase commit."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import pyarrow as pa

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.stores.base import fetch
from airflow_provider_dts.stores.postgres.loading import array_text
from airflow_provider_dts.stores.sql.batching import RunMany
from airflow_provider_dts.stores.sql.batching.programs import IfStep, OpenSteps
from airflow_provider_dts.stores.sql.batching.sets import PLACE, PlainTable, RowSource, SetPlan
from airflow_provider_dts.stores.sql.translation.batch_runner import TranslatingBatchRunner
from airflow_provider_dts.tsql.render.clauses import ROW_COUNT
from airflow_provider_dts.tsql.render.dialects.postgres import POSTGRES

_CHANGES = {"INSERT", "UPDATE", "DELETE", "MERGE"}
_TEXT_TYPES = re.compile(r"(?:text|character(?: varying)?)(?:\(\d+\))?")
_UNSIZED = {"bit": "varbit", "interval": "interval"}
_IS_STORED = """
    SELECT 1 FROM pg_class WHERE oid = to_regclass(?) AND relkind IN ('r', 'p', 'm') AND NOT relrowsecurity
"""
# Of the triggers behind foreign keys, those that only check pass.
_PLAIN_TABLE = """
    SELECT relname::text,
           (SELECT string_agg(parent.relname, chr(1)) FROM pg_constraint
            JOIN pg_class AS parent ON parent.oid = confrelid WHERE conrelid = class.oid),
           (SELECT string_agg(
                (SELECT string_agg(pg_get_indexdef(indexrelid, part, true), chr(2))
                 FROM generate_series(1, indnkeyatts) AS part)
                || CASE WHEN indpred IS NULL THEN '' ELSE chr(2) || 'WHERE ...' END, chr(1))
            FROM pg_index WHERE indrelid = class.oid AND indisunique),
           EXISTS (SELECT FROM pg_attrdef
                   WHERE adrelid = class.oid AND strpos(pg_get_expr(adbin, adrelid), 'nextval(') > 0)
    FROM pg_class AS class
    WHERE oid = to_regclass(?) AND oid = to_regclass(?) AND relkind = 'r'
      AND NOT (relhasrules OR relhassubclass OR relispartition OR relrowsecurity)
      AND NOT EXISTS (
          SELECT FROM pg_trigger WHERE tgrelid = class.oid
          AND NOT (tgisinternal AND tgfoid::regproc::text ~ '_(check|noaction|restrict)_|unique_key_recheck'))
      AND NOT EXISTS (
          SELECT FROM pg_index WHERE indrelid = class.oid AND (indisexclusion OR EXISTS (
              SELECT FROM pg_collation WHERE oid = ANY (indcollation) AND NOT collisdeterministic)))
      AND NOT EXISTS (
          SELECT FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
          LEFT JOIN pg_collation ON pg_collation.oid = attcollation
          WHERE attrelid = class.oid AND (typtype = 'd' OR NOT collisdeterministic))
      AND NOT EXISTS (
          SELECT FROM pg_depend AS part JOIN pg_depend AS use USING (classid, objid)
          WHERE part.refclassid = 'pg_class'::regclass AND part.refobjid = class.oid
            AND part.classid IN ('pg_constraint'::regclass, 'pg_attrdef'::regclass)
            AND use.refclassid = 'pg_proc'::regclass)
"""


class PostgresBatchRunner(TranslatingBatchRunner):
    least_rows_per_set = 100
    undoes_any_error = True

    def _loop(self, programs: Mapping[int, OpenSteps]) -> RunMany | None:
        used: list[str] = []
        try:
            cases = [f"WHEN {choice} THEN {self._plpgsql(each, used)}" for choice, each in programs.items()]
        except UnsupportedError:
            return None

        def run(rows: pa.RecordBatch, choices: pa.Array) -> None:
            source = self._source(
                {name: POSTGRES.string(array_text(rows[name])) for name in used}, array_text(choices)
            )
            body = (
                "DECLARE dts_row record; dts_unused record; dts_count integer := 0; dts_holds boolean;\n"
                f"BEGIN FOR dts_row IN SELECT * FROM {source} LOOP\n"
                f"CASE dts_row.dts_choice {' '.join(cases)} END CASE; END LOOP; END"
            )
            fetch(self.store.native, "DO ?", body)

        return run

    def _plpgsql(self, program: OpenSteps, used: list[str]) -> str:
        """Return the program in PL/pgSQL, and add the columns that it reads to `used`."""

        def operand(name: str) -> str:
            if name == ROW_COUNT:
                return "dts_count"
            if self.columns[name].sql_type.endswith("]"):
                raise UnsupportedError("An array of arrays would be flattened.")
            used.extend({name}.difference(used))
            return self._operand(name)

        lines = ["NULL;"]
        for step in program:
            if isinstance(step, IfStep):
                then, otherwise = self._plpgsql(step.then, used), self._plpgsql(step.otherwise, used)
                lines.append(f"dts_holds := ({step.test.filled(operand)}\n); dts_count := 0;")
                lines.append(f"IF dts_holds THEN {then} ELSE {otherwise} END IF;")
            elif step.verb == "SELECT" or (step.verb in _CHANGES and step.returns_changed_rows):
                lines.append(f"FOR dts_unused IN {step.filled(operand)}\nLOOP END LOOP;")
            elif step.verb in _CHANGES:
                lines.append(f"{step.filled(operand)}\n; GET DIAGNOSTICS dts_count = ROW_COUNT;")
            elif step.verb == "CALL":
                lines.append(f"{step.filled(operand)}\n; dts_count := 0;")
            else:
                raise UnsupportedError(f"{step.verb} is not run in a loop.")
        return "\n".join(lines)

    @contextmanager
    def _running_sets(self, plan: SetPlan, rows: pa.RecordBatch) -> Iterator[None]:
        """Make the planner use the index. Left to itself, it would scan the whole table for each set."""
        joins = ["enable_hashjoin", "enable_mergejoin"]
        with self._without(*joins, "enable_seqscan", "jit"):
            is_indexed = plan.is_unique and all(
                self._probes_index(plan, choice, key, rows[:1]) for choice, key in plan.searched_keys.items()
            )
        # Compiling the long expressions that compare text takes longer than it saves.
        with self._without(*joins * is_indexed, "jit"):
            yield

    @contextmanager
    def _without(self, *features: str) -> Iterator[None]:
        """Turn the planner's features off for the block. After a failure, the rollback restores them."""
        session, setting = self.store.native, "; ".join(f"SET LOCAL {name} = ?" for name in features)
        reading = ", ".join(f"current_setting('{name}') AS {name}" for name in features)
        [before] = fetch(session, f"SELECT {reading}")
        fetch(session, setting, *["off"] * len(features))
        yield
        fetch(session, setting, *before)

    def _probes_index(self, plan: SetPlan, choice: int, key: Sequence[str], rows: pa.RecordBatch) -> bool:
        """Ask whether an index serves the whole key. It may be partial, or compare text in another way."""
        with self.as_source(rows.select(plan.columns(choice))) as source:
            sql = f"EXPLAIN {plan.sql(choice, source.sql, source.operand)}"
            lines = [line.strip() for (line,) in fetch(self.store.native, sql, *source.parameters)]
        searched = " ".join(line for line in lines if line.startswith("Index Cond:"))
        return all(re.search(rf"\b{self._field(name)}\b", searched) for name in key)

    @contextmanager
    def as_source(self, rows: pa.RecordBatch) -> Iterator[RowSource]:
        names = rows.schema.names
        counter = None if names else array_text(pa.nulls(len(rows), "int8"))
        source = self._source(dict.fromkeys(names, "?"), counter)
        yield RowSource(source, self._operand, [array_text(column) for column in rows.columns])

    def is_stored(self) -> bool:
        return bool(fetch(self.store.native, _IS_STORED, self.table.sql_name))

    def _source(self, arrays: Mapping[str, str], choices: str | None) -> str:
        items = {self._field(name): f"CAST({sql} AS {self._type(name)}[])" for name, sql in arrays.items()}
        items |= {"dts_choice": f"CAST('{choices}' AS integer[])"} if choices else {}
        return f"unnest({', '.join(items.values())}) WITH ORDINALITY AS dts_row ({', '.join(items)}, {PLACE})"

    def _field(self, name: str) -> str:
        return f"dts_{list(self.columns).index(name)}"

    def _operand(self, name: str) -> str:
        return f"dts_row.{self._field(name)}"

    def _type(self, name: str) -> str:
        """Return a type with no size, which would round a value. `varchar` adapts to any text type."""
        column = self.columns[name]
        if pa.types.is_timestamp(column.type):
            return "timestamptz" if column.type.tz else "timestamp"
        if pa.types.is_time(column.type):
            return "time"
        if pa.types.is_decimal(column.type):
            return "numeric"
        if _TEXT_TYPES.fullmatch(column.sql_type):
            return "varchar"
        return _UNSIZED.get(re.split("[ (]", column.sql_type)[0], column.sql_type)

    def _find_plain(self, name: str) -> PlainTable | None:
        table = self.store.native.describe(name)
        if not (found := fetch(self.store.native, _PLAIN_TABLE, name, table.sql_name)):
            return None
        [(bare_name, parents, uniques, has_sequence)] = found
        return PlainTable(
            table,
            [index.split("\2") for index in uniques.split("\1")] if uniques else [],
            frozenset((parents or "").casefold().split("\1")),
            bare_name.casefold(),
            has_sequence or any(column.identity for column in table.columns),
        )
