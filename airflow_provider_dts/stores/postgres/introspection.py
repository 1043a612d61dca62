"""What PostgreSQL says of itself and its tables."""

from __future__ import annotations

from functools import cached_property

from airflow_provider_dts.stores.base import Table, fetch
from airflow_provider_dts.stores.sql.introspection import Introspector

# A table with its partitions, or a view with all that it reads.
_FAMILY = """
    WITH RECURSIVE links (upper, lower) AS (
        SELECT inhparent, inhrelid FROM pg_inherits UNION ALL
        SELECT ev_class, refobjid FROM pg_rewrite JOIN pg_depend ON objid = pg_rewrite.oid
        WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
    ), family (id) AS (SELECT to_regclass(?)::oid UNION SELECT lower FROM links JOIN family ON upper = id)
"""
# Bit 4 of a trigger is INSERT.
_IS_PLAIN = f"""{_FAMILY}
    SELECT 1 FROM family JOIN pg_class ON oid = id
    HAVING bool_and(relkind IN ('r', 'p') AND NOT relhasrules AND NOT relrowsecurity AND NOT EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = id AND NOT tgisinternal AND tgtype & 4 > 0))
"""
# The catalog lists a view's use of a function only if that is not built in.
_STORED = f"""{_FAMILY}
    SELECT id::text, relkind IN ('r', 'p', 'v', 'm') AND NOT relrowsecurity AND NOT EXISTS (
        SELECT FROM pg_rewrite JOIN pg_depend ON objid = pg_rewrite.oid AND classid = 'pg_rewrite'::regclass
        WHERE ev_class = id AND refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass))
    FROM family JOIN pg_class ON oid = id
"""
# The only ways out of a transaction are in languages that are not trusted, as dblink's C is not.
_WAYS_OUT = """
    SELECT count(*) FROM pg_proc JOIN pg_language ON pg_language.oid = prolang
    WHERE pg_proc.oid >= 16384 AND NOT lanpltrusted AND provolatile = 'v'
      AND coalesce(probin, '') !~ '/(uuid-ossp|pgcrypto|pg_stat_statements|pg_trgm|postgres_fdw)$'
"""
_PRIMARY_KEY = """
    SELECT attname::text FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
    WHERE conrelid = to_regclass(?) AND contype = 'p' ORDER BY array_position(conkey, attnum)
"""
_MAY_INSERT = """
    SELECT has_table_privilege(to_regclass(?), 'INSERT') AND current_setting('transaction_read_only') = 'off'
"""


class PostgresIntrospector(Introspector):
    whereabouts = (
        "SELECT CAST(extract(epoch FROM pg_postmaster_start_time()) AS text),"
        " CAST(current_database() AS text), CAST(current_schemas(false) AS text), CAST(current_user AS text)",
    )
    routes = (
        "SELECT 1 FROM pg_foreign_server WHERE 'dbname=' || CAST(? AS text) = ANY (srvoptions)"
        " UNION ALL SELECT 1 FROM pg_extension WHERE extname = 'dblink'",
    )

    def undoes_all_of(self, sql: str) -> bool:
        return self._has_no_way_out

    @cached_property
    def _has_no_way_out(self) -> bool:
        return self.ask(_WAYS_OUT) == [(0,)]

    def primary_key(self, table: Table) -> list[str]:
        return [name for (name,) in self.ask(_PRIMARY_KEY, table.sql_name)]

    def is_plain(self, table: Table) -> bool:
        return bool(self.ask(_IS_PLAIN, table.sql_name))

    def stored_tables(self, table: Table) -> frozenset[str] | None:
        family = dict(self.ask(_STORED, table.sql_name))
        return frozenset(family) if family and all(family.values()) else None

    def may_insert(self, name: str) -> bool:
        return bool(fetch(self.store, _MAY_INSERT, name)[0][0])
