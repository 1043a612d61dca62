"""Where the text in a table comes from: its present rows, a file, or the SQL of an earlier step."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.checks.live.catalog import ForeseenCatalog
from airflow_provider_dts.checks.live.views import view_of, views_under
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.pump.casts.conversion import plain
from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.stores.base import ROW_ERROR, Query
from airflow_provider_dts.tsql.render.catalog import ColumnInfo, TableInfo
from airflow_provider_dts.tsql.types import Family

SAMPLE_ROWS = 100_000
SAMPLE_BYTES = 50 << 20

Read = Callable[[], AbstractContextManager[pa.RecordBatchReader]]


class Sample(NamedTuple):
    batches: list[pa.RecordBatch]
    is_whole: bool
    error: DtsError | None = None
    """What ended the reading."""


def take_sample(read: Read | None) -> Sample:
    """Return the first rows. A fault in reading them only ends the sample."""
    batches, rows, size = list[pa.RecordBatch](), 0, 0
    if not read:
        return Sample(batches, is_whole=False)
    try:
        with read() as reader:
            for batch in reader:
                batches.append(batch[: SAMPLE_ROWS - rows])
                rows, size = rows + batch.num_rows, size + batch.nbytes
                if rows > SAMPLE_ROWS or size > SAMPLE_BYTES:
                    return Sample(batches, is_whole=False)
    except DtsError as error:
        return Sample(batches, is_whole=False, error=error)
    return Sample(batches, is_whole=True)


class Origin:
    """Some rows, which are read only once a statement proves to depend on their text."""

    def __init__(self, label: str, read: Read | None = None) -> None:
        self.label, self._read = label, read

    @property
    def words(self) -> Collection[str]:
        """Return those that have more than printable ASCII."""
        return self._sampled[0]

    @property
    def is_whole(self) -> bool:
        return self._sampled[1]

    @cached_property
    def _sampled(self) -> tuple[set[str], bool]:
        sample, words = take_sample(self._read), set[str]()
        for batch in sample.batches:
            for values in (
                plain(batch[at]) for at, name in enumerate(batch.schema.names) if name != ROW_ERROR
            ):
                if pa.types.is_string(values.type):
                    unusual = values.filter(pc.match_substring_regex(values, "[^ -~]"))
                    words.update(" ".join(unusual.unique().to_pylist()).split(" "))
        return words, sample.is_whole


class Constants(Origin):
    """The text that some SQL spells out. Here `words` has all of it."""

    def __init__(self, label: str) -> None:
        super().__init__(label)
        self._sampled = set(), True

    def add(self, texts: Iterable[str]) -> None:
        self._sampled[0].update(texts)


def origins_of(catalog: ForeseenCatalog, name: TableName, columns: Collection[str] | None) -> list[Origin]:
    """Return where the text in some columns, or in all, may come from. Their names are in lower case."""
    if not (table := catalog.find(name)):
        return []
    if table.is_view and (_texts(table, columns) or not table.columns):
        needs = (each for view in views_under(name, catalog) for each in view_of(view, catalog).needs.items())
        return [each for source, used in needs for each in _of_table(catalog, source, used)]
    return _of_table(catalog, name, columns)


def _of_table(catalog: ForeseenCatalog, name: TableName, columns: Collection[str] | None) -> list[Origin]:
    table = catalog.find(name)
    if not table or table.is_view or not (texts := _texts(table, columns)):
        return []
    has_own_rows, added = _rows_of(catalog, name)
    return [*(_present(catalog, table, each) for each in texts if has_own_rows), *added]


def _texts(table: TableInfo, names: Collection[str] | None) -> list[ColumnInfo]:
    chosen = (each for each in table.columns or () if names is None or each.name.lower() in names)
    return [each for each in chosen if each.type.family in (Family.TEXT, Family.UNKNOWN)]


def note_added(catalog: ForeseenCatalog, name: TableName, origins: Iterable[Origin]) -> None:
    has_own_rows, added = _rows_of(catalog, name)
    catalog.foresight.record(
        catalog.key(name, "rows"), (has_own_rows, tuple(dict.fromkeys([*added, *origins])))
    )


def note_emptied(catalog: ForeseenCatalog, name: TableName) -> None:
    catalog.foresight.record(catalog.key(name, "rows"), (False, ()))


def note_renamed(catalog: ForeseenCatalog, old: TableName, new: TableName) -> None:
    catalog.foresight.record(catalog.key(new, "rows"), _rows_of(catalog, old))


def may_have_rows(catalog: ForeseenCatalog, name: TableName) -> bool:
    return any(_rows_of(catalog, name))


def _rows_of(catalog: ForeseenCatalog, name: TableName) -> tuple[bool, tuple[Origin, ...]]:
    """Say whether a table keeps the rows that it has now, and whence earlier steps add others."""
    return catalog.foresight.recall(catalog.key(name, "rows"))[1] or (True, ())


def _present(catalog: ForeseenCatalog, table: TableInfo, column: ColumnInfo) -> Origin:
    query = Query(f"SELECT {column.sql} FROM {table.sql} LIMIT {SAMPLE_ROWS + 1}", native=True)
    read = partial(catalog.store.read, query) if catalog.store and catalog.translates else None
    origin: Origin = catalog.origins.setdefault(query.text, Origin(f"{table.name}.{column.name}", read))
    return origin
