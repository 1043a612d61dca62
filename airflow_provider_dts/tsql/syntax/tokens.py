"""Cuts a batch into tokens, and steps through them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from airflow_provider_dts.sqltext.names import TableName, unquote_name
from airflow_provider_dts.sqltext.scan import count_line_ends, scan
from airflow_provider_dts.tsql.problems import InvalidSqlError, UntranslatableError, refusal

MAX_BATCH_LENGTH = 5_000_000

T = TypeVar("T")


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


LABEL = "LABEL:"
"""The parser puts this word, which no batch can hold, before a label's name."""
# These are reserved, which is why T-SQL needs no semicolons.
STATEMENT_WORDS = words(f"""
    ALTER BACKUP BEGIN BREAK BULK CHECKPOINT CLOSE COMMIT CONTINUE CREATE DBCC DEALLOCATE DECLARE DELETE
    DENY DROP DUMP EXEC EXECUTE FETCH GOTO GRANT IF INSERT KILL MERGE OPEN PRINT RAISERROR READTEXT
    RECONFIGURE RESTORE RETURN REVOKE ROLLBACK SAVE SELECT SET SETUSER SHUTDOWN TRUNCATE UPDATE UPDATETEXT
    USE WAITFOR WHILE WRITETEXT {LABEL}""")
RESERVED_WORDS = STATEMENT_WORDS | words("""
    ADD ALL AND ANY AS ASC BETWEEN BROWSE BY CASE CHECK CLUSTERED COLLATE COLUMN COMPUTE CONSTRAINT CROSS
    CURRENT CURRENT_TIMESTAMP CURRENT_USER DATABASE DEFAULT DESC DISTINCT ELSE END ESCAPE EXCEPT EXISTS FOR
    FOREIGN FROM FULL GROUP HAVING HOLDLOCK IDENTITY IDENTITYCOL IN INDEX INNER INTERSECT INTO IS JOIN KEY
    LEFT LIKE NONCLUSTERED NOT NULL OF ON OPTION OR ORDER OUTER OVER PERCENT PIVOT PRIMARY REFERENCES RIGHT
    ROWGUIDCOL SESSION_USER SOME SYSTEM_USER TABLE TABLESAMPLE THEN TO TOP TRAN TRANSACTION UNION UNIQUE
    UNPIVOT USER VALUES VIEW WHEN WHERE WITH""")


class TokenKind(Enum):
    WORD = auto()
    KEYWORD = auto()
    QUOTED = auto()
    STRING = auto()
    UNICODE = auto()
    BINARY = auto()
    NUMBER = auto()
    VARIABLE = auto()
    MARKER = auto()
    """A `?`. Its text is its position among the batch's markers."""
    SYMBOL = auto()
    END = auto()


_UNQUOTED = (TokenKind.SYMBOL, TokenKind.KEYWORD, TokenKind.WORD, TokenKind.NUMBER)
_KINDS = {kind.name: kind for kind in TokenKind}
_CODE = re.compile(
    r"""(?P<BINARY> 0[xX][0-9a-fA-F]* )
      | (?P<NUMBER> \$?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? )
      | (?P<VARIABLE> @[\w@$#]+ )
      | (?P<WORD> [\w#][\w@$#]* )
      | (?P<MARKER> \? )
      | (?P<SYMBOL> <[ ]*> | [<>!][ ]*= | \*= | ![<>] | =\* | \S )""",
    re.VERBOSE,
)
_LINE_END = re.compile(r"[\r\n]")
_CONTINUATION = re.compile(r"\\\r?\n")
"""In a string, a backslash before a line end joins the two lines."""


class Token(NamedTuple):
    kind: TokenKind
    text: str
    line: int
    written: str = ""
    """As it stands in the batch, with the blanks and comments before it."""

    @property
    def word(self) -> str:
        """Return what to compare with the grammar's words and symbols, which is nothing if it is quoted."""
        return self.text.upper() if self.kind in _UNQUOTED else ""

    @property
    def is_name(self) -> bool:
        return self.kind in (TokenKind.WORD, TokenKind.QUOTED)


def tokenize(text: str, first_line: int) -> list[Token]:
    if len(text) > MAX_BATCH_LENGTH:
        raise refusal(f"A batch of more than {MAX_BATCH_LENGTH:,} characters", first_line)
    if "\0" in text:
        raise refusal("A NUL character", first_line + count_line_ends(text, 0, text.index("\0")))
    tokens: list[Token] = []
    line, counted, copied, markers = first_line, 0, 0, 0
    line_end = -1
    symbol, word, keyword = TokenKind.SYMBOL, TokenKind.WORD, TokenKind.KEYWORD  # An enum is slow to read.
    for kind, value, start, end in _lex(text):
        if start > line_end:  # Most tokens share a line with the one before.
            line, line_end = line + count_line_ends(text, counted, start), _line_end(text, start)
        written, counted, copied = text[copied:end], start, end
        if kind is symbol:
            value = value.replace(" ", "")
        elif kind is word:
            kind = keyword if value.upper() in RESERVED_WORDS else word
        elif kind is TokenKind.END:
            raise InvalidSqlError(f"This {value} is never closed.", line)
        elif kind is TokenKind.MARKER:
            value, markers = str(markers), markers + 1
        elif kind is TokenKind.UNICODE:
            written = tokens.pop().written + written  # The N.
        tokens.append(Token(kind, value, line, written))
    return [*tokens, Token(TokenKind.END, "", line, text[copied:])]


def _line_end(text: str, start: int) -> int:
    found = _LINE_END.search(text, start)
    return found.start() if found else len(text)


def _lex(text: str) -> Iterator[tuple[TokenKind, str, int, int]]:
    prefix_end = None
    for span in scan(text):
        if not span.closed:
            yield TokenKind.END, span.kind, span.start, span.end
        elif span.kind == "code":
            for match in _CODE.finditer(text, span.start, span.end):
                prefix_end = match.end() if (value := match.group()) == "N" else None
                yield _KINDS[str(match.lastgroup)], value, match.start(), match.end()
        elif span.kind == "name":
            yield TokenKind.QUOTED, unquote_name(text[span.start : span.end]), span.start, span.end
        elif span.kind == "string":
            kind = TokenKind.UNICODE if prefix_end == span.start else TokenKind.STRING
            content = _CONTINUATION.sub("", text[span.start + 1 : span.end - 1]).replace("''", "'")
            yield kind, content, span.start, span.end


class TokenCursor:
    """A position in a list of tokens. A phrase is words and symbols with spaces between them."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.position = 0
        self.statement_line = 0

    def peek(self, ahead: int = 0) -> Token:
        try:
            return self.tokens[self.position + ahead]
        except IndexError:
            return self.tokens[-1]

    def take(self) -> Token:
        token = self.peek()
        if token.kind is TokenKind.END:
            raise self.unexpected()
        self.position += 1
        return token

    def at(self, *phrases: str) -> str | None:
        first = self.peek().word
        for phrase in phrases:
            if phrase == first or (
                phrase.startswith(first)
                and all(self.peek(ahead).word == word for ahead, word in enumerate(phrase.split()))
            ):
                return phrase
        return None

    def accept(self, *phrases: str) -> str | None:
        if phrase := self.at(*phrases):
            self.position += len(phrase.split())
        return phrase

    def expect(self, *phrases: str) -> str:
        if phrase := self.accept(*phrases):
            return phrase
        raise self.unexpected()

    def name(self) -> str:
        if not self.peek().is_name:
            raise self.unexpected()
        return self.take().text

    def table_name(self) -> TableName:
        parts = [self.name()]
        while self.accept("."):
            parts.append("" if self.at(".") else self.name())
        if len(parts) > 3:
            raise refusal(f"The linked server {parts[0]}", self.peek(-1).line)
        database, schema, name = ["", "", *parts][-3:]
        return TableName(database or None, schema or None, name)

    def integer(self) -> int:
        sign = -1 if self.accept("-") else 1
        token = self.peek()
        if token.kind is not TokenKind.NUMBER or not token.text.isdecimal() or len(token.text) > 38:
            raise self.unexpected()
        return sign * int(self.take().text)

    def separated(self, item: Callable[[], T]) -> tuple[T, ...]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return tuple(items)

    def parenthesized(self, item: Callable[[], T]) -> tuple[T, ...]:
        self.expect("(")
        items = self.separated(item)
        self.expect(")")
        return items

    def unexpected(self) -> UntranslatableError:
        token = self.peek()
        if token.kind is TokenKind.END:
            return refusal("An unfinished statement", token.line)
        if token.kind is TokenKind.VARIABLE:
            return refusal(f"The variable {token.text} in this place", token.line)
        following = self.peek(1).word if token.kind is TokenKind.KEYWORD else ""
        shown = "?" if token.kind is TokenKind.MARKER else f"{token.text[:40]} {following}".strip()
        return refusal(f"The syntax at {shown!r}", token.line)
