"""Reads cursors. Ours take their rows when they open, so they must not be meant to see later changes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from sqlglot import exp

from airflow_provider_dts.tsql.problems import UntranslatableError, refusal
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.fragments import read_query
from airflow_provider_dts.tsql.syntax.tokens import TokenCursor, TokenKind

_OPTIONS = (
    "LOCAL",
    "GLOBAL",
    "FORWARD_ONLY",
    "SCROLL",
    "STATIC",
    "KEYSET",
    "DYNAMIC",
    "FAST_FORWARD",
    "READ_ONLY",
)
CHANGES = st.Insert | st.InsertResults | st.Update | st.Delete | st.Definition


def read_cursor(cursor: TokenCursor) -> st.DeclareCursor:
    name, is_static = cursor.name().lower(), bool(cursor.accept("INSENSITIVE"))
    cursor.accept("SCROLL")
    cursor.expect("CURSOR")
    while option := cursor.accept(*_OPTIONS):
        is_static = is_static or option == "STATIC"
    cursor.expect("FOR")
    query = read_query(cursor, stop=("FOR",))
    if cursor.at("FOR") and not cursor.accept("FOR READ ONLY"):
        raise refusal("A cursor FOR UPDATE")
    # SQL Server makes these static unasked.
    is_merged = bool(query.args.get("distinct") or query.args.get("group"))
    return st.DeclareCursor(name, query, is_static or is_merged)


def read_cursor_command(cursor: TokenCursor, action: str) -> st.CursorCommand:
    if action == "FETCH":
        if way := cursor.at("PRIOR", "FIRST", "LAST", "ABSOLUTE", "RELATIVE"):
            raise refusal(f"FETCH {way}")
        cursor.accept("NEXT FROM", "FROM")
    name = cursor.name().lower()
    if action != "FETCH":
        return st.CursorCommand(action, name)
    if not cursor.accept("INTO"):
        raise refusal("FETCH without INTO")

    def read_variable() -> str:
        if cursor.peek().kind is not TokenKind.VARIABLE:
            raise cursor.unexpected()
        return cursor.take().text.lower()

    return st.CursorCommand(action, name, cursor.separated(read_variable))


def check_cursors(statements: Sequence[st.Statement]) -> None:
    everything = list(st.walk(statements, sampling=True))
    declared = [each for each in everything if isinstance(each, st.DeclareCursor)]
    for each in everything:
        if isinstance(each, st.CursorCommand) and all(each.name != other.name for other in declared):
            raise refusal(f"The cursor {each.name}, which is not declared in this batch,", each.line)
    check_sensitive(statements, lambda call: ())


def check_sensitive(
    statements: Sequence[st.Statement], runs: Callable[[st.Call], Iterable[st.Statement]]
) -> None:
    """Refuse a cursor that may be meant to see a change. `runs` gives what a call is known to carry out."""
    for each in (each for each in st.walk(statements, sampling=True) if isinstance(each, st.DeclareCursor)):
        for change in changes_while_open(each, statements):
            parts = runs(change) if isinstance(change, st.Call) else [change]
            if any(isinstance(part, CHANGES) and may_reach(part, each.query) for part in parts):
                raise sensitive(each, change)


def changes_while_open(
    declared: st.DeclareCursor, statements: Sequence[st.Statement]
) -> Iterator[st.Statement]:
    """Yield the changes that may run between a cursor's OPEN and a FETCH, unless it is static."""
    everything = [] if declared.is_static else list(st.walk(statements))
    if not any(isinstance(each, st.Label) for each in everything):
        uses = [at for at, each in enumerate(everything) if _uses(each, declared.name)]
        everything = [
            part
            for each in everything[min(uses, default=0) : max(uses, default=0)]
            for part in st.walk([each])
        ]
    return (each for each in everything if isinstance(each, CHANGES | st.Call | st.Dynamic))


def sensitive(declared: st.DeclareCursor, change: st.Statement) -> UntranslatableError:
    return refusal(
        f"The cursor {declared.name}, which is not STATIC and may see what line {change.line} changes,",
        declared.line,
    )


def _uses(statement: st.Statement, name: str) -> bool:
    return isinstance(statement, st.CursorCommand) and statement.name == name


def may_reach(change: st.Statement, query: exp.Expr) -> bool:
    """Say whether a change may alter what a query gives, as far as the tables that both name can tell."""
    tables = list(query.find_all(exp.Table))
    if isinstance(change, st.CreateTable | st.SelectInto | st.Drop) and any(
        each.name.lower().startswith("sys") or each.db.lower() in ("sys", "information_schema")
        for each in tables
    ):
        return True
    if isinstance(change, st.CreateTable | st.SelectInto):
        return False
    if not isinstance(change, st.Insert | st.InsertResults | st.Update | st.Delete | st.Truncate | st.Drop):
        return True
    targets = {(change.name if isinstance(change, st.Drop) else change.table).name.lower()}
    if isinstance(change, st.Update | st.Delete):
        targets |= {
            each.name.lower() for each in change.source.find_all(exp.Table) if each.alias.lower() in targets
        }
    if targets.isdisjoint(table.name.lower() for table in tables):
        return False
    if not isinstance(change, st.Update) or query.is_star:
        return True
    read = {column.name.lower() for column in query.find_all(exp.Column)}
    return any(name.lower() in read for name, _ in change.assignments)
