"""Finds the names in databases that a connection cannot reach, without connecting."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from airflow_provider_dts.sqltext.names import unquote_name
from airflow_provider_dts.sqltext.scan import tokens_as_written
from airflow_provider_dts.tsql.problems import OTHER_DATABASE, refusal
from airflow_provider_dts.tsql.syntax.references import references


def find_other_databases(text: str, reachable: set[str]) -> Iterator[tuple[int, str, bool]]:
    """Yield the line and message of each, and whether it is sure to be reached.

    `reachable` is in lower case, and gains what USE names.
    """
    written = tokens_as_written(text)
    pairs = pairwise(written)
    reachable.update(unquote_name(name).casefold() for word, name in pairs if word.upper() == "USE")
    # Reading a long script's names is slow, and most have none of three parts.
    dots = [place for place, token in enumerate(written) if token == "."]
    has_three_parts = ".." in written or any(other - one <= 2 for one, other in pairwise(dots))
    for use in references(text) if has_three_parts else ():
        database = use.name.database
        is_system = use.name.name.lower().startswith(
            ("sp_", "xp_") if use.is_routine else ("#", "sysaltfiles")
        )
        if database and not (is_system or use.linked_server) and database.casefold() not in reachable:
            yield use.line, refusal(f"{OTHER_DATABASE} {database}").message, not use.is_conditional
