"""Sends a script's one-row INSERTs as one statement.

A group either succeeds whole or changes nothing. The interpreter then takes its statements one at a time,
so each error has its own line and effect.
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import length_hint

from sqlglot import exp

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.stores.sql.translation.frames import CallFrame, native_query
from airflow_provider_dts.stores.sql.translation.group_host import LEAST_GROUP, MOST_CHARACTERS, GroupHost
from airflow_provider_dts.stores.sql.translation.open_plans import is_pure
from airflow_provider_dts.stores.sql.translation.plain_values import NotPlainError, require_plain
from airflow_provider_dts.tsql.render.catalog import ColumnInfo
from airflow_provider_dts.tsql.render.changes import column_value, plan_insert
from airflow_provider_dts.tsql.render.clauses import DmlClauses
from airflow_provider_dts.tsql.render.context import IDENTITIES, Context
from airflow_provider_dts.tsql.render.queries import root_scope
from airflow_provider_dts.tsql.syntax import statements as st

_MOST_GROUP = 500


def run_inserts(host: GroupHost, statements: Sequence[st.Statement], start: int) -> tuple[int, bool]:
    """Return how many like INSERTs stand from `start` on, and whether they have now been run."""
    if not isinstance(first := statements[start], st.Insert):
        return 1, False
    like = []
    for each in statements[start : start + _MOST_GROUP]:
        if not (isinstance(each, st.Insert) and (each.table, each.columns) == (first.table, first.columns)):
            break
        like.append(each)
    return len(like), len(like) >= LEAST_GROUP and host.is_ready() and _run(host, like)


def _run(host: GroupHost, inserts: Sequence[st.Insert]) -> bool:
    frame, first = host.frames[-1], inserts[0]
    context = frame.context()
    try:
        table = host.engine.table(first.table)
        plain, planned = host.find_plain(table), plan_insert(first, context)
        if plain.draws_numbers or plain.name in plain.parents or not isinstance(planned.clauses, DmlClauses):
            return False
        columns = list(map(table.column, first.columns)) or table.columns or ()
        rows, length = [], 0
        for insert in inserts:
            require_plain(len(insert.rows) == 1 and len(insert.rows[0]) == len(columns))
            pairs = zip(insert.rows[0], columns, strict=True)
            rows.append(", ".join([_value(node, column, frame, context) for node, column in pairs]))
            length += len(rows[-1]) + (
                sum(map(length_hint, context.finish(rows[-1])[1])) if context.slots else 0
            )
            require_plain(length < MOST_CHARACTERS)
        query = native_query(f"{planned.clauses.head} VALUES ({'), ('.join(rows)})", context, first)
        with host.transactions.savepoint():
            host.affected += host.engine.store.execute(query).affected
    except (NotPlainError, DtsError, RecursionError):
        host.engine.check_cancelled()
        return False
    for each in host.frames:
        each.notice(first)
    frame.finish(first, 1)
    host.session.identities = dict.fromkeys(IDENTITIES)
    return True


def _value(node: exp.Expr | None, column: ColumnInfo, frame: CallFrame, context: Context) -> str:
    """Return a value's SQL. Most are constants that need no conversion, and so no translation."""
    if node and not (column.trims or column.is_row_version):
        try:
            value = frame.plain.stored(node, column.type)
        except NotPlainError:
            pass
        else:
            if isinstance(value, str):
                return context.dialect.string(value)
            return str(value) if type(value) is int else context.literal(value, column.type).sql
    require_plain(node and is_pure([node]))
    return column_value(node, column, root_scope(context))
