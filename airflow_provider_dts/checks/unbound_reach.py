"""What a package can reach without a binding."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from airflow_provider_dts.checks.commands import UNLIMITED
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.base import Place, Problem
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.sqltext.batches import split_batches
from airflow_provider_dts.sqltext.scan import scan
from airflow_provider_dts.tsql.syntax.references import linked_references
from airflow_provider_dts.tsql.syntax.tokens import Token, TokenKind, tokenize

_SERVER = "The bindings do not limit where that leads. Check it on the bound server."
_OTHER_SOURCES = ("OPENQUERY", "OPENROWSET", "OPENDATASOURCE")


def escapes(package: Package) -> Iterator[Problem]:
    """Yield warnings of what no binding limits. What a step puts together as it runs cannot be found."""
    for name, step in package.steps.items():
        found = [] if step.disabled else [*_in_task(package, step), *_in_scripts(step)]
        for place, line, message in dict.fromkeys(found):
            yield package.origin.problem(("steps", name, *place), message, "warning", text_line=line)


_Found = Iterator[tuple[Place, int | None, str]]


def _in_task(package: Package, step: Step) -> _Found:
    for use in step.task.connection_uses():
        if use.sql and not step.is_native(package.connections[use.connection]):
            yield from (
                ((step.task.kind, *use.sql_place), line, message) for line, message in _in_sql(use.sql)
            )


def _in_scripts(step: Step) -> _Found:
    for within, script in step.scripts:
        place, facts = (*within, "code"), facts_of(script)
        found = [
            (line, f"The script may start a program, with {how}. {UNLIMITED}")
            for how, line in facts.program_starts
        ]
        found += [(line, message) for text, line in facts.strings for _, message in _in_sql(text)]
        yield from ((place, line, message) for line, message in sorted(found, key=lambda each: each[0]))


def _in_sql(sql: str, first_line: int = 1) -> list[tuple[int, str]]:
    """Return each way out of the SQL, with its line. Strings count too, as they may be dynamic SQL."""
    try:
        batches = dict.fromkeys(split_batches(sql) if _may_lead_out(sql) else ())
        token_lists = [tokenize(_closed(text), first_line + line - 1) for text, line in batches]
    except DtsError:  # It is past a limit of the reader.
        return []
    return sorted(each for tokens in token_lists for each in _in_batch(tokens))


def _may_lead_out(sql: str) -> bool:
    """Say so without tokens, as most text does not."""
    return sql.count(".") >= 3 or any(map(sql.upper().__contains__, (*_OTHER_SOURCES, "XP_CMDSHELL")))


def _in_batch(tokens: list[Token]) -> Iterator[tuple[int, str]]:
    for token, following in pairwise(tokens):
        if token.kind in (TokenKind.STRING, TokenKind.UNICODE):
            yield from _in_sql(token.text, token.line)
        elif token.is_name and token.text.lower() == "xp_cmdshell":
            yield token.line, f"The SQL starts a program on the server, with xp_cmdshell. {UNLIMITED}"
        elif token.word in _OTHER_SOURCES and following.word == "(":
            yield token.line, f"The SQL reaches another data source, with {token.word}. {_SERVER}"
    for each in linked_references(tokens):
        yield each.line, f"The SQL uses the linked server {each.linked_server}. {_SERVER}"


def _closed(piece: str) -> str:
    """Return a piece of SQL that a script joins to others, with what it leaves open closed."""
    opening = next((piece[span.start] for span in scan(piece) if not span.closed), "")
    return piece + {"[": "]", "/": "*/"}.get(opening, opening)
