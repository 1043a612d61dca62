"""Finds what cannot be translated, as far as that can be known without a database."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import lru_cache

from sqlglot import exp

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.sqltext.batches import split_batches
from airflow_provider_dts.tsql.languages import SqlLanguage, login_language
from airflow_provider_dts.tsql.problems import InvalidSqlError, TsqlError, UntranslatableError, at_line
from airflow_provider_dts.tsql.render.catalog import SqlCatalog
from airflow_provider_dts.tsql.render.context import Context, SessionState
from airflow_provider_dts.tsql.render.dialects import SqlDialect
from airflow_provider_dts.tsql.render.dialects.duckdb import DUCKDB
from airflow_provider_dts.tsql.render.dialects.postgres import POSTGRES
from airflow_provider_dts.tsql.render.plans import plan
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.parser import parse
from airflow_provider_dts.tsql.syntax.routines import parse_routine
from airflow_provider_dts.tsql.types import SqlType

DIALECTS = {"postgres": POSTGRES, "duckdb": DUCKDB}

_MOST_KEPT_CHARACTERS = 2_500_000  # A tree is far larger than its text.
_checked_batches: dict[tuple[str, int, bool], st.ParsedBatch] = {}
"""Of the script that was checked last, until they run. Parsing them again would take longer than the run."""


def find_problems(
    text: str,
    dialect: str,
    encoding: str = "cp1252",
    *,
    locale: str | None = None,
    language: str | None = None,
    advice: bool = True,
) -> list[tuple[int, str]]:
    """Return each problem's line and message. In a batch that cannot be read, only the first is found."""
    problems, _ = _check_script(text, dialect, encoding, locale, language)
    return [(problem.line or 1, problem.message if advice else problem.cause) for problem in problems]


def find_warnings(
    text: str,
    dialect: str,
    encoding: str = "cp1252",
    *,
    locale: str | None = None,
    language: str | None = None,
) -> list[tuple[int, str]]:
    """Return the line and message for each procedure or function that would be created, but cannot run."""
    return list(_check_script(text, dialect, encoding, locale, language)[1])


@lru_cache(maxsize=1)
def _check_script(
    text: str, dialect: str, encoding: str, locale: str | None, language: str | None
) -> tuple[list[TsqlError], list[tuple[int, str]]]:
    try:
        batches = dict.fromkeys(split_batches(text))
        target = DIALECTS[dialect].imitating(encoding, login_language(language, locale))
    except DtsError as error:
        return [TsqlError(str(error))], []
    problems: list[TsqlError] = []
    warnings: list[tuple[int, str]] = []
    session, length = SessionState(target.login), 0
    _checked_batches.clear()
    for batch in batches:
        try:
            program = parse(batch.text, batch.first_line, quotes_names=session.quotes_names)
            if (length := length + len(batch.text)) <= _MOST_KEPT_CHARACTERS or len(batches) == 1:
                _checked_batches[*batch, session.quotes_names] = program
            problems += program_problems(program, target, session)
            for each in program.statements:
                if isinstance(each, st.CreateRoutine) and (warning := routine_warning(each, target, session)):
                    warnings.append(warning)
        except TsqlError as error:
            problems.append(error)
    return problems, warnings


def parse_checked(
    text: str,
    first_line: int,
    dialect: SqlDialect,
    language: SqlLanguage,
    quotes_names: bool,
    variables: Mapping[str, SqlType] | None = None,
) -> st.ParsedBatch:
    """Parse a batch, and raise its first problem."""
    kept = None if variables else _checked_batches.pop((text, first_line, quotes_names), None)
    program = kept or parse(text, first_line, variables, quotes_names=quotes_names)
    for problem in program_problems(program, dialect, SessionState(language, quotes_names=quotes_names)):
        raise problem
    return program


def parse_dynamic(
    text: str, line: int, dialect: SqlDialect, session: SessionState, parameters: Mapping[str, SqlType]
) -> st.ParsedBatch:
    """Parse and check the text of an EXEC."""
    program = parse_checked(text, line, dialect, session.language, session.quotes_names, parameters)
    if program.markers:
        raise InvalidSqlError("The text of an EXEC cannot hold a `?` marker.", line)
    return program


def checked_routine(text: str, dialect: SqlDialect, ansi_nulls: bool, quotes_names: bool) -> st.Routine:
    """Parse the batch that creates a procedure or function, and raise the first problem in its body."""
    if isinstance(found := _routine_or_problem(text, dialect, ansi_nulls, quotes_names), TsqlError):
        raise copy(found)
    return found


def routine_warning(
    create: st.CreateRoutine, dialect: SqlDialect, session: SessionState
) -> tuple[int, str] | None:
    """Return the line and message if a body cannot be translated. Raise if SQL Server would reject it."""
    try:
        checked_routine(create.text, dialect, session.ansi_nulls, session.quotes_names)
    except TsqlError as error:
        error.line = create.first_line + (error.line or 1) - 1
        if not isinstance(error, UntranslatableError):
            raise
        subject = f"The {create.noun} {create.name.name}"
        return error.line, f"{subject} is created, but a call of it will be refused: {error.cause}"
    return None


@lru_cache(maxsize=256)
def _routine_or_problem(
    text: str, dialect: SqlDialect, ansi_nulls: bool, quotes_names: bool
) -> st.Routine | TsqlError:
    try:
        routine = parse_routine(text, quotes_names)
    except TsqlError as error:
        return error
    session = SessionState(dialect.login, ansi_nulls=ansi_nulls, quotes_names=quotes_names)
    problem = next(program_problems(routine.body, dialect, session), None)
    return problem or replace(routine, ansi_nulls=ansi_nulls, quotes_names=quotes_names)


def declared_parameters(text: str, line: int) -> dict[str, SqlType]:
    """Read the second argument of sp_executesql."""
    return (
        parse("DECLARE " + re.sub(r"(?i)(?<![@\w])OUT(?:PUT)?\b", "", text), line).variables
        if text.strip()
        else {}
    )


def program_problems(
    program: st.ParsedBatch, dialect: SqlDialect, session: SessionState
) -> Iterator[TsqlError]:
    """Yield each statement's problem. `session` follows the SET statements, in the order of their lines."""
    for statement in st.walk(program.statements, sampling=True):
        try:
            with at_line(statement.line):
                if isinstance(statement, st.SetOption):
                    session.apply(statement)
                plan(statement, Context(dialect, SqlCatalog(), program.variables, session=session))
                if isinstance(statement, st.Dynamic):
                    _check_dynamic(statement, dialect, session)
        except TsqlError as error:
            yield error


def _check_dynamic(statement: st.Dynamic, dialect: SqlDialect, session: SessionState) -> None:
    declarations = [each.value or exp.Null() for each in statement.arguments[:1]]
    if all(map(_is_text, [*statement.pieces, *declarations])):
        text, declared = ("".join(each.name for each in part) for part in (statement.pieces, declarations))
        parse_dynamic(text, statement.line, dialect, session, declared_parameters(declared, statement.line))


def _is_text(node: exp.Expr) -> bool:
    return node.is_string or isinstance(node, exp.National)
