"""The live catalog, and the work on a server that is not a matter of translating one statement."""

from __future__ import annotations

import re
import threading
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

from airflow_provider_dts.errors import RowError, StoreError
from airflow_provider_dts.sqltext.foreign_keys import KEY_CONFLICT
from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.sqltext.own_tables import ROUTINE_TABLE
from airflow_provider_dts.stores.base import Column, Query, as_tuples
from airflow_provider_dts.stores.sql.session import NativeStore
from airflow_provider_dts.stores.sql.translation.constraint_names import ConstraintNames, Noted
from airflow_provider_dts.stores.sql.translation.native_types import tsql_column
from airflow_provider_dts.stores.sql.translation.routine_table import RoutineTable, StoredRoutine
from airflow_provider_dts.stores.sql.translation.server_catalog import ServerCatalog
from airflow_provider_dts.stores.sql.translation.temporary import TemporaryScopes
from airflow_provider_dts.tsql.check import checked_routine
from airflow_provider_dts.tsql.languages import login_language
from airflow_provider_dts.tsql.problems import (
    ErrorNumber,
    InvalidSqlError,
    in_routine,
    refusal,
)
from airflow_provider_dts.tsql.render.catalog import (
    ColumnInfo,
    PortedRoutine,
    SchemaObject,
    TableInfo,
)
from airflow_provider_dts.tsql.render.context import Alteration
from airflow_provider_dts.tsql.render.dialects import SqlDialect
from airflow_provider_dts.tsql.render.keys import index_name
from airflow_provider_dts.tsql.render.user_types import TYPES_TABLE
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.definitions import type_in_text
from airflow_provider_dts.tsql.types import SqlType

# What `SqlDialect.fail` raises is a failed cast to the engine, so only our own text tells these apart.
_OWN_FAILURES = {
    ErrorNumber.TRUNCATION: "(?<!: )Value too long for type ",
    ErrorNumber.DIVIDE_BY_ZERO: "(?<!: )Divide by zero: ",
    ErrorNumber.CONSTRAINT: f"(?<!: ){KEY_CONFLICT}",
    ErrorNumber.OVERFLOW: "(?<!: )Out of range for (float|real): -?inf",
}
_VIEW_HOLDING = "SELECT 1 FROM pg_views WHERE schemaname = ? AND viewname = ? AND strpos(definition, ?) > 0"

ROUTINE_KINDS = ("P", "FN", "IF", "TF")


class StoredObject(NamedTuple):
    id: int
    schema: str
    """Empty for a temporary object."""
    name: str
    kind: str
    is_default: bool
    """Its schema is one that dbo stands for."""
    parent: int = 0

    def in_tsql(self) -> SchemaObject:
        return SchemaObject(
            self.id, "dbo" if self.is_default else self.schema, self.name, self.kind, self.parent
        )


class SqlEngine(ServerCatalog):
    is_connected = True
    dialect: SqlDialect

    def __init__(self, store: NativeStore, cancelled: threading.Event) -> None:
        self.store = store
        endpoint = store.endpoint
        login = login_language(endpoint.sql_language, endpoint.locale)
        self.dialect = self.dialect.imitating(endpoint.ansi, login, endpoint.timezone)
        self._cancelled = cancelled
        self._objects: list[StoredObject] | None = None
        self._noted: list[StoredObject] | None = None
        self._tables: dict[StoredObject, TableInfo] = {}
        self._routines: dict[TableName, st.Routine | None] = {}
        self._ported: dict[StoredObject, PortedRoutine] = {}
        self._own_schema: str | None = None
        """That of the routine which is running, where its bare names are looked for first."""
        self.scopes = TemporaryScopes()
        self.check_tables: Callable[[], None] = lambda: None
        """Raises while no table may be used, as the open transaction is lost."""

    @abstractmethod
    def _read_objects(self) -> list[StoredObject]:
        """Return the database's objects, starting with those that a bare name finds first."""

    @abstractmethod
    def _counter(self, table: TableInfo, column: Column) -> tuple[str, int, int]:
        """Return an identity column's sequence, seed and increment."""

    @abstractmethod
    def _table_comments(self) -> list[tuple[str, str, str]]:
        """Return the schema, table and text of each table's comment."""

    @abstractmethod
    def _columns(self) -> list[tuple[str, str, str]]:
        """Return the schema, table and name of each column."""

    @abstractmethod
    def _indexes(self) -> list[tuple[str, str, str]]:
        """Return the schema, table and name of each index."""

    @abstractmethod
    def _nameless(self, table: TableInfo) -> list[Noted]:
        """Return the constraints whose names the engine forgets, oldest first."""

    @abstractmethod
    def _altering(self, alteration: Alteration, dropped: Noted | None) -> list[str]:
        """Return the engine's own ALTER TABLE. `dropped` is the constraint to drop, if its name was noted."""

    @abstractmethod
    def _unique_keys(self, table: TableInfo) -> list[str]:
        """Return the definitions of the table's keys and unique indexes."""

    def mend_views(self) -> None:
        """Call after a definition, which may have brought back what a view reads."""

    def grouping(self, *, is_own: bool) -> AbstractContextManager[None]:
        """Ready a transaction for the changes of many turns. `is_own` says that it holds nothing else."""
        return nullcontext()

    def error_number(self, error: RowError) -> ErrorNumber | None:
        """Return SQL Server's number for the error, or None if it would end the batch."""
        cause = str(error).partition("\n")[0]
        return next((number for number, text in _OWN_FAILURES.items() if re.search(text, cause)), None)

    def check_cancelled(self) -> None:
        """Raise if the work was cancelled. The store forgets a cancellation between two statements."""
        if self._cancelled.is_set():
            raise StoreError(f"{self.store.label}: the work was cancelled.")

    def fetch(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self.store.read(Query(sql, parameters, native=True)) as reader:
            return as_tuples(reader.read_all())

    def wait(self, seconds: float) -> None:
        self._cancelled.wait(seconds)
        self.check_cancelled()

    def forget(self) -> None:
        """Call when the catalog may have changed."""
        self._objects = self._noted = None
        self._tables, self._routines, self._ported = {}, {}, {}

    def find(self, name: TableName) -> TableInfo | None:
        self.check_tables()
        if name.name.startswith("#"):
            present = {each.name.casefold() for each in self._all_objects() if not each.schema}
            name = name._replace(name=self.scopes.resolve(name.name, present))
        elif (own := self._in_own_schema(name)) and self._find_object(own, ("U", "V")):
            name = own
        if not (found := self._find_object(name, ("U", "V"))):
            return None
        if found not in self._tables:
            table = TableInfo(found.schema, found.name, (), found.kind == "V")
            self._require_fresh(table)
            columns = [self._column(table, each) for each in self.store.describe(table.sql).columns]
            self._tables[found] = replace(table, columns=tuple(self._with_indexes(table, columns)))
        return self._tables[found]

    def routine(self, name: TableName) -> st.Routine | None:
        if (own := self._in_own_schema(name)) and (routine := self.routine(own)):
            return routine
        name = name._replace(database=name.database or self.store.databases.current)
        if name not in self._routines:
            routine = None
            if (table := self.routine_table(name)) and (stored := table.read(name.name)):
                with in_routine(stored.name):
                    routine = checked_routine(
                        stored.definition, self.dialect, stored.ansi_nulls, stored.quoted_identifier
                    )
                place = name._replace(name=stored.name)
                routine = replace(
                    routine,
                    place=place,
                    id=stable_id(f"{table.schema}.{stored.name}"),
                    version=stored.version,
                )
            self._routines[name] = routine
        return self._routines[name]

    @contextmanager
    def inside(self, routine: st.Routine | None) -> Iterator[None]:
        database, schema, _ = routine.place if routine else (None, None, "")
        outer, self._own_schema = self._own_schema, None if (schema or "dbo").lower() == "dbo" else schema
        try:
            with self.using(database):
                yield
        finally:
            self._own_schema = outer

    def _in_own_schema(self, name: TableName) -> TableName | None:
        is_bare = self._own_schema and not (name.schema or name.database)
        return name._replace(schema=self._own_schema) if is_bare else None

    def stored_routine(self, name: TableName) -> StoredRoutine | None:
        table = self.routine_table(name)
        return table.read(name.name) if table else None

    def routine_table(self, name: TableName) -> RoutineTable | None:
        """Return the table that would hold this routine, if its schema has one."""
        found = self._find_object(name._replace(name=ROUTINE_TABLE), ("U",))
        return RoutineTable(self.store, found.schema) if found else None

    def has_ported_routine(self, name: TableName) -> bool:
        return bool(self._find_object(name, ROUTINE_KINDS))

    def find_view(self, name: TableName) -> TableInfo | None:
        found = self._find_object(name, ("V",))
        return TableInfo(found.schema, found.name, (), is_view=True) if found else self.find(name)

    def draws_guids(self, name: TableName) -> bool:
        view = self._find_object(name, ("V",)) if self.is_current(name.database) else None
        return bool(view and self.fetch(_VIEW_HOLDING, view.schema, view.name, self.dialect.new_guid))

    def schema_for(self, name: TableName) -> str:
        if name.name.startswith("#"):
            return ""
        wanted = self._schema_in(name)
        if wanted == "dbo":
            return str(self.fetch("SELECT current_schema()")[0][0])
        if found := [schema for schema in self.schemas() if schema.lower() == wanted]:
            return found[0]
        raise InvalidSqlError(f"There is no schema {wanted}. Make it with CREATE SCHEMA.")

    def schemas(self) -> list[str]:
        return [schema for (schema,) in self.fetch("SELECT schema_name FROM information_schema.schemata")]

    def objects(self, *, temporary: bool = False) -> list[SchemaObject]:
        found = []
        for each in self._of_current([*self._all_objects(), *self._noted_objects()]):
            if temporary != (not each.schema):
                continue
            if each.name == ROUTINE_TABLE:
                listing = RoutineTable(self.store, each.schema).listing()
                found += [
                    each._replace(id=stable_id(f"{each.schema}.{name}"), name=name, kind=kind)
                    for name, kind in listing
                ]
            elif name := self.scopes.as_written(each.name) if temporary else each.name:
                found.append(each._replace(name=name))
        return [each.in_tsql() for each in found]

    def user_types(self) -> Mapping[str, tuple[SqlType, bool]]:
        table = self.find(TYPES_TABLE)
        rows = self.fetch(f"SELECT name, base_type, allows_null FROM {table.sql}") if table else []
        return {name: (type_in_text(base), allows_null) for name, base, allows_null in rows}

    def indexes(self, table: TableInfo) -> list[str]:
        return [name for *place, name in self._indexes() if place == [table.schema, table.name]]

    def column_names(self) -> list[tuple[SchemaObject, str]]:
        tables = self._permanent_tables()
        return [(tables[row[:2]], row[2]) for row in self._columns() if row[:2] in tables]

    def index_names(self) -> list[tuple[int, str]]:
        tables = self._permanent_tables()
        names = [(row[:2], index_name(row[2])) for row in self._indexes()]
        names += [(place, name.lower()) for place, name, kind in self._noted_names() if kind in ("PK", "UQ")]
        return [(tables[place].id, name) for place, name in dict.fromkeys(names) if place in tables]

    def _permanent_tables(self) -> dict[tuple[str, str], SchemaObject]:
        found = (
            each for each in self._of_current(self._all_objects()) if each.schema and each.kind in ("U", "V")
        )
        return {(each.schema, each.name): each.in_tsql() for each in found}

    def altering(self, alteration: Alteration) -> list[str]:
        """Return the statements that alter a table, to run as one transaction."""
        table, change = alteration.table, alteration.column
        names = self.constraint_names(table)
        dropped = names.take(alteration.dropped_constraint or "")
        if change and not change.new:
            names.move_default(change.old.name, None)
        notes = names.saving(table, self.dialect)
        if dropped and (dropped.is_off or dropped.key):  # The engine does not hold it.
            return notes
        if dropped and dropped.kind == "D":
            return [
                f"ALTER TABLE {table.sql} ALTER COLUMN {table.column(dropped.target).sql} DROP DEFAULT",
                *notes,
            ]
        return [*alteration.needs, *self._altering(alteration, dropped), *notes]

    def naming(self, table: TableInfo, made: Sequence[st.Constraint]) -> list[str]:
        """Return statements that note the names of the constraints that have just been made."""
        if not any(constraint.name for constraint in made):
            return []
        names = self.constraint_names(table)
        names.add(made, self._nameless(table))
        return names.saving(table, self.dialect)

    def renaming_column(self, table: TableInfo, column: ColumnInfo, name: str) -> list[str]:
        names = self.constraint_names(table)
        names.move_default(column.name, name)
        return [*super().renaming_column(table, column, name), *names.saving(table, self.dialect)]

    def is_at_seed(self, table: TableInfo, identity: ColumnInfo) -> bool:
        sequence = self.dialect.string(identity.sequence or "")
        following = f"SELECT setval({sequence}, nextval({sequence}), false)"
        has_rows = self.fetch(f"SELECT 1 FROM {table.sql} LIMIT 1")
        return not has_rows and self.fetch(following)[0][0] == (identity.identity or (1, 1))[0]

    def is_unique(self, table: TableInfo, column: ColumnInfo) -> bool:
        mention = re.compile(
            rf"(?<!\w){re.escape(column.name.replace(chr(34), chr(34) * 2))}(?!\w)", re.IGNORECASE
        )
        return any(mention.search(key.partition("(")[2]) for key in self._unique_keys(table))

    def _all_objects(self) -> list[StoredObject]:
        if self._objects is None:
            self._objects = self._read_objects()
        return self._objects

    def _find_object(self, name: TableName, kinds: Sequence[str]) -> StoredObject | None:
        is_temporary = name.name.startswith("#")
        schema = "" if is_temporary else self._schema_in(name)

        def is_in_place(each: StoredObject) -> bool:
            if is_temporary or not each.schema:
                return not each.schema and (is_temporary or not name.schema)
            return each.schema.lower() == schema or (each.is_default and schema == "dbo")

        named = (each for each in self._all_objects() if each.name.casefold() == name.name.casefold())
        similar = [each for each in named if each.kind in kinds and is_in_place(each)]
        exact = [each for each in similar if each.name == name.name]
        if not exact and len({each.name for each in similar}) > 1:
            raise InvalidSqlError(
                f"Several objects are called {name.name}, in different cases. Use the exact spelling."
            )
        return next(iter(exact or similar), None)

    def _schema_in(self, name: TableName) -> str:
        """Return the name's schema in lower case: dbo for the default one."""
        self._require_current(name.database)
        written = (name.schema or "dbo").lower()
        if not (mapped := self.store.databases.schema(name.database)):
            return written
        if written not in ("dbo", mapped.lower()):
            raise refusal(f"The owner {name.schema}, in a database that has become the one schema {mapped},")
        return mapped.lower()

    def _of_current(self, objects: Sequence[StoredObject]) -> list[StoredObject]:
        """Leave out the objects in schemas that stand for other databases."""
        if own := self.store.databases.schema(None):
            return [
                each._replace(is_default=True) for each in objects if each.schema.lower() in ("", own.lower())
            ]
        others = {schema.lower() for schema in self.store.endpoint.schemas.values()}
        return [each for each in objects if each.is_default or each.schema.lower() not in others]

    def _column(self, table: TableInfo, column: Column) -> ColumnInfo:
        described = tsql_column(column, self.dialect)
        if not column.identity:
            return described
        sequence, seed, step = self._counter(table, column)
        return replace(described, identity=(seed, step), sequence=sequence)

    def _require_fresh(self, table: TableInfo) -> None:
        """Raise if it is a view whose SQL was written for other types than its tables now have."""

    def _with_indexes(self, table: TableInfo, columns: list[ColumnInfo]) -> list[ColumnInfo]:
        """Note on each column the indexes that a lookup must be worded for."""
        return columns

    def _noted_names(self) -> list[tuple[tuple[str, str], str, str]]:
        """Return the place, name and kind of each constraint that a table's comment names."""
        return [
            ((schema, table), name, noted.kind)
            for schema, table, comment in self._table_comments()
            for name, noted in ConstraintNames(comment).noted.items()
        ]

    def _noted_objects(self) -> list[StoredObject]:
        if self._noted is None:
            tables = {(each.schema, each.name): each for each in self._all_objects() if each.kind == "U"}
            self._noted = [
                tables[place]._replace(
                    id=stable_id(f"{place[0]}.{name}"), name=name, kind=kind, parent=tables[place].id
                )
                for place, name, kind in self._noted_names()
                if place in tables
            ]
        return self._noted

    def constraint_names(self, table: TableInfo) -> ConstraintNames:
        comments = (text for *place, text in self._table_comments() if place == [table.schema, table.name])
        return ConstraintNames(next(comments, None))


def stable_id(name: str) -> int:
    """Return an id that stays the same from one connection to the next."""
    return zlib.crc32(name.casefold().encode()) >> 1
