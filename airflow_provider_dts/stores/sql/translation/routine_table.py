"""The table `dts_routines`, which keeps the T-SQL of one schema's procedures and functions."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.sqltext.own_tables import ROUTINE_TABLE
from airflow_provider_dts.stores.base import Query, Store, fetch
from airflow_provider_dts.tsql.render.dialects import SqlDialect, quote

FORMAT = 1
_COLUMNS = """
    folded_name text PRIMARY KEY, format integer NOT NULL, name text NOT NULL, kind text NOT NULL,
    definition text NOT NULL, ansi_nulls boolean NOT NULL, quoted_identifier boolean NOT NULL"""


class StoredRoutine(NamedTuple):
    name: str
    kind: str
    definition: str
    """The batch that created it, or last altered it."""
    ansi_nulls: bool
    quoted_identifier: bool

    @property
    def version(self) -> str:
        """Return a digest of what decides its results."""
        return hashlib.sha256(repr((self.definition.strip(), *self[3:])).encode()).hexdigest()[:16]


_FIELDS = ", ".join(StoredRoutine._fields)


class RoutineTable:
    def __init__(self, store: Store, schema: str) -> None:
        self.schema = schema
        self._store = store
        self._sql = f"{quote(schema)}.{ROUTINE_TABLE}"

    def create(self, dialect: SqlDialect) -> None:
        sql = dialect.unless_present(f"CREATE TABLE IF NOT EXISTS {self._sql} ({_COLUMNS})")
        self._store.execute(Query(sql, native=True))

    def listing(self) -> list[tuple[str, str]]:
        """Return each routine's name and kind."""
        return fetch(self._store, f"SELECT name, kind FROM {self._sql} ORDER BY folded_name")

    def read(self, name: str) -> StoredRoutine | None:
        sql = f"SELECT format, {_FIELDS} FROM {self._sql} WHERE folded_name = ?"
        for version, *fields in fetch(self._store, sql, name.casefold()):
            if version != FORMAT:
                raise UnsupportedError(
                    f"{name} is stored in format {version} of {ROUTINE_TABLE}, and this release reads format "
                    f"{FORMAT}. Upgrade the provider."
                )
            return StoredRoutine(*fields)
        return None

    def write(self, routine: StoredRoutine) -> None:
        changes = ", ".join(f"{field} = excluded.{field}" for field in ("format", *StoredRoutine._fields))
        sql = (
            f"INSERT INTO {self._sql} (folded_name, format, {_FIELDS}) VALUES (?, ?, ?, ?, ?, ?, ?) "
            f"ON CONFLICT (folded_name) DO UPDATE SET {changes}"
        )
        self._store.execute(Query(sql, (routine.name.casefold(), FORMAT, *routine), native=True))

    def delete(self, name: str) -> None:
        sql = f"DELETE FROM {self._sql} WHERE folded_name = ?"
        self._store.execute(Query(sql, (name.casefold(),), native=True))
