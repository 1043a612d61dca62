"""What a statement is translated against, and the typed SQL that its parts become."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.tsql import types
from airflow_provider_dts.tsql.collation.code_pages import CodePage
from airflow_provider_dts.tsql.languages import US_ENGLISH, SqlLanguage
from airflow_provider_dts.tsql.problems import InvalidSqlError, refusal
from airflow_provider_dts.tsql.render.catalog import ColumnInfo, SqlCatalog, TableInfo
from airflow_provider_dts.tsql.render.clauses import DmlClauses, SelectClauses, fill_slots, slot, slots_in
from airflow_provider_dts.tsql.render.dialects import SqlDialect
from airflow_provider_dts.tsql.syntax.statements import Constraint, Routine, SetOption
from airflow_provider_dts.tsql.types import Family, SqlType

MAX_SQL_LENGTH = 8_000_000
_WORTH_NAMING = 500

_ASCII_SAMPLE = "".join(chr(code) * 4 for code in range(1, 128))


@dataclass(frozen=True)
class Value:
    """An expression. Its SQL needs no parentheses around it, and has the dialect's form of its type."""

    sql: str
    type: SqlType
    constant: object = None
    """Its value, if that is known already and is not NULL."""
    column: ColumnInfo | None = None
    """The table's column that it is, for SELECT INTO to copy."""
    is_written_integer: bool = False
    """Beside a decimal, an integer in the SQL's own text has only as many digits as it shows."""
    unpadded: str | None = None
    """Shorter SQL, for where the trailing blanks of a `char` column do not matter."""
    raw: str | None = None
    """Shorter SQL, for where an infinity would reach a result that is itself checked."""
    lacks: frozenset[str] = frozenset()
    """Patterns that `Context.without` has ruled out already."""

    def __post_init__(self) -> None:
        # Some translations repeat their operands, so nesting can multiply the length.
        if len(self.sql) > MAX_SQL_LENGTH:
            raise refusal("An expression this large")

    def __str__(self) -> str:
        return self.sql

    @property
    def family(self) -> Family:
        return self.type.family

    @property
    def type_beside_decimal(self) -> SqlType:
        is_short = self.is_written_integer and isinstance(self.constant, int)
        return types.decimal(len(str(self.constant).lstrip("-")), 0) if is_short else self.type


@dataclass(frozen=True)
class Open:
    """Stands for a value that comes only after the SQL has been translated."""

    name: str


@dataclass(frozen=True)
class TypedValue:
    """A parameter whose type is declared, and not told from its value."""

    value: object
    type: SqlType | None


UNKNOWN_VALUE = Value("NULL", types.UNKNOWN)
NULL_VALUE = Value("NULL", types.NULL)


@dataclass(frozen=True)
class ColumnChange:
    old: ColumnInfo
    new: ColumnInfo | None = None
    """None drops the column."""
    value: str = ""
    """Converts what it holds."""


@dataclass(frozen=True)
class Alteration:
    """What ALTER TABLE does. DuckDB must rebuild the table for it."""

    table: TableInfo
    added: Sequence[str] = ()
    """Columns and constraints, as CREATE TABLE lists them."""
    needs: Sequence[str] = ()
    """Statements that make what those rely on."""
    column: ColumnChange | None = None
    dropped_constraint: str | None = None
    removed: Sequence[str] = ()
    """Constraints that NOCHECK takes out, as the engine prints them."""


@dataclass(frozen=True)
class SqlPlan:
    """The SQL for one statement. Several steps run as one transaction."""

    steps: Sequence[str]
    counted: int | None = None
    """The step whose count of rows is the statement's."""
    identity: ColumnInfo | None = None
    """The column for which an INSERT draws numbers."""
    returns_identity: bool = False
    hides_identity: bool = False
    """It may add identity values, of which the last cannot be told."""
    outputs: Sequence[SqlType] = ()
    """The types of the values that the interpreter reads, if it will bind them again."""
    alteration: Alteration | None = None
    """It comes before the steps."""
    named: tuple[TableInfo, Sequence[Constraint]] | None = None
    """The constraints and defaults that are made, in order, for an engine that would forget their names."""
    clauses: DmlClauses | SelectClauses | None = None
    """Its one step again, in parts, if batching could rearrange them."""


class CaughtError(NamedTuple):
    """What the ERROR_ functions tell."""

    number: int | None
    """None if it is not known."""
    severity: int
    state: int
    message: str
    procedure: str | None = None
    line: int = 0


class LateRefusal(NamedTuple):
    """A construct that the SQL itself will refuse, if it meets certain text."""

    construct: str
    text: Value
    refuses: Callable[[str], object] | None = None
    """Says whether it refuses a value. None if only the engine can tell."""


_SCOPED_SETTINGS = (
    "nesting",
    "routine_id",
    "row_limit",
    "identity_insert",
    "aborts",
    "language",
    "quotes_names",
    "ansi_nulls",
    "ansi_padding",
    "joins_nulls",
    "holds_locks",
)
IDENTITIES = LAST_IDENTITY, SCOPE_IDENTITY = "@@IDENTITY", "SCOPE_IDENTITY"


@dataclass
class SessionState:
    """The settings and counters that outlast a batch."""

    language: SqlLanguage = US_ENGLISH
    """The login's, as SET LANGUAGE, DATEFORMAT and DATEFIRST have changed it."""
    row_limit: int = 0
    identity_insert: str | None = None
    """The table for which it is on."""
    row_count: int = 0
    transaction_count: int = 0
    is_uncommittable: bool = False
    error: int | None = 0
    """None if its number is not known."""
    caught: CaughtError | None = None
    nesting: int = 0
    routine_id: int | None = None
    fetch_status: int = -1
    aborts: bool = False
    """XACT_ABORT is on."""
    quotes_names: bool = True
    """QUOTED_IDENTIFIER is on."""
    ansi_nulls: bool = True
    ansi_padding: bool = True
    joins_nulls: bool = False
    """CONCAT_NULL_YIELDS_NULL is off."""
    holds_locks: bool = False
    """The isolation level is REPEATABLE READ or SERIALIZABLE."""
    identities: Mapping[str, int | None] = field(default_factory=lambda: dict.fromkeys(IDENTITIES))
    """What each of those functions gives. It lacks one whose answer is not known."""

    def apply(self, option: SetOption) -> None:
        """Carry out a SET statement."""
        if option.field in SqlLanguage._fields:
            values: Any = frozenset([option.value])
            self.language = self.language._replace(**{option.field: values})
        else:
            setattr(self, option.field, option.value)

    def keep_identity(self, function: str) -> None:
        """Forget what the other identity function gives."""
        self.identities = {name: value for name, value in self.identities.items() if name == function}

    @contextmanager
    def inner_scope(self, routine: Routine | None) -> Iterator[None]:
        """Run an EXEC, whose SET statements and SCOPE_IDENTITY end with it."""
        before = replace(self)
        before.keep_identity(SCOPE_IDENTITY)
        self.identities = {**self.identities, SCOPE_IDENTITY: None}
        self.nesting += 1
        if routine:
            self.routine_id, self.ansi_nulls, self.quotes_names = (
                routine.id,
                routine.ansi_nulls,
                routine.quotes_names,
            )
        try:
            yield
        finally:
            for setting in _SCOPED_SETTINGS:
                setattr(self, setting, getattr(before, setting))
            self.keep_identity(LAST_IDENTITY)
            self.identities = {**self.identities, **before.identities}


@dataclass
class Context:
    dialect: SqlDialect
    catalog: SqlCatalog
    variable_types: dict[str, SqlType]
    variables: dict[str, object] = field(default_factory=dict)
    parameters: Sequence[object] = ()
    session: SessionState = field(default_factory=SessionState)
    stored: bool = False
    """The SQL will be kept, in a view, default or check, so it cannot hold what is only true now."""
    in_table: bool = False
    """It will be part of a table's definition, where the engines allow still less."""
    computed_keys: Sequence[str] = ()
    """Those of the GROUP BY that are neither text nor plain columns."""
    is_grouped: bool = False
    """Text is then written out, as DuckDB does not see that two `?` markers are the same."""
    is_template: bool = False
    """The SQL is translated once, and run for many rows."""
    inlined: tuple[int | None, ...] = ()
    """The ids of the functions whose bodies are being written into the SQL."""
    run_function: Callable[[Routine, Mapping[str, Value], Context], TypedValue | TableInfo] | None = None
    slots: dict[str | bytes | Open, int] = field(default_factory=dict)
    """The number of each value that travels apart from the SQL."""
    tables_read: list[TableInfo] = field(default_factory=list)
    late_refusals: list[LateRefusal] = field(default_factory=list)
    _aliases: list[str] = field(default_factory=list)

    def new_alias(self) -> str:
        self._aliases.append(f"t{len(self._aliases) + 1}")
        return self._aliases[-1]

    def for_storing(self, *, in_table: bool = True) -> Context:
        return replace(self, stored=True, in_table=in_table)

    def require_running(self, construct: str) -> None:
        if self.stored:
            raise refusal(f"{construct} in a view, default or check")

    def require_session(self, function: str) -> None:
        """Refuse a function whose answer, once written into the SQL, would go out of date."""
        self.require_running(function)
        if self.is_template:
            raise refusal(f"Running {function} in batches")

    def table_to_read(self, name: TableName, *, is_locked: bool = False) -> TableInfo:
        table = self.catalog.table(name)
        self.tables_read.append(table)
        if (is_locked or (self.session.holds_locks and not self.stored)) and not table.is_temporary:
            self.require_session("A lock")
            self.catalog.hold(table, alone=is_locked)
        return table

    def parameter(self, position: int) -> Value:
        self.require_running("A ? parameter")
        return self.bind(self.parameters[position]) if self.catalog.is_connected else UNKNOWN_VALUE

    def variable_type(self, name: str) -> SqlType:
        if name not in self.variable_types:
            raise InvalidSqlError(f"The variable {name} is not declared in this batch.")
        return self.resolve(self.variable_types[name])[0]

    def resolve(self, type_: SqlType) -> tuple[SqlType, bool]:
        """Return what a type stands for, which may be a user's, and whether it allows NULL unless told."""
        if type_.family is not Family.UNKNOWN:
            return type_, True
        if type_ == types.UNKNOWN or not self.catalog.is_connected:
            return types.UNKNOWN, True
        if not (found := self.catalog.user_types().get(type_.name)):
            raise InvalidSqlError(f"There is no type {type_.name}.")
        return found

    def bind(self, value: object, type_: SqlType | None = None) -> Value:
        """Bind a value from outside the SQL. Text and bytes travel apart from the statement."""
        if isinstance(value, Value):  # Inside an inlined function.
            return value
        if isinstance(value, TypedValue):
            type_, value = value.type, value.value
        type_ = self.resolve(type_)[0] if type_ else _type_of(value, self.dialect.code_page)
        if isinstance(value, Open) or (
            isinstance(value, str | bytes) and not (self.stored or self.is_grouped)
        ):
            number = self.slots.setdefault(value, len(self.slots))
            return Value(self.dialect.cast(slot(number), type_), type_, value)
        return self.literal(value, type_)

    def literal(self, value: object, type_: SqlType | None = None) -> Value:
        type_ = type_ or _type_of(value, self.dialect.code_page)
        if value is None:
            return NULL_VALUE if type_ == types.NULL else Value(self.dialect.cast("NULL", type_), type_)
        if isinstance(value, bytes):
            return Value(self.dialect.from_hex.format(f"'{value.hex()}'"), type_, value)
        return Value(self.dialect.cast(self.dialect.string(castable_text(value)), type_), type_, value)

    def once(self, value: Value, use: Callable[[Value], object], *others: Value) -> str:
        """Spell `value` once for SQL that repeats it, and may hold `others`, lest nesting multiply it."""
        is_short = len(value.sql) < _WORTH_NAMING or value.constant is not None
        held = [each.sql for each in others]
        if is_short or self.in_table or not self.dialect.allows_let(value.sql, held, self.computed_keys):
            return str(use(value))
        name = f"dts_{len(value.sql)}"
        return self.dialect.let.format(
            value=value, name=name, body=use(Value(name, value.type, lacks=value.lacks))
        )

    def deferred(self, value: Value) -> Value:
        """Hide a value from a planner that might fail on it before any row needs it."""
        if self.in_table or self.is_template or value.column or not self.dialect.folds_constants:
            return value
        return replace(value, sql=f"(SELECT {value})")

    def without(self, text: Value, pattern: str | None, construct: str) -> Value:
        """Return the same text, but the statement is refused if it ever holds a match for the pattern."""
        if not pattern or pattern in text.lacks:
            return text
        if isinstance(text.constant, str):
            if re.search(pattern, text.constant):
                raise refusal(f"{construct} {text.constant[:40]!r}")
            return text
        self.late_refusals.append(LateRefusal(construct, text, lambda value: re.search(pattern, value)))

        def checked(text: Value) -> str:
            found, failure = self.dialect.match(text.sql, pattern), self.dialect.refuse(construct, text.sql)
            if text.column and not re.search(pattern, _ASCII_SAMPLE):  # A quicker test first.
                found = f"NOT {self.dialect.is_ascii.format(text.unpadded or text)} AND {found}"
            return f"CASE WHEN {found} THEN {failure} ELSE {text} END"

        return Value(self.once(text, checked), text.type, lacks=text.lacks | {pattern})

    def finish(self, sql: str) -> tuple[str, list[object]]:
        """Return the SQL with `?` markers, and their values."""
        values = list(self.slots)
        return fill_slots(sql, lambda _: "?"), [values[number] for number in slots_in(sql)]


def castable_text(value: object) -> str:
    """Return text that the engines cast to this value, which is not binary."""
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def _type_of(value: object, code_page: CodePage) -> SqlType:
    match value:
        case None:
            return types.NULL
        case bool():
            return types.BIT
        case int() if -(2**63) <= value < 2**63:
            return types.INT if -(2**31) <= value < 2**31 else types.BIGINT
        case int() | Decimal() if Decimal(value).is_finite():
            _, digits, exponent = Decimal(value).as_tuple()
            scale = max(-int(exponent), 0)
            precision = max(len(digits) + max(int(exponent), 0), scale)
            if precision <= types.MAX_PRECISION:
                return types.decimal(precision, scale)
        case float() if math.isfinite(value):
            return types.TYPES["real"] if isinstance(value, types.Real) else types.FLOAT
        case str():
            is_beyond = not value.isascii() and code_page.beyond and re.search(code_page.beyond, value)
            base = types.NVARCHAR if is_beyond else types.VARCHAR
            is_double = not (value.isascii() or is_beyond) and code_page.double_bytes
            return replace(
                base, length=len(value.encode(code_page.name, "replace") if is_double else value) or 1
            )
        case bytes():
            return replace(types.VARBINARY, length=len(value) or 1)
        case dt.datetime() if value.tzinfo:
            raise refusal("A time with a time zone")
        case dt.datetime():
            return types.DATETIME2 if value.microsecond else types.DATETIME
        case dt.date():
            return types.DATE
        case UUID():
            return types.GUID
    raise InvalidSqlError(f"This {type(value).__name__} value fits none of SQL Server's types.")
