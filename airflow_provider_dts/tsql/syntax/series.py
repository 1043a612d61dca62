"""Reads a run of statements that differ only in their constants, at little more than the cost of one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from sqlglot import exp

from airflow_provider_dts.tsql import types
from airflow_provider_dts.tsql.problems import TsqlError
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.fragments import variable_name
from airflow_provider_dts.tsql.syntax.tokens import Token, TokenKind, words
from airflow_provider_dts.tsql.types import Family, SqlType

LEAST_SERIES = 32
_FIRST_WORDS = words("INSERT UPDATE DELETE EXEC EXECUTE IF")
_CONSTANTS = (TokenKind.NUMBER, TokenKind.STRING, TokenKind.UNICODE)
_MOST_DIGITS = 18

Read = Callable[[list[Token]], st.Statement]


def alike_ahead(tokens: list[Token], start: int, end: int) -> list[list[Token]]:
    """Return the tokens of the statement that has been read, and of each like one that follows it.

    The last of a run is left out, as only the start of another shows where a statement ends.
    """
    first, size, found = tokens[start].word, end - start, list[list[Token]]()
    if first in _FIRST_WORDS and tokens[end].word == first:
        shape = _shape(tokens[start:end])
        while (end := start + size) < len(tokens) and tokens[end].word == first:
            if _shape(own := tokens[start:end]) != shape:
                break
            found.append(own)
            start = end
    return found


def read_series(run: Sequence[list[Token]], read: Read, variables: dict[str, SqlType]) -> st.Series | None:
    """Return the run as a series, and declare its variables, if those can stand for its constants."""
    pattern, declared, columns, samples = list(run[0]), dict[str, SqlType](), [], {0}
    for place, tokens in enumerate(zip(*run, strict=True)):
        if _is_constant(tokens[0]) and any(each[:2] != tokens[0][:2] for each in tokens):
            if not (typed := _typed_values(tokens)):
                return None
            name = f"@({len(variables) + len(declared)})"  # No batch can name it.
            pattern[place], declared[name] = Token(TokenKind.VARIABLE, name, tokens[0].line), typed[0]
            columns.append(typed[1])
            if typed[0].is_in_code_page:
                samples.update(at for at, each in enumerate(tokens) if not each.text.isascii())
    try:
        template = read(pattern)
    except TsqlError:
        return None
    if not declared or not set(declared) <= set(map(variable_name, _whole_values(template, declared))):
        return None
    variables.update(declared)
    statements, rows = _ReadOnDemand(run, read), list(zip(*columns, strict=True))
    checked = tuple(statements[at] for at in sorted(samples))
    return st.Series(statements, template, tuple(declared), rows, checked, line=pattern[0].line)


def _shape(tokens: Sequence[Token]) -> list[object]:
    return [None if _is_constant(each) else each[:2] for each in tokens]


def _is_constant(token: Token) -> bool:
    return token.kind in _CONSTANTS or token.word == "NULL"


def _typed_values(tokens: Sequence[Token]) -> tuple[SqlType, list[object]] | None:
    """Return one type for the constants, and their values, unless their types differ in more than size."""
    given = [each for each in tokens if each.word != "NULL"]
    kinds, texts = {each.kind for each in given}, [each.text for each in given]
    convert: Callable[[str], object]
    if kinds in ({TokenKind.STRING}, {TokenKind.UNICODE}):
        base = types.VARCHAR if TokenKind.STRING in kinds else types.NVARCHAR
        type_, convert = types.varying(base, None), str
    elif kinds != {TokenKind.NUMBER}:
        return None
    elif all(each.isdecimal() and len(each) < 10 for each in texts):
        type_, convert = types.INT, int
    else:
        scales = {len(each) - each.find(".") - 1 if "." in each else None for each in texts}
        are_short = all(each.replace(".", "").isdecimal() and len(each) <= _MOST_DIGITS for each in texts)
        if (scale := scales.pop()) is None or scales or not are_short:
            return None
        type_, convert = types.decimal(_MOST_DIGITS, scale), Decimal
    return type_, [None if each.word == "NULL" else convert(each.text) for each in tokens]


def _whole_values(template: st.Statement, declared: Mapping[str, SqlType]) -> Iterator[exp.Expr]:
    """Yield what is stored, passed or compared with a column as it is. Elsewhere a constant's size counts."""
    for statement in st.walk([template]):
        values: list[exp.Expr | None] = []
        tested = None
        match statement:
            case st.Insert():
                values = [value for row in statement.rows for value in row]
            case st.Update():
                values, tested = [value for _, value in statement.assignments], statement.source
            case st.Delete():
                tested = statement.source
            case st.If():
                tested = statement.condition
            case st.Call():
                values = [each.value for each in statement.arguments]
        for each in tested.find_all(exp.EQ) if tested else ():
            # Text that meets a decimal takes its precision.
            type_ = declared.get(variable_name(each.expression) or "")
            if isinstance(each.this, exp.Column) and type_ and type_.family is not Family.DECIMAL:
                values.append(each.expression)
        yield from filter(None, values)


class _ReadOnDemand(Sequence[st.Statement]):
    def __init__(self, run: Sequence[list[Token]], read: Read) -> None:
        self._run, self._read, self._statements = run, read, dict[int, st.Statement]()

    def __len__(self) -> int:
        return len(self._run)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        if index not in self._statements:
            self._statements[index] = self._read(self._run[index])
        return self._statements[index]
