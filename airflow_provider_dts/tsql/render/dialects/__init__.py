"""What an engine can do, and how it spells what has no standard form. Each engine has a module here."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from airflow_provider_dts.tsql.collation.code_pages import WESTERN, CodePage, code_page
from airflow_provider_dts.tsql.collation.rewrites import Rewrite
from airflow_provider_dts.tsql.languages import US_ENGLISH, SqlLanguage
from airflow_provider_dts.tsql.problems import LATE_REFUSAL, refusal
from airflow_provider_dts.tsql.types import Family, SqlType

# Raises an error that holds its text. DuckDB's own `error` is barred from indexes.
_FAILURE = "CAST(CAST({} AS integer) AS text)"
_TYPE_NAMES = {
    "null": "integer",
    "unknown": "text",
    "sql_variant": "text",
    "bit": "boolean",
    "int": "integer",
    "float": "double precision",
    "uniqueidentifier": "uuid",
}


@dataclass(frozen=True)
class SqlDialect(ABC):
    """A subclass declares every spelling and capability. The fields describe the old SQL Server."""

    label: ClassVar[str]

    # Spellings. Most are templates for `str.format`.
    tinyint: ClassVar[str]
    blob: ClassVar[str]
    bytewise: ClassVar[str]
    """Text that sorts by its code points, whatever the database's locale."""
    cased: ClassVar[str]
    """Text on which `lower`, `upper` and patterns know letters beyond ASCII."""
    uncollated: ClassVar[str]
    """Undoes those two, which would spread to the expressions around."""
    is_ascii: ClassVar[str]
    composed: ClassVar[str]
    matches: ClassVar[str]
    divide_integers: ClassVar[str]
    from_hex: ClassVar[str]
    to_hex: ClassVar[str]
    hex_to_bigint: ClassVar[str]
    scientific: ClassVar[str]
    """Takes a float, how many decimal places to show, and that many nines."""
    milliseconds: ClassVar[str]
    now: ClassVar[str]
    new_guid: ClassVar[str]
    format_date: ClassVar[str]
    date_fields: ClassVar[Mapping[str, str]]
    let: ClassVar[str]
    """Computes `value` once, for a `body` that calls it `name`."""
    fence: ClassVar[str]
    """Ends a subquery whose expressions must not be copied into the query around it."""
    changes_joined_rows_once: ClassVar[bool]
    """An UPDATE or DELETE changes and counts a row once, however many rows it is joined to."""
    row_id: ClassVar[tuple[str, ...]]
    row_id_lock: ClassVar[str | None]
    """Locks a table, if another session's update would give a row a new id."""
    key_function: ClassVar[str | None]
    """Creates a function for an index's key, if a long key would not fit in the index's definition."""
    temporary_schema: ClassVar[str]

    # Capabilities.
    has_updatable_views: ClassVar[bool]
    holds_any_key: ClassVar[bool]
    """Its foreign keys can cascade, form circles, cross schemas, and leave old rows unchecked."""
    has_identity_columns: ClassVar[bool]
    has_owned_sequences: ClassVar[bool]
    """A sequence can belong to a column, so that DROP TABLE drops it and TRUNCATE restarts it."""
    shares_sequences_with_temporary_tables: ClassVar[bool]
    searches_expression_indexes: ClassVar[bool]
    joins_not_in: ClassVar[bool]
    """It runs NOT IN (SELECT ...) as a join, however many rows there are."""
    checks_text_length: ClassVar[bool]
    checks_tinyint_range: ClassVar[bool]
    folds_constants: ClassVar[bool]
    """Its planner computes, and so can fail on, a constant expression that no row would reach."""
    checks_floats: ClassVar[bool]
    """Overflow and division by zero are errors, not infinity or NaN."""

    code_page: CodePage = WESTERN
    login: SqlLanguage = US_ENGLISH
    timezone: str | None = None
    """None stands for the worker's."""

    def imitating(self, encoding: str, login: SqlLanguage, timezone: str | None = None) -> SqlDialect:
        """Return the dialect with what the settings tell of the old server."""
        return replace(self, code_page=code_page(encoding), login=login, timezone=timezone)

    def type_name(self, type_: SqlType) -> str:
        """Return the type in which values are computed. Columns add their lengths and ranges to it."""
        if type_.family is Family.TEXT:
            return "text"
        if type_.family is Family.BINARY:
            return self.blob
        if type_.family in (Family.MONEY, Family.DECIMAL):
            return f"numeric({type_.precision}, {type_.scale})" if type_.precision else "numeric"
        if type_.family is Family.DATETIME:
            return "timestamp"
        return self.tinyint if type_.name == "tinyint" else _TYPE_NAMES.get(type_.name, type_.name)

    def cast(self, sql: str, type_: SqlType) -> str:
        return f"CAST({sql} AS {self.type_name(type_)})"

    def string(self, text: str) -> str:
        if "\0" in text:
            raise refusal("A NUL character")
        return "'" + text.replace("'", "''") + "'"

    def rewrite(self, sql: str, rewrites: Iterable[Rewrite]) -> str:
        for function, old, new in rewrites:
            if function == "lower":
                sql = self.bytewise.format(f"lower({self.cased.format(sql)})")
            elif function == "compose":
                sql = self.composed.format(sql)
            else:
                extra = {"rtrim": [], "regexp_replace": [new, "g"]}.get(function, [new])
                sql = f"{function}({sql}, {', '.join(map(self.string, [old, *extra]))})"
        return sql

    def match(self, sql: str, pattern: str) -> str:
        return self.matches.format(sql, self.string(pattern))

    def fail(self, message: str, culprit: str) -> str:
        """Return text that fails if it is reached. The culprit keeps a planner from raising that early."""
        return _FAILURE.format(f"{self.string(f'{message}: ')} || CAST({culprit} AS text)")

    def refuse(self, construct: str, text: str) -> str:
        """Return text that raises a refusal if it is reached."""
        # The label stands apart, so that a message which only quotes this SQL is not taken for the refusal.
        pieces = LATE_REFUSAL.format(f"\0{construct} '\0'").split("\0")
        label, before, after = map(self.string, pieces)
        return _FAILURE.format(f"{label} || {before} || left({text}, 40) || {after}")

    def new_name(self, name: str) -> str:
        """Return what a new table, column or other object is called."""
        return name

    def unless_present(self, create: str) -> str:
        """Return the CREATE in a form that succeeds even if another session is making the same object."""
        return create

    @abstractmethod
    def allows_let(self, value: str, others: Sequence[str], group_keys: Sequence[str]) -> bool:
        """Say whether `let` can compute this value, for a body that holds the other expressions."""

    @abstractmethod
    def extreme(self, function: str, value: str, type_: SqlType, key: str, over: str) -> str:
        """Return the aggregate MIN or MAX of a value that sorts by `key`."""

    @abstractmethod
    def quotient_digits(self, left: str, left_scale: int, right: str, right_scale: int, scale: int) -> str:
        """Return the whole part of `left / right * 10 ** scale`, exactly."""


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def date_fields(spellings: str) -> dict[str, str]:
    """Pair the fields of CONVERT's styles with an engine's spellings of them."""
    fields = "yyyy yy mm dd mon month weekday hh h12 mi ss ms am T"
    return dict(zip(fields.split(), spellings.split(), strict=True))
