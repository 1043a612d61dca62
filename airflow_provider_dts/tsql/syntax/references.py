"""The tables and procedures that SQL names, read from its tokens.

The parser takes only what can be translated. This also serves SQL for SQL Server itself, and native SQL.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.sqltext.batches import split_batches
from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.tsql.syntax.tokens import (
    STATEMENT_WORDS,
    Token,
    TokenCursor,
    TokenKind,
    tokenize,
    words,
)

Access = Literal["read", "write", "truncate", "alter", "create", "drop", "call"]

_ENDS_FROM = words("WHERE GROUP HAVING ORDER UNION EXCEPT INTERSECT OPTION FOR COMPUTE ;") | STATEMENT_WORDS
_ROUTINES = ("PROC", "PROCEDURE", "FUNCTION", "TRIGGER")
_HINTS = words("NOLOCK HOLDLOCK TABLOCK TABLOCKX UPDLOCK ROWLOCK PAGLOCK READUNCOMMITTED READPAST INDEX")
_SYSTEM_SCHEMAS = ("sys", "information_schema", "pg_catalog")
_SYSTEM_TABLES = words("""
    sysobjects syscolumns sysindexes sysindexkeys syscomments sysconstraints sysdepends sysusers systypes
    sysforeignkeys sysreferences sysfiles sysdatabases sysprocesses syslogins sysservers sysmessages dual""")


class Reference(NamedTuple):
    name: TableName
    access: Access
    line: int
    is_routine: bool = False
    is_conditional: bool = False
    """An IF, WHILE or GOTO comes before it in its batch."""
    linked_server: str | None = None

    @property
    def is_temporary(self) -> bool:
        return self.name.name.startswith("#")


@lru_cache(maxsize=1024)
def references(sql: str, first_line: int = 1) -> tuple[Reference, ...]:
    """Return what running the SQL uses, in order, but for system tables and the bodies of new routines."""
    try:
        batches = dict.fromkeys(split_batches(sql))
        readers = [_Reader(TokenCursor(tokenize(text, first_line + line - 1))) for text, line in batches]
    except DtsError:
        return ()
    return tuple(each for reader in readers for each in reader.read() if not _is_system(each.name))


def linked_references(tokens: list[Token]) -> list[Reference]:
    """Return the uses of linked servers, also in a new routine's body or in a piece of a statement."""
    return [each for each in _Reader(TokenCursor(tokens), reads_all=True).read() if each.linked_server]


def _is_system(name: TableName) -> bool:
    table = name.name.lower()
    is_in_system_schema = (name.schema or "").lower() in _SYSTEM_SCHEMAS
    return is_in_system_schema or table in _SYSTEM_TABLES or table.startswith(("pg_", "sqlite_", "duckdb_"))


@dataclass
class _Level:
    """What is known within one pair of parentheses."""

    verb: str = ""
    in_from: bool = False


class _Reader:
    def __init__(self, cursor: TokenCursor, *, reads_all: bool = False) -> None:
        self._cursor, self._reads_all = cursor, reads_all
        self._found: list[Reference] = []
        self._levels = [_Level("SELECT" if reads_all else "")]
        self._is_conditional = False
        self._defined: set[str] = set()
        """The names of WITH clauses."""
        self._target: int | None = None
        """Where the table of this UPDATE or DELETE is among those found. It may prove to be an alias."""

    def read(self) -> list[Reference]:
        cursor = self._cursor
        first, second = cursor.peek(), cursor.peek(1)
        if first.is_name and first.word != "CALL" and second.word != ":" and not second.is_name:
            self._name("call", is_routine=True)  # A batch may start with a procedure's bare name.
        while (token := cursor.peek()).kind is not TokenKind.END:
            before = cursor.peek(-1).word if cursor.position else ";"
            cursor.take()
            if token.word in _ENDS_FROM:
                self._levels[-1].in_from = False
            if token.word in STATEMENT_WORDS or (token.word, before) == ("CALL", ";"):
                self._statement(token.word, before)
            else:
                self._clause(token.word, before)
        return self._found

    def _statement(self, verb: str, before: str) -> None:
        cursor, level = self._cursor, self._levels[-1]
        if before in ("ON", "FOR", "DO", "THEN", "GRANT", "REVOKE", "DENY", ",") or cursor.at("JOIN"):
            return  # As in ON DELETE CASCADE, FOR UPDATE and MERGE JOIN.
        if len(self._levels) == 1 and verb != "SET":
            self._target = None
        level.verb = level.verb if (level.verb, verb) == ("UPDATE", "SET") else verb
        match verb:
            case "IF" | "WHILE" | "GOTO":
                self._is_conditional = True
            case "INSERT" | "MERGE" | "UPDATE" | "DELETE" if not cursor.at("STATISTICS"):
                cursor.accept("INTO", "FROM")
                if not cursor.at("TOP") and self._name("write") and verb in ("UPDATE", "DELETE"):
                    self._target = len(self._found) - 1
            case "TRUNCATE":
                cursor.accept("TABLE")
                self._name("truncate")
            case "EXEC" | "EXECUTE" | "CALL":
                if cursor.peek().kind is TokenKind.VARIABLE and cursor.peek(1).word == "=":
                    cursor.position += 2
                self._name("call", is_routine=True)
            case "CREATE" | "ALTER" | "DROP":
                self._definition(verb)

    def _definition(self, verb: str) -> None:
        cursor = self._cursor
        cursor.accept("OR REPLACE", "OR ALTER")
        is_temporary = cursor.accept("TEMP", "TEMPORARY")
        if not (kind := cursor.accept("TABLE", "VIEW", *_ROUTINES)):
            return
        was_conditional = self._is_conditional
        self._is_conditional |= bool(cursor.accept("IF EXISTS", "IF NOT EXISTS"))
        access: Access = "create" if verb == "CREATE" else "drop" if verb == "DROP" else "alter"
        if is_temporary:
            self._defined.add(cursor.peek().text.lower())
        while self._name(access, is_routine=kind in _ROUTINES) and verb == "DROP" and cursor.accept(","):
            pass
        self._is_conditional = was_conditional
        if kind in _ROUTINES and verb != "DROP" and not self._reads_all:
            cursor.position = len(cursor.tokens) - 1

    def _clause(self, word: str, before: str) -> None:
        cursor, level = self._cursor, self._levels[-1]
        if word == "(":
            self._levels.append(_Level())
        elif word == ")" and len(self._levels) > 1:
            self._levels.pop()
        elif word == "INTO" and level.verb == "SELECT":
            self._name("create")
        elif word == "FROM" and level.verb in ("SELECT", "UPDATE", "DELETE") and before != "DISTINCT":
            level.in_from = True
            self._source()
        elif word == "JOIN" or (word == "," and level.in_from) or (word, level.verb) == ("USING", "MERGE"):
            self._source()
        elif word in ("WITH", "RECURSIVE", ",") and cursor.peek().is_name and self._is_with_clause():
            self._defined.add(cursor.peek().text.lower())

    def _is_with_clause(self) -> bool:
        cursor, ahead = self._cursor, 1
        if cursor.peek(1).word == "(":  # Its columns.
            ahead = 2
            while cursor.peek(ahead).is_name or cursor.peek(ahead).word == ",":
                ahead += 1
            ahead += 1
        return (cursor.peek(ahead).word, cursor.peek(ahead + 1).word) == ("AS", "(")

    def _source(self) -> None:
        cursor = self._cursor
        while cursor.accept("("):  # Round a join, unless a SELECT follows.
            self._levels.append(_Level(in_from=True))
        if not self._name("read"):
            return
        if cursor.at("(") and cursor.peek(1).word not in _HINTS:
            self._found.pop()  # A function.
            return
        cursor.accept("AS")
        if self._target is not None and cursor.peek().is_name:
            target = self._found[self._target]
            if not target.name.schema and target.name.name.lower() == cursor.peek().text.lower():
                self._found[self._target] = self._found[-1]._replace(access="write", line=target.line)

    def _name(self, access: Access, *, is_routine: bool = False) -> bool:
        """Take a name and note it, and say whether there was one."""
        cursor = self._cursor
        if not (first := cursor.peek()).is_name:
            return False
        parts = [cursor.take().text]
        while cursor.accept("."):
            parts.append(cursor.take().text if cursor.peek().is_name else "")
        if not parts[-1] or (len(parts) == 1 and first.text.lower() in self._defined):
            return False
        server, database, schema, name = ["", "", "", *parts][-4:]
        table = TableName(database or None, schema or None, name)
        self._found.append(
            Reference(table, access, first.line, is_routine, self._is_conditional, server or None)
        )
        return True
