"""Creates, alters and drops procedures and functions, and checks those that a batch will call."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import nullcontext

from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.stores.sql.translation.engine import SqlEngine, stable_id
from airflow_provider_dts.stores.sql.translation.routine_table import RoutineTable, StoredRoutine
from airflow_provider_dts.tsql.check import routine_warning
from airflow_provider_dts.tsql.problems import (
    AbsentError,
    ErrorNumber,
    InvalidSqlError,
    PresentError,
    TsqlError,
    at_line,
    in_routine,
    refusal,
)
from airflow_provider_dts.tsql.render.context import SessionState
from airflow_provider_dts.tsql.render.user_functions import stamp_start
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.cursors import check_sensitive

log = logging.getLogger(__name__)

# A view that waits for a dropped table has its query in its comment.
_STALE_VIEWS = """
    SELECT CAST(name AS text) FROM (
        SELECT viewname, definition FROM pg_views WHERE schemaname NOT IN ('pg_catalog', 'information_schema')
        UNION ALL SELECT relname, description FROM pg_class JOIN pg_description ON objoid = pg_class.oid
    ) AS views (name, query) WHERE strpos(query, ?) > 0 AND strpos(query, ?) = 0"""


def create_routine(engine: SqlEngine, create: st.CreateRoutine, session: SessionState) -> None:
    name = create.name
    old = engine.stored_routine(name)
    if (old and create.verb == "CREATE") or engine.find(name):
        raise PresentError(f"There is already an object named {name.name}.")
    if not old and engine.has_ported_routine(name):
        if create.verb == "CREATE":
            raise PresentError(
                f"There is already a routine named {name.name}, in {engine.store.label}'s own SQL."
            )
        raise _ported_refusal(engine, "ALTER", name)
    if not old and create.verb == "ALTER":
        raise InvalidSqlError(
            f"There is no {create.noun} {name.name} to alter.", number=ErrorNumber.NO_OBJECT
        )
    if old and old.kind != create.kind:
        raise InvalidSqlError(f"ALTER cannot make {name.name} another kind of routine. Drop it first.")
    if warning := routine_warning(create, engine.dialect, session):
        log.warning("Line %d: %s", *warning)
    if not (table := engine.routine_table(name)):
        table = RoutineTable(engine.store, engine.schema_for(name))
        table.create(engine.dialect)
    new = StoredRoutine(name.name, create.kind, create.text, session.ansi_nulls, session.quotes_names)
    if new.kind != "P":
        start = stamp_start(stable_id(f"{table.schema}.{name.name}"))
        for (view,) in engine.fetch(_STALE_VIEWS, start, start + new.version):
            raise refusal(f"Changing {name.name} before dropping the view {view}, which holds its body,")
    table.write(new)


def drop_routine(engine: SqlEngine, drop: st.DropRoutine) -> None:
    name = drop.name
    if drop.kind != "TRIGGER":  # T-SQL never makes one here.
        if (old := engine.stored_routine(name)) and (table := engine.routine_table(name)):
            if (old.kind == "P") != (drop.kind == "PROCEDURE"):
                raise InvalidSqlError(f"DROP {drop.kind} cannot drop {name.name}, which is not one.")
            return table.delete(name.name)
        if engine.has_ported_routine(name):
            raise _ported_refusal(engine, "DROP", name)
    if not drop.if_exists:
        raise AbsentError(f"There is no {drop.kind.lower()} {name.name} to drop.")
    return None


def check_calls(engine: SqlEngine, program: st.ParsedBatch) -> None:
    """Refuse a batch that names a procedure which cannot run, however deep the call is."""
    pending: list[tuple[st.Routine | None, int]] = [(None, 0)]
    seen: set[int | None] = set()
    for caller, line in pending:
        statements = (caller.body if caller else program).statements
        calls = [each for each in st.walk(statements, sampling=True) if isinstance(each, st.Call)]
        for call in calls:
            with at_line(line or call.line), engine.inside(caller):
                routine = _procedure(engine, call)
            if routine and routine.id not in seen:
                seen.add(routine.id)
                pending.append((routine, line or call.line))
        if calls:
            with at_line(line), engine.inside(caller), in_routine(caller.name) if caller else nullcontext():
                check_sensitive(statements, lambda call: _statements_of(engine, call, set()))


def _statements_of(engine: SqlEngine, call: st.Call, seen: set[int | None]) -> Iterator[st.Statement]:
    """Yield the statements of the T-SQL procedures that a call may run."""
    if (routine := _procedure(engine, call)) and routine.id not in seen:
        seen.add(routine.id)
        for each in st.walk(routine.body.statements):
            with engine.inside(routine):
                parts = list(_statements_of(engine, each, seen)) if isinstance(each, st.Call) else [each]
            yield from parts


def _procedure(engine: SqlEngine, call: st.Call) -> st.Routine | None:
    name = call.procedure
    return engine.routine(name) if isinstance(name, TableName) and engine.is_current(name.database) else None


def _ported_refusal(engine: SqlEngine, verb: str, name: TableName) -> TsqlError:
    return refusal(f"{verb} of {name.name}, which is written in {engine.store.label}'s own SQL,")
