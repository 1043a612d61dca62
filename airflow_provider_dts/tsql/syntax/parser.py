"""Reads a batch into statements."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace

from sqlglot import exp

from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.tsql.legacy import modernize_tokens
from airflow_provider_dts.tsql.problems import InvalidSqlError, UntranslatableError, at_line, refusal
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.administration import read_grant
from airflow_provider_dts.tsql.syntax.common_tables import read_with
from airflow_provider_dts.tsql.syntax.cursors import check_cursors, read_cursor, read_cursor_command
from airflow_provider_dts.tsql.syntax.definitions import (
    read_alter,
    read_create,
    read_drop,
    read_table,
    read_type,
    select_into,
)
from airflow_provider_dts.tsql.syntax.fragments import (
    MAX_NESTING,
    read_expression,
    read_query,
    read_source,
    table_name,
    variable_name,
)
from airflow_provider_dts.tsql.syntax.hints import skip_table_hints
from airflow_provider_dts.tsql.syntax.marking import marked, with_quoted_text
from airflow_provider_dts.tsql.syntax.procedures import (
    read_call,
    read_dbcc,
    read_routine_drop,
    read_routine_start,
)
from airflow_provider_dts.tsql.syntax.raising import read_raise, read_throw
from airflow_provider_dts.tsql.syntax.series import LEAST_SERIES, alike_ahead, read_series
from airflow_provider_dts.tsql.syntax.settings import read_setting, read_wait
from airflow_provider_dts.tsql.syntax.tokens import (
    STATEMENT_WORDS,
    Token,
    TokenCursor,
    TokenKind,
    tokenize,
)
from airflow_provider_dts.tsql.types import SqlType

_NOTHING = st.Block(())


def parse(
    text: str,
    first_line: int = 1,
    variables: Mapping[str, SqlType] | None = None,
    *,
    quotes_names: bool = True,
) -> st.ParsedBatch:
    tokens = tokenize(text, first_line)
    if created := read_routine_start(TokenCursor(tokens), text):
        return st.ParsedBatch((replace(created, first_line=first_line),), {}, 0, ())
    parser = BatchParser(text, with_quoted_text(tokens, quotes_names, follows_set=True))
    parser.variables.update(variables or {})
    return replace(parser.read_program(may_omit_exec=True), first_line=first_line)


def _check_jumps(statements: Sequence[st.Statement], reachable: set[str]) -> None:
    if labels := {each.name for each in statements if isinstance(each, st.Label)}:
        reachable = reachable | labels
    for statement in statements:
        if isinstance(statement, st.Jump) and statement.word not in reachable:
            raise refusal(f"GOTO {statement.word}, a label in another block or in none,", statement.line)
        _check_jumps(st.children(statement, sampling=True), reachable)


class BatchParser:
    def __init__(self, text: str, tokens: list[Token]) -> None:
        tokens, self._rewrites = modernize_tokens(text, tokens, has_log=False)
        for finding in self._rewrites:
            if finding.severity != "note":
                raise UntranslatableError(finding.message, finding.line)
        self.cursor = TokenCursor(marked(tokens))
        self.variables: dict[str, SqlType] = {}
        self._tables: list[st.Statement] = []
        """These make the table variables, which exist from the batch's start."""
        self._enclosing: list[str] = []
        self._transaction_names: list[str | None] = []
        self._finds_series = True
        """Off inside a series, whose variables another's would clash with."""

    def read_program(self, *, may_omit_exec: bool = False) -> st.ParsedBatch:
        """Read the rest of the batch."""
        cursor = self.cursor
        if may_omit_exec and cursor.peek().is_name and not cursor.at("THROW"):
            cursor.tokens.insert(0, Token(TokenKind.KEYWORD, "EXEC", cursor.peek().line))
        statements = self.read_statements()
        if cursor.peek().kind is not TokenKind.END:
            raise cursor.unexpected()
        _check_jumps(statements, {"BREAK", "CONTINUE", "RETURN"})
        check_cursors(statements)
        markers = sum(token.kind is TokenKind.MARKER for token in cursor.tokens)
        return st.ParsedBatch((*self._tables, *statements), self.variables, markers, self._rewrites)

    def declare(self, variable: Token, type_: SqlType) -> None:
        if variable.text.lower() in self.variables:
            raise InvalidSqlError(f"The variable {variable.text} is declared twice.")
        self.variables[variable.text.lower()] = type_

    def read_statements(self) -> tuple[st.Statement, ...]:
        cursor, statements, singly_until = self.cursor, [], 0
        while cursor.peek().kind is not TokenKind.END and not cursor.at("END"):
            if cursor.accept(";"):
                continue
            start, statement = cursor.position, self._read_statement()
            if self._finds_series and start >= singly_until:
                run = alike_ahead(cursor.tokens, start, cursor.position)
                singly_until = start + sum(map(len, run))
                if len(run) >= LEAST_SERIES and (series := read_series(run, self._reader(), self.variables)):
                    statement, cursor.position = series, singly_until
            statements.append(statement)
        return tuple(statements)

    def _reader(self) -> Callable[[list[Token]], st.Statement]:
        """Return a function that reads a statement's tokens, at any later time, as they are read here."""
        enclosing = tuple(self._enclosing)

        def read(tokens: list[Token]) -> st.Statement:
            parser = copy(self)
            parser.cursor = TokenCursor([*tokens, Token(TokenKind.END, "", tokens[-1].line)])
            parser._enclosing, parser._finds_series = list(enclosing), False
            return parser._read_statement()

        return read

    def _read_statement(self) -> st.Statement:
        token = self.cursor.peek()
        if self.cursor.at("( WITH") and self.cursor.accept("("):  # As an inline function may return.
            select = self._read_statement()
            self.cursor.expect(")")
            return select
        if token.word == "WITH":
            with at_line(token.line):
                return read_with(self.cursor, read_query, self._read_statement)
        is_query = token.word == "SELECT" or self.cursor.at("( SELECT")
        if not is_query and token.word != "THROW" and token.word not in STATEMENT_WORDS:
            raise self.cursor.unexpected()
        if len(self._enclosing) > 4 * MAX_NESTING:
            raise refusal(f"Nesting statements more than {4 * MAX_NESTING} deep", token.line)
        self._enclosing.append(token.word)
        self.cursor.statement_line = token.line
        with at_line(token.line):
            statement = self._read_select() if is_query else self._read_rest(self.cursor.take().word)
        self._enclosing.pop()
        self.cursor.accept(";")
        return replace(statement, line=token.line)

    def _read_rest(self, word: str) -> st.Statement:
        cursor = self.cursor
        match word:
            case "CREATE" | "ALTER" if kind := cursor.at("PROC", "PROCEDURE", "FUNCTION"):
                raise InvalidSqlError(
                    f"{word} {kind} must be the first statement of its batch. Put GO before it."
                )
            case "DROP" if cursor.at("PROC", "PROCEDURE", "FUNCTION", "TRIGGER"):
                return read_routine_drop(cursor)
            case "CREATE":
                return read_create(cursor)
            case "ALTER":
                return read_alter(cursor)
            case "DROP":
                return read_drop(cursor)
            case "INSERT":
                return self._read_insert()
            case "UPDATE" if cursor.accept("STATISTICS"):
                return self._read_statistics()
            case "UPDATE":
                table = self._read_target()
                cursor.expect("SET")
                return st.Update(table, cursor.separated(self._read_assignment), read_source(cursor))
            case "DELETE":
                cursor.accept("FROM")
                return st.Delete(self._read_target(), read_source(cursor))
            case "TRUNCATE":
                cursor.expect("TABLE")
                return st.Truncate(cursor.table_name())
            case "BEGIN" if cursor.accept("TRY"):
                return st.Try(self._read_block("END TRY BEGIN CATCH"), self._read_handler())
            case "BEGIN" if not cursor.at("TRAN", "TRANSACTION"):
                if cursor.at("DISTRIBUTED"):
                    raise refusal("BEGIN DISTRIBUTED")
                return self._read_block("END")
            case "BEGIN" | "COMMIT" | "ROLLBACK":
                return self._read_transaction(word)
            case "IF":
                condition, then = read_expression(cursor), self._read_statement()
                return st.If(condition, then, self._read_statement() if cursor.accept("ELSE") else _NOTHING)
            case "WHILE":
                return st.While(read_expression(cursor), self._read_statement())
            case "RETURN":
                return self._read_return()
            case "BREAK" | "CONTINUE":
                if "WHILE" not in self._enclosing:
                    raise InvalidSqlError(f"{word} must be inside a WHILE.")
                return st.Jump(word)
            case "GOTO":
                return st.Jump(cursor.name().lower())
            case "LABEL:":
                return st.Label(cursor.name().lower())
            case "DECLARE" if cursor.peek().kind is TokenKind.WORD:
                return read_cursor(cursor)
            case "OPEN" | "FETCH" | "CLOSE" | "DEALLOCATE":
                return read_cursor_command(cursor, word)
            case "DECLARE":
                return st.Block(cursor.separated(self.read_declaration))
            case "SET":
                return self._read_set()
            case "PRINT":
                return st.Print(read_expression(cursor))
            case "RAISERROR":
                return read_raise(cursor)
            case "THROW":
                if not (throw := read_throw(cursor)).parts and "CATCH" not in self._enclosing:
                    raise InvalidSqlError("THROW without a number must be inside a CATCH.")
                return throw
            case "EXEC" | "EXECUTE":
                return read_call(cursor)
            case "GRANT":
                return read_grant(cursor)
            case "KILL":
                return st.Kill(cursor.integer())
            case "USE":
                return st.DatabaseCommand("USE", cursor.name())
            case "WAITFOR":
                return read_wait(cursor)
            case "CHECKPOINT":
                return st.NoEffect(word)
            case "DBCC":
                return read_dbcc(cursor)
        raise refusal(f"{word} {cursor.peek().word}" if word in ("BULK", "SAVE") else word)

    def _read_block(self, ending: str) -> st.Block:
        statements = self.read_statements()
        self.cursor.expect(ending)
        return st.Block(statements)

    def _read_handler(self) -> st.Block:
        self._enclosing.append("CATCH")
        handler = self._read_block("END CATCH")
        self._enclosing.pop()
        return handler

    def _read_return(self) -> st.Statement:
        cursor, line = self.cursor, self.cursor.statement_line
        if cursor.peek().kind is TokenKind.END or cursor.at(";", "END", "ELSE", *STATEMENT_WORDS):
            return st.Jump("RETURN")
        if st.RETURNED not in self.variables:
            raise InvalidSqlError("RETURN can have a value only in a procedure or a scalar function.")
        return st.Block((replace(self._read_new_value(st.RETURNED), line=line), st.Jump("RETURN", line=line)))

    def _read_select(self) -> st.Statement:
        query = first = read_query(self.cursor)
        while isinstance(first, exp.SetOperation):
            first = first.this
        if into := first.args.get("into"):
            return select_into(table_name(into.pop().this), query)
        items = first.expressions
        names = [variable_name(item.this) if isinstance(item, exp.EQ) else None for item in items]
        if not any(names):
            return st.Select(query)
        if not all(names) or first is not query:
            raise InvalidSqlError("A SELECT cannot both set variables and return rows.")
        query.set("expressions", [item.expression for item in items])
        return st.Assign(tuple(filter(None, names)), query)

    def _read_statistics(self) -> st.NoEffect:
        cursor = self.cursor
        table = cursor.table_name()
        if cursor.at("(") or cursor.peek().is_name:
            cursor.parenthesized(cursor.name) if cursor.at("(") else cursor.name()
        while cursor.accept("WITH", ","):
            if cursor.take().word == "SAMPLE":
                cursor.integer()
                cursor.expect("PERCENT", "ROWS")
        return st.NoEffect(f"UPDATE STATISTICS {table.name}")

    def _read_target(self) -> TableName:
        if self.cursor.at("TOP"):
            raise refusal("TOP in an INSERT, UPDATE or DELETE")
        table = self.cursor.table_name()
        skip_table_hints(self.cursor)
        return table

    def _read_insert(self) -> st.Statement:
        cursor = self.cursor
        cursor.accept("INTO")
        table = self._read_target()
        columns = cursor.parenthesized(cursor.name) if cursor.at("(") and not cursor.at("( SELECT") else ()
        if not columns and cursor.accept("DEFAULT VALUES"):
            return st.Insert(table, columns)
        if cursor.accept("VALUES"):
            return st.Insert(table, columns, cursor.separated(lambda: cursor.parenthesized(self._read_value)))
        if cursor.at("EXEC", "EXECUTE"):
            return st.InsertResults(table, columns, self._read_statement())
        if not cursor.at("SELECT", "("):
            raise cursor.unexpected()
        return st.Insert(table, columns, query=read_query(cursor))

    def _read_value(self) -> exp.Expr | None:
        return None if self.cursor.accept("DEFAULT") else read_expression(self.cursor)

    def _read_assignment(self) -> tuple[str, exp.Expr | None]:
        column = self.cursor.table_name().name
        self.cursor.expect("=")
        return column, self._read_value()

    def _read_transaction(self, action: str) -> st.Transaction:
        cursor = self.cursor
        may_be_named = cursor.accept("TRANSACTION", "TRAN", "WORK") in ("TRANSACTION", "TRAN")
        name = cursor.name() if may_be_named and cursor.peek().is_name else None
        if action == "BEGIN":
            self._transaction_names.append(name)
        elif action == "ROLLBACK" and name and name not in self._transaction_names:
            raise refusal(f"Rolling back to the savepoint {name}")
        return st.Transaction(action)

    def read_declaration(self) -> st.Statement:
        cursor = self.cursor
        token = cursor.take()
        if cursor.accept("TABLE", "AS TABLE"):
            table = TableName(None, None, token.text)
            drop = st.Drop("TABLE", table, if_exists=True, line=token.line)
            self._tables += [drop, replace(read_table(cursor, table), line=token.line)]
            return _NOTHING
        if token.kind is not TokenKind.VARIABLE or cursor.at("CURSOR"):
            raise refusal("A cursor variable")
        cursor.accept("AS")
        self.declare(token, read_type(cursor))
        if not cursor.accept("="):
            return _NOTHING
        return replace(self._read_new_value(token.text.lower()), line=token.line)

    def _read_new_value(self, variable: str) -> st.Assign:
        return st.Assign((variable,), exp.Select(expressions=[read_expression(self.cursor)]))

    def _read_set(self) -> st.Statement:
        cursor = self.cursor
        token = cursor.take()
        if token.kind is TokenKind.VARIABLE:
            cursor.expect("=")
            return self._read_new_value(token.text.lower())
        if token.word == "ROWCOUNT":
            return st.SetRowCount(read_expression(cursor))
        if token.word == "IDENTITY_INSERT":
            return st.SetIdentityInsert(cursor.table_name(), cursor.expect("ON", "OFF") == "ON")
        return read_setting(cursor, token.word)
