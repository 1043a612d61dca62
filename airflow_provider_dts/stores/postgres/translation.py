"""SQL Server's catalog, databases and sessions, as PostgreSQL has them."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from airflow_provider_dts.errors import RowError
from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.stores.base import Column, Query
from airflow_provider_dts.stores.postgres import text_indexes, waiting_views
from airflow_provider_dts.stores.postgres.routines import describe_routine, read_only_form
from airflow_provider_dts.stores.sql.translation.constraint_names import Noted
from airflow_provider_dts.stores.sql.translation.engine import ROUTINE_KINDS, SqlEngine, StoredObject
from airflow_provider_dts.tsql.problems import ErrorNumber, InvalidSqlError, refusal
from airflow_provider_dts.tsql.render.catalog import ColumnInfo, PortedRoutine, TableInfo
from airflow_provider_dts.tsql.render.columns import is_limit, limit, stored_type
from airflow_provider_dts.tsql.render.context import Alteration, ColumnChange
from airflow_provider_dts.tsql.render.dialects import quote
from airflow_provider_dts.tsql.render.dialects.postgres import POSTGRES
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.types import SqlType

log = logging.getLogger(__name__)

KILL_WAIT_SECONDS = 60

_OBJECTS = """
    SELECT id::bigint, CASE WHEN space = pg_my_temp_schema() THEN '' ELSE nspname::text END, name::text, kind,
           nspname = ANY (current_schemas(true)), parent::bigint
    FROM (
        SELECT oid, relnamespace, relname, CASE WHEN relkind IN ('v', 'm') THEN 'V' ELSE 'U' END, 0::oid
        FROM pg_class WHERE relkind IN ('r', 'p', 'f', 'v', 'm')
        UNION ALL
        SELECT oid, connamespace, conname,
               CASE contype WHEN 'p' THEN 'PK' WHEN 'u' THEN 'UQ' ELSE upper(contype::text) END, conrelid
        FROM pg_constraint WHERE contype IN ('p', 'u', 'f', 'c')
        UNION ALL
        SELECT oid, pronamespace, proname,
               CASE WHEN prokind = 'p' THEN 'P' WHEN proretset THEN 'TF' ELSE 'FN' END, 0
        FROM pg_proc WHERE oid >= 16384 AND prokind IN ('p', 'f') AND NOT starts_with(proname, 'dts_')
        AND (prokind = 'p' OR NOT EXISTS (
            SELECT FROM pg_depend WHERE (classid, objid, deptype) = (pg_proc.tableoid, pg_proc.oid, 'e')))
    ) AS objects (id, space, name, kind, parent) JOIN pg_namespace ON pg_namespace.oid = space
    WHERE nspname NOT IN ('pg_catalog', 'information_schema') AND NOT pg_is_other_temp_schema(space)
    ORDER BY array_position(current_schemas(true), nspname), name
"""
_COUNTER = """
    SELECT name, seqstart, seqincrement
    FROM pg_get_serial_sequence(?, ?) AS name JOIN pg_sequence ON seqrelid = name::regclass
"""
# Each of these gives a schema, which is empty for what is temporary, a table, and one fact.
_PLACES = """
    SELECT CASE WHEN relnamespace = pg_my_temp_schema() THEN '' ELSE nspname::text END, relname::text, {}
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace {}
    AND nspname NOT IN ('pg_catalog', 'information_schema', 'pg_toast')
"""
_TABLE_COMMENTS = _PLACES.format(
    "description",
    "JOIN pg_description ON objoid = pg_class.oid AND classoid = 'pg_class'::regclass WHERE objsubid = 0",
)
_COLUMNS = _PLACES.format(
    "attname::text", "JOIN pg_attribute ON attrelid = pg_class.oid WHERE attnum > 0 AND NOT attisdropped"
)
_INDEXES = _PLACES.format(
    "(SELECT relname::text FROM pg_class WHERE oid = indexrelid)",
    "JOIN pg_index ON indrelid = pg_class.oid WHERE indislive",
)
_CHECKS = "SELECT conname::text, pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = ?::regclass"
_UNIQUE_KEYS = "SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indisunique AND indrelid = ?::regclass"
_CASCADES = """
    SELECT 1 FROM pg_constraint WHERE conrelid = ?::regclass AND concat(confdeltype, confupdtype) ~ '[cnd]'
"""
# The server's own workers belong to no user.
_SESSIONS = "SELECT pid, datid::bigint FROM pg_stat_activity WHERE usesysid IS NOT NULL AND datid IS NOT NULL"
_ERROR_NUMBERS = {
    "22001": ErrorNumber.TRUNCATION,
    "22003": ErrorNumber.OVERFLOW,
    "22012": ErrorNumber.DIVIDE_BY_ZERO,
    "23502": ErrorNumber.NULL,
    "23505": ErrorNumber.DUPLICATE_KEY,
    **dict.fromkeys(("23001", "23503", "23514"), ErrorNumber.CONSTRAINT),
}
# These share the state of an overflow. But text that holds too large a number ends SQL Server's batch.
_NOT_ARITHMETIC = ("pg_strtoint", "pg_atoi", "scanint8", "float4in", "float8in", "float_underflow")


class PostgresEngine(SqlEngine):
    dialect = POSTGRES
    _advised: frozenset[str] = frozenset()

    def error_number(self, error: RowError) -> ErrorNumber | None:
        if (error.routine or "").startswith(_NOT_ARITHMETIC):
            return None
        return _ERROR_NUMBERS.get(error.sqlstate or "") or super().error_number(error)

    def _databases(self) -> list[tuple[int, str]]:
        rows = self.fetch("SELECT oid::bigint, datname::text FROM pg_database")
        return [(oid, self._spelling(name)) for oid, name in rows]

    def sessions(self) -> list[tuple[int, int]]:
        return [(pid, database) for pid, database in self.fetch(_SESSIONS)]

    def _with_indexes(self, table: TableInfo, columns: list[ColumnInfo]) -> list[ColumnInfo]:
        return text_indexes.with_indexes(self, table, columns)

    def advise(self, advice: str) -> None:
        if advice not in self._advised:
            self._advised |= {advice}
            log.warning("%s", advice)

    @contextmanager
    def grouping(self, *, is_own: bool) -> Iterator[None]:
        # A group takes its locks in another order than its turns would, so it must not wait for any.
        ((before,),) = self.fetch("SELECT current_setting('lock_timeout')")
        at_once = "SET CONSTRAINTS ALL IMMEDIATE;" * is_own  # As each turn's own commit would test them.
        self.store.execute(Query(f"{at_once} SET LOCAL lock_timeout = 1", native=True))
        yield  # After a failure, the rollback restores it.
        self.store.execute(Query("SET LOCAL lock_timeout = ?", [before], native=True))

    def session_id(self) -> int:
        return int(self.fetch("SELECT pg_backend_pid()")[0][0])

    def ported_routine(self, name: TableName) -> PortedRoutine | None:
        if not (found := self._find_object(name, ROUTINE_KINDS)):
            return None
        if sum(each[1:3] == found[1:3] and each.kind in ROUTINE_KINDS for each in self._all_objects()) > 1:
            raise refusal(f"Calling {name.name}, which is overloaded,")
        if found not in self._ported:
            self._ported[found] = describe_routine(self.store, found)
        return self._ported[found]

    def read_only_form(self, routine: PortedRoutine, arguments: Sequence[tuple[str, SqlType]]) -> str:
        return read_only_form(self.store, routine, arguments)

    def _altering(self, alteration: Alteration, dropped: Noted | None) -> list[str]:
        table = alteration.table
        actions = [f"ADD {clause}" for clause in alteration.added]
        if alteration.dropped_constraint:
            actions.append(f"DROP CONSTRAINT {quote(POSTGRES.new_name(alteration.dropped_constraint))}")
        if alteration.column:
            actions += self._changing(table, alteration.column)
        return [f"ALTER TABLE {table.sql} {', '.join(actions)}"]

    def _changing(self, table: TableInfo, change: ColumnChange) -> list[str]:
        old, new = change.old, change.new
        if not new:
            return [f"DROP COLUMN {old.sql}"]
        actions = [f"ALTER COLUMN {old.sql} {'DROP' if new.nullable else 'SET'} NOT NULL"]
        if new.type == old.type:
            return actions
        limits = [name for name, text in self.fetch(_CHECKS, table.sql) if is_limit(text, old, POSTGRES)]
        actions += [f"DROP CONSTRAINT {quote(name)}" for name in limits[:1]]
        actions.append(f"ALTER COLUMN {old.sql} TYPE {stored_type(new, POSTGRES)} USING {change.value}")
        return actions + [f"ADD {check}" for check in [limit(new, POSTGRES)] if check]

    def _nameless(self, table: TableInfo) -> list[Noted]:
        return []

    def _table_comments(self) -> list[tuple[str, str, str]]:
        return self.fetch(_TABLE_COMMENTS)

    def _columns(self) -> list[tuple[str, str, str]]:
        return self.fetch(_COLUMNS)

    def _indexes(self) -> list[tuple[str, str, str]]:
        return self.fetch(_INDEXES)

    def hold(self, table: TableInfo, *, alone: bool) -> None:
        # SQL Server makes other writers wait. PostgreSQL's own SERIALIZABLE would fail one of them.
        if self.store.in_transaction:
            mode = "SHARE ROW EXCLUSIVE" if alone else "SHARE"
            self.store.execute(Query(f"LOCK TABLE {table.sql} IN {mode} MODE", native=True))

    def changes_unnamed(self, table: TableInfo) -> bool:
        return table.is_view or bool(self.fetch(_CASCADES, table.sql))

    def freeing(self, table: TableInfo) -> list[str]:
        return [] if table.is_temporary else waiting_views.freeing(self, table)

    def mend_views(self) -> None:
        waiting_views.mend(self)

    def switching(self, table: TableInfo, switch: st.SwitchConstraints) -> list[str]:
        """Drop a constraint that is turned off, and note it, so as to add it again."""
        names, actions = self.constraint_names(table), []
        held = {
            name: Noted("F" if text.startswith("FOREIGN") else "C", text.removesuffix(" NOT VALID"))
            for name, text in self.fetch(f"{_CHECKS} AND contype IN ('c', 'f')", table.sql)
            if not any(is_limit(text, column, POSTGRES) for column in table.columns or ())
        }
        for name, noted in names.chosen(switch.names, held).items():
            if not switch.on:
                names.noted[name] = noted._replace(is_off=True)
                actions += [f"DROP CONSTRAINT {quote(name)}"] * (name in held)
                continue
            if names.take(name):
                actions.append(f"ADD CONSTRAINT {quote(name)} {noted.target} NOT VALID")
            actions += [f"VALIDATE CONSTRAINT {quote(name)}"] * switch.validates
        return [*(f"ALTER TABLE {table.sql} {action}" for action in actions), *names.saving(table, POSTGRES)]

    def _unique_keys(self, table: TableInfo) -> list[str]:
        return [definition for (definition,) in self.fetch(_UNIQUE_KEYS, table.sql)]

    def _spelling(self, database: str) -> str:
        return "master" if database == "postgres" else database

    def _read_objects(self) -> list[StoredObject]:
        return [StoredObject(*row) for row in self.fetch(_OBJECTS)]

    def _counter(self, table: TableInfo, column: Column) -> tuple[str, int, int]:
        ((sequence, seed, step),) = self.fetch(_COUNTER, table.sql, column.name)
        return sequence, seed, step

    def create_database(self, name: str, line: int) -> None:
        self.store.execute(
            Query(f"CREATE DATABASE {quote(POSTGRES.whole_name(name))}", native=True, first_line=line)
        )

    def drop_database(self, name: str, line: int) -> None:
        self.store.execute(Query(f"DROP DATABASE {quote(name)}", native=True, first_line=line))

    def kill(self, session: int) -> None:
        deadline = time.monotonic() + KILL_WAIT_SECONDS
        while self.fetch(
            f"SELECT pg_terminate_backend(pid) FROM ({_SESSIONS}) AS users WHERE pid = ?", session
        ):
            if time.monotonic() > deadline:
                raise InvalidSqlError(f"Session {session} has not ended {KILL_WAIT_SECONDS} s after KILL.")
            self.check_cancelled()
            time.sleep(0.02)
