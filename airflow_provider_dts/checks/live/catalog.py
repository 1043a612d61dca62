"""A database's catalog as a step will find it: what is there now, and what earlier steps do to that."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from airflow_provider_dts.checks.live.foresight import Foresight
from airflow_provider_dts.errors import DtsError, MissingTableError
from airflow_provider_dts.sqltext.foreign_keys import ForeignKeyInfo
from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.stores.base import Store, fetch
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.stores.sql.translation.engine import SqlEngine
from airflow_provider_dts.stores.sql.translation.store import TranslatingStore
from airflow_provider_dts.tsql.check import DIALECTS, checked_routine
from airflow_provider_dts.tsql.languages import login_language
from airflow_provider_dts.tsql.problems import OTHER_DATABASE, refusal
from airflow_provider_dts.tsql.render.catalog import (
    ColumnInfo,
    PortedRoutine,
    SchemaObject,
    SqlCatalog,
    TableInfo,
)
from airflow_provider_dts.tsql.render.context import SessionState
from airflow_provider_dts.tsql.syntax.statements import Routine
from airflow_provider_dts.tsql.types import UNKNOWN, SqlType

_DEFAULT_SCHEMAS = ("dbo", "public", "main")
_VIEW_TEXT = "SELECT definition FROM pg_views WHERE schemaname = ? AND viewname = ?"
_VIEW_TEXT_ON_SQL_SERVER = (
    "SELECT VIEW_DEFINITION FROM INFORMATION_SCHEMA.VIEWS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?"
)


class ForeseenCatalog(SqlCatalog):
    """It stands for one session, and passes on to the store only questions that write nothing."""

    def __init__(self, endpoint: Endpoint, store: Store | None, foresight: Foresight) -> None:
        """Without a store, the database is one that is yet to be made, and so is empty."""
        self.endpoint, self.store, self.foresight = endpoint, store, foresight
        self.translates = endpoint.kind.dialect in DIALECTS
        self.runs_tsql = store.runs_tsql if store else self.translates or endpoint.is_sql_server
        dialect = DIALECTS[endpoint.kind.dialect if self.translates else "postgres"]
        login = login_language(endpoint.sql_language, endpoint.locale)
        self.dialect = dialect.imitating(endpoint.ansi, login, endpoint.timezone)
        self.session = SessionState(login)
        self.used: str | None = None
        """The database that USE has chosen."""
        self.missed: Hashable = None
        """The key of the last name that was not found."""
        self.has_temporary_table = False
        self.broken_views: set[Hashable] = set()
        """The keys of those that the engine cannot describe now."""
        self.origins: dict[str, Any] = {}
        """The samples of its columns, so that each is read once."""
        self.advice: list[str] = []
        """What is yet to be reported of how statements could be made faster."""
        self._described: dict[TableName, TableInfo | None] = {}
        self._view_texts: dict[TableName, str] = {}

    def key(self, name: TableName, kind: str = "table") -> Hashable:
        """Return what an object is known by, whichever connection reaches it."""
        if name.name.startswith("#"):
            return kind, self if name.name[:2] != "##" else None, name.name.casefold()
        endpoint, schema = self.endpoint, (name.schema or "dbo").casefold()
        written = (name.database or self.used or endpoint.alias or "").casefold()
        schema = endpoint.schemas.get(written, "dbo" if schema in _DEFAULT_SCHEMAS else schema)
        database = self._opened if self.is_current(name.database or self.used) else written
        return kind, database_key(endpoint, database), schema.casefold(), name.name.casefold()

    def find(self, name: TableName) -> TableInfo | None:
        is_changed, table = self.foresight.recall(key := self.key(name))
        if not (found := table if is_changed else self.find_now(name)):
            self.missed = key
        return found

    def find_now(self, name: TableName) -> TableInfo | None:
        """Find a table as it is before any step has run."""
        self._require_reach(name := self._in_use(name))
        if not self.store or name.name.startswith("#"):
            return None
        return self._find_translated(self._engine, name) if self._engine else self._describe(self.store, name)

    def is_foreseen(self, name: TableName) -> bool:
        return self.foresight.recall(self.key(name))[0]

    def may_be_view(self, name: TableName) -> bool:
        """Say whether it is a view. SQL Server is asked only once a step has dropped something."""
        if not (table := self.find(name)) or table.is_view:
            return bool(table)
        is_asked = (
            self.endpoint.is_sql_server and self.foresight.is_made("drops") and not self.is_foreseen(name)
        )
        return is_asked and bool(self.view_text(name))

    def view_text(self, name: TableName) -> str:
        """Return the query of a view that is there now, or "" if it cannot be had."""
        if (name := self._in_use(name)) not in self._view_texts:
            self._view_texts[name] = ""
            with suppress(DtsError):
                view, rows = self.find_now(name), []
                if view and self._engine:
                    rows = self._engine.fetch(_VIEW_TEXT, view.schema, view.name)
                elif view and self.store and self.is_current(name.database):
                    rows = fetch(self.store, _VIEW_TEXT_ON_SQL_SERVER, view.schema or "dbo", view.name)
                self._view_texts[name] = "".join(text or "" for (text,) in rows)
        return self._view_texts[name]

    def as_written(self, name: TableName) -> TableName:
        """Return a package's name for a table that the engine's own SQL names."""
        databases = (old for old, schema in self.endpoint.schemas.items() if schema == name.schema)
        return TableName(database, None, name.name) if (database := next(databases, None)) else name

    def routine(self, name: TableName) -> Routine | None:
        is_changed, made = self.foresight.recall(self.key(name, "routine"))
        if made and not isinstance(made, TableInfo):
            text, session = made
            return checked_routine(text, self.dialect, session.ansi_nulls, session.quotes_names)
        return self._engine.routine(self._in_use(name)) if self._engine and not is_changed else None

    def ported_routine(self, name: TableName) -> PortedRoutine | None:
        return self._engine.ported_routine(self._in_use(name)) if self._engine else None

    def has_routine(self, name: TableName) -> bool | None:
        """Say whether a procedure or function is there, or None if this kind of database is not asked."""
        is_changed, routine = self.foresight.recall(key := self.key(name, "routine"))
        self.missed = key
        if is_changed or not self.store:
            return bool(routine)
        if self._engine:
            return bool(self._engine.stored_routine(self._in_use(name)) or self.ported_routine(name))
        if not self.runs_tsql:
            return None
        ((found,),) = fetch(self.store, "SELECT OBJECT_ID(?)", self._in_use(name).quoted)
        return found is not None or (None if name.name.lower().startswith(("sp_", "xp_")) else False)

    def has_part(self, name: str) -> bool:
        """Say whether some table is known to have a constraint or index of this name."""
        is_changed, is_there = self.foresight.recall(self.key(TableName(None, None, name), "part"))
        if is_changed or not self._engine:
            return bool(is_there)
        names = (
            *(each.name for each in self._engine.objects()),
            *(each for _, each in self._engine.index_names()),
        )
        return name.casefold() in map(str.casefold, names)

    def has_trigger(self, name: TableName) -> bool:
        """Say whether changing a table that is there now runs a trigger, on PostgreSQL or SQL Server."""
        if not self.store or self.is_foreseen(name) or not (table := self.find(name)):
            return False
        if self.store.dialect == "tsql":
            name = self._in_use(name)
            objects = TableName(name.database, "dbo", "sysobjects").quoted
            sql = f"SELECT 1 FROM {objects} WHERE xtype = 'TR' AND parent_obj = OBJECT_ID(?)"
            return bool(fetch(self.store, sql, name.quoted))
        sql = "SELECT 1 FROM pg_trigger WHERE NOT tgisinternal AND tgrelid = ?::regclass"
        return bool(self._engine and self.store.dialect == "postgres" and self._engine.fetch(sql, table.sql))

    def objects(self, *, temporary: bool = False) -> list[SchemaObject]:
        return self._engine.objects(temporary=temporary) if self._engine else []

    def indexes(self, table: TableInfo) -> list[str]:
        return engine.indexes(table) if (engine := self._intact) else []

    def kept_keys(self) -> Sequence[ForeignKeyInfo]:
        return engine.kept_keys() if (engine := self._intact) else []

    def referrers(self, table: TableInfo) -> list[str]:
        return engine.referrers(table) if (engine := self._intact) else []

    def schemas(self) -> list[str]:
        return self._engine.schemas() if self._engine else []

    def has_database(self, name: str) -> bool | None:
        """Say whether the server has it, or None if that is not known."""
        is_changed, is_there = self.foresight.recall(key := database_key(self.endpoint, name))
        self.missed = key
        if is_changed or self.foresight.is_made(key):
            return bool(is_there) or not is_changed
        return bool(self._engine.find_database(name)) if self._engine else None

    def schema_for(self, name: TableName) -> str:
        self._require_reach(name)
        is_made = self.foresight.recall(self.key(TableName(name.database, name.schema, ""), "schema"))[1]
        if self._engine and not is_made:
            self._engine.schema_for(self._in_use(name))  # It raises for a schema that is not there.
        return name.schema or ""

    def advise(self, advice: str) -> None:
        self.advice.append(advice)

    def user_types(self) -> Mapping[str, tuple[SqlType, bool]]:
        made = self.foresight.recall(self.key(TableName(None, None, ""), "types"))[1]
        return made or (self._engine.user_types() if self._engine else {})

    def is_current(self, database: str | None) -> bool:
        own = (self._opened, self.endpoint.alias or "", *self.endpoint.schemas)
        return not database or database.casefold() in map(str.casefold, own)

    @cached_property
    def _opened(self) -> str:
        return self.endpoint.database or self.endpoint.own_database

    @cached_property
    def _engine(self) -> SqlEngine | None:
        return self.store.new_engine() if isinstance(self.store, TranslatingStore) else None

    @property
    def _intact(self) -> SqlEngine | None:
        """Return the engine, unless a step may have dropped one of its indexes or keys."""
        return None if self.foresight.is_made("drops") else self._engine

    def _in_use(self, name: TableName) -> TableName:
        return name if name.name.startswith("#") else name._replace(database=name.database or self.used)

    def _require_reach(self, name: TableName) -> None:
        if self.translates and not (name.name.startswith("#") or self.is_current(name.database)):
            raise refusal(f"{OTHER_DATABASE} {name.database}")

    def _find_translated(self, engine: SqlEngine, name: TableName) -> TableInfo | None:
        try:
            return engine.find(name)
        except DtsError:
            if not ((view := engine.find_view(name)) and view.is_view):
                raise
        self.broken_views.add(self.key(name))
        return replace(view, columns=None)

    def _describe(self, store: Store, name: TableName) -> TableInfo | None:
        if name not in self._described:
            try:
                columns = store.describe(name.quoted).columns
                found = tuple(
                    ColumnInfo(each.name, UNKNOWN, identity=(1, 1) if each.identity else None)
                    for each in columns
                )
                self._described[name] = TableInfo(name.schema or "", name.name, found)
            except MissingTableError:
                self._described[name] = None
        return self._described[name]


def database_key(endpoint: Endpoint, database: str) -> Hashable:
    """Return what a database on the endpoint's server is known by. A file's server is its folder."""
    if endpoint.kind.is_file:
        return endpoint.path.parent, database.casefold()
    server = endpoint.url if endpoint.scheme == "odbc" else (endpoint.server.host, endpoint.server.port)
    return server, database.casefold()


def in_database(endpoint: Endpoint, database: str) -> Endpoint:
    return replace(endpoint, database=database, alias=database)
