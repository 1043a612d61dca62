"""The statements that can be translated. Queries and expressions within them are SQLGlot trees."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.tsql.legacy import Finding
from airflow_provider_dts.tsql.types import SqlType


@dataclass(frozen=True)
class Statement:
    line: int = field(default=0, kw_only=True)


@dataclass(frozen=True)
class Select(Statement):
    query: exp.Expr


@dataclass(frozen=True)
class Assign(Statement):
    """`SET @a = 1` or `SELECT @a = x, @b = y FROM ...`: the query has a column for each variable."""

    variables: tuple[str, ...]
    query: exp.Expr


@dataclass(frozen=True)
class Insert(Statement):
    table: TableName
    columns: tuple[str, ...]
    rows: tuple[tuple[exp.Expr | None, ...], ...] = ()
    """None stands for DEFAULT. DEFAULT VALUES has neither rows nor a query."""
    query: exp.Expr | None = None


@dataclass(frozen=True)
class Update(Statement):
    table: TableName
    assignments: tuple[tuple[str, exp.Expr | None], ...]
    source: exp.Expr
    """A `SELECT *` that holds the FROM and WHERE clauses."""


@dataclass(frozen=True)
class Delete(Statement):
    table: TableName
    source: exp.Expr


@dataclass(frozen=True)
class Definition(Statement):
    """A statement that changes the catalog."""


@dataclass(frozen=True)
class SelectInto(Definition):
    table: TableName
    query: exp.Expr
    counter: ColumnDefinition | None = None
    """The column of the IDENTITY function, which the query leaves out."""
    counts_first: bool = False


@dataclass(frozen=True)
class Truncate(Definition):
    table: TableName


@dataclass(frozen=True)
class ColumnDefinition:
    name: str
    type: SqlType
    nullable: bool = True
    identity: tuple[int, int] | None = None
    """The seed and the increment."""
    default: Default | None = None
    fills_nulls: bool = False
    """WITH VALUES."""
    is_row_version: bool = False
    keeps_microseconds: bool = False
    """SELECT INTO copies it from a timestamp column of the engine's own."""
    says_null: bool = False
    """NULL or NOT NULL is written, which overrides what a user's type says."""


@dataclass(frozen=True)
class Key:
    name: str | None
    columns: tuple[str, ...]
    primary: bool


@dataclass(frozen=True)
class ForeignKey:
    name: str | None
    columns: tuple[str, ...]
    parent: TableName
    parent_columns: tuple[str, ...]
    actions: tuple[str, ...]


@dataclass(frozen=True)
class Check:
    name: str | None
    condition: exp.Expr


@dataclass(frozen=True)
class Default:
    name: str | None
    column: str
    value: exp.Expr


Constraint = Key | ForeignKey | Check | Default


@dataclass(frozen=True)
class CreateTable(Definition):
    table: TableName
    columns: tuple[ColumnDefinition, ...]
    constraints: tuple[Constraint, ...]


@dataclass(frozen=True)
class AddToTable(Definition):
    table: TableName
    columns: tuple[ColumnDefinition, ...]
    constraints: tuple[Constraint, ...]
    validates: bool = True
    """The rows that are there must keep the new checks and foreign keys."""


@dataclass(frozen=True)
class SwitchConstraints(Definition):
    """CHECK CONSTRAINT or NOCHECK CONSTRAINT."""

    table: TableName
    names: tuple[str, ...]
    """Empty for ALL."""
    on: bool
    validates: bool


@dataclass(frozen=True)
class CreateSchema(Definition):
    name: str


@dataclass(frozen=True)
class CreateType(Definition):
    name: str
    type: SqlType
    nullable: bool


@dataclass(frozen=True)
class DropType(Definition):
    name: str


@dataclass(frozen=True)
class DropFromTable(Definition):
    table: TableName
    kind: str
    """COLUMN, CONSTRAINT or INDEX."""
    name: str


@dataclass(frozen=True)
class AlterColumn(Definition):
    table: TableName
    column: ColumnDefinition


@dataclass(frozen=True)
class Rename(Definition):
    table: TableName
    column: str | None
    new_name: str


@dataclass(frozen=True)
class Reseed(Definition):
    table: TableName
    value: exp.Expr | None
    """None moves the counter past the table's rows."""


@dataclass(frozen=True)
class CreateIndex(Definition):
    table: TableName
    name: str
    columns: tuple[str, ...]
    unique: bool
    replaces: bool


@dataclass(frozen=True)
class CreateView(Definition):
    view: TableName
    columns: tuple[str, ...]
    query: exp.Expr
    replaces: bool = False


@dataclass(frozen=True)
class Drop(Definition):
    kind: str
    """TABLE or VIEW."""
    name: TableName
    if_exists: bool


@dataclass(frozen=True)
class DatabaseCommand(Statement):
    action: str
    """CREATE, DROP or USE; TUNE, for an option that changes no result; or EVICT, to end other sessions."""
    name: str


@dataclass(frozen=True)
class NoEffect(Statement):
    description: str


@dataclass(frozen=True)
class SetOption(NoEffect):
    """Changes a field of the session or its language, and no data."""

    field: str
    value: int | str


@dataclass(frozen=True)
class Wait(Statement):
    seconds: float


@dataclass(frozen=True)
class Kill(Statement):
    session: int


@dataclass(frozen=True)
class Transaction(Statement):
    action: str
    """BEGIN, COMMIT or ROLLBACK."""


@dataclass(frozen=True)
class Block(Statement):
    statements: Sequence[Statement]


@dataclass(frozen=True)
class Series(Block):
    """Statements that differ only in their constants. Each is read only when it is asked for."""

    template: Statement
    """Any one of them, with variables in place of those constants."""
    variables: tuple[str, ...]
    rows: Sequence[tuple[object, ...]]
    """The values of the variables for each statement."""
    samples: tuple[Statement, ...]
    """The first, and any whose text the code page may lack. The others can have no further problem."""


@dataclass(frozen=True)
class If(Statement):
    condition: exp.Expr
    then: Statement
    otherwise: Statement


@dataclass(frozen=True)
class While(Statement):
    condition: exp.Expr
    body: Statement


@dataclass(frozen=True)
class Jump(Statement):
    word: str
    """BREAK, CONTINUE, RETURN, or a label's name in lower case."""


@dataclass(frozen=True)
class Label(Statement):
    name: str


class Argument(NamedTuple):
    name: str | None
    value: exp.Expr | None
    """None stands for DEFAULT."""
    output: str | None = None
    """The variable that gets the parameter's last value."""


@dataclass(frozen=True)
class Dynamic(Statement):
    """EXEC of the text that its pieces make."""

    pieces: tuple[exp.Expr, ...]
    arguments: tuple[Argument, ...] = ()
    """Of sp_executesql. The first declares the others."""
    status: str | None = None


@dataclass(frozen=True)
class DeclareCursor(Statement):
    name: str
    query: exp.Expr
    is_static: bool


@dataclass(frozen=True)
class CursorCommand(Statement):
    action: str
    """OPEN, FETCH, CLOSE or DEALLOCATE."""
    name: str
    variables: tuple[str, ...] = ()


@dataclass(frozen=True)
class Print(Statement):
    text: exp.Expr


@dataclass(frozen=True)
class RaiseError(Statement):
    message: exp.Expr
    severity: exp.Expr
    state: exp.Expr
    arguments: tuple[exp.Expr, ...]
    sets_error: bool


@dataclass(frozen=True)
class Throw(Statement):
    parts: tuple[exp.Expr, ...]
    """The number, message and state. With none, the error that was caught is raised again."""


@dataclass(frozen=True)
class Try(Statement):
    body: Block
    handler: Block


@dataclass(frozen=True)
class SetRowCount(Statement):
    limit: exp.Expr


@dataclass(frozen=True)
class SetIdentityInsert(Statement):
    table: TableName
    on: bool


@dataclass(frozen=True)
class Call(Statement):
    procedure: TableName | str
    """Its name, or the variable that holds that."""
    arguments: tuple[Argument, ...]
    status: str | None = None
    """The variable that gets what it returns."""


@dataclass(frozen=True)
class InsertResults(Statement):
    """INSERT ... EXEC."""

    table: TableName
    columns: tuple[str, ...]
    call: Statement


@dataclass(frozen=True)
class CreateRoutine(Definition):
    """CREATE or ALTER of a procedure or function. `parse_routine` reads its text."""

    name: TableName
    kind: str
    """As in sysobjects: P, or FN for a scalar function, IF for an inline table and TF for a filled one."""
    verb: str
    """CREATE, ALTER or CREATE OR ALTER."""
    text: str
    """The whole batch."""
    first_line: int = 1

    @property
    def noun(self) -> str:
        return "procedure" if self.kind == "P" else "function"


@dataclass(frozen=True)
class DropRoutine(Definition):
    kind: str
    """PROCEDURE, FUNCTION or TRIGGER."""
    name: TableName
    if_exists: bool


@dataclass(frozen=True)
class ParsedBatch:
    """A batch. Its variables exist from its start, whether or not their DECLARE is reached."""

    statements: tuple[Statement, ...]
    variables: dict[str, SqlType]
    markers: int
    rewrites: Sequence[Finding]
    first_line: int = 1


RETURNED = "@(returned)"
"""The variable that RETURN sets. No batch can name it."""


class Parameter(NamedTuple):
    name: str
    """As it was written, with its @."""
    type: SqlType
    default: exp.Expr | None = None
    is_output: bool = False


@dataclass(frozen=True)
class Routine:
    """A procedure or function. Its parameters are among its body's variables."""

    place: TableName
    kind: str
    parameters: tuple[Parameter, ...]
    body: ParsedBatch
    table: TableName | None = None
    """The table variable that it fills and returns."""
    id: int | None = None
    version: str = ""
    """Differs between two definitions of it."""
    ansi_nulls: bool = True
    quotes_names: bool = True
    """It runs under these two settings as they were when it was created."""

    @property
    def name(self) -> str:
        return self.place.name


def children(statement: Statement, *, sampling: bool = False) -> Sequence[Statement]:
    match statement:
        case Series() if sampling:
            return statement.samples
        case Block():
            return statement.statements
        case If():
            return statement.then, statement.otherwise
        case While():
            return (statement.body,)
        case Try():
            return statement.body, statement.handler
        case InsertResults():
            return (statement.call,)
    return ()


def walk(statements: Iterable[Statement], *, sampling: bool = False) -> Iterator[Statement]:
    """Yield statements at any depth. With `sampling`, a series gives only its samples."""
    for statement in statements:
        yield statement
        if inner := children(statement, sampling=sampling):
            yield from walk(inner, sampling=sampling)
