"""Steps through a loop's turns without the engine, and notes what they would ask of it and change.

A query whose answer has not come yet leaves its variables pending, and what depends on them is passed over.
Only a rehearsal in which nothing was pending stands for the turns themselves.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from operator import length_hint
from typing import Any, TypeVar

from sqlglot import exp

from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.stores.sql.translation import calls
from airflow_provider_dts.stores.sql.translation.frames import CallFrame
from airflow_provider_dts.stores.sql.translation.group_host import MOST_CHARACTERS, GroupHost
from airflow_provider_dts.stores.sql.translation.open_plans import OpenPlan, PlanRun, open_plan
from airflow_provider_dts.stores.sql.translation.plain_values import (
    PENDING,
    NotPlainError,
    PendingError,
    require_plain,
)
from airflow_provider_dts.tsql.render.context import IDENTITIES
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.types import SqlType

_MOST_STEPS = 100_000

T = TypeVar("T")
Entering = Callable[[calls.Invocation], AbstractContextManager[CallFrame]]
Plans = dict[tuple[int, TableName | None], OpenPlan]
"""By each statement's id and its procedure's place. Two procedures with one text share their statements."""
Answers = dict[PlanRun, list[Sequence[Any]]]


class Rehearsal:
    """Its methods raise `NotPlainError` at a statement that must run by itself."""

    def __init__(
        self, host: GroupHost, entering: Entering, plans: Plans, answers: Answers, most: int
    ) -> None:
        self._host, self._frames, self._session, self._entering = host, host.frames, host.session, entering
        self._plans, self._answers, self._most = plans, answers, most
        self._restores = [frame.snapshot() for frame in self._frames]
        self.turns: list[list[PlanRun]] = []
        """The queries and changes of each turn that was finished."""
        self.unasked: dict[PlanRun, None] = {}
        self.printed: list[str] = []
        self._runs: list[PlanRun] = []
        self._counting: PlanRun | None = None
        """The query that tells @@ROWCOUNT, if that is pending on the change that has just been noted."""
        self._noticed: set[int] = set()
        self._steps = self._characters = self._transactions = 0

    def undo(self) -> None:
        for restore in self._restores:
            restore()

    def loop_turn(self, loop: st.While) -> bool:
        """Take a turn of a loop whose test has held, and return whether it holds again."""
        require_plain(self._step(loop.body) in (None, "CONTINUE"))
        require_plain((holds := self._test(loop)) is not PENDING)
        self._end_turn()
        return bool(holds)

    def series_turn(self, series: st.Series, start: int) -> bool:
        """Take a series' next statement as a turn. Another always follows, as its last is left out of it."""
        self._frames[-1].variables.update(
            zip(series.variables, series.rows[start + len(self.turns)], strict=True)
        )
        require_plain(not self._step(series.template))
        if len(self.turns) + 1 == self._most:  # What follows the group may read @@ROWCOUNT.
            self._count_rows()
            require_plain(self._session.row_count is not PENDING or self.unasked)
        self._end_turn()
        return True

    def _end_turn(self) -> None:
        require_plain(not self._transactions and self._characters < MOST_CHARACTERS)
        self.turns.append(self._runs)
        self._runs, self._counting = [], None

    def _step(self, statement: st.Statement) -> str | None:
        """Return the word of the jump that cut the statement short."""
        self._steps += 1
        match statement:
            case st.Block():
                return self._step_all(statement.statements)
            case st.Assign():
                self._assign(statement)
            case st.CursorCommand():
                self._finish(statement, self._frames[-1].run_plain(statement))
            case st.If():
                if (holds := self._test(statement)) is not PENDING:
                    return self._step(statement.then if holds else statement.otherwise)
            case st.Insert() | st.Update() | st.Delete():
                self._change(statement)
            case st.Call(procedure=TableName() as name):
                self._call(statement, name)
            case st.Jump():
                return statement.word
            case st.Try():
                return self._step(statement.body)
            case st.While():
                return self._inner_loop(statement)
            case st.Print():
                rows = self._answer(self._open(statement))
                self.printed.append("" if rows is PENDING else rows[0][0] or "")
                self._finish(statement, 0)
            case st.Transaction(action="BEGIN" | "COMMIT"):  # The group's own takes their place.
                self._transactions += 1 if statement.action == "BEGIN" else -1
                require_plain(self._transactions >= 0)
                self._finish(statement, 0)
            case st.NoEffect(description="") if not isinstance(statement, st.SetOption):
                self._finish(statement, 0)
            case _:
                require_plain(isinstance(statement, st.Label))
        return None

    def _step_all(self, statements: Sequence[st.Statement]) -> str | None:
        for each in statements:
            if jump := self._step(each):
                return jump
        return None

    def _inner_loop(self, loop: st.While) -> str | None:
        while (holds := self._test(loop)) and holds is not PENDING:
            require_plain(self._steps < _MOST_STEPS)
            if (jump := self._step(loop.body)) not in (None, "CONTINUE"):
                return None if jump == "BREAK" else jump
        return None

    def _test(self, statement: st.If | st.While) -> Any:
        try:
            holds = self._plainly(self._frames[-1].plain.holds, statement.condition)
        except PendingError:
            holds = PENDING
        except NotPlainError:
            rows = self._answer(self._open(statement))
            holds = rows if rows is PENDING else rows[0][0]
        self._finish(statement, 0)
        return holds

    def _assign(self, assign: st.Assign) -> None:
        frame = self._frames[-1]
        try:
            return self._finish(assign, self._plainly(frame.run_plain, assign))
        except PendingError:
            rows = PENDING
        except NotPlainError:
            rows = self._answer(self._open(assign))
        if rows is PENDING:
            frame.variables.update(dict.fromkeys(assign.variables, PENDING))
        elif rows:
            require_plain(len(rows) == 1)  # Or their order would decide.
            frame.variables.update(zip(assign.variables, rows[0], strict=True))
        return self._finish(assign, PENDING if rows is PENDING else len(rows))

    def _change(self, change: st.Insert | st.Update | st.Delete) -> None:
        if id(change) not in self._noticed:
            self._noticed.add(id(change))
            for frame in self._frames:
                frame.notice(change)
        if run := self._open(change):
            self._runs.append(run)
        if isinstance(change, st.Insert):
            self._finish(change, 1)
            self._session.identities = dict.fromkeys(IDENTITIES)
        else:
            self._finish(change, PENDING)
            self._counting = self._with_values(run.plan.counting) if run and run.plan.counting else None

    def _call(self, call: st.Call, name: TableName) -> None:
        caller, transactions = self._frames[-1], self._transactions
        if not (routine := self._host.engine.routine(name)) or routine.kind != "P":
            raise NotPlainError
        invoked = calls.invoke_routine(routine, call.arguments, self._arguments)
        with self._entering(invoked) as frame:
            require_plain(self._step_all(routine.body.statements) in (None, "RETURN"))
        for variable, output in calls.outputs_of(invoked, frame, call.status, self._session).items():
            if output.value is PENDING:
                caller.variables[variable] = PENDING
            else:
                caller.store_plain([variable], [output])
        require_plain(transactions == self._transactions)

    def _arguments(self, nodes: Sequence[exp.Expr], targets: Sequence[SqlType]) -> list[Any]:
        values = [PENDING] * len(nodes)
        for place, (node, target) in enumerate(zip(nodes, targets, strict=True)):
            with suppress(PendingError):
                values[place] = self._plainly(self._frames[-1].plain.computed, node, target)
        return values

    def _finish(self, statement: st.Statement, count: int) -> None:
        self._frames[-1].finish(statement, count)
        self._counting = None

    def _plainly(self, work: Callable[..., T], *arguments: object) -> T:
        """Work something out without the engine, though it may read the @@ROWCOUNT of a change."""
        with suppress(PendingError):
            return work(*arguments)
        self._count_rows()
        try:
            return work(*arguments)
        except PendingError:
            require_plain(self.unasked)  # Or no answer would ever settle it.
            raise

    def _count_rows(self) -> None:
        """Ask how many rows the change that has just been noted would touch."""
        if query := self._counting:
            change, self._counting = self._runs.pop(), None
            if (rows := self._answer(query)) is not PENDING:
                self._session.row_count = len(rows)
                self._runs += [change._replace(touched=len(rows))] * bool(rows)

    def _open(self, statement: st.Statement) -> PlanRun | None:
        """Return the statement with its variables' values, or None if one is pending."""
        frame = self._frames[-1]
        if (key := (id(statement), frame.routine.place if frame.routine else None)) not in self._plans:
            self._plans[key] = open_plan(statement, frame, self._host)
        return self._with_values(self._plans[key])

    def _with_values(self, plan: OpenPlan) -> PlanRun | None:
        values = tuple(map(self._frames[-1].variables.get, plan.inputs))
        self._characters += sum(map(length_hint, values))
        return None if PENDING in values else PlanRun(plan, values)

    def _answer(self, query: PlanRun | None) -> Any:
        """Return a query's rows, or `PENDING`."""
        if not query:
            return PENDING
        self._runs.append(query)
        if (rows := self._answers.get(query)) is None:
            self.unasked[query] = None
            return PENDING
        return rows
