"""Whether a view will still have its tables as it needs them, after what earlier steps do to those."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from sqlglot import exp

from airflow_provider_dts.checks.live.catalog import ForeseenCatalog
from airflow_provider_dts.checks.live.findings import StepFindings
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.sqltext.names import TableName, unquote_name
from airflow_provider_dts.sqltext.scan import tokens_as_written
from airflow_provider_dts.stores.sql.translation.doubtful_errors import TABLE_GONE
from airflow_provider_dts.tsql.problems import LATE_REFUSAL
from airflow_provider_dts.tsql.render.catalog import ColumnInfo, TableInfo
from airflow_provider_dts.tsql.render.context import LateRefusal
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.fragments import table_name
from airflow_provider_dts.tsql.syntax.references import references
from airflow_provider_dts.tsql.types import Family


class ViewFacts(NamedTuple):
    needs: Mapping[TableName, Mapping[str, ColumnInfo]] = {}
    """The columns that it may read of each table, by their names in lower case, as they were."""
    refusals: Sequence[LateRefusal] | None = ()
    """None if it has some that cannot be tried."""
    is_broken: bool = False
    """It has lost a table already."""


def tables_named(statement: st.Statement, nodes: Sequence[exp.Expr]) -> list[TableName]:
    """Return the tables whose rows a statement reads. That of an UPDATE or DELETE may be only an alias."""
    named = (each for each in nodes if isinstance(each, exp.Table) and isinstance(each.this, exp.Identifier))
    changed = [statement.table] if isinstance(statement, st.Update | st.Delete) else []
    return list(dict.fromkeys([*map(table_name, named), *changed]))


def columns_named(nodes: Sequence[exp.Expr]) -> set[str] | None:
    """Return the names in lower case, or None if a `*` stands for all."""
    if any(isinstance(each, exp.Star) and not isinstance(each.parent, exp.Anonymous) for each in nodes):
        return None
    return {each.name.lower() for each in nodes if isinstance(each, exp.Column)}


def words_in(sql: str) -> set[str] | None:
    """Return the same for SQL that has no tree. Any of its words may be a column's name."""
    words = [unquote_name(each).lower() for each in tokens_as_written(sql)]
    return None if any(word == "*" and before != "(" for before, word in pairwise(words)) else set(words)


def note_view(
    create: st.CreateView,
    nodes: Sequence[exp.Expr],
    refusals: Sequence[LateRefusal],
    catalog: ForeseenCatalog,
) -> None:
    needs = {name: _used(catalog.find(name), columns_named(nodes)) for name in tables_named(create, nodes)}
    catalog.foresight.record(catalog.key(create.view, "view"), ViewFacts(needs, refusals))


def view_of(name: TableName, catalog: ForeseenCatalog) -> ViewFacts:
    if catalog.is_foreseen(name):
        return catalog.foresight.recall(catalog.key(name, "view"))[1] or ViewFacts()
    text = catalog.view_text(name)
    sources = (catalog.as_written(each.name) for each in references(text) if each.access == "read")
    # PostgreSQL's own text of a view may show a function as if it were a table.
    needs = {each: _used(table, words_in(text)) for each in sources if (table := catalog.find_now(each))}
    is_broken = TABLE_GONE in text or catalog.key(name) in catalog.broken_views
    return ViewFacts(needs, None if f"'{LATE_REFUSAL.partition('{')[0]}'" in text else (), is_broken)


def views_under(
    name: TableName, catalog: ForeseenCatalog, seen: set[object] | None = None
) -> Iterator[TableName]:
    """Yield the name if it may be a view's, and those of the views that it reads."""
    seen = set() if seen is None else seen
    if (key := catalog.key(name)) not in seen and catalog.may_be_view(name):
        seen.add(key)
        yield name
        for each in view_of(name, catalog).needs:
            yield from views_under(each, catalog, seen)


def check_view(name: TableName, catalog: ForeseenCatalog, findings: StepFindings) -> None:
    """Raise if the view cannot be read when this step runs."""
    view = view_of(name, catalog)
    if view.is_broken and findings.foresight.is_made("definitions"):
        findings.unchecked(f"Only a run can tell whether a view gets its tables back. It is {name.name}.")
        return
    if view.is_broken:
        raise DtsError(
            f"A table of the view {name.name} {TABLE_GONE}. Create it as it was, or the view anew."
        )
    for source, needed in view.needs.items():
        if not (table := catalog.find(source)):
            raise DtsError(f"The view {name.name} reads {source.name}, which an earlier step drops.")
        present = _used(table, None)
        for key, old in needed.items() if table.columns else ():
            if key not in present or not _suits(old, present[key], catalog):
                raise DtsError(
                    f"The view {name.name} needs {source.name}.{old.name} as it was, and an earlier step "
                    "drops that column or changes its type. Create the view anew after that step."
                )


def _used(table: TableInfo | None, names: Collection[str] | None) -> dict[str, ColumnInfo]:
    columns = {each.name.lower(): each for each in (table.columns if table else None) or ()}
    return {key: each for key, each in columns.items() if names is None or key in names}


def _suits(old: ColumnInfo, new: ColumnInfo, catalog: ForeseenCatalog) -> bool:
    if Family.UNKNOWN in (old.type.family, new.type.family) or str(old.type) == str(new.type):
        return True
    may_vary = catalog.endpoint.kind.dialect == "duckdb" and old.type.family is Family.TEXT
    return may_vary and old.type.name == new.type.name and not old.type.is_padded
