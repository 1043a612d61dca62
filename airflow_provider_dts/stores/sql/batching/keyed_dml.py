"""Recognises a statement that reads and changes nothing but the rows of one table that have a given key."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sqlglot import exp

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.sqltext.scan import without_comments
from airflow_provider_dts.stores.sql.batching import Template
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.parser import parse

# Native SQL is read as T-SQL, which is safe only without what the dialects quote differently.
_DIALECT_MARKS = re.compile(r"[\[\\$@#`]")
# Any other function in native SQL may be the user's own, and read tables.
_NATIVE_FUNCTIONS = {
    *("?", "ABS", "CAST", "COALESCE", "CURRENT_TIMESTAMP", "GREATEST", "LEAST", "LOWER"),
    *("LTRIM", "NOW", "NULLIF", "ROUND", "RTRIM", "UPPER"),
}


@dataclass(frozen=True)
class KeyedDml:
    is_insert: bool
    keys: Mapping[str, str]
    """Table columns, case-folded, that equal a parameter in every row touched; each with its parameter."""
    written: frozenset[str]


@lru_cache(32)
def as_tsql(text: str, native: bool) -> Sequence[st.Statement]:
    """Parse the text as T-SQL, or return nothing if it cannot be read with certainty."""
    if native:  # A comment holds no marks, and the dialects agree on where one ends.
        text = without_comments(text, native=True)
    try:
        return () if native and _DIALECT_MARKS.search(text) else parse(text, 1).statements
    except DtsError:
        return ()


def read_keyed_dml(template: Template, insert_order: Iterable[str]) -> KeyedDml | None:
    """Describe keyed DML. `insert_order` is the columns of an INSERT that lists none."""
    pairs: list[tuple[str, exp.Expr | None]]
    match [each for each in as_tsql(template.text, template.native) if not isinstance(each, st.NoEffect)]:
        case [st.Insert(rows=[row], query=None, columns=columns)] if None not in row:
            pairs = list(zip(columns or insert_order, row, strict=False))
            written, nodes, is_insert = [name for name, _ in pairs], list(row), True
        case [st.Update(source=source) | st.Delete(source=source) as change]:
            where = source.args.get("where")
            if not where or source.args.get("from_") or source.args.get("joins"):
                return None
            assignments = change.assignments if isinstance(change, st.Update) else ()
            written, nodes = [name for name, _ in assignments], [where, *(node for _, node in assignments)]
            changed, is_insert = {name.casefold() for name in written}, False
            pairs = [pair for pair in equalities(where.this) if pair[0].casefold() not in changed]
        case _:
            return None
    if not all(_stays_in_row(node, template.native) for node in nodes if node):
        return None
    keys = {
        name.casefold(): template.columns[int(node.expressions[0].name)]
        for name, node in pairs
        if isinstance(node, exp.Anonymous) and node.name == "?"
    }
    return KeyedDml(is_insert, keys, frozenset(name.casefold() for name in written))


def equalities(condition: exp.Expr) -> Iterator[tuple[str, exp.Expr]]:
    """Yield each column that the condition requires to equal something, with that expression."""
    condition = condition.unnest()
    for term in condition.flatten() if isinstance(condition, exp.And) else [condition]:
        if isinstance(term, exp.EQ):
            for one, other in ((term.left, term.right), (term.right, term.left)):
                if isinstance(one, exp.Column):
                    yield one.name, other


def _stays_in_row(node: exp.Expr, native: bool) -> bool:
    for part in node.walk():
        if isinstance(part, exp.Query | exp.Dot):
            return False
        if isinstance(part, exp.Anonymous):
            name = part.name.upper()
            if name.startswith("@") or (native and name not in _NATIVE_FUNCTIONS):
                return False
    return True
