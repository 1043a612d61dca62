"""Pairs the tables of two databases or files, and compares each pair."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import PurePath

from airflow_provider_dts.comparison.results import TableComparison
from airflow_provider_dts.comparison.rows import NamedTable, compare_rows
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.locales import locale_of
from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.sqltext.own_tables import OWN_TABLES
from airflow_provider_dts.stores.base import Store, fetch
from airflow_provider_dts.stores.endpoint import Endpoint

_DUCKDB_MEMORY = "64MB"  # It would otherwise keep the pages that it has read.

_Pair = tuple[NamedTable | None, NamedTable | None]


def compare(
    left: Endpoint, right: Endpoint, tables: Sequence[tuple[str, str]] = (), key: Sequence[str] = ()
) -> Iterator[TableComparison]:
    """Compare the named tables, each by its left and its right name, or else all that either side has."""
    locale = locale_of(left.locale) if left.locale else None
    with ExitStack() as cleanup:
        sides = [_Tables(each, cleanup.enter_context(closing(_open(each)))) for each in (left, right)]
        pairs = [(sides[0].named(one), sides[1].named(other)) for one, other in tables] or _all_pairs(*sides)
        if not pairs:
            raise DtsError("Neither side has a table. Check that the bindings name the right databases.")
        for one, other in pairs:
            if one and other:
                yield compare_rows(one, other, key, locale)
            else:
                yield TableComparison(left=one and one.title, right=other and other.title)


def _open(endpoint: Endpoint) -> Store:
    if endpoint.kind.is_file and not endpoint.path.exists():  # DuckDB and SQLite would create it.
        raise DtsError(f"There is no {endpoint.path}.")
    store = endpoint.open()
    if store.dialect == "duckdb":
        fetch(store, f"SET memory_limit = '{_DUCKDB_MEMORY}'")
    return store


class _Tables:
    def __init__(self, endpoint: Endpoint, store: Store) -> None:
        self._store, self._suffixes = store, endpoint.kind.suffixes
        self._endpoint = endpoint

    @property
    def is_data_file(self) -> bool:
        return self._store.commits_once

    def is_extract_of(self, other: _Tables) -> bool:
        """Say whether this is one file, beside a folder or a store of another kind that may hold more."""
        is_alike = self._endpoint.kind == other._endpoint.kind and other._endpoint.path.is_file()
        return self.is_data_file and self._endpoint.path.is_file() and not is_alike

    def named(self, name: str) -> NamedTable:
        found = self.by_name().get(name.casefold()) if self.is_data_file else None
        return found or NamedTable(self._store, name, name)

    def by_name(self) -> dict[str, NamedTable]:
        """Return the tables by the names that their namesakes elsewhere have: `Orders.csv` is `orders`."""
        found: dict[str, NamedTable] = {}
        for name in self._store.tables():
            table = NamedTable(self._store, name.quoted, ".".join(filter(None, name)))
            if twin := found.get(plain := self._plain(name)):
                raise DtsError(
                    f"{twin.title} and {table.title} both stand for {plain}. Name the tables with --table."
                )
            found[plain] = table
        return {name: table for name, table in found.items() if name.rpartition(".")[2] not in OWN_TABLES}

    def _plain(self, name: TableName) -> str:
        text = ".".join(filter(None, name)).casefold()
        if not self.is_data_file:
            return text
        return PurePath(text).stem if text.endswith(self._suffixes) else text.removesuffix("$")


def _all_pairs(left: _Tables, right: _Tables) -> Sequence[_Pair]:
    """Pair tables by name. A file of one table goes with the other side's only one, or with its namesake."""
    lefts, rights = left.by_name(), right.by_name()
    if len(lefts) == len(rights) == 1 and (left.is_data_file or right.is_data_file):
        return list(zip(lefts.values(), rights.values(), strict=True))
    names = lefts | rights
    for side, other, found in ((left, right, lefts), (right, left, rights)):
        if len(found) == 1 and side.is_extract_of(other):
            names = found
    return [(lefts.get(name), rights.get(name)) for name in names]
