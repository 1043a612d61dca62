"""Tries the text that a statement will meet on the refusals which its translation holds."""

from __future__ import annotations

import re
import string
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import product

from sqlglot import exp

from airflow_provider_dts.checks.live.catalog import ForeseenCatalog
from airflow_provider_dts.checks.live.findings import StepFindings
from airflow_provider_dts.checks.live.origins import (
    Constants,
    Origin,
    note_added,
    note_emptied,
    origins_of,
)
from airflow_provider_dts.checks.live.views import columns_named, tables_named, view_of
from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.tsql.problems import UntranslatableError, refusal
from airflow_provider_dts.tsql.render.context import LateRefusal
from airflow_provider_dts.tsql.render.dialects import quote
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.fragments import variable_name

_PLAIN_TEXT = " ".join(map("".join, product(string.ascii_letters, repeat=2))) + string.punctuation + "ssss"
# What the translator calls a subquery's column, and a long operand that it spells once.
_INDIRECT = re.compile(r"\bt\d+\.c\d|\bdts_\d")
_LONGEST_CULPRIT = 4


class TextFlow:
    """Follows text through the statements of some SQL, from table to table and through variables."""

    def __init__(self, step: str) -> None:
        self._constants = Constants(f"the SQL of {step!r}")
        self._in_variables: dict[Origin, None] = {}

    def check(
        self,
        statement: st.Statement,
        nodes: Sequence[exp.Expr],
        refusals: Sequence[LateRefusal],
        catalog: ForeseenCatalog,
        findings: StepFindings,
    ) -> None:
        """Report the refusals that the statement may meet, and note where it puts its text."""
        tables, columns = tables_named(statement, nodes), columns_named(nodes)
        self._constants.add(node.name for node in nodes if node.is_string or isinstance(node, exp.National))
        others = [self._constants, *(self._in_variables if any(map(variable_name, nodes)) else ())]

        def origins(names: Collection[str] | None) -> list[Origin]:
            return [each for table in tables for each in origins_of(catalog, table, names)]

        for each in () if isinstance(statement, st.CreateView) else refusals:
            if each.text.column:
                _report(each, origins([each.text.column.name.lower()]), catalog, findings)
            elif _INDIRECT.search(each.text.sql):
                _report(each, [*origins(columns), *others], catalog, findings)
            else:
                sql = each.text.sql.lower()
                named = [name for name in columns or _all_columns(tables, catalog) if quote(name) in sql]
                _report(each, [*origins(named), *others], catalog, findings)
        match statement:
            case st.Insert() | st.Update() | st.SelectInto():
                moved = [*origins(columns), *others]
                is_alias = isinstance(statement, st.Update) and not catalog.find(statement.table)
                if isinstance(statement, st.SelectInto):
                    note_emptied(catalog, statement.table)
                for table in tables if is_alias else [statement.table]:
                    note_added(catalog, table, moved)
            case st.CreateTable():
                note_emptied(catalog, statement.table)
            case st.Truncate() if not findings.is_conditional:
                note_emptied(catalog, statement.table)
            case st.Delete() if not findings.is_conditional and _takes_every_row(statement, catalog):
                note_emptied(catalog, statement.table)
            case st.Assign() | st.DeclareCursor() | st.Call() | st.Dynamic():
                self._in_variables |= dict.fromkeys(origins(columns))


def check_view_text(name: TableName, catalog: ForeseenCatalog, findings: StepFindings) -> None:
    """Report the refusals that a view holds, which only its reader meets."""
    if (refusals := view_of(name, catalog).refusals) is None:
        findings.unchecked(
            f"Only a run can tell whether a view can translate all its text. It is {name.name}."
        )
    for each in refusals or ():
        _report(each, origins_of(catalog, name, None), catalog, findings)


def check_parameter_text(
    refusal_with: Callable[[str], UntranslatableError | None], findings: StepFindings
) -> None:
    """Try a row task's query with the unusual characters in its source, as any may become a parameter."""
    for origin in findings.foresight.row_origins:
        characters = "".join(sorted(each for each in set().union(*origin.words) if not each.isascii()))
        if characters and refusal_with(characters) and not refusal_with("x"):
            for error in filter(None, map(refusal_with, characters)):
                _warn(error.cause, origin, findings)
                return


def _warn(cause: str, origin: Origin, findings: StepFindings) -> None:
    findings.warning(f"{cause} It is in {origin.label}, and fails the statement if it gets there.")


def _takes_every_row(delete: st.Delete, catalog: ForeseenCatalog) -> bool:
    return not (catalog.session.row_limit or any(map(delete.source.args.get, ("from_", "joins", "where"))))


def _all_columns(tables: Sequence[TableName], catalog: ForeseenCatalog) -> list[str]:
    found = filter(None, map(catalog.find, tables))
    return [column.name.lower() for table in found for column in table.columns or ()]


def _report(
    late: LateRefusal, origins: list[Origin], catalog: ForeseenCatalog, findings: StepFindings
) -> None:
    construct, text, refuses = late
    rows = [each for each in origins if text.column or not isinstance(each, Constants)]
    doubt = (
        "Only a run can tell whether every value can be translated. "
        f"{construct} {quote(text.column.name) if text.column else '...'} is refused for some."
    )
    if rows and (not refuses or refuses(_PLAIN_TEXT)):
        findings.unchecked(doubt)
    elif found := refuses and next(_culprits(origins, refuses), None):
        _warn(refusal(f"{construct} {found[0]!r}").cause, found[1], findings)
    # What a western varchar could hold on the old server is never refused.
    elif (text.type.is_unicode or not catalog.dialect.code_page.is_western) and (
        unread := next((each for each in rows if not each.is_whole), None)
    ):
        findings.unchecked(f"{doubt} Not all of {unread.label} was read.")


def _culprits(origins: list[Origin], refuses: Callable[[str], object]) -> Iterator[tuple[str, Origin]]:
    """Yield the fewest characters that are refused. A report is passed round, so it shows no whole value."""
    for origin in (each for each in origins if refuses(" ".join(each.words))):
        word = next(filter(refuses, sorted(origin.words)), "")
        pieces = (word[at : at + size] for size in range(1, _LONGEST_CULPRIT + 1) for at in range(len(word)))
        yield next(filter(refuses, pieces), word[:_LONGEST_CULPRIT]), origin
