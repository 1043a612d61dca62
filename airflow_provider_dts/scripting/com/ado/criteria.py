"""A recordset's Filter, Find and Sort. As in ADO, text compares without regard to case."""

from __future__ import annotations

import re
import unicodedata
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from airflow_provider_dts.scripting.com.ado.errors import INVALID_ARGUMENT, ado_error
from airflow_provider_dts.scripting.com.ado.rows import AdoRows
from airflow_provider_dts.scripting.com.ado.types import NUMERIC, VARIANT, WHOLE_NUMBERS, converted, shown
from airflow_provider_dts.sqltext.names import unquote_name
from airflow_provider_dts.vbscript import ScriptError, from_python, to_plain, to_text
from airflow_provider_dts.vbscript.runtime.comparison import RELATIONS
from airflow_provider_dts.vbscript.runtime.region import current_locale

MAX_NESTING = 32

_ACCENT = re.compile("[\u0300-\u036f]")
_TOKEN = re.compile(r"'(?:[^']|'')*+'|#[^#]*+#|\[[^\]]*+\]|<>|<=|>=|[^\s'#\[()=<>,]++|\S")


class RowTest(NamedTuple):
    passes: Callable[[int], bool]
    """Takes a row's number."""
    candidates: set[int] | None = None
    """If an index knows them, the only rows that may pass."""


def parse_criteria(text: str, rows: AdoRows) -> RowTest:
    tokens = deque(_TOKEN.findall(text))
    try:
        test = _either(tokens, rows, 0)
    except IndexError:
        raise _malformed() from None
    if tokens:
        raise _malformed()
    return test


def sorted_rows(numbers: Sequence[int], order: str, rows: AdoRows) -> list[int]:
    """Return the rows' numbers in the given order. Null sorts first."""
    result = list(numbers)
    for term in reversed(order.split(",") if order.strip() else []):
        name, _, direction = term.strip().rpartition(" ")
        if direction.lower() not in ("asc", "desc"):
            name, direction = term, ""
        values = rows.values(_column(name.strip(), rows))
        keys = {row: (values[row] is not None, _comparable(values[row])) for row in result}
        try:
            result.sort(key=keys.__getitem__, reverse=direction.lower() == "desc")
        except TypeError:
            raise ado_error(INVALID_ARGUMENT, f"The values of {name!r} are of mixed types.") from None
    return result


def _malformed() -> ScriptError:
    return ado_error(INVALID_ARGUMENT, "Criteria are FIELD OPERATOR VALUE, joined by AND or OR.")


def _takes(tokens: deque[str], word: str) -> bool:
    return bool(tokens and tokens[0].lower() == word and tokens.popleft())


def _either(tokens: deque[str], rows: AdoRows, depth: int) -> RowTest:
    groups = [[_clause(tokens, rows, depth)]]
    while (is_or := _takes(tokens, "or")) or _takes(tokens, "and"):
        if is_or:
            groups.append([])
        groups[-1].append(_clause(tokens, rows, depth))
    known = [[test.candidates for test in group if test.candidates is not None] for group in groups]
    fewest = [min(each, key=len) for each in known if each]
    return RowTest(
        lambda row: any(all(test.passes(row) for test in group) for group in groups),
        reduce(or_, fewest) if all(known) else None,
    )


def _clause(tokens: deque[str], rows: AdoRows, depth: int) -> RowTest:
    if _takes(tokens, "("):
        if depth == MAX_NESTING:
            raise ado_error(INVALID_ARGUMENT, f"Criteria nest at most {MAX_NESTING} deep.")
        test = _either(tokens, rows, depth + 1)
        if not _takes(tokens, ")"):
            raise _malformed()
        return test
    index, word, literal = _column(tokens.popleft(), rows), tokens.popleft().lower(), tokens.popleft()
    values, column = rows.values(index), rows.columns[index]
    if literal.lower() == "null" and word in ("=", "<>"):
        return RowTest(lambda row: (values[row] is None) == (word == "="))
    quoted = literal[0] in "'#"
    text = literal[1:-1].replace("''", "'") if quoted else literal.removeprefix("$")
    if word == "like":
        matches = _like(text.casefold())
        return RowTest(
            lambda row: (
                values[row] is not None
                and matches(to_text(from_python(shown(values[row], column))).casefold())
            )
        )
    if word not in RELATIONS:
        raise _malformed()
    if column.type == VARIANT:
        column = column._replace(type=135 if literal[0] == "#" else 202 if quoted else 5)
    elif column.type in WHOLE_NUMBERS and "." in text:
        column = column._replace(type=NUMERIC)
    column = column._replace(size=0)
    if not quoted and column.type in (4, 5, 6, 14, 131, 139):  # It has a point, whatever the locale.
        text = text.replace(".", current_locale().decimal)

    def key(value: object) -> Any:
        return _comparable(converted(value, column))

    compare, wanted = RELATIONS[word], key(text)
    candidates = None
    if word == "=" and column.type == rows.columns[index].type:
        # A value that cannot be compared is an error only if the search comes to it.
        with suppress(ScriptError, TypeError):
            candidates = rows.once_holding(index, key, wanted)
    return RowTest(lambda row: values[row] is not None and compare(key(values[row]), wanted), candidates)


def _like(pattern: str) -> Callable[[str], bool]:
    """Return a test for a LIKE pattern. ADO allows a wildcard only at the ends."""
    core = pattern.strip("*%")
    starts, ends = pattern.startswith(("*", "%")), pattern.endswith(("*", "%"))
    if "*" in core or "%" in core:
        raise ado_error(INVALID_ARGUMENT, "LIKE takes a wildcard only at the start or the end.")
    if starts:
        return lambda text: core in text if ends else text.endswith(core)
    return lambda text: text.startswith(core) if ends else text == core


def _column(name: str, rows: AdoRows) -> int:
    return rows.position(unquote_name(name))


def _comparable(value: object) -> Any:
    plain = to_plain(from_python(value))
    if hasattr(plain, "tzinfo"):
        return plain.replace(tzinfo=None)
    if not isinstance(plain, str):
        return plain
    text = plain.casefold().rstrip(" ")
    # An accent decides only between texts that are otherwise the same.
    return text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", text)), text
