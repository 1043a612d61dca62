"""What a package can reach without a binding."""

from __future__ import annotations

import re
from collections.abc import Iterator

from airflow_provider_dts.checks.commands import UNLIMITED
from airflow_provider_dts.model.base import Place, Problem
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.sqltext.scan import count_line_ends, scan

_SERVER = "The bindings do not limit where that leads. Check it on the bound server."
_PART = r"(?:\[(?:[^\]]|\]\]){1,128}+\]|\"[^\"]{1,128}+\"|[^\W\d][\w$#@]{0,127}+)"
_IN_SQL = re.compile(
    rf"""\b(?P<shell>xp_cmdshell)\b
       | \b(?P<function>OPENQUERY|OPENROWSET|OPENDATASOURCE)\s*+\(
       | (?:\b(?:FROM|JOIN|INTO|INSERT|UPDATE|DELETE|EXEC|EXECUTE)\b|(?P<listed>[,=]))\s*+
         (?P<server>{_PART})\.{_PART}?\.{_PART}?\.{_PART}""",
    re.IGNORECASE | re.VERBOSE,
)
_CLAUSE = re.compile(r"\b(SELECT|FROM|JOIN|WHERE|ON|SET|BY|HAVING|EXEC|EXECUTE)\b", re.IGNORECASE)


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


def _in_sql(sql: str) -> Iterator[tuple[int, str]]:
    """Yield each way out of the SQL, with its line. Strings count too, as they may be dynamic SQL."""
    code = "".join(
        re.sub(r"[^\r\n]", " ", sql[start:end]) if kind == "comment" else sql[start:end]
        for kind, start, end, _ in scan(sql)
    )
    line, position, clause = 1, 0, ""
    for match in _IN_SQL.finditer(code):
        start = match.start(match.lastgroup or 0)
        line += count_line_ends(code, position, start)
        clause = [clause, *_CLAUSE.findall(code, position, start)][-1].upper()
        position = start
        if match["shell"]:
            yield line, f"The SQL starts a program on the server, with xp_cmdshell. {UNLIMITED}"
        elif match["function"]:
            yield line, f"The SQL reaches another data source, with {match['function'].upper()}. {_SERVER}"
        # Elsewhere, four parts are database.owner.table.column.
        elif not match["listed"] or (match["listed"] + clause).startswith((",FROM", ",JOIN", ",ON", "=EXEC")):
            yield line, f"The SQL uses the linked server {match['server']}. {_SERVER}"
