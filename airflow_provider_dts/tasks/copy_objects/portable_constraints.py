"""T-SQL for the keys, checks and indexes of PostgreSQL and DuckDB, where they mean the same everywhere."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation

import sqlglot
from sqlglot import exp

from airflow_provider_dts.sqltext.names import quote_name
from airflow_provider_dts.tsql.render.catalog import ColumnInfo
from airflow_provider_dts.tsql.types import Family

Columns = Mapping[str, ColumnInfo]
"""By their names, case-folded."""

_ARITHMETIC = (
    exp.Column,
    exp.Identifier,
    exp.Literal,
    exp.Null,
    exp.Paren,
    exp.Neg,
    exp.Add,
    exp.Sub,
    exp.Mul,
)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In, exp.Is)
_PLAIN = (*_ARITHMETIC, *_COMPARISONS, exp.And, exp.Or, exp.Not)
_NUMBERS = (Family.INTEGER, Family.DECIMAL, Family.MONEY, Family.FLOAT)
_ACTIONS = {
    f"ON {event} {action}"
    for event in ("DELETE", "UPDATE")
    for action in ("CASCADE", "SET NULL", "SET DEFAULT")
}


def parsed(text: str, dialect: str) -> exp.Expr | None:
    try:
        return sqlglot.parse_one(text, dialect=dialect)
    except sqlglot.errors.SqlglotError:
        return None


def parsed_constraint(clause: str, dialect: str) -> tuple[str, exp.Expr | None]:
    """Return a constraint's name, which may be empty, and its tree, or None if it does not parse."""
    table = parsed(f"CREATE TABLE t ({clause})", dialect)
    match table.this.expressions if isinstance(table, exp.Create) else None:
        case [exp.Constraint(name=name, expressions=[rule])]:
            return name, rule
        case [rule]:
            return "", rule
    return "", None


def length_limit(rule: exp.Expr | None, columns: Columns) -> tuple[str, int] | None:
    """Return the column and the length, if the rule is a check that a type's length can stand for."""
    condition = rule.this.unnest() if isinstance(rule, exp.CheckColumnConstraint) else None
    if not (isinstance(condition, exp.LTE) and condition.expression.is_int):
        return None
    call, length = condition.this, int(condition.expression.to_py())
    if isinstance(call, exp.Length):
        measured, family = call.this, Family.TEXT
    elif isinstance(call, exp.Anonymous) and call.name.lower() == "octet_length":
        measured, family = call.expressions[0], Family.BINARY
    else:
        return None
    if isinstance(measured, exp.Cast) and measured.to.is_type("text"):
        measured = measured.this
    column = columns.get(name := measured.name.casefold()) if isinstance(measured, exp.Column) else None
    if not (column and column.type.family is family and length > 0):
        return None
    return None if column.type.is_padded and length < (column.type.length or 0) else (name, length)


def constraint_sql(rule: exp.Expr | None, columns: Columns) -> str | None:
    """Return a key or a check as T-SQL, without its name, or None if it has anything that T-SQL lacks."""
    if isinstance(rule, exp.PrimaryKey) and _has_only(rule, "expressions"):
        return f"PRIMARY KEY {_listed(rule.expressions)}"
    if isinstance(rule, exp.UniqueColumnConstraint) and _has_only(rule, "this"):
        keys = rule.this.expressions
        return None if _is_loose(keys, columns) else f"UNIQUE {_listed(keys)}"
    if isinstance(rule, exp.ForeignKey) and _has_only(rule, "expressions", "reference"):
        reference = rule.args["reference"]
        parent, actions = reference.this, reference.args.get("options") or []
        if isinstance(parent, exp.Schema) and _ACTIONS.issuperset(actions):
            table = ".".join(quote_name(part.name) for part in parent.this.parts)
            keys = f"{_listed(rule.expressions)} REFERENCES {table} {_listed(parent.expressions)}"
            return " ".join([f"FOREIGN KEY {keys}", *actions])
    return _check_sql(rule.this, columns) if isinstance(rule, exp.CheckColumnConstraint) else None


def index_sql(sql: str, table: str, columns: Columns, dialect: str) -> str | None:
    """Return an index as T-SQL, or None unless it is an ordinary one on whole columns."""
    create = parsed(sql, dialect)
    if not (isinstance(create, exp.Create) and isinstance(index := create.this, exp.Index)):
        return None
    parameters, is_unique = index.args["params"], create.args.get("unique")
    if not (_has_only(parameters, "columns", "using") and parameters.text("using") in ("", "btree")):
        return None
    keys = parameters.args["columns"]
    if not all(isinstance(key.this, exp.Column) for key in keys) or (is_unique and _is_loose(keys, columns)):
        return None
    return f"CREATE {'UNIQUE ' if is_unique else ''}INDEX {quote_name(index.name)} ON {table} {_listed(keys)}"


def _check_sql(condition: exp.Expr, columns: Columns) -> str | None:
    for each in list(condition.find_all(exp.Cast)):
        if number := _cast_number(each):
            each.replace(number)
    for node in condition.walk():
        column = columns.get(node.name.casefold())
        is_other_column = isinstance(node, exp.Column) and not (column and column.type.family in _NUMBERS)
        if not isinstance(node, _PLAIN) or node.is_string or is_other_column:
            return None
    return f"CHECK ({condition.sql('tsql', identify=True)})"


def _cast_number(node: exp.Cast) -> exp.Expr | None:
    """Return the number, if the cast only says what type it has."""
    value = node.this.unnest()
    try:
        number = Decimal(value.name if value.is_string else value.sql())
    except InvalidOperation:
        return None
    if not (number.is_finite() and node.to.is_type(*exp.DataType.NUMERIC_TYPES)):
        return None
    sizes = [int(each.name) for each in node.to.expressions]
    is_whole = node.to.is_type(*exp.DataType.INTEGER_TYPES) or len(sizes) == 1
    places = 0 if is_whole else sizes[1] if sizes else math.inf
    return exp.Literal.number(f"{number:f}") if -int(number.as_tuple().exponent) <= places else None


def _has_only(node: exp.Expr, *parts: str) -> bool:
    """Say whether the node has no clause but these. An absent one may be an empty node."""
    others = (value for part, value in node.args.items() if part not in parts)
    return not any(any(each.args.values()) if isinstance(each, exp.Expr) else each for each in others)


def _is_loose(keys: Sequence[exp.Expr], columns: Columns) -> bool:
    """Say whether a unique key lets many rows be NULL, which T-SQL's does not."""
    return any(columns[key.name.casefold()].nullable for key in keys)


def _listed(keys: Sequence[exp.Expr]) -> str:
    return f"({', '.join(quote_name(key.name) + ' DESC' * bool(key.args.get('desc')) for key in keys)})"
